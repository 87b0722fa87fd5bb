import jax
import numpy as np
import pytest
from planted import SMALL, film_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.networks.layers import Convolution
from kg_gcnr_jax.training import choices, encoder_choices
from kg_gcnr_jax.training.phases import embedding as embedding_phase
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime import memory

SAMPLED = {"embedding.sample_above": 0, "paths.enabled": False}


def test_sampled_steps_learn_the_planted_genres_from_a_random_table():
    changes = {"pretrain.enabled": False, "embedding.steps": 60, "embedding.learning_rate": 0.02}
    config = kg.get_config(SMALL, SAMPLED | changes)
    model = kg.train(kg.read(**film_tables()), config, verbose=False)
    assert np.mean([int(item[1:]) % 4 == 1 for item in model.recommend("u1")["item"]]) >= 0.8


def test_a_sampled_step_is_no_larger_on_a_larger_graph():
    def sizes(users):
        pairs = np.random.default_rng(0).integers(users, size=(2, 5 * users))
        dataset = kg.read(interactions={"user": pairs[0], "item": pairs[1]})
        config = kg.get_config(SMALL, SAMPLED | {"embedding.candidates": 128})
        run = Run(dataset, choices.resolve(config, dataset))
        steps = embedding_phase.embedding_phase(run, {"embedding": {}}, None).steps((0, 0))
        step = next(steps)
        steps.close()
        return jax.tree.map(np.shape, (step.parts, step.rows))

    assert sizes(2000) == sizes(20_000)


def test_an_own_convolution_gets_the_whole_graph_and_so_fewer_steps(films, monkeypatch):
    monkeypatch.setattr(encoder_choices, "_convolution_cost", lambda dataset: 10**6)
    built_in, own = (
        choices.resolve(kg.get_config(), films.dataset, modules).embedding.steps
        for modules in (None, kg.Modules(convolution=Convolution()))
    )
    assert own < built_in


def test_working_memory_carries_nothing_from_one_relation_to_the_next(facts):
    used, heads = Run(facts.dataset, facts.config).view.builder, np.arange(4)
    used.subgraphs(heads, np.array([0, 0, 3, 2]))
    fresh = Run(facts.dataset, facts.config).view.builder
    both = (builder.subgraphs(heads, np.ones(4, int)) for builder in (used, fresh))
    jax.tree.map(np.testing.assert_array_equal, *both)
    assert len(used.cache.buffers) == 1


@pytest.mark.parametrize(
    "key", ["embedding.width", "embedding.batch_size", "paths.edges", "paths.width"]
)
def test_a_run_too_large_for_the_machine_is_refused_with_the_setting(films, key, tmp_path):
    with pytest.raises(kg.InputError, match=rf"GiB.*\nLower --config.{key.replace('.', '.*')}"):
        kg.train(films.dataset, {key: 2 * 10**9}, workdir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_containers_memory_limit_counts(films, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTAINER_LIMIT", tmp_path / "memory.max")
    memory.CONTAINER_LIMIT.write_text("max\n")
    assert memory.machine_bytes() > 2**28
    memory.CONTAINER_LIMIT.write_text("100000\n")
    with pytest.raises(kg.InputError, match="this machine has"):
        kg.train(films.dataset)
