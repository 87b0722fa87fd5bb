"""Settings of the whole process, which a command may change and a library may not."""

import ctypes
import gc
import io
import logging
import os
import platform
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # From glibc's malloc.h.
KEPT_BYTES = 2**30
OLD_MMAP_LIMIT = 2**25  # Older versions of glibc refuse a higher threshold.


def prepare() -> None:
    """Call before JAX is imported."""
    _silence_libraries()
    _keep_freed_memory()
    gc.set_threshold(100_000)  # Importing and tracing make many objects, and little garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A title need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")


def drop_unwritable_output() -> None:
    """Otherwise Python tries a closed pipe or a full disk again at exit, and complains."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _silence_libraries() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for name in ("absl", "jax"):
        logging.getLogger(name).setLevel(logging.ERROR)


def _keep_freed_memory() -> None:
    """Without this, XLA's large temporaries fault fresh pages on each call."""
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if not mallopt(M_MMAP_THRESHOLD, KEPT_BYTES):
        mallopt(M_MMAP_THRESHOLD, OLD_MMAP_LIMIT)
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
    mallopt(M_ARENA_MAX, 1)  # Another thread's arena keeps nothing over 64 MiB.
