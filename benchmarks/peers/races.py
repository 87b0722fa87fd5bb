"""Accuracy against time, from the files to a model that can answer, for each tool."""

import contextlib
import dataclasses
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from peers.environments import HOME, ask
from timing import command, seconds

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.split_files import write_split
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import HeldOut

OURS = "kg-gcnr"
QUICK = ("--config", "quick")
CACHES = ("JAX_COMPILATION_CACHE_DIR", "NUMBA_CACHE_DIR")
ANYBURL_SECONDS = (100, 1000)


class Race(NamedTuple):
    metric: str  # On the valid part.
    peers: tuple[str, ...]
    minutes: tuple[float, ...]  # Our budgets, after the quick config.


class Point(NamedTuple):
    tool: str
    settings: str
    seconds: float
    figure: float


_RECBOLE = ("KGIN", "KGCN", "RippleNet")
RACES = {
    "lastfm": Race("ndcg@10", ("EASE", "ALS", *_RECBOLE), (0.5,)),
    "movielens-random": Race("ndcg@10", ("EASE", "ALS", *_RECBOLE), (0.5,)),
    # EASE would invert a matrix of 2.5 or 6.7 GB here. SANSA is its sparse form.
    "gowalla": Race("recall@20", ("ALS", "SANSA"), (0.4,)),
    "amazon-book": Race("recall@20", ("ALS", "SANSA"), (0.4,)),
    "fb15k-237": Race("mrr", ("AnyBURL", "ComplEx", "CompGCN"), (0.5, 1)),
    "wn18rr": Race("mrr", ("AnyBURL", "ComplEx", "CompGCN"), (0.3, 0.5)),
}


def peer_points(tool: str, data: Path, minutes: float, jar: str) -> list[Point]:
    """`minutes` is the longest that a neural peer trains, and `jar` is AnyBURL's."""
    folder = handed_over(data)
    if tool in ("EASE", "ALS", "SANSA"):
        words = (folder, tool, RACES[data.name].metric)
        trials = ask("classical", "with_classical.py", *words, keep=True)["trials"]
        return [Point(tool, str(one["settings"]), one["seconds"], one["figure"]) for one in trials]
    if tool == "AnyBURL":
        peer, words = "anyburl", (folder, jar, *ANYBURL_SECONDS)
    else:
        peer, words = (
            "recbole" if tool in _RECBOLE else "pykeen",
            ("curve", folder, tool, 60 * minutes),
        )
    return [Point(tool, "", *at) for at in ask(peer, f"with_{peer}.py", *words, keep=True)["curve"]]


def handed_over(data: Path) -> Path:
    """A folder with train and valid as both peers read them; for RecBole, with the items' facts."""
    folder = HOME / "data" / data.name
    if folder.exists():
        return folder
    dataset = dataclasses.replace(kg.read(data), test=Edges.of())
    folder.parent.mkdir(parents=True, exist_ok=True)
    write_split(dataset, folder)
    if dataset.task.both_ends:
        return folder
    train = dataset.train
    likes, facts = train[dataset.is_target(train)], train[train.heads < dataset.entities.stop]
    items = np.union1d(likes.tails, dataset.valid.tails)
    files = {
        "train.inter": {"user_id": likes.heads, "item_id": likes.tails},
        "valid.inter": {"user_id": dataset.valid.heads, "item_id": dataset.valid.tails},
        "kg": {"head_id": facts.heads, "relation_id": facts.relations, "tail_id": facts.tails},
        "link": {"item_id": items, "entity_id": items},
    }
    for suffix, columns in files.items():
        header = "\t".join(f"{name}:token" for name in columns)
        rows = np.stack([*columns.values()], 1)
        np.savetxt(folder / f"{data.name}.{suffix}", rows, "%d", "\t", header=header, comments="")
    return folder


def validation_figure(model: kg.Model, metric: str) -> float:
    """As for the peers, the test part is not even a filter."""
    model = dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, test=Edges.of()))
    held = HeldOut("valid", model.ranker("valid"), model.dataset.valid, Edges.of())
    k = int(metric.partition("@")[2] or 10)
    return evaluate(held, k, {methods.MODEL: methods.model}).judged.metrics(k)[metric]


def with_caches_in(folder: Path) -> contextlib.AbstractContextManager:
    return mock.patch.dict(os.environ, {name: str(folder / name) for name in CACHES})


def demo_seconds(caches: Path) -> float:
    """On a new installation, whose caches it leaves in a folder."""
    with with_caches_in(caches):
        return seconds(lambda: command("demo"))


def our_points(data: Path, after_demo: Path) -> Iterator[Point]:
    """Each run starts from the caches that the demo left, and so has never seen this data."""
    race = RACES[data.name]
    for flags in (QUICK, *(("--minutes", minutes) for minutes in race.minutes)):
        with tempfile.TemporaryDirectory() as scratch:
            run, caches = Path(scratch, "run"), shutil.copytree(after_demo, Path(scratch, "caches"))
            with with_caches_in(caches):
                words = ("train", "--data", data, "--workdir", run, *flags)
                spent = seconds(functools.partial(command, *words))
            figure = validation_figure(kg.load(run), race.metric)
        yield Point(OURS, " ".join(map(str, flags)), spent, figure)
