"""From a user's tables to a `Dataset`."""

import dataclasses
import os
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.numbering import renumber, vocabularies
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import COMPLETING, FACT, RECOMMENDING, Task
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading import folders, id_edges
from kg_gcnr_jax.reading.background import Background
from kg_gcnr_jax.reading.id_edges import IdEdges, Reading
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
    reading = Reading(ReadingRules(ReadOptions.of(**options)))
    given = (interactions, train, valid, test, kg, links, items, users, social, names)
    sources = folders.gather(data, dict(zip(folders.ROLES, given, strict=True)), reading.notes)
    background, parts = _read_tables(sources, reading)
    _, *held_out = parts.values()
    dataset = renumber(background.old, reading.rules, background.ids(*held_out))
    dataset = with_target(dataset, parts["train"], reading)
    facts = _ablated(background.edges(dataset), dataset, reading)
    dataset = split(dataset, parts, facts, reading)
    if len(dataset.items):
        reading.notes += _reach(dataset, facts, background.kg)
    reading.notes.append(f"In all: {dataset.describe_size()}.")
    display_names = background.display_names(dataset)
    return dataclasses.replace(dataset, names=display_names, account=tuple(reading.notes))


def _read_tables(
    sources: dict[str, Source], reading: Reading
) -> tuple[Background, dict[str, IdEdges]]:
    role = next(role for role in ("interactions", "train", "kg") if role in sources)
    wanted = {"interactions": id_edges.INTERACTION, "kg": FACT}
    first = reading.table(sources.pop(role), role, wanted.get(role, id_edges.INTERACTION + FACT))
    holds_facts = role == "kg" or (role == "train" and id_edges.holds_facts(first))
    task, roles = (COMPLETING, FACT) if holds_facts else (RECOMMENDING, id_edges.INTERACTION)
    id_edges.check_named_columns(first, roles, reading.options)
    background = Background(_empty(task, []), reading)
    parts = {}
    for part in ("train", *(part for part in ("valid", "test") if part in sources)):
        table = first if part == "train" else reading.table(sources[part], part, roles)
        parts[part] = background.target_rows(table)
    if not parts["train"].heads.distinct:
        dropped = [note for note in reading.notes if ": dropped" in note]
        raise InputError("\n".join([*dropped, f"{first.name} has no rows to train on."]))
    background.old = _empty(task, reading.rules.events)  # The target is the first relation.
    background.targets.append(parts["train"])
    background.read(sources)
    return background, parts


def _empty(task: Task, relations: list[str]) -> Dataset:
    return Dataset(*vocabularies([], [], []), Vocabulary(relations), task)


def _ablated(edges: Edges, dataset: Dataset, reading: Reading) -> Edges:
    """The background, unless a study asks to do without it, or to tie it to the wrong answers."""
    if not (fate := reading.options.background):
        return edges
    reading.notes.append(f"Warning: the {len(edges):,} background fact(s) were {fate}, as asked.")
    rows, size = np.arange(dataset.num_nodes, dtype=np.int32), dataset.num_candidates
    rows[:size] = np.random.default_rng(reading.options.split_seed).permutation(size)
    scrambled = dataclasses.replace(edges, heads=rows[edges.heads], tails=rows[edges.tails])
    return scrambled if fate == "scrambled" else Edges.of()


def _reach(dataset: Dataset, background: Edges, kg: IdEdges | None) -> list[str]:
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
