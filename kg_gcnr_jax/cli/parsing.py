"""From a command's words to its values, with a two-line message for each fault."""

import argparse
import dataclasses
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from absl.flags import argparse_flags

from kg_gcnr_jax.cli.flag_types import TYPES, override_type
from kg_gcnr_jax.cli.printing import show
from kg_gcnr_jax.errors import InputError, did_you_mean

Given = argparse.Namespace  # A value for each flag, and `runs`, `run`, `options` and `started`.
_ABOUT_LATER_FILES = "--config.data.KEY=VALUE says how a file is written, as for train."


@dataclasses.dataclass(frozen=True)
class Flag:
    name: str
    value: str  # A key of TYPES; empty for a switch.
    help: str
    default: float | None = None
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
    one_of: tuple[tuple[str, ...], ...] = ()  # Of these flags, some of one group must be given.
    note: str = ""

    @property
    def reads_later_files(self) -> bool:
        """Whether it reads files by a run's rules, which `--config.data.KEY` may then change."""
        reading = [flag for flag in self.flags if flag.value in ("FILE", "FILES")]
        return bool(self.runs) and any(flag.name != "output" for flag in reading)

    @property
    def choice(self) -> str:
        groups = (" / ".join(f"--{name}" for name in group) for group in self.one_of)
        return f"Give {', or '.join(groups)}." if self.one_of else ""


class _Parser(argparse_flags.ArgumentParser):
    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog=prog, allow_abbrev=False, exit_on_error=False, **options)

    def read(self, words: Sequence[str]) -> tuple[Given, list[str]]:
        try:
            return self.parse_known_args(list(words))
        except argparse.ArgumentError as fault:
            self.error(f"{fault.argument_name} {fault.message}.")

    def error(self, message: str, way_out: str = "") -> NoReturn:
        raise InputError(f"{message}\n{way_out or f'See {self.prog} --help.'}")

    def print_help(self, file: Any = None) -> None:
        show(self.format_help().rstrip())


class _StoreOnce(argparse.Action):
    """argparse would keep the last value, and silently drop a file or an id."""

    def __call__(self, parser: Any, given: Given, value: Any, flag: str | None = None) -> None:
        if isinstance(getattr(given, self.dest), str):
            parser.error(f"{flag} is given more than once.", "Give it once.")
        setattr(given, self.dest, value)


def parse(command: Command, words: Sequence[str], commands: Collection[Command]) -> Given:
    """The other `commands` are for telling where a stray flag belongs."""
    parser = _parser_of(command)
    given, rest = parser.read(_with_files_flagged(_with_values_joined(words, command), command))
    if "config" in given:
        rest = _apply_overrides(given, rest, parser.prog)
    given.options = {}
    if command.reads_later_files and any(word.startswith("--config.data.") for word in rest):
        rest = _take_reading_options(given, rest, parser.prog)
    if stray := next((word for word in rest if word.startswith("-")), None):
        name = stray.lstrip("-").partition("=")[0]
        parser.error(f"{command.name} has no flag --{name}.", _hint(command, name, commands))
    given.runs, given.run = rest, next(iter(rest), None)
    _check_runs(command, rest, parser)
    _check_presence(command, given, parser)
    return given


def _parser_of(command: Command) -> _Parser:
    required = [flag.spelling for flag in command.flags if flag.required]
    about_runs = "RUN is the --workdir of a finished run." if command.runs else ""
    about_files = _ABOUT_LATER_FILES if command.reads_later_files else ""
    parser = _Parser(
        f"kg-gcnr {command.name}",
        usage=" ".join(["%(prog)s", *["RUN"] * command.runs, *required, "[FLAGS]"]),
        description=" ".join(
            [command.summary, about_runs, command.note, about_files, command.choice]
        ),
    )
    for flag in command.flags:
        about = flag.help + " Repeatable." * flag.repeats
        about += f" Default: {flag.default}." if flag.default else ""
        options: dict[str, Any] = {"action": "store_true"}
        if flag.value:
            options = {"type": TYPES[flag.value], "metavar": flag.value, "default": flag.default}
            options["action"] = "append" if flag.repeats else _StoreOnce
        parser.add_argument(f"--{flag.name}", help=about, **options)
    return parser


def _with_values_joined(words: Sequence[str], command: Command) -> list[str]:
    """`--user -x` becomes `--user=-x`, since argparse takes no id that starts with a dash."""
    takes_value = {f"--{flag.name}" for flag in command.flags if flag.value}
    joined: list[str] = []
    for word in words:
        before = joined[-1] if joined else ""
        is_override = before.startswith("--config.") and "=" not in before
        if before in takes_value or (is_override and not word.startswith("--")):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _with_files_flagged(words: list[str], command: Command) -> list[str]:
    """A shell turns `--items *.csv` into several words. Once RUN is known, each is a file."""
    takes_files = tuple(f"--{flag.name}=" for flag in command.flags if flag.value == "FILES")
    flagged: list[str] = []
    runs_left = command.runs
    for word in words:
        if not word.startswith("-"):
            if not runs_left and flagged and flagged[-1].startswith(takes_files):
                word = f"{flagged[-1].partition('=')[0]}={word}"
            runs_left = max(runs_left - 1, 0)
        flagged.append(word)
    return flagged


def _take_reading_options(given: Given, words: list[str], prog: str) -> list[str]:
    """Puts each `--config.data.KEY` into `given.options`, and returns the other words."""
    from kg_gcnr_jax.dataset.options import ReadOptions  # Not needed by --help.

    parser = _Parser(prog, argument_default=argparse.SUPPRESS)
    for key, default in dataclasses.asdict(ReadOptions()).items():
        parser.add_argument(f"--config.data.{key}", dest=key, type=override_type(default))
    options, rest = parser.read(words)
    given.options = vars(options)
    for word in rest:
        if word.startswith("--config.data."):
            key = word.removeprefix("--config.data.").partition("=")[0]
            ReadOptions.of(**{key: ""})  # Says that there is none, and which is nearest.
    return rest


def _apply_overrides(given: Given, words: list[str], prog: str) -> list[str]:
    """Makes `given.config` the named config with each `--config.KEY`, and returns other words."""
    from kg_gcnr_jax.config import flatten, get_config, require_key  # Not needed by --help.

    config, parser = get_config(given.config), _Parser(prog, argument_default=argparse.SUPPRESS)
    for key, value in flatten(config):
        alone = {"nargs": "?", "const": True} if isinstance(value, bool) else dict[str, Any]()
        parser.add_argument(f"--config.{key}", dest=key, type=override_type(value), **alone)
        if alone:
            parser.add_argument(f"--noconfig.{key}", dest=key, action="store_false")
    overrides, rest = parser.read(words)
    for word in rest:
        if word.startswith("--config."):
            require_key(config, word.removeprefix("--config.").partition("=")[0])
    given.config = get_config(config, vars(overrides))
    return rest


def _check_runs(command: Command, runs: list[str], parser: _Parser) -> None:
    if stray := runs[command.runs :]:
        hint = "Give each value its own flag, and quote one that has spaces."
        parser.error(f"{command.name} did not expect {stray[0]!r}.", hint)
    if sum(map(bool, runs)) < command.runs:
        wanted = " ".join(["RUN"] * command.runs)
        parser.error(f"{command.name} needs {wanted}, the --workdir of a finished run.")


def _check_presence(command: Command, given: Given, parser: _Parser) -> None:
    def is_given(name: str) -> bool:
        return getattr(given, name.replace("-", "_")) not in (None, False)

    for flag in command.flags:
        if flag.required and not is_given(flag.name):
            parser.error(f"{command.name} needs {flag.spelling}.", flag.help)
    chosen = list(dict.fromkeys(filter(is_given, itertools.chain(*command.one_of))))
    for pair in itertools.combinations(chosen, 2):
        if not any(set(pair) <= set(group) for group in command.one_of):
            first, second = sorted(pair, key=[flag.name for flag in command.flags].index)
            parser.error(f"--{first} and --{second} do not go together.", command.choice)
    if command.one_of and not chosen:
        parser.error(f"{command.name} has nothing to work on.", command.choice)


def _hint(command: Command, name: str, commands: Collection[Command]) -> str:
    stem = name.partition(".")[0]
    near = did_you_mean(f"--{stem}", [f"--{flag.name}" for flag in command.flags], 1)
    owners = [other.name for other in commands if any(flag.name == stem for flag in other.flags)]
    return f"It is a flag of {', '.join(owners)}. {near}".strip() if owners else near
