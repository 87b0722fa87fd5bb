"""Pairs the results of two rankers on the same held-out rows."""

from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import HeldOut
from kg_gcnr_jax.evaluation.results import interval
from kg_gcnr_jax.evaluation.summary import HIGH, LOW, Evaluation, Groups, flattened

SIDES = ("first", "second")


class Comparison(NamedTuple):
    about: dict[str, Any]  # The part and its counts, the metric `by`, and who is `better` by it.
    figures: Groups  # Of each side, of the second's lead, and of the ends of its 95% interval.

    def flat(self) -> dict[str, Any]:
        return self.about | flattened(self.figures)


def compare_on(part: str, held: list[HeldOut], k: int) -> Comparison:
    evaluations = [evaluate(one, k, {methods.MODEL: methods.model}) for one in held]
    rows = _shared_rows(*evaluations)
    first, second = (
        {name: values[own] for name, values in one.judged.values(k).items()}
        for one, own in zip(evaluations, rows, strict=True)
    )
    figures: Groups = {group: {} for group in (*SIDES, "difference", LOW, HIGH)}
    for name in first:
        lead = second[name] - first[name]
        ends = interval(lead, evaluations[0].questions[rows[0]], least=-1.0)
        column = (first[name].mean(), second[name].mean(), lead.mean(), *ends)
        for group, figure in zip(figures.values(), column, strict=True):
            group[name] = float(figure)
    unit, by = ("answers", "mrr") if "mrr" in first else ("users", f"ndcg@{k}")
    better = "second" if figures[LOW][by] > 0 else "first" if figures[HIGH][by] < 0 else "neither"
    about = {"part": part, "rows": min(len(one.true) for one in held), unit: len(rows[0])}
    return Comparison(about | {"by": by, "better": better}, figures)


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
