"""The errors that mean "fix the input" and "run it again", and the wording that goes with them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A fault in the user's files, ids, flags or config. The message names the way out."""


class LearnedRows(InputError):
    """Rows were to be scored that the model has learned from."""

    @property
    def cause(self) -> str:
        return str(self).partition("\n")[0]


class Unfinished(KeyboardInterrupt):
    """SIGTERM or Ctrl-C stopped training. The same call goes on from the checkpoint."""


def did_you_mean(wrong: str, known: Iterable[str], most: int = 3) -> str:
    """A sentence with the nearest right names, or nothing when none is near.

    >>> did_you_mean("minuts", ["seed", "minutes"])
    'Did you mean minutes?'
    """
    near = difflib.get_close_matches(wrong, list(known), n=most)
    return f"Did you mean {' or '.join(near)}?" if near else ""
