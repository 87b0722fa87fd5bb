"""From a command's words to its values, with a two-line message for each fault."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from absl import flags

from kg_gcnr_jax.cli.values import PARSERS
from kg_gcnr_jax.errors import InputError, did_you_mean

Given = SimpleNamespace  # A value for each flag, `run` where the command takes one, and `started`.


@dataclasses.dataclass(frozen=True)
class Flag:
    name: str
    value: str  # A key of PARSERS; empty for a switch.
    help: str
    default: int | None = None
    required: bool = False
    repeats: bool = False

    @property
    def spelling(self) -> str:
        return f"--{self.name} {self.value}".strip()


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    action: Callable[[Given], None]
    summary: str
    flags: tuple[Flag, ...]
    runs: int = 1  # How many finished runs it takes.
    one_of: tuple[tuple[str, ...], ...] = ()  # Flags from exactly one group must be given.
    note: str = ""

    @property
    def flag_names(self) -> list[str]:
        return [flag.name for flag in self.flags]

    @property
    def choice(self) -> str:
        groups = (" / ".join(f"--{name}" for name in group) for group in self.one_of)
        return f"Give {', or '.join(groups)}." if self.one_of else ""


def parse(command: Command, words: Sequence[str], commands: Iterable[Command]) -> Given:
    """The other `commands` are for telling where a stray flag belongs."""
    try:
        return _parse(command, words)
    except flags.UnrecognizedFlagError as error:
        hint = _hint(command, error.flagname, commands)
        raise _fault(command, f"{command.name} has no flag --{error.flagname}.", hint) from None
    except (flags.Error, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise _fault(command, f"{error}.") from None


def _parse(command: Command, words: Sequence[str]) -> Given:
    values, overriding = _define(command), flags.FlagValues()
    if configurable := "config" in command.flag_names:
        from kg_gcnr_jax.cli import overrides  # ml_collections would double the time of --help.

        words = overrides.join_values(words)
    # Two passes, since the config says which overrides exist.
    rest = _read(command, values, words, known_only=True)
    given = Given(**{name.replace("-", "_"): values[name].value for name in values})
    if given.help:
        return given
    if configurable:
        given.config = overrides.define(given.config, rest, overriding)
    given.runs = _runs(command, _read(command, overriding, rest, known_only=False))
    given.run = next(iter(given.runs), None)
    _check_presence(command, values)
    return given


def _define(command: Command) -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_bool("help", False, "Shows the help.", flag_values=values, short_name="h")
    for flag in command.flags:
        kind: Any = flags.MultiFlag if flag.repeats else flags.Flag
        parser, is_switch = PARSERS[flag.value], not flag.value
        values[flag.name] = kind(parser, None, flag.name, flag.default, "", boolean=is_switch)
    return values


def _read(
    command: Command, values: flags.FlagValues, words: Sequence[str], known_only: bool
) -> list[str]:
    try:
        return values([command.name, *words], known_only)[1:]
    except flags.IllegalFlagValueError as error:  # absl would quote Python's own message.
        name, value = re.findall(r"flag --(.*?)=(.*?): ", str(error), re.DOTALL)[0]
        wanted = values[name].parser.syntactic_help or "true or false"
        raise _fault(command, f"--{name} takes {wanted}, not {value!r}.") from None


def _runs(command: Command, loose: list[str]) -> list[str]:
    if stray := loose[command.runs :]:
        hint = "Give each value its own flag, and quote one that has spaces."
        raise _fault(command, f"{command.name} did not expect {stray[0]!r}.", hint)
    if sum(map(bool, loose)) < command.runs:
        runs = " ".join(["RUN"] * command.runs)
        raise _fault(
            command,
            f"{command.name} needs {runs}, the --workdir of a finished run.",
        )
    return loose


def _check_presence(command: Command, values: flags.FlagValues) -> None:
    for flag in command.flags:
        held = values[flag.name]
        if flag.required and not held.present:
            raise _fault(command, f"{command.name} needs {flag.spelling}.", flag.help)
        # absl would keep the last, and silently drop a file or an id.
        if held.present > 1 and isinstance(held.value, str):
            raise _fault(command, f"--{flag.name} is given more than once.", "Give it once.")
    used = ([n for n in group if values[n].value not in (None, False)] for group in command.one_of)
    chosen = [f"--{names[0]}" for names in used if names]
    if len(chosen) > 1:
        raise _fault(command, f"{' and '.join(chosen)} do not go together.", command.choice)
    if command.one_of and not chosen:
        raise _fault(command, f"{command.name} has nothing to work on.", command.choice)


def _hint(command: Command, name: str, commands: Iterable[Command]) -> str:
    stem = name.partition(".")[0]
    near = did_you_mean(stem, [*command.flag_names, "help"], 1).replace("mean ", "mean --")
    owners = [other.name for other in commands if stem in other.flag_names]
    return f"It is a flag of {', '.join(owners)}. {near}".strip() if owners else near


def _fault(command: Command, cause: str, way_out: str = "") -> InputError:
    return InputError(f"{cause}\n{way_out or f'See kg-gcnr {command.name} --help.'}")
