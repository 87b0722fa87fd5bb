import functools

import jax
import numpy as np
import pytest
import rax
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from kg_gcnr_jax import ops

rng = np.random.default_rng(0)
SCORES = rng.normal(size=(6, 20)).astype(np.float32)
LABELS, WHERE = rng.random((6, 20)) < 0.4, rng.random((6, 20)) < 0.8
AT_K = [ops.precision_at_k, ops.recall_at_k, ops.f1_at_k, ops.ndcg_at_k]
METRICS = {metric.__name__: jax.jit(functools.partial(metric, k=3)) for metric in AT_K}
METRICS |= {"auc": jax.jit(ops.auc), "accuracy": jax.jit(ops.accuracy)}
every_metric = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
filtered_rank = jax.jit(ops.filtered_rank)
tied_scores = arrays(np.float32, 8, elements=st.sampled_from([-np.inf, -1.0, 0.0, 2.0, np.inf]))


@pytest.mark.parametrize("k", [3, 50])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ops.precision_at_k, rax.precision_metric),
        (ops.recall_at_k, rax.recall_metric),
        (ops.ndcg_at_k, rax.ndcg_metric),
    ],
)
def test_metrics_at_k_agree_with_rax(ours, theirs, k):
    reference = jax.jit(functools.partial(theirs, topn=k, reduce_fn=None))
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        expected = reference(SCORES, np.float32(LABELS), where=WHERE)
    got = jax.jit(ours, static_argnames="k")(SCORES, LABELS, k=k, where=WHERE)
    assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("f1_at_k", lambda labels, scores: f1_score(labels, rankdata(-scores) <= 3)),
        ("accuracy", lambda labels, scores: accuracy_score(labels, scores >= 0.5)),
        ("auc", roc_auc_score),
    ],
)
def test_metrics_agree_with_scikit_learn(name, reference):
    expected = [reference(y[m], s[m]) for s, y, m in zip(SCORES, LABELS, WHERE, strict=True)]
    assert_allclose(METRICS[name](SCORES, LABELS, where=WHERE), expected, atol=1e-6)


@given(tied_scores, arrays(bool, 6))
def test_auc_counts_a_tie_as_half(scores, labels):
    labels = np.r_[True, False, labels]
    assert_allclose(METRICS["auc"](scores, labels), roc_auc_score(labels, rankdata(scores)), 1e-6)


@every_metric
def test_padding_changes_no_metric(metric):
    padded = [np.pad(array, [(0, 0), (2, 0)], constant_values=9) for array in (SCORES, LABELS)]
    got = jax.vmap(metric)(*padded, where=np.pad(WHERE, [(0, 0), (2, 0)]))
    assert_allclose(got, metric(SCORES, LABELS, where=WHERE), atol=1e-6)


@every_metric
def test_a_fully_masked_query_scores_zero(metric):
    assert_array_equal(metric(SCORES, LABELS, where=np.zeros_like(WHERE)), 0)


@every_metric
def test_nan_ranks_below_minus_infinity(metric):
    odd, usual = np.full_like(SCORES, np.nan), np.full_like(SCORES, -9)
    odd[:, -2:], usual[:, -2:] = -np.inf, -8
    assert_array_equal(metric(odd, LABELS, where=WHERE), metric(usual, LABELS, where=WHERE))


@given(tied_scores, st.integers(0, 7), arrays(bool, 8))
def test_filtered_rank_is_the_mean_rank_among_the_answer_and_the_unmasked(scores, answer, where):
    rivals = [scores[i] for i in np.flatnonzero(where) if i != answer]
    expected = rankdata(-np.array([scores[answer], *rivals]))[0]
    assert filtered_rank(scores, answer, where=where) == expected


def test_a_nan_answer_ranks_last_and_a_nan_rival_beats_nothing():
    scores = np.tile(np.float32([np.nan, -np.inf, np.nan, 1]), (2, 1))
    assert filtered_rank(scores, np.array([0, 1])).tolist() == [4, 2]


def test_a_constant_scorer_gets_a_chance_level_mrr():
    ranks = filtered_rank(np.zeros((50, 999), np.float32), np.arange(50))
    assert_allclose(ops.mean_reciprocal_rank(ranks), 1 / 500, rtol=1e-5)
    assert ops.hits_at_k(ranks, 10) == 0


def test_an_answer_never_found_scores_zero():
    ranks = np.float32([1, 4, np.inf, np.nan])
    assert ops.mean_reciprocal_rank(ranks) == 1.25 / 4
    assert ops.hits_at_k(ranks, 4) == 0.5


@pytest.mark.parametrize("name", ["recall_at_k", "f1_at_k", "ndcg_at_k"])
def test_an_unscored_relevant_item_counts_as_one_at_the_end_of_the_list(name):
    scores, labels = np.float32([3, 2, 1, 0, -1]), np.array([0, 1, 0, 1, 1])
    metric = getattr(ops, name)
    assert_allclose(metric(scores[:3], labels[:3], k=3, unscored=2), metric(scores, labels, k=3))


def test_ndcg_from_filtered_ranks_equals_that_of_the_whole_lists():
    scores = np.random.default_rng(0).normal(size=(3, 9)).astype(np.float32)
    labels = np.arange(9) % np.array([[2], [4], [9]]) == 0
    queries, answers = np.nonzero(labels)
    ranks = ops.filtered_rank(scores[queries], answers, where=~labels[queries])
    assert_allclose(
        ops.ndcg_from_ranks(ranks, queries, 3), ops.ndcg_at_k(scores, labels, k=9), 1e-5
    )
