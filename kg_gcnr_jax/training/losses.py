"""The terms of the losses that more than one phase trains the embedding score on."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kg_gcnr_jax import ops


def answer_losses(
    loss: str,
    logits: Float[Array, "question candidate"],
    labels: Bool[Array, "question candidate"],
    known: Bool[Array, "question candidate"],
) -> Float[Array, " question"]:
    if loss == "softmax":
        return ops.softmax_cross_entropy(logits, labels, where=~known)
    # Summed over the candidates, so that `n3` weighs as it does against a softmax.
    return ops.binary_cross_entropy(logits, labels, where=~known) * logits.shape[1]


def relation_losses(
    heads: Float[Array, "fact dim"],
    tails: Float[Array, "fact dim"],
    relations: Float[Array, "relation dim"],
    asked: Int[Array, " fact"],
) -> Float[Array, " fact"]:
    """Of telling each fact's relation from its two ends, by ComplEx (Chen et al. 2021)."""
    conjugate = jnp.repeat(jnp.array([1.0, -1.0]), heads.shape[1] // 2)[None]
    logits = ops.eip_scores(ops.complex_product(heads * conjugate, tails), relations)
    return ops.softmax_cross_entropy(logits, jax.nn.one_hot(asked, len(relations)))


def dropout_keys(seed: Array) -> dict[str, Array]:
    return {"dropout": jax.random.key(seed, impl="unsafe_rbg")}  # By far the quickest to compile.
