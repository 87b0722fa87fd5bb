"""The commands that ask, or update, a saved model."""

import json

import pytest
from command_line import answer_rows, contents, refusal, succeed, write_tsv

import kg_gcnr_jax as kg
from kg_gcnr_jax.cli.printing import table


@pytest.mark.parametrize(
    ("words", "asked"),
    [
        ("--user u1", {"user": "u1"}),
        ("--history f1 --history f5", {"history": ["f1", "f5"]}),
        ("--attribute job=pilot", {"attributes": {"job": "pilot"}}),
        ("--new-user", {}),
        ("--user u1 --where genre=Horror", {"user": "u1", "where": {"genre": "Horror"}}),
        (
            "--user u1 --history f2 --where genre!=Drama --boost item=f3:9 --new-only --reasons",
            {"user": "u1", "history": ["f2"], "where": "genre!=Drama", "boost": "item=f3:9"}
            | {"new_only": True, "reasons": True},
        ),
        ("--new-user --diversity 1 --novelty .5", {"diversity": 1, "novelty": 0.5}),
    ],
)
def test_recommend_prints_what_the_library_answers(films_run, films, words, asked):
    result = succeed("recommend", films_run, "--k", 3, *words.split())
    assert (result.out, result.err) == (f"{films.recommend(k=3, **asked)}\n", "")


def test_all_writes_a_list_for_every_user(films_run, films, tmp_path):
    rows = answer_rows(tmp_path, "recommend", films_run, "--all", "--k", 1)
    assert list(rows[0]) == ["user", "item", "rank", "score", "name"]
    assert [row["user"] for row in rows] == films.dataset.users.ids


def test_an_unknown_user_is_a_fault_in_a_flag_and_a_note_in_a_file(films_run, tmp_path):
    assert "Did you mean u10" in refusal("recommend", films_run, "--user", "u010")[0]
    queries = write_tsv(tmp_path / "queries.tsv", user=["u1", "u010"])
    result = succeed("recommend", films_run, "--queries", queries, "--k", 1)
    assert [line.split()[0] for line in result.out.splitlines()] == ["user", "u1", "u010"]
    assert "1 unknown user" in result.err


def test_candidates_and_exclusions_narrow_the_list(films_run, tmp_path):
    among = ("--candidates", write_tsv(tmp_path / "among.tsv", item=["f1", "f2", "f3"]))
    closed = ("--exclude", write_tsv(tmp_path / "closed.tsv", item=["f2"]))
    rows = answer_rows(tmp_path, "recommend", films_run, "--new-user", *among, *closed)
    assert {row["item"] for row in rows} == {"f1", "f3"}


def test_reasons_are_printed_and_only_jsonl_gets_the_paths(films_run, tmp_path):
    words = ("recommend", films_run, "--user", "u1", "--k", 1, "--explain")
    _, _, *reasons = succeed(*words).out.splitlines()
    assert succeed(*words, "--output", tmp_path / "one.jsonl").out == ""
    row = json.loads((tmp_path / "one.jsonl").read_text())
    assert reasons == [f"    {reason}" for reason in row["explanation"].split("; ")]
    assert row["paths"][0][0][0] == "user:u1"


def test_printed_reasons_hold_no_control_characters():
    columns = {"name": ["a\nb"], "explanation": ["\x1b[2Jc\nd"], "paths": [[["user:7"]]]}
    assert table(kg.Answers(columns)).splitlines() == ["name", "a b", "     [2Jc d"]


@pytest.mark.parametrize(("end", "id_"), [("head", "person0"), ("tail", "language0")])
def test_complete_asks_for_either_end(facts_run, facts, end, id_):
    result = succeed("complete", facts_run, f"--{end}", id_, "--relation", "speaks")
    assert result.out == f"{facts.complete(relation='speaks', **{end: id_})}\n"


def test_complete_answers_a_file_of_queries_among_candidates(facts_run, tmp_path):
    queries = write_tsv(tmp_path / "q.tsv", head=["person0"], relation=["speaks"], tail=["?"])
    among = write_tsv(tmp_path / "among.tsv", entity=["language3"])
    words = ("--queries", queries, "--candidates", among, "--explain")
    (row,) = answer_rows(tmp_path, "complete", facts_run, *words)
    assert " ".join(row) == "head relation tail answer rank score explanation reason"
    assert (row["tail"], row["answer"], row["rank"]) == ("?", "language3", "1")


def test_a_model_refuses_the_other_job(facts_run):
    assert "Use complete" in refusal("recommend", facts_run, "--all")[0]


def test_score_gives_each_pair_its_probability(films_run, films, tmp_path):
    pairs = write_tsv(tmp_path / "pairs.tsv", user=["u1", "u2"], item=["f2", "f1"])
    rows = answer_rows(tmp_path, "score", films_run, "--pairs", pairs)
    wanted = films.score(pairs)["probability"]
    assert [float(row["probability"]) for row in rows] == pytest.approx(wanted)


def test_similar_prints_what_the_library_answers(films_run, films):
    result = succeed("similar", films_run, "--item", "f1", "--k", 3)
    assert result.out == f"{films.similar('f1', k=3)}\n"


def test_update_saves_a_changed_copy_and_tells_only_what_is_new(films_run, films, tmp_path):
    before, new = contents(films_run), tmp_path / "new"
    rows = write_tsv(tmp_path / "rows.tsv", user=["007"], item=["f1"])
    removals = ("--remove-user", "u1", "--remove-user", "u2", "--remove-item", "f0")
    result = succeed("update", films_run, "--workdir", new, "--interactions", rows, *removals)
    dataset = kg.load(new).dataset
    assert set(dataset.users) ^ set(films.dataset.users) == {"007", "u1", "u2"}
    assert set(dataset.items) ^ set(films.dataset.items) == {"f0"}
    assert {line.split()[0] for line in result.err.splitlines()} == {"Update:"}
    assert contents(films_run) == before


def test_update_refuses_an_occupied_folder_before_reading_anything(films_run):
    lines = refusal("update", "no/such/run", "--workdir", films_run, "--kg", "no/such/file.tsv")
    assert "holds a finished model" in lines[0]
