"""A large model's ranker after a small update, made at the cost of the update and not the graph.

The neighbour lists and the closed answers are brought up to date, and so is the vector of a user
who asks. The other vectors stay as they were until the recent rows settle.
"""

import dataclasses

import numpy as np

from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import known_rows
from kg_gcnr_jax.dataset.numbering import changed
from kg_gcnr_jax.graph.overlay import with_changed_nodes
from kg_gcnr_jax.ranking.ranker import Ranker


def with_changes(ranker: Ranker, dataset: Dataset, changes: Edges) -> Ranker:
    """The ranker for a `dataset` that differs from its own in new users and in these edges."""
    view, nodes = ranker.view, np.union1d(changes.heads, changes.tails)
    is_changed = np.zeros(dataset.num_nodes, bool)
    is_changed[nodes] = True

    def touches(edges: Edges) -> np.ndarray:
        return is_changed.take(edges.heads) | is_changed.take(edges.tails)

    parts = {part: getattr(dataset, part) for part in PARTS}
    parts = {part: edges[np.flatnonzero(touches(edges))] for part, edges in parts.items()}
    near = known_rows(changed(dataset, parts), "answers")
    graph = with_changed_nodes(view.graph, nodes, near.edges(), dataset, view.statistics)
    closed = view.known.closed[~touches(view.known.closed)] + near.closed
    new = dataclasses.replace(
        ranker,
        view=dataclasses.replace(
            view, dataset=dataset, known=view.known._replace(closed=closed), built=graph
        ),
        learned=np.pad(ranker.learned, (0, dataset.num_nodes + 1 - len(ranker.learned))),
        changed=ranker.changed.union(nodes.tolist()),
    )
    vars(new).update(vars(ranker) | vars(new))  # All that is on the device is shared.
    return new
