"""The classical baselines are the published methods, and their tuning sees no test row."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.evaluation import baselines
from kg_gcnr_jax.graph.statistics import graph_statistics
from kg_gcnr_jax.ranking.view import View


def random_likes(users, items):
    likes = (np.random.default_rng(0).random((users, items)) < 0.3).astype(np.float32)
    likes[0] = likes[:, 0] = 0
    return likes, scipy.sparse.csr_array(likes)


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_ease_equals_its_closed_form_on_unseen_items(shape):
    likes, sparse = random_likes(*shape)
    inverse = np.linalg.inv(likes.T @ likes + 5 * np.eye(shape[1]))
    expected = likes @ (np.eye(shape[1]) - inverse / np.diag(inverse))
    scores = baselines.Ease(sparse).scorer({"penalty": 5})(sparse)
    np.testing.assert_allclose(scores[likes == 0], expected[likes == 0], atol=1e-5)


def test_rp3beta_sums_over_every_walk_of_three_steps():
    likes, sparse = random_likes(8, 9)
    expected = np.zeros_like(likes)
    for user, item in np.argwhere(likes):
        for other in np.flatnonzero(likes[:, item]):
            expected[user] += likes[other] / likes[:, item].sum() ** 0.5 / likes[other].sum()
    scores = baselines.Rp3Beta(sparse).scorer({"item_power": 0.5, "user_power": 1})(sparse)
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


def test_a_large_catalogue_gets_rp3beta_and_is_told_so(films, monkeypatch):
    monkeypatch.setattr(baselines, "MOST_FACTORS", 100)
    metrics = films.evaluate()
    assert metrics["baseline"].startswith("rp3beta") and "ease/recall@10" not in metrics
    assert metrics["rp3beta/recall@10"] > 2 * metrics["popularity/recall@10"]


def test_test_rows_change_no_setting_and_no_score(films):
    view = films.ranker("test").view
    blind = dataclasses.replace(view, dataset=dataclasses.replace(view.dataset, test=Edges.of()))
    (_, settings, score), (_, blind_settings, blind_score) = map(baselines.tuned, (view, blind))
    users = np.unique(view.dataset.test.heads)
    assert settings == blind_settings
    np.testing.assert_array_equal(score(users), blind_score(users))


def test_a_user_with_no_likes_gets_the_popular_items(films):
    view = films.ranker("test").view
    scores = baselines.tuned(view)[2](np.array([view.dataset.num_nodes]))[0]
    assert (np.diff(baselines.likes_of(view).sum(0)[np.argsort(scores)]) >= 0).all()
    assert scores.max() > scores.min()


def test_tuning_fades_old_likes_where_tastes_move_on(films):
    rng = np.random.default_rng(0)
    starts = rng.integers(100, size=150)
    rows = [(u, (start + 2 * t) % 100, t) for u, start in enumerate(starts) for t in range(20)]
    users, items, times = np.array(rows).T
    dataset = kg.read(interactions={"user": users, "item": items, "timestamp": times + 10**9})
    view = View.of(dataset, graph_statistics(dataset), films.config, "test")
    assert baselines.tuned(view)[1]["fading"] > 0
