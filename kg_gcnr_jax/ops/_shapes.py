"""Checks an op's arguments against the shapes in its annotations."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jaxtyping

Function = TypeVar("Function", bound=Callable[..., Any])


def checks_shapes(function: Function) -> Function:
    """Raises a ValueError where broadcasting would turn a wrong shape into a wrong result.

    Only shapes are checked, so NumPy arrays and any dtype pass.
    """
    signature = inspect.signature(function)
    allowed = {name: _axes(one.annotation) for name, one in signature.parameters.items()}

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords).arguments
        arrays = {name: (value, *allowed[name]) for name, value in given.items() if allowed[name]}
        require_shapes(function.__name__, **arrays)
        return function(*arguments, **keywords)

    return typing.cast(Function, checked)


def require_shapes(op: str, **arrays: tuple[Any, ...]) -> None:
    """Each keyword is an array, or None, followed by the axes that it may have."""
    shapes = {name: _shape(array) for name, (array, *_) in arrays.items() if array is not None}
    with jaxtyping.jaxtyped("context"):
        for name, shape in shapes.items():
            probe, choices = jax.ShapeDtypeStruct(shape, "float32"), arrays[name][1:]
            if not any(isinstance(probe, _array_type(axes)) for axes in choices):
                wanted = " or ".join(f"[{', '.join(axes.split())}]" for axes in choices)
                found = ", ".join(f"{other} {size}" for other, size in shapes.items())
                raise ValueError(f"{op} takes {name} of shape {wanted}, and was given {found}.")


@functools.cache
def _array_type(axes: str) -> Any:
    return jaxtyping.Shaped[Any, axes]


def _axes(annotation: Any) -> list[str]:
    choices = typing.get_args(annotation) or [annotation]
    return list(dict.fromkeys(one.dim_str for one in choices if hasattr(one, "dim_str")))


def _shape(array: Any) -> tuple[Any, ...]:
    """Also of a list of traced arrays, which NumPy could not convert."""
    if isinstance(array, list | tuple):
        return (len(array), *_shape(array[0])) if array else (0,)
    return getattr(array, "shape", ())
