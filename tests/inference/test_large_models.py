"""A large model maps its graph from the disk, and takes a small update without a pass over it."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from planted import as_events

import kg_gcnr_jax as kg
from kg_gcnr_jax.inference import rankers
from kg_gcnr_jax.ranking import ranker, view

SHOP = Path(__file__).parents[1] / "released" / "format_1" / "shop"


@pytest.fixture(autouse=True)
def any_graph_is_large(monkeypatch):
    monkeypatch.setattr(rankers, "LARGE", 0)


@pytest.fixture
def run(films_run, tmp_path):
    kg.load(films_run).save(tmp_path / "run")
    return tmp_path / "run"


def forbid_passes(monkeypatch):
    for module, name in (
        (view.BatchBuilder, "from_edges"),
        (ranker, "encode"),
        (rankers, "folded"),
    ):
        monkeypatch.setattr(module, name, None)


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours["score"], theirs["score"], atol=1e-4)
    assert ours.columns | {"score": 0} == theirs.columns | {"score": 0}


def test_loading_builds_nothing_and_answers_the_same(run, films, monkeypatch):
    questions = [{"users": ["u1", "u2"], "explain": True}, {"history": ["f1"]}]
    wanted = [films.recommend(**asked) for asked in questions]
    forbid_passes(monkeypatch)
    for asked, answers in zip(questions, wanted, strict=True):
        assert_same(kg.load(run).recommend(**asked), answers)


def test_a_mapped_graph_of_facts_answers_the_same_and_takes_updates(facts_run, facts, tmp_path):
    kg.load(facts_run).save(tmp_path)
    fact = {"head": ["person1"], "relation": ["lives_in"], "tail": ["town3"]}
    mapped = kg.load(tmp_path)
    for pair in ((mapped, facts), (mapped.update(kg=fact), facts.update(kg=fact))):
        assert_same(*(model.complete("person1", "speaks") for model in pair))


def test_events_one_by_one_need_no_pass_and_equal_one_saved_update(run, tmp_path, monkeypatch):
    rows = [("ann", "f2", 5), ("ann", "f6", 5), ("u1", "f3", 5), ("u1", "f3", 1), ("ann", "f6", 5)]
    rows = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in rows]
    forbid_passes(monkeypatch)
    model, asked = kg.load(run), {"users": ["ann", "u1", "u2"], "k": 200}
    model.update(interactions=rows).save(tmp_path / "updated")
    for row in rows:
        model.recommend("u1")
        model = model.update(interactions=[row], options={"like_threshold": 4})
    assert_same(model.recommend(**asked), kg.load(tmp_path / "updated").recommend(**asked))
    assert {int(item[1:]) % 4 for item in model.recommend("ann")["item"]} == {2}
    assert "f3" not in model.recommend("u1", k=200)["item"]


def test_the_lists_and_the_askers_vector_are_those_of_a_whole_update():
    model = kg.load(SHOP)
    for number in range(12):
        model.recommend("c1")
        row = (("ann", "c1")[number % 2], f"p{number % 3}", "purchase", 1_710_000_000 + number)
        model = model.update(interactions=as_events([row]))
    quick, whole = model.rankers.answering, model.rankers.whole
    asked = model.dataset.users.rows(["ann", "c1", "c2"]), np.zeros(3, int)
    jax.tree.map(np.testing.assert_allclose, quick.view.builder(*asked), whole.view.builder(*asked))
    assert len(quick.view.graph.overlay.neighbours) <= 2.5 * len(
        whole.view.graph.overlay.neighbours
    )
    ours, theirs = (next(one.map(lambda s: s.scores[:3], *asked)) for one in (quick, whole))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


def test_more_new_users_than_the_mapped_vectors_have_room_for_are_answered(run, tmp_path):
    model = kg.load(run)
    for part in range(3):
        rows = {"user": range(200 * part, 200 * part + 200), "item": ["f3"] * 200}
        model.update(interactions=rows).save(tmp_path / str(part))
        model = kg.load(tmp_path / str(part))
        assert {int(item[1:]) % 4 for item in model.recommend(200 * part + 199, k=3)["item"]} == {3}


def test_damaged_lists_are_refused_and_stale_ones_passed_over(run, films, tmp_path):
    films.update(remove_users=["u1"]).save(tmp_path / "other")
    for file in (tmp_path / "other" / "model").glob("mapped.*"):
        shutil.copy(file, run / "model")
    assert_same(kg.load(run).recommend("u1"), films.recommend("u1"))
    path = tmp_path / "other" / "model" / "mapped.lists.neighbours.npy"
    np.save(path, np.load(path) + 1000)
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load(tmp_path / "other")
