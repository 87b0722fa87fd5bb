"""From a user's tables to a `Dataset`."""

import dataclasses
import os
from typing import Any

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.content.indexing import indexed
from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.numbering import changed, renumber, vocabularies
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import Task
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading import folders, targets
from kg_gcnr_jax.reading.background import Background
from kg_gcnr_jax.reading.facts.symmetry import with_declared_symmetry, with_seeming_symmetry
from kg_gcnr_jax.reading.interactions.returns import numbered
from kg_gcnr_jax.reading.parts import split, with_repeats, with_targets
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges
from kg_gcnr_jax.tables.sources import Source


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
    entities: Source = None,
    **options: Any,
) -> Dataset:
    """Reads a data folder or catalogue name, or a source for each role.

    A source is a file, a folder, a pattern such as `day-*.csv`, a table, or a list of those.
    `options` are the fields of `ReadOptions`. The result's `account` tells what was done.

    >>> read(interactions={"userId": ["007", "7"], "movieId": [1, 1]}).users.ids
    ['007', '7']
    """
    reading = Reading(ReadingRules(ReadOptions.of(**options)))
    given = (interactions, train, valid, test, kg, links, items, users, social, names, entities)
    by_role = dict(zip(folders.ROLES, given, strict=True))
    sources = folders.gather(data, by_role, reading.options.max_gigabytes, reading.notes)
    background, tables = _read_tables(sources, reading)
    pa.default_memory_pool().release_unused()  # The text is gone, and numbering needs the room.
    dataset = _filled(background, tables, reading)
    dataset = dataclasses.replace(dataset, names=reading.display_names(dataset))
    dataset = _with_content(dataset, background)
    reading.notes.append(f"In all: {dataset.describe_size()}.")
    return dataclasses.replace(dataset, account=tuple(reading.notes))


def _read_tables(
    sources: dict[str, Source], reading: Reading
) -> tuple[Background, dict[str, IdEdges]]:
    """The background, and the rows of train and of any valid and test."""
    role = next(role for role in ("interactions", "train", "kg") if role in sources)
    task, first = targets.read_first(sources.pop(role), role, reading)
    if not len(first.rows):
        dropped = [note for note in reading.notes if ": dropped" in note]
        raise InputError("\n".join([*dropped, f"{first.rows.name} has no rows to train on."]))
    tables = {"train": first.rows}
    for part in ("valid", "test"):
        if part in sources:
            tables[part] = targets.read_later(sources[part], part, task, reading)
    # The target event is the first relation.
    background = Background(_empty(task, reading.rules.events), reading)
    background.add_literals(first)
    background.read(sources)
    reading.loader.check_scopes()
    reading.spellings.forget()
    return background, tables


def _filled(background: Background, tables: dict[str, IdEdges], reading: Reading) -> Dataset:
    """Numbers the rows and splits them. `tables` is emptied on the way, to free its memory."""
    dataset = renumber(background.old, reading.rules, background.ids(*tables.values()))
    dataset = with_targets(dataset, tables["train"], reading)
    dataset = with_declared_symmetry(dataset, reading.notes)
    parts = {part: numbered(tables.pop(part), dataset, reading.notes) for part in list(tables)}
    dataset = with_repeats(dataset, parts["train"], reading)
    facts, denied = background.edges(dataset)
    facts = _ablated(facts, dataset, reading)
    dataset = split(dataset, parts, facts, denied, reading)
    parts.clear()
    dataset = with_seeming_symmetry(dataset, reading.notes)
    if len(dataset.items):
        reading.notes.extend(_reach(dataset, facts, background.kg))
    return changed(dataset, {part: getattr(dataset, part).expanded() for part in PARTS})


def _with_content(dataset: Dataset, background: Background) -> Dataset:
    options = dataset.rules.options
    if options.content == "off" or options.background == "dropped":
        return dataset
    content, _ = background.content.placed(dataset, {}, [])
    pa.default_memory_pool().release_unused()
    if options.background == "scrambled":
        content = content.moved(_shuffled(dataset), dataset.entities.stop, dataset.num_candidates)
    dataset = indexed(dataclasses.replace(dataset, content=content))
    if not (tables := dataset.content.likeness.items()):
        return dataset
    found = (f"{np.count_nonzero(np.diff(table.indptr)):,} by {name}" for name, table in tables)
    background.reading.notes.append(f"Candidates that are like others: {', '.join(found)}.")
    is_trained = np.zeros(dataset.num_nodes, bool)
    is_trained[dataset.train.heads] = is_trained[dataset.train.tails] = True
    unlisted = ~is_trained[: dataset.num_candidates] & ~background.lists(dataset)
    return changed(dataset, {"content": dataclasses.replace(dataset.content, unlisted=unlisted)})


def _empty(task: Task, relations: list[str]) -> Dataset:
    return Dataset(*vocabularies([], [], []), Vocabulary(relations), task)


def _ablated(edges: Edges, dataset: Dataset, reading: Reading) -> Edges:
    """The background, unless a study asks to do without it, or to tie it to the wrong answers."""
    if not (fate := reading.options.background):
        return edges
    reading.notes.append(f"Warning: the {len(edges):,} background fact(s) were {fate}, as asked.")
    rows = _shuffled(dataset)
    scrambled = dataclasses.replace(edges, heads=rows[edges.heads], tails=rows[edges.tails])
    return scrambled if fate == "scrambled" else Edges.of()


def _shuffled(dataset: Dataset) -> np.ndarray:
    """Each node's row once the candidates have changed places."""
    rows, size = np.arange(dataset.num_nodes, dtype=np.int32), dataset.num_candidates
    rows[:size] = np.random.default_rng(dataset.rules.options.split_seed).permutation(size)
    return rows


def _reach(dataset: Dataset, background: Edges, kg: IdEdges | None) -> list[str]:
    """How many of the items have a fact, since only those gain from the graph."""

    def among_items(*columns: np.ndarray) -> np.ndarray:
        present = np.zeros(dataset.num_nodes, bool)
        for rows in columns:
            present[rows] = True
        return present[: dataset.items.stop]

    reached = among_items(background.heads, background.tails)
    used = among_items(dataset.train.tails[dataset.is_target(dataset.train)])
    notes = [
        f"The graph reaches {reached.sum():,} of {len(reached):,} items ({reached.mean():.0%})."
    ]
    if kg and not (used & among_items(kg.heads.rows(dataset), kg.tails.rows(dataset))).any():
        notes.append(
            f"Warning: {kg.name} reaches no item that has interactions, so it cannot help. Use the "
            "items' ids in it, or give links (item, entity)."
        )
    elif reached.any() and not (used & reached).any():
        notes.append("Warning: no item with attributes has interactions. Check that the ids match.")
    return notes
