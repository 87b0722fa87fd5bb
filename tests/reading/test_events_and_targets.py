"""Events, repeats and target relations: what is predicted, and what must leave with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import as_events, as_table, film_tables, language_facts, shop_rows

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges, linking
from kg_gcnr_jax.graph.repeats import HALF_LIVES, merge_repeats
from kg_gcnr_jax.reading.updating import read_held_out, update_dataset
from kg_gcnr_jax.sampling.for_training.rounds import Hiding, draw_round
from kg_gcnr_jax.training.choices import hiding_like_validation

DAY, START = 86_400, 1_700_000_000


def spelt(dataset, edges):
    """(head, tail, relation) rows, as `as_events` takes them."""
    rows = zip(edges.heads, edges.tails, edges.relations, strict=True)
    return sorted(
        (dataset.node(h)[1], dataset.node(t)[1], dataset.relations.id(r)) for h, t, r in rows
    )


def funnel():
    """Untimed: each purchase has a view and a cart, and each user views one thing more."""
    pairs = list(zip(*film_tables()["interactions"].values(), strict=True))
    rows = [(*pair, event) for pair in pairs for event in ("View", "cart", "PURCHASE")]
    return as_events(rows + [(f"u{n}", "other", "view") for n in range(200)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "several events: cart, purchase, view.\n.*--target"),
        ({"target": "purchse"}, "no event purchse(?s:.*)Did you mean purchase"),
        ({"target": "purchase", "negative_events": "retrun"}, "no event retrun"),
        ({"target": "cart", "negative_events": "cart"}, "both the target and negative"),
        ({"target": "cart", "event_column": "none"}, "no event column"),
        ({"target": "cart", "repeats": "on"}, "needs timestamps"),
    ],
)
def test_an_unclear_target_is_refused(options, cause):
    with pytest.raises(kg.InputError, match=cause):
        kg.read(interactions=funnel(), **options)


def test_an_event_is_the_same_in_any_unicode_form():
    rows = [("a", "x", "achet\u00e9"), ("b", "x", "ACHETE\u0301"), ("a", "y", "vu")]
    dataset = kg.read(interactions=as_events(rows), target="Achete\u0301")
    assert dataset.relations.ids == ["achet\u00e9", "vu"]


def test_an_empty_event_column_is_named_as_the_cause():
    with pytest.raises(kg.InputError, match=r"1 row\(s\) with no event.\n.*no rows to train on"):
        kg.read(interactions=as_events([("a", "x", "")]), negative_events="return")


def test_a_held_out_purchase_takes_its_view_and_cart_along():
    dataset = kg.read(interactions=funnel(), target="Purchase")
    assert dataset.relations.ids == ["purchase", "cart", "view"] and dataset.task.targets == (0,)
    assert not linking(dataset.train, dataset.valid + dataset.test).any()
    assert len(dataset.with_test) == 2 * len(dataset.test) > 0
    assert sum(row[1] == "other" for row in spelt(dataset, dataset.train)) == 200
    round_ = draw_round(dataset, hiding_like_validation(dataset, 0.2), np.random.default_rng(0))
    hidden = dataset.train[~round_.visible & dataset.is_target(dataset.train)]
    assert len(hidden) and not linking(dataset.train[round_.visible], hidden).any()


def test_in_given_splits_a_view_stays_only_if_its_time_puts_it_first():
    train = [("a", "x", "buy", START), ("a", "y", "view", START), ("a", "z", "view", START + 9)]
    test = [
        ("a", "y", "buy", START + 5),
        ("a", "z", "buy", START + 6),
        ("a", "x", "view", START + 7),
    ]
    for columns, kept in ((4, [("a", "y", "view")]), (3, [])):
        parts = (as_events([row[:columns] for row in rows]) for rows in (train, test))
        dataset = kg.read(train=next(parts), test=next(parts), target="buy")
        assert spelt(dataset, dataset.train) == [("a", "x", "buy"), *kept]
        assert spelt(dataset, dataset.test) == [("a", "y", "buy"), ("a", "z", "buy")]


def test_no_event_after_a_cutoff_is_seen_and_none_before_it_is_lost():
    rows = shop_rows()
    dataset = kg.read(interactions=as_events(rows), target="purchase")
    cutoff = dataset.valid.times.min()
    assert sorted(dataset.train.times) == sorted(row[3] for row in rows if row[3] < cutoff)
    assert dataset.with_valid.times.max() < dataset.test.times.min()
    round_ = draw_round(dataset, Hiding(0.2, False, 0, 0, True), np.random.default_rng(0))
    shown, hidden = dataset.train[round_.visible], dataset.train[~round_.visible]
    assert np.median(hidden.times) > shown.times.max()
    assert shown.times[shown.relations == 1].max() < shown.times[shown.relations == 0].max() + DAY


def test_a_return_outweighs_the_purchase_unless_it_is_bought_again_later():
    rows = [("a", "x", "return", START + 1), ("a", "x", "buy", START), ("a", "z", "buy", START)]
    rows += [("a", "y", "return", START), ("a", "y", "buy", START + 1)]
    for columns, disliked in ((4, "x"), (3, "xy")):
        table = as_events([row[:columns] for row in rows])
        dataset = kg.read(interactions=table, negative_events="Return")
        assert spelt(dataset, dataset.dislikes) == [("a", item, "buy") for item in disliked]
        assert len(dataset.train) == 3 - len(disliked)


def test_an_attribute_named_like_an_event_stays_apart_from_it():
    items = {"item": ["f0", "f1"], "view": ["sea", "sea"]}
    dataset = kg.read(interactions=funnel(), items=items, target="purchase")
    assert {"view", "view (fact)"} <= set(dataset.relations)


def test_repeats_follow_the_data_and_a_setting_forces_either_way():
    table = as_events([row for row in shop_rows() if row[2] == "purchase"])
    found, off = kg.read(interactions=table), kg.read(interactions=table, repeats="off")
    assert found.task.repeats and "listed and evaluated too" in " ".join(found.account)
    assert linking(found.test, found.train).mean() > 0.5
    assert not off.task.repeats and not linking(off.test, off.train).any()
    assert not kg.read(interactions=table | {"rating": [5] * 900}).task.repeats
    films = film_tables()["interactions"]
    times = (START + DAY * np.arange(1600)).tolist()
    double_clicks = {name: 2 * column for name, column in films.items()}
    double_clicks["timestamp"] = times + [time + 1 for time in times]
    assert not kg.read(interactions=double_clicks).task.repeats
    assert kg.read(interactions=double_clicks, repeats="on").task.repeats


def test_later_files_count_a_repeat_and_a_row_given_twice_once():
    dataset = kg.read(interactions=as_events(shop_rows()), target="purchase")
    later = as_events([*shop_rows(range(30, 32)), ("c1", "p1", "wish", START + 40 * DAY)])
    once = update_dataset(dataset, interactions=later)
    assert len(once.added) == len(update_dataset(once, interactions=later).added) == 180
    assert "1 row(s) of the interactions table whose event" in " ".join(once.account)
    assert len(read_held_out(dataset, later)[1]) == 60
    with pytest.raises(kg.InputError, match="trained or tuned on 60"):
        read_held_out(once, later)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(3, 5), st.integers(0, 9)), max_size=30))
def test_an_edge_keeps_its_count_and_its_last_time(rows):
    users, items, times = np.array(rows, int).reshape(-1, 3).T
    edges, habits = merge_repeats(Edges.of(users, 0, items, times), 2.0, one_clock=False)
    assert len(edges) == len({row[:2] for row in rows})
    for user, item, last, habit in zip(edges.heads, edges.tails, edges.times, habits, strict=True):
        own = np.unique(times[(users == user) & (items == item)])
        ages = (times[users == user].max() - own) / 2
        heats = [np.sum(0.5 ** (ages / half_life)) for half_life in HALF_LIVES]
        gap = np.diff(own).mean() / 2 if len(own) > 1 else 0
        assert last == own[-1]
        np.testing.assert_allclose(habit, [*heats, len(own), ages.min(), gap], rtol=1e-5)


def with_twins():
    twins = [(tail, "spoken_by", head) for head, name, tail in language_facts() if name == "speaks"]
    return language_facts(), twins


@pytest.mark.parametrize("one_file", [True, False])
def test_a_targets_split_holds_out_every_edge_between_its_pairs(one_file):
    facts, twins = with_twins()
    tables = {"train": as_table(facts), "kg": as_table(twins)}
    dataset = kg.read(**{"kg": as_table(facts + twins)} if one_file else tables, target="speaks")
    assert {row[2] for row in spelt(dataset, dataset.valid + dataset.test)} == {"speaks"}
    assert len(dataset.with_test) == len(dataset.test) == 30
    assert not linking(dataset.train, dataset.valid + dataset.test).any()
    assert hiding_like_validation(dataset, 0.1).whole_pairs


def test_given_splits_keep_their_twins_and_tell_how_many_pairs_are_linked():
    facts, twins = with_twins()
    test = [fact for fact in facts if fact[0] in ("person0", "person1", "person2", "person3")]
    train = [fact for fact in facts + twins[:1] if fact not in test]
    dataset = kg.read(train=as_table(train), test=as_table(test), target="speaks")
    assert len(dataset.test) == 4 and len(dataset.valid) == 29
    assert "25.0% of the test pairs are already linked in train" in " ".join(dataset.account)


def test_a_target_relation_is_named_exactly_or_in_a_list():
    table = as_table(language_facts())
    assert len(kg.read(kg=table, target="speaks, lives_in").task.targets) == 2
    with pytest.raises(
        kg.InputError, match=r"no facts of the relation speak.\nDid you mean speaks"
    ):
        kg.read(kg=table, target="speak")


def test_a_study_can_drop_or_scramble_the_background():
    whole, dropped, scrambled = (
        kg.read(**film_tables(), background=fate) for fate in ("", "dropped", "scrambled")
    )
    assert dropped.is_target(dropped.train).all()
    assert spelt(dropped, dropped.test) == spelt(whole, whole.test)
    ours, theirs = (set(spelt(of, of.train[~of.is_target(of.train)])) for of in (whole, scrambled))
    assert len(ours) == len(theirs) and 60 < len(ours - theirs) <= 120


def test_a_few_numbers_with_an_open_end_lose_no_value():
    sizes = {"user": [f"u{n}" for n in range(200)], "size": ["1", "2"] * 95 + ["3+"] * 10}
    dataset = kg.read(interactions=film_tables()["interactions"], users=sizes)
    assert dataset.entities.ids == ["size=1", "size=2", "size=3+"]
