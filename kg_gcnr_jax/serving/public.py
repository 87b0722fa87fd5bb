"""What a client is told. It names no other user, and no flag of the command line."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.explaining.wording import without_others
from kg_gcnr_jax.inference.lookup import UnknownId

SHOWN_FAULTS = 3
_NEAR_USERS = re.compile(r"(?<=\.) For .*", re.DOTALL)
_ASIDE_WITH_FLAG = re.compile(r" \([^()]*--config[^()]*\)")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+")
_OF_COMMAND_LINE = re.compile(r"--config\.|kg-gcnr |\bdata\.\w+")
_FLAG = re.compile(r"(?<= )--(?=[a-z])")


def reply(rows: list[dict[str, Any]], notes: Iterable[str], dataset: Dataset) -> bytes:
    body: dict[str, Any] = {"answers": rows, "notes": list(map(note, notes))}
    if rows and "paths" in rows[0]:
        for row in rows:
            row["paths"] = [without_others(steps, dataset) for steps in row["paths"]]
        steps = (step for row in rows for path in row["paths"] for step in path)
        body["names"] = _names({key for step in steps for key in step[::2]}, dataset)
    return json.dumps(body, allow_nan=False).encode()


def note(text: str) -> str:
    return _without_flags(_NEAR_USERS.sub("", text) if "unknown user id" in text else text)


def message(error: InputError) -> str:
    if isinstance(error, UnknownId) and error.kind == "user":
        return f"{error.cause} Ask without user, or post their first interaction to /events."
    return _without_flags(str(error))


def faults(errors: Sequence[Mapping[str, Any]], fields: Iterable[str]) -> str:
    """Pydantic's errors in a few sentences, one for a field. They quote none of the input."""
    by_field: dict[str, Mapping[str, Any]] = {}
    # A field that takes several types has a fault for each. The deepest is of the one meant.
    for error in sorted(errors, key=lambda e: (e["type"].endswith("_type"), -len(e["loc"]))):
        by_field.setdefault(str(error["loc"][1:2]), error)
    return " ".join(_fault(error, fields) for error in list(by_field.values())[:SHOWN_FAULTS])


def _fault(error: Mapping[str, Any], fields: Iterable[str]) -> str:
    field, *inner = error["loc"][1:] or ["The body"]
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {field}."
    if error["type"] == "extra_forbidden":
        return f"There is no field {field[:100]}. The fields are: {', '.join(fields)}."
    if error["type"] == "value_error":
        return f"{error['ctx']['error']}."
    return f"{field}{''.join(f'[{n}]' for n in inner if isinstance(n, int))}: {error['msg']}."


def _without_flags(text: str) -> str:
    """Advice that only a command can follow is left out, and a flag is called by its field."""
    first, *later = _SENTENCE_END.split(_ASIDE_WITH_FLAG.sub("", text))
    kept = [first, *(sentence for sentence in later if not _OF_COMMAND_LINE.search(sentence))]
    return _FLAG.sub("", " ".join(kept))


def _names(keys: Iterable[str], dataset: Dataset) -> dict[str, str]:
    nodes = (key.split(":", 1) for key in sorted(keys) if not key.startswith("user:"))
    rows = {f"{kind}:{id_}": int(dataset.vocabulary(kind).rows([id_])[0]) for kind, id_ in nodes}
    return {key: dataset.names[row] for key, row in rows.items() if row in dataset.names}
