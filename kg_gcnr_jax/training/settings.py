"""Chooses, from what can be measured in the data, the settings that a config leaves open."""

import copy
import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.config import FROM_THE_DATA
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.sampling.rounds import background_asked

MANY_INTERACTIONS = 250_000


def resolve(config: ConfigDict, dataset: Dataset, own: Modules | None = None) -> ConfigDict:
    """A copy with every "from the data" filled in. Under a budget, steps stay open."""
    config = copy.deepcopy(config)
    _adopt_reading_options(config, dataset)
    _fill(config.paths, _subgraph_settings(config.paths, dataset))
    # Where factors are the start, the encoder has far more left to learn than after ComplEx.
    # Where items repeat, most answers are in the history, which the path score reads.
    from_factors = dataset.task.asker == "user" and not dataset.task.repeats
    share = 0.15 if has_many_interactions(dataset) else 0.35  # With many, the paths gain more.
    _fill(config.embedding, {"time_share": share if from_factors else 0.07})
    if config.embedding.n3 == FROM_THE_DATA:  # A table that moves far needs a stronger penalty.
        moves_far = factorises(config, dataset) and has_many_interactions(dataset)
        config.embedding.n3 = 0.3 if moves_far else 0.02
    # Late in a long run, the gain between two checks is too small for a few questions to show.
    _fill(config.checks, {"questions": int(np.clip(200 * config.minutes, 1024, 8192))})
    if not config.minutes:
        targets = int(dataset.is_target(dataset.train).sum())
        samples = samples_neighbours(config, dataset, own or Modules())
        for name, examples in _examples(targets, samples, dataset).items():
            _fill(config[name], {"steps": math.ceil(examples / config[name].batch_size)})
    return config


def factorises(config: ConfigDict, dataset: Dataset) -> bool:
    """Whether layer 0 starts from factors of the interactions."""
    wanted = config.embedding.enabled and config.pretrain.enabled and config.pretrain.factorise
    return wanted and dataset.task.asker == "user"


def has_many_interactions(dataset: Dataset) -> bool:
    return (
        dataset.task.asker == "user" and dataset.is_target(dataset.train).sum() >= MANY_INTERACTIONS
    )


def samples_neighbours(config: ConfigDict, dataset: Dataset, own: Modules) -> bool:
    """Whether the encoder's steps work on a sample. A user's convolution may read anything."""
    simple = config.embedding.layers <= 1 and own.convolution is None
    return simple and _size(dataset) > config.embedding.sample_above


def _size(dataset: Dataset) -> float:
    """What convolving the whole graph costs, in nodes."""
    return dataset.num_nodes + len(dataset.train) / 8


def _adopt_reading_options(config: ConfigDict, dataset: Dataset) -> None:
    """Records how the data was read; it is too late for the config to say otherwise."""
    for name, used in dataclasses.asdict(dataset.rules.options).items():
        if config.data[name] not in (used, getattr(ReadOptions(), name)):
            raise InputError(
                f"data.{name} cannot apply to data that has been read.\n"
                f"Pass it to read, as {name}={config.data[name]!r}."
            )
        config.data[name] = used


def _fill(config: ConfigDict, chosen: dict[str, float]) -> None:
    config.update({key: value for key, value in chosen.items() if not config[key]})


def _subgraph_settings(paths: ConfigDict, dataset: Dataset) -> dict[str, float]:
    degree = max(2 * len(dataset.train) / dataset.num_nodes, 2)
    # About this many steps cross a graph; recommending needs three, to items by way of others.
    crossing = math.log(dataset.num_nodes + 1) / math.log(degree)
    layers = paths.layers or (
        3 if dataset.task.asker == "user" else int(np.clip(crossing + 2, 3, 6))
    )
    # A small target needs few steps, so the time is better spent on keeping more of its answers.
    most_nodes = 1024 if background_asked(dataset, 1.0) else 512
    nodes = paths.nodes or min(most_nodes, 16 * math.ceil((dataset.num_nodes + 1) / 16))
    edges = paths.edges or nodes * (4 if degree < 8 else 8)
    mostly_background = dataset.is_target(dataset.train).mean() < 0.5
    hidden_share = 0.1 if mostly_background else 0.05
    if (
        dataset.task.asker == "user"
    ):  # Hiding less keeps a round's graph truer, but gives fewer questions.
        hidden_share = 0.08 if has_many_interactions(dataset) and not dataset.task.timed else 0.15
    return {
        "layers": layers,
        "nodes": nodes,
        "edges": edges,
        "walk_steps": 3 if layers <= 4 else layers,
        "walk_edges": 8 * edges if layers <= 4 else 2 * edges,
        "hidden_share": hidden_share,
    }


def _examples(targets: int, samples: bool, dataset: Dataset) -> dict[str, float]:
    """How many facts or questions each phase trains on when there is no budget."""
    root, edges = math.sqrt(targets), len(dataset.train)
    # A step that convolves the whole graph costs more on a large one, which so gets fewer.
    affordable = math.inf if samples else 2e9 / _size(dataset)
    return {
        "pretrain": max(min(40 * edges, 5000 * math.sqrt(edges)), 50_000),
        "embedding": max(min(300 * root, affordable), 8000),
        "paths": min(160 * root, 8 * targets + 1000),
    }
