"""Trains the paper's encoder."""

import functools
from typing import Any

import numpy as np

from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.training.encoder_choices import encoder_speeds, refits_factors, trains_in_rounds
from kg_gcnr_jax.training.loop import Phase
from kg_gcnr_jax.training.phases import embedding_histories, embedding_rounds
from kg_gcnr_jax.training.phases.factors import Factors
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.phases.start import start_for_histories
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.steps import adam

GRACE_STEPS = 100  # Where validation holds new items, the first steps gain nothing.


def embedding_phase(run: Run, params: Params, factors: Factors | None) -> Phase:
    config, pruning = run.config.embedding, Pruning(run)
    in_rounds = trains_in_rounds(run.config, run.dataset, run.modules)
    factors = factors if refits_factors(run.config, run.dataset) else None
    speeds = encoder_speeds(run.config, run.dataset, run.modules)
    static = (run.scorer, run.layout, config.loss)

    def gradient(embedding: Params, batch: Any) -> Any:
        if in_rounds:
            return embedding_rounds.gradient(*static, embedding, batch, config.n3)
        relation_loss = run.config.pretrain.relation_loss * run.dataset.task.both_ends
        return embedding_histories.gradient(*static, embedding, batch, config.n3, relation_loss)

    def validate(embedding: Params) -> np.ndarray:
        ranker = run.ranker({"embedding": embedding, "mix": params["mix"]})
        if config.prune_share:
            pruning.judge(ranker)
        return run.validate_with(ranker)

    return Phase(
        name="embedding",
        start=params["embedding"] if in_rounds else start_for_histories(run, params["embedding"]),
        fallback=params["embedding"],
        optimiser=adam(None if in_rounds else run.dataset.num_candidates, **speeds),
        learning_rate=config.learning_rate,
        steps=(
            functools.partial(embedding_rounds.steps, run, pruning, factors)
            if in_rounds
            else functools.partial(embedding_histories.steps, run, pruning)
        ),
        gradient=gradient,
        validate=validate,
        averaged=in_rounds,  # Otherwise the mean of a row that few steps touch would lag behind.
        on_trial=factors is not None,
        grace_steps=GRACE_STEPS,
        layout=run.layout,
        notes=pruning.masks,
    )
