"""A dataset's split as plain tables, in the user's ids."""

import os
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.rules import INTERACTS
from kg_gcnr_jax.files import new_folder
from kg_gcnr_jax.tables.writing import write_table


def write_split(dataset: Dataset, folder: str | os.PathLike[str]) -> None:
    """Writes all of the folder or nothing. Rows that an update added are in no part."""
    tables = _of_facts(dataset) if dataset.task.both_ends else _of_interactions(dataset)
    with new_folder(folder) as partial:
        for name, table in tables.items():
            if len(next(iter(table.values()))):
                write_table(table, partial / f"{name}.tsv")


def _of_facts(dataset: Dataset) -> dict[str, dict[str, Any]]:
    ids = np.array(dataset.entities.ids, object)
    parts = {name: getattr(dataset, name) for name in ("train", "valid", "test")}
    tables = {name: _facts(edges, ids, dataset) for name, edges in parts.items()}
    tables["denied"] = _facts(dataset.dislikes_before_test, ids, dataset)
    return tables | {"catalogue": {"entity": dataset.candidates.ids}}


def _of_interactions(dataset: Dataset) -> dict[str, dict[str, Any]]:
    is_event = dataset.is_event(dataset.train)
    dislikes = dataset.dislikes_before_test
    parts = {
        "train": dataset.train[is_event],
        "valid": dataset.valid + dataset.with_valid if dataset.task.timed else dataset.valid,
        "test": dataset.test,
        "dislikes": dislikes[dataset.is_event(dislikes)],
    }
    nodes = [dataset.node(row) for row in range(dataset.num_nodes)]
    ids, keys = (np.array([spell(node) for node in nodes], object) for spell in (_id, ":".join))
    tables = {name: _interactions(edges, ids, dataset) for name, edges in parts.items()}
    tables["background"] = _facts(dataset.train[~is_event], keys, dataset)
    return tables | {"catalogue": {"item": dataset.items.ids}}


def _id(node: tuple[str, str]) -> str:
    return node[1]


def _facts(edges: Edges, ids: np.ndarray, dataset: Dataset) -> dict[str, Any]:
    relations = np.array(dataset.relations.ids, object)[edges.relations]
    return {"head": ids[edges.heads], "relation": relations, "tail": ids[edges.tails]}


def _interactions(edges: Edges, ids: np.ndarray, dataset: Dataset) -> dict[str, Any]:
    users, events, items = _facts(edges, ids, dataset).values()
    table = {"user": users, "item": items}
    if dataset.rules.events != [INTERACTS]:
        table["event"] = events
    return table | ({"timestamp": edges.times} if dataset.task.timed else {})
