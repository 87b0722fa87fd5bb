"""Likely first-time answers are found by their other relations."""

import numpy as np
import scipy.sparse
from planted import SMALL, as_table
from sklearn.linear_model import Ridge

import kg_gcnr_jax as kg
from kg_gcnr_jax.graph.newcomers import RIDGE, fit_newcomers
from kg_gcnr_jax.training.choices import resolve
from kg_gcnr_jax.training.run import Run


def test_each_relation_is_regressed_on_the_others_alone():
    counts = np.random.default_rng(0).poisson(0.7, (200, 5)).astype(np.float32)
    _, weights = fit_newcomers(scipy.sparse.csr_array(counts))
    for row in range(5):
        others = np.log1p(np.delete(counts, row, 1))
        expected = Ridge(RIDGE, fit_intercept=False).fit(others, counts[:, row] > 0).coef_
        np.testing.assert_allclose(weights[row], np.insert(expected, row, 0), atol=1e-5)


def test_pruning_keeps_a_newcomer_that_no_walk_reaches():
    facts = [(f"p{n}", "spouse", f"q{n // 200}") for n in range(210)]
    facts += [(f"p{n}", "union", "marriage") for n in range(200)]
    facts += [(f"town{n}", "in", f"land{n}") for n in range(300)]
    dataset = kg.read(kg=as_table(facts), valid_share=0, test_share=0)
    builder = Run(dataset, resolve(kg.get_config(SMALL), dataset)).view.builder
    asked = dataset.relations.rows(["union"]) + len(dataset.relations)
    batch = builder(dataset.entities.rows(["marriage"]), asked)
    lacking = set(dataset.entities.rows([f"p{n}" for n in range(200, 210)]))
    assert set(np.flatnonzero(batch.newcomer_odds[0] > 10)) == lacking
    assert lacking <= set(batch.subgraphs.nodes.rows[batch.subgraphs.nodes.answerable])
