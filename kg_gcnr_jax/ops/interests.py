"""Propagation of a query's interests over its sets of triples (Eq. 3 to 7)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kg_gcnr_jax.ops._arrays import as_float, as_mask, divide_or_zero
from kg_gcnr_jax.ops._shapes import checks_shapes, require_shapes

# One vector per relation stands for a diagonal matrix.
Relations = Float[Array, "relation dim"] | Float[Array, "relation dim dim"]


class InterestSets(NamedTuple):
    """The triples of each hop: `S^k = {(h, r, t) in G : h is a tail of S^(k-1)}` (Eq. 3).

    The first hop starts from the query's history. Every hop has the same number of slots, and
    `mask` is true for those that hold a triple. A batch has a leading query axis.

    >>> ids = jnp.zeros((2, 8), int)
    >>> InterestSets(heads=ids, relations=ids, tails=ids, mask=ids > 0).mask.shape
    (2, 8)
    """

    heads: Int[Array, "*query hop triple"]
    relations: Int[Array, "*query hop triple"]
    tails: Int[Array, "*query hop triple"]
    mask: Bool[Array, "*query hop triple"]


@checks_shapes
def masked_softmax(
    logits: Float[Array, "*batch n"], *, where: Bool[Array, "*#batch #n"] | None = None
) -> Float[Array, "*batch n"]:
    """A softmax over the selected entries of the last axis; all zeros when there are none.

    >>> masked_softmax(jnp.zeros(3), where=jnp.array([True, False, True])).tolist()
    [0.5, 0.0, 0.5]
    """
    logits = jnp.where(as_mask(where, logits.shape), logits, -jnp.inf)
    peak = jax.lax.stop_gradient(logits).max(-1, keepdims=True, initial=-jnp.inf)
    weights = jnp.exp(logits - jnp.where(peak == -jnp.inf, 0, peak))
    return divide_or_zero(weights, weights.sum(-1, keepdims=True))


@checks_shapes
def relevance_probabilities(
    query: Float[Array, " dim"],
    heads: Float[Array, "triple dim"],
    relations: Relations,
    relation_ids: Int[Array, " triple"],
    *,
    where: Bool[Array, " triple"] | None = None,
    log_weights: Float[Array, " triple"] | None = None,
) -> Float[Array, " triple"]:
    """How much each triple bears on the query: `p_i = softmax(v^T R_i h_i)` (Eq. 4).

    `log_weights`, such as the logarithm of `time_weight`, are added to the logits.

    >>> heads, ids = jnp.ones((2, 3)), jnp.array([0, 0])
    >>> relevance_probabilities(jnp.ones(3), heads, jnp.eye(3)[None], ids).tolist()
    [0.5, 0.5]
    """
    if relations.ndim == 2:
        # Under `vmap` over many queries of the same triples, this is one matmul.
        logits = (jnp.asarray(relations)[relation_ids] * heads) @ query
    else:
        # Taking v^T R first gathers a vector per triple, not a matrix.
        projected = jnp.einsum("d,rde->re", query, relations)[relation_ids]
        logits = jnp.sum(projected * heads, axis=-1)
    if log_weights is not None:
        logits = logits + log_weights.astype(logits.dtype)
    return masked_softmax(logits, where=where)


@checks_shapes
def interest_vector(
    probabilities: Float[Array, "*#batch triple"], tails: Float[Array, "*#batch triple dim"]
) -> Float[Array, "*batch dim"]:
    """The interest that one hop reaches: `S = sum_i p_i t_i` (Eq. 5).

    >>> interest_vector(jnp.array([0.25, 0.75]), jnp.array([[4.0], [8.0]])).tolist()
    [7.0]
    """
    return jnp.einsum("...t,...td->...d", probabilities, tails)


@checks_shapes
def propagate_interests(
    query: Float[Array, " dim"],
    nodes: Float[Array, "node dim"],
    relations: Relations,
    sets: InterestSets,
    log_weights: Float[Array, "hop triple"] | None = None,
) -> Float[Array, "hop dim"]:
    """Applies Eq. 4 and 5 to each hop in turn, with each hop's result as the next one's query.

    A hop with no triples gives zeros.

    >>> ids = jnp.array([[0], [1]])
    >>> sets = InterestSets(ids, jnp.zeros_like(ids), ids + 1, ids >= 0)
    >>> propagate_interests(jnp.ones(3), jnp.eye(3), jnp.ones((1, 3)), sets).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    fields = {name: (field, "hop triple") for name, field in sets._asdict().items()}
    require_shapes("propagate_interests", **fields, log_weights=(log_weights, "hop triple"))
    # One gather for every hop, so that the gradient is one scatter into the table.
    heads, tails = jnp.asarray(nodes)[jnp.stack([sets.heads, sets.tails])]
    interests = []
    for hop in range(len(heads)):
        probabilities = relevance_probabilities(
            query,
            heads[hop],
            relations,
            sets.relations[hop],
            where=sets.mask[hop],
            log_weights=None if log_weights is None else log_weights[hop],
        )
        query = interest_vector(probabilities, tails[hop])
        interests.append(query)
    return jnp.stack(interests) if interests else jnp.zeros((0, *query.shape), query.dtype)


@checks_shapes
def batch_propagate_interests(
    queries: Float[Array, "query dim"],
    nodes: Float[Array, "node dim"],
    relations: Relations,
    sets: InterestSets,
    log_weights: Float[Array, "query hop triple"] | None = None,
) -> Float[Array, "query hop dim"]:
    """`propagate_interests` (Eq. 4 and 5), vmapped over queries that each have their own sets.

    >>> ids = jnp.zeros((5, 2, 8), int)
    >>> sets = InterestSets(ids, ids, ids, ids == 0)
    >>> batch_propagate_interests(jnp.ones((5, 3)), jnp.eye(3), jnp.ones((1, 3)), sets).shape
    (5, 2, 3)
    """
    propagate = jax.vmap(propagate_interests, in_axes=(0, None, None, 0, 0))
    return propagate(queries, nodes, relations, sets, log_weights)


@checks_shapes
def sum_interests(interests: Float[Array, "... hop dim"]) -> Float[Array, "... dim"]:
    """A user's vector, the sum over the hops: `u = S^1 + ... + S^k` (Eq. 6).

    >>> sum_interests(jnp.array([[1.0, 2.0], [3.0, 4.0]])).tolist()
    [4.0, 6.0]
    """
    return jnp.sum(interests, axis=-2)


def time_weight(times: Array, newest: ArrayLike, first: ArrayLike, epsilon: ArrayLike) -> Array:
    """Discounts older events: `exp(-epsilon (newest - time) / (newest - first))` (Eq. 7).

    The weight is one when `newest == first`. Times are subtracted before they become floats, so
    integer timestamps keep their precision.

    >>> [round(w, 3) for w in time_weight(jnp.array([0, 5, 10]), 10, 0, 1.0).tolist()]
    [0.368, 0.607, 1.0]
    """
    ends = {"newest": (newest, "*#event"), "first": (first, "*#event")}
    require_shapes("time_weight", times=(times, "*event"), **ends, epsilon=(epsilon, "*#event"))
    age = as_float(newest - times)
    span = as_float(newest - first).astype(age.dtype)  # type: ignore[operator]
    return jnp.exp(-jnp.asarray(epsilon, age.dtype) * divide_or_zero(age, span))
