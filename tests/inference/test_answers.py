import dataclasses
import re

import jax
import numpy as np
import pytest
from planted import GENRES, JOBS, SMALL, fact_tables, film_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.explaining.explainer import Explainer
from kg_gcnr_jax.explaining.wording import NO_PATH
from kg_gcnr_jax.ranking.lists import new_user_request
from kg_gcnr_jax.ranking.ranker import EditedGraph

LIKES = set(zip(*film_tables()["interactions"].values(), strict=True))


def genres(answers, column="item"):
    return {int(item[1:]) % 4 for item in answers[column]}


def test_a_list_is_ranked_and_leaves_out_every_like_held_out_or_not(films):
    answers = films.recommend("u5", k=500)
    assert answers["rank"] == list(range(1, 113))
    assert answers["score"] == sorted(answers["score"], reverse=True)
    assert not {("u5", item) for item in answers["item"]} & LIKES
    assert answers["item"][:10] == films.recommend("u5")["item"]
    assert answers[0]["name"] == "Film " + answers[0]["item"][1:]


def test_a_user_gets_the_same_answers_alone_and_in_a_crowd(films):
    crowd = films.recommend(users=[f"u{user}" for user in range(70)], k=5)
    np.testing.assert_allclose(crowd["score"][-5:], films.recommend("u69", k=5)["score"], atol=1e-4)


@pytest.mark.parametrize("taste", range(4))
def test_a_new_user_is_served_by_history_or_by_attributes_alone(films, taste):
    assert genres(films.recommend(history=[f"f{taste}", f"f{taste + 4}"])) == {taste}
    assert genres(films.recommend(attributes={"job": JOBS[taste]})) == {taste}


def test_a_new_user_with_an_old_users_rows_gets_that_users_vector(films):
    ranker, (user,) = films.ranker("answers"), films.dataset.users.rows(["u3"])
    graph = ranker.view.graph
    own = graph.list_of(user)
    ask = new_user_request(ranker, own.relations, own.neighbours)
    np.testing.assert_allclose(
        ranker.head_vector(ask.edit)[0], ranker.vectors.nodes[user], atol=1e-5
    )


def test_a_new_item_is_recommended_from_its_attributes_alone(films):
    new = [f"n{genre}" for genre in range(4)]
    updated = films.update(items={"item": new, "genre": list(GENRES)})
    answers = updated.recommend(users=[f"u{user}" for user in range(40)], k=1, candidates=new)
    assert answers["item"] == new * 10
    assert "n0" not in films.candidates


def test_an_update_adds_a_user_once_and_forgets_the_removed(films):
    rows = {"user": ["a", "a", "a"], "item": ["f2", "f6", "f6"]}
    updated = films.update(interactions=rows, remove_users=["u1"], remove_items=["f10"])
    answers = updated.recommend("a", k=500)
    assert len(answers) == 117 and genres({"item": answers["item"][:10]}) == {2}
    assert genres(updated.recommend("u7")) == {3}
    with pytest.raises(kg.InputError, match="no user u1"):
        updated.recommend("u1")


def test_an_update_says_that_it_cannot_use_a_new_relation(films):
    updated = films.update(kg={"head": ["f1"], "relation": ["sequel"], "tail": ["f2"]})
    assert "sequel" in updated.dataset.account[-1] and len(updated.dataset.added) == 0


def test_filters_narrow_the_list_and_may_shorten_it(films):
    assert genres(films.recommend(history=["f0"], where={"genre": "Drama"})) == {1}
    chosen = films.recommend(
        history=["f0"], candidates=["f0", "f1", "f4", "f8", "x"], exclude=["f8"]
    )
    assert chosen["item"] == ["f4", "f1"] and "1 unknown item" in chosen.notes[0]
    assert len(films.recommend("u0", candidates=[])) == 0
    first = films.recommend("u0", k=1)["item"]
    others = films.recommend(users=["u0", "x"], k=500, exclude={"user": ["u0"], "item": first})
    assert [row["user"] for row in others if row["item"] == first[0]] == ["x"]


def test_similar_items_share_the_genre(films):
    answers = films.similar("f2")
    assert genres(answers, "similar") == {2} and "f2" not in answers["similar"]


def test_probabilities_fall_on_the_right_side_of_one_half(films):
    pairs = [(f"u{user}", f"f{film}") for user in range(8) for film in range(40)]
    probabilities = np.array(films.score(pairs)["probability"])
    fitting = np.array([int(user[1:]) % 4 == int(film[1:]) % 4 for user, film in pairs])
    assert np.mean((probabilities >= 0.5) == fitting) > 0.95
    assert (probabilities == 1).tolist() == [pair in LIKES for pair in pairs]


def test_unknown_ids_are_an_error_alone_and_a_counted_fallback_in_a_list(films, facts):
    with pytest.raises(kg.InputError, match=r"no item Film 17\. Did you mean f17"):
        films.similar("Film 17")
    with pytest.raises(kg.InputError, match="Did you mean speaks"):
        facts.complete("person1", "speak")
    answers = films.recommend(users=["u0", "x", "y"], k=2)
    assert (
        answers["user"] == ["u0", "u0", "x", "x", "y", "y"] and "2 unknown user" in answers.notes[0]
    )
    assert len(films.score([("x", "f1"), ("u1", "x")]).notes) == 2
    assert facts.complete(queries=[("x", "speaks", "?")], k=1)["answer"][0].startswith("language")


def test_completion_asks_both_ways_and_leaves_out_train_and_valid(facts):
    tables = fact_tables()
    speakers = {
        part: {
            h for h, r, t in zip(*table.values(), strict=True) if (r, t) == ("speaks", "language3")
        }
        for part, table in tables.items()
    }
    answers = facts.complete(relation="speaks", tail="language3", k=500)
    assert set(answers["answer"][: len(speakers["test"])]) == speakers["test"]
    assert not set(answers["answer"]) & (speakers["train"] | speakers["valid"])
    assert set(answers["head"]) == {"?"}


def test_every_step_of_an_explanation_is_an_input_row_and_the_steps_form_a_chain(facts):
    rows = {
        (f"entity:{h}", r, f"entity:{t}")
        for h, r, t in zip(*fact_tables()["train"].values(), strict=True)
    }
    (answer,) = facts.complete("person1", "speaks", k=1, explain=True)
    assert re.search(r"person1 - lives_in -> town\d+ - in -> country", answer["explanation"])
    for path in answer["paths"]:
        at = "entity:person1"
        for step in path:
            assert tuple(step) in rows and at in (step[0], step[2])
            at = step[2] if at == step[0] else step[0]
        assert at == f"entity:{answer['answer']}"


def test_printed_explanations_count_other_users_truly_and_never_name_them(films):
    answers = films.recommend("u1", explain=True)
    assert not re.search(r"u\d", " ".join(answers["explanation"]))
    assert set(re.findall(r"u\d+", str(answers))) == {"u1"}
    counted = 0
    for row in answers:
        for count, film in re.findall(r"by (\d+) \w+ who liked Film (\d+)", row["explanation"]):
            both = [u for u, item in LIKES if item == row["item"] and (u, f"f{film}") in LIKES]
            assert int(count) == len(both)
            counted += 1
    assert counted


def test_an_answer_that_no_path_carried_says_so(films):
    (answer,) = films.recommend(k=1, explain=True)
    assert (answer["explanation"], answer["paths"]) == (NO_PATH, [])


def test_an_unknown_id_gets_no_confident_probability(films, facts):
    pairs = films.score([("u1 ", "f1"), ("u1", "f1 ")])["probability"]
    triples = facts.score([("persn1", "speaks", "language1"), ("person1", "speaks", "lnguage1")])
    assert pairs + triples["probability"] == [0.49] * 4


def test_facts_are_judged_against_their_own_kind_and_a_wrong_kind_never_passes(facts):
    def passing(heads, tails):
        rows = [(head, "speaks", tail) for head in heads for tail in tails]
        return np.mean(np.array(facts.score(rows)["probability"]) >= 0.5)

    people, languages = ([f"{kind}{n}" for n in range(10)] for kind in ("person", "language"))
    assert 0.1 <= passing(people, languages) <= 0.25  # One of the ten is true.
    assert passing([f"town{n}" for n in range(10)], languages) == 0
    assert passing(languages, languages) == passing(people, ["country1", "town1"]) == 0


def test_exclusions_are_for_one_user_wherever_they_name_one(films, tmp_path):
    first = films.recommend("u0", k=1)["item"][0]
    answers = films.recommend(users=["u0", "x"], k=500, exclude=[("u0", first)])
    assert [row["user"] for row in answers if row["item"] == first] == ["x"]
    (tmp_path / "gap.csv").write_text("user,item\nu1,f1\n,f2\n")
    with pytest.raises(kg.InputError, match="row 2 has no user"):
        films.recommend("u0", exclude=tmp_path / "gap.csv")


def test_files_of_questions_are_read_with_the_runs_options(films, tmp_path):
    options = ReadOptions(user_column="клиент", encoding="cp1251")
    dataset = dataclasses.replace(films.dataset, rules=ReadingRules(options))
    (tmp_path / "who.csv").write_text("n,клиент\n1,u7\n", encoding="cp1251")
    model = dataclasses.replace(films, dataset=dataset)
    assert model.recommend(users=tmp_path / "who.csv", k=1)["user"] == ["u7"]


def test_the_pure_scorer_has_finite_gradients(facts):
    inputs = facts.inputs([("person1", "speaks", "?")])
    gradients = jax.jit(jax.grad(lambda params: facts.scorer(params, inputs)[0, 0]))(facts.params)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
    assert np.abs(gradients["embedding"]["table"]).sum() > 0


def test_a_list_is_explained_in_few_scorings_and_each_top_path_matters_alone(films, monkeypatch):
    ranker, (head,) = films.ranker("answers"), films.dataset.users.rows(["u1"])
    explainer = Explainer(ranker, EditedGraph(ranker.view.graph, head), 0, np.arange(0))
    answers = films.dataset.items.rows(films.recommend("u1")["item"])
    removals, score = [], Explainer.scores_without
    monkeypatch.setattr(Explainer, "scores_without", lambda *a: removals.append(a) or score(*a))
    found = explainer.strongest_paths(answers)
    assert len(removals) <= 1 + len(answers) + 5
    whole = score(explainer, ())
    falls = [whole[a] - score(explainer, p[0])[a] for a, p in zip(answers, found, strict=True) if p]
    assert len(falls) >= 8 and min(falls) > 0


def test_a_reason_through_friends_counts_them_truly_and_names_none():
    """Each club of five likes its own films, and its first member has no likes of their own."""
    members = [(f"club{club}-{n}", club, n) for club in range(40) for n in range(5)]
    rng = np.random.default_rng(0)
    likes = [
        (who, f"f{6 * club + film}")
        for who, club, n in members
        for film in range(6)
        if n and rng.random() < 0.6
    ]
    friends = [(who, f"club{club}-{m}") for who, club, n in members for m in range(5) if m != n]
    tables = {
        "interactions": dict(zip(("user", "item"), zip(*likes, strict=True), strict=True)),
        "social": dict(zip(("user", "friend"), zip(*friends, strict=True), strict=True)),
    }
    config = kg.get_config(SMALL, {"embedding.enabled": False})
    answers = kg.train(kg.read(**tables), config, verbose=False).recommend(
        "club3-0", k=4, explain=True
    )
    for film, text in zip(answers["item"], answers["explanation"], strict=True):
        fans = sum(who.startswith("club3-") and liked == film for who, liked in likes)
        assert fans > 0 and f"liked by {fans} of this user's friends" in text
    assert "club" not in " ".join(answers["explanation"])
