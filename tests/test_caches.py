"""A cache that is damaged, full or closed costs time and nothing else."""

import errno
import os
import subprocess
import sys

import numba.core.caching
import pytest

from kg_gcnr_jax import caches

COMPILE = """
import jax, kg_gcnr_jax.caches
kg_gcnr_jax.caches.use_compile_cache()
print(jax.jit(lambda x: x + 1)(1))
"""


def compile_with_cache_in(home):
    variables = os.environ | {"XDG_CACHE_HOME": str(home), "JAX_PLATFORMS": "cpu"}
    variables.pop("JAX_COMPILATION_CACHE_DIR", None)
    job = subprocess.run([sys.executable, "-c", COMPILE], env=variables, capture_output=True)
    assert (job.stdout, b"Warning" in job.stderr) == (b"2\n", False), job.stderr


def test_a_cut_off_entry_is_replaced_without_a_warning(tmp_path):
    compile_with_cache_in(tmp_path)
    (entry,) = tmp_path.rglob("*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    compile_with_cache_in(tmp_path)
    assert entry.stat().st_size > 100


def test_a_cache_folder_that_cannot_be_made_is_done_without(tmp_path):
    (tmp_path / "a file").touch()
    compile_with_cache_in(tmp_path / "a file")


def test_the_least_used_entries_go_once_the_cache_is_past_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "MOST_BYTES", 250)
    (tmp_path / caches.LAST_CHECK).touch()
    for name, used in {"a": 3, "b": 1, "c": 2}.items():
        (tmp_path / f"{name}-cache").write_bytes(bytes(100))
        os.utime(tmp_path / f"{name}-cache", (used, 0))
    caches.tidy(tmp_path)
    assert {path.name for path in tmp_path.glob("*-cache")} == {"a-cache", "c-cache"}


def double(number):
    return 2 * number


@pytest.mark.parametrize(
    ("owner", "method", "error"),
    [
        ("CacheImpl", "__init__", RuntimeError("no locator available")),
        ("IndexDataCacheFile", "save", OSError(errno.ENOSPC, "full")),
        ("IndexDataCacheFile", "load", EOFError()),
    ],
)
def test_a_loop_runs_whatever_becomes_of_numbas_cache(owner, method, error, monkeypatch, tmp_path):
    def fail(*_):
        raise error

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(getattr(numba.core.caching, owner), method, fail)
    assert caches.CachedLoop(double)(21) == 42
