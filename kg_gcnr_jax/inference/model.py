"""A trained model, asked in the user's own ids."""

import dataclasses
import functools
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.caches import use_compile_cache
from kg_gcnr_jax.compiling import require_unforked
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import among as is_among
from kg_gcnr_jax.dataset.known import KnownRows, known_rows, recent_changes, settled_rows
from kg_gcnr_jax.dataset.task import BLANK, FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation.held_out import HeldOut, outside_rows, own_part
from kg_gcnr_jax.explaining.explainer import explanations
from kg_gcnr_jax.explaining.wording import NEW_USER
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.inference import saving
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.inference.lookup import NO_HISTORY, Lookup
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.ranking.folding import FoldIn, folded
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.ranking.lists import Listed, new_user_request, top_lists
from kg_gcnr_jax.ranking.probabilities import NO_EVIDENCE, probabilities
from kg_gcnr_jax.ranking.ranker import Ranker, Request
from kg_gcnr_jax.ranking.scorers import build_scorer, example_inputs
from kg_gcnr_jax.ranking.view import View

if TYPE_CHECKING:
    from kg_gcnr_jax.evaluation.summary import Summary

POPULARITY_DISCOUNT = 0.5  # In `similar`: 0 would favour best-sellers, and 1 rarities.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` and `load` return. No method changes it.

    Wherever a method takes many ids or rows, it takes a list, a file or a table.
    """

    dataset: Dataset
    config: ConfigDict
    trained_params: Params
    statistics: Statistics
    learned: np.ndarray  # The nodes whose row of the table was trained.
    fold_in: FoldIn
    history: list[dict[str, Any]]  # The records of training, as in metrics.jsonl.
    modules: Modules = dataclasses.field(default_factory=Modules)  # The user's own, if any.

    def recommend(
        self,
        user: Any = None,
        *,
        users: Any = None,
        history: Iterable[Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        k: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        where: Mapping[str, str] | None = None,
        explain: bool = False,
    ) -> Answers:
        """The `k` best items for a user; a score is a log probability.

        The user's own items are left out, unless the data showed that items repeat.
        Ask for one `user`, for many `users`, or for a new user, by `history` (items),
        `attributes`, both or neither. `exclude` holds items, or (user, item) rows.
        """
        lookup = self._lookup_for("recommend", asker="user")
        if (user is not None) + (users is not None) + (history is not None or bool(attributes)) > 1:
            raise InputError(
                "Ask for a user, for users, or by history and attributes: one of them."
            )
        among = lookup.among(candidates, where)
        if user is not None:
            ids = [str(user)]
            request = Request(*lookup.questions([ids]), among)
        elif users is not None:
            ids = list(dict.fromkeys(*lookup.columns(users, "user")))
            request = Request(*lookup.questions([ids], NO_HISTORY), among)
        else:
            ids, request = [NEW_USER], self._new_user(lookup, history, attributes or {}, among)
        listed = top_lists(self._ranker, request, list_length(k), lookup.exclusions(exclude))
        return self._table({"user": ids}, "item", listed, lookup, request if explain else None)

    def complete(
        self,
        head: Any = None,
        relation: Any = None,
        tail: Any = None,
        *,
        queries: Any = None,
        k: int = 10,
        candidates: Any = None,
        explain: bool = False,
    ) -> Answers:
        """The `k` likeliest entities for the missing end of a fact, known facts left out.

        `queries` holds many (head, relation, tail) rows, each with `?` at one end.
        """
        lookup = self._lookup_for("complete", asker="entity")
        one = [BLANK if part is None else part for part in (head, relation, tail)]
        if (queries is None) == (relation is None) or (queries is not None and set(one) != {BLANK}):
            raise InputError("Give a relation with its head or its tail, or give queries.")
        triples = lookup.columns([one] if queries is None else queries, *FACT)
        triples = lookup.columns([*dict.fromkeys(zip(*triples, strict=True))], *FACT)
        questions = lookup.questions(triples, None if queries is None else NO_HISTORY)
        request = Request(*questions, lookup.among(candidates))
        listed = top_lists(self._ranker, request, list_length(k))
        asked = dict(zip(FACT, triples, strict=True))
        return self._table(asked, "answer", listed, lookup, request if explain else None)

    def score(self, pairs: Any, *, explain: bool = False) -> Answers:
        """The probability of each (user, item) pair, or of each (head, relation, tail) fact.

        It is calibrated against candidates of the right kind, drawn evenly at random, one for
        each true answer. A pair that is in the model's graph gets 1, unless items repeat.
        """
        lookup, names = Lookup(self.dataset), self.dataset.task.row_columns
        given = lookup.columns(pairs, *names)
        edges = lookup.edges(given, f"given the probability {NO_EVIDENCE}")
        columns: dict[str, list] = dict(zip(names, given, strict=True))
        chances = probabilities(self._ranker, edges)
        if self.dataset.task.both_ends:
            chances[is_among(edges, self.dataset.dislikes)] = 0  # The input denies these facts.
        columns["probability"] = chances.tolist()
        columns |= self._names(edges.tails)
        if explain:
            asked, owners = np.unique(np.stack(edges.columns[:2]), axis=1, return_inverse=True)
            columns |= explanations(self._ranker, Request(*asked), owners, edges.tails, False)
        return Answers(columns, tuple(lookup.notes))

    def similar(self, item: Any, *, k: int = 10) -> Answers:
        """The items that liking this one speaks for most, beyond their popularity."""
        lookup = self._lookup_for("similar", asker="user")
        given = self._whole_list([item])
        scores = given.scores - POPULARITY_DISCOUNT * self._usual_scores[given.answers]
        order = np.argsort(-scores, kind="stable")
        order = order[given.answers[order] != lookup.rows("item", [item])][: list_length(k)]
        first = slice(len(order))
        listed = Listed(
            given.questions[first], given.answers[order], given.ranks[first], scores[order]
        )
        return self._table({"item": [str(item)]}, "similar", listed, lookup, None)

    def evaluate(
        self,
        test: Any = None,
        *,
        k: int = 10,
        candidates: Any = None,
        predictions: Any = None,
        per_query: saving.Location | None = None,
        trust_predictions: bool = False,
    ) -> dict[str, Any]:
        """Metrics on `test`, or on the run's own held-out part, beside those of baselines.

        `predictions` holds another tool's ranked lists, which are then scored with the model
        beside them. Lists that have plainly seen the answers are refused, unless
        `trust_predictions`. `per_query` is a file to write each user's or answer's result to.
        """
        options = (k, candidates, predictions, per_query, trust_predictions)
        return self.summarise(test, *options).flat()

    def summarise(
        self,
        test: Any = None,
        k: int = 10,
        candidates: Any = None,
        predictions: Any = None,
        per_query: saving.Location | None = None,
        trust_predictions: bool = False,
    ) -> "Summary":
        """What `evaluate` gives, as tables."""
        # Imported here, as in the next methods, so that answering needs no table library.
        from kg_gcnr_jax.evaluation.evaluation import evaluate
        from kg_gcnr_jax.evaluation.leaks import require_unseen_answers
        from kg_gcnr_jax.tables.writing import check_output, write_table

        if per_query is not None:
            check_output(per_query)
        lookup, k = Lookup(self.dataset), list_length(k)
        among, held = lookup.among(candidates), self.held_out(test)
        held = held._replace(notes=(*held.notes, *lookup.notes))
        evaluation = evaluate(held, k, among=among, predictions=predictions)
        if predictions is not None and not trust_predictions:
            require_unseen_answers(evaluation, k)
        if per_query is not None:
            write_table(evaluation.per_query(k), per_query)
        return evaluation.summary(k)

    def write_split(self, folder: saving.Location) -> None:
        """Writes the run's train, valid and test rows, for another tool to be compared on."""
        from kg_gcnr_jax.dataset.split_files import write_split

        write_split(self.dataset, folder)

    def update(self, **changes: Any) -> "Model":
        """A new model with more rows or fewer ids, and the same training.

        Takes the tables `interactions`, `kg`, `links`, `items` and `users`, and the id lists
        `remove_users` and `remove_items`.
        """
        from kg_gcnr_jax.inference.updating import updated

        dataset, params, learned = updated(self.dataset, self.trained_params, self.learned, changes)
        model = dataclasses.replace(self, dataset=dataset, trained_params=params, learned=learned)
        base = vars(self).get("_base")
        if base and len(recent_changes(dataset)) and base.has_room_for(dataset):
            vars(model)["_base"] = base  # In place of its own, which would be the same.
        return model

    def export(self, folder: saving.Location) -> dict[str, Any]:
        """Writes vectors for a nearest-neighbour index, and the scorer through `jax.export`."""
        from kg_gcnr_jax.inference.exporting import export

        return export(self, folder)

    def save(self, run: saving.Location, *, overwrite: bool = False) -> None:
        fields = (getattr(self, name) for name in saving.Saved._fields)
        saving.save(saving.Saved(*fields), run, overwrite)

    @property
    def params(self) -> Params:
        """Those that answer: the trained ones, with held-out and updated rows folded in."""
        return self._ranker.params

    @functools.cached_property
    def scorer(self) -> Scorer:
        """The pure function: `model.scorer(model.params, model.inputs(...))`."""
        return build_scorer(self.config, self.dataset, self.modules)

    def inputs(self, queries: Any) -> Inputs:
        """The scorer's inputs for some users, or for (head, relation, tail) rows with a `?`."""
        lookup, view = Lookup(self.dataset), self._ranker.view
        heads, relations = lookup.questions(
            lookup.columns(queries, *self.dataset.task.question_columns)
        )
        batch = view.builder(heads, relations, paths=self.config.paths.enabled)
        return Inputs(view.prepared, self._ranker.learned, batch)

    @property
    def candidates(self) -> list[str]:
        """The id of each column of the scorer's output."""
        return self.dataset.candidates.ids

    def held_out(self, test: Any = None) -> HeldOut:
        """The rows of `test`, else the run's test part, else its valid part, with their ranker."""
        if test is None:
            return own_part(self.dataset, self.ranker_on)
        return outside_rows(self.dataset, self.ranker_on, test)

    def ranker(self, use: str) -> Ranker:
        """The ranking routine on the graph for `valid`, for `test`, or for `answers`."""
        return self._ranker if use == "answers" else self.ranker_on(known_rows(self.dataset, use))

    def ranker_on(self, known: KnownRows) -> Ranker:
        return self._ranker_for(View(self.dataset, self.statistics, self.config, known))

    def _ranker_for(self, view: View) -> Ranker:
        require_unforked()
        params = folded(self.dataset, view.known, self.fold_in, self.trained_params, self.learned)
        layout = Layout.over(jax.local_devices(), self.dataset, self.config)
        return Ranker(self.scorer, *params, view, layout)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker process: the fields alone, without what calls have cached."""
        return _unpickled, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __repr__(self) -> str:
        return f"Model({self.dataset.describe_size()}, {len(self.dataset.train):,} training edges)"

    @functools.cached_property
    def _ranker(self) -> Ranker:
        if not len(recent_changes(self.dataset)):
            return self._ranker_for(self._base)
        known = known_rows(self.dataset, "answers")
        return self._ranker_for(View(self.dataset, self.statistics, self.config, known, self._base))

    @functools.cached_property
    def _base(self) -> View:
        """The answering graph before the recent updates, which lie over it."""
        return View(self.dataset, self.statistics, self.config, settled_rows(self.dataset))

    @functools.cached_property
    def _usual_scores(self) -> np.ndarray:
        """[item]: for a user of whom nothing is known."""
        blank = self._whole_list([])
        return blank.scores[np.argsort(blank.answers)]

    def _whole_list(self, history: list[Any]) -> Listed:
        request = self._new_user(Lookup(self.dataset), history, {}, None)
        return top_lists(self._ranker, request, len(self.dataset.items))

    def _lookup_for(self, verb: str, asker: str) -> Lookup:
        if self.dataset.task.asker == asker:
            return Lookup(self.dataset)
        if asker == "user":
            raise InputError(f"This model completes facts, so it cannot {verb}. Use complete.")
        raise InputError(
            "This model was trained to recommend, not to complete facts.\n"
            "Train one on the facts alone: kg-gcnr train --kg FILE --workdir RUN."
        )

    def _new_user(
        self, lookup: Lookup, history: Any, attributes: Mapping[str, Any], among: np.ndarray | None
    ) -> Request:
        history = [history] if isinstance(history, str | numbers.Integral) else history
        nodes = np.unique(lookup.rows("item", [] if history is None else history))
        relations = np.full(len(nodes), self.dataset.task.target)
        if attributes:
            from kg_gcnr_jax.reading.attributes.matching import describe_user

            kinds, values = describe_user(self.dataset, attributes)
            relations, nodes = np.append(kinds, relations), np.append(values, nodes)
        return new_user_request(self._ranker, relations, nodes, among)

    def _table(
        self,
        asked: Mapping[str, Sequence[str]],
        answer: str,
        listed: Listed,
        lookup: Lookup,
        to_explain: Request | None,
    ) -> Answers:
        columns = {name: _pick(ids, listed.questions) for name, ids in asked.items()}
        columns[answer] = _pick(self.candidates, listed.answers)
        columns |= {"rank": listed.ranks.tolist(), "score": listed.scores.tolist()}
        columns |= self._names(listed.answers)
        if to_explain:
            columns |= explanations(self._ranker, to_explain, *listed[:2])
        return Answers(columns, tuple(lookup.notes))

    def _names(self, rows: np.ndarray) -> dict[str, list]:
        names, size = self.dataset.names, self.dataset.num_candidates
        if not any(row < size for row in names):
            return {}
        return {"name": [names.get(row, "") for row in rows.tolist()]}


def load(run: saving.Location, modules: Modules | None = None) -> Model:
    """The model that `train` or `Model.save` left in a folder. `modules` are as in `train`."""
    use_compile_cache()
    model = Model(*saving.load(run, modules or Modules()))
    if model.modules.given():
        inputs = example_inputs(model._ranker.view.builder)
        wanted = jax.eval_shape(model.scorer.init, jax.random.key(0), inputs)
        trained = model.trained_params | {"mix": wanted["mix"]}
        if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, trained):
            raise InputError(
                f"The parameters in {run} do not fit these modules.\n"
                "Pass the modules that it was trained with, with the same fields."
            )
    return model


def _unpickled(*fields: Any) -> Model:
    use_compile_cache()
    return Model(*fields)


def _pick(ids: Sequence[str], rows: np.ndarray) -> list[Any]:
    return [ids[row] for row in rows.tolist()]


def list_length(k: Any) -> int:
    if not isinstance(k, numbers.Integral) or k < 1:
        raise InputError(f"k is {k!r}, but must be a whole number above 0.")
    return int(k)
