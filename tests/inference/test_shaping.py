"""Sessions, filters, boosts, diversity, novelty and reasons."""

from pathlib import Path

import numpy as np
import pytest
from planted import GENRES

import kg_gcnr_jax as kg
from kg_gcnr_jax.explaining.reasons import Reasons
from kg_gcnr_jax.explaining.wording import SHARED_VALUE, SOMEONE, without_others
from kg_gcnr_jax.graph.graph import build_graph
from kg_gcnr_jax.graph.likeness import Likeness
from kg_gcnr_jax.graph.sessions import with_session
from kg_gcnr_jax.inference.conditions import allowed
from kg_gcnr_jax.inference.lookup import Lookup


@pytest.fixture(scope="module")
def shop():
    return kg.load(Path(__file__).parents[1] / "released" / "format_1" / "shop")


@pytest.fixture(scope="module")
def priced():
    items = {
        "item": list("abcde"),
        "price": [1, 1, 20, 100, None],
        "since": ["2020-01-05", "2020-06-01", "2021-01-01", "2019-12-31", "2022-02-02"],
        "tags": ["x|y", "x", "y", "z", "z"],
    }
    return kg.read(interactions={"user": list("12345"), "item": list("abcde")}, items=items)


def genres(answers):
    return [GENRES[int(item[1:]) % 4] for item in answers["item"]]


def test_a_session_follows_the_users_own_rows_with_its_last_item_newest(shop):
    view, (user,) = shop.ranker("answers").view, shop.dataset.users.rows(["c1"])
    before = view.graph.answers(user, 0)
    session = np.array([before[-1], *np.setdiff1d(np.arange(9), before)[:2]])
    size, basis = shop.dataset.num_candidates, view.statistics.basis
    graph = with_session(view.graph, user, 0, session, size, basis)
    assert graph.answers(user, 0).tolist() == [*session[::-1], *before[:-1]]
    own = graph.list_of(user)
    assert own.lags[:4].tolist() == [0, 1, 2, 3] and (np.diff(own.ages) >= 0).all()
    counts = (one.repeat_feature(user, 0, 3) for one in (graph, view.graph))
    assert next(counts)[2] == next(counts)[-1] + 1


def test_the_order_of_a_history_counts_with_times_or_without(shop, films):
    forth, back = (films.recommend(history=h)["score"] for h in (["f1", "f2"], ["f2", "f1"]))
    assert forth != pytest.approx(back)
    forth, back = (shop.recommend(history=order)["score"] for order in (["p1", "p2"], ["p2", "p1"]))
    assert forth != pytest.approx(back)


def test_a_session_moves_a_known_users_list_and_an_unknown_id_in_it_is_skipped(films):
    session = [f"f{4 * n + 2}" for n in range(20)]
    answers = films.recommend("u1", history=[*session, "Film 17"])
    assert "Horror" in genres(answers) and not set(answers["item"]) & set(session)
    assert answers.columns == films.recommend("u1", history=session).columns
    assert "skipped in the history. Did you mean f17" in answers.notes[0]


def test_new_only_leaves_out_what_the_user_has_had_and_the_basket(shop):
    graph, (user,) = shop.ranker("answers").view.graph, shop.dataset.users.rows(["c1"])
    had = {shop.candidates[row] for row in graph.list_of(user).neighbours}
    basket = min(set(shop.candidates) - had)
    everything = shop.recommend("c1", history=[basket], k=999)["item"]
    new = shop.recommend("c1", history=[basket], k=999, new_only=True)["item"]
    assert new == [item for item in everything if item not in {*had, basket}] and everything[
        0
    ] in had | {basket}


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("price>=20", "cd"),
        (["price>1", "price<100"], "c"),
        ("PRICE != 1", "cde"),
        ("since<=2020-06-01", "abd"),
        ("tags!=x|z", "c"),
        (["tags=x", "tags=y"], "a"),
        ("item!=a|b", "cde"),
        ({"tags": "z"}, "de"),
    ],
)
def test_conditions_negate_compare_and_all_hold(priced, where, ids):
    among = allowed(Lookup(priced), None, where)
    assert "".join(np.array(priced.items.ids)[among]) == ids


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"where": "genre"}, "no condition"),
        ({"where": "genre>3"}, "no range"),
        ({"boost": "genre=Drama"}, "needs a factor"),
        ({"boost": "genre=Drama:0"}, "needs a factor"),
        ({"boost": "genre=Drama:1e300"}, "needs a factor"),
        ({"diversity": 2}, "from 0 to 1"),
        ({"novelty": float("nan")}, "from 0 to 1"),
    ],
)
def test_a_faulty_shape_is_refused_with_its_cause(films, asked, words):
    with pytest.raises(kg.InputError, match=words):
        films.recommend("u1", **asked)


def test_a_boost_multiplies_the_chance_of_what_it_names_alone(films):
    def scores(**shape):
        answers = films.recommend(history=["f0"], k=999, **shape)
        return np.array(
            [score for _, score in sorted(zip(answers["item"], answers["score"], strict=True))]
        )

    ids = sorted(set(films.candidates) - {"f0"})
    wanted = [(3 if int(id_[1:]) % 4 == 1 else 1) * (0.1 if id_ == "f5" else 1) for id_ in ids]
    found = np.exp(scores(boost=["genre=Drama:3", "item=f5:0.1"]) - scores())
    np.testing.assert_allclose(found, wanted, rtol=1e-3)


def test_diversity_lowers_the_likeness_within_a_list_and_novelty_its_popularity(films):
    graph = films.ranker("answers").view.graph

    def listed(**shape):
        answers = films.recommend(history=["f0", "f4", "f1"], **shape)
        assert answers["score"] == sorted(answers["score"], reverse=True)
        return films.dataset.items.rows(answers["item"])

    plain, diverse, novel = listed(), listed(diversity=1), listed(novelty=1)
    likeness = Likeness(graph, films.dataset).between
    assert (
        likeness(diverse, diverse).mean() < likeness(plain, plain).mean() and diverse[0] == plain[0]
    )
    assert graph.counts(0)[novel].mean() < graph.counts(0)[plain].mean()


def test_similar_takes_filters_and_an_item_that_nobody_has_had(films):
    model = films.update(items={"item": ["new"], "genre": ["Horror"]})
    answers = model.similar("new", exclude=["f2"], reasons=True)
    assert {int(item[1:]) % 4 for item in answers["similar"]} == {2} and "f2" not in answers[
        "similar"
    ]
    assert set(answers["reason"]) == {"Like new (genre: Horror)"}
    assert films.similar("f2", where="genre!=Horror", k=500)["score"][0] < 0.01


def test_completion_is_narrowed_by_a_fact_and_gives_reasons(facts):
    answers = facts.complete("person1", "lives_in", where="in=country3")
    assert answers["answer"] and {int(town[4:]) % 10 for town in answers["answer"]} == {3}
    (best,) = facts.complete("person1", "speaks", k=1, reasons=True)
    assert best["reason"].startswith("Linked to person1 through town")


@pytest.mark.parametrize("flag", ["reasons", "explain"])
def test_every_answer_has_a_reason_and_one_that_names_an_item_names_the_users_own(films, flag):
    found = films.recommend(history=["f1"], **{flag: True})["reason"]
    assert set(found) <= {"People who chose Film 1 also chose this", "Like Film 1 (genre: Drama)"}
    assert set(films.recommend(k=2, **{flag: True})["reason"]) <= {
        "A popular choice",
        "Worth a look",
    }


def test_a_shared_price_is_never_a_reason(priced):
    basis = np.eye(2 * len(priced.relations), dtype=np.float32)
    graph = build_graph(priced.train, priced.num_nodes, basis, priced.task)
    words, (price,) = Reasons(graph, priced), priced.relations.rows(["price"])
    (value,) = graph.answers(0, price)
    by_price = ((priced.users.start, 0, 0), (0, price, value), (value, graph.inverse(price), 1))
    assert words.first([by_price]) == "" and words.alike(0, 1) == "Like a (tags: x)"


def test_a_path_shows_no_other_user_nor_their_attribute(films):
    steps = [["user:bo", "friend", "user:me"], ["user:bo", "job", "entity:job=spy"]]
    steps += [["item:a", "by", "entity:job=spy"]]
    hidden = [[SOMEONE, "friend", "user:me"], [SOMEONE, "job", SHARED_VALUE]]
    assert without_others(steps, films.dataset) == [*hidden, ["item:a", "by", SHARED_VALUE]]
