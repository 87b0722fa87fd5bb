"""The choices of training that depend on the data. The encoder's are in `encoder_choices`."""

import copy
import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.config import FROM_THE_DATA, MAY_BE_OPEN
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.splits import follows
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.sampling.for_training.rounds import LEAST_COLD, Hiding, held_out_pairs_are_unlinked
from kg_gcnr_jax.training.encoder_choices import (
    MANY_INTERACTIONS,
    encoder_questions,
    encoder_settings,
    factorises,
    has_no_time_for_encoder,
    is_sparse,
    num_likes,
    useful_questions,
)

# A network learns fewer target facts than this by heart, so it is asked for other facts too.
ENOUGH_FACTS = 10_000
MOST_BACKGROUND = 0.02  # The share of the background that a round may hide for that.
QUICK_STEPS, ENOUGH_EPOCHS = 1500, 60
LEAST_PRETRAINED_MINUTES = 1.5  # Its share of a shorter budget would hardly pay for compiling it.
LONG_MINUTES = 15
MOST_COLD = 0.75  # A round needs some questions about nodes with a history.


def resolve(config: ConfigDict, dataset: Dataset, own: Modules | None = None) -> ConfigDict:
    """A copy with every "from the data" filled in. Under a budget, most steps stay open."""
    config = copy.deepcopy(config)
    _adopt_reading_options(config, dataset)
    _fill(config.paths, _subgraph_settings(config, dataset))
    _fill(config.paths, {"hidden_share": _hidden_share(config, dataset)})
    if config.pretrain.n3 == FROM_THE_DATA:  # A row with few facts learns them by heart sooner.
        config.pretrain.n3 = 0.08 if is_sparse(dataset) and dataset.task.both_ends else 0.03
    own = own or Modules()
    if has_no_time_for_encoder(config, dataset, own):
        config.embedding.update(layers=0, hops=0, transformer=False, learning_rate=0.0)
        config.embedding.enabled &= not _has_no_time_for_pretraining(config, dataset)
    for key, value in encoder_settings(config, dataset, own).items():
        if config.embedding[key] == (FROM_THE_DATA if f"embedding.{key}" in MAY_BE_OPEN else 0):
            config.embedding[key] = value
    # Late in a long run, the gain between two checks is too small for a few questions to show.
    fewest = 256 if 0 < config.minutes <= 1 else 1024
    _fill(config.checks, {"questions": int(np.clip(200 * config.minutes, fewest, 8192))})
    if not config.minutes:
        for name, examples in _training_examples(config, dataset, own).items():
            _fill(config[name], {"steps": math.ceil(examples / config[name].batch_size)})
    elif math.isfinite(useful := useful_questions(config, dataset, own)):
        _fill(config.embedding, {"steps": math.ceil(useful / config.embedding.batch_size)})
    return config


def time_shares(config: ConfigDict, dataset: Dataset) -> dict[str, float]:
    """The phases that go through the loop, in order."""
    has_facts = len(facts_of(dataset)) > 0
    pretrains = config.pretrain.enabled and has_facts and not factorises(config, dataset)
    runs = {
        "pretrain": config.embedding.enabled and pretrains,
        "embedding": config.embedding.enabled and config.embedding.learning_rate > 0,
        "paths": config.paths.enabled,
    }
    return {name: config[name].time_share for name in runs if runs[name]}


def quick_steps(config: ConfigDict, dataset: Dataset) -> int:
    """Of pre-training: those of the quick config, or fewer if they would add nothing."""
    enough = math.ceil(ENOUGH_EPOCHS * len(dataset.train) / config.pretrain.batch_size)
    return min(enough, QUICK_STEPS)


def paths_come_first(config: ConfigDict, dataset: Dataset) -> bool:
    """On a large graph of facts, the path score passes the quick config before that has ended."""
    is_large = quick_steps(config, dataset) == QUICK_STEPS
    return config.paths.enabled and dataset.task.both_ends and is_large


def _has_no_time_for_pretraining(config: ConfigDict, dataset: Dataset) -> bool:
    is_short = config.minutes < LEAST_PRETRAINED_MINUTES and not config.pretrain.steps
    return is_short and paths_come_first(config, dataset)


def facts_of(dataset: Dataset) -> Edges:
    """The training edges between nodes that have a row of the table."""
    train = dataset.train
    return train[np.maximum(train.heads, train.tails) < dataset.entities.stop]


def hiding_like_validation(dataset: Dataset, share: float) -> Hiding:
    """Rounds hide `share` of the target edges, and differ from the graph as validation does."""
    train, valid = dataset.train[dataset.is_target(dataset.train)], dataset.valid
    whole_pairs = held_out_pairs_are_unlinked(dataset)
    one_cutoff = follows(valid, train)
    if dataset.task.asker != "user":
        cold_heads = cold_answers = 0.0
    elif one_cutoff or not len(valid):
        # A cutoff leaves as many users and items new in a round as it does in validation.
        cold_heads = cold_answers = LEAST_COLD
    else:
        cold_heads = _extra_cold(train.heads, np.unique(valid.heads))
        cold_answers = _extra_cold(train.tails, valid.tails)
    background = background_asked(dataset, share)
    return Hiding(share, whole_pairs, cold_heads, cold_answers, one_cutoff, background)


def _extra_cold(trained: np.ndarray, held_out: np.ndarray) -> float:
    """The share of `held_out` that is new, beyond what hiding at random would leave so."""
    by_chance = np.sum(np.bincount(trained) == 1) / len(trained)
    return float(np.clip(np.mean(~np.isin(held_out, trained)) - by_chance, LEAST_COLD, MOST_COLD))


def background_asked(dataset: Dataset, share: float) -> int:
    """How many background facts a round asks for, when it hides `share` of the target's.

    With n target facts, their share of the questions is the root of n / `ENOUGH_FACTS`.
    """
    # An item's attribute is no answer for a user, and a fact drawn at random is no forecast.
    if not dataset.task.both_ends or dataset.task.timed:
        return 0
    targets = _num_targets(dataset)
    wanted = share * (np.sqrt(targets * ENOUGH_FACTS) - targets)
    others = np.count_nonzero(dataset.can_be_asked(dataset.train)) - targets
    return int(np.clip(wanted, 0, MOST_BACKGROUND * others))


def questions_in_round(dataset: Dataset, hidden_questions: int) -> int:
    """Building a large graph for a few questions takes longer than asking them up to four times."""
    return max(hidden_questions, min(len(dataset.train) // 2000, 4 * hidden_questions))


def _subgraph_settings(config: ConfigDict, dataset: Dataset) -> dict[str, float]:
    paths, degree = config.paths, max(2 * len(dataset.train) / dataset.num_nodes, 2)
    # About this many steps cross a graph; a user needs three, to items by way of others.
    crossing = math.log(dataset.num_nodes + 1) / math.log(degree)
    is_long = _is_long_run(config, dataset)
    layers = int(np.clip(crossing + 2, 3, 7 if is_long else 6))
    layers = paths.layers or (3 if num_likes(dataset) else layers)
    if num_likes(dataset) == len(dataset.train) >= MANY_INTERACTIONS and not dataset.task.timed:
        return _beside_the_walk(paths, layers)
    # A small target needs few steps, so the time is better spent on keeping more of its answers.
    most_nodes = 1024 if background_asked(dataset, 1.0) else 768 if is_long else 512
    nodes = paths.nodes or min(most_nodes, 16 * math.ceil((dataset.num_nodes + 1) / 16))
    # A sparse graph has no more edges to keep.
    edges = paths.edges or nodes * (4 if is_sparse(dataset) else 8)
    is_deep = layers > 4  # The walk then takes more steps, and each may cost less.
    return {
        "layers": layers,
        "nodes": nodes,
        "edges": edges,
        "walk_steps": layers + is_long if is_deep else 3,
        "walk_edges": 2 * edges if is_deep else 8 * edges,
    }


def _is_long_run(config: ConfigDict, dataset: Dataset) -> bool:
    """On facts, with time for larger subgraphs, and for more rounds that each hide less."""
    return dataset.task.both_ends and not dataset.task.timed and config.minutes >= LONG_MINUTES


def _beside_the_walk(paths: ConfigDict, layers: int) -> dict[str, float]:
    """For many interactions and nothing else, where the walk score sees most of what paths do."""
    nodes = paths.nodes or 256
    edges = paths.edges or 8 * nodes
    sizes = {"nodes": nodes, "edges": edges, "walk_edges": 4 * edges}
    return sizes | {"layers": layers, "walk_steps": 3}


def _hidden_share(config: ConfigDict, dataset: Dataset) -> float:
    """Hiding less keeps a round's graph truer, but gives fewer questions."""
    if num_likes(dataset) or dataset.task.timed:
        return 0.15
    if _num_targets(dataset) < len(dataset.train) / 2:
        return 0.1
    return 0.03 if _is_long_run(config, dataset) else 0.05


def _training_examples(config: ConfigDict, dataset: Dataset, own: Modules) -> dict[str, float]:
    """How many facts or questions each phase trains on when there is no budget.

    They grow with the root of the data, so that a large run ends; a small one gets enough passes.
    """
    targets, edges = _num_targets(dataset), len(dataset.train)
    return {
        "pretrain": max(min(40 * edges, 5000 * math.sqrt(edges)), 50_000),
        "embedding": encoder_questions(config, dataset, own),
        "paths": min(160 * math.sqrt(targets), 8 * targets + 1000),
    }


def _num_targets(dataset: Dataset) -> int:
    return int(np.count_nonzero(dataset.is_target(dataset.train)))


def _fill(config: ConfigDict, chosen: dict[str, float]) -> None:
    config.update({key: value for key, value in chosen.items() if not config[key]})


def _adopt_reading_options(config: ConfigDict, dataset: Dataset) -> None:
    """Records how the data was read; it is too late for the config to say otherwise."""
    for name, used in dataclasses.asdict(dataset.rules.options).items():
        if config.data[name] not in (used, getattr(ReadOptions(), name)):
            raise InputError(
                f"data.{name} cannot apply to data that has been read.\n"
                f"Pass it to read, as {name}={config.data[name]!r}."
            )
        config.data[name] = used
