"""How this package compiles: a cache that outlives the process, and options for each device."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

# Searching for the fastest kernel of each small product takes longer than a short run trains.
UNTUNED: dict[str, Any] = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
UNSPLIT: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def use_compile_cache() -> None:
    """Keeps compiled programs on disk, unless the user has set up JAX's cache already."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        folder = platformdirs.user_cache_path("kg-gcnr") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.reset_cache()  # JAX reads these at its first compile, which may be past.


def jit(*static_argnums: int, one_core: bool = False, **options: Any) -> Callable[..., "Program"]:
    """`jax.jit`, as a decorator, for a program that is never called from within another.

    `one_core` is for work that is run on one thread per core. A subgraph is too small to share:
    on a CPU, splitting it doubles the cost and saves no time.
    """
    return lambda function: Program(function, one_core, static_argnums=static_argnums, **options)


class Program:
    """It picks the compiler's options when first called, since importing must claim no device."""

    def __init__(self, function: Callable[..., Any], one_core: bool, **options: Any) -> None:
        functools.update_wrapper(self, function)
        self._jit, self._one_core = functools.partial(jax.jit, function, **options), one_core

    @functools.cached_property
    def jitted(self) -> Any:
        chosen = {"gpu": UNTUNED, "cpu": UNSPLIT if self._one_core else {}}
        options, flags = chosen.get(jax.default_backend(), {}), os.environ.get("XLA_FLAGS", "")
        return self._jit(compiler_options={k: v for k, v in options.items() if k not in flags})

    def __call__(self, *arguments: Any) -> Any:
        if jax.default_backend() == "cpu" or jax.config.jax_default_matmul_precision:  # type: ignore[attr-defined]
            return self.jitted(*arguments)
        # An accelerator's own default rounds by the batch's shape, enough to reorder a list.
        with jax.default_matmul_precision("float32"):
            return self.jitted(*arguments)
