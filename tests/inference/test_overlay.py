"""A small update lies over the graph, and answers as a graph built with its rows would."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from planted import as_table


def settled(model):
    """The same rows, all in the base."""
    parts = {"num_recent": 0, "dislikes_before_recent": model.dataset.dislikes}
    return dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, **parts))


def assert_same_inputs_and_vectors(model, queries):
    ours, theirs = (one.ranker("answers") for one in (model, settled(model)))
    assert len(ours.view.graph.overlay_nodes) and not len(theirs.view.graph.overlay_nodes)
    close = functools.partial(np.testing.assert_allclose, atol=1e-5)
    size = model.dataset.num_nodes
    close(np.asarray(ours.vectors.nodes)[:size], np.asarray(theirs.vectors.nodes)[:size])
    jax.tree.map(close, model.inputs(queries).batch, settled(model).inputs(queries).batch)


def test_likes_and_dislikes_in_the_overlay_equal_those_in_the_base(films):
    liked = films.score([("u1", f"f{n}") for n in range(120)])["probability"].index(1)
    rows = {"user": ["ann", "ann", "u2", "u1"], "item": ["f2", "f6", "f3", f"f{liked}"]}
    model = films.update(interactions=rows | {"rating": [5, 5, 5, 1]})
    assert_same_inputs_and_vectors(model, ["ann", "u1", "u2", "u6"])
    assert (
        model.recommend(history=["f2"])["item"] == settled(model).recommend(history=["f2"])["item"]
    )


def test_facts_in_the_overlay_equal_those_in_the_base(facts):
    model = facts.update(
        kg=as_table([("person1", "lives_in", "town3"), ("town3", "in", "country9")])
    )
    assert_same_inputs_and_vectors(
        model, [("person1", "speaks", "?"), ("?", "speaks", "language9")]
    )


def test_updates_that_add_a_user_share_the_base_and_compile_nothing(films, caplog):
    model, base = films, films.ranker("answers").view
    films.recommend("u1")
    with jax.log_compiles():
        for number in range(10):
            model = model.update(interactions={"user": [f"new{number}"] * 2, "item": ["f1", "f5"]})
            assert int(model.recommend(f"new{number}")["item"][0][1:]) % 4 == 1
    view = model.ranker("answers").view
    assert view.graph.base is base.graph.base and view.padded_with_overlay()[0] is base.padded
    assert "Compiling" not in caplog.text


def test_an_update_that_adds_or_removes_an_item_compiles_nothing(films, caplog):
    films.recommend("u1")
    with jax.log_compiles():
        films.update(items={"item": ["new"], "genre": ["Drama"]}).recommend("u1")
        films.update(remove_items=["f1"]).recommend("u1")
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("users", [600, 2000])
def test_more_new_users_than_there_is_room_for_are_answered_too(films, users):
    films.recommend("u1")
    model = films.update(interactions={"user": range(users), "item": ["f3"] * users})
    assert {int(item[1:]) % 4 for item in model.recommend(users - 1, k=3)["item"]} == {3}
