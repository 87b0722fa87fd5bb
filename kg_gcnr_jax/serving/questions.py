"""From a request's body to one call of the `Model`, or from several that differ only in user."""

import json
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.dataset.vocabulary import caseless
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.lookup import Lookup
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.serving import public
from kg_gcnr_jax.serving.schema import MOST_FACTS

MATCHES = 10
_ASKED_ALONE = ("users", "history", "attributes", "explain")


class Question(NamedTuple):
    verb: str  # A method of `Model`, or `search`.
    keywords: dict[str, Any]

    def kind(self) -> Hashable | None:
        """Equal for questions that one call can answer."""
        if self.keywords.get("user") is None or any(map(self._has, _ASKED_ALONE)):
            return None
        return repr(self.keywords | {"user": None})

    def _has(self, name: str) -> bool:
        return self.keywords.get(name) not in (None, False)


def answer(model: Model, questions: Sequence[Question]) -> list[bytes | InputError]:
    """For questions of one kind: each one's JSON, or why it is refused."""
    users = [str(question.keywords.get("user")) for question in questions]
    known = [user for user in users if user in model.dataset.users] if len(users) > 1 else []
    try:
        found = _for_each_user(model, questions[0].keywords, known) if known else {}
    except InputError:
        found = {}  # Each is then told alone.
    return [found.get(u) or _alone(model, q) for u, q in zip(users, questions, strict=True)]


def _for_each_user(model: Model, keywords: dict[str, Any], users: list[str]) -> dict[str, bytes]:
    shared = {name: value for name, value in keywords.items() if name not in ("user", "users")}
    answers = model.recommend(users=users, **shared)
    rows: dict[str, list[dict[str, Any]]] = {user: [] for user in users}
    for row in answers:
        rows[row["user"]].append(row)
    return {user: public.reply(own, answers.notes, model.dataset) for user, own in rows.items()}


def _alone(model: Model, question: Question) -> bytes | InputError:
    verb, keywords = question
    if verb == "search":
        return json.dumps({"matches": _search(model, **keywords)}).encode()
    try:
        if verb == "score":
            keywords = keywords | {"pairs": [_in_order(row, model) for row in keywords["pairs"]]}
        if keywords.get("graph"):
            keywords = keywords | {"graph": _as_table(keywords["graph"])}
        if verb == "audit":
            _require_few_facts(model, keywords.get("relation"))
        answers = getattr(model, verb)(**keywords)
    except InputError as error:
        return InputError(public.message(error))
    return public.reply(list(answers), answers.notes, model.dataset)


def _in_order(row: list[Any] | dict[str, Any], model: Model) -> list[Any]:
    names = model.dataset.task.row_columns
    if isinstance(row, dict) and row.keys() != set(names):
        raise InputError(f"Each row of pairs must have the fields {', '.join(names)}.")
    return [row[name] for name in names] if isinstance(row, dict) else row


def _as_table(facts: list[list[Any]]) -> dict[str, list[str]]:
    """As columns, which no reader takes for paths."""
    return {name: [str(fact[place]) for fact in facts] for place, name in enumerate(FACT)}


def _require_few_facts(model: Model, relation: Any) -> None:
    dataset = model.dataset
    if not dataset.task.both_ends:
        return
    rows = dataset.task.targets if relation is None else Lookup(dataset).targets([str(relation)])
    if (count := np.isin(dataset.train.relations, rows).sum()) > MOST_FACTS:
        raise InputError(
            f"That is {count:,} facts, and one request audits at most {MOST_FACTS:,}. "
            "Name a smaller relation, or use the audit command."
        )


def _search(model: Model, words: str) -> list[dict[str, str]]:
    """The candidates whose name or id has every word: exact ones first, then the best known."""
    ids, names, wanted = model.candidates, model.dataset.names, caseless(words).strip()
    texts = {row: caseless(f"{names.get(row, '')}\n{id_}") for row, id_ in enumerate(ids)}
    for word in set(wanted.split()):
        texts = {row: text for row, text in texts.items() if word in text}
    rows = np.fromiter(texts, int)
    is_exact = np.array([bool(wanted) and wanted in t.split("\n") for t in texts.values()], bool)
    degrees = model.rankers.answering.view.graph.spans(rows)[1]
    best = rows[np.lexsort((-degrees, ~is_exact))[:MATCHES]].tolist()
    return [{"id": ids[row], "name": names.get(row, ids[row])} for row in best]
