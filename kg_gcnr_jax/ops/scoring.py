"""Entity-embedding inner products (EIP, Eq. 8 and 9), and the pieces of a ComplEx score."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kg_gcnr_jax.ops._arrays import as_float, as_mask
from kg_gcnr_jax.ops._shapes import checks_shapes, require_shapes

# The block of scores that `eip_top_k` holds: enough to keep the matmul efficient.
_QUERY_BLOCK = 256
_ENTITY_BLOCK = 2048
_MOST_MEMBERS, _MOST_GATHERED = 32, 2**23


@checks_shapes
def access_probability(
    users: Float[Array, "*#pair dim"],
    items: Float[Array, "*#pair dim"],
    time_weights: ArrayLike = 1.0,
) -> Float[Array, "*pair"]:
    """The chance that each user accesses its item: `sigmoid(u . v) W_time` (Eq. 8).

    >>> access_probability(jnp.array([1.0, 0.0]), jnp.array([0.0, 1.0]), 0.5).item()
    0.25
    """
    probabilities = jax.nn.sigmoid(jnp.einsum("...d,...d->...", users, items))
    pairs = {"pairs": (probabilities, "*pair"), "time_weights": (time_weights, "*#pair")}
    require_shapes("access_probability", **pairs)
    return probabilities * jnp.asarray(time_weights, probabilities.dtype)


@jax.jit
@checks_shapes
def eip_scores(
    queries: Float[Array, "*query dim"], entities: Float[Array, "entity dim"]
) -> Float[Array, "*query entity"]:
    """Scores every entity for every query: `e_h . e_t` (Eq. 9).

    >>> eip_scores(jnp.array([[1.0, 2.0]]), jnp.array([[1.0, 0.0], [1.0, 1.0]])).tolist()
    [[1.0, 3.0]]
    """
    return jnp.einsum("...d,ed->...e", queries, entities)


@functools.partial(jax.jit, static_argnames="k")
@checks_shapes
def eip_top_k(
    queries: Float[Array, "query dim"], entities: Float[Array, "entity dim"], k: int
) -> tuple[Float[Array, "query k"], Int[Array, "query k"]]:
    """The k best scores of Eq. 9 for each query, best first, and their entities.

    Scores are made a block at a time, so memory does not grow with queries times entities. A tie
    goes to the lower index, NaN counts as minus infinity, and k is cut to the number of entities.

    >>> scores, best = eip_top_k(jnp.array([[1.0, 3.0, 2.0]]), jnp.eye(3), 2)
    >>> scores.tolist(), best.tolist()
    ([[3.0, 2.0]], [[1, 2]])
    """
    (count, width), k = entities.shape, min(k, len(entities))
    # A top-k is slow beside a matmul, so it runs on the maxima of groups, then inside the best.
    members = max(1, min(math.isqrt(count // max(k, 1)) // 2, _MOST_MEMBERS))
    groups = max(1, min(_ENTITY_BLOCK // members, -(-count // members)))
    rows = jnp.arange(count + -count % (groups * members), dtype=jnp.int32).reshape(-1, members)

    def search(query: Array) -> tuple[Array, Array]:
        def scores(ids: Array) -> Array:
            vectors = as_float(entities).at[ids.ravel()].get(mode="fill", fill_value=jnp.nan)
            return as_float(eip_scores(query, vectors)).reshape(ids.shape)

        def maxima(block: Array) -> Array:
            found = scores(block.T)  # Unrolled, the members' maxima fuse into one pass.
            return functools.reduce(_larger, found, jnp.full(groups, -jnp.inf, found.dtype))

        peaks = jax.lax.map(maxima, rows.reshape(-1, groups, members)).ravel()
        inside = rows[jnp.sort(jax.lax.top_k(peaks, min(k, len(peaks)))[1])].ravel()
        best, places = jax.lax.top_k(_larger(-jnp.inf, scores(inside)), k)
        return best, inside[places]

    at_once = min(_QUERY_BLOCK, _MOST_GATHERED // (k * members * width + 1) + 1)
    return jax.lax.map(search, queries, batch_size=at_once)


def _larger(best: Any, scores: Array) -> Array:
    """A NaN score is never the larger."""
    return jnp.where(scores > best, scores, best)


@checks_shapes
def eip_prune(
    probabilities: Float[Array, " edge"],
    share: ArrayLike,
    where: Bool[Array, " edge"] | None = None,
) -> Bool[Array, " edge"]:
    """Marks the edges that stay once the least likely share is dropped (section 3.3).

    Only edges in `where` compete; the others stay. The number dropped is rounded to the nearest
    whole. NaN goes first, and the earlier of two equal edges.

    >>> eip_prune(jnp.array([0.9, 0.1, 0.5, 0.2]), 0.5).tolist()
    [True, False, True, False]
    """
    mask = as_mask(where, probabilities.shape)
    order = jnp.lexsort((jnp.where(jnp.isnan(probabilities), -jnp.inf, probabilities), ~mask))
    dropped = jnp.round(jnp.asarray(share, jnp.float32) * mask.sum().astype(jnp.float32))
    stays = jnp.arange(len(order), dtype=jnp.int32) >= dropped.astype(jnp.int32)
    return jnp.zeros_like(mask).at[order].set(stays, unique_indices=True) | ~mask


@checks_shapes
def complex_product(
    a: Float[Array, "*#batch dim"], b: Float[Array, "*#batch dim"]
) -> Float[Array, "*batch dim"]:
    """Multiplies complex vectors, stored as their real half and then their imaginary half.

    `eip_scores(complex_product(heads, relations), tails)` is the ComplEx score.

    >>> complex_product(jnp.array([1.0, 2.0]), jnp.array([3.0, 4.0])).tolist()
    [-5.0, 10.0]
    """
    return jnp.concatenate(complex_halves(a, b), axis=-1)


def complex_halves(a: Any, b: Any) -> tuple[Any, Any]:
    """The real and the imaginary half of the product. NumPy arrays stay on the host."""
    (a_real, a_imag), (b_real, b_imag) = _halves(a), _halves(b)
    return a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real


def _halves(vectors: Any) -> tuple[Any, Any]:
    half, odd = divmod(vectors.shape[-1], 2)
    if odd:
        raise ValueError(f"Complex vectors need an even width, not {vectors.shape[-1]}.")
    return vectors[..., :half], vectors[..., half:]


@checks_shapes
def n3_penalty(vectors: Float[Array, "... dim"]) -> Float[Array, "..."]:
    """The N3 regulariser `sum_d |z_d|^3`, for vectors laid out as in `complex_product`.

    >>> n3_penalty(jnp.array([3.0, 4.0])).item()
    125.0
    """
    real, imag = _halves(vectors)
    squares = real**2 + imag**2
    # The root has no finite gradient at zero.
    return jnp.sum(squares * jnp.sqrt(jnp.where(squares > 0, squares, 1)), axis=-1)
