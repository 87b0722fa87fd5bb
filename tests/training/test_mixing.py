"""The mix is fitted on shortlists, which must stand for all the candidates."""

import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.networks.mix import init_mix, mix_logits
from kg_gcnr_jax.training.phases import mixing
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
    evidence = {"paths": paths * kept, "kept": kept, "popularity": popularity}
    asked = (np.zeros(2000, np.int32), zeros[:, 0])
    lists = mixing.Shortlists(evidence, zeros + 1, labels, *asked, zeros == 0)
    start = mixing._part(init_mix(evidence, 2), mixing.WEIGHTS)
    fitted = mixing._minimise(mixing._ranking_losses, start, lists, zeros[:, 0] + 1)
    assert np.std(np.asarray(mixing._logits(fitted, lists)) - truth) < 0.2


def test_without_a_mix_the_embedding_score_is_bent_as_it_was_trained(films):
    run = Run(films.dataset, kg.get_config(films.config, {"mix.enabled": False}))
    start, embedding = (
        init_mix(films.params["mix"]["weights"], 6),
        films.trained_params["embedding"],
    )
    start["weights"]["paths"] = np.float32(0)
    fitted = mixing.fit_mix(run, {"embedding": embedding, "mix": start}, bool)
    weights = dict(fitted["weights"])
    assert [weights.pop("embedding"), weights.pop("damped")] == embedding["link"][:2].tolist()
    assert not any(weights.values()) and fitted["calibration"][0] > 0


def test_evidence_past_all_that_validation_saw_never_counts_against_a_candidate():
    mix = init_mix(["popularity"], 1) | {"ceilings": {"popularity": np.float32(2)}}
    mix["weights"]["popularity"] = np.float32(-1)
    evidence = {"popularity": np.float32([[1, 2, 5]]), "unweighed": np.float32([[9, 0, 0]])}
    logits = mix_logits(mix, evidence, np.zeros(1, np.int32), np.zeros(1, np.float32))
    assert logits.tolist() == [[-1, -2, 1]]
