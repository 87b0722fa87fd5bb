"""The mix is fitted on samples, which must stand for all the candidates."""

import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.networks.mix import init_mix, mix_logits
from kg_gcnr_jax.training.mixing import samples
from kg_gcnr_jax.training.mixing.fitting import fit_weights
from kg_gcnr_jax.training.mixing.mix import fit_mix
from kg_gcnr_jax.training.run import Run


def test_the_bands_estimate_a_skewed_sum_closely():
    chances = 1 / np.arange(1, 100_001)
    starts, widths = samples._bands(len(chances), 128)
    drawn = starts + (np.random.default_rng(0).random((50, len(starts))) * widths).astype(int)
    np.testing.assert_allclose(chances[drawn] @ widths, chances.sum(), rtol=0.03)


@pytest.mark.parametrize("size", [1, 50, 96, 100, 128])
def test_a_small_catalogue_is_listed_whole(size):
    starts, widths = samples._bands(size, 128)
    assert starts.tolist() == list(range(size)) and (widths == 1).all()


@pytest.mark.parametrize("switch", ["kept", "walk", "relation"])
def test_the_fit_finds_weights_that_differ_between_two_sorts_of_candidates(switch):
    rng, shape = np.random.default_rng(0), (4000, 32)
    paths, popularity = rng.standard_normal((2, *shape), np.float32)
    relations, ones = np.int32(rng.random(4000) < 0.5), np.ones(shape, np.float32)
    is_on = relations[:, None] > 0 if switch == "relation" else rng.random(shape) < 0.5
    truth = np.where(is_on, paths, popularity)
    labels = np.arange(32) == np.argmax(truth + rng.gumbel(size=shape), 1)[:, None]
    evidence = {"paths": paths, "popularity": popularity}
    evidence |= (
        {} if switch == "relation" else {switch: ones * is_on * (20 if switch == "walk" else 1)}
    )
    asked = (relations, ones[:, 0])
    sampled = samples.Samples(evidence, ones, labels, *asked, ones > 0)
    start = init_mix(evidence, 2)
    fitted = start | fit_weights(start, sampled, ones[:, 0])
    assert np.std(mix_logits(fitted, evidence, *asked, np) - truth) < 0.12


def test_without_a_mix_the_embedding_score_is_bent_as_it_was_trained(films):
    run = Run(films.dataset, kg.get_config(films.config, {"mix.enabled": False}))
    start, embedding = (
        init_mix(films.params["mix"]["weights"], 6),
        films.trained_params["embedding"],
    )
    start["weights"]["paths"] = np.float32(0)
    fitted = fit_mix(run, {"embedding": embedding, "mix": start}, bool)
    weights = dict(fitted["weights"])
    assert [weights.pop("embedding"), weights.pop("damped")] == embedding["link"][:2].tolist()
    assert not any(weights.values()) and fitted["calibration"][0] > 0


def test_evidence_past_all_that_validation_saw_never_counts_against_a_candidate():
    mix = init_mix(["popularity"], 1) | {"ceilings": {"popularity": np.float32(2)}}
    mix["weights"]["popularity"] = np.float32(-1)
    evidence = {"popularity": np.float32([[1, 2, 5]]), "unweighed": np.float32([[9, 0, 0]])}
    logits = mix_logits(mix, evidence, np.zeros(1, np.int32), np.zeros(1, np.float32))
    assert logits.tolist() == [[-1, -2, 1]]
