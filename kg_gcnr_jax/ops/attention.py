"""The transformer's attention, for questions that read the same edges of a head."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kg_gcnr_jax.ops._shapes import checks_shapes
from kg_gcnr_jax.ops.interests import masked_softmax


@checks_shapes
def attend_to_history(
    queries: Float[Array, "question head dim"],
    own_keys: Float[Array, "question token head dim"],
    own_values: Float[Array, "question token head dim"],
    edge_keys: Float[Array, "edge head dim"],
    edge_values: Float[Array, "edge head dim"],
    *,
    visible: Bool[Array, "question edge"],
    log_weights: Float[Array, "#head #question #edge"],
) -> Float[Array, "question head dim"]:
    """Scaled dot-product attention over a question's own tokens and the edges that it may see.

    The edges' keys and values are made once for all the questions. `visible` keeps each
    question's answer out of its inputs. `log_weights`, such as the logarithm of `time_weight`
    (Eq. 7), are added to the edges' logits.

    >>> own, edges = jnp.zeros((1, 1, 1, 1)), jnp.array([[[4.0]], [[9.0]]])
    >>> attend_to_history(
    ...     jnp.zeros((1, 1, 1)), own, own, edges, edges,
    ...     visible=jnp.array([[True, False]]), log_weights=jnp.zeros((1, 1, 1))).item()
    2.0
    """
    queries = queries / queries.shape[-1] ** 0.5
    own_logits = (queries[:, None] * own_keys).sum(-1).transpose(2, 0, 1)
    edge_logits = jnp.einsum("qhd,ehd->hqe", queries, edge_keys) + log_weights
    logits = jnp.concatenate([own_logits, jnp.where(visible[None], edge_logits, -jnp.inf)], -1)
    on_own, on_edges = jnp.split(masked_softmax(logits), [own_keys.shape[1]], axis=-1)
    from_own = (on_own.transpose(1, 2, 0)[..., None] * own_values).sum(1)
    return from_own + jnp.einsum("hqe,ehd->qhd", on_edges, edge_values)
