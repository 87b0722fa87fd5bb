"""A trained model, asked in the user's own ids."""

import dataclasses
import functools
import numbers
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.caches import use_compile_cache
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import KnownRows, known_rows
from kg_gcnr_jax.dataset.task import BLANK, FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation.held_out import HeldOut, outside_rows, own_part
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.inference import saving
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.inference.calls import Call
from kg_gcnr_jax.inference.conditions import Boost, Where, allowed, shape_of
from kg_gcnr_jax.inference.curating import Curating
from kg_gcnr_jax.inference.lookup import NO_HISTORY, Lookup
from kg_gcnr_jax.inference.rankers import Rankers
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.ranking.folding import FoldIn
from kg_gcnr_jax.ranking.lists import top_lists
from kg_gcnr_jax.ranking.ranker import Ranker, Request
from kg_gcnr_jax.ranking.scorers import build_scorer, example_inputs

if TYPE_CHECKING:
    from kg_gcnr_jax.evaluation.summary import Summary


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
        text: str | None = None,
        k: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        where: Where = None,
        boost: Boost = None,
        new_only: bool = False,
        diversity: float = 0.0,
        novelty: float = 0.0,
        reasons: bool = False,
        explain: bool = False,
    ) -> Answers:
        """The `k` best items for a user; a score is a log probability, before any shaping.

        The user's own items are left out, unless the data showed that items repeat.
        Ask for one `user`, for many `users`, or for a new user, by `history` (items, the newest
        last), `attributes`, both or neither. A `user` may have a `history` too: their session.
        With a `text`, only items that match its words are listed.
        `exclude` holds items, or (user, item) rows.
        """
        call = self._call("recommend", asker="user")
        ids, request = call.for_users(user, users, history, attributes)
        request = request._replace(among=allowed(call.lookup, candidates, where))
        request = request if text is None else call.narrowed(request, text)
        closed = call.lookup.exclusions(exclude)._replace(own_items=new_only)
        shape = shape_of(call.lookup, boost, novelty, diversity)
        listed = top_lists(call.ranker, request, list_length(k), closed, shape)
        why = call.why(request, listed, reasons, explain)
        return call.table({"user": ids}, "item", listed, why)

    def complete(
        self,
        head: Any = None,
        relation: Any = None,
        tail: Any = None,
        *,
        queries: Any = None,
        k: int = 10,
        candidates: Any = None,
        where: Where = None,
        graph: Any = None,
        reasons: bool = False,
        explain: bool = False,
    ) -> Answers:
        """The `k` likeliest entities, or relations, for the missing part of a fact.

        Known facts are left out, unless facts recur. `queries` holds many (head, relation, tail)
        rows, each with one `?`. `graph` holds facts to answer on in place of the model's own.
        """
        call = (self if graph is None else self.on_graph(graph))._curating("complete facts")
        call.lookup.notes += [] if graph is None else _warnings(call.lookup.dataset)
        triples, k = call.questions((head, relation, tail), queries), list_length(k)
        if_unknown = None if queries is None else NO_HISTORY
        if BLANK in triples[1][:1]:
            if candidates is not None or where or reasons:
                raise InputError("candidates, where and reasons are for entities, not relations.")
            return call.relations(triples, k, if_unknown, explain)
        among = allowed(call.lookup, candidates, where)
        request = Request(*call.lookup.questions(triples, if_unknown), among)
        listed = top_lists(call.ranker, request, k)
        asked = (request.heads[listed.questions], request.relations[listed.questions])
        why = call.reverse_known(Edges.of(*asked, listed.answers), request.relations)
        why = call.why(request, listed, reasons, explain) | why
        return call.table(dict(zip(FACT, triples, strict=True)), "answer", listed, why)

    def audit(self, relation: Any = None, *, k: int = 100, explain: bool = False) -> Answers:
        """The `k` facts that the rest of the graph supports least, each with a likelier answer."""
        self._require_asker("entity", "audit facts")
        call = Curating(self.rankers.whole, Lookup(self.dataset))
        return call.audit(relation, list_length(k), explain)

    def discover(self, relation: Any, *, k: int = 100, explain: bool = False) -> Answers:
        """The `k` likeliest missing facts of a relation, over all heads."""
        return self._curating("discover facts").discover(relation, list_length(k), explain)

    def rules(self, relation: Any = None, *, k: int = 5) -> Answers:
        """For each relation, the `k` patterns of paths that most of its answers rest on."""
        return self._curating("give rules").rules(relation, list_length(k))

    def on_graph(self, facts: Any) -> "Model":
        """The model with other facts in place of its own: the same relations, and any entities."""
        from kg_gcnr_jax.inference.updating import on_other_graph

        self._require_asker("entity", "answer on another graph")
        dataset, params, learned = on_other_graph(
            self.dataset, self.trained_params, self.learned, facts
        )
        return dataclasses.replace(self, dataset=dataset, trained_params=params, learned=learned)

    def score(self, pairs: Any, *, explain: bool = False) -> Answers:
        """The probability of each (user, item) pair, or of each (head, relation, tail) fact.

        It is calibrated against candidates of the right kind, drawn evenly at random, one for
        each true answer. A pair that is in the model's graph gets 1, unless items repeat.
        """
        return self._call("score", self.dataset.task.asker).score(pairs, explain)

    def similar(
        self,
        item: Any = None,
        *,
        text: str | None = None,
        k: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        where: Where = None,
        boost: Boost = None,
        diversity: float = 0.0,
        novelty: float = 0.0,
        reasons: bool = False,
    ) -> Answers:
        """The items that share most users, attributes, facts and words with this one, from 0 to 1.

        With a `text` in place of the item, they are those whose words match it best.
        """
        if (item is None) == (text is None):
            raise InputError("Give an item or a text to compare with, and not both.")
        call = self._call("list similar items", "user" if text is None else self.dataset.task.asker)
        is_open = ~call.lookup.exclusions(exclude).items
        if (among := allowed(call.lookup, candidates, where)) is not None:
            is_open &= among
        wanted = (is_open, list_length(k), shape_of(call.lookup, boost, novelty, diversity))
        if text is None:
            return call.like_item(item, *wanted, reasons)
        return call.like_text(text, *wanted, reasons)

    def evaluate(
        self,
        test: Any = None,
        *,
        k: int = 10,
        candidates: Any = None,
        predictions: Any = None,
        per_query: saving.Location | None = None,
        trust_predictions: bool = False,
        graph: Any = None,
    ) -> dict[str, Any]:
        """Metrics on `test`, or on the run's own held-out part, beside those of baselines.

        `predictions` holds another tool's ranked lists, which are then scored with the model
        beside them. Lists that have plainly seen the answers are refused, unless
        `trust_predictions`. `per_query` is a file to write each user's or answer's result to.
        `graph` holds facts to answer on in place of the model's own.
        """
        options = (k, candidates, predictions, per_query, trust_predictions, graph)
        return self.summarise(test, *options).flat()

    def summarise(
        self,
        test: Any = None,
        k: int = 10,
        candidates: Any = None,
        predictions: Any = None,
        per_query: saving.Location | None = None,
        trust_predictions: bool = False,
        graph: Any = None,
    ) -> "Summary":
        """What `evaluate` gives, as tables."""
        # Imported here, as in the next methods, so that answering needs no table library.
        from kg_gcnr_jax.evaluation.evaluation import evaluate
        from kg_gcnr_jax.evaluation.leaks import require_unseen_answers
        from kg_gcnr_jax.tables.writing import check_output, write_table

        if per_query is not None:
            check_output(per_query)
        if graph is not None and test is None:
            raise InputError(
                "Another graph has no held-out part. Give its facts to score as --test."
            )
        model = self if graph is None else self.on_graph(graph)
        lookup, k = Lookup(model.dataset), list_length(k)
        lookup.notes += [] if graph is None else _warnings(model.dataset)
        among, held = allowed(lookup, candidates), model.held_out(test)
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

        Takes the tables `interactions`, `kg`, `links`, `items`, `entities`, `users` and
        `remove_facts`, and the id lists `remove_users` and `remove_items`.
        """
        from kg_gcnr_jax.inference.updating import updated

        dataset, params, learned = updated(self.dataset, self.trained_params, self.learned, changes)
        model = dataclasses.replace(self, dataset=dataset, trained_params=params, learned=learned)
        if rankers := self.rankers.after(model._saved):
            vars(model)["rankers"] = rankers
        return model

    def with_account(self, account: tuple[str, ...]) -> "Model":
        """The same model with another account of its input."""
        return self._with_dataset(dataclasses.replace(self.dataset, account=account))

    def reading_with(self, options: Mapping[str, Any]) -> "Model":
        """The same model, which reads the files of questions with these options."""
        rules = self.dataset.rules.with_options(options)
        return self._with_dataset(dataclasses.replace(self.dataset, rules=rules))

    def export(self, folder: saving.Location) -> dict[str, Any]:
        """Writes vectors for a nearest-neighbour index, and the scorer through `jax.export`."""
        from kg_gcnr_jax.inference.exporting import export

        return export(self, folder)

    def save(self, run: saving.Location, *, overwrite: bool = False) -> None:
        saving.save(self._saved, run, overwrite, self.rankers.to_map)

    @property
    def params(self) -> Params:
        """Those that answer: the trained ones, with held-out and updated rows folded in."""
        return self.rankers.whole.params

    @functools.cached_property
    def scorer(self) -> Scorer:
        """The pure function: `model.scorer(model.params, model.inputs(...))`."""
        return build_scorer(self.config, self.dataset, self.modules)

    def inputs(self, queries: Any) -> Inputs:
        """The scorer's inputs for some users, or for (head, relation, tail) rows with a `?`."""
        lookup, view = Lookup(self.dataset), self.rankers.whole.view
        heads, relations = lookup.questions(
            lookup.columns(queries, *self.dataset.task.question_columns)
        )
        batch = view.builder(heads, relations)
        return Inputs(view.prepared, self.rankers.whole.learned, batch)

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
        if use == "answers":
            return self.rankers.whole
        return self.ranker_on(known_rows(self.dataset, use))

    def ranker_on(self, known: KnownRows) -> Ranker:
        return self.rankers.on(known)

    @functools.cached_property
    def rankers(self) -> Rankers:
        return Rankers(self._saved, self.scorer)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker process: the fields alone, without what calls have cached."""
        return _unpickled, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __repr__(self) -> str:
        return f"Model({self.dataset.describe_size()}, {len(self.dataset.train):,} training edges)"

    @property
    def _saved(self) -> saving.Saved:
        return saving.Saved._make(getattr(self, name) for name in saving.Saved._fields)

    def _with_dataset(self, dataset: Dataset) -> "Model":
        """For one with the same rows."""
        model = dataclasses.replace(self, dataset=dataset)
        vars(model)["rankers"] = self.rankers
        return model

    def _call(self, verb: str, asker: str) -> Call:
        self._require_asker(asker, verb)
        return Call(self.rankers.answering, Lookup(self.dataset))

    def _curating(self, verb: str) -> Curating:
        self._require_asker("entity", verb)
        return Curating(self.rankers.answering, Lookup(self.dataset))

    def _require_asker(self, asker: str, verb: str) -> None:
        if self.dataset.task.asker == asker:
            return
        if asker == "user":
            raise InputError(f"This model completes facts, so it cannot {verb}. Use complete.")
        raise InputError(
            f"This model was trained to recommend, not to {verb}.\n"
            "Train one on the facts alone: kg-gcnr train --kg FILE --workdir RUN."
        )


def load(run: saving.Location, modules: Modules | None = None, *, in_memory: bool = False) -> Model:
    """The model that `train` or `Model.save` left in a folder. `modules` are as in `train`.

    A large one maps its graph from the disk, unless `in_memory`, so no file may be written over.
    """
    use_compile_cache()
    saved, mapped = saving.load(run, modules or Modules())
    model, mapped = Model(*saved), jax.tree.map(np.array, mapped) if in_memory else mapped
    vars(model)["rankers"] = Rankers(saved, model.scorer, mapped)
    if model.modules.given():
        inputs = example_inputs(model.rankers.whole.view.builder)
        wanted = jax.eval_shape(model.scorer.init, jax.random.key(0), inputs)
        trained = model.trained_params | {"mix": wanted["mix"]}
        if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, trained):
            raise InputError(
                f"The parameters in {run} do not fit these modules.\n"
                "Pass the modules that it was trained with, with the same fields."
            )
    return model


def _warnings(dataset: Dataset) -> list[str]:
    return [note for note in dataset.account if "Warning:" in note]


def _unpickled(*fields: Any) -> Model:
    use_compile_cache()
    return Model(*fields)


def list_length(k: Any) -> int:
    if not isinstance(k, numbers.Integral) or k < 1:
        raise InputError(f"k is {k!r}, but must be a whole number above 0.")
    return int(k)
