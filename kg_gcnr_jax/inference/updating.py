"""Applies an update to a dataset, and moves the table's rows along with their nodes."""

import dataclasses
import inspect
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.numbering import node_map
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.reading.updating import update_dataset


def updated(
    old: Dataset, params: Params, learned: np.ndarray, changes: dict[str, Any]
) -> tuple[Dataset, Params, np.ndarray]:
    """The dataset with the changes, and the parameters and learned rows in its numbering."""
    known = list(inspect.signature(update_dataset).parameters)[1:]
    for name in changes.keys() - known:
        raise InputError(f"update takes no {name}. {did_you_mean(name, known, 1)}".strip())
    dataset = _without_new_relations(update_dataset(old, **changes), old)
    if dataset.items is old.items and dataset.entities is old.entities:  # No node has moved.
        return dataset, params, np.pad(learned, (0, dataset.num_nodes - old.num_nodes))
    old_rows = node_map(old, dataset)
    learned = np.append(learned[old_rows] & (old_rows != UNKNOWN), False)
    if "embedding" in params:
        rows = slice(dataset.entities.stop)
        table = params["embedding"]["table"][old_rows[rows]] * learned[rows, None]
        params = params | {"embedding": params["embedding"] | {"table": table}}
    return dataset, params, learned


def _without_new_relations(dataset: Dataset, old: Dataset) -> Dataset:
    if not (new := dataset.relations.ids[len(old.relations) :]):
        return dataset
    trained = dataset.added.relations < len(old.relations)
    warning = (
        f"Update: Warning: left out {np.sum(~trained):,} fact(s) of relations that training never "
        f"saw ({', '.join(new[:5])}). Train again to use them."
    )
    return dataclasses.replace(
        dataset,
        relations=old.relations,
        added=dataset.added[trained],
        account=(*dataset.account, warning),
    )
