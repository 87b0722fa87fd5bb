"""What is exported gives the model's own answers, without the package."""

import dataclasses
import json
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pyarrow.parquet
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.inference import exporting

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_THE_PACKAGE = """
import sys
sys.modules["kg_gcnr_jax"] = sys.modules["flax"] = sys.modules["jraph"] = None
import jax, numpy as np
scorer = jax.export.deserialize(bytearray(open("scorer.jaxexport", "rb").read()))
scores = scorer.call(*np.load("fixed.npz").values(), *np.load("example.npz").values())
print(np.asarray(scores).tolist())
"""


def vectors(path):
    ids, rows = pyarrow.parquet.read_table(path).to_pydict().values()
    return dict(zip(ids, np.array(rows, np.float32), strict=True))


def assert_scores_are_the_answers(scores, model, asked, answers, by, column):
    assert len(answers) > len(asked)
    for row in answers:
        place = asked.index(row[by]), model.candidates.index(row[column])
        assert scores[place] == pytest.approx(row["score"], abs=1e-3)


@pytest.fixture(scope="module")
def exported(films, tmp_path_factory):
    """Its split counts as given, so that it answers on the graph that it is scored on."""
    model = dataclasses.replace(films, dataset=dataclasses.replace(films.dataset, given_split=True))
    folder = tmp_path_factory.mktemp("export")
    return model, folder, model.export(folder)


def test_the_stated_accuracy_is_that_of_an_exact_index(exported):
    model, folder, description = exported
    users, items = vectors(folder / "users.parquet"), vectors(folder / "items.parquet")
    dataset, recalls = model.dataset, []
    seen, test = dataset.train + dataset.valid, dataset.test
    for row in np.unique(test.heads):
        has, wants = ({dataset.node(t) for t in e.tails[e.heads == row]} for e in (seen, test))
        order = sorted(items, key=lambda item: -items[item] @ users[dataset.users.id(row)])
        top = [("item", item) for item in order if ("item", item) not in has][:10]
        recalls.append(len(wants.intersection(top)) / len(wants))
    assert description["accuracy"]["recall@10"] == pytest.approx(np.mean(recalls))
    first = users[description["scorer"]["example_queries"][0]]
    nearest = sorted(items, key=lambda item: -items[item] @ first)[:10]
    assert description["vectors"]["example_answers"][0] == nearest
    assert json.loads((folder / "export.json").read_text()) == description


def test_query_vectors_do_not_depend_on_how_they_are_batched(exported, monkeypatch):
    model, folder, _ = exported
    monkeypatch.setattr(exporting, "QUERIES_AT_ONCE", 2)
    written, users = vectors(folder / "users.parquet"), ["u7", "u199", "u0"]
    found = exporting.query_vectors(model, users)
    np.testing.assert_allclose(found, [written[user] for user in users], atol=1e-4)


def test_the_scorer_runs_without_the_package(exported):
    model, folder, description = exported
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE]
    scores = np.array(json.loads(subprocess.check_output(command, cwd=folder)))
    users = description["scorer"]["example_queries"]
    assert json.loads((folder / "candidates.json").read_text()) == model.candidates
    answers = model.recommend(users=users, k=120)
    assert_scores_are_the_answers(scores, model, users, answers, "user", "item")


def test_a_completion_model_exports_entities_and_a_scorer_for_any_number_of_queries(
    facts, tmp_path
):
    description = facts.export(tmp_path / "out")
    assert list(vectors(tmp_path / "out" / "entities.parquet")) == facts.candidates
    assert "query_vectors" in description["vectors"]["queries"]
    assert 0 < description["accuracy"]["mrr"] <= 1
    heads = [f"person{n}" for n in range(5)]
    queries = [(head, "speaks", "?") for head in heads]
    scorer = jax.export.deserialize(bytearray((tmp_path / "out" / "scorer.jaxexport").read_bytes()))
    with np.load(tmp_path / "out" / "fixed.npz") as fixed:
        scores = scorer.call(*fixed.values(), *exporting.flat_batch(facts.inputs(queries)).values())
    answers = facts.complete(queries=queries)
    assert_scores_are_the_answers(np.asarray(scores), facts, heads, answers, "head", "answer")


def test_no_accuracy_is_stated_without_held_out_rows(films, tmp_path):
    dataset = dataclasses.replace(films.dataset, valid=Edges.of(), test=Edges.of())
    assert dataclasses.replace(films, dataset=dataset).export(tmp_path)["accuracy"] is None


def test_a_model_without_vectors_exports_its_scorer_alone(films, tmp_path):
    config = kg.get_config(films.config, {"embedding.enabled": False})
    params = {name: films.params[name] for name in ("paths", "mix")}
    model = dataclasses.replace(films, config=config, trained_params=params)
    assert model.export(tmp_path)["vectors"] is None
    assert (tmp_path / "scorer.jaxexport").exists() and not list(tmp_path.glob("*.parquet"))
    with pytest.raises(kg.InputError, match="no vectors"):
        exporting.query_vectors(model, ["u0"])


def test_an_export_overwrites_nothing(films, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(kg.InputError, match="not an empty folder"):
            films.export(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_full_disk_leaves_no_half_export(films, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(exporting, "_exported", fail)
    with pytest.raises(kg.InputError, match="No space left"):
        films.export(tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_pure_scorer_gives_what_recommend_gives(films, full_precision):
    users = ["u3", "u150"]
    scores = np.asarray(jax.jit(films.scorer)(films.params, films.inputs(users)))
    answers = films.recommend(users=users, k=120)
    assert_scores_are_the_answers(scores, films, users, answers, "user", "item")


def test_the_example_trains_through_the_scorer(films):
    distil = runpy.run_path(str(EXAMPLES / "distil.py"))["distil"]
    weights, losses = distil(films, ["u0", "u1"])
    assert losses[-1] < losses[0] - 0.1
    assert not np.isclose(
        weights["mix"]["weights"]["paths"], films.params["mix"]["weights"]["paths"]
    )
