"""Own modules, public batches, and another tool's lists under the same rules."""

import csv
import dataclasses
import json
import runpy
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from command_line import succeed
from planted import SMALL, as_table, film_tables, language_facts
from recipes import run_recipe, write_csv

import kg_gcnr_jax as kg
from kg_gcnr_jax.config import flatten
from kg_gcnr_jax.ranking.scorers import build_scorer

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_convolution.py"


class MeanInterests(nn.Module):
    @nn.compact
    def __call__(self, asking, heads, nodes, queries):
        tails = jnp.where(queries.set_mask[..., None], nodes[queries.set_tails], 0)
        return nn.Dense(nodes.shape[1])(tails.mean(2))


class PlainEncoder(nn.Module):
    width: int = 16

    @nn.compact
    def __call__(self, heads, relations, interests, queries):
        return nn.Dense(self.width)(heads * relations + interests.sum(1))


class WalksAlone(nn.Module):
    @nn.compact
    def __call__(self, subgraph):
        return jnp.append(nn.Dense(1)(jnp.log1p(1e4 * subgraph.nodes.walks))[:, 0], 0.0)


def test_the_short_example_swaps_the_convolution_trains_saves_and_loads(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    for role, table in film_tables().items():
        write_csv(tmp_path / f"{role}.csv", table)
    example, run = runpy.run_path(str(EXAMPLE)), tmp_path / "run"
    model = example["main"](tmp_path, run, dict(flatten(SMALL)) | {"paths.enabled": False})
    assert "Embed_0" in model.params["embedding"]["convolutions_0"]
    assert (
        np.mean([int(i[1:]) % 4 == 1 for i in model.recommend(history=["f1", "f5"])["item"]]) > 0.7
    )
    with pytest.raises(kg.InputError, match="convolution=RelationalConvolution"):
        kg.load(run)
    with pytest.raises(kg.InputError, match="do not fit these modules"):
        kg.load(run, kg.Modules(convolution=example["RelationalConvolution"](99)))


def test_the_other_parts_can_be_replaced_and_every_parameter_gets_a_gradient(films):
    own = kg.Modules(interests=MeanInterests(), encoder=PlainEncoder(), paths=WalksAlone())
    scorer = build_scorer(films.config, films.dataset, own)
    inputs, labels = next(kg.batches(films.dataset, films.config))

    @jax.jit
    def gradients(inputs):
        loss = jax.grad(lambda params: -jnp.where(labels, scorer(params, inputs), 0).sum())
        return loss(scorer.init(jax.random.key(0, impl="unsafe_rbg"), inputs))

    found = gradients(inputs)
    for part in (found["paths"], found["embedding"]["interests"], found["embedding"]["encoder"]):
        assert part.keys() == {"Dense_0"} and np.abs(part["Dense_0"]["kernel"]).max() > 0


def test_a_module_that_cannot_work_is_refused(films):
    with pytest.raises(kg.InputError, match=r"encoder module gave shape \(1, 1\)"):
        kg.train(films.dataset, SMALL, modules=kg.Modules(encoder=PlainEncoder(1)), verbose=False)
    with pytest.raises(kg.InputError, match="would never run"):
        kg.train(films.dataset, {"paths.enabled": False}, modules=kg.Modules(paths=WalksAlone()))
    with pytest.raises(kg.InputError, match="instance"):
        kg.Modules(paths=WalksAlone)


def test_public_batches_keep_one_shape_and_hide_their_answers(films):
    stream = kg.batches(films.dataset, films.config, size=64)
    batches = [next(stream) for _ in range(8)]
    assert len({str(jax.tree.map(np.shape, batch)) for batch in batches}) == 1
    for inputs, labels in batches:
        edges = set(
            zip(inputs.graph.senders.tolist(), inputs.graph.receivers.tolist(), strict=True)
        )
        queries, answers = np.nonzero(labels)
        assert labels.any(1).all()
        assert not edges & set(zip(inputs.batch.queries.heads[queries], answers, strict=True))


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def as_if_given(model):
    """Answers come from the graph that the test part is scored on."""
    return dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, given_split=True))


def test_the_recipe_scores_the_models_own_lists_as_it_scores_the_model(films, films_run, tmp_path):
    lists = as_if_given(films).recommend(users=films.dataset.users.ids)
    lists.write(tmp_path / "their_lists.tsv")
    (tmp_path / "run").symlink_to(films_run)
    printed = run_recipe("Another tool's lists, and your own layers", tmp_path)
    metrics, results = json.loads(printed[1].out), rows_of(tmp_path / "per_user.tsv")
    for name in ("recall@10", "ndcg@10"):
        assert metrics[name] == metrics[f"model/{name}"] > metrics[f"popularity/{name}"]
        values = [float(row[name]) for row in results]
        expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
        assert (metrics[f"ci_low/{name}"], metrics[f"ci_high/{name}"]) == pytest.approx(expected)
    assert {row["user"] for row in results} == {
        r["user"] for r in rows_of(tmp_path / "split/test.tsv")
    }
    assert "auc" not in metrics


def test_listed_facts_are_filtered_tied_and_missed_by_the_same_rules(facts, facts_run, tmp_path):
    test = [("person0", "speaks", "language9"), ("person1", "speaks", "language8")]
    known = [head for head, _, tail in language_facts() if tail == "language9"][-1]
    lists = [
        ("person0", "speaks", "?", "town1", 1 + 1e-12),  # float32 would tie it with the next two.
        ("person0", "speaks", "?", "language9", 1),
        ("person0", "speaks", "?", "town2", 1),
        ("?", "speaks", "language9", known, 9),
        ("?", "speaks", "language9", "nobody", 8),
        ("?", "speaks", "language9", "person0", 7),
        ("person1", "speaks", "?", "town1", 1),
    ]
    columns = ("head", "relation", "tail", "answer", "score")
    write_csv(tmp_path / "lists.csv", dict(zip(columns, zip(*lists, strict=True), strict=True)))
    write_csv(tmp_path / "test.csv", as_table(test))
    files = ["--test", tmp_path / "test.csv", "--predictions", tmp_path / "lists.csv"]
    text = succeed("evaluate", facts_run, *files, "--per-query", tmp_path / "ranks.tsv").out
    ranks = {(row["answer"]): float(row["rank"]) for row in rows_of(tmp_path / "ranks.tsv")}
    assert ranks == {"language9": 2.5, "person0": 1, "language8": np.inf, "person1": np.inf}
    assert "1 question(s) have no list" in text and "1 row(s) name an unknown answer" in text
    with pytest.raises(kg.InputError, match="lists no known answer"):
        facts.evaluate(predictions={name: ["x"] for name in columns[:4]})


def test_the_two_scores_are_shown_apart_and_relations_add_up(facts):
    metrics = facts.evaluate()
    alone = {name: facts.params[name] for name in ("paths", "mix")}
    config = kg.get_config(facts.config, {"embedding.enabled": False})
    alone["mix"] = jax.tree.map(np.zeros_like, alone["mix"])
    alone["mix"]["weights"]["paths"] = np.float32(1)
    del alone["mix"]["ceilings"]
    expected = dataclasses.replace(facts, trained_params=alone, config=config).evaluate()["mrr"]
    assert metrics["paths/mrr"] == pytest.approx(expected, abs=2e-3)
    assert metrics["embedding/mrr"] != metrics["paths/mrr"]
    both = metrics["tails of speaks/mrr"] + metrics["heads of speaks/mrr"]
    assert both / 2 == pytest.approx(metrics["mrr"])
