"""The time that a whole, cold `train` command takes to reach a peer's best validation figure."""

import dataclasses
import functools
import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from peers.environments import HOME
from timing import command, seconds

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.split_files import write_split
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import HeldOut

# Tried in turn, until one is accurate enough.
LADDER = (("--config", "quick"), *(("--minutes", minutes) for minutes in (0.5, 1, 2, 4)))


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


def validation_figure(model: kg.Model) -> float:
    """NDCG@10 or MRR. As for the peers, the test part is not even a filter."""
    model = dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, test=Edges.of()))
    held = HeldOut("valid", model.ranker("valid"), model.dataset.valid, Edges.of())
    metrics = evaluate(held, 10, {methods.MODEL: methods.model}).judged.metrics(10)
    return metrics["ndcg@10" if model.dataset.task.judges_lists else "mrr"]


def time_to(target: float, data: Path) -> tuple[float, str]:
    """The seconds of the first rung that reaches `target`, and its flags and figure."""
    for flags in LADDER:
        with tempfile.TemporaryDirectory() as scratch:
            run, caches = Path(scratch, "run"), ("JAX_COMPILATION_CACHE_DIR", "NUMBA_CACHE_DIR")
            with mock.patch.dict(os.environ, {name: f"{scratch}/{name}" for name in caches}):
                words = ("train", "--data", data, "--workdir", run, *flags)
                spent = seconds(functools.partial(command, *words))
            figure = validation_figure(kg.load(run))
        if figure >= target:
            return spent, f"{figure:.4f} with {flags[0]} {flags[1]}"
    return np.inf, f"only {figure:.4f}"
