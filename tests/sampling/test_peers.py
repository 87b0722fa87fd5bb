"""The walk score, against a loop written from its description."""

import collections

import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.sampling import peers
from kg_gcnr_jax.sampling.batches import BatchBuilder
from kg_gcnr_jax.sampling.spreading import Weighted, over_edges


@pytest.fixture(scope="module")
def builder(films):
    return BatchBuilder.from_edges(
        films.dataset.train, films.dataset, films.statistics, kg.get_config()
    )


def test_each_step_divides_by_the_root_of_its_senders_likes(films, builder):
    dataset, target = films.dataset, films.dataset.task.target
    likes, links = dataset.train[dataset.is_target(dataset.train)], collections.defaultdict(list)
    for user, item in zip(likes.heads.tolist(), likes.tails.tolist(), strict=True):
        links[user].append(item)
        links[item].append(user)
    head, mass = int(likes.heads[0]), np.zeros(dataset.num_candidates)
    for item in links[head]:
        for peer in set(links[item]) - {head}:
            mass[links[peer]] += (len(links[item]) * len(links[peer])) ** -0.5
    found = builder.walk(np.array([head]), np.array([target])).evidence().at(None, len(mass))
    np.testing.assert_allclose(found[0] * peers.FAINT_SHARE, mass / mass.sum(), atol=1e-6)


def test_a_step_that_meets_too_many_keeps_the_heaviest(films, builder):
    users = films.dataset.users.start + np.arange(40, dtype=np.int32)[None]
    senders = Weighted(users, np.geomspace(1, 1e4, 40, dtype=np.float32)[None])
    asked = (builder.graph, senders, users[:, 0], np.array([films.dataset.task.target]), 99)
    whole, cut = (np.sort(over_edges(*asked, most).weights[0]) for most in (999, 10))
    np.testing.assert_allclose(cut, whole[-10:], rtol=0.05)


def test_ties_for_the_last_places_do_not_depend_on_the_padding():
    weights = np.random.default_rng(0).integers(1, 4, (1, 300)).astype(np.float32)
    alone = Weighted(np.arange(300)[None], weights)
    padded = Weighted(*(np.pad(part, ((0, 0), (0, 700))) for part in alone))
    expected = np.sort(np.argsort(-weights[0], kind="stable")[:150])
    for found in (alone, padded):
        assert found.heaviest(150).nodes[0].tolist() == expected.tolist()
