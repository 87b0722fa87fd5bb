"""The embedding scores of a batch of questions: for all candidates, or for a shortlist."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.graph.device import capacity
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Queries
from kg_gcnr_jax.sampling.spreading import in_rows, padded_rows

# A short vector cannot score high. So in a larger catalogue, the embedding score searches the
# longest alone. Other evidence can still put any candidate on a shortlist.
MOST_SEARCHED = 2**17
GROUP = 8  # Candidates. It divides every capacity.
ROOM_PER_QUERY = 2048  # For its shortlist, where the vectors are looked up one by one.


class _Rows(NamedTuple):
    """Some candidates, padded. To cut their vectors out takes longer than to score them."""

    rows: np.ndarray
    vectors: Array


@dataclasses.dataclass(frozen=True)
class Catalogue:
    """The node vectors on one device."""

    nodes: Array
    size: int  # The number of candidates.
    device: Any

    @functools.cached_property
    def whole(self) -> _Rows:
        return self._of(np.arange(capacity(self.size), dtype=np.int32))

    @functools.cached_property
    def searched(self) -> _Rows:
        if self.size <= MOST_SEARCHED:
            return self.whole
        vectors = np.asarray(self.nodes)[: self.size]
        longest = np.argpartition(-np.einsum("cd,cd->c", vectors, vectors), MOST_SEARCHED)
        return self._of(np.sort(longest[:MOST_SEARCHED]).astype(np.int32))

    def _of(self, rows: np.ndarray) -> _Rows:
        vectors = np.asarray(self.nodes).take(rows, axis=0, mode="clip")
        return _Rows(rows, jax.device_put(vectors, self.device))


@dataclasses.dataclass(frozen=True)
class Matching:
    scorer: Scorer
    params: Params
    catalogue: Catalogue
    asking: Array  # [query, dim]
    queries: Queries
    known: np.ndarray  # [query, candidate]

    def everywhere(self) -> Array:
        """[query, candidate], padded to the catalogue's capacity."""
        return self._scores(*self.catalogue.whole)

    def leaders(self, most: int) -> np.ndarray:
        """[query, place]: about the `most` best candidates that the graph lacks; -1 pads."""
        rows, scores, size = self.catalogue.searched.rows, self._searched, self.catalogue.size
        # Few leaders share a group, so the groups' best give nearly the same cut, far sooner.
        peaks = np.sort(scores.reshape(len(scores), GROUP, -1).max(1))
        places = np.minimum(most + self.queries.degrees.astype(int), peaks.shape[1])
        cuts, found = peaks[np.arange(len(peaks)), -places], []
        for own, cut, known in zip(scores, cuts, self.known, strict=True):
            best = rows[np.flatnonzero(own > cut)]
            found.append(best[(best < size) & ~known.take(best, mode="clip")][: GROUP * most])
        return padded_rows(found, -1)

    def at(self, columns: np.ndarray | None) -> np.ndarray:
        """The scores of [query, place] candidates, or of all."""
        if columns is None:
            return np.asarray(self.everywhere())[:, : self.catalogue.size]
        if self.catalogue.size <= MOST_SEARCHED and "_searched" in vars(self):  # By `leaders`.
            return in_rows(self._searched, columns)
        rows, places = np.unique(columns, return_inverse=True)
        room = ROOM_PER_QUERY * len(columns)
        parts = np.resize(rows, (math.ceil(len(rows) / room), room))
        scores = np.hstack([self._scores(part.astype(np.int32), None) for part in parts])
        return in_rows(scores, places)

    @functools.cached_property
    def _searched(self) -> np.ndarray:
        return np.asarray(self._scores(*self.catalogue.searched))

    def _scores(self, rows: np.ndarray, vectors: Array | None) -> Array:
        assert self.scorer.embedding is not None
        # Only a score that refines its own best candidates reads which are known.
        known = self._known_at(rows) if self.scorer.embedding.shortlist else None
        asked = (self.asking, self.catalogue.nodes, self.queries)
        return _match(self.scorer, self.params, *asked, rows, vectors, known)

    def _known_at(self, rows: np.ndarray) -> np.ndarray:
        """Padding counts as known."""
        return self.known.take(rows, axis=1, mode="clip") | (rows >= self.catalogue.size)


@jit(0, one_core=True)
def ask(
    scorer: Scorer, params: Params, nodes: Array, heads: Array | None, queries: Queries
) -> Array:
    """[query, dim]. `heads` are vectors that stand in for those in `nodes`."""
    heads = nodes[queries.heads] if heads is None else heads
    return scorer.embed(params, "ask", heads, nodes, queries)


@jit(0, one_core=True)
def _match(
    scorer: Scorer,
    params: Params,
    asking: Array,
    nodes: Array,
    queries: Queries,
    rows: Array,
    vectors: Array | None,
    known: Array | None,
) -> Array:
    vectors = nodes[rows] if vectors is None else vectors
    return scorer.embed(params, "match", asking, nodes, queries, rows, vectors, known)
