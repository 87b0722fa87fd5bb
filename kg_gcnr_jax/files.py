"""Writing so that a failure leaves the earlier result whole, and reading back what was written."""

import contextlib
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from kg_gcnr_jax.errors import InputError

_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, zipfile.BadZipFile)


@contextlib.contextmanager
def damage_of(what: str) -> Iterator[None]:
    """Tells a failure to read saved files as damage to `what`."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{what} is damaged: {cause}.\nCopy it again, or train again.") from error


@contextlib.contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Tells a full disk, or a folder that is closed to the user, as such."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise InputError(
            f"Cannot write to {place}: {cause}.\nMake room, or name another folder."
        ) from error


@contextlib.contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `path` on success. That must be free or empty."""
    if Path(path).exists() and (not Path(path).is_dir() or any(Path(path).iterdir())):
        raise InputError(f"{path} is not an empty folder.\nName another, or delete that one.")
    with atomic_path(path) as partial:
        partial.mkdir()
        yield partial


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a free path beside `path`. A file or folder made there replaces it on success."""
    target = Path(path).resolve()
    try:
        scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
        try:
            yield scratch / target.name
            _flush([*scratch.rglob("*")])
            _move(scratch / target.name, target)
            _flush([target.parent])
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(
            f"Cannot write {path}: {cause}. What was there before is unchanged.\n"
            "Make room, or write somewhere else."
        ) from error


def _flush(paths: list[Path]) -> None:
    """Onto the disk. Otherwise a crash could keep the rename and lose what was written."""
    for path in paths:
        if path.is_dir() and os.name != "posix":  # Windows opens no folder, and needs no flush.
            continue
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _move(new: Path, target: Path) -> None:
    if not (new.is_dir() and target.is_dir()):
        new.replace(target)
        return
    # No rename replaces a full folder. The old one waits outside the scratch folder, so that no
    # clean-up can take it before the new one is in place.
    old = target.rename(f"{new.parent}.old")
    try:
        new.rename(target)
    except BaseException:
        old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)
