"""How the encoder is trained on this data, and why."""

import math

import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.ranking.scorers import transformer_answers_alone
from kg_gcnr_jax.sampling.for_training.histories import Masking
from kg_gcnr_jax.sampling.for_training.rounds import Hiding

# Factors of fewer interactions know them by heart, and are near the best that a table can be.
# Those of more are a rough start, from which the table has far to move.
MANY_INTERACTIONS = 250_000
MOST_COLD_NODES = 0.3
FEWEST_EPOCHS, FEWEST_UNTIMED_EPOCHS, MOST_EPOCHS = 8, 3, 30
SPARSE_DEGREE = 8
DENSE_HISTORY = 25
COMPILE_SECONDS, QUESTIONS_PER_SECOND = 15, 15_000  # Of the encoder, on two cores.
EPOCHS_TO_GAIN = {"entity": 3.0, "user": 0.25}  # Before those, it is no better than its start.


def factorises(config: ConfigDict, dataset: Dataset) -> bool:
    """Whether layer 0 starts from factors of the interactions, which ComplEx would not see."""
    wanted = config.embedding.enabled and config.pretrain.enabled and config.pretrain.factorise
    return wanted and num_likes(dataset) > 0


def refits_factors(config: ConfigDict, dataset: Dataset) -> bool:
    """Whether factors are so good that the table should stay near them.

    A mask cannot hide an edge that the table remembers, so each round then fits them anew.
    Factors know nothing of order, and so are never that good where rows have times.
    """
    few = num_likes(dataset) < MANY_INTERACTIONS and not dataset.task.timed
    return factorises(config, dataset) and few


def has_far_to_go(dataset: Dataset) -> bool:
    """Whether pre-training is only a hint: it sees neither order nor a head's other facts."""
    return dataset.task.timed or dataset.task.both_ends


def trains_in_rounds(config: ConfigDict, dataset: Dataset, own: Modules) -> bool:
    """Rather than on histories, whose sampled convolution is one layer of the built-in kind."""
    if config.embedding.layers > 1 or own.convolution is not None:
        return True
    is_small = _convolution_cost(dataset) <= config.embedding.sample_above
    return refits_factors(config, dataset) and is_small


def encoder_settings(config: ConfigDict, dataset: Dataset, own: Modules) -> dict[str, float]:
    """The values of the `embedding` settings that are left to the data."""
    task = dataset.task
    if trains_in_rounds(config, dataset, own):
        sizes = {"triples": 16, "batch_size": 256, "candidates": 4096}
        return sizes | {"dropout": 0.1, "n3": 0.02, "time_share": 0.35}
    sizes = {"triples": 16 if task.both_ends else 32, "batch_size": 1024, "candidates": 2560}
    if task.both_ends or task.repeats:  # The path score reads facts and repeats more exactly.
        return sizes | {"dropout": 0.3, "n3": 0.03, "time_share": 0.2}
    if transformer_answers_alone(config.embedding, dataset, own):
        is_dense = num_likes(dataset) > DENSE_HISTORY * len(dataset.users)
        return sizes | {"dropout": 0.25 if is_dense else 0.4, "n3": 0.0, "time_share": 2.0}
    if task.timed:
        return sizes | {"dropout": 0.3, "n3": 0.03, "time_share": 1.5}
    return sizes | {"dropout": 0.1, "n3": 0.1, "time_share": 1.5}


def has_no_time_for_encoder(config: ConfigDict, dataset: Dataset, own: Modules) -> bool:
    """Whether its share of the budget is better spent on the path score, unless the config says."""
    is_free = config.paths.enabled and not (config.embedding.time_share or config.embedding.steps)
    is_pretrained = config.embedding.enabled and config.pretrain.enabled
    if not (config.minutes and is_free and is_pretrained) or own.given():
        return False
    share = encoder_settings(config, dataset, own)["time_share"]
    seconds = 60 * config.minutes * share / (share + config.paths.time_share)
    questions = EPOCHS_TO_GAIN[dataset.task.asker] * _epoch(dataset)
    return seconds < COMPILE_SECONDS + questions / QUESTIONS_PER_SECOND


def encoder_speeds(config: ConfigDict, dataset: Dataset, own: Modules) -> dict[str, float]:
    """The factor of the learning rate, for each parameter where it is not 1."""
    # A few scalars start far from their best, and a convolution's matrix moves every node at once.
    scalars = ("sharpness", "log_epsilon", "decays", "loop_scores", "link", "hop_gates")
    speeds = dict.fromkeys(scalars, 5.0) | {"own": 0.25, "others": 0.25}
    if trains_in_rounds(config, dataset, own):
        speeds |= dict.fromkeys(("sharpness", "link", "layer_weights"), 10.0) | {"hop_gates": 1.0}
        return speeds | {"table": 0.2} if refits_factors(config, dataset) else speeds
    if transformer_answers_alone(config.embedding, dataset, own):
        # A descriptor is one of many neighbours, and so moves an item little at the table's rate.
        return speeds | {"own": 0.0, "others": 0.0, "descriptors": 8.0}
    return speeds | {"table": 5.0 if has_far_to_go(dataset) else 2.5, "relations": 3.0}


def encoder_questions(config: ConfigDict, dataset: Dataset, own: Modules) -> float:
    """How many it trains on when there is no budget."""
    train = dataset.train
    if trains_in_rounds(config, dataset, own):  # A step then costs more on a larger graph.
        wanted = 300 * math.sqrt(np.count_nonzero(dataset.is_target(train)))
        return max(min(wanted, 2e9 / _convolution_cost(dataset)), 8000)
    epoch = _epoch(dataset)
    most = min(MOST_EPOCHS * epoch, useful_questions(config, dataset, own))
    return max(min(most, 5000 * math.sqrt(epoch)), 50_000)


def useful_questions(config: ConfigDict, dataset: Dataset, own: Modules) -> float:
    """Past these, the encoder learns the histories by heart, and sooner if they are short."""
    likes = num_likes(dataset)
    history = likes / max(len(dataset.users), 1)
    if transformer_answers_alone(config.embedding, dataset, own):
        return max(float(np.clip(history, FEWEST_EPOCHS, MOST_EPOCHS)) * likes, 50_000)
    if likes >= MANY_INTERACTIONS and not dataset.task.timed:
        return float(np.clip(history / 3, FEWEST_UNTIMED_EPOCHS, MOST_EPOCHS)) * likes
    return math.inf


def masking_like(hiding: Hiding, dataset: Dataset, triples: int) -> Masking:
    """Questions on histories differ from the graph as a round's do."""
    task, valid = dataset.task, dataset.valid
    rows_per_head = len(valid) / max(len(np.unique(valid.heads)), 1)
    return Masking(
        whole_pairs=hiding.whole_pairs or not task.both_ends,  # A view gives its purchase away.
        timed=task.timed,
        horizon=int(np.clip(round(rows_per_head), 1, max(triples // 2, 1))),
        cold_heads=hiding.cold_heads,
        cold_nodes=min(hiding.cold_answers, MOST_COLD_NODES),
        unnamed_heads=0.5 if is_sparse(dataset) else 0.3,  # A row knows a few edges by heart.
    )


def is_sparse(dataset: Dataset) -> bool:
    return 2 * len(dataset.train) < SPARSE_DEGREE * dataset.num_nodes


def num_likes(dataset: Dataset) -> int:
    is_like = dataset.is_target(dataset.train)
    return int(np.count_nonzero(is_like)) if dataset.task.asker == "user" else 0


def _epoch(dataset: Dataset) -> int:
    """The number of questions in the training rows."""
    train = dataset.train
    return 2 * len(train) if dataset.task.both_ends else int(dataset.is_event(train).sum())


def _convolution_cost(dataset: Dataset) -> float:
    """Of the whole graph, in nodes."""
    return dataset.num_nodes + len(dataset.train) / 8
