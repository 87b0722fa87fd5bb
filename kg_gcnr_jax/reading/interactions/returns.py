"""Returns: each takes its units from the latest purchases of that item by that user.

A return is judged by the lines before it alone, so no later line changes an earlier part.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import NO_ORDER_LINES, Dataset, OrderLines
from kg_gcnr_jax.dataset.edges import Edges, among, in_edge_order, occurs_once, pair_keys
from kg_gcnr_jax.reading.rows.id_edges import IdEdges
from kg_gcnr_jax.reading.rows.verdicts import NumberedRows

_NOTHING = 1e-4  # What rounding leaves of weighed goods.


class _Outcome(NamedTuple):
    """For each line."""

    returned_at: np.ndarray  # When a purchase lost its last unit; infinite if it never did.
    empties: np.ndarray  # Whether a return left its user with none of the item.
    is_unmatched: np.ndarray  # Whether a return found nothing to cancel.


def numbered(
    table: IdEdges, dataset: Dataset, notes: list[str], earlier: OrderLines = NO_ORDER_LINES
) -> NumberedRows:
    """A table's rows, without its returns, but with a dislike for each that leaves nothing.

    `earlier` has the known lines of the table's pairs.
    """
    rows = NumberedRows(table.name, table.edges(dataset), table.column(table.liked))
    if table.quantities is None:
        return rows
    lines = OrderLines(rows.edges, table.quantities)
    is_line = dataset.is_target(rows.edges) & (rows.liked | (lines.quantities < 0))
    is_new = is_line & ~_is_known(lines, earlier)
    if known := np.count_nonzero(is_line & ~is_new):
        notes.append(f"{table.name}: {known:,} order line(s) were known.")
    purchases = np.flatnonzero(is_new & (lines.quantities >= 0))
    returns = np.flatnonzero(is_new & (lines.quantities < 0))
    new = np.append(purchases, returns)  # Where no time tells, returns follow purchases.
    lines = earlier.followed_by(lines.select(new))
    rows = dataclasses.replace(rows, order_lines=_worth_keeping(lines))
    if not len(returns):
        return rows.select(is_new | ~is_line)
    outcome = _Outcome(*(column[len(earlier.edges) :] for column in _follow(lines)))
    notes.append(_summary(table.name, len(returns), outcome))
    liked, returned_at, stays = rows.liked.copy(), np.full(len(rows), np.inf), ~is_line
    liked[returns], returned_at[new] = False, outcome.returned_at
    stays[purchases] = stays[new[outcome.empties]] = True
    return dataclasses.replace(rows, liked=liked, returned_at=returned_at).select(stays)


def earlier_lines(dataset: Dataset, pairs: Edges, known: Edges) -> OrderLines:
    """The lines of these pairs. One with none stored had a unit in each of its `known` edges."""
    stored = dataset.order_lines.select(among(dataset.order_lines.edges, pairs))
    plain = known[dataset.is_target(known) & ~among(known, stored.edges)]
    return stored.followed_by(OrderLines(plain, np.ones(len(plain), np.float32)))


def _is_known(lines: OrderLines, earlier: OrderLines) -> np.ndarray:
    """Exports overlap, and a return that comes in two must count once. Only its time can tell."""
    if not len(earlier.edges):
        return np.zeros(len(lines.edges), bool)
    was_return = earlier.quantities < 0
    as_return = among(lines.edges, earlier.edges[was_return], timed=True)
    as_purchase = among(lines.edges, earlier.edges[~was_return], timed=True)
    return np.where(lines.quantities < 0, as_return, as_purchase) & np.isfinite(lines.edges.times)


def _worth_keeping(lines: OrderLines) -> OrderLines:
    """Without the pairs that are one purchase of one unit, which the graph's edge tells as well."""
    order, starts_run = in_edge_order(lines.edges)
    is_plain = occurs_once(starts_run) & (lines.quantities[order] == 1)
    return lines.select(np.sort(order[~is_plain]))


def _follow(lines: OrderLines) -> _Outcome:
    size = len(lines.edges)
    outcome = _Outcome(np.full(size, np.inf), np.zeros(size, bool), np.zeros(size, bool))
    rows = np.flatnonzero(among(lines.edges, lines.edges[lines.quantities < 0]))
    edges, quantities = lines.select(rows)
    pairs = pair_keys(edges)
    order = np.lexsort((edges.times, pairs))
    held: list[tuple[int, float]] = []  # Of one pair: each purchase, and its units that are left.
    previous = None
    in_order = (column[order].tolist() for column in (rows, pairs, quantities))
    for row, pair, units in zip(*in_order, strict=True):
        if pair != previous:
            held, previous = [], pair
        if units > 0:
            held.append((row, units))
        elif held:
            cancelled = _take_back(held, -units)
            # A return with no time counts at every moment, as other such rows do.
            outcome.returned_at[cancelled] = np.fmax(lines.edges.times[row], -np.inf)
            outcome.empties[row] = not held
        else:
            outcome.is_unmatched[row] = True
    return outcome


def _take_back(held: list[tuple[int, float]], units: float) -> list[int]:
    """Takes units from the end of `held`, and gives the purchases that have none left."""
    cancelled = []
    while held and units > _NOTHING:
        row, left = held.pop()
        if left - units > _NOTHING:
            held.append((row, left - units))
        else:
            cancelled.append(row)
        units -= left
    return cancelled


def _summary(name: str, num_returns: int, outcome: _Outcome) -> str:
    return (
        f"{name}: {num_returns:,} row(s) are returns. Of those, {outcome.empties.sum():,} left the "
        "user with none of the item, which is then not recommended to them, and "
        f"{outcome.is_unmatched.sum():,} matched no earlier purchase."
    )
