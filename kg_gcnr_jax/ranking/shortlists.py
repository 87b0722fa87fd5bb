"""Picks the candidates that could reach the top of a list, so that only they need the full mix."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.ranking.matching import Matching
from kg_gcnr_jax.sampling.findings import Findings, Shortlist, Standing
from kg_gcnr_jax.sampling.spreading import in_rows

LISTED_WHOLE = 4096  # Up to this many candidates, a shortlist would save nothing.
LONGEST_LIST = 25
TRUSTED_PLACES = 128  # Of a shortlist's ranking. Further down, it misses too many candidates.
EMBEDDING_LEADERS, WALK_LEADERS, OTHER_LEADERS = 256, 384, 128


class Shortlisting(NamedTuple):
    """Asks a ranker for shortlists, in place of all candidates."""

    including: np.ndarray | None = None  # [question, place]: candidates to list anyway; -1 pads.
    fixed: Shortlist | None = None  # The one to use, so that two scorings can be compared.
    breadth: int = 1  # Times the usual number of leaders.
    offsets: np.ndarray | None = None  # [question]: of its sample. By default, all get the same.

    def of_rows(self, rows: np.ndarray) -> "Shortlisting":
        including, offsets = (x if x is None else x[rows] for x in (self.including, self.offsets))
        return self._replace(including=including, offsets=offsets)


def shortlist(found: Findings, matching: Matching | None, asked: Shortlisting) -> Shortlist:
    """The subgraph's candidates, the leaders by each other evidence, and a sample of the rest."""
    chosen, wanted = [], asked.including
    for evidence in found.evidence():
        most = WALK_LEADERS if evidence is found.walk else OTHER_LEADERS
        chosen.append(evidence.leaders(most * asked.breadth, found.known))
    if matching:
        chosen.append(matching.leaders(EMBEDDING_LEADERS * asked.breadth))
    if found.subgraphs:
        chosen.append(np.where(found.subgraphs.nodes.answerable, found.subgraphs.nodes.rows, -1))
    if wanted is not None:
        chosen.append(np.where(wanted < found.known.shape[1], wanted, -1))
    offsets = np.full(len(found.known), 0.5) if asked.offsets is None else asked.offsets
    samples = map(Standing.sample, found.counts.rows, offsets)
    sample, stands_for = map(np.stack, zip(*samples, strict=True))
    leaders = np.hstack(chosen)
    counts = np.hstack([leaders >= 0, stands_for], dtype=np.float32)
    return _distinct(np.hstack([leaders, sample]), counts, found.known.shape[1])


def _distinct(columns: np.ndarray, counts: np.ndarray, size: int) -> Shortlist:
    """Each candidate once, with its first count. The last of `size` pads the shorter lists.

    >>> found = _distinct(np.array([[7, -1, 2, 7], [1, 0, 3, 2]]), np.array([[1, 0, 5, 9]] * 2), 9)
    >>> found.columns.tolist(), found.stands_for.tolist()
    ([[2, 7, 8, 8], [0, 1, 2, 3]], [[5, 1, 0, 0], [0, 1, 9, 5]])
    """
    # Sorting each candidate packed with its place is several times faster than a stable argsort.
    packed = np.sort(columns.astype(np.int64) << 32 | np.arange(columns.shape[1]))
    is_first = np.diff(packed >> 32, prepend=-1) > 0
    packed = np.sort(np.where(is_first, packed, size << 32))[:, : is_first.sum(1).max()]
    columns, counts = packed >> 32, in_rows(counts, packed & 0xFFFFFFFF)
    return Shortlist(np.minimum(columns, size - 1), counts * (columns < size))
