"""An epoch of RippleNet's work, done by `ops.batch_propagate_interests`."""

import jax
import numpy as np
import optax
from timing import steady_seconds

from kg_gcnr_jax import ops

OPTIMISER = optax.adam(1e-3)


def loss(params, sets, items, labels):
    nodes, relations = params
    interests = ops.batch_propagate_interests(nodes[items], nodes, relations, sets)
    logits = (ops.sum_interests(interests) * nodes[items]).sum(-1)
    return ops.binary_cross_entropy(logits, labels)


@jax.jit
def epoch(params, batches):
    def step(state, batch):
        changes, moments = OPTIMISER.update(jax.grad(loss)(state[0], *batch), state[1])
        return (optax.apply_updates(state[0], changes), moments), None

    return jax.lax.scan(step, (params, OPTIMISER.init(params)), batches)[0]


def epoch_seconds(
    *, pairs: int, batch: int, hops: int, triples: int, width: int, nodes: int, relations: int
) -> float:
    """With a full matrix for each relation, and sets drawn evenly, which caches like least."""
    rng, size = np.random.default_rng(0), (-(-pairs // batch), batch)
    shapes = ((nodes, width), (relations, width, width))
    params = [0.1 * rng.standard_normal(shape, np.float32) for shape in shapes]
    ids = [rng.integers(stop, size=(*size, hops, triples)) for stop in (nodes, relations, nodes)]
    sets = ops.InterestSets(*ids, ids[0] >= 0)
    given = jax.device_put((params, (sets, rng.integers(nodes, size=size), rng.random(size) < 0.5)))
    return steady_seconds(lambda: epoch(*given), 3, warm_up=1)
