"""Scores two models on the same held-out rows, and pairs their results."""

from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError, LearnedRows
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import measure
from kg_gcnr_jax.evaluation.held_out import HeldOut, held_out
from kg_gcnr_jax.evaluation.results import interval
from kg_gcnr_jax.evaluation.summary import HIGH, LOW, Evaluation
from kg_gcnr_jax.inference.model import Model, list_length
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, Ids

SIDES = ("first", "second")


def compare(first: Model, second: Model, test: Any = None, *, k: int = 10) -> dict[str, Any]:
    """Each model's metrics, and the 95% interval of the second's lead, paired by question.

    The rows are those of `test`, else a run's test part, else the valid part that both have.
    Rows that either model has learned from are refused.
    """
    if first.dataset.task.asker != second.dataset.task.asker:
        raise InputError(
            "One run recommends and the other completes facts. Compare runs of one job."
        )
    part, held = _same_rows(first, second, test)
    evaluations = [measure(one, list_length(k), {methods.MODEL: methods.model}) for one in held]
    rows = _shared_rows(*evaluations)
    values = [one.judged[own].values(k) for one, own in zip(evaluations, rows, strict=True)]
    found: dict[str, Any] = {"part": part, "rows": min(len(one.true) for one in held)}
    found["users" if first.dataset.task.judges_lists else "answers"] = len(rows[0])
    for name in values[0]:
        lead = values[1][name] - values[0][name]
        low, high = interval(lead, evaluations[0].questions[rows[0]], least=-1.0)
        figures = {side: float(of[name].mean()) for side, of in zip(SIDES, values, strict=True)}
        figures |= {"difference": float(lead.mean()), LOW: low, HIGH: high}
        found |= {f"{group}/{name}": figure for group, figure in figures.items()}
    by = f"ndcg@{k}" if first.dataset.task.judges_lists else "mrr"
    low, high = found[f"{LOW}/{by}"], found[f"{HIGH}/{by}"]
    return found | {"by": by, "better": "second" if low > 0 else "first" if high < 0 else "neither"}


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
    return "valid", [held_out(first), held_out(second)]


def _held_out_for(side: str, model: Model, test: Any) -> HeldOut:
    try:
        return held_out(model, test)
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


def _shared_rows(*evaluations: Evaluation) -> list[np.ndarray]:
    """In each evaluation, the places of the users or answers that both scored, in one order."""
    places = []
    for evaluation in evaluations:
        names = ["user"] if "user" in evaluation.rows else [*FACT, "answer"]
        keys = zip(*(evaluation.rows[name] for name in names), strict=True)
        places.append({key: place for place, key in enumerate(keys)})
    if not (shared := [key for key in places[0] if key in places[1]]):
        raise InputError(
            "The runs can be asked none of the same questions. Give them one --target."
        )
    return [np.array([own[key] for key in shared]) for own in places]
