"""From a path, folder, pattern or archive to files, and from a file to its unpacked bytes."""

import contextlib
import glob
import lzma
import os
import tempfile
import urllib.parse
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.limits import check_size

File = Path | zipfile.Path
# A file, folder, pattern or zip archive; a pandas, Polars or Arrow table; or a list of those.
Source = Any

TEXT = ("csv", "tsv", "tab", "txt", "dat", "data", "sif")
ATOMIC = ("inter", "kg", "link", "item", "user", "net")
JSON = ("json", "jsonl", "ndjson")
PARQUET = ("parquet", "pq")
FEATHER = ("feather", "arrow", "ipc")
WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
RDF = ("nt", "nq", "ttl", "trig", "rdf", "owl", "xml")
TABLE_SUFFIXES = (*TEXT, *ATOMIC, *JSON, *PARQUET, *FEATHER, *WORKBOOKS, *RDF)
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_BLOCK = 2**22


class Found(NamedTuple):
    file: File
    partition: dict[str, str]  # The columns that Spark and Hive keep in the names of folders.


def split_name(file: File) -> tuple[str, str]:
    """The stem, and the suffix that tells the format, both in lower case.

    >>> split_name(Path("Day.1.CSV.gz"))
    ('day.1', 'csv')
    """
    name = Path(file.name.lower())
    name = Path(name.stem) if name.suffix in _COMPRESSIONS else name
    return name.stem, name.suffix.removeprefix(".")


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike | zipfile.Path)


def find_files(source: Source, max_gigabytes: float, notes: list[str]) -> list[Found]:
    """The files that a path stands for, in the order of their names."""
    path = source if isinstance(source, zipfile.Path) else Path(source).expanduser()
    with reading_of(path):
        if path.exists() or not glob.has_magic(str(path)):
            found = _found_at(path, max_gigabytes, notes)
        else:
            matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
            files = [file for match in matches for file in _found_at(match, max_gigabytes, notes)]
            found = [Found(file, _partition(file)) for file, _ in files if _is_data(file)]
    if not found:
        raise InputError(f"There is no table at {path}. Check the path.")
    return found


def as_folder(path: File, max_gigabytes: float) -> File:
    """A zip archive as the folder that it holds; any other path as it is."""
    if not (isinstance(path, Path) and path.suffix.lower() == ".zip" and path.is_file()):
        return path
    with reading_of(path):
        archive = zipfile.ZipFile(path)
    check_size(sum(member.file_size for member in archive.infolist()), path, max_gigabytes)
    folder: File = zipfile.Path(archive)
    while len(inside := entries(folder)) == 1 and inside[0].is_dir() and "=" not in inside[0].name:
        folder = inside[0]
    return folder


def entries(folder: File) -> list[File]:
    """What a folder holds, without what systems and jobs leave there, such as `_SUCCESS`."""
    return sorted(filter(_is_data, folder.iterdir()), key=lambda entry: entry.name)


def beside(file: File, name: str) -> File:
    """The path of that name in the same folder."""
    return cast(File, file.parent) / name


def _is_data(file: File) -> bool:
    return not file.name.startswith((".", "_", "~$"))


def _found_at(path: File, max_gigabytes: float, notes: list[str]) -> list[Found]:
    folder = as_folder(path, max_gigabytes)
    if not folder.is_dir():
        return [Found(path, {})]
    files = list(_files_under(folder, max_gigabytes))
    tables = list(filter(_is_table, files)) or [file for file in files if not split_name(file)[1]]
    if others := [file.name for file in files if file not in tables]:
        notes.append(f"{path.name}: not tables, and not read: {', '.join(others[:10])}.")
    return [Found(file, _partition(file)) for file in tables]


def _files_under(folder: File, max_gigabytes: float) -> Iterator[File]:
    for entry in entries(folder):
        entry = as_folder(entry, max_gigabytes)
        yield from _files_under(entry, max_gigabytes) if entry.is_dir() else [entry]


def _is_table(file: File) -> bool:
    stem, suffix = split_name(file)
    return suffix in TABLE_SUFFIXES and stem not in ("readme", "license")


def _partition(file: File) -> dict[str, str]:
    columns: dict[str, str] = {}
    for folder in reversed(Path(str(file)).parent.parts):
        if "=" not in folder:
            break
        title, _, value = urllib.parse.unquote(folder).partition("=")
        columns[title] = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
    return columns


@contextlib.contextmanager
def unpacked(file: File, max_gigabytes: float) -> Iterator[IO[bytes]]:
    """A stream that can seek. It is unpacked to disk, so that a bomb takes no memory."""
    is_compressed = file.name.lower().endswith(_COMPRESSIONS)
    with file.open("rb") as stream:
        if isinstance(file, Path) and file.is_file() and not is_compressed:
            check_size(file.stat().st_size, file, max_gigabytes)
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            for block in _blocks(stream, file):
                copy.write(block)
                check_size(copy.tell(), file, max_gigabytes)
            copy.seek(0)
            yield copy


def _blocks(stream: IO[bytes], file: File) -> Iterator[bytes]:
    from xopen import xopen

    try:
        with xopen(stream, "rb", threads=0) as content:
            while block := content.read(_BLOCK):
                yield block
    except Exception as error:  # Each codec, and each of its builds, has an error of its own.
        raise InputError(
            f"Cannot unpack {file}: {error}. Check the file, or copy it again."
        ) from error


@contextlib.contextmanager
def reading_of(file: File) -> Iterator[None]:
    """Tells a missing, closed or damaged file as such."""
    try:
        yield
    except InputError:
        raise
    # zipfile says with a RuntimeError that it needs a password, or lacks a codec.
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zipfile.BadZipFile,
        lzma.LZMAError,
    ) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {file}: {cause}. Check the path and the file.") from error
