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
    times, sizes, events = [], [psutil.Process().memory_info().rss], []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    for number in range(1 + UPDATES):
        user, items = f"new user {number}", rng.choice(model.candidates, LIKES).tolist()
        started = time.perf_counter()
        model = model.update(interactions={"user": [user] * LIKES, "item": items})
        model.recommend(user)
        times.append(time.perf_counter() - started)
        sizes.append(psutil.Process().memory_info().rss)
    first, rest = (sizes[1] - sizes[0]) / 1e6, (sizes[-1] - sizes[1]) / 1e6
    print(f"the first, which imports the table libraries: {times[0]:.3f} s, {first:.0f} MB")
    median, slowest = statistics.median(times[1:]), max(times[1:])
    print(f"{UPDATES} more: median {median:.3f} s, slowest {slowest:.3f} s, {rest:.0f} MB in all")
    print(f"compiles: {sum('backend_compile' in name for name in events)}")


if __name__ == "__main__":
    app.run(main)
