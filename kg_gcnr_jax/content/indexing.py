"""Finds which candidates are alike: all of them, or those that an update changed."""

import dataclasses

import numpy as np
import scipy.sparse

from kg_gcnr_jax.content.features import Features, features_of, item_facts, word_counts
from kg_gcnr_jax.content.summaries import fit_summaries, placed
from kg_gcnr_jax.dataset.content import Matrix
from kg_gcnr_jax.dataset.dataset import Dataset


def indexed(dataset: Dataset) -> Dataset:
    """With the likeness and the summaries of all its candidates."""
    if not (sources := features_of(dataset)):
        return dataset
    rows = np.arange(dataset.num_candidates)
    tables = {name: _links(features, rows) for name, features in sources.items()}
    likeness = {name: table for name, table in tables.items() if table.nnz}
    summaries = fit_summaries([sources[name] for name in likeness]) if likeness else None
    return _with(dataset, likeness, summaries)


def reindexed(dataset: Dataset, before: Dataset, moved: bool) -> Dataset:
    """The same for the candidates whose words, vectors or facts differ from those `before`.

    Both have one numbering and one list of words. If rows have `moved`, some may be new.
    """
    content = dataset.content
    if content.summaries is None:  # The mix has no weight for a source that training lacked.
        return dataset
    changed = _differ(dataset, before)
    if moved:  # An entity that became an item brings its words and facts along.
        changed |= _has_content(dataset) & ~content.summaries.any(1)
    if not changed.any():
        return dataset
    sources = {name: one for name, one in features_of(dataset).items() if name in content.likeness}
    likeness = {
        name: _relinked(table, sources.get(name), changed)
        for name, table in content.likeness.items()
    }
    if not sources:
        return _with(dataset, likeness, np.zeros_like(content.summaries))
    summaries = placed(content.summaries, sources.values(), np.flatnonzero(changed))
    return _with(dataset, likeness, summaries)


def _with(dataset: Dataset, likeness: dict[str, Matrix], summaries: np.ndarray | None) -> Dataset:
    # Equal cosines must not be told apart by the order in which updates came.
    likeness = {name: table.sorted_indices() for name, table in likeness.items()}
    content = dataclasses.replace(dataset.content, likeness=likeness, summaries=summaries)
    return dataclasses.replace(dataset, content=content)


def _has_content(dataset: Dataset) -> np.ndarray:
    matrices = (item_facts(dataset), *dataset.content.texts.values())
    return np.any([np.diff(one.indptr[: dataset.num_candidates + 1]) for one in matrices], axis=0)


def _differ(dataset: Dataset, before: Dataset) -> np.ndarray:
    differ = np.diff((item_facts(dataset) != item_facts(before)).indptr) > 0
    if dataset.content is before.content and not differ.any():
        return differ
    if before.content.texts:
        differ |= np.diff((word_counts(dataset) != word_counts(before)).indptr) > 0
    for column, vectors in before.content.vectors.items():
        differ |= (dataset.content.vectors[column] != vectors).any(1)
    return differ


def _relinked(table: Matrix, features: Features | None, changed: np.ndarray) -> Matrix:
    kept = scipy.sparse.diags_array((~changed).astype(np.float32), format="csr")
    table = kept @ table @ kept
    if features is None:
        return table
    return table + _links(features, np.flatnonzero(changed))


def _links(features: Features, rows: np.ndarray) -> Matrix:
    """Between each of `rows` and its nearest others, both ways."""
    from kg_gcnr_jax.content.neighbours import nearest  # Data with no content needs no compiler.

    table = nearest(features, rows)
    return table.maximum(table.T.tocsr())
