"""The trainer's questions, for a training loop of your own."""

from collections.abc import Iterator

import numpy as np

from kg_gcnr_jax.config import ConfigLike, get_config
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.device import only_visible
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.sampling.batches import learned_rows
from kg_gcnr_jax.training.choices import resolve
from kg_gcnr_jax.training.run import Run


def batches(
    dataset: Dataset, config: ConfigLike = None, size: int = 16
) -> Iterator[tuple[Inputs, np.ndarray]]:
    """Endless batches of one shape: the scorer's inputs, and [query, candidate] hidden answers.

    Each round hides other edges, and nothing in its inputs depends on them.
    """
    run = Run(dataset, resolve(get_config(config), dataset))
    paths, candidates = run.config.paths, np.arange(dataset.num_candidates)
    for (visible, questions), builder, rng in run.rounds("batches", paths.hidden_share):
        graph = only_visible(run.view.prepared, visible)
        learned = learned_rows(dataset, dataset.train[visible])
        for asked in run.draw(questions, size, rng):
            batch = builder(asked.heads, asked.relations)
            yield Inputs(graph, learned, batch), asked.labels(candidates)
