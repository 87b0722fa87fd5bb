"""The mix is fitted on shortlists, which must stand for all the candidates."""

import jax
import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.networks.mix import Evidence, Mix
from kg_gcnr_jax.training import mixing
from kg_gcnr_jax.training.run import Run


def test_the_bands_estimate_a_skewed_sum_closely():
    chances = 1 / np.arange(1, 100_001)
    starts, widths = mixing._bands(len(chances), 128)
    drawn = starts + (np.random.default_rng(0).random((50, len(starts))) * widths).astype(int)
    np.testing.assert_allclose(chances[drawn] @ widths, chances.sum(), rtol=0.03)


@pytest.mark.parametrize("size", [1, 50, 96, 100, 128])
def test_a_small_catalogue_is_listed_whole(size):
    starts, widths = mixing._bands(size, 128)
    assert starts.tolist() == list(range(size)) and (widths == 1).all()


def test_evidence_that_counts_only_for_pruned_nodes_leaves_the_kept_ones_alone():
    rng, shape = np.random.default_rng(0), (2000, 32)
    paths, popularity = rng.standard_normal((2, *shape), np.float32)
    kept, zeros = np.float32(rng.random(shape) < 0.5), np.zeros(shape, np.float32)
    truth = 2 * np.where(kept, paths, popularity)
    labels = np.arange(32) == np.argmax(truth + rng.gumbel(size=shape), 1)[:, None]
    evidence = Evidence(zeros, zeros, paths * kept, kept, popularity, zeros, zeros, zeros)
    asked = (np.zeros(2000, np.int32), zeros[:, 0])
    lists, mix = mixing.Shortlists(evidence, zeros + 1, labels, *asked), Mix(2)
    start = mix.init(jax.random.key(0), evidence, *asked)["params"]
    fitted = mixing._minimise(mixing._ranking_losses, mix, start, lists, zeros[:, 0] + 1)
    assert np.std(np.asarray(mixing._logits(mix, fitted, lists)) - truth) < 0.2


def test_without_a_mix_the_embedding_score_is_bent_as_it_was_trained(films):
    run = Run(films.dataset, kg.get_config(films.config, {"mix.enabled": False}))
    start = jax.tree.map(np.zeros_like, films.params["mix"])
    fitted = mixing.fit_mix(run, {"embedding": films.params["embedding"], "mix": start}, bool)
    np.testing.assert_array_equal(fitted["weights"][:2], films.params["embedding"]["link"][:2])
    assert not fitted["weights"][2:].any() and fitted["calibration"][0] > 0
