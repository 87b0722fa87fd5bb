"""Asks the compiler to split arrays over a one-axis mesh. With no mesh, nothing changes."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from kg_gcnr_jax.ops._shapes import checks_shapes


def split(arrays: Any, mesh: Mesh | None, axis: int = 0) -> Any:
    """Gives each device a stretch of each array's `axis`, under `jit`. It need not divide evenly.

    >>> split([1, 2], None)
    [1, 2]
    """
    if mesh is None:
        return arrays
    spec = PartitionSpec(*[None] * axis, mesh.axis_names)
    return jax.lax.with_sharding_constraint(arrays, NamedSharding(mesh, spec))


@checks_shapes
def across_rows(
    function: Callable[[Array], Array], values: Float[Array, "row dim"], mesh: Mesh | None
) -> Float[Array, "other_row dim"]:
    """Applies a function that mixes rows but not columns, to an array that is split by rows.

    Each device trades its rows for some columns of every row, so none ever holds the whole.

    >>> across_rows(lambda x: x[::-1], jax.numpy.eye(2), None).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    columns = split(split(values, mesh), mesh, axis=1)
    return split(split(function(columns), mesh, axis=1), mesh)
