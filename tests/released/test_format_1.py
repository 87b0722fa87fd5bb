"""What release 0.1.0 saved still opens whole. `format_1/` was written by it from `planted.py`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from planted import SMALL, as_events, fact_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.reading.attributes.matching import describe_user
from kg_gcnr_jax.training.runtime import workdirs

SAVED = Path(__file__).with_name("format_1")
ASKED = {
    "films": lambda model: model.recommend(users=["u1", "u2"], k=5),
    "shop": lambda model: model.recommend(users=["c1", "c99"], k=3),
    "facts": lambda model: model.complete(
        queries=[("person1", "speaks", "?"), ("?", "speaks", "language3")], k=3
    ),
}


def expected(name):
    return json.loads((SAVED / name / "expected.json").read_text())


@pytest.mark.parametrize("name", ASKED)
def test_a_model_keeps_all_its_rows_and_can_be_saved_again(name, tmp_path):
    model = kg.load(SAVED / name)
    with np.load(SAVED / name / "model" / "edges.npz") as stored:
        for key, values in stored.items():
            part, _, column = key.rpartition("_")
            np.testing.assert_array_equal(getattr(getattr(model.dataset, part), column), values)
    model.save(tmp_path)
    assert ASKED[name](kg.load(tmp_path)).columns == ASKED[name](model).columns


@pytest.mark.parametrize(("name", "metric"), [("films", "ndcg@10"), ("facts", "mrr")])
def test_a_model_with_a_given_split_answers_as_it_did(name, metric):
    model, then = kg.load(SAVED / name), expected(name)
    # Which of the many tied people a subgraph keeps depends on the processor's rounding.
    compared = slice(None, None, 3 if name == "facts" else 1)
    now, before = (
        {column: cells[compared] for column, cells in answers.items()}
        for answers in (ASKED[name](model).columns, then["answers"])
    )
    assert now.pop("score") == pytest.approx(
        before.pop("score"), abs=0.02 if name == "facts" else 1e-3
    )
    assert now == before
    assert model.evaluate()[metric] == pytest.approx(then[metric], abs=5e-3)


def test_a_model_that_cut_its_own_split_is_as_accurate_and_takes_updates():
    model = kg.load(SAVED / "shop")
    assert model.dataset.valid_was_cut and not len(model.dataset.dislikes_before_test)
    assert model.evaluate()["ndcg@10"] > expected("shop")["ndcg@10"] - 0.02
    updated = model.update(interactions=as_events([("ann", "p3", "purchase", 1_710_000_000)]))
    assert "p3" in updated.recommend("ann")["item"]


def test_a_models_reading_rules_still_apply():
    assert len(describe_user(kg.load(SAVED / "films").dataset, {"job": "pilot"})[1]) == 1


def test_a_checkpoint_goes_on_to_a_finished_model(tmp_path):
    run = shutil.copytree(SAVED / "unfinished", tmp_path / "run")
    model = kg.train(kg.read(**fact_tables()), SMALL, workdir=run, verbose=False)
    assert [one["start_step"] for one in model.history if "start_step" in one] == [0, 101]
    released = kg.load(SAVED / "facts").trained_params["embedding"]["table"]
    np.testing.assert_array_equal(model.trained_params["embedding"]["table"], released)
    assert model.evaluate()["mrr"] > expected("facts")["mrr"] - 0.05


def test_a_run_keeps_the_shapes_of_format_1_however_often_it_is_stopped(tmp_path):
    run = shutil.copytree(SAVED / "unfinished", tmp_path / "run")
    before = workdirs.config_to_go_on_with(run, kg.get_config())
    assert before.embedding.hops == 2 and before.paths.nodes == 64
    workdirs._write_description(run, {"format_version": 2, "config": before.to_dict()})
    assert workdirs.config_to_go_on_with(run, kg.get_config()) == before
