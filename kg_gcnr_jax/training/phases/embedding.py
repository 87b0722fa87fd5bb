"""Trains the paper's encoder to find each round's hidden edges."""

import functools
from collections.abc import Callable, Generator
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
from kg_gcnr_jax.ops._arrays import UNCHECKED
from kg_gcnr_jax.ops.inputs import Neighbourhood, Queries
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.sampling.batches import BatchBuilder, learned_rows
from kg_gcnr_jax.sampling.candidates import sample_nodes, shares_of
from kg_gcnr_jax.sampling.neighbourhoods import sample_neighbourhood
from kg_gcnr_jax.sampling.rounds import Round
from kg_gcnr_jax.threads import map_ahead
from kg_gcnr_jax.training.choices import (
    background_asked,
    encoder_speeds,
    samples_neighbours,
    starts_from_rough_factors,
)
from kg_gcnr_jax.training.loop import Cursor, Phase, Step, with_cursors
from kg_gcnr_jax.training.phases.factors import Factors
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.steps import adam, take_rows


class Examples(NamedTuple):
    graph: tuple[jraph.GraphsTuple, Any] | Neighbourhood  # Whole, with its learned rows; or part.
    shift: Params  # Added to the parameters, to take the hidden edges out of the table.
    queries: Queries
    candidates: Any
    log_chances: Any
    labels: Any  # [query, candidate]
    known: Any
    seed: Any  # Of the dropout.


Job = Callable[[], Examples]


def embedding_phase(run: Run, params: Params, factors: Factors | None) -> Phase:
    config, pruning = run.config.embedding, Pruning(run)
    optimiser = adam(**encoder_speeds(run.config, run.dataset))
    if starts_from_rough_factors(run.config, run.dataset):
        factors = None  # They remember no single edge, so no round needs to fit them again.

    def gradient(embedding: Params, batch: Examples) -> Any:
        return _gradient(run.scorer, run.layout, config.loss, embedding, batch, config.n3)

    def validate(embedding: Params) -> np.ndarray:
        ranker = run.ranker({"embedding": embedding, "mix": params["mix"]})
        if config.prune_share:
            pruning.judge(ranker)
        return run.validate_with(ranker)

    return Phase(
        name="embedding",
        start=params["embedding"],
        optimiser=optimiser,
        learning_rate=config.learning_rate,
        steps=functools.partial(_steps, run, pruning, factors),
        gradient=gradient,
        validate=validate,
        averaged=not _samples(run),  # The mean of a row that few steps touch would lag behind.
        layout=run.layout,
        notes=pruning.masks,
    )


def _samples(run: Run) -> bool:
    return samples_neighbours(run.config, run.dataset, run.modules)


def _steps(
    run: Run, pruning: Pruning, factors: Factors | None, start: Cursor
) -> Generator[Step, None, None]:
    dataset, config = run.dataset, run.config.embedding
    rates = _answer_rates(dataset, config.hidden_share)
    kept, samples = pruning.kept if config.prune_share else None, _samples(run)

    def prepare(drawn: tuple[Round, BatchBuilder, np.random.Generator]) -> list[Job]:
        (visible, questions), builder, rng = drawn
        learned = learned_rows(dataset, dataset.train[visible])
        whole = None if samples else (only_visible(run.view.prepared, visible), learned)
        shift = {"table": factors.shift(visible, rng)} if factors else {}
        whole, shift = run.layout.put((whole, shift))

        def ask(questions: AnswerSets, rng: np.random.Generator) -> Examples:
            batch = Examples(whole, shift, *_ask(builder, questions, rates, rng))
            if not samples:
                return batch
            asked = (batch.queries, batch.candidates)
            around, queries, candidates = sample_neighbourhood(builder.graph, learned, *asked, rng)
            return batch._replace(graph=around, queries=queries, candidates=candidates)

        batches = run.draw(questions, config.batch_size, rng)
        pairs = zip(batches, rng.spawn(len(batches)), strict=True)
        return [functools.partial(ask, *pair) for pair in pairs]

    def step(job: tuple[Cursor, Job]) -> Step:
        batch = job[1]()
        return Step(job[0], [batch], batch.graph.rows if samples else None)  # type: ignore[union-attr]

    # A small graph's rounds are a few steps long. A large one's may outlast the phase.
    ahead = functools.partial(map_ahead, workers=1)
    each_round, each_step = (map, ahead) if samples else (ahead, map)
    # BLAS threads would spin against XLA's, and make the factors depend on the number of cores.
    with threadpoolctl.threadpool_limits(1, "blas"):
        rounds = each_round(prepare, run.rounds("embedding", config.hidden_share, start[0], kept))
        yield from each_step(step, with_cursors(rounds, start))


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
def _gradient(
    scorer: Scorer, layout: Layout, loss: str, params: Params, batch: Examples, n3: float
) -> Any:
    asked = {name: getattr(batch, name) for name in ("queries", "labels", "known")}
    scorer, batch = layout.scorer(scorer), batch._replace(**ops.split(asked, layout.mesh))

    graph, whole = batch.graph, params
    rows = graph.rows if isinstance(graph, Neighbourhood) else None

    def drawn(rows: Array) -> Any:
        tables = (part["table"] for part in (whole, batch.shift) if part)
        return sum(table.at[rows].get(**UNCHECKED) for table in tables)

    def objective(params: Params) -> Array:
        params = _shifted(params, take_rows(batch.shift, rows))
        if rows is None:
            layers = scorer.embed(params, "convolve", *graph)
        else:
            trained, params = params["table"], params | {"table": whole["table"]}
            layers = scorer.embed(params, "convolve_sample", graph, trained, drawn)
        inputs = (layers, batch.queries, batch.candidates, batch.known)
        rngs = {"dropout": jax.random.key(batch.seed, impl="unsafe_rbg")}
        logits, candidates = scorer.embed(params, "judge", *inputs, rngs=rngs)
        return _losses(loss, logits, batch).mean() + n3 * _penalty(params, candidates, batch)

    if rows is None:
        return layout.keep(jax.value_and_grad(objective)(params))
    return jax.value_and_grad(objective)(take_rows(params, rows))


def _losses(loss: str, logits: Array, batch: Examples) -> Array:
    judged = (logits - batch.log_chances[None], batch.labels)
    if loss == "softmax":
        return ops.softmax_cross_entropy(*judged, where=~batch.known)
    # Summed over the candidates, so that `n3` weighs as it does against a softmax.
    return ops.binary_cross_entropy(*judged, where=~batch.known) * logits.shape[1]


def _penalty(params: Params, candidates: Array, batch: Examples) -> Array:
    labels = batch.labels.astype(jnp.float32)
    answering = (labels / jnp.maximum(labels.sum(1, keepdims=True), 1)).mean(0)
    relations = ops.n3_penalty(params["relations"])[batch.queries.relations]
    return 2 * answering @ ops.n3_penalty(candidates) + relations.mean()


def _shifted(params: Params, shift: Params) -> Params:
    return params | {name: params[name] + by for name, by in shift.items()}
