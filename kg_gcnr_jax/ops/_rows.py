"""A sparse matrix as rows of fixed width, whose product needs no scatter over its entries."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from kg_gcnr_jax.ops._arrays import UNCHECKED
from kg_gcnr_jax.ops.splitting import across_rows

# Each column is one unrolled gather, so the width also sets the compile time.
_WIDTHS = (2, 4, 8, 16)
# What adding a row to its node costs, in gathered slots.
_ROW_COST = 16


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class NeighbourRows:
    """Each node's neighbours, cut into rows of equal width.

    Row i starts node i's list. The longer lists go on in the rows after those, and `owners` says
    whose they are, so one crowded node widens nothing. Spare slots hold an edge number one past
    the last and a weight of zero. A slot of weight zero reads the row's own node, so that not even
    a NaN crosses a hidden edge.
    """

    neighbours: Int[Array, "row slot"]
    edges: Int[Array, "row slot"]
    weights: Float[Array, "row slot"]
    owners: Int[Array, " overflow"]
    num_nodes: int = dataclasses.field(metadata={"static": True})
    mesh: Mesh | None = dataclasses.field(default=None, metadata={"static": True})  # Of the values.


def build_rows(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    num_nodes: int,
    capacity: Callable[[int], int] | None,
) -> NeighbourRows:
    """Lists the sources of each target, on the host."""
    degrees = np.bincount(targets, minlength=num_nodes)
    width = min(_WIDTHS, key=lambda width: _cost(degrees, width))
    overflow = _overflow(degrees, width)
    if capacity:  # The last node gets the spare rows, which stay empty.
        overflow[-1] += capacity(int(overflow.sum())) - overflow.sum()
    order = _group(targets)
    nodes = targets[order]
    row, slot = np.divmod(np.arange(len(order)) - _starts(degrees)[nodes], width)
    row = np.where(row == 0, nodes, num_nodes + _starts(overflow)[nodes] + row - 1)
    edges = np.full((num_nodes + overflow.sum(), width), len(order), np.int32)
    edges[row, slot] = order
    owners = np.repeat(np.arange(num_nodes, dtype=np.int32), overflow)
    neighbours, weights = _fill(np, edges, owners, sources, weights)
    put = jax.device_put
    return NeighbourRows(put(neighbours), put(edges), put(weights), put(owners), num_nodes)


def reweight(
    rows: NeighbourRows, sources: Int[Array, " edge"], weights: Float[Array, " edge"]
) -> NeighbourRows:
    """Moves one weight per edge to that edge's slot."""
    neighbours, weights = _fill(jnp, rows.edges, rows.owners, sources, weights)
    return dataclasses.replace(rows, neighbours=neighbours, weights=weights)


def _fill(xp: ModuleType, edges: Any, owners: Any, sources: Any, weights: Any) -> tuple[Any, Any]:
    """Each slot's neighbour and weight; in NumPy on the host, which spares a compilation."""
    own = xp.concatenate([xp.arange(len(edges) - len(owners), dtype=xp.int32), owners])
    neighbours = xp.pad(sources.astype(xp.int32), (0, 1))[edges]
    weights = xp.pad(weights, (0, 1))[edges]
    return xp.where(weights == 0, own[:, None], neighbours), weights


def _overflow(degrees: np.ndarray, width: int) -> np.ndarray:
    return np.maximum(degrees - 1, 0) // width


def _cost(degrees: np.ndarray, width: int) -> int:
    return len(degrees) * width + int(_overflow(degrees, width).sum()) * (width + _ROW_COST)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _group(ids: np.ndarray) -> np.ndarray:
    """A stable argsort in linear time: NumPy radix-sorts keys of 16 bits, but not of 32."""
    return np.lexsort((ids.astype(np.uint16), (ids >> 16).astype(np.uint16)))


@jax.jit
def _multiply(rows: NeighbourRows, values: Array) -> Array:
    return across_rows(functools.partial(_multiply_columns, rows), values, rows.mesh)


def _multiply_columns(rows: NeighbourRows, values: Array) -> Array:
    def row_sums(span: slice) -> Array:
        neighbours, weights = rows.neighbours[span], rows.weights[span].astype(values.dtype)
        # XLA fuses the unrolled gathers into one loop, so no [edge, dim] array is ever stored.
        messages = (
            weights[:, slot, None] * values.at[neighbours[:, slot]].get(**UNCHECKED)
            for slot in range(neighbours.shape[1])
        )
        return functools.reduce(operator.add, messages)

    first, rest = row_sums(slice(rows.num_nodes)), row_sums(slice(rows.num_nodes, None))
    return first.at[rows.owners].add(rest, indices_are_sorted=True, **UNCHECKED)


@jax.custom_vjp
def product(
    rows: NeighbourRows, transposed: NeighbourRows, values: Float[Array, "node dim"]
) -> Array:
    """Multiplies by the matrix; the gradient multiplies by its transpose, and so only gathers."""
    return _multiply(rows, values)


def _product_forward(
    rows: NeighbourRows, transposed: NeighbourRows, values: Array
) -> tuple[Array, tuple]:
    # With symbolic zeros, each leaf arrives marked with whether its gradient is wanted.
    learns_weights = rows.weights.perturbed  # type: ignore[attr-defined]
    rows, transposed, values = jax.custom_derivatives.custom_vjp_primal_tree_values(
        (rows, transposed, values)
    )
    return _multiply(rows, values), (transposed, (rows, values) if learns_weights else None)


def _product_backward(saved: tuple, cotangent: Array) -> tuple:
    transposed, for_weights = saved
    if isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    rows_gradient = None
    if for_weights is not None:
        rows, values = for_weights
        (rows_gradient,) = jax.vjp(lambda rows: _multiply(rows, values), rows)[1](cotangent)
    return rows_gradient, None, _multiply(transposed, cotangent)


product.defvjp(_product_forward, _product_backward, symbolic_zeros=True)
