"""Settings and fixtures that all tests share."""

import os
from pathlib import Path

import hypothesis
import jax
import pytest
from planted import SMALL, fact_tables, film_tables

import kg_gcnr_jax as kg

# A silent broadcast or upcast is usually a bug, so make both errors.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")

# On a GPU: the workers share its memory, and sums must come in one order for runs to be equal.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# On a CPU, the models here are so small that optimising a program takes longer than running it.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_gpu_deterministic_ops=true --xla_backend_optimization_level=0"
)

# No deadline, since an example may have to wait for a compilation.
hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="module", autouse=True)
def room_for_compiled_programs():
    """Each holds memory maps, and Linux kills a process that passes 65,530 of those."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()


@pytest.fixture
def full_precision():
    """For pure functions, which on an accelerator round as their caller has set."""
    with jax.default_matmul_precision("float32"):
        yield


@pytest.fixture(scope="session")
def films_run(tmp_path_factory):
    """The work directory of a recommender trained on `film_tables`. Leave it unchanged."""
    run = tmp_path_factory.mktemp("films")
    kg.train(kg.read(**film_tables()), SMALL, workdir=run, verbose=False)
    return run


@pytest.fixture(scope="session")
def facts_run(tmp_path_factory):
    """The work directory of a model trained on `fact_tables`. Leave it unchanged."""
    run = tmp_path_factory.mktemp("facts")
    kg.train(kg.read(**fact_tables()), SMALL, workdir=run, verbose=False)
    return run


@pytest.fixture(scope="session")
def films(films_run):
    return kg.load(films_run)


@pytest.fixture(scope="session")
def facts(facts_run):
    return kg.load(facts_run)
