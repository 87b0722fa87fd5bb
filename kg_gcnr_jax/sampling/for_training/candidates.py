"""Picks a step's candidates, so that its cost does not grow with the catalogue."""

import numpy as np


def sample_nodes(
    needed: np.ndarray, rates: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`size` distinct sorted nodes, with all of `needed`, and the log of each one's chance.

    `rates` [node] is each node's expected share of `needed`. Taking the log chance from a logit
    makes the softmax over the sample an estimate of the softmax over all.
    """
    if size >= len(rates):
        return np.arange(len(rates), dtype=np.int32), np.zeros(len(rates), np.float32)
    distinct = np.unique(needed)
    others = rng.choice(len(rates), size, replace=False)
    others = others[~np.isin(others, distinct)][: size - len(distinct)]
    nodes = np.sort(np.concatenate([distinct, others]))
    missed = np.exp(-len(needed) * rates[nodes]) * (1 - len(others) / (len(rates) - len(distinct)))
    return nodes.astype(np.int32), np.log1p(-np.minimum(missed, 1 - 1e-9)).astype(np.float32)


def shares_of(nodes: np.ndarray, num_nodes: int) -> np.ndarray:
    return np.bincount(nodes, minlength=num_nodes) / max(len(nodes), 1)
