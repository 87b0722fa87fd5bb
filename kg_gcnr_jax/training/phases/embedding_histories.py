"""The encoder's steps on histories: every edge is a question, and a mask hides its answer."""

import functools
import itertools
from collections.abc import Callable, Generator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.graph.graph import Graph, build_graph
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops._arrays import UNCHECKED
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.sampling.for_training.candidates import shares_of
from kg_gcnr_jax.sampling.for_training.histories import Epoch
from kg_gcnr_jax.sampling.for_training.neighbourhoods import NeighbourSampler
from kg_gcnr_jax.sampling.for_training.samples import SampleBuilder, SampledQuestions
from kg_gcnr_jax.threads import map_ahead
from kg_gcnr_jax.training.choices import hiding_like_validation
from kg_gcnr_jax.training.encoder_choices import masking_like
from kg_gcnr_jax.training.loop import Cursor, Step, with_cursors
from kg_gcnr_jax.training.losses import answer_losses, dropout_keys, relation_losses
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.steps import take_rows

Examples = tuple[SampledQuestions, Any]  # With the seed of the dropout.
Job = Callable[[], Examples]


def steps(run: Run, pruning: Pruning, start: Cursor) -> Generator[Step, None, None]:
    config, whole = run.config.embedding, _builder(run, run.view.graph)

    def epoch(index: int) -> list[Job]:
        rng = run.rng("embedding", index)
        builder = _builder(run, _pruned(run, pruning.kept(index))) if config.prune_share else whole
        order = Epoch.of(builder.neighbours.graph, run.dataset, builder.masking, rng)

        def examples(starts: np.ndarray, seed: int) -> Examples:
            rng = np.random.default_rng(seed)
            return builder(order.rows(starts, config.triples, rng), rng), seed

        batches = order.batches(-(-config.batch_size // config.triples), config.triples, rng)
        pairs = zip(batches, rng.integers(2**31, size=len(batches)), strict=True)
        return [functools.partial(examples, *pair) for pair in pairs]

    def step(job: tuple[Cursor, Job]) -> Step:
        batch = job[1]()
        return Step(job[0], [batch], batch[0].rows)

    yield from map_ahead(step, with_cursors(map(epoch, itertools.count(start[0])), start), 1)


def _builder(run: Run, graph: Graph) -> SampleBuilder:
    dataset, config, lists = run.dataset, run.config.embedding, graph.base
    answers = lists.neighbours[
        0 if dataset.task.both_ends else lists.offsets[dataset.users.start] :
    ]
    rates = shares_of(answers[answers < dataset.num_candidates], dataset.num_candidates)
    neighbours = NeighbourSampler.on(graph, dataset, run.learned)
    masking = masking_like(hiding_like_validation(dataset, 0.0), dataset, config.triples)
    return SampleBuilder(
        dataset, neighbours, masking, rates, max(config.hops, 1), config.candidates
    )


def _pruned(run: Run, kept: np.ndarray) -> Graph:
    dataset = run.dataset
    basis = run.view.statistics.basis
    return build_graph(dataset.train[kept], dataset.num_nodes, basis, dataset.task)


@jit(0, 1, 2)
def gradient(
    scorer: Scorer,
    layout: Layout,
    loss: str,
    params: Params,
    batch: Examples,
    n3: float,
    relation_loss: float,
) -> Any:
    (questions, seed), table = batch, params["table"]
    scorer, sample = layout.scorer(scorer), ops.split(questions.sample, layout.mesh)
    corrections = jnp.where(questions.sure, 0, questions.log_chances[None])
    asked = sample.histories.relations.ravel()

    def objective(params: Params) -> Array:
        rows = (params["table"], lambda rows: table.at[rows].get(**UNCHECKED))
        logits, heads, answers = scorer.embed(
            params | {"table": table}, "judge_sample", sample, *rows, rngs=dropout_keys(seed)
        )
        losses = answer_losses(loss, logits - corrections, sample.labels, sample.known)
        losses += relation_loss * relation_losses(heads, answers, params["relations"], asked)
        losses += n3 * (2 * ops.n3_penalty(answers) + ops.n3_penalty(params["relations"])[asked])
        return questions.weights @ losses

    return jax.value_and_grad(objective)(take_rows(params, questions.rows))
