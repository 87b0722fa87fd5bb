"""Ranking metrics (Eq. 11 to 13, and the usual others).

Each reduces the last axis, and `where` picks the candidates. NaN scores rank last, and a metric
with nothing to measure is zero. In the metrics at k, a tie goes to the lower index, and
`unscored` counts the relevant items that are not among the candidates, and so are misses.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from kg_gcnr_jax.ops._arrays import as_float, as_mask, divide_or_zero, masked_mean
from kg_gcnr_jax.ops._shapes import checks_shapes

Scores = Float[Array, "*query item"]
Labels = Shaped[Array, "*query item"]
Mask = Bool[Array, "*#query #item"]
PerQuery = Float[Array, "*query"]
Counts = Int[Array, "*query"]


@checks_shapes
def precision_at_k(
    scores: Scores, labels: Labels, *, k: int, where: Mask | None = None
) -> PerQuery:
    """The share of the top k that is relevant: `hits / min(k, candidates)` (Eq. 11).

    >>> precision_at_k(jnp.array([3.0, 2.0, 1.0]), jnp.array([1, 0, 0]), k=2).item()
    0.5
    """
    hits, shown, _ = _counts(scores, labels, k, where)
    return divide_or_zero(hits, shown)


@checks_shapes
def recall_at_k(
    scores: Scores,
    labels: Labels,
    *,
    k: int,
    where: Mask | None = None,
    unscored: Counts | None = None,
) -> PerQuery:
    """The share of the relevant items that is in the top k: `hits / relevant` (Eq. 12).

    >>> recall_at_k(jnp.array([3.0, 2.0, 1.0]), jnp.array([1, 0, 1]), k=1).item()
    0.5
    """
    hits, _, relevant = _counts(scores, labels, k, where, unscored)
    return divide_or_zero(hits, relevant)


@checks_shapes
def f1_at_k(
    scores: Scores,
    labels: Labels,
    *,
    k: int,
    where: Mask | None = None,
    unscored: Counts | None = None,
) -> PerQuery:
    """`2 precision recall / (precision + recall)`, both at k (Eq. 13).

    >>> f1_at_k(jnp.array([3.0, 2.0, 1.0]), jnp.array([1, 0, 0]), k=3).item()
    0.5
    """
    hits, shown, relevant = _counts(scores, labels, k, where, unscored)
    return divide_or_zero(2 * hits, shown + relevant)


@checks_shapes
def ndcg_at_k(
    scores: Scores,
    labels: Labels,
    *,
    k: int,
    where: Mask | None = None,
    unscored: Counts | None = None,
) -> PerQuery:
    """`sum(label / log2(1 + rank))` over the top k, divided by that of the best order.

    >>> round(ndcg_at_k(jnp.array([3.0, 2.0, 1.0]), jnp.array([0, 0, 1]), k=3).item(), 3)
    0.5
    """
    mask = as_mask(where, scores.shape)
    gains = jnp.where(mask, jnp.asarray(labels, jnp.float32), 0)
    ranked = jnp.take_along_axis(gains, _top(scores, k, mask), -1)
    if unscored is not None:
        places = jax.lax.broadcasted_iota(jnp.float32, (*gains.shape[:-1], k), gains.ndim - 1)
        missed = jnp.where(places < jnp.asarray(unscored, jnp.float32)[..., None], 1.0, 0.0)
        gains = jnp.concatenate([gains, missed], axis=-1)
    return divide_or_zero(_dcg(ranked), _dcg(jax.lax.top_k(gains, min(k, gains.shape[-1]))[0]))


@checks_shapes
def ndcg_from_ranks(
    ranks: Float[Array, " answer"], queries: Int[Array, " answer"], num_queries: int
) -> Float[Array, " query"]:
    """Each query's NDCG with no cut-off, from the `filtered_rank` of each of its answers.

    `queries` says whose each answer is. A query's other answers are left out of its ranks.

    >>> ndcg_from_ranks(jnp.array([1.0, 1.0, 3.0]), jnp.array([0, 0, 1]), 2).tolist()
    [1.0, 0.5]
    """
    queries, ranks = jax.lax.sort((jnp.asarray(queries), as_float(ranks)), num_keys=2)
    ahead = as_float(jnp.arange(len(queries)) - jnp.searchsorted(queries, queries))
    found, best = (
        jax.ops.segment_sum(_discount(at), queries, num_queries)
        for at in (ranks + ahead, 1 + ahead)
    )
    return divide_or_zero(found, best)


@checks_shapes
def filtered_rank(
    scores: Scores, answer: Int[Array, "*query"], *, where: Mask | None = None
) -> PerQuery:
    """The answer's rank, from 1, among itself and the candidates in `where`.

    A tie takes the mean rank, so a constant scorer gains nothing; a NaN answer takes the last.

    >>> scores = jnp.array([9.0, 5.0, 5.0, 7.0])
    >>> filtered_rank(scores, 1, where=jnp.array([False, True, True, True])).item()
    2.5
    """
    scores, answer = jnp.asarray(scores), jnp.asarray(answer, jnp.int32)[..., None]
    own = jnp.take_along_axis(scores, answer, -1)
    positions = jax.lax.broadcasted_iota(jnp.int32, scores.shape, scores.ndim - 1)
    rivals = as_mask(where, scores.shape) & (positions != answer)
    halves = jnp.where((scores > own) | jnp.isnan(own), 2, jnp.where(scores == own, 1, 0))
    return 1 + jnp.where(rivals, halves, 0).sum(-1).astype(jnp.float32) / 2


@checks_shapes
def mean_reciprocal_rank(
    ranks: Float[Array, "*query"], *, where: Bool[Array, "*#query"] | None = None
) -> Float[Array, "..."]:
    """`mean(1 / rank)`; an infinite rank, for an answer never found, scores zero.

    >>> mean_reciprocal_rank(jnp.array([2.0, jnp.inf])).item()
    0.25
    """
    ranks = jnp.atleast_1d(as_float(ranks))
    return masked_mean(jnp.where(jnp.isnan(ranks), 0, 1 / ranks), where)


@checks_shapes
def hits_at_k(
    ranks: Float[Array, "*query"], k: int, *, where: Bool[Array, "*#query"] | None = None
) -> Float[Array, "..."]:
    """`mean(rank <= k)`.

    >>> hits_at_k(jnp.array([1.0, 10.0, 10.5, jnp.inf]), 10).item()
    0.5
    """
    return masked_mean(as_float(jnp.atleast_1d(as_float(ranks)) <= k), where)


@checks_shapes
def auc(scores: Scores, labels: Labels, *, where: Mask | None = None) -> PerQuery:
    """The chance that a positive outscores a negative, with a tie counting half.

    >>> auc(jnp.array([1.0, 2.0, 2.0]), jnp.array([0, 0, 1])).item()
    0.75
    """
    mask, relevant = as_mask(where, scores.shape), as_float(labels) > 0
    positive, negative = mask & relevant, mask & ~relevant
    keys = _sort_keys(scores, mask)
    # Everything but the negatives sinks below all keys, and is taken off the counts afterwards.
    ordered = jnp.sort(jnp.where(negative, keys, -jnp.inf), axis=-1)
    others = jnp.sum(~negative, axis=-1, keepdims=True, dtype=jnp.int32)
    beaten = _search_sorted(ordered, keys, "left") + _search_sorted(ordered, keys, "right")
    wins = masked_mean(as_float(beaten - 2 * others) / 2, positive)
    return divide_or_zero(wins, as_float(negative.sum(-1)))


@checks_shapes
def accuracy(
    probabilities: Scores, labels: Labels, *, threshold: float = 0.5, where: Mask | None = None
) -> PerQuery:
    """The share of items whose label agrees with `probability >= threshold`.

    >>> accuracy(jnp.array([0.9, 0.6, 0.2, 0.1]), jnp.array([1, 0, 0, 0])).item()
    0.75
    """
    correct = (as_float(probabilities) >= threshold) == (as_float(labels) > 0)
    return masked_mean(as_float(correct), where)


def _discount(ranks: Array) -> Array:
    return 1 / jnp.log2(1 + ranks)


def _dcg(gains: Array) -> Array:
    ranks = jnp.arange(1, gains.shape[-1] + 1, dtype=jnp.float32)
    return jnp.dot(gains, _discount(ranks), precision="highest")


def _sort_keys(scores: Array, mask: Array) -> Array:
    """Keeps the order of the scores, with NaN below them all and masked entries below NaN."""
    scores = as_float(scores)
    lowest = np.finfo(scores.dtype).min
    keys = jnp.maximum(scores, np.nextafter(lowest, -lowest))
    return jnp.where(mask, jnp.where(jnp.isnan(scores), lowest, keys), -jnp.inf)


def _top(scores: Array, k: int, mask: Array) -> Int[Array, "... k"]:
    return jax.lax.top_k(_sort_keys(scores, mask), min(k, scores.shape[-1]))[1]


def _counts(
    scores: Array, labels: Array, k: int, where: Array | None, unscored: Array | None = None
) -> tuple[Array, ...]:
    """How many items are both in the top k and relevant, in the top k, and relevant."""
    mask = as_mask(where, scores.shape)
    relevant = mask & (as_float(labels) > 0)
    hits = jnp.take_along_axis(relevant, _top(scores, k, mask), -1).sum(-1)
    wanted = as_float(relevant.sum(-1)) + (0 if unscored is None else jnp.asarray(unscored, float))
    return as_float(hits), as_float(jnp.minimum(mask.sum(-1), k)), wanted


def _search_sorted(ordered: Array, keys: Array, side: str) -> Array:
    search = functools.partial(jnp.searchsorted, side=side)
    return jnp.vectorize(search, signature="(n),(n)->(n)")(ordered, keys)
