"""How a flag's value is read, by the word that stands for it in the help."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from absl import flags

FlagType = Callable[[str], Any]


def _taking(parse: FlagType, wanted: str) -> FlagType:
    def read(word: str) -> Any:
        try:
            return parse(word)
        except ValueError:
            raise ArgumentTypeError(f"takes {wanted}, not {word!r}") from None

    return read


def _path(word: str) -> str:
    # An unset shell variable leaves an empty word, or lets the next flag take its place.
    if not word or word.startswith("--"):
        raise ValueError(word)
    return os.path.expanduser(word)


def _condition(word: str) -> tuple[str, str]:
    column, _, value = word.partition("=")
    if not (column and value):
        raise ValueError(word)
    return column, value


def _comparison(word: str) -> str:
    if not re.search(r".[=<>].", word):
        raise ValueError(word)
    return word


_PATHS = ("FILE", "FILES", "DIR", "RUN", "NEW_RUN", "NAME_OR_PATH", "LOG", "PATH")
TYPES: dict[str, FlagType] = {
    "ID": str,
    "K": _taking(flags.IntegerParser(lower_bound=1).parse, "a positive integer"),
    "SEED": _taking(flags.IntegerParser(lower_bound=0).parse, "an integer from 0"),
    "MINUTES": _taking(flags.FloatParser(lower_bound=0).parse, "a number from 0"),
    "COLUMN=VALUE": _taking(_condition, "COLUMN=VALUE"),
    "CONDITION": _taking(_comparison, "COLUMN=VALUE, or a comparison by !=, <, <=, > or >="),
    "CONDITION:FACTOR": _taking(_comparison, "COLUMN=VALUE:FACTOR, such as genres=Comedy:2"),
    "SHARE": _taking(flags.FloatParser(lower_bound=0, upper_bound=1).parse, "a number from 0 to 1"),
    "PORT": _taking(flags.IntegerParser(lower_bound=0, upper_bound=65535).parse, "0 to 65535"),
    "ADDRESS": str,
    "WORDS": str,
    **dict.fromkeys(_PATHS, _taking(_path, "a path")),
}


def override_type(default: object) -> FlagType:
    """For `--config.KEY=VALUE`, by the setting's own type."""
    return {
        bool: _taking(flags.BooleanParser().parse, "true or false"),
        int: _taking(int, "an integer"),
        float: _taking(float, "a number"),
    }.get(type(default), str)
