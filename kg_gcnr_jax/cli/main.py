"""Picks the command, runs it, and turns how it ended into an exit code."""

import gc
import signal
import time
from collections.abc import Sequence

from absl import app, flags

from kg_gcnr_jax.cli import parsing, printing, process
from kg_gcnr_jax.cli.commands import COMMANDS, overview
from kg_gcnr_jax.errors import InputError, Unfinished, did_you_mean

SUCCESS, INPUT_FAULT = 0, 2
UNFINISHED, RESUMABLE = 75, ("train", "sweep")  # EX_TEMPFAIL: the same command goes on.
INTERRUPTED, PIPE_CLOSED = 130, 141  # What a shell reports for SIGINT and SIGPIPE.


def run() -> None:
    """The entry point."""
    app.run(_as_process, flags_parser=_command_words)


def _command_words(argv: list[str]) -> list[str]:
    """Each command parses its own flags, absl's among them."""
    flags.FLAGS.mark_as_parsed()
    return argv[1:]


def _as_process(words: list[str]) -> int:
    """`main`, with the settings that belong to the whole process."""
    if resumable := any(word in RESUMABLE for word in words[:1]):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        process.prepare()
        code = main(words)
    except KeyboardInterrupt:
        code = UNFINISHED if resumable else INTERRUPTED
    except BrokenPipeError:
        code = PIPE_CLOSED
    process.drop_unwritable_output()
    gc.freeze()  # Spares the exit a search of all that was imported.
    return code


def main(words: Sequence[str]) -> int:
    try:
        _dispatch(words, time.monotonic())
    except SystemExit as help_shown:
        return int(help_shown.code or SUCCESS)
    except InputError as error:
        printing.tell(str(error))
        return INPUT_FAULT
    except Unfinished as stop:
        printing.tell(f"{stop} Run the same command again to go on.")
        return UNFINISHED
    return SUCCESS


def _dispatch(words: Sequence[str], started: float) -> None:
    if not words:
        raise InputError(overview())
    name, *rest = words
    if name in ("help", "--help", "-h"):
        if not rest:
            printing.show(overview())
            return
        name, rest = rest[0], ["--help"]
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS, 1) or f"Start with one of: {', '.join(COMMANDS)}."
        raise InputError(f"There is no command {name}.\n{hint}")
    given = parsing.parse(COMMANDS[name], rest, COMMANDS.values())
    given.started = started
    COMMANDS[name].action(given)
