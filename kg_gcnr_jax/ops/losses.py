"""One-against-all losses. Each reduces the last axis, and `where` picks the candidates.

Labels have the shape of the logits. Turn the numbers of answers into labels with `jax.nn.one_hot`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped

from kg_gcnr_jax.ops._arrays import as_float, as_mask, divide_or_zero, masked_mean
from kg_gcnr_jax.ops._shapes import checks_shapes


@checks_shapes
def binary_cross_entropy(
    logits: Float[Array, "*query item"],
    labels: Shaped[Array, "*query item"],
    *,
    where: Bool[Array, "*#query #item"] | None = None,
) -> Float[Array, "*query"]:
    """`-mean(y log p + (1 - y) log(1 - p))`, where `p = sigmoid(logits)` (Eq. 10).

    >>> round(binary_cross_entropy(jnp.zeros(2), jnp.array([1, 0])).item(), 3)
    0.693
    """
    logits = as_float(logits)
    if where is not None:
        # A masked infinity would otherwise reach the gradient.
        logits = jnp.where(as_mask(where, logits.shape), logits, 0)
    return masked_mean(jax.nn.softplus(logits) - jnp.asarray(labels, logits.dtype) * logits, where)


@checks_shapes
def softmax_cross_entropy(
    logits: Float[Array, "*query item"],
    labels: Shaped[Array, "*query item"],
    *,
    where: Bool[Array, "*#query #item"] | None = None,
) -> Float[Array, "*query"]:
    """`-sum(y log softmax(logits)) / sum(y)`, and zero for a row with no positive.

    >>> round(softmax_cross_entropy(jnp.zeros(4), jnp.array([1, 1, 0, 0])).item(), 3)
    1.386
    """
    logits = as_float(logits)
    labels = jnp.asarray(labels, logits.dtype)
    if where is not None:
        mask = as_mask(where, logits.shape)
        logits, labels = jnp.where(mask, logits, -jnp.inf), jnp.where(mask, labels, 0)
    peak = jax.lax.stop_gradient(logits).max(-1, keepdims=True, initial=-jnp.inf)
    shifted = logits - jnp.where(peak == -jnp.inf, 0, peak)
    total, positives = jnp.exp(shifted).sum(-1), labels.sum(-1)
    chosen = jnp.sum(labels * jnp.where(labels == 0, 0, shifted), axis=-1)
    return jnp.log(jnp.where(positives == 0, 1, total)) - divide_or_zero(chosen, positives)
