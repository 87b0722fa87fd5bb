"""TensorBoard's own reader finds what training logged."""

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from kg_gcnr_jax.training.runtime.logs import EVENTS, logging_to


def scalars(run, tag):
    events = EventAccumulator(str(run / EVENTS)).Reload()
    return {event.step: event.value for event in events.Scalars(tag)}


@pytest.mark.parametrize("name", ["loss", "valid"])
def test_tensorboard_reads_the_history_of_a_run(films_run, films, name):
    records = [one for one in films.history if one.get("phase") == "paths"]
    expected = {one["step"]: one[name] for one in records if one[name] is not None}
    assert expected and scalars(films_run, f"paths/{name}") == pytest.approx(expected)


def test_scalars_show_while_training_runs_and_a_second_start_keeps_them(tmp_path):
    for step in (1, 2):
        with logging_to(tmp_path) as log:
            log({"phase": "paths", "step": step, "loss": 0.5})
            assert list(scalars(tmp_path, "paths/loss")) == list(range(1, step + 1))
