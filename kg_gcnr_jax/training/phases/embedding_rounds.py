"""The encoder's steps in rounds, each of which hides some edges and convolves all the others.

Far fewer questions fit in a second than in `embedding_histories`. But a round can refit factors,
and can run any convolution.
"""

from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import threadpoolctl
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.device import only_visible
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Queries
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.sampling.batches import BatchBuilder, learned_rows
from kg_gcnr_jax.sampling.for_training.candidates import sample_nodes, shares_of
from kg_gcnr_jax.sampling.for_training.rounds import Round
from kg_gcnr_jax.threads import map_ahead
from kg_gcnr_jax.training.choices import (
    background_asked,
)
from kg_gcnr_jax.training.loop import Cursor, Step, with_cursors
from kg_gcnr_jax.training.losses import answer_losses, dropout_keys
from kg_gcnr_jax.training.phases.factors import Factors
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.run import Run


class Examples(NamedTuple):
    graph: tuple[jraph.GraphsTuple, Any]  # With its learned rows.
    shift: Params  # Added to the parameters, to take the hidden edges out of the table.
    queries: Queries
    candidates: Any
    log_chances: Any
    labels: Any  # [query, candidate]
    known: Any
    seed: Any  # Of the dropout.


def steps(
    run: Run, pruning: Pruning, factors: Factors | None, start: Cursor
) -> Generator[Step, None, None]:
    dataset, config = run.dataset, run.config.embedding
    rates = _answer_rates(dataset, config.hidden_share)

    def prepare(drawn: tuple[Round, BatchBuilder, np.random.Generator]) -> Iterator[Examples]:
        (visible, questions), builder, rng = drawn
        learned = learned_rows(dataset, dataset.train[visible])
        whole = (only_visible(run.view.prepared, visible), learned)
        shift = {"table": factors.shift(visible, rng)} if factors else {}
        shared, batches = (
            run.layout.put((whole, shift)),
            run.draw(questions, config.batch_size, rng),
        )
        return (Examples(*shared, *_ask(builder, asked, rates, rng)) for asked in batches)

    kept = pruning.kept if config.prune_share else None
    # BLAS threads would spin against XLA's, and make the factors depend on the number of cores.
    with threadpoolctl.threadpool_limits(1, "blas"):
        rounds = map_ahead(prepare, run.rounds("embedding", config.hidden_share, start[0], kept), 1)
        for cursor, batch in with_cursors(rounds, start):
            yield Step(cursor, [batch])


def _answer_rates(dataset: Dataset, share: float) -> np.ndarray:
    """Each candidate's expected share of a round's answers."""

    def rates(edges: Edges) -> np.ndarray:
        return shares_of(AnswerSets.of(edges, dataset).answers, dataset.num_candidates)

    train, targets = dataset.train, dataset.is_target(dataset.train)
    if not (extra := background_asked(dataset, share)):
        return rates(train[targets])
    both = [rates(train[targets]), rates(train[~targets & dataset.can_be_asked(train)])]
    return np.average(both, 0, [share * targets.sum(), extra])


def _ask(
    builder: BatchBuilder, questions: AnswerSets, rates: np.ndarray, rng: np.random.Generator
) -> tuple[Any, ...]:
    size = max(builder.config.embedding.candidates, len(questions))
    needed = questions.answers[questions.offsets[:-1] + rng.integers(questions.sizes)]
    candidates, log_chances = sample_nodes(needed, rates, size, rng)
    heads, relations = questions.heads, questions.relations
    queries = builder.queries(heads, relations, rng)
    known = builder.known(heads, relations, candidates)
    return (
        queries,
        candidates,
        log_chances,
        questions.labels(candidates),
        known,
        rng.integers(2**31),
    )


@jit(0, 1, 2)
def gradient(
    scorer: Scorer, layout: Layout, loss: str, params: Params, batch: Examples, n3: float
) -> Any:
    asked = {name: getattr(batch, name) for name in ("queries", "labels", "known")}
    scorer, batch = layout.scorer(scorer), batch._replace(**ops.split(asked, layout.mesh))

    def objective(params: Params) -> Array:
        params = params | {name: params[name] + by for name, by in batch.shift.items()}
        inputs = (*batch.graph, batch.queries, batch.candidates, batch.known)
        logits, vectors = scorer.embed(params, "__call__", *inputs, rngs=dropout_keys(batch.seed))
        losses = answer_losses(loss, logits - batch.log_chances[None], batch.labels, batch.known)
        return losses.mean() + n3 * _penalty(params, vectors, batch)

    return layout.keep(jax.value_and_grad(objective)(params))


def _penalty(params: Params, candidates: Array, batch: Examples) -> Array:
    labels = batch.labels.astype(jnp.float32)
    answering = (labels / jnp.maximum(labels.sum(1, keepdims=True), 1)).mean(0)
    relations = ops.n3_penalty(params["relations"])[batch.queries.relations]
    return 2 * answering @ ops.n3_penalty(candidates) + relations.mean()
