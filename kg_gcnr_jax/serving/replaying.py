"""Brings a model, or a dataset that is about to be trained on, up to date with an event log."""

import dataclasses
import os
from typing import Any, TypeVar

import numpy as np

from kg_gcnr_jax.dataset.dataset import NO_EDGES, PARTS, Dataset
from kg_gcnr_jax.dataset.edges import among, distinct, linking
from kg_gcnr_jax.dataset.numbering import changed
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.reading.parts import split
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.verdicts import NumberedRows
from kg_gcnr_jax.reading.updating import update_dataset
from kg_gcnr_jax.serving.events import Event, as_tables, in_batches
from kg_gcnr_jax.serving.log import Backlog, read_log

Target = TypeVar("Target", Model, Dataset)


def with_events(target: Target, log: str | os.PathLike[str]) -> Target:
    """A model or a dataset with all that a server has logged. `log` is the file, or its run.

    A dataset's rows are split anew, so that `train` learns from the events.
    """
    updated = caught_up(target, read_log(log))
    return _with_added_rows_split(updated) if isinstance(updated, Dataset) else updated


def caught_up(target: Target, backlog: Backlog) -> Target:
    """A row that the target has already counts once. Its account tells of any that it refuses."""
    dataset = _dataset_of(target)
    users, items = (backlog.removed(k, dataset.vocabulary(k)) for k in ("user", "item"))
    if users or items:
        target = _updated(target, remove_users=users, remove_items=items)
    for batch in in_batches(backlog.events):
        target = _with_batch(target, batch)
    return target


def _with_batch(target: Target, batch: list[Event]) -> Target:
    """A run that reads by other rules may refuse some rows. Halving finds them."""
    try:
        return _updated(target, **as_tables(batch))
    except InputError as error:
        if half := len(batch) // 2:
            return _with_batch(_with_batch(target, batch[:half]), batch[half:])
        note = f"Update: Warning: left out a logged row. {str(error).splitlines()[0]}"
        account = (*_dataset_of(target).account, note)
    if isinstance(target, Model):
        return target.with_account(account)
    return dataclasses.replace(target, account=account)


def _updated(target: Target, **changes: Any) -> Target:
    if isinstance(target, Model):
        return target.update(**changes)
    return update_dataset(target, **changes)


def _dataset_of(target: Model | Dataset) -> Dataset:
    return target.dataset if isinstance(target, Model) else target


def _with_added_rows_split(dataset: Dataset) -> Dataset:
    dataset = dataclasses.replace(dataset, num_recent=0, dislikes_before_recent=dataset.dislikes)
    return _with_given_parts_kept(dataset) if dataset.given_split else _split_anew(dataset)


def _with_given_parts_kept(dataset: Dataset) -> Dataset:
    """Rows that would give a held-out row away, or come after it, serve only for answers."""
    added = dataset.added
    stays = linking(added, dataset.valid + dataset.test)
    stays |= dataset.task.timed & (dataset.is_target(added) | dataset.is_event(added))
    note = (
        f"Events: the given split is kept, so {stays.sum():,} of the {len(added):,} new row(s) "
        "count for answers but not for training."
    )
    parts = {"train": distinct(dataset.train + added[~stays]), "added": added[stays]}
    return changed(dataset, parts | {"account": (*dataset.account, note)})


def _split_anew(dataset: Dataset) -> Dataset:
    parts = (dataset.valid, dataset.with_valid, dataset.test, dataset.with_test, dataset.added)
    edges, refused = sum(parts, dataset.train), dataset.dislikes
    edges = edges[~among(edges, refused)]
    is_row, is_verdict = (dataset.is_target(e) | dataset.is_event(e) for e in (edges, refused))
    liked = np.repeat([True, False], [is_row.sum(), is_verdict.sum()])
    rows = NumberedRows("With the events", edges[is_row] + refused[is_verdict], liked)
    rows = dataclasses.replace(rows, order_lines=dataset.order_lines)
    reading, empty = Reading(dataset.rules), changed(dataset, dict.fromkeys(PARTS, NO_EDGES))
    new = split(empty, {"train": rows}, distinct(edges[~is_row]), refused[~is_verdict], reading)
    account = (*dataset.account, *(f"Events: {note}" for note in reading.notes))
    return changed(new, {p: getattr(new, p).expanded() for p in PARTS} | {"account": account})
