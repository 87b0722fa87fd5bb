"""A large catalogue is ranked on a shortlist, which must give nearly the exact lists."""

import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.ranking import matching, ranker, shortlists
from kg_gcnr_jax.ranking.vectors import _encode, _unconvolved
from kg_gcnr_jax.training.mixing.samples import gather
from kg_gcnr_jax.training.run import Run

ITEMS, USERS, CLUBS = 6000, 3000, 60
ASKED = [f"u{user}" for user in range(40)]


@pytest.fixture(scope="module")
def wide():
    """User `u{n}` likes items of club n % 60, and the first of those most often."""
    rng, users = np.random.default_rng(0), np.repeat(np.arange(USERS), 12)
    items = users % CLUBS + CLUBS * (ITEMS // CLUBS * rng.random(len(users)) ** 2).astype(int)
    likes = {"user": [f"u{user}" for user in users], "item": [f"i{item}" for item in items]}
    model = kg.train(kg.read(interactions=likes), "quick", verbose=False)
    assert model.dataset.num_candidates > shortlists.LISTED_WHOLE
    return model


def scores_of(answers):
    return {(row["user"], row["item"]): row["score"] for row in answers}


def assert_nearly_exact(model, **options):
    listed = scores_of(model.recommend(users=ASKED, **options))
    exact = scores_of(model.recommend(users=ASKED, candidates=model.candidates, **options))
    both = listed.keys() & exact.keys()
    assert len(listed) == len(exact) and len(both) >= 0.99 * len(exact)
    assert max(abs(listed[pair] - exact[pair]) for pair in both) < 0.2


@pytest.mark.parametrize("options", [{}, {"k": 25}, {"k": 100}, {"diversity": 0.5}], ids=str)
def test_a_shortlist_gives_nearly_the_exact_lists_and_scores(wide, options):
    assert_nearly_exact(wide, **options)


def test_candidates_that_the_embedding_score_does_not_search_still_get_it(wide, monkeypatch):
    monkeypatch.setattr(matching, "MOST_SEARCHED", 2048)
    assert_nearly_exact(wide.update(interactions={"user": ["new"], "item": ["i0"]}))


def test_a_list_is_full_and_exact_when_all_of_its_shortlist_is_excluded(wide):
    exact = wide.recommend("u1", k=3010)["item"]
    assert wide.recommend(users=["u1", "u2"], exclude=exact[:3000])["item"][:10] == exact[3000:]


def test_a_user_gets_the_same_list_alone_as_among_others(wide):
    together = scores_of(wide.recommend(users=ASKED))
    for pair, score in scores_of(wide.recommend("u7")).items():
        assert together[pair] == pytest.approx(score, abs=1e-3)


def test_the_quick_model_finds_the_club_and_gives_paths_as_its_reasons(wide):
    answers = wide.recommend(history=["i5", "i65"], explain=True)
    assert {int(item[1:]) % CLUBS for item in answers["item"]} == {5}
    assert all("who liked i" in text for text in answers["explanation"])


def test_a_user_with_no_history_gets_popular_items_though_others_get_rarer_ones(wide):
    assert wide.params["mix"]["weights"]["popularity"] < 0
    counts = wide.ranker("answers").view.graph.counts(wide.dataset.task.target)
    listed = counts[wide.dataset.items.rows(wide.recommend()["item"])]
    assert listed.tolist() == np.sort(counts)[:-11:-1].tolist()


@pytest.mark.parametrize("name", ["films", "facts"])
def test_the_host_the_device_and_a_full_shortlist_mix_alike(name, request, monkeypatch):
    ranking = request.getfixturevalue(name).ranker("valid")
    asked = (ranking.view.dataset.valid.heads[:4], ranking.view.dataset.valid.relations[:4])

    def scores(**options):
        return next(ranking.map(lambda scored: scored.scores, *asked, **options))

    on_host = scores()
    monkeypatch.setattr(ranker, "LISTED_WHOLE", 0)
    monkeypatch.setattr(shortlists, "EMBEDDING_LEADERS", 8)
    everyone = shortlists.Shortlisting(np.tile(np.arange(on_host.shape[1]), (4, 1)))
    np.testing.assert_allclose(scores(), on_host, atol=1e-3)
    np.testing.assert_allclose(scores(shortlisting=everyone), on_host, atol=1e-3)


def test_with_no_convolution_the_host_gives_the_vectors_of_the_network(wide):
    ranking = wide.ranker("valid")
    params, scorer, graph = ranking.params["embedding"], ranking.scorer, ranking.view.prepared
    _, nodes = _encode(scorer, params, graph, None, ranking.learned)
    on_host = _unconvolved(params, ranking.learned, ranking.view).nodes
    np.testing.assert_allclose(on_host[: len(nodes)], nodes, atol=1e-5)


def test_the_mix_is_fitted_on_samples_that_stand_for_every_sort_of_candidate(wide):
    run = Run(wide.dataset, wide.config)
    found = gather(run, wide.trained_params, run.valid_sample(1024), bool)
    counts = run.view.graph.counts(wide.dataset.task.target)[: wide.dataset.num_candidates]
    for count in (0, 1, 4):
        is_of_sort = np.isclose(found.evidence["popularity"], np.log1p(count))
        estimate = (found.stands_for * is_of_sort).sum(1).mean()
        assert estimate == pytest.approx(np.sum(counts == count), rel=0.25)
