"""All the sources in one dense vector for each item and entity."""

from collections.abc import Collection

import numpy as np

from kg_gcnr_jax.content.features import Features, item_facts, unit_rows
from kg_gcnr_jax.dataset.dataset import Dataset

WIDTH = 64
MOST_FITTED = 10_000  # Candidates that the directions are found from.
POWER_STEPS = 3


def content_vectors(dataset: Dataset, width: int = WIDTH) -> np.ndarray:
    """[row, width] for each item and entity: of length 1, or 0 where nothing describes it.

    They depend on no interaction. An update leaves the vector of an unchanged candidate as it was,
    and puts new ones in the same space. An entity that is no candidate has the mean of its items.
    """
    vectors = np.zeros((dataset.entities.stop, width), np.float32)
    if dataset.content.summaries is not None:
        own = unit_rows(dataset.content.summaries[:, :width])
        own[dataset.content.unlisted] = 0
        vectors[:, : own.shape[1]] = unit_rows(item_facts(dataset).T @ own)
        vectors[: len(own), : own.shape[1]] = own
    return vectors


def fit_summaries(sources: Collection[Features]) -> np.ndarray:
    """[candidate, dim]: the features along their leading directions, the strongest first."""
    rng, size = np.random.default_rng(0), next(iter(sources)).shape[0]
    rows = np.sort(rng.permutation(size)[:MOST_FITTED])
    sample = [_narrowed(features, rows) for features in sources]
    fitted = [features[rows] for features in sample]
    basis = rng.standard_normal((len(rows), min(WIDTH + 16, len(rows))), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(_likeness_times(fitted, fitted, basis))[0]
    values, turn = np.linalg.eigh(basis.T @ _likeness_times(fitted, fitted, basis))
    kept = np.flatnonzero(values > 1e-4 * values[-1])[::-1][:WIDTH]
    return _likeness_times(sample, fitted, basis @ turn[:, kept] / np.sqrt(values[kept]))


def placed(summaries: np.ndarray, sources: Collection[Features], rows: np.ndarray) -> np.ndarray:
    """With `rows` put anew among the others, by Nyström's formula."""
    result = summaries.copy()
    result[rows] = 0  # Where a row was before must not matter.
    narrow = [_narrowed(features, rows) for features in sources]
    sums = _likeness_times([features[rows] for features in narrow], narrow, result)
    result[rows] = sums @ np.linalg.pinv(result.T @ result, 1e-5, hermitian=True)
    return result


def _narrowed(features: Features, rows: np.ndarray) -> Features:
    """Without the columns that none of `rows` has."""
    if isinstance(features, np.ndarray):
        return features
    return features[:, np.flatnonzero(np.bincount(features[rows].indices))]


def _likeness_times(left: list[Features], right: list[Features], block: np.ndarray) -> np.ndarray:
    """The [left, right] likeness of all the sources times `block`, without forming it."""
    first, *others = (a @ (b.T @ block) for a, b in zip(left, right, strict=True))
    return sum(others, first)
