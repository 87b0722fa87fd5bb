"""Keeps compiled programs on disk. A cache that fails costs time, and never stops a run."""

import contextlib
import os
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src.compilation_cache import decompress_executable
from jax.experimental.compilation_cache import compilation_cache

MOST_BYTES = 2**28
LAST_CHECK = ".checked"  # Entries that are older than this file were found whole.


def use_compile_cache() -> None:
    """Turns on JAX's persistent cache, unless the user has set it up already."""
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    folder = platformdirs.user_cache_path("kg-gcnr") / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tidy(folder)
    except OSError:
        return
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache entry")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()  # JAX reads these at its first compile, which may be past.


def tidy(folder: Path) -> None:
    """Deletes cut-off entries, which JAX never replaces, and the least used ones past the limit.

    JAX's own limit needs a second file for each entry, and fails for good if one is missing.
    """
    stamp, total = folder / LAST_CHECK, 0
    checked = stamp.stat().st_mtime_ns if stamp.exists() else 0
    stamp.touch()
    for path, status in sorted(_entries(folder), key=lambda entry: -entry[1].st_atime):
        total += status.st_size
        if total > MOST_BYTES or (status.st_mtime_ns >= checked and not _is_whole(path)):
            path.unlink(missing_ok=True)


def _entries(folder: Path) -> list[tuple[Path, os.stat_result]]:
    entries = []
    for path in folder.glob("*-cache"):
        with contextlib.suppress(FileNotFoundError):  # Another process is tidying too.
            entries.append((path, path.stat()))
    return entries


def _is_whole(path: Path) -> bool:
    try:
        return bool(decompress_executable(path.read_bytes()))
    except Exception:  # Each of JAX's compression libraries has its own errors.
        return False


class CachedLoop:
    """A function that Numba compiles, and keeps on disk where it can."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        import numba

        self._uncached = numba.njit(**options)(function)
        try:
            self._compiled = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the package's folder nor the user's can be written.
            self._compiled = self._uncached

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._compiled(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            # After a failed write, the compiled code is there all the same.
            if not self._compiled.signatures:
                with contextlib.suppress(OSError):
                    self._compiled.recompile()  # Empties a damaged cache, for the next process.
                self._compiled = self._uncached
            return self._compiled(*arguments)
