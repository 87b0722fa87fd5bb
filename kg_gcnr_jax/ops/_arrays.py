"""Small array routines that keep empty sets finite and work under strict promotion."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

# For indices that the host has checked: checking them again costs a pass over them.
UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def as_float(values: ArrayLike) -> Array:
    """Converts to float32, or stays in float64: half precision cannot count past 256."""
    values = jnp.asarray(values)
    return values if values.dtype == jnp.float64 else values.astype(jnp.float32)


def as_mask(where: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    """Broadcasts an optional mask; None selects everything."""
    return jnp.broadcast_to(jnp.asarray(True if where is None else where, bool), shape)


def divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Divides, with a zero value and a zero gradient where the denominator is zero."""
    empty = denominator == 0
    return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))


def masked_mean(values: Array, where: ArrayLike | None) -> Array:
    """Averages the selected entries of the last axis; zero when there are none."""
    if where is None:
        return values.sum(-1) / max(values.shape[-1], 1)
    mask = as_mask(where, values.shape)
    return divide_or_zero(jnp.where(mask, values, 0).sum(-1), mask.astype(values.dtype).sum(-1))
