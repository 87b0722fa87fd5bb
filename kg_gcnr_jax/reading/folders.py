"""Which file of a data folder plays which role."""

import collections
import os
from collections.abc import Mapping
from pathlib import Path

from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading import catalogue

ROLES = (
    "interactions",
    "train",
    "valid",
    "test",
    "kg",
    "links",
    "items",
    "users",
    "social",
    "names",
)
_FORMATS = {"tsv", "csv", "txt", "dat", "parquet", "pq", "jsonl", "ndjson", "nt"}
_ATOMIC = {
    "inter": "interactions",
    "kg": "kg",
    "link": "links",
    "item": "items",
    "user": "users",
    "net": "social",
}
_STEMS = {role: role for role in ROLES} | {"validation": "valid", "val": "valid", "dev": "valid"}
# Only for a folder with nothing to train on under a role's own name.
_EXPORTS = {
    "ratings": "interactions",
    "transactions": "interactions",
    "movies": "items",
    "products": "items",
}


def gather(
    data: str | os.PathLike[str] | None, given: Mapping[str, object], notes: list[str]
) -> dict[str, object]:
    """The source of each role. A role that is given replaces the folder's."""
    given = {role: source for role, source in given.items() if source is not None}
    found = {} if data is None else _files(_folder(data), notes)
    sources: dict[str, object] = {}
    for role, paths in found.items():
        if role in given or (role in ROLES[:2] and given.keys() & ROLES[:2]):
            continue
        if len(paths) > 1:
            names = " and ".join(path.name for path in paths)
            raise InputError(f"{data} has {names}. Keep one, or choose one with --{role}.")
        sources[role] = paths[0]
    sources |= given
    if "interactions" in sources and "train" in sources:
        raise InputError("There are both interactions and train. Give one: they play one role.")
    if not sources.keys() & {"interactions", "train", "kg"}:
        raise InputError(
            f"There is nothing to train on{f' in {data}' if data else ''}. Give --interactions or "
            "--kg, or a --data folder with a file such as interactions.csv, train.tsv or kg.tsv."
        )
    return sources


def _folder(data: str | os.PathLike[str]) -> Path:
    if not isinstance(data, str | os.PathLike) or Path(data).is_file():
        raise InputError("--data takes a folder. Give a single table as --interactions or --kg.")
    if (path := Path(data).expanduser()).is_dir():
        return path
    if (name := str(data).lower()) in catalogue.CATALOGUE:
        return catalogue.fetch(name)
    hint = did_you_mean(name, catalogue.CATALOGUE) or f"It has {', '.join(catalogue.CATALOGUE)}."
    raise InputError(f"{data} is not a folder, nor a name in the catalogue. {hint}")


def _files(folder: Path, notes: list[str]) -> dict[str, list[Path]]:
    paths = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    trainable = {_role(path, _STEMS) for path in paths} & {"interactions", "train", "kg"}
    found = collections.defaultdict(list)
    for path in paths:
        found[_role(path, _STEMS if trainable else _STEMS | _EXPORTS)].append(path)
    if others := found.pop("", None):
        notes.append(f"Files with no role, not read: {', '.join(p.name for p in others[:10])}.")
    return dict(found)


def _role(path: Path, stems: Mapping[str, str]) -> str:
    stem, _, suffix = path.name.lower().removesuffix(".gz").rpartition(".")
    if suffix == "inter" and (part := stems.get(stem.rpartition(".")[2])) in ROLES[1:4]:
        return str(part)
    return stems.get(stem, "") if suffix in _FORMATS else _ATOMIC.get(suffix, "")
