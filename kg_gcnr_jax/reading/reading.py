"""From a user's tables to a `Dataset`."""

import dataclasses
import os
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset, Edges
from kg_gcnr_jax.dataset.numbering import renumber, vocabularies
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading import folders
from kg_gcnr_jax.reading import id_edges as rows
from kg_gcnr_jax.reading.background import Background
from kg_gcnr_jax.reading.id_edges import Reading, Rows
from kg_gcnr_jax.reading.parts import split, with_target
from kg_gcnr_jax.tables.options import ReadOptions
from kg_gcnr_jax.tables.table import Source


def read(
    data: str | os.PathLike[str] | None = None,
    *,
    interactions: Source = None,
    train: Source = None,
    valid: Source = None,
    test: Source = None,
    kg: Source = None,
    links: Source = None,
    items: Source = None,
    users: Source = None,
    social: Source = None,
    names: Source = None,
    **options: Any,
) -> Dataset:
    """Reads a data folder or catalogue name, or a path or table for each role.

    `options` are the fields of `ReadOptions`. The result's `account` tells what was done.

    >>> read(interactions={"userId": ["007", "7"], "movieId": [1, 1]}).users.ids
    ['007', '7']
    """
    reading = Reading({"options": dataclasses.asdict(ReadOptions.of(**options))})
    given = (interactions, train, valid, test, kg, links, items, users, social, names)
    sources = folders.gather(data, dict(zip(folders.ROLES, given, strict=True)), reading.notes)
    background, parts = _read_tables(sources, reading)
    _, *held_out = parts.values()
    dataset = renumber(background.old, reading.rules, background.ids(*held_out))
    dataset = with_target(dataset, parts["train"], reading)
    facts = _ablated(background.edges(dataset), dataset, reading)
    dataset = split(dataset, parts, facts, reading)
    if dataset.recommends:
        reading.notes += _reach(dataset, facts, background.kg)
    reading.notes.append(f"In all: {rows.sizes(dataset)}.")
    display_names = background.display_names(dataset)
    return dataclasses.replace(dataset, names=display_names, account=tuple(reading.notes))


def _read_tables(
    sources: dict[str, Source], reading: Reading
) -> tuple[Background, dict[str, Rows]]:
    role = next(role for role in ("interactions", "train", "kg") if role in sources)
    wanted = {"interactions": rows.INTERACTION, "kg": rows.FACT}
    first = reading.table(sources.pop(role), role, wanted.get(role, rows.INTERACTION + rows.FACT))
    recommends = role == "interactions" or (role == "train" and not rows.holds_facts(first))
    roles = rows.INTERACTION if recommends else rows.FACT
    rows.check_named_columns(first, roles, reading.options)
    background = Background(_empty([]), reading, recommends)
    parts = {}
    for part in ("train", *(part for part in ("valid", "test") if part in sources)):
        table = first if part == "train" else reading.table(sources[part], part, roles)
        parts[part] = rows.interactions(table, reading) if recommends else background.facts(table)
    if not parts["train"].heads.distinct:
        dropped = [note for note in reading.notes if ": dropped" in note]
        raise InputError("\n".join([*dropped, f"{first.name} has no rows to train on."]))
    background.old = _empty(reading.rules.get("events", []))  # The target is the first relation.
    background.targets.append(parts["train"])
    background.read(sources)
    return background, parts


def _empty(relations: list[str]) -> Dataset:
    nodes, none = vocabularies([], [], []), Edges.of()
    return Dataset(*nodes, Vocabulary(relations), none.relations, none, none, none, False)


def _ablated(edges: Edges, dataset: Dataset, reading: Reading) -> Edges:
    """The background, unless a study asks to do without it, or to tie it to the wrong answers."""
    if not (fate := reading.options.background):
        return edges
    reading.notes.append(f"Warning: the {len(edges):,} background fact(s) were {fate}, as asked.")
    rows, size = np.arange(dataset.num_nodes, dtype=np.int32), dataset.num_candidates
    rows[:size] = np.random.default_rng(reading.options.split_seed).permutation(size)
    scrambled = dataclasses.replace(edges, heads=rows[edges.heads], tails=rows[edges.tails])
    return scrambled if fate == "scrambled" else Edges.of()


def _reach(dataset: Dataset, background: Edges, kg: Rows | None) -> list[str]:
    """How many of the items have a fact, since only those gain from the graph."""

    def reached(edges: Edges) -> int:
        ends = np.concatenate([edges.heads, edges.tails])
        return len(np.unique(ends[ends < dataset.items.stop]))

    count, total = reached(background), len(dataset.items)
    notes = [f"The graph reaches {count:,} of {total:,} items ({count / total:.0%})."]
    used = dataset.train.tails[dataset.is_target(dataset.train)]
    if kg is not None and not np.isin(used, [kg.heads.rows(dataset), kg.tails.rows(dataset)]).any():
        notes.append(
            f"Warning: {kg.name} reaches no item that has interactions, so it cannot help. Use the "
            "items' ids in it, or give links (item, entity)."
        )
    elif count and not np.isin(used, [background.heads, background.tails]).any():
        notes.append("Warning: no item with attributes has interactions. Check that the ids match.")
    return notes
