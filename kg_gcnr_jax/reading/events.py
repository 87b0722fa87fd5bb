"""Events and repeats: which interactions are predicted, which are evidence, and which say no."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.edges import Edges, return_gaps
from kg_gcnr_jax.dataset.rules import INTERACTS, ReadingRules
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.tables.options import ReadOptions
from kg_gcnr_jax.tables.table import Table

LEAST_RETURNS = 0.05  # The share of rows that must be returns to an item, for items to repeat.
_LISTED = 20


def negative_events(options: ReadOptions) -> list[str]:
    return list(filter(None, _folded(pa.array(options.negative_events.split(","))).to_pylist()))


def _folded(events: pa.Array) -> pa.Array:
    """One spelling of each event, whatever its letter case or Unicode form."""
    coded = events.dictionary_encode()
    # Not `utf8_normalize`, which in some versions of Arrow leaves accents apart.
    names = [unicodedata.normalize("NFKC", name) for name in coded.dictionary.to_pylist()]
    return pc.utf8_lower(pc.utf8_trim_whitespace(pa.array(names, pa.string()))).take(coded.indices)


def settle_events(table: Table, options: ReadOptions) -> list[str]:
    """The events of the training table, the target first and without the negative ones."""
    target, negative = _folded(pa.array([options.target]))[0].as_py(), negative_events(options)
    if "event" not in table or not len(table):
        if len(table) and (negative or target not in ("", INTERACTS)):
            raise InputError(
                f"{table.name} has no event column, so no event {target or negative[0]}.\n"
                "Name the column with --config.data.event_column. To predict a relation of the "
                "graph, train on the facts alone."
            )
        return [INTERACTS]
    found, place = sorted(_folded(table["event"]).unique().to_pylist()), table.where("event")
    listed = ", ".join(found[:_LISTED])
    for name in filter(None, (target, *negative)):
        if name not in found:
            hint = did_you_mean(name, found, 1)
            raise InputError(
                f"{place} has no event {name}. Its events are: {listed}.\n{hint}".strip()
            )
    positive = [name for name in found if name not in negative]
    if not positive or target in negative:
        raise InputError(f"The event {target or found[0]} cannot be both the target and negative.")
    if not target and len(positive) > 1:
        raise InputError(
            f"{place} has several events: {listed}.\nChoose the one to predict with --target, or "
            "count all alike with --config.data.event_column=none."
        )
    return sorted(positive, key=lambda name: name != target)


def read_events(
    table: Table, rules: ReadingRules, notes: list[str]
) -> tuple[Table, pa.Array, np.ndarray | bool]:
    """The usable rows, the event of each, and which of them are negative.

    Negative rows go last, so that they have the last word where no time tells.
    """
    table = table.complete(["event"], notes) if "event" in table else table
    rules.events = rules.events or settle_events(table, rules.options)
    names, negative = rules.events, pa.array(negative_events(rules.options), pa.string())
    if "event" not in table or not len(table):
        return table, pa.array(names[:1]), False
    events = _folded(table["event"])
    if names == [INTERACTS] and not len(negative) and len(events.unique()) == 1:
        notes.append(f"{table.where('event')}: {events[0]} counts as an interaction.")
        return table, pa.array(names), False
    refuses, known = (np.asarray(pc.is_in(events, some)) for some in (negative, pa.array(names)))
    notes.append(f"{table.where('event')}: {_tally(events, names, negative.to_pylist())}.")
    if unknown := np.sum(~refuses & ~known):
        notes.append(
            f"Warning: left out {unknown:,} row(s) of {table.name} whose event training never saw."
        )
    order = np.concatenate([np.flatnonzero(known), np.flatnonzero(refuses)])
    return table.take(order), events.take(order), refuses[order]


def _tally(events: pa.Array, names: list[str], negative: list[str]) -> str:
    roles = dict.fromkeys(names, "evidence") | {names[0]: "the target"}
    roles |= dict.fromkeys(negative, "negative")
    counts = sorted((one["values"], one["counts"]) for one in events.value_counts().to_pylist())
    return ", ".join(f"{n:,} {name} ({roles.get(name, 'unknown')})" for name, n in counts[:_LISTED])


def settle_repeats(likes: Edges, rules: ReadingRules) -> tuple[bool, str]:
    """Whether users come back to the same items, and a sentence on it if there is any doubt."""
    options = rules.options
    if not np.isfinite(likes.times).any():
        if options.repeats == "on":
            raise InputError(
                "data.repeats=on needs timestamps, which tell a repeat from a row given twice.\n"
                "Name their column with --config.data.timestamp_column."
            )
        return False, ""
    share = len(return_gaps(likes)) / len(likes)
    # Someone who rates an item again has changed their mind, not come back for more.
    stars = any(rule.threshold >= 1 for rule in rules.likes.values())
    repeats = options.repeats == "on" if options.repeats else share >= LEAST_RETURNS and not stars
    if not share and not repeats:
        return False, ""
    fate = (
        "are predicted, recommended and evaluated too" if repeats else "are not recommended again"
    )
    return repeats, (
        f"Repeats: {share:.1%} of the rows are returns to an item. A user's own items {fate} "
        f"(--config.data.repeats={'off' if repeats else 'on'} changes this)."
    )
