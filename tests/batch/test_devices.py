"""Several devices and hosts train the model that one device does."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest
from command_line import refusal
from processes import (
    QUICK,
    SHORT,
    beside_a_cpu_process,
    checks,
    finish,
    records,
    running,
    train_words,
    two_hosts,
    wait_for,
)

import kg_gcnr_jax as kg
from kg_gcnr_jax.compiling import Program
from kg_gcnr_jax.networks import paths, scorer
from kg_gcnr_jax.training import steps as updates
from kg_gcnr_jax.training.phases import embedding as embedding_phase
from kg_gcnr_jax.training.phases import paths as path_phase
from kg_gcnr_jax.training.phases import pretrain as pretrain_phase
from kg_gcnr_jax.training.run import Run


@pytest.fixture(scope="module")
def alone(facts):
    return kg.train(facts.dataset, SHORT, verbose=False)


def assert_close(model, other):
    np.testing.assert_allclose(checks(model), checks(other), rtol=1e-3)
    assert model.evaluate()["mrr"] == pytest.approx(other.evaluate()["mrr"], abs=1e-3)


@beside_a_cpu_process
def test_four_devices_with_the_table_split_match_one(alone, tmp_path):
    run, settings = tmp_path / "run", SHORT | {"devices.split_table": True}
    with running(
        *train_words(tmp_path / "data", settings), "--workdir", run, devices=4, **QUICK
    ) as job:
        assert "Devices: 4 x cpu" in finish(job)
    assert records(run)[0]["devices"] == 4
    assert_close(kg.load(run), alone)


def test_each_device_holds_a_quarter_of_the_table_and_no_step_gathers_it():
    here = Path(__file__).parent
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4", "PYTHONPATH": str(here.parent)}
    command = [sys.executable, here / "split_steps.py"]
    found = json.loads(subprocess.check_output(command, env=os.environ | variables))
    rows, width = found["table"]
    assert found["shards"] == [[math.ceil(rows / 4), width]] * 16  # With moments and the mean.
    assert max(found["largest"].values()) < 0.6 * rows * width, found  # Two layers' quarters.


@beside_a_cpu_process
def test_two_hosts_stop_together_notice_a_loss_and_match_one(alone, tmp_path):
    run = tmp_path / "run"
    words = [*train_words(tmp_path / "data", SHORT), "--workdir", run]
    with two_hosts(*words) as (first, second):
        wait_for(lambda: len(records(run)) >= 2, first)
        sockets = psutil.Process(first.pid).net_connections()
        listening = {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}
        assert listening and not listening & {"::", "0.0.0.0"}
        second.terminate()
        finish(first, 75), finish(second, 75)
    before = len(records(run))
    with two_hosts(*words, "--config.devices.timeout=10") as (first, second):
        wait_for(lambda: len(records(run)) > before, first)
        second.kill()
        assert first.wait(120) not in (0, 75)
    with two_hosts(*words) as (first, second):
        assert "on 2 hosts" in finish(first)
        assert "step" not in finish(second)
    assert records(run)[before]["start_step"] > 0
    assert_close(kg.load(run), alone)


def test_a_missing_accelerator_is_refused_before_the_data_is_read(tmp_path):
    words = ["train", "--data", "no/such/folder", "--workdir", tmp_path]
    absent = "gpu" if jax.default_backend() == "tpu" else "tpu"
    assert f"asks for a {absent}" in refusal(*words, f"--config.devices.platform={absent}")[0]


def test_the_training_steps_and_the_scorer_lower_for_accelerators(monkeypatch, facts):
    for module in (paths, scorer, path_phase):
        monkeypatch.setattr(module, "one_at_a_time", lambda: False)
    # No program that was traced for this device may stand in for these.
    monkeypatch.setattr(Program, "__call__", lambda self, *given: self.__wrapped__(*given))
    run, params = Run(facts.dataset, facts.config), facts.params
    bare = {name: params["embedding"][name] for name in pretrain_phase.PRETRAINED}
    programs = [(lambda *given: facts.scorer(*given), params, facts.inputs([("town1", "in", "?")]))]
    for phase, start in (
        (pretrain_phase.pretrain_phase(run, params), bare),
        (embedding_phase.embedding_phase(run, params, None), params["embedding"]),
        (path_phase.path_phase(run, params), params["paths"]),
    ):

        def train(start, part, rows, phase=phase):
            state = updates.first_state(phase.optimiser, phase.averaged, phase.layout, start)
            results = [phase.gradient(start, part)]
            return updates.update(
                phase.optimiser, phase.layout, state, results, rows, 0.1, 0.5, 1.0
            )

        step = next(phase.steps((0, 0)))
        programs.append((train, start, step.parts[0], step.rows))
    for function, *arguments in programs:
        exported = jax.export.export(jax.jit(function), platforms=("cuda", "tpu"))(*arguments)
        text = exported.mlir_module()
        assert "dot_general" in text and "callback" not in text
