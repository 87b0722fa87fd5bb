"""Runs the commands of a recipe in docs/recipes.md, or of the tutorial, on a small config."""

import contextlib
import re
import subprocess
from pathlib import Path

from command_line import succeed
from planted import SMALL

from kg_gcnr_jax.config import flatten

ROOT = Path(__file__).parents[2]
# The shell expands the words, and the commands run in this process, which has JAX loaded.
_ECHO = """kg-gcnr() { printf '%s\\t' "$@"; echo; }\n"""


def blocks(title, language, page="recipes.md"):
    section = (
        (ROOT / "docs" / page)
        .read_text(encoding="utf-8")
        .split(f"## {title}\n")[1]
        .split("\n## ")[0]
    )
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def run_recipe(title, folder, changes=(), page="recipes.md"):
    """What each command printed."""
    script = _ECHO + "".join(blocks(title, "sh", page))
    echoed = subprocess.run(
        ["bash", "-euc", script], cwd=folder, capture_output=True, text=True, check=True
    )
    small = [f"--config.{key}={value}" for key, value in [*flatten(SMALL), *dict(changes).items()]]
    commands = [line.split("\t")[:-1] for line in echoed.stdout.splitlines()]
    with contextlib.chdir(folder):
        return [
            succeed(*words, *([*small, "--minutes=0"] if words[0] == "train" else []))
            for words in commands
        ]


def write_csv(path, table):
    rows = [table, *zip(*table.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
