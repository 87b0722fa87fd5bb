"""The rows most like each of some rows, without comparing every pair of a large catalogue."""

import functools
import math

import numpy as np

from kg_gcnr_jax.caches import CachedLoop
from kg_gcnr_jax.content.features import Features
from kg_gcnr_jax.dataset.content import Matrix
from kg_gcnr_jax.threads import map_ahead

ALL_LINKS, LINKS = 4_000_000, (32, 200)  # What all rows together aim for, and the range for one.
ALL_VISITS, LEAST_VISITS = 400_000_000, 2000  # The same, for visits to the holders of a feature.
MOST_PAIRS = 2**28  # Of vectors, that are all compared.
GROUPS_JOINED = 4  # Past that, a vector is on offer in the groups of this many anchors.
LEAST_COSINE = 0.02
CELLS_AT_ONCE = 2**20

Found = tuple[np.ndarray, np.ndarray, np.ndarray]  # Rows, their neighbours, and the cosines.


def nearest(features: Features, rows: np.ndarray) -> Matrix:
    """[row, row] cosines, filled in for each of `rows` and its nearest others."""
    size = features.shape[0]
    most = int(np.clip(ALL_LINKS // size, *LINKS))
    search = _by_vectors if isinstance(features, np.ndarray) else _by_rare_features
    starts, ends, cosines = map(np.concatenate, zip(*search(features, rows, most), strict=True))
    return Matrix((cosines, (starts.astype(np.int32), ends.astype(np.int32))), shape=(size, size))


def _best(rows: np.ndarray, others: np.ndarray, cosines: np.ndarray, most: int) -> Found:
    """Of [row, place] rivals."""
    others = np.broadcast_to(others, cosines.shape)
    cosines[others == rows[:, None]] = 0
    if cosines.shape[1] > most:
        places = np.argpartition(cosines, -most, axis=1)[:, -most:]
        others, cosines = (np.take_along_axis(one, places, 1) for one in (others, cosines))
    kept = cosines > LEAST_COSINE
    return np.repeat(rows, kept.sum(1)), others[kept], cosines[kept]


def _in_parts(rows: np.ndarray, width: int) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) * width / CELLS_AT_ONCE) or 1)


def _by_rare_features(features: Matrix, rows: np.ndarray, most: int) -> list[Found]:
    """The holders of a row's rarest features are its rivals, and the best get an exact cosine."""
    size, holders = features.shape[0], features.T.tocsr()
    visits = max(ALL_VISITS // size, LEAST_VISITS)
    by_row, by_feature = ((one.indptr, one.indices, one.data) for one in (features, holders))

    def search(part: np.ndarray) -> Found:
        others = np.zeros((len(part), min(visits, size)), np.int32)
        partial = np.zeros(others.shape, np.float32)
        _visit_holders(by_row, by_feature, part, visits, others, partial)
        kept = min(2 * most, others.shape[1])
        places = np.argpartition(-partial, kept - 1, axis=1)[:, :kept]
        others, cosines = (np.take_along_axis(one, places, 1) for one in (others, partial))
        _complete_cosines(by_row, features.shape[1], part, others, cosines)
        return _best(part, others, cosines, most)

    return list(map_ahead(search, _in_parts(rows, min(visits, size))))


Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # A sparse matrix's offsets, columns and values.
_compiled = functools.partial(CachedLoop, nogil=True, fastmath=True)


@_compiled
def _visit_holders(
    by_row: Arrays,
    by_feature: Arrays,
    rows: np.ndarray,
    visits: int,
    others: np.ndarray,
    partial: np.ndarray,
) -> None:
    """Lists each row's `others`, with the part of the cosine that the visited features make up."""
    (offsets, features, values), (starts, holders, held) = by_row, by_feature
    totals = np.zeros(len(offsets) - 1, np.float32)
    for place, row in enumerate(rows):
        own, left, count = features[offsets[row] : offsets[row + 1]], visits, 0
        for entry in np.argsort(starts[own + 1] - starts[own]):
            start, stop = starts[own[entry]], starts[own[entry] + 1]
            taken, value = min(stop - start, left), values[offsets[row] + entry]
            start += (stop - start - taken) * row // len(totals)  # Each row meets other holders.
            for at in range(start, start + taken):
                if totals[holders[at]] == 0:
                    others[place, count] = holders[at]
                    count += 1
                totals[holders[at]] += value * held[at] + np.float32(1e-12)
            left -= taken
        for at in range(count):
            partial[place, at], totals[others[place, at]] = totals[others[place, at]], 0


@_compiled
def _complete_cosines(
    by_row: Arrays, width: int, rows: np.ndarray, others: np.ndarray, cosines: np.ndarray
) -> None:
    offsets, features, values = by_row
    own = np.zeros(width, np.float32)
    for place, row in enumerate(rows):
        for at in range(offsets[row], offsets[row + 1]):
            own[features[at]] = values[at]
        for rival, other in enumerate(others[place]):
            if cosines[place, rival] > 0:
                total = np.float32(0)
                for at in range(np.uint64(offsets[other]), np.uint64(offsets[other + 1])):
                    total += own[np.uint32(features[at])] * values[at]
                cosines[place, rival] = total
        for at in range(offsets[row], offsets[row + 1]):
            own[features[at]] = 0


def _by_vectors(vectors: np.ndarray, rows: np.ndarray, most: int) -> list[Found]:
    groups = [(rows, np.arange(len(vectors)))]
    if len(rows) * len(vectors) > MOST_PAIRS:
        groups = _around_anchors(vectors, rows)
    found = []
    for asking, others in groups:
        on_offer = vectors[others].T
        parts = _in_parts(asking, len(others) // 8)
        found += [_best(part, others, vectors[part] @ on_offer, most) for part in parts]
    return found


def _around_anchors(vectors: np.ndarray, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each centre of a cluster, the `rows` that are nearest to it, and the vectors near it."""
    from sklearn.cluster import MiniBatchKMeans

    given = np.flatnonzero(vectors.any(1))
    count = max(math.isqrt(len(given)), GROUPS_JOINED + 1)
    if len(given) <= count:
        return [(rows, given)]
    sample = vectors[np.random.default_rng(0).permutation(given)[: 64 * count]]
    clusters = MiniBatchKMeans(count, init="random", n_init=1, max_iter=5, random_state=0)
    anchors = clusters.fit(sample).cluster_centers_
    anchors /= np.linalg.norm(anchors, axis=1, keepdims=True) + 1e-20
    parts = (vectors[part] @ anchors.T for part in _in_parts(given, count))
    near = np.vstack([np.argsort(-cosines, axis=1)[:, :GROUPS_JOINED].copy() for cosines in parts])
    asks = np.isin(given, rows)
    return [
        (given[asks & (near[:, 0] == anchor)], given[(near == anchor).any(1)])
        for anchor in range(count)
    ]
