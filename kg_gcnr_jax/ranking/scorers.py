"""Builds the networks that a config asks for, in the sizes of a dataset."""

import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.graph.device import graphs_tuple, weighted
from kg_gcnr_jax.networks.embedding import EmbeddingScore
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.paths import PathNetwork
from kg_gcnr_jax.networks.scorer import Scorer
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.sampling.batches import BatchBuilder


def build_scorer(config: ConfigDict, dataset: Dataset, own: Modules) -> Scorer:
    _require_used(own, config)
    num_relations, paths = 2 * len(dataset.relations), config.paths
    network = own.paths or PathNetwork(num_relations, paths.width, paths.layers)
    return Scorer(
        _embedding_score(config.embedding, dataset, own) if config.embedding.enabled else None,
        network if paths.enabled else None,
        num_relations,
    )


def _embedding_score(config: ConfigDict, dataset: Dataset, own: Modules) -> EmbeddingScore:
    weighs_time = config.time_weight and dataset.task.timed
    return EmbeddingScore(
        num_rows=dataset.entities.stop,
        num_relations=2 * len(dataset.relations),
        width=config.width,
        layers=config.layers,
        layer_weight=config.layer_weight,
        hops=config.hops,
        epsilon=(config.epsilon or None) if weighs_time else 0.0,
        transformer=config.transformer,
        shortlist=config.shortlist if config.hops > 1 else 0,
        dropout=max(config.dropout, 0),
        # Facts are learned by heart more easily than tastes are.
        output_dropout=max(config.dropout, 0) if dataset.task.both_ends else 0.0,
        drops_tokens=transformer_answers_alone(config, dataset, own),
        own=own,
    )


def transformer_answers_alone(embedding: ConfigDict, dataset: Dataset, own: Modules) -> bool:
    """When the next item is asked for. A mean of the history would then only blur the last ones."""
    task, is_built_in = dataset.task, own.encoder is None and own.convolution is None
    is_sampled = embedding.transformer and embedding.layers <= 1 and is_built_in
    return is_sampled and task.timed and not task.both_ends and not task.repeats


def _require_used(own: Modules, config: ConfigDict) -> None:
    embedding = config.embedding
    in_use = {
        "convolution": embedding.enabled and embedding.layers,
        "interests": embedding.enabled and embedding.hops,
        "encoder": embedding.enabled,
        "paths": config.paths.enabled,
    }
    for part in own.given():
        if not in_use[part]:
            raise InputError(f"The config switches {part} off, so your module would never run.")


def example_inputs(builder: BatchBuilder) -> Inputs:
    """The least that gives the parameters their shapes."""
    first, graph = np.zeros(1, np.int32), builder.graph
    loop = graphs_tuple(Edges.of(first, 0, first), graph.spare_node, graph.num_relations)
    batch = builder.findings(first, first, ("content", "walk")).batch()
    batch = batch._replace(subgraphs=builder.blank_subgraphs(1))
    return Inputs(weighted(loop), np.ones(graph.spare_node + 1, bool), batch)
