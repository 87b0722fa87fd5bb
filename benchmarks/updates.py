"""What a stream of small updates costs: each adds a user, who is then answered.

python benchmarks/updates.py RUN
"""

import statistics
import time

import jax.monitoring
import numpy as np
import psutil
from absl import app

import kg_gcnr_jax as kg

UPDATES, LIKES = 40, 10


def main(words: list[str]) -> None:
    model, rng = kg.load(words[1]), np.random.default_rng(0)
    model.recommend(model.dataset.users.ids[0])
    times, events = [], []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    before = psutil.Process().memory_info().rss
    for number in range(UPDATES):
        user, items = f"new user {number}", rng.choice(model.candidates, LIKES).tolist()
        started = time.perf_counter()
        model = model.update(interactions={"user": [user] * LIKES, "item": items})
        model.recommend(user)
        times.append(time.perf_counter() - started)
    grown = psutil.Process().memory_info().rss - before
    print(f"first {times[0]:.3f} s, median {statistics.median(times):.3f} s", end=", ")
    print(f"slowest after the first {max(times[1:]):.3f} s")
    print(
        f"{sum('backend_compile' in name for name in events)} compiles, {grown / 1e6:.0f} MB more"
    )


if __name__ == "__main__":
    app.run(main)
