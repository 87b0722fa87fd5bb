"""Runs `train` in processes of its own, on data that goes through every phase."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from command_line import write_tsv
from planted import SMALL, fact_tables

from kg_gcnr_jax.config import flatten

# Few steps, so that float errors have no time to grow. The odd batch cannot be shared evenly.
SHORT = dict(flatten(SMALL)) | {"pretrain.steps": 12, "paths.steps": 12, "paths.batch_size": 15}
QUICK = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # For programs that no other test compiles.

beside_a_cpu_process = pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="An accelerator rounds and draws otherwise."
)


def train_words(folder, settings):
    folder.mkdir(exist_ok=True)
    for role, columns in fact_tables().items():
        write_tsv(folder / f"{role}.tsv", **columns)
    return ["train", "--data", folder, *(f"--config.{k}={v}" for k, v in settings.items())]


@contextlib.contextmanager
def running(*words, devices=1, **variables):
    variables |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-m", "kg_gcnr_jax", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def two_hosts(*words, devices=1):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    shared = {"distributed": True, "coordinator": address, "hosts": 2}
    words = [*words, *(f"--config.devices.{key}={value}" for key, value in shared.items())]
    options = {"devices": devices, **QUICK}
    with (
        running(*words, "--config.devices.host=0", **options) as first,
        running(*words, "--config.devices.host=1", **options) as second,
    ):
        yield first, second


def finish(process, code=0):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == code, output
    return output


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def records(run):
    path = run / "metrics.jsonl"
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


def checks(model):
    """[check, figure]: each step, loss and validation figure of its training."""
    found = [record for record in model.history if "phase" in record]
    return np.array([[one["step"], one["loss"] or 0, one["valid"]] for one in found])


def assert_same(model, other):
    jax.tree.map(np.testing.assert_array_equal, model.params, other.params)
    np.testing.assert_array_equal(checks(model), checks(other))
