"""Runs the peers and kg-gcnr in turn, on the same cores and data, and prints the ratios.

python benchmarks/beside_peers.py --data FOLDER [--rows convolution,top_k]

FOLDER holds the data folders lastfm, movielens-random, fb15k-237 and wn18rr. The peers are
installed under the user's cache folder, where their learning curves are kept too.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from absl import app, flags
from peers import convolution, interests, races
from peers.environments import ask
from timing import seconds, steady_seconds

import kg_gcnr_jax as kg
from kg_gcnr_jax.evaluation import baselines

_DATA = flags.DEFINE_string("data", None, "The folder of the data folders.", required=True)
_MINUTES = flags.DEFINE_float("minutes", 15, "The longest that a peer trains.")
_ROWS = flags.DEFINE_list("rows", None, "Those to run; by default, all.")

RACERS = {"recbole": ("KGCN", "KGIN", "RippleNet"), "pykeen": ("ComplEx", "CompGCN")}


class Row(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float


def race(peer: str, name: str) -> Iterator[Row]:
    data, bests = Path(_DATA.value, name), {}
    for model in RACERS[peer]:
        words = ("curve", races.handed_over(data), model, 60 * _MINUTES.value)
        curve = ask(peer, f"with_{peer}.py", *words, keep=True)["curve"]
        bests[model] = spent, figure = max(curve, key=lambda point: point[1])
        print(f"  {name}, {model}: {figure:.4f} after {spent:.0f} s, of {curve[-1][0]:.0f} s")
    model = max(bests, key=lambda model: bests[model][1])
    ours, how = races.time_to(bests[model][1], data)
    yield Row(f"{name}, to {bests[model][1]:.4f} ({how})", ours, model, bests[model][0])


def interest_epoch() -> Iterator[Row]:
    folder = races.handed_over(Path(_DATA.value, "lastfm"))
    shape = ask("recbole", "with_recbole.py", "ripple", folder)
    theirs = shape.pop("seconds")
    yield Row(
        f"an epoch of interests, {shape}", interests.epoch_seconds(**shape), "RippleNet", theirs
    )


def convolutions() -> Iterator[Row]:
    for power in (0.0, 0.7, 1.1):
        ours, peers = convolution.compare(power)
        print("  " + ", ".join(f"{name} {1e3 * spent:.0f} ms" for name, spent in peers.items()))
        yield Row(f"convolution, skew {power}", ours, *min(peers.items(), key=lambda one: one[1]))


def ranking() -> Iterator[Row]:
    data = Path(_DATA.value, "fb15k-237")
    config = kg.get_config("quick", {"pretrain.steps": 10})
    model = kg.train(kg.read(data), config, verbose=False)
    theirs = ask("pykeen", "with_pykeen.py", "ranking", races.handed_over(data))["seconds"]
    ours = steady_seconds(lambda: races.validation_figure(model), 1, warm_up=1)
    yield Row("filtered evaluation of fb15k-237's valid part", ours, "DistMult", theirs)


def top_k() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    given = [jax.device_put(rng.standard_normal((n, 100), np.float32)) for n in (1024, 100_000)]
    ours = steady_seconds(lambda: kg.ops.eip_top_k(*given, 10))
    # It writes over its last result, so that it pays for no fresh memory.
    matmul = jax.jit(lambda _, *pair: kg.ops.eip_scores(*pair), donate_argnums=0, keep_unused=True)
    scores = [kg.ops.eip_scores(*given)]
    theirs = steady_seconds(lambda: scores.append(matmul(scores.pop(), *given)) or scores)
    yield Row("top 10 of 100,000 for 1,024 queries", ours, "the bare matmul", theirs)


def simpler_methods() -> Iterator[Row]:
    """Where a peer wins, at a lower accuracy."""
    dataset = kg.read(Path(_DATA.value, "lastfm"))
    model = kg.train(dataset, verbose=False)
    ranker, users = model.ranker("answers"), dataset.users.ids
    fit = seconds(lambda: baselines.Ease(baselines.likes_of(ranker.view)) and None)
    yield Row("training on lastfm", model.history[-1]["seconds"], "EASE, one fit", fit)
    nodes = ranker.vectors.nodes
    vectors = (nodes[dataset.users.start : dataset.users.stop], nodes[: dataset.items.stop])
    ours = steady_seconds(lambda: model.recommend(users=users), 1, warm_up=1)
    yield Row(
        "lists for lastfm's users",
        ours,
        "plain vectors",
        steady_seconds(lambda: kg.ops.eip_top_k(*vectors, 10)),
    )


ROWS = {
    "interests": interest_epoch,
    "convolution": convolutions,
    "ranking": ranking,
    "top_k": top_k,
    "simpler": simpler_methods,
    **{name: functools.partial(race, "recbole", name) for name in ("lastfm", "movielens-random")},
    **{name: functools.partial(race, "pykeen", name) for name in ("fb15k-237", "wn18rr")},
}


def main(_: list[str]) -> None:
    for name in _ROWS.value or ROWS:
        for work, ours, peer, theirs in ROWS[name]():
            print(f"{work}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.2f}x", flush=True)


if __name__ == "__main__":
    app.run(main)
