"""The scale of a column of ratings is that of its bulk, or reading stops and asks."""

import pytest
from made_up import advice, says

import kg_gcnr_jax as kg
from kg_gcnr_jax.reading.updating import update_dataset

STARS = [1, 2, 3, 4, 5] * 20


def rated(values, title="rating", user="u"):
    return {
        "user": [f"{user}{n}" for n in range(len(values))],
        "item": ["x"] * len(values),
        title: values,
    }


def counts(dataset):
    return len(dataset.train + dataset.valid + dataset.test + dataset.added), len(dataset.dislikes)


@pytest.mark.parametrize("stray", [-1, 10, 45, 99])
def test_one_odd_value_is_named_and_changes_no_other_row(stray):
    dataset = kg.read(interactions=rated([*STARS, stray]))
    assert counts(dataset) == (40, 60) and says(dataset, f"row 101: {stray}")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5, 20, 55, 70, 80, 95, 100] * 10, (40, 30)),
        (list(range(1, 11)) * 10 + [100], (40, 60)),
        ([0] * 200 + [2, 5, 7, 8, 9, 10] * 10, (240, 20)),
        ([0, 1, 2, 3, 4, 5] * 10, (20, 40)),
        ([-2, -1, 0, 1, 2] * 10, (20, 30)),
        ([0, 1] * 50 + [5], (51, 50)),
        ([1] * 40 + [2] * 25 + [3] * 15 + [4, 5, 6, 8] * 5 + [30], (101, 0)),
        ([3, 40, 700, 9000] * 10, (40, 0)),
        (["4/5", "2 stars", "4.5 out of 5"], (2, 1)),
    ],
    ids=[
        "percent",
        "marks",
        "implicit-zero",
        "real-zero",
        "signed",
        "labels",
        "counts",
        "plays",
        "worded",
    ],
)
def test_each_scale_has_its_own_likes(values, expected):
    assert counts(kg.read(interactions=rated(values))) == expected


@pytest.mark.parametrize(
    "title",
    ["Rating (1-5)", "review_score", "Stars [1 to 5]", "My Rating", "rating_out_of_5", "score/5"],
)
def test_ratings_are_found_under_the_titles_that_people_give_them(title):
    assert counts(kg.read(interactions=rated(STARS, title))) == (40, 60)


def test_a_title_can_declare_the_scale():
    assert counts(kg.read(interactions=rated([1, 4, 5, 8], "Rating (1-10)"))) == (1, 3)
    assert counts(kg.read(interactions=rated([0, 1, 4], "Rating (1-5)"))) == (2, 1)


@pytest.mark.parametrize("code", [-1, 99])
def test_a_common_code_for_no_rating_is_asked_about(code):
    table = rated(STARS + [code] * 25)
    unrated, _, unread = advice(f"row 101: {code}", interactions=table)
    assert counts(kg.read(interactions=table, **unrated)) == (65, 60)
    assert counts(kg.read(interactions=table, **unread)) == (125, 0)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (STARS + [0] * 40, "many zeros"),
        ([11, 14, 17, 20] * 10, "scores, or counts"),
        (STARS + [7, 8] * 3, "above"),
    ],
)
def test_a_column_that_fits_two_scales_is_asked_about(values, cause):
    assert {"like_threshold": "N"} in advice(cause, interactions=rated(values))
    dataset = kg.read(interactions=rated(values), like_threshold=4)
    assert counts(dataset)[0] == sum(value >= 4 for value in values)


def test_a_column_that_may_be_ratings_is_not_passed_over():
    table = rated(STARS, "Food rating")
    as_ratings, unread = advice("may be the users' ratings", interactions=table)
    assert counts(kg.read(interactions=table, **as_ratings)) == (40, 60)
    assert counts(kg.read(interactions=table, **unread)) == (100, 0)
    assert counts(kg.read(interactions=rated(STARS, "Average Rating"))) == (100, 0)


def test_an_update_on_another_scale_needs_its_own_threshold_and_leaves_the_rule():
    old, percent = kg.read(interactions=rated(STARS)), rated([20, 40, 90, 100], user="new")
    advice("like_threshold", update_dataset, old, interactions=percent)
    new = update_dataset(old, interactions=percent, options={"like_threshold": 70})
    assert counts(new) == (42, 62) and new.rules == old.rules
    with pytest.raises(kg.InputError, match="train again"):
        update_dataset(old, interactions=percent, options={"bins": 3})
