"""Help, wrong flags and overrides: all that happens before a model or a table is read."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import call, refusal, succeed

from kg_gcnr_jax.cli import main, parsing, process
from kg_gcnr_jax.cli.commands import COMMANDS

TRAIN = ("train", "--workdir", "unused")


def parse(name, *words):
    return parsing.parse(COMMANDS[name], words, COMMANDS.values())


def python(*words, **streams):
    return subprocess.run([sys.executable, *words], text=True, stderr=subprocess.PIPE, **streams)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_and_the_docs_list_each_flag_of_a_command(name):
    docs = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    section = docs.split(f"\n## {name}\n")[1].split("\n## ")[0]
    assert f"\n  {name} " in succeed("--help").out
    for flag in COMMANDS[name].flags:
        assert flag.spelling in succeed(name, "--help").out
        assert f"--{flag.name}" in section


def test_no_command_is_a_fault_that_lists_the_commands():
    assert refusal() == succeed("--help").out.splitlines()


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (["recomend"], "recommend"),
        ([*TRAIN, "--minuts", "2"], "--minutes"),
        ([*TRAIN, "--config", "wn18"], "wn18rr"),
        ([*TRAIN, "--config.paths.widht=8"], "paths.width"),
        ([*TRAIN, "--config.like_threshold", "4"], "data.like_threshold"),
        (["update", "run", "--remove_user", "1"], "--remove-user"),
    ],
)
def test_a_misspelling_gets_two_lines_and_the_nearest_name(words, nearest):
    assert refusal(*words)[1:] == [f"Did you mean {nearest}?"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("recommend run --all --minutes 2", "a flag of train"),
        ("recommend run --all --config.seed=1", "a flag of train"),
        ("recommend --all", "needs RUN"),
        ("recommend run", "--queries"),
        ("recommend run --all --history 1", "--all and --history do not go together"),
        ("recommend run --history 1 2", "did not expect '2'"),
        ("recommend run --user 1 --user 2", "more than once"),
        ("recommend run --all --k 0", "--k takes a positive integer"),
        ("recommend run --all --where Comedy", "COLUMN=VALUE"),
        ("recommend run --attribute job=A --attribute job=B", "job twice"),
        ("recommend run --user 1 --attribute job=A", "--user and --attribute do not go together"),
        ("recommend run --user 1 --diversity 2", "from 0 to 1"),
        ("recommend run --attribute job=A --attribute job=B", "job twice"),
        ("recommend run --user", "--user"),
        ("recommend run --all --output answers.xlsx", "names no format"),
        ("score run --pairs pairs.tsv --output no/such/answers.tsv", "no folder"),
        ("similar no/such/run --item 1", "no finished model"),
        ("score run", "--pairs"),
        ("update run --workdir new", "--interactions"),
        ("train --data films", "--workdir"),
        ("train --workdir= --data films", "takes a path"),
        ("train --workdir --data=films", "takes a path"),
        ("train --workdir run --config.paths.width=wide", "takes an integer"),
        ("train --workdir run --config.paths.width=0", "above 0"),
        (
            "train --workdir run --config.data.user_column --seed 1",
            "user_column expected one argument",
        ),
        ("train --workdir run --noconfig.mix.enabled=1", "--noconfig.mix.enabled ignored"),
    ],
)
def test_a_wrong_call_is_refused_in_two_lines_at_most(words, message):
    lines = refusal(*words.split())
    assert message in "\n".join(lines)
    assert len(lines) <= 2


def test_ids_arrive_exactly_as_typed():
    ids = ["007", "Good, Bad", " a b ", "-1", "--help", "~", "None", "a=b"]
    given = parse("recommend", "run", *(word for id_ in ids for word in ("--history", id_)))
    assert given.history == ids


def test_overrides_apply_to_the_named_config_in_any_form_and_order():
    words = (
        "--config.paths.width 8 --config demo --workdir run --config.paths.learning_rate=1 "
        "--config.mix.enabled false --noconfig.embedding.transformer "
        "--config.data.like_threshold -1 --config.data.item_column=007"
    )
    config = parse("train", *words.split()).config
    assert (config.paths.nodes, config.paths.width, config.paths.learning_rate) == (128, 8, 1.0)
    assert (config.mix.enabled, config.embedding.transformer) == (False, False)
    assert (config.data.like_threshold, config.data.item_column) == (-1.0, "007")


def test_a_config_can_be_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def get_config():\n    return {'seed': 7}\n")
    assert parse(*TRAIN, "--config", str(tmp_path / "mine.py")).config.seed == 7


def test_a_message_cannot_steer_the_terminal():
    assert "\x1b" not in call("\x1b[2J").err


@pytest.mark.parametrize("words", [["train", "--help"], [*TRAIN, "--config.sed=1"]])
def test_help_and_a_wrong_flag_import_no_jax(words):
    lines = python("-X", "importtime", "-m", "kg_gcnr_jax", *words).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "absl.flags" in imported
    assert not imported & {"jax", "numpy", "pyarrow"}


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = python("-m", "kg_gcnr_jax", "--help", stdout=closed)
    assert (result.returncode, result.stderr) == (141, "")


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    def interrupted(words):
        raise KeyboardInterrupt

    monkeypatch.setattr(process, "prepare", lambda: None)
    monkeypatch.setattr(main.app, "run", lambda run, **_: sys.exit(run([])))
    monkeypatch.setattr(main, "main", interrupted)
    with pytest.raises(SystemExit, match="130"):
        main.run()
    assert capsys.readouterr() == ("", "")


def test_a_role_takes_several_files_by_flags_or_from_the_shell():
    given = parse(*TRAIN, "--items", "a.csv", "b.csv", "--seed", "1", "--items", "c.csv")
    assert given.items == ["a.csv", "b.csv", "c.csv"]
    given = parse("update", "--items", "a.csv", "run", "--workdir", "new")
    assert (given.items, given.run) == (["a.csv"], "run")


def test_a_command_that_reads_later_files_takes_reading_options():
    given = parse("evaluate", "run", "--test", "a.csv", "--config.data.date_order", "day-first")
    assert given.options == {"date_order": "day-first"}
    assert "date_order?" in refusal("evaluate", "run", "--config.data.date_ordr=day-first")[0]
