"""The walk score: three steps, from a user to their items, to others who have them, and on."""

import dataclasses
import functools

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.spreading import Weighted, over_edges

MOST_HISTORY, MOST_PEERS, MOST_REACHED = 512, 400, 1024
WIDEST_HEAD, WIDEST = 2**16, 512  # Edges that are followed from the head, and from another node.
FAINT_SHARE = 3e-4  # Of all that the walk brings. Less than this counts little.


@dataclasses.dataclass(frozen=True)
class PeerWalk:
    """For a batch of questions. Each step is taken when it is first needed."""

    graph: Graph
    heads: np.ndarray
    relations: np.ndarray
    timed: bool

    @functools.cached_property
    def history(self) -> Weighted:
        """The head's known answers. With times, the later count for more."""
        asked = (Weighted.of(self.heads), self.heads, self.relations)
        return over_edges(self.graph, *asked, WIDEST_HEAD, MOST_HISTORY, self.timed).as_shares()

    @functools.cached_property
    def peers(self) -> Weighted:
        """Those with the likest histories, weighted by what they share: a rare item says more."""
        asked = (self.heads, self.graph.inverse(self.relations))
        found = over_edges(self.graph, self.history, *asked, WIDEST, MOST_REACHED)
        sizes = np.maximum(self.graph.spans(found.nodes)[1], 1).astype(np.float32)
        return found.heaviest(MOST_PEERS, by=found.weights / np.sqrt(np.sqrt(sizes)))

    def evidence(self) -> Weighted:
        """How much of the walk ends at each candidate; 1 is faint."""
        asked = (self.peers, self.heads, self.relations)
        reached = over_edges(self.graph, *asked, WIDEST, MOST_REACHED)
        return reached.as_shares().times(1 / FAINT_SHARE)
