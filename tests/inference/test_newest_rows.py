"""The model that answers uses every row that it may, and an evaluation no later row."""

import numpy as np
import pytest
from planted import SMALL, as_table, fact_tables, film_tables, language_facts, launch_tables

import kg_gcnr_jax as kg

WAITING = [f"c{n}" for n in range(140, 200)]


def reached(model):
    answers = model.recommend(users=WAITING)
    return sum(row["item"] == f"launch{int(row['user'][1:]) % 4}" for row in answers) / len(WAITING)


@pytest.mark.parametrize("config", [SMALL, "quick"], ids=["small", "quick"])
def test_a_launch_of_the_last_days_reaches_those_who_would_buy_it(config):
    whole, _, _ = launch_tables()
    model = kg.train(kg.read(interactions=whole), config, verbose=False)
    assert not model.learned[model.dataset.items.rows(["launch0"])].any()
    assert reached(model) >= 0.9
    assert model.evaluate()["recall@10"] < 0.2  # Most test rows are launches, which it never saw.


def test_a_launch_that_comes_through_an_update_gains_as_much():
    _, before, launches = launch_tables()
    model = kg.train(kg.read(interactions=before), "quick", verbose=False)
    assert reached(model.update(interactions=launches)) >= 0.9
    del launches["timestamp"]
    assert reached(model.update(interactions=launches)) >= 0.9


def test_a_valid_part_that_was_cut_from_train_still_answers():
    likes = film_tables()["interactions"]
    dataset = kg.read(train=likes, test={"user": ["u0"], "item": ["f1"]})
    model = kg.train(dataset, "quick", verbose=False)
    assert len(dataset.valid) and set(model.score(likes)["probability"]) == {1}
    assert model.score([("u0", "f1")])["probability"][0] < 1


def test_a_new_entity_gets_a_vector_from_its_facts(facts):
    town = next(t for h, r, t in language_facts() if (h, r) == ("person100", "lives_in"))
    updated = facts.update(kg=as_table([("ann", "lives_in", town)]))
    entities, embedding = updated.dataset.entities, updated.params["embedding"]
    towns = entities.rows([f"town{n}" for n in range(40)])
    (ann,), (lives_in,) = entities.rows(["ann"]), updated.dataset.relations.rows(["lives_in"])
    asked = kg.ops.complex_product(embedding["table"][ann], embedding["relations"][lives_in])
    assert f"town{np.argmax(embedding['table'][towns] @ asked)}" == town


def test_a_test_file_is_scored_on_the_facts_that_an_update_added(facts):
    renamed = [
        (f"new {h}", r, f"new {t}")
        for h, r, t in zip(*fact_tables()["train"].values(), strict=True)
    ]
    test = [
        (f"new {h}", r, f"new {t}") for h, r, t in zip(*fact_tables()["test"].values(), strict=True)
    ]
    assert facts.update(kg=as_table(renamed)).evaluate(as_table(test))["all tails/mrr"] > 0.5


def test_an_update_changes_no_figure_of_the_runs_own_test_part(films):
    users = [f"u{n}" for n in range(200)]
    rows = {"user": users, "item": [f"f{n % 4}" for n in range(200)], "rating": [1] * 199 + [5]}
    assert films.update(interactions=rows).evaluate() == films.evaluate()
