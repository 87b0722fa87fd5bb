"""What the words of a large made-up catalogue add to training and to an answer.

python benchmarks/content_cost.py [--items 100000] [--words 100] [--config default]

Each side runs in a process of its own. Run it twice, so that compiling is not counted.
"""

import concurrent.futures
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import kg_gcnr_jax as kg

_ITEMS = flags.DEFINE_integer("items", 100_000, "In the catalogue.")
_WORDS = flags.DEFINE_integer("words", 100, "Of each item, the title's eight included.")
_CONFIG = flags.DEFINE_string("config", "default", "To train with.")

VOCABULARY, ITEMS_IN_TOPIC, TITLE_WORDS, LIKES, ANSWERS = 100_000, 100, 8, 10, 300


def write_shop(folder: Path, size: int, length: int) -> None:
    """Words follow Zipf's law, and a third are of the item's topic. A user likes one topic."""
    rng, topics = np.random.default_rng(0), size // ITEMS_IN_TOPIC
    letters = rng.integers(ord("a"), ord("z") + 1, (VOCABULARY, 7), np.uint8)
    spelt = letters.view("S7")[:, 0].astype(str).astype(object)
    ranks = (VOCABULARY ** rng.random((size, length))).astype(int)
    of_topic = (np.arange(size)[:, None] % topics * 97 + ranks % 50) % VOCABULARY
    words = spelt[np.where(rng.random(ranks.shape) < 1 / 3, of_topic, ranks)]
    columns = {"title": words[:, :TITLE_WORDS], "description": words[:, TITLE_WORDS:]}
    texts = {name: list(map(" ".join, rows)) for name, rows in columns.items()}
    pd.DataFrame({"item": range(size), **texts}).to_csv(folder / "items.csv", index=False)
    users = np.repeat(np.arange(size // 5), LIKES)
    items = users % topics + topics * rng.integers(ITEMS_IN_TOPIC, size=len(users))
    pd.DataFrame({"user": users, "item": items}).to_csv(folder / "interactions.csv", index=False)


def measure(folder: Path, content: str, config: str) -> dict[str, float]:
    started = time.perf_counter()
    dataset = kg.read(folder, content=content)
    read = time.perf_counter()
    model = kg.train(dataset, config, verbose=False)
    trained, seconds = time.perf_counter(), []
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    for user in dataset.users.ids[:ANSWERS]:
        asked = time.perf_counter()
        model.recommend(user)
        seconds.append(time.perf_counter() - asked)
    figures = {"reading, s": read - started, "training, s": trained - read, "peak, GiB": peak}
    return figures | {"answer, ms": 1000 * float(np.median(seconds))}


def in_own_process(function, *arguments):
    spawning = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawning) as pool:
        return pool.submit(function, *arguments).result()


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        in_own_process(write_shop, Path(scratch), _ITEMS.value, _WORDS.value)
        sides = {
            content: in_own_process(measure, Path(scratch), content, _CONFIG.value)
            for content in ("off", "on")
        }
    figures = pd.DataFrame(sides)
    print(figures.assign(added=figures["on"] - figures["off"]).round(2))


if __name__ == "__main__":
    app.run(main)
