import dataclasses

import jax
import numpy as np
import pytest

from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.device import graphs_tuple, only_visible
from kg_gcnr_jax.graph.statistics import round_statistics
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.sampling.batches import BatchBuilder, learned_rows
from kg_gcnr_jax.training.choices import hiding_like_validation
from kg_gcnr_jax.training.phases.factors import FACT_WEIGHTS, best_factors
from kg_gcnr_jax.training.run import Run


def with_other_hidden_edges(dataset, visible):
    """The same visible edges, but each hidden one leads somewhere else."""
    train = dataset.train
    tails = np.where(visible, train.tails, (train.tails + 7) % dataset.num_candidates)
    return dataclasses.replace(dataset, train=Edges.of(train.heads, train.relations, tails))


@pytest.mark.parametrize("name", ["films", "facts"])
def test_a_hidden_edge_changes_nothing_in_its_rounds_inputs_or_scores(name, request):
    model = request.getfixturevalue(name)
    dataset, run = model.dataset, Run(model.dataset, model.config)
    (visible, questions), builder, _ = next(run.rounds("paths", 0.2))
    asked = (questions.heads[:8], questions.relations[:8])
    # Noise, so that no part is still silent at its zero start.
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: x + rng.normal(0, 0.1, x.shape).astype(x.dtype), model.params)

    def inputs(edges, weights, builder):
        whole = graphs_tuple(edges, dataset.num_nodes, len(dataset.relations))
        graph = only_visible(whole, weights > 0)
        return Inputs(graph, learned_rows(dataset, edges[weights > 0]), builder(*asked))

    def builder_on(edges):
        statistics = round_statistics(
            run.view.statistics, edges, dataset, hiding_like_validation(dataset, 0.2).new_answers
        )
        return BatchBuilder.from_edges(edges, dataset, statistics, model.config)

    weights, other = visible.astype(np.float32), with_other_hidden_edges(dataset, visible).train
    ours = inputs(dataset.train, weights, builder)
    theirs = inputs(other, weights, builder_on(other[visible]))
    leaky = inputs(dataset.train, np.ones_like(weights), builder_on(dataset.train))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
    score = jax.jit(model.scorer)
    np.testing.assert_array_equal(score(params, ours), score(params, theirs))
    assert not np.allclose(score(params, ours), score(params, leaky), atol=1e-3)


@pytest.mark.parametrize("fact_weight", FACT_WEIGHTS)
def test_a_rounds_factors_know_nothing_of_its_hidden_edges(films, fact_weight, monkeypatch):
    monkeypatch.setattr("kg_gcnr_jax.training.phases.factors.FACT_WEIGHTS", (fact_weight,))
    (visible, _), _, _ = next(Run(films.dataset, films.config).rounds("embedding", 0.2))
    similarities = []
    for dataset in (films.dataset, with_other_hidden_edges(films.dataset, visible)):
        factors = best_factors(dataset, 16, np.random.default_rng(0))
        table = factors.table + factors.shift(visible, np.random.default_rng(1))
        similarities.append((table @ table.T, factors.table @ factors.table.T))
    (ours, ours_whole), (theirs, theirs_whole) = similarities
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert not np.allclose(ours_whole, theirs_whole, atol=0.1)


def test_held_out_facts_do_not_steer_the_walk(facts):
    valid = facts.dataset.valid
    other = dataclasses.replace(
        facts.dataset, valid=Edges.of(valid.heads, valid.relations, valid.heads)
    )
    ours, theirs = (
        Run(dataset, facts.config).view.statistics for dataset in (facts.dataset, other)
    )
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
