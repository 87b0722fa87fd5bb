"""Another tool's ranked lists, as a method that an evaluation can score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation.methods import Method
from kg_gcnr_jax.graph.neighbour_lists import runs
from kg_gcnr_jax.ranking.ranker import Scored
from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.queries import load_table, without_gaps
from kg_gcnr_jax.tables.numbers import numbers as read_numbers


def read_predictions(
    source: Any, dataset: Dataset, asked: Sequence[tuple[str, ...]], notes: list[str]
) -> Method:
    """`asked` spells each question as the file would: a user, or a fact with a `?`."""
    question, answer = dataset.task.question_columns, dataset.task.answer_column
    roles = (*question, answer, "rank", "score")
    table = load_table(source, "predictions", roles, dataset.rules.options, notes)
    require(table, *question, answer, settable=False)
    table = without_gaps(table, [*question, answer], notes)
    places = {spelt: row for row, spelt in enumerate(asked)}
    given = zip(*(table[role].to_pylist() for role in question), strict=True)
    owners = np.fromiter((places.get(spelt, UNKNOWN) for spelt in given), int, len(table))
    answers, scores = (
        dataset.candidates.rows(table[answer].to_pylist()),
        _scores(table, dataset.rules.options),
    )
    notes += _mismatches(table.name, owners, answers, asked)
    kept = np.flatnonzero((owners != UNKNOWN) & (answers != UNKNOWN))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    owners, answers, scores = owners[kept], answers[kept], scores[kept]

    starts = np.searchsorted(owners, np.arange(len(asked) + 1))
    listed_as = np.array([places[spelt] for spelt in asked])  # One list serves every moment.

    def score(scored: Scored) -> np.ndarray:
        lists, table = listed_as[scored.rows], np.full(scored.scores.shape, -np.inf, np.float32)
        sizes = starts[lists + 1] - starts[lists]
        rows = runs(starts[lists], sizes)
        # Places in the order, since float32 would tie scores that the file tells apart.
        order = np.unique(scores[rows], return_inverse=True)[1].astype(np.float32)
        np.maximum.at(table, (np.repeat(np.arange(len(lists)), sizes), answers[rows]), order)
        return table

    return score


def _scores(table: RoleTable, options: ReadOptions) -> np.ndarray:
    """Higher is better: from the rank, else the score, else the order of the rows."""
    for role, sign in (("rank", -1), ("score", 1)):
        if role in table:
            # Another program wrote these, so the run's decimal mark only breaks a tie.
            notation = (
                options.notation() if pc.any(pc.match_substring(table[role], ",")).as_py() else {}
            )
            numbers = read_numbers(table[role], table.where(role), notation)
            if len(unread := np.flatnonzero(np.isnan(numbers))):
                cell = table[role][unread[0]].as_py()
                raise InputError(
                    f"{table.where(role)}, row {unread[0] + 1}: {cell!r} is no number."
                )
            return sign * numbers
    return -np.arange(len(table), dtype=float)


def _mismatches(
    name: str, owners: np.ndarray, answers: np.ndarray, asked: Sequence[tuple[str, ...]]
) -> list[str]:
    usable = (owners != UNKNOWN) & (answers != UNKNOWN)
    if not usable.any():
        raise InputError(
            f"{name} lists no known answer to a held-out question, such as "
            f"({', '.join(asked[0])}).\nUse the ids that `kg-gcnr split` writes."
        )
    counts = {
        "question(s) have no list, and count as misses": len({*asked}) - len({*owners[usable]}),
        "row(s) are for other questions, and were left out": np.sum(owners == UNKNOWN),
        "row(s) name an unknown answer, and were left out": np.sum(~usable & (owners != UNKNOWN)),
    }
    return [f"{name}: {count:,} {fate}." for fate, count in counts.items() if count]
