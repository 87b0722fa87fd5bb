"""One optimiser step, on the rows of the table that it needs."""

import functools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.layout import Layout, is_table
from kg_gcnr_jax.training.schedule import RATE_CURVE

AVERAGED_SHARE = 0.05  # The running mean covers about this share of the steps so far.
DECAY = 0.99  # Of the mean squared gradient, at each step.


class State(NamedTuple):
    params: Params
    moments: optax.OptState
    average: Params | None


@functools.cache  # An optimiser is a static argument, so the same one must come back.
def adam(first_descriptor: int | None = None, **speeds: float) -> optax.GradientTransformation:
    """Adam's direction, times a factor for each parameter that `speeds` names.

    With a `first_descriptor`, steps touch few rows of the table, and momentum would go stale. The
    rows from that one on have the further factor `descriptors`.
    """

    def groups(params: Params) -> Any:
        return jax.tree.map_with_path(lambda path, _: str(speeds.get(path[-1].key, 1.0)), params)

    def table(params: Params) -> Any:
        return jax.tree.map_with_path(lambda path, _: is_table(path), params)

    direction = optax.scale_by_adam(b2=DECAY)
    if first_descriptor is not None:
        by_rows = _scale_by_row_rms(first_descriptor, speeds.get("descriptors", 1.0))
        others = optax.masked(direction, lambda params: jax.tree.map(operator.not_, table(params)))
        direction = optax.chain(others, optax.masked(by_rows, table))
    scales: Any = {str(speed): optax.scale(speed) for speed in {1.0, *speeds.values()}}
    return optax.chain(direction, optax.multi_transform(scales, groups))


def _scale_by_row_rms(first_descriptor: int, speed: float) -> optax.GradientTransformation:
    """Each row keeps fading sums of its squared gradients and of its steps; and its speed."""

    def first_sums(table: Array) -> Array:
        speeds = jnp.where(jnp.arange(len(table)) < first_descriptor, 1.0, speed)
        return jnp.zeros((len(table), 3)).at[:, 2].set(speeds)

    def init(tables: Any) -> Any:
        return jax.tree.map(first_sums, tables)

    def moved(gradients: Array, sums: Array) -> Array:
        squares = (gradients**2).mean(1, keepdims=True)
        faded = DECAY * sums[:, :2] + jnp.hstack([squares, squares**0])
        return jnp.where(squares > 0, jnp.hstack([faded, sums[:, 2:]]), sums)

    def scaled(gradients: Array, sums: Array) -> Array:
        squares, steps, speeds = jnp.split(sums, 3, axis=1)
        return speeds * gradients * jax.lax.rsqrt(squares / jnp.maximum(steps, 1) + 1e-20)

    def update(gradients: Any, sums: Any, params: Any = None) -> tuple[Any, Any]:
        sums = jax.tree.map(moved, gradients, sums)
        return jax.tree.map(scaled, gradients, sums), sums

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]


def take_rows(tree: Any, rows: Array | None) -> Any:
    """Parameters or optimiser state, with the node table cut down to `rows`."""
    return jax.tree.map_with_path(
        lambda path, leaf: leaf[rows] if _is_table(path, rows) else leaf, tree
    )


def _put_rows(tree: Any, changed: Any, rows: Array | None) -> Any:
    def put(path: Any, whole: Array, part: Array) -> Array:
        return whole.at[rows].set(part, unique_indices=True) if _is_table(path, rows) else part

    return jax.tree.map_with_path(put, tree, changed)


def _is_table(path: Any, rows: Array | None) -> bool:
    return rows is not None and is_table(path)


@jit(0, 1, donate_argnums=2)
def update(
    optimiser: optax.GradientTransformation,
    layout: Layout,
    state: State,
    results: list[tuple[Array, Params]],
    rows: Array | None,
    peak_rate: float,
    position: float,
    count: float,
) -> tuple[State, Array]:
    loss, gradients = jax.tree.map(lambda *parts: sum(parts) / len(parts), *results)
    params, moments, average = take_rows(state, rows)
    with jax.numpy_dtype_promotion("standard"):  # Optax fails if the caller has made it strict.
        directions, moments = optimiser.update(gradients, moments, params)
        rate = peak_rate * RATE_CURVE(position)
    params = jax.tree.map(lambda value, direction: value - rate * direction, params, directions)
    if average is not None:
        average = optax.incremental_update(params, average, 1 / (1 + AVERAGED_SHARE * count))  # type: ignore[assignment]
    return layout.keep((_put_rows(state, State(params, moments, average), rows), loss))


@jit(0, 1, 2, once=True)
def first_state(
    optimiser: optax.GradientTransformation, averaged: bool, layout: Layout, params: Params
) -> State:
    state = State(params, optimiser.init(params), params if averaged else None)
    return layout.keep(jax.tree.map(jnp.copy, state))
