import dataclasses
import json

import jax
import numpy as np
import pytest
from planted import SMALL, as_table, fact_tables, film_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.config import flatten
from kg_gcnr_jax.sampling.for_training.candidates import sample_nodes
from kg_gcnr_jax.training import choices, encoder_choices, sequence
from kg_gcnr_jax.training.phases import embedding as embedding_phase
from kg_gcnr_jax.training.phases import embedding_histories
from kg_gcnr_jax.training.phases import paths as path_phase
from kg_gcnr_jax.training.phases.factors import Factors
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.monitor import Monitor


def train(tables, changes=(), **options):
    config = dict(flatten(SMALL)) | dict(changes)
    return kg.train(kg.read(**tables), config, verbose=False, **options)


def test_a_planted_rule_is_found(facts):
    assert (
        facts.evaluate()["mrr"] > 0.6
    )  # Half the questions ask for any one of a language's speakers.
    truth = fact_tables()["test"]
    answers = facts.complete(queries=[(head, "speaks", "?") for head in truth["head"]], k=1)
    assert answers["answer"] == truth["tail"]


def test_on_random_data_the_model_stays_at_chance():
    tables, rng = film_tables(), np.random.default_rng(0)
    items = [f"f{film}" for _ in range(200) for film in rng.choice(120, 8, replace=False)]
    tables["interactions"]["item"] = items
    metrics = train(tables).evaluate()
    assert metrics["recall@10"] < 0.17  # Chance is 0.09, and a planted genre gives 0.4.
    assert abs(metrics["auc"] - 0.5) < 0.1


def test_the_same_seed_gives_the_same_model_and_recompiles_nothing(films, caplog):
    with jax.log_compiles():
        again = train(film_tables())
    jax.tree.map(np.testing.assert_array_equal, again.params, films.params)
    assert "_gradient" not in caplog.text
    other = train(film_tables(), {"paths.steps": 2}, seed=1)
    assert not np.allclose(other.params["embedding"]["table"], films.params["embedding"]["table"])


def test_the_quick_config_finds_the_planted_genres_without_a_step():
    model = kg.train(kg.read(**film_tables()), "quick", verbose=False)
    assert not any("phase" in record for record in model.history)
    assert np.mean([int(item[1:]) % 4 == 1 for item in model.recommend("u1")["item"]]) >= 0.8


def test_a_run_compiles_its_step_once_however_many_rounds_it_has(caplog):
    changes = {
        "embedding.enabled": False,
        "paths.layers": 1,
        "paths.steps": 40,
        "mix.enabled": False,
    }
    jax.config.update("jax_log_compiles", True)  # For all threads: one compiles ahead.
    try:
        model = train(film_tables(), changes)
    finally:
        jax.config.update("jax_log_compiles", False)
    assert caplog.text.count("Compiling jit(_gradient)") == 1
    assert model.params.keys() == {"paths", "mix"}
    assert {name: one for name, one in model.params["mix"]["weights"].items() if one} == {
        "paths": 0.5
    }
    assert len(model.recommend("u0")) == 10


def test_the_embedding_score_learns_alone_with_the_papers_loss_and_pruning():
    changes = {
        "paths.enabled": False,
        "pretrain.factorise": False,
        "embedding.loss": "binary",
        "embedding.prune_share": 0.1,
        "embedding.transformer": False,
        "embedding.hops": 0,
        "embedding.n3": 0.0,
        "embedding.steps": 60,
        "embedding.learning_rate": 0.02,
    }
    model = train(film_tables(), changes)
    assert "paths" not in model.params
    assert np.mean([int(item[1:]) % 4 == 1 for item in model.recommend("u1")["item"]]) >= 0.8


def test_eip_pruning_drops_the_least_likely_interactions_and_nothing_else(films):
    run = Run(films.dataset, kg.get_config(films.config, {"embedding.prune_share": 0.1}))
    pruning, edges = Pruning(run), films.dataset.train
    pruning.judge(run.ranker(films.params))
    kept, targets = pruning.kept(0), films.dataset.is_target(edges)
    assert kept[~targets].all() and (~kept).sum() == round(0.1 * targets.sum())
    nodes = np.asarray(run.ranker(films.params).vectors.nodes)
    closeness = (nodes[edges.heads] * nodes[edges.tails]).sum(1)
    assert closeness[~kept].mean() < np.quantile(closeness[targets], 0.2)


def test_a_loss_that_turns_nan_is_named_and_nothing_is_saved(tmp_path):
    with pytest.raises(kg.InputError, match=r"(?s)loss became.*embedding\.learning_rate"):
        train(film_tables(), {"embedding.learning_rate": 1e30}, workdir=tmp_path)
    assert not (tmp_path / "model").exists()


def test_a_finished_run_is_not_overwritten(films_run):
    before = (films_run / "metrics.jsonl").read_text()
    with pytest.raises(kg.InputError, match="finished"):
        train(film_tables(), workdir=films_run)
    assert (films_run / "metrics.jsonl").read_text() == before
    assert json.loads(before.splitlines()[0]).items() >= {"start_step": 0, "devices": 1}.items()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"paths.widht": 8}, "Did you mean paths.width"),
        ({"paths.width": "wide"}, "type int"),
        ({"embedding.width": 15}, "even"),
        ({"paths.batch_size": 0}, "above 0"),
        ({"minutes": -1}, "0 or more"),
        ({"paths.enabled": False, "embedding.enabled": False}, "both off"),
        ({"data.like_threshold": 3}, "Pass it to read"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(changes, message):
    with pytest.raises(kg.InputError, match=message):
        train(film_tables(), changes)


def test_sampled_candidates_estimate_the_whole_softmax():
    rng = np.random.default_rng(0)
    rates, weights = rng.dirichlet(np.full(500, 0.3)), rng.exponential(size=500)
    totals = []
    for _ in range(300):
        needed = rng.choice(500, 64, p=rates)
        nodes, log_chances = sample_nodes(needed, rates, 128, rng)
        assert len(set(nodes)) == 128 and np.isin(needed, nodes).all()
        totals.append((weights[nodes] / np.exp(log_chances)).sum())
    assert np.mean(totals) == pytest.approx(weights.sum(), rel=0.03)


def test_an_accelerators_whole_batch_gives_the_gradient_of_a_cpus_loop(
    films, monkeypatch, full_precision
):
    run = Run(films.dataset, films.config)
    batch = path_phase.examples(run.view.builder, run.valid_sample(path_phase.PART_SIZE))
    arguments = ((run.scorer.paths, run.layout), films.params["paths"], batch, 8.0)
    looped = path_phase._gradient(*arguments)
    monkeypatch.setattr(path_phase, "one_at_a_time", lambda: False)
    at_once = jax.jit(lambda: path_phase._gradient.__wrapped__(*arguments))()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), looped, at_once)


def test_an_explicit_setting_is_used_and_recorded_as_given(films, monkeypatch):
    monkeypatch.setattr(encoder_choices, "MANY_INTERACTIONS", 1)
    chosen, given = (kg.get_config(SMALL, {"embedding.n3": n3}) for n3 in (-1, 0.0))
    assert choices.resolve(chosen, films.dataset).embedding.n3 == 0.1
    run = Run(films.dataset, choices.resolve(given, films.dataset))
    monkeypatch.setattr(embedding_histories, "gradient", lambda *arguments: arguments[-2])
    phase = embedding_phase.embedding_phase(run, films.params, None)
    assert phase.gradient(None, None) == run.config.embedding.n3 == 0


def test_a_budget_with_no_time_gives_the_quick_model_and_says_what_it_lacks(facts, capsys):
    config = kg.get_config(SMALL, {"pretrain.steps": 0, "paths.steps": 0, "minutes": 1e-6})
    model = kg.train(facts.dataset, config)
    assert "the model lacks the path score" in capsys.readouterr().err
    assert [one["left_out"] for one in model.history if "left_out" in one] == ["embedding", "paths"]
    steps = max(one.get("step", 0) for one in model.history)
    epochs = steps * config.pretrain.batch_size / len(facts.dataset.train)
    assert round(epochs) == choices.ENOUGH_EPOCHS and "paths" not in model.params
    assert len(model.complete("person1", "speaks", explain=True)) == 10


@pytest.mark.parametrize(
    ("changes", "phases"),
    [
        ({"minutes": 0.5}, ["paths"]),
        ({"minutes": 2}, ["pretrain", "paths"]),
        ({"minutes": 30}, ["pretrain", "embedding", "paths"]),
        ({"minutes": 0.5, "embedding.time_share": 0.2}, ["pretrain", "embedding", "paths"]),
        ({"minutes": 0.5, "paths.enabled": False}, ["pretrain", "embedding"]),
    ],
)
def test_a_short_budget_on_a_large_graph_goes_to_the_path_score(facts, changes, phases):
    train = facts.dataset.train
    dataset = dataclasses.replace(facts.dataset, train=train[np.arange(100_000) % len(train)])
    assert [
        *choices.time_shares(choices.resolve(kg.get_config(changes), dataset), dataset)
    ] == phases


def test_a_path_score_that_the_budget_cut_short_stays_only_if_it_helps(films):
    run, params = (
        Run(films.dataset, kg.get_config(films.config, {"minutes": 1})),
        dict(films.params),
    )
    params["paths"] = jax.tree.map(lambda x: np.full_like(x, np.nan), params["paths"])
    monitor = Monitor({}, Clock(0.0), 60, lambda record: None, verbose=False)
    monitor.record(phase="paths", step=sequence.LEAST_PATH_STEPS)
    assert "paths" not in sequence._mixed(run, Progress(Clock(0.0), monitor), params, bool)


def test_the_papers_config_trains_each_of_its_parts_and_finds_the_genres():
    small = {"embedding.width": 16, "embedding.triples": 4, "embedding.batch_size": 64}
    config = kg.get_config(
        "paper",
        small
        | {
            "embedding.shortlist": 8,
            "embedding.loss": "binary",
            "embedding.steps": 20,
            "checks.per_phase": 1,
        },
    )
    model = kg.train(kg.read(**film_tables()), config, verbose=False)
    params = model.params["embedding"]
    assert "paths" not in model.params
    started_at_zero = (
        params["convolutions_0"]["others"],
        params["encoder"]["hop_gates"],
        params["encoder"]["block"]["output"]["kernel"],
        params["candidate_interests"]["hop_gates"],
    )
    assert all(part.any() for part in started_at_zero)
    assert np.mean([int(item[1:]) % 4 == 1 for item in model.recommend("u1")["item"]]) >= 0.8


def test_with_many_interactions_the_factors_are_fitted_once_and_the_table_moves_far(monkeypatch):
    monkeypatch.setattr(encoder_choices, "MANY_INTERACTIONS", 1000)
    monkeypatch.setattr(Factors, "shift", None)
    model = train(film_tables(), {"paths.enabled": False, "embedding.steps": 30})
    assert encoder_choices.encoder_speeds(model.config, model.dataset, kg.Modules())["table"] > 1
    assert np.mean([int(item[1:]) % 4 == 1 for item in model.recommend("u1")["item"]]) >= 0.8


def test_facts_can_have_times_and_recur():
    """Each country meets its one partner day after day, which only a repeating task can answer."""
    facts = [(f"c{n}", "meets", f"c{(n + 7) % 30}") for n in range(30)]
    dataset = kg.read(kg=as_table(facts), valid_share=0, test_share=0)
    days = [dataclasses.replace(dataset.train, times=np.full(30, 86_400.0 * n)) for n in range(12)]
    task = dataclasses.replace(dataset.task, timed=True, repeats=True)
    parts = {"train": sum(days[1:10], days[0]), "valid": days[10], "test": days[11]}
    config = kg.get_config(SMALL, {"embedding.enabled": False, "paths.steps": 40})
    model = kg.train(dataclasses.replace(dataset, task=task, **parts), config, verbose=False)
    assert model.evaluate()["mrr"] > 0.9
    assert model.complete("c0", "meets", k=1)["answer"] == ["c7"]
