"""No later row changes an earlier part, and no older row replaces a newer one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import known_before, known_rows
from kg_gcnr_jax.reading.updating import update_dataset

START = 1_700_000_000
RATINGS = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.sampled_from([1, 5])), max_size=12
)
STEADY = [(f"u{n}", "w", 5, START + 10 * n) for n in range(100)]  # Cut at 800 and at 900.


def table(rows):
    return dict(zip(("user", "item", "rating", "timestamp"), zip(*rows, strict=True), strict=True))


def pairs(dataset, edges):
    return sorted(
        (dataset.node(user)[1], dataset.node(item)[1])
        for user, item in zip(edges.heads, edges.tails, strict=True)
    )


def verdicts(dataset, known):
    return pairs(dataset, known.edges()), pairs(dataset, known.closed)


def expected(rows, before=np.inf):
    last = {row[:2]: row[2] for row in sorted(rows, key=lambda row: row[3]) if row[3] < before}
    return tuple(sorted(pair for pair in last if last[pair] == stars) for stars in (5, 1))


@given(RATINGS)
def test_each_graph_has_the_likes_and_dislikes_of_its_own_moment(ratings):
    rows = STEADY + [(*rating, START + 701 + 25 * n) for n, rating in enumerate(ratings)]
    dataset = kg.read(interactions=table(rows), like_threshold=3)
    for use in ("valid", "test"):
        start = (getattr(dataset, use) + getattr(dataset, f"with_{use}")).times.min()
        assert verdicts(dataset, known_rows(dataset, use)) == expected(rows, start)
        assert not set(pairs(dataset, getattr(dataset, use))) & set().union(*expected(rows, start))
    assert verdicts(dataset, known_rows(dataset, "answers")) == expected(rows)


@given(RATINGS, st.randoms(use_true_random=False))
def test_updates_in_any_order_give_each_pair_its_latest_rating(ratings, random):
    rows = [(*rating, START + n) for n, rating in enumerate(ratings)]
    random.shuffle(rows)
    dataset = kg.read(interactions=table(STEADY + rows[:3]), like_threshold=3)
    for row in rows[3:]:
        dataset = update_dataset(dataset, interactions=table([row]))
    assert verdicts(dataset, known_rows(dataset, "answers")) == expected(STEADY + rows)


@pytest.mark.parametrize(("moment", "known"), [(2500, [["x"], ["y"]]), (1500, [[], []])])
def test_a_test_file_is_scored_without_the_rows_that_follow_it(moment, known):
    added = [("a", "x", 5, START + 2000), ("a", "y", 1, START + 2000)]
    dataset = update_dataset(
        kg.read(interactions=table(STEADY), like_threshold=3), interactions=table(added)
    )
    held_out = Edges.of(dataset.users.rows(["u1"]), 0, dataset.items.rows(["x"]), START + moment)
    found = verdicts(dataset, known_before(dataset, held_out))
    assert [[item for user, item in side if user == "a"] for side in found] == known
