"""A run that is stopped goes on, and ends as if it never had been."""

import json
import re
import signal
import time

import jax
import pyarrow
import pytest
from command_line import call, contents, refusal, succeed
from planted import SMALL, as_table, fact_tables, film_tables, language_facts
from processes import (
    SHORT,
    assert_same,
    beside_a_cpu_process,
    finish,
    records,
    running,
    train_words,
    wait_for,
)

import kg_gcnr_jax as kg
from kg_gcnr_jax import buckets, compiling
from kg_gcnr_jax.tables.sql import sql
from kg_gcnr_jax.training import steps as updates
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime import checkpoints, workdirs


def signal_at(monkeypatch, steps, number=signal.SIGTERM):
    """The signal comes after each of these steps, and is heard after the next."""
    pause, left = Progress.pause, set(steps)

    def signalling(progress, *arguments):
        pause(progress, *arguments)
        if progress.steps in left:
            left.remove(progress.steps)
            signal.raise_signal(number)

    monkeypatch.setattr(Progress, "pause", signalling)


def stopped(monkeypatch, run, config=SHORT, **options):
    signal_at(monkeypatch, [2])
    with pytest.raises(kg.Unfinished):
        kg.train(kg.read(**fact_tables()), config, workdir=run, verbose=False, **options)


def train_to_the_end(dataset, config, run):
    while True:
        try:
            return kg.train(dataset, config, workdir=run, verbose=False)
        except kg.Unfinished:
            pass


def test_a_run_resumed_in_every_phase_equals_an_unbroken_one(monkeypatch, facts, tmp_path):
    signal_at(monkeypatch, [7, 59, 64, 100, 220])
    model = train_to_the_end(facts.dataset, SMALL, tmp_path)
    assert_same(model, facts)
    starts = [record["start_step"] for record in records(tmp_path) if "start_step" in record]
    assert starts == [0, 8, 60, 65, 101, 220]
    assert not (tmp_path / "checkpoints").exists()


def test_factors_and_pruned_edges_come_back_too(monkeypatch, tmp_path):
    dataset = kg.read(**film_tables())
    changes = {"embedding.prune_share": 0.1, "embedding.steps": 24, "paths.steps": 2}
    config = kg.get_config(SMALL, changes | {"embedding.learning_rate": 0.02})
    unbroken = kg.train(dataset, config, verbose=False)
    signal_at(monkeypatch, [12, 24])
    assert_same(train_to_the_end(dataset, config, tmp_path), unbroken)


@beside_a_cpu_process
def test_a_run_killed_while_it_writes_checkpoints_equals_an_unbroken_one(facts, tmp_path):
    run, settings = tmp_path / "run", SHORT | {"paths.batch_size": 16}
    words = [*train_words(tmp_path / "data", settings), "--workdir", run]
    unbroken = kg.train(facts.dataset, settings, verbose=False)
    for number in (5, 20):
        with running(*words, "--config.checkpoints.seconds=1e-9") as job:
            wait_for(lambda n=number: any(run.glob(f"checkpoints/{n}.*tmp*")), job)
    succeed(*words)
    assert_same(kg.load(run), unbroken)
    assert [one for one in records(run) if "start_step" in one][-1]["start_step"] >= 19


def test_sigterm_saves_and_exits_as_unfinished(tmp_path):
    run = tmp_path / "run"
    with running(*train_words(tmp_path / "data", SHORT), "--workdir", run) as job:
        wait_for(lambda: records(run), job)
        job.terminate()
        lines = finish(job, 75).splitlines()
    assert "same command" in lines[-1] and any(run.glob("checkpoints/1/*"))
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", line) for line in lines[:-1])
    described = json.loads((run / "run.json").read_text())
    assert described["config"]["paths"]["walk_steps"] > 0 and "jax" in described["versions"]


def test_ctrl_c_does_the_same_and_leaves_the_handlers_as_they_were(monkeypatch, tmp_path):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    signal_at(monkeypatch, [2], signal.SIGINT)
    result = call(*train_words(tmp_path / "data", SHORT), "--workdir", tmp_path / "run")
    assert result.code == 75 and "checkpoint at step 3" in result.err
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]


def test_a_signal_in_the_middle_of_reading_is_an_interruption_and_no_crash():
    cells = pyarrow.array([1])
    sql("SELECT 1", cells=cells)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            sql("SELECT max(hash(range)) FROM range(500000000)", cells=cells)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def test_a_run_goes_on_with_the_compiler_options_of_a_gpu(monkeypatch, facts, tmp_path):
    program = updates.first_state
    options = {"static_argnums": (0, 1, 2), "compiler_options": compiling.UNTUNED}
    monkeypatch.setattr(program, "jitted", jax.jit(program.__wrapped__, **options))
    stopped(monkeypatch, tmp_path)
    kg.train(facts.dataset, SHORT, workdir=tmp_path, verbose=False)
    assert [one["start_step"] for one in records(tmp_path) if "start_step" in one] == [0, 3]


def test_the_budget_counts_what_earlier_starts_used(monkeypatch, facts, tmp_path):
    stopped(monkeypatch, tmp_path, minutes=100, started=time.monotonic() - 1000)
    kg.train(facts.dataset, SHORT, workdir=tmp_path, minutes=100, verbose=False)
    assert 1000 < records(tmp_path)[-1]["seconds"] < 2000


def test_another_config_or_other_data_is_refused_by_name(monkeypatch, facts, tmp_path):
    stopped(monkeypatch, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(kg.InputError, match=r"paths\.width was 16 and is 8"):
        kg.train(facts.dataset, SHORT | {"paths.width": 8}, workdir=tmp_path)
    fewer = fact_tables() | {"valid": as_table(language_facts()[121:161:2])}
    with pytest.raises(kg.InputError, match=r"data's valid was '30 rows.* is '20 rows"):
        kg.train(kg.read(**fewer), SHORT, workdir=tmp_path)
    assert contents(tmp_path) == before


def test_a_damaged_or_newer_checkpoint_is_named(monkeypatch, facts, tmp_path):
    stopped(monkeypatch, tmp_path)
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", 0)
    with pytest.raises(kg.InputError, match="newer version"):
        kg.train(facts.dataset, SHORT, workdir=tmp_path)
    for path in contents(tmp_path / "checkpoints/1/arrays"):
        path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(kg.InputError, match=r"checkpoint.*damaged"):
        kg.train(facts.dataset, SHORT, workdir=tmp_path)


def test_a_second_job_in_the_same_folder_is_refused(facts, tmp_path):
    words = [*train_words(tmp_path / "data", SHORT), "--workdir", tmp_path / "run"]
    with workdirs.opened(tmp_path / "run", Run(facts.dataset, facts.config).identity):
        assert "Another job" in refusal(*words)[0]


def test_a_run_in_a_bucket_is_finished_only_once_its_whole_model_is_there(
    monkeypatch, facts, tmp_path
):
    from etils import epath

    monkeypatch.setattr(buckets, "_bucket_path", lambda url: epath.Path(tmp_path, url[5:]))
    monkeypatch.chdir(tmp_path)
    stopped(monkeypatch, "gs://bucket/run")
    (tmp_path / "bucket/run/model").mkdir()
    (tmp_path / "bucket/run/model/edges.npz").write_text("An upload that was cut short.")
    model = kg.train(facts.dataset, SHORT, workdir="gs://bucket/run", verbose=False)
    assert_same(kg.load("gs://bucket/run"), model)
    assert records(tmp_path / "bucket/run") == model.history
    assert [path.name for path in tmp_path.iterdir()] == ["bucket"]
