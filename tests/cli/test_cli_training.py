"""`train` and `demo`."""

import shlex

from command_line import contents, refusal, succeed, write_tsv
from planted import SMALL, film_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.config import flatten
from kg_gcnr_jax.reading.demo import EXAMPLE_HISTORIES


def test_train_gives_the_librarys_model_and_a_command_that_works(films, tmp_path):
    (data := tmp_path / "data").mkdir()
    run, tables = tmp_path / "my films", film_tables()
    users = write_tsv(tmp_path / "people.tsv", **tables.pop("users"))
    for role, columns in tables.items():
        write_tsv(data / f"{role}.tsv", **columns)
    overrides = [f"--config.{key}={value}" for key, value in flatten(SMALL)]
    result = succeed("train", "--data", data, "--users", users, "--workdir", run, *overrides)
    where, suggestion = result.out.splitlines()
    assert str(run) in where
    assert "The graph reaches" in result.err
    assert kg.load(run).recommend("u1").columns == films.recommend("u1").columns
    assert "Film" in succeed(*shlex.split(suggestion)[1:]).out


def test_train_passes_on_the_budget_the_seed_and_the_reading_options(monkeypatch, facts, tmp_path):
    passed = {}

    def train(dataset, config, **keywords):
        passed.update(keywords, users=dataset.users.ids, config=config)
        return facts

    monkeypatch.setattr(kg, "train", train, raising=False)
    rows = write_tsv(tmp_path / "rows.tsv", who=["a", "b"], user=["x", "y"], item=["1", "1"])
    words = ("--minutes", 2, "--seed", 3, "--config.data.user_column", "who")
    result = succeed("train", "--interactions", rows, "--workdir", tmp_path / "run", *words)
    assert (passed["config"].minutes, passed["config"].seed, passed["users"]) == (2, 3, ["a", "b"])
    assert isinstance(passed["started"], float)
    assert "kg-gcnr complete" in result.out


def test_on_a_finished_run_only_the_same_command_succeeds(films_run, tmp_path):
    before, tables = contents(films_run), film_tables()
    words = ["train", "--workdir", films_run, *(f"--config.{k}={v}" for k, v in flatten(SMALL))]

    def files(**changed):
        written = {r: write_tsv(tmp_path / f"{r}.tsv", **t) for r, t in (tables | changed).items()}
        return [word for role, path in written.items() for word in (f"--{role}", path)]

    assert "finished" in succeed(*words, *files()).out
    assert refusal(*words, *files(), "--seed", 1)[1].strip() == "seed was 0 and is 1"
    fewer = {name: column[:-1] for name, column in tables["interactions"].items()}
    assert "the data's" in refusal(*words, *files(interactions=fewer))[1]
    retitled = tables["items"] | {"title": tables["items"]["title"][::-1]}
    assert "the data's names" in refusal(*words, *files(items=retitled))[1]
    assert contents(films_run) == before


def test_the_demo_explains_its_answers_and_reuses_its_model(tmp_path):
    first = succeed("demo", "--workdir", tmp_path)
    assert "simulated" in first.out.splitlines()[0]
    assert all(" and ".join(history) in first.out for history in EXAMPLE_HISTORIES)
    assert "who liked Alien" in first.out
    assert "simulated-" not in first.out
    before = contents(tmp_path)
    assert succeed("demo", "--workdir", tmp_path).out == first.out
    assert contents(tmp_path) == before


def test_the_demo_refuses_another_model(films_run):
    assert "another model" in refusal("demo", "--workdir", films_run)[-2]
