"""The help pages."""

from collections.abc import Iterable

from kg_gcnr_jax.cli.parsing import Command, Flag


def overview(commands: Iterable[Command]) -> str:
    return _page(
        "COMMAND [FLAGS]",
        "Recommends items, completes facts, and shows the paths behind each answer.\n"
        "`kg-gcnr COMMAND --help` lists a command's flags.",
        {command.name: command.summary for command in commands},
    )


def page(command: Command) -> str:
    required = [flag.spelling for flag in command.flags if flag.required]
    words = [command.name, *["RUN"] * command.runs, *required, "[FLAGS]"]
    about = [command.summary, command.note, command.choice]
    if command.runs:
        about.insert(1, "RUN is the --workdir of a finished run.")
    rows = {flag.spelling: _describe(flag) for flag in command.flags}
    return _page(" ".join(words), "\n".join(filter(None, about)), rows)


def _describe(flag: Flag) -> str:
    default = f" Default: {flag.default}." if flag.default else ""
    return flag.help + default + (" Repeatable." if flag.repeats else "")


def _page(call: str, about: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows))
    lines = [f"  {name:<{width}}  {text}" for name, text in rows.items()]
    return "\n".join([f"Usage: kg-gcnr {call}", "", about, "", *lines])
