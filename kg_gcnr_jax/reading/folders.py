"""Which file of a data folder plays which role."""

import collections
import os
import re
from collections.abc import Mapping
from pathlib import Path

from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading import catalogue
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.sources import File, Source

_PARTS = ("train", "valid", "test")
ROLES = ("interactions", *_PARTS, "kg", "links", "items", "users", "social", "names", "entities")
_TO_TRAIN_ON = {"interactions", "train", "kg"}
_ONE_ROLE = {"interactions", "train"}
_JOINED = ("kg", "items", "users", "names", "entities")  # Several files of these roles add up.
_ATOMIC = {
    "inter": "interactions",
    "kg": "kg",
    "link": "links",
    "item": "items",
    "user": "users",
    "net": "social",
}
# Patterns of stems. Those of exports count only while the folder has nothing to train on.
_OWN_NAMES = {role: role for role in ROLES} | {
    "validation|val|dev": "valid",
    "kg_final": "kg",
    "relations?[-_.]names": "names",
    "items?[-_.](vectors|embeddings)": "items",
    "entit(y|ies)[-_.](vectors|embeddings)": "entities",
}
_SHOP_EXPORTS = {"ratings|transactions|u": "interactions", "movies|products|tags": "items"}
_GRAPH_EXPORTS = {
    r"(.*[-_.])?(edges|relationships|triples)": "kg",
    r"(.*[-_.])?nodes": "entities",
    **{f"{part}2id": part for part in _PARTS},
}
# Beside a file of the same role, these are more likely what it was made from.
_ORIGINALS = ("", "zip", "json", *sources.WORKBOOKS)


def gather(
    data: str | os.PathLike[str] | None,
    given: Mapping[str, Source],
    max_gigabytes: float,
    notes: list[str],
) -> dict[str, Source]:
    """The source of each role. A role that is given replaces the folder's."""
    given = {role: source for role, source in given.items() if source is not None}
    found = {} if data is None else _files_by_role(_folder(data, max_gigabytes), notes)
    replaced = set(given) | (_ONE_ROLE if given.keys() & _ONE_ROLE else set())
    chosen = {
        role: _one_source(files, role, data)
        for role, files in found.items()
        if role not in replaced
    }
    chosen |= given
    if chosen.keys() >= _ONE_ROLE:
        raise InputError("There are both interactions and train. Give one: they play one role.")
    if not chosen.keys() & _TO_TRAIN_ON:
        raise InputError(
            f"There is nothing to train on{f' in {data}' if data else ''}. Give --interactions or "
            "--kg, or a --data folder with a file such as interactions.csv, train.tsv or kg.tsv."
        )
    return chosen


def _folder(data: str | os.PathLike[str], max_gigabytes: float) -> File:
    is_path = isinstance(data, str | os.PathLike)
    folder = sources.as_folder(Path(data).expanduser(), max_gigabytes) if is_path else None
    if folder is not None and folder.is_dir():
        return folder
    if folder is None or folder.is_file():
        raise InputError("--data takes a folder. Give a single table as --interactions or --kg.")
    if (name := str(data).lower()) in catalogue.CATALOGUE:
        return catalogue.fetch(name)
    hint = did_you_mean(name, catalogue.CATALOGUE) or f"It has {', '.join(catalogue.CATALOGUE)}."
    raise InputError(f"{data} is not a folder, nor a name in the catalogue. {hint}")


def _one_source(files: list[File], role: str, data: object) -> Source:
    stems = {sources.split_name(file)[0] for file in files}
    if len(files) > 1 and (role not in _JOINED or len(stems) < len(files)):
        names = " and ".join(file.name for file in files)
        raise InputError(f"{data} has {names}. Keep one, or choose one with --{role}.")
    return files


def _files_by_role(folder: File, notes: list[str]) -> dict[str, list[File]]:
    with sources.reading_of(folder):
        files = sources.entries(folder)
    found = _grouped(files, _OWN_NAMES)
    if not found.keys() & _TO_TRAIN_ON:
        found = _grouped(files, _OWN_NAMES | _SHOP_EXPORTS)
    if not found.keys() & {*_TO_TRAIN_ON, "items"}:
        found = _grouped(files, _OWN_NAMES | _GRAPH_EXPORTS, of_other_rdf="kg")
    by_role = {role: _without_originals(own) for role, own in found.items() if role}
    read = {file.name for own in by_role.values() for file in own}
    if others := [file.name for file in files if file.name not in read and not file.is_dir()]:
        notes.append(f"Files with no role, not read: {', '.join(others[:10])}.")
    return by_role


def _grouped(
    files: list[File], patterns: Mapping[str, str], of_other_rdf: str = ""
) -> dict[str, list[File]]:
    by_role = collections.defaultdict(list)
    for file in files:
        is_rdf = sources.split_name(file)[1] in set(sources.RDF) - {"xml"}
        by_role[_role(file, patterns) or (of_other_rdf if is_rdf else "")].append(file)
    return by_role


def _without_originals(files: list[File]) -> list[File]:
    derived = [file for file in files if sources.split_name(file)[1] not in _ORIGINALS]
    stems = {sources.split_name(file)[0] for file in derived}
    others = [file for file in files if file.name.lower().partition(".")[0] not in stems]
    return [file for file in files if file in derived or file in others]


def _role(file: File, patterns: Mapping[str, str]) -> str:
    stem, suffix = sources.split_name(file)
    if suffix == "inter" and (part := _by_stem(stem.rpartition(".")[2], patterns)) in _PARTS:
        return part
    if suffix in _ATOMIC:
        return _ATOMIC[suffix]
    if suffix == "zip":  # As in ratings.csv.zip.
        return _by_stem(Path(stem).stem, patterns)
    is_table = suffix in sources.TABLE_SUFFIXES or (file.is_dir() and not suffix)
    return _by_stem(stem, patterns) if is_table else ""


def _by_stem(stem: str, patterns: Mapping[str, str]) -> str:
    return next((role for pattern, role in patterns.items() if re.fullmatch(pattern, stem)), "")
