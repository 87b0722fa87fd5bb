"""Which of a table's rows stand, as likes or as dislikes, at any moment."""

import dataclasses

import numpy as np

from kg_gcnr_jax.dataset.dataset import NO_ORDER_LINES, Dataset, OrderLines
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, latest


@dataclasses.dataclass(frozen=True)
class NumberedRows:
    """The rows of one table. A true fact counts as a like, and a denied one as a dislike."""

    name: str
    edges: Edges
    liked: np.ndarray
    returned_at: np.ndarray | None = None  # When each purchase was returned; infinite if never.
    order_lines: OrderLines = NO_ORDER_LINES  # To keep for later returns.

    def __len__(self) -> int:
        return len(self.edges)

    def select(self, rows: np.ndarray) -> "NumberedRows":
        if rows.all():
            return self
        returned_at = None if self.returned_at is None else self.returned_at[rows]
        return dataclasses.replace(
            self, edges=self.edges[rows], liked=self.liked[rows], returned_at=returned_at
        )

    def verdicts(self, dataset: Dataset, notes: list[str]) -> tuple[Edges, Edges]:
        """The likes, with any other events, and the dislikes. A pair's last row decides."""
        standing = self._before(np.inf)
        likes, dislikes = standing._decided(dataset)
        if merged := len(standing) - len(likes) - len(dislikes):
            notes.append(f"{self.name}: merged {merged:,} repeated row(s); the last one counts.")
        return likes, dislikes

    def target_verdicts_before(self, moment: float, dataset: Dataset) -> tuple[Edges, Edges]:
        """The target's, as they stood at a moment, or at the end if NaN. Untimed rows count."""
        likes, dislikes = self._before(np.inf if np.isnan(moment) else moment)._decided(dataset)
        return likes[dataset.is_target(likes)], dislikes

    def changes_from(self, moment: float) -> np.ndarray:
        """Which rows came, or were returned, at or after a moment."""
        is_later = self.edges.times >= moment
        if self.returned_at is None:
            return is_later
        return is_later | (np.isfinite(self.returned_at) & (self.returned_at >= moment))

    def _before(self, moment: float) -> "NumberedRows":
        stands = ~(self.edges.times >= moment)
        if self.returned_at is not None:
            stands &= self.returned_at >= moment
        return self.select(stands)

    def _decided(self, dataset: Dataset) -> tuple[Edges, Edges]:
        edges, last = self.edges, latest(self.edges)
        is_like = self.liked[last]
        dislikes = edges[last[~is_like]]
        # A split or a round may hide the later occurrences of these, and must keep the earlier.
        others_recur = dataset.is_event(edges) | dataset.task.asks_by_moment
        can_recur = np.where(dataset.is_target(edges), dataset.task.repeats, others_recur)
        if not (stands := self.liked & can_recur).any():
            return edges[last[is_like] if len(dislikes) else last], dislikes
        if len(dislikes):
            stands &= ~among(edges, dislikes)
        stands[last[is_like]] = True
        return distinct(edges if stands.all() else edges[stands]), dislikes
