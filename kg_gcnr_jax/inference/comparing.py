"""Finds the held-out rows on which two models can be compared."""

from typing import Any

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.errors import InputError, LearnedRows
from kg_gcnr_jax.evaluation.comparison import SIDES, Comparison, compare_on
from kg_gcnr_jax.evaluation.held_out import HeldOut
from kg_gcnr_jax.inference.model import Model, list_length
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, Ids


def compare(first: Model, second: Model, test: Any = None, *, k: int = 10) -> dict[str, Any]:
    """Each model's metrics, and the 95% interval of the second's lead, paired by question.

    The rows are those of `test`, else a run's test part, else the valid part that both have.
    Rows that either model has learned from are refused.
    """
    return comparison(first, second, test, k).flat()


def comparison(first: Model, second: Model, test: Any, k: int) -> Comparison:
    if first.dataset.task.asker != second.dataset.task.asker:
        raise InputError(
            "One run recommends and the other completes facts. Compare runs of one job."
        )
    part, held = _same_rows(first, second, test)
    return compare_on(part, held, list_length(k))


def _same_rows(first: Model, second: Model, test: Any) -> tuple[str, list[HeldOut]]:
    models = dict(zip(SIDES, (first, second), strict=True))
    if test is not None:
        held = [_held_out_for(side, model, test) for side, model in models.items()]
        return held[0].part, held
    if owner := next((one.dataset for one in (first, second) if len(one.dataset.test)), None):
        rows = [_test_rows(owner, model.dataset) for model in models.values()]
        return "test", list(map(_held_out_for, models, models.values(), rows))
    if _spelt(first.dataset, first.dataset.valid) != _spelt(second.dataset, second.dataset.valid):
        raise InputError(
            "The runs have no test part, and their valid parts differ.\n"
            "Give rows that neither has trained on with --test FILE."
        )
    return "valid", [first.held_out(), second.held_out()]


def _held_out_for(side: str, model: Model, test: Any) -> HeldOut:
    try:
        return model.held_out(test)
    except LearnedRows as error:
        raise InputError(
            f"The {side} run cannot be scored fairly. {error.cause}\n"
            "Train both on the same split, or give rows that neither has seen with --test FILE."
        ) from None


def _test_rows(owner: Dataset, reader: Dataset) -> IdEdges:
    """One run's test part, in the ids that another can read."""
    heads, relations, tails = _ids(owner, owner.test)
    task, relations = owner.task, reader.rules.events[:1] or relations  # Events differ in name.
    columns = Ids.of(task.asker, heads), Ids.of("relation", relations), Ids.of(task.answer, tails)
    return IdEdges("the test part", *columns, owner.test.times)


def _ids(dataset: Dataset, edges: Edges) -> tuple[list[str], ...]:
    heads, tails = ([dataset.node(row)[1] for row in ends.tolist()] for ends in edges.columns[::2])
    return heads, list(map(dataset.relations.id, edges.relations.tolist())), tails


def _spelt(dataset: Dataset, edges: Edges) -> set[tuple[str, ...]]:
    return set(zip(*_ids(dataset, edges), strict=True))
