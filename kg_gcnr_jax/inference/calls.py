"""One call on a model: from its arguments to a request, and from the lists to a table."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges, among
from kg_gcnr_jax.dataset.task import BLANK, FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.explaining.explainer import explanations
from kg_gcnr_jax.explaining.reasons import Reasons, by_text, reasons
from kg_gcnr_jax.explaining.wording import NEW_USER, read_back
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.inference.lookup import NO_HISTORY, Lookup
from kg_gcnr_jax.ranking.lists import Listed, after_session, new_user_request, similar_list
from kg_gcnr_jax.ranking.probabilities import NO_EVIDENCE, probabilities
from kg_gcnr_jax.ranking.ranker import Ranker, Request
from kg_gcnr_jax.ranking.shaping import Shape
from kg_gcnr_jax.ranking.text import similar_to_text, with_text

Columns = dict[str, list[Any]]


@dataclasses.dataclass(frozen=True)
class Call:
    ranker: Ranker
    lookup: Lookup

    def for_users(
        self, user: Any, users: Any, history: Any, attributes: Mapping[str, Any] | None
    ) -> tuple[list[str], Request]:
        """The id of each user who is asked for, and the request."""
        if users is not None and (user is not None or history is not None or attributes):
            raise InputError("users goes with no user, history or attributes. Ask for each alone.")
        if user is not None and attributes:
            raise InputError("attributes describe a new user. Change a known user's with update.")
        if users is not None:
            ids = list(dict.fromkeys(*self.lookup.columns(users, "user")))
            return ids, Request(*self.lookup.questions([ids], NO_HISTORY))
        if user is None:
            ids, request = [NEW_USER], self._new_user(attributes)
        else:
            ids, request = [str(user)], Request(*self.lookup.questions([[str(user)]]))
        if history is not None:
            request = after_session(self.ranker, request, self.lookup.history(history))
        return ids, request

    def questions(self, fact: tuple[Any, ...], queries: Any) -> list[list[str]]:
        """The head, relation and tail columns of the distinct questions."""
        given = sum(part is not None for part in fact)
        if given != (2 if queries is None else 0):
            raise InputError("Give any two of head, relation and tail, or give queries.")
        one = [BLANK if part is None else part for part in fact]
        triples = self.lookup.columns([one] if queries is None else queries, *FACT)
        if 0 < triples[1].count(BLANK) < len(triples[1]):
            raise InputError(
                "Some queries ask for a relation, and some for an end. Ask them apart."
            )
        return self.lookup.columns([*dict.fromkeys(zip(*triples, strict=True))], *FACT)

    def reverse_known(self, facts: Edges, asked: np.ndarray) -> Columns:
        """A column, if any relation that was `asked` for seems to have no direction."""
        dataset = self.lookup.dataset
        seeming = np.array(dataset.task.seem_symmetric, int)
        seeming = np.append(seeming, dataset.inverses[seeming])
        if not np.isin(asked, seeming).any():
            return {}
        turned = dataclasses.replace(facts, relations=dataset.inverses[facts.relations])
        marks = self.ranker.view.graph.holds(turned) & np.isin(facts.relations, seeming)
        return {"reverse_known": marks.tolist()}

    def score(self, pairs: Any, explain: bool) -> Answers:
        dataset = self.lookup.dataset
        given = self.lookup.columns(pairs, *dataset.task.row_columns)
        edges = self.lookup.edges(given, f"given the probability {NO_EVIDENCE}")
        columns: Columns = dict(zip(dataset.task.row_columns, given, strict=True))
        chances = probabilities(self.ranker, edges)
        if dataset.task.both_ends:
            is_denied = among(dataset.as_stored(edges), dataset.dislikes)
            chances[is_denied] = 0
        columns |= {"probability": chances.tolist()} | self.names(edges.tails)
        if explain:
            asked, owners = np.unique(np.stack(edges.columns[:2]), axis=1, return_inverse=True)
            columns |= explanations(self.ranker, Request(*asked), owners, edges.tails, False)
        return self._answers(columns)

    def why(self, request: Request, listed: Listed, with_reasons: bool, explain: bool) -> Columns:
        """The `reason` column if either is asked for, after `explanation` and `paths`."""
        if not (with_reasons or explain):
            return {}
        columns = explanations(self.ranker, request, *listed[:2]) if explain else {}
        spelt, found = columns.get("paths") or [[]] * len(listed.answers), []
        runs = np.unique(listed.questions, return_index=True, return_counts=True)
        for question, start, size in zip(*runs, strict=True):
            rows, head = slice(start, start + size), int(request.heads[question])
            tested = [[read_back(p, head, self.lookup.dataset) for p in of] for of in spelt[rows]]
            found += reasons(self.ranker, request, question, listed.answers[rows].tolist(), tested)
        return columns | {"reason": found}

    def narrowed(self, request: Request, text: str) -> Request:
        return with_text(request, self.lookup.dataset, text, self.lookup.notes)

    def like_item(
        self, item: Any, is_open: np.ndarray, k: int, shape: Shape, with_reasons: bool
    ) -> Answers:
        (row,) = self.lookup.rows("item", [item]).tolist()
        is_open[row] = False
        listed, why = similar_list(self.ranker.view, row, is_open, k, shape), {}
        if with_reasons:
            words = Reasons(self.ranker.view.graph, self.lookup.dataset)
            why["reason"] = [words.alike(row, other) for other in listed.answers.tolist()]
        return self.table({"item": [str(item)]}, "similar", listed, why)

    def like_text(
        self, text: str, is_open: np.ndarray, k: int, shape: Shape, with_reasons: bool
    ) -> Answers:
        listed = similar_to_text(self.ranker.view, text, is_open, k, shape, self.lookup.notes)
        found = (by_text(self.lookup.dataset, row, text) for row in listed.answers.tolist())
        why = {"reason": list(found)} if with_reasons else {}
        return self.table({"text": [text]}, "similar", listed, why)

    def table(
        self, asked: Mapping[str, Sequence[str]], answer: str, listed: Listed, why: Columns
    ) -> Answers:
        columns = {name: pick(ids, listed.questions) for name, ids in asked.items()}
        columns[answer] = pick(self.lookup.dataset.candidates.ids, listed.answers)
        columns |= {"rank": listed.ranks.tolist(), "score": listed.scores.tolist()}
        return self._answers(columns | self.names(listed.answers) | why)

    def _answers(self, columns: Columns) -> Answers:
        return Answers(columns, tuple(self.lookup.notes))

    def _new_user(self, attributes: Mapping[str, Any] | None) -> Request:
        if not attributes:
            return new_user_request(self.ranker, *np.zeros((2, 0), np.int32))
        from kg_gcnr_jax.reading.attributes.matching import describe_user

        return new_user_request(self.ranker, *describe_user(self.lookup.dataset, attributes))

    def names(self, rows: np.ndarray, column: str = "name") -> Columns:
        names, size = self.lookup.dataset.names, self.lookup.dataset.num_candidates
        if not any(row < size for row in names):
            return {}
        return {column: [names.get(row, "") for row in rows.tolist()]}


def pick(ids: Sequence[str], rows: np.ndarray) -> list[Any]:
    return [ids[row] for row in rows.tolist()]
