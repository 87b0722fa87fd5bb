"""A dataset on disk: JSON for the text and one .npz for the arrays. No pickle."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.content import Content
from kg_gcnr_jax.dataset.dataset import PARTS, Dataset, OrderLines
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.migrations import upgrade_format_1
from kg_gcnr_jax.dataset.numbering import vocabularies
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import Task
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path, damage_of

FORMAT = 2
_TEXT, _EDGES = "dataset.json", "edges.npz"
_COLUMNS = ("heads", "relations", "tails", "times")
_VOCABULARIES = ("items", "entities", "users", "relations")


def save_dataset(dataset: Dataset, folder: str | os.PathLike[str]) -> None:
    """Writes two files into `folder`, and leaves its other files alone."""
    content, arrays = dataset.content.to_stored()
    text = {name: getattr(dataset, name).ids for name in _VOCABULARIES} | {
        "format": FORMAT,
        "task": dataclasses.asdict(dataset.task),
        "num_recent": dataset.num_recent,
        "num_values": dataset.num_values,
        "given_split": dataset.given_split,
        "valid_was_cut": dataset.valid_was_cut,
        "names": [[int(row), name] for row, name in dataset.names.items()],
        "account": dataset.account,
        "rules": dataset.rules.to_json(),
        "content": content,
    }
    arrays |= {"order_lines_quantities": dataset.order_lines.quantities} | {
        f"{name}_{column}": getattr(edges, column)
        for name, edges in _all_edges(dataset).items()
        for column in _COLUMNS
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    with atomic_path(Path(folder, _TEXT)) as first, atomic_path(Path(folder, _EDGES)) as second:
        first.write_text(json.dumps(text), encoding="utf-8")
        np.savez(second, allow_pickle=False, **arrays)


def load_dataset(folder: str | os.PathLike[str]) -> Dataset:
    """The dataset that `save_dataset` wrote into `folder`."""
    with damage_of(f"The saved data in {folder} ({_TEXT}, {_EDGES})"):
        dataset = _load(Path(folder))
        _check(dataset)
    return dataset


def _all_edges(dataset: Dataset) -> dict[str, Edges]:
    parts = {part: getattr(dataset, part) for part in PARTS}
    return parts | {"order_lines": dataset.order_lines.edges}


def _load(folder: Path) -> Dataset:
    text = json.loads((folder / _TEXT).read_bytes())
    if text["format"] > FORMAT:
        raise InputError(
            f"{folder} was saved in a newer format ({text['format']}; this version reads "
            f"{FORMAT}). Upgrade kg-gcnr."
        )
    with (folder / _EDGES).open("rb") as file, np.load(file, allow_pickle=False) as stored:
        arrays = dict(stored)
    if text["format"] == 1:
        upgrade_format_1(text, arrays)

    def edges(name: str) -> Edges:
        return Edges(*(arrays[f"{name}_{column}"] for column in _COLUMNS))

    parts: dict[str, Any] = {part: edges(part) for part in PARTS}
    dataset = Dataset(
        *vocabularies(text["items"], text["entities"], text["users"]),
        relations=Vocabulary(text["relations"]),
        task=Task.from_json(text["task"]),
        num_recent=text["num_recent"],
        num_values=text["num_values"],
        order_lines=OrderLines(edges("order_lines"), arrays["order_lines_quantities"]),
        given_split=text["given_split"],
        valid_was_cut=text["valid_was_cut"],
        names=dict(text["names"]),
        account=tuple(text["account"]),
        rules=ReadingRules.from_json(text["rules"]),
        **parts,
    )
    sizes = (dataset.entities.stop, dataset.num_candidates)
    return dataclasses.replace(dataset, content=Content.from_stored(text["content"], arrays, sizes))


def _check(dataset: Dataset) -> None:
    """JAX clamps a row number that is out of range, so a bad one must stop here."""
    nodes, relations = dataset.num_nodes, len(dataset.relations)
    for name in ("targets", "symmetric", "seem_symmetric"):
        _check_rows(name, np.array(getattr(dataset.task, name), np.int32), relations)
    _check_rows("names", np.fromiter(dataset.names, np.int32), nodes)
    if not 0 <= dataset.num_values <= len(dataset.entities):
        raise ValueError("num_values is out of range")
    for part, edges in _all_edges(dataset).items():
        if {column.shape for column in edges.columns} != {(len(edges),)}:
            raise ValueError(f"the columns of {part} differ in length")
        for rows, stop in zip(edges.columns, (nodes, relations, nodes), strict=False):
            _check_rows(part, rows, stop)


def _check_rows(part: str, rows: np.ndarray, stop: int) -> None:
    if rows.dtype != np.int32 or (rows.size and not 0 <= rows.min() <= rows.max() < stop):
        raise ValueError(f"{part} has row numbers out of range")
