"""Picks the command, runs it, and turns how it ended into an exit code."""

import gc
import signal
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from kg_gcnr_jax.cli import parsing, printing, process, usage
from kg_gcnr_jax.cli.commands import COMMANDS
from kg_gcnr_jax.errors import InputError, Unfinished, did_you_mean

SUCCESS, INPUT_FAULT = 0, 2
UNFINISHED, RESUMABLE = 75, ("train", "sweep")  # EX_TEMPFAIL: the same command goes on.
INTERRUPTED, PIPE_CLOSED = 130, 141  # What a shell reports for SIGINT and SIGPIPE.


def run() -> NoReturn:
    """The entry point: `main`, with the settings that belong to the whole process."""
    if resumable := any(word in RESUMABLE for word in sys.argv[1:2]):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        process.prepare()
        code = main(sys.argv[1:])
    except KeyboardInterrupt:
        code = UNFINISHED if resumable else INTERRUPTED
    except BrokenPipeError:
        code = PIPE_CLOSED
    process.drop_unwritable_output()
    gc.freeze()  # Spares the exit a search of all that was imported.
    sys.exit(code)


def main(words: Sequence[str]) -> int:
    started = time.monotonic()
    try:
        _dispatch(words, started)
    except InputError as error:
        printing.tell(str(error))
        return INPUT_FAULT
    except Unfinished as stop:
        printing.tell(f"{stop} Run the same command again to go on.")
        return UNFINISHED
    return SUCCESS


def _dispatch(words: Sequence[str], started: float) -> None:
    if not words:
        raise InputError(usage.overview(COMMANDS.values()))
    name, *rest = words
    if name in ("help", "--help", "-h"):
        printing.show(usage.page(_command(rest[0])) if rest else usage.overview(COMMANDS.values()))
        return
    command = _command(name)
    given = parsing.parse(command, rest, COMMANDS.values())
    if given.help:
        printing.show(usage.page(command))
        return
    given.started = started
    command.action(given)


def _command(name: str) -> parsing.Command:
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS, 1) or f"Start with one of: {', '.join(COMMANDS)}."
        raise InputError(f"There is no command {name}.\n{hint}")
    return COMMANDS[name]
