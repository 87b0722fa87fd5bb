"""How this package compiles: the options for each device, and where compiled code can run."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

# Searching for the fastest kernel of each small product takes longer than a short run trains.
UNTUNED: dict[str, Any] = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
UNSPLIT: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# On a CPU, level 1 compiles in two thirds of the time and runs as fast. Level 0 runs slowly.
EFFORT = "xla_backend_optimization_level"


@functools.cache
def _first_process() -> int:
    return os.getpid()


def require_unforked() -> None:
    """A fork copies none of JAX's threads, so a child that used its parent's JAX would hang."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had trained or asked a model, and JAX cannot "
            "run in it.\nStart the workers with multiprocessing.get_context('spawn') or with "
            "joblib, or fork before the first call."
        )


def jit(
    *static_argnums: int, one_core: bool = False, once: bool = False, **options: Any
) -> Callable[..., "Program"]:
    """`jax.jit`, as a decorator, for a program that is never called from within another.

    `one_core` is for work that is run on one thread per core. A subgraph is too small to share:
    on a CPU, splitting it doubles the cost and saves no time. `once` is for small work that takes
    longer to optimise than to do.
    """
    on_cpu = {EFFORT: 0 if once else 1} | (UNSPLIT if one_core else {})
    return lambda function: Program(function, on_cpu, static_argnums=static_argnums, **options)


class Program:
    """It picks the compiler's options when first called, since importing must claim no device."""

    def __init__(
        self, function: Callable[..., Any], on_cpu: dict[str, Any], **options: Any
    ) -> None:
        functools.update_wrapper(self, function)
        self._jit, self._on_cpu = functools.partial(jax.jit, function, **options), on_cpu

    @functools.cached_property
    def jitted(self) -> Any:
        chosen = {"gpu": UNTUNED, "cpu": self._on_cpu}
        options, flags = chosen.get(jax.default_backend(), {}), os.environ.get("XLA_FLAGS", "")
        return self._jit(compiler_options={k: v for k, v in options.items() if k not in flags})

    def __call__(self, *arguments: Any) -> Any:
        require_unforked()
        if jax.default_backend() == "cpu" or jax.config.jax_default_matmul_precision:  # type: ignore[attr-defined]
            return self.jitted(*arguments)
        # An accelerator's own default rounds by the batch's shape, enough to reorder a list.
        with jax.default_matmul_precision("float32"):
            return self.jitted(*arguments)
