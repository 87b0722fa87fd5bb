"""The encoder's steps on histories: what a question sees, and what it learns from that."""

import dataclasses

import jax
import numpy as np
import pytest
from planted import SMALL, as_events, shop_rows

import kg_gcnr_jax as kg
from kg_gcnr_jax.sampling.for_training.histories import Epoch
from kg_gcnr_jax.training import choices
from kg_gcnr_jax.training.phases import embedding_histories
from kg_gcnr_jax.training.run import Run

LENGTH = 4


def builder_for(dataset, changes=(), **masking):
    run = Run(dataset, choices.resolve(kg.get_config(SMALL, dict(changes)), dataset))
    builder = embedding_histories._builder(run, run.view.graph)
    plain = {"cold_heads": 0, "cold_nodes": 0, "unnamed_heads": 0, "horizon": 1} | masking
    return run, dataclasses.replace(builder, masking=dataclasses.replace(builder.masking, **plain))


def all_rows(builder, seed=0):
    rng = np.random.default_rng(seed)
    epoch = Epoch.of(builder.neighbours.graph, builder.dataset, builder.masking, rng)
    return epoch.rows(np.arange(0, len(epoch.edges), LENGTH), LENGTH, rng)


def serial_tables(users=300):
    """Everyone watches six episodes of a looping serial, half of them backwards."""
    rng, rows = np.random.default_rng(0), []
    for user, first in enumerate(rng.integers(40, size=users)):
        episodes = (first + (-1) ** user * np.arange(6)) % 40
        rows += [(f"u{user}", f"e{episode}", 1e9 + step) for step, episode in enumerate(episodes)]
    parts = {"train": [row for row in rows if row[2] < 1e9 + 5], "valid": rows[5::6]}
    names = ("user", "item", "timestamp")
    return {
        part: dict(zip(names, map(list, zip(*own, strict=True)), strict=True))
        for part, own in parts.items()
    }


@pytest.fixture(scope="module")
def shop():
    return kg.read(interactions=as_events(shop_rows()), target="purchase")


@pytest.fixture(scope="module")
def serial():
    changes = {"paths.enabled": False, "embedding.steps": 400, "embedding.width": 32}
    changes |= {"embedding.dropout": 0.1, "embedding.batch_size": 256, "embedding.triples": 8}
    return kg.train(kg.read(**serial_tables()), kg.get_config(SMALL, changes), verbose=False)


def test_an_epoch_asks_each_edge_once_and_counts_all_its_others(facts):
    run, builder = builder_for(facts.dataset, whole_pairs=False)
    rows, graph = all_rows(builder), run.view.graph
    assert sorted(rows.edges[rows.asked]) == list(range(2 * len(facts.dataset.train)))
    counted = rows.visible.sum(2) + rows.rest_counts.sum(2)
    errors = (counted - graph.degrees[rows.heads] + 1)[rows.asked]
    assert np.mean(errors == 0) > 0.8 and abs(errors.mean()) < 0.1  # Long lists are sampled.


def test_with_times_a_question_sees_only_earlier_edges_and_never_its_item(shop):
    run, builder = builder_for(shop)
    rows, lists = all_rows(builder), run.view.graph.base
    row, question, seen = np.nonzero(rows.visible)
    asked, read = rows.edges[row, question], rows.edges[row, seen]
    assert len(read) > 1000 and (rows.heads[row, question] == rows.heads[row, seen]).all()
    assert (lists.lags[read] >= lists.lags[asked]).all()
    assert (lists.neighbours[read] != lists.neighbours[asked]).all()
    for row, question, place in np.argwhere(rows.rest_counts)[::50]:
        own, edge = run.view.graph.list_of(rows.heads[row, question]), rows.edges[row, question]
        assert own.lags[own.neighbours == rows.rest[row, place]].max() >= lists.lags[edge]


@pytest.mark.parametrize("name", ["films", "facts"])
def test_a_masked_step_scores_as_a_graph_without_the_asked_edge_does(name, request):
    """On average, since the step samples neighbours. The head's tokens are left out of it."""
    dataset, rng = request.getfixturevalue(name).dataset, np.random.default_rng(0)
    changes = {"embedding.hops": 0, "embedding.transformer": False, "embedding.sample_above": 0}
    run, builder = builder_for(dataset, changes, whole_pairs=True)
    params = jax.tree.map(np.copy, request.getfixturevalue(name).params["embedding"])
    table = params["table"] = 0.01 * rng.normal(size=params["table"].shape).astype("f4")
    params["convolutions_0"]["others"] = np.eye(table.shape[1], dtype="f4")
    epoch = Epoch.of(run.view.graph, dataset, builder.masking, rng)
    first = epoch.rows(np.array([0]), LENGTH, rng)
    slot = np.flatnonzero(first.asked[0])[0]
    ends = [first.heads[0, slot], run.view.graph.base.neighbours[first.edges[0, slot]]]

    @jax.jit
    def vectors(questions, table):
        given = (questions.sample, table[questions.rows], table.__getitem__)
        return [part[slot] for part in run.scorer.embed(params, "judge_sample", *given)[1:]]

    def exact(edges):
        other = Run(dataclasses.replace(dataset, train=edges), run.config)
        return np.asarray(other.ranker({"embedding": params}).vectors.nodes)[ends]

    steps = (builder(epoch.rows(np.array([0]), LENGTH, rng), rng) for _ in range(400))
    mean = np.mean([vectors(questions, table) for questions in steps], axis=0)
    train = dataset.train
    without = exact(train[~(np.isin(train.heads, ends) & np.isin(train.tails, ends))])
    assert np.abs(mean - without).mean() < 0.3 * np.abs(mean - exact(train)).mean()


def test_a_heads_other_answers_are_no_rivals(films):
    run, builder = builder_for(films.dataset)
    rows = all_rows(builder)
    sample = builder(rows, np.random.default_rng(0)).sample
    for question in np.flatnonzero(rows.asked)[::37]:
        liked = run.view.graph.answers(rows.heads.flat[question], films.dataset.task.target)
        assert set(np.flatnonzero(sample.known[question] | sample.labels[question])) == set(liked)
        assert sample.labels[question].sum() == 1 and not (sample.known & sample.labels).any()


def test_the_encoder_learns_which_item_comes_next(serial):
    assert serial.evaluate()["ndcg@10"] > 0.9


def test_a_history_in_a_request_is_read_in_its_order(serial):
    episodes = ["e10", "e11", "e12", "e13"]
    assert serial.recommend(history=episodes, k=1)["item"] == ["e14"]
    assert serial.recommend(history=episodes[::-1], k=1)["item"] == ["e9"]
