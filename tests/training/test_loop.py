import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax

from kg_gcnr_jax.training.loop import Phase, Step, fit
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.monitor import Monitor
from kg_gcnr_jax.training.schedule import Schedule
from kg_gcnr_jax.training.steps import take_rows

OPTIMISER = optax.scale_by_rss()


def climb(validate, schedule, rows=None, on_trial=False):
    """Each step raises the table's rows, and `validate` judges the first."""

    def gradient(params, _):
        return jnp.ones(()), jax.tree.map(lambda x: -jnp.ones_like(x), take_rows(params, rows))

    def steps(start):
        return (Step((0, done), [None], rows) for done in itertools.count(1))

    start = {"table": np.zeros(4, np.float32)}
    phase = Phase(
        "paths",
        start,
        OPTIMISER,
        1.0,
        steps,
        gradient,
        lambda p: validate(p["table"][:1]),
        on_trial=on_trial,
    )
    clock = Clock(0.0)
    monitor = Monitor({"paths": 1.0}, clock, math.inf, lambda record: None, verbose=False)
    return fit(phase, schedule, Progress(clock, monitor)), monitor.history


def test_training_stops_early_and_keeps_the_best_once_validation_falls():
    params, history = climb(lambda x: -abs(x - 8), Schedule(400, math.inf, 1, 20, patience=2))
    assert history[-1]["step"] < 200
    assert -abs(params["table"][0] - 8) == max(record["valid"] for record in history) > -3


def test_a_slow_climb_out_of_a_first_dip_is_not_stopped():
    _, history = climb(lambda x: x - 20 * (x > 0), Schedule(400, math.inf, 1, 20, patience=2))
    assert [record["valid"] < 0 for record in history[1:4]] == [True] * 3
    assert history[-1]["step"] == 400 and history[-1]["valid"] > 0


def test_a_phase_on_trial_that_does_not_help_gives_up_most_of_its_budget_and_says_so():
    params, history = climb(lambda x: -x, Schedule(640, 1e12, 1, 8, patience=3), on_trial=True)
    assert history[-1]["no_gain"] == "paths" and history[-2]["step"] <= 640 / 6
    assert not params["table"].any()


def test_training_runs_all_its_steps_while_validation_rises():
    params, history = climb(lambda x: x, Schedule(50, math.inf, 1, 5, patience=2))
    assert [record["step"] for record in history] == [0, 10, 20, 30, 40, 50]
    assert params["table"][0] == history[-1]["valid"]


def test_a_step_touches_only_its_rows_of_the_table():
    params, _ = climb(lambda x: x, Schedule(5, math.inf, 1, 1, 1), rows=np.array([0, 2]))
    assert (params["table"] > 0).tolist() == [True, False, True, False]


def test_under_a_budget_a_phase_takes_its_share_and_ends_cooled_down():
    schedule, rates = Schedule(math.inf, deadline=220, share=0.5, checks=4, patience=9), []
    while not schedule.finished:
        rates.append(schedule.rate)
        schedule.advance(len(rates), 19 + len(rates))
    assert len(rates) == 101
    assert rates[0] < 0.1 and max(rates) == 1 and 0 < rates[-1] < 0.05


def test_under_a_budget_slow_checks_leave_most_of_the_time_to_steps():
    now, steps = 0, 0
    schedule = Schedule(math.inf, deadline=100, share=1, checks=8, patience=9)
    while not schedule.finished:
        now, steps = now + 1, steps + 1
        schedule.advance(steps, now)
        if schedule.check_is_due:
            now += 10
            schedule.checked(0, now)
    assert steps >= 70
