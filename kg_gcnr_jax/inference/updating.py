"""Folds new rows into a trained model, in which a new node starts from its neighbours."""

import dataclasses
import inspect
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.numbering import node_map
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.reading.updating import update_dataset


def updated(model: Model, changes: dict[str, Any]) -> Model:
    known = list(inspect.signature(update_dataset).parameters)[1:]
    for name in changes.keys() - known:
        raise InputError(f"update takes no {name}. {did_you_mean(name, known, 1)}".strip())
    dataset = _without_new_relations(update_dataset(model.dataset, **changes), model.dataset)
    old_rows = node_map(model.dataset, dataset)
    learned = np.append(model.learned[old_rows] & (old_rows != UNKNOWN), False)
    params = dict(model.trained_params)
    if "embedding" in params:
        rows = slice(dataset.entities.stop)
        table = params["embedding"]["table"][old_rows[rows]] * learned[rows, None]
        params["embedding"] = params["embedding"] | {"table": table}
    return dataclasses.replace(model, dataset=dataset, trained_params=params, learned=learned)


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
