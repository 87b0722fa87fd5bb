import dataclasses

import numpy as np
import pytest
from catalogues import (
    ENGLISH,
    JAPANESE,
    KINDS,
    NEW,
    OLD,
    QUICK,
    likes,
    share_of_right_kind,
    titles,
    vectors,
)
from planted import SMALL, as_table

import kg_gcnr_jax as kg
from kg_gcnr_jax.content.summaries import content_vectors
from kg_gcnr_jax.explaining.explainer import Explainer
from kg_gcnr_jax.ranking.ranker import EditedGraph
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.reporting.text import metrics_table
from kg_gcnr_jax.training.choices import resolve
from kg_gcnr_jax.training.phases.paths import path_phase
from kg_gcnr_jax.training.run import Run


def trained(items, later_items):
    model = kg.train(kg.read(interactions=likes(), items=items), QUICK, verbose=False)
    return model.update(items=later_items)


@pytest.fixture(scope="module")
def shop():
    return trained(titles(OLD), titles(NEW))


def run_with_new_items():
    dataset = kg.read(interactions=likes(), items=titles(range(300)))
    return Run(dataset, resolve(kg.get_config(SMALL), dataset))


def test_a_new_item_is_known_by_its_title_though_validation_had_none(shop):
    assert share_of_right_kind(shop) == 1


def test_a_japanese_catalogue_works_as_well_and_gives_its_own_words():
    model = trained(titles(OLD, JAPANESE), titles(NEW, JAPANESE))
    (reason,) = model.recommend("u0", candidates=["i240"], explain=True)["explanation"]
    assert share_of_right_kind(model) == 1 and "宮廷茶碗" in reason.rpartition(":")[2]


def test_vectors_serve_as_words_do():
    model = trained(vectors(OLD), vectors(NEW))
    (reason,) = model.recommend("u0", candidates=["i240"], explain=True)["explanation"]
    assert share_of_right_kind(model) > 0.95 and "their vectors are close" in reason


def test_a_reason_names_a_liked_item_and_words_that_both_have(shop):
    (reason,) = shop.recommend(history=["i12"], candidates=["i240"], explain=True)["explanation"]
    like, _, words = reason.partition(": ")
    assert like == "like red regency teacup" and set(words.split(", ")) == {"regency", "teacup"}


def test_a_likeness_is_a_reason_only_if_the_score_falls_without_it(shop):
    ranker, (user,) = shop.ranker("answers"), shop.dataset.users.rows(["u0"])
    explainer = Explainer(ranker, EditedGraph(ranker.view.graph, user), 0, np.arange(0))
    answers = shop.dataset.items.rows(["i240", "i252", "i264"])
    for answer, (first, *_) in zip(answers, explainer.resemblances(answers), strict=True):
        without = explainer.scores_unlike([first.link])
        assert without[answer] < explainer.scores_without(())[answer] - 0.005
    mix = ranker.params["mix"]
    deaf = mix | {"if_new": dict.fromkeys(mix["if_new"], np.float32(-0.1))}
    ranker = dataclasses.replace(ranker, params=ranker.params | {"mix": deaf})
    assert not any(dataclasses.replace(explainer, ranker=ranker).resemblances(answers))


def test_the_likeness_to_a_history_is_the_mean_squared_cosine(shop):
    builder, dataset = shop.ranker("answers").view.builder, shop.dataset
    question = builder.content(builder.walk(dataset.users.rows(["u5"]), np.zeros(1, int)))
    history = builder.graph.answers(question.walk.heads[0], 0)
    expected = (dataset.content.likeness["words"].toarray()[history] ** 2).mean(0)
    found = (
        question.evidence["words history"].at(None, dataset.num_candidates)[0]
        * question.index.faint["words"]
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_text_narrows_the_list_and_the_user_orders_it(shop):
    for user, kind in (("u0", "teacup"), ("u1", "motor")):
        answers = shop.recommend(user, text="green", k=300)
        assert answers["name"][0].endswith(kind)
        assert all(name.startswith("green") for name in answers["name"])
        assert np.exp(answers["score"]).sum() == pytest.approx(1, abs=1e-3)
    (reason,) = shop.recommend(text="green", k=1, explain=True)["explanation"]
    assert reason.startswith("matches green")


def test_similar_by_text_forgives_a_plural_and_tells_when_nothing_matches(shop):
    (best,) = shop.similar(text="red violins", k=1, reasons=True)
    assert (best["name"], best["reason"]) == ("red fiddle violin", "Matches red")
    nothing = shop.similar(text="zzz")
    assert not len(nothing) and "No candidate matches" in nothing.notes[0]


def test_a_new_item_with_only_a_title_has_similar_items(shop):
    answers = shop.similar("i240", reasons=True)
    assert all(name.endswith("regency teacup") for name in answers["name"])
    assert all("teacup" in reason for reason in answers["reason"])


def test_a_misspelt_name_suggests_the_id(shop):
    with pytest.raises(kg.InputError, match=r"Did you mean i\d+ \(red fiddle violin\)"):
        shop.similar("red fidle violin")


def test_a_new_item_starts_from_the_vector_that_its_words_suggest(shop):
    table = shop.params["embedding"]["table"]
    old, new = (shop.dataset.items.rows(f"i{n}" for n in part) for part in (OLD, NEW))
    nearest = (table[new] @ table[old].T).argmax(1)
    assert (nearest % KINDS == np.array(NEW) % KINDS).all()


def test_evaluate_shows_the_content_baseline_and_new_items_apart(shop):
    users = range(24)
    items = [f"i{288 + n % KINDS}" for n in users]
    summary = shop.summarise({"user": [f"u{n}" for n in users], "item": items})
    found = summary.flat()
    assert found["item likes 0/rows"] == 24
    assert found["item likes 0/found@10"] == pytest.approx(found["recall@10"])
    assert found["items with no likes/recall@10"] == 1
    assert found["items with no likes, content/recall@10"] == 1
    assert found["items with no likes, popularity/recall@10"] < 0.5
    assert "items with no likes, content" in metrics_table(summary)


def test_content_nominates_a_new_item_that_no_walk_reaches():
    run = run_with_new_items()
    dataset, new = run.dataset, run.dataset.items.rows(f"i{n}" for n in NEW)
    among = np.isin(np.arange(dataset.num_candidates), new)
    nodes = run.view.builder.subgraphs(dataset.users.rows(["u0"]), np.zeros(1, int), among).nodes
    kept = {dataset.items.id(row) for row in nodes.rows[nodes.answerable]}
    assert {f"i{n}" for n in NEW[::KINDS]} <= kept
    assert not nodes.walks[nodes.answerable].any()


def test_rounds_never_teach_that_a_truly_new_item_is_wrong():
    run = run_with_new_items()
    steps = path_phase(run, {"paths": {}}).steps((0, 0))
    (subgraphs, _), *_ = next(steps)[1]
    steps.close()
    rivals = subgraphs.nodes.rows[subgraphs.nodes.answerable]
    assert len(rivals) and np.isin(rivals, run.dataset.train.tails).all()


def test_a_name_that_only_a_held_out_row_gave_scores_nothing_before_that_row():
    rows, names = likes(), dict(zip(*titles(range(300)).values(), strict=True))
    rows = {"user": [*rows["user"], "u0"], "item": [*rows["item"], "i240"]}
    rows |= {"description": [names[item] for item in rows["item"]]}
    dataset = kg.read(interactions=rows | {"timestamp": 1_700_000_000 + 60 * np.arange(1441)})
    run = Run(dataset, resolve(kg.get_config(SMALL), dataset))
    (item,), question = (
        dataset.items.rows(["i240"]),
        (dataset.users.rows(["u12"]), np.zeros(1, int)),
    )

    def evidence(use):
        builder = View.of(dataset, run.view.statistics, run.config, use).builder
        return [of[0, item] for of in builder(*question).content.values()]

    assert not any(evidence("test")) and all(evidence("answers"))
    assert not content_vectors(dataset)[item].any()


def test_an_entity_with_no_facts_is_completed_from_its_description():
    kinds = ENGLISH["kinds"].split()
    facts = [(f"i{n}", "sold_in", f"aisle{n % KINDS}") for n in OLD]
    about = [f"A {title} that is made to last. " * 3 for title in titles(range(300))["title"]]
    entities = {"entity": titles(range(300))["item"], "description": about}
    model = kg.train(
        kg.read(kg=as_table(facts), entities=entities),
        QUICK | {"pretrain.steps": 30},
        verbose=False,
    )
    answers = model.complete(queries=[(f"i{n}", "sold_in", "?") for n in NEW], k=1, explain=True)
    assert answers["answer"] == [f"aisle{n % KINDS}" for n in NEW]
    assert all(kinds[n % KINDS] in reason for n, reason in enumerate(answers["explanation"]))
