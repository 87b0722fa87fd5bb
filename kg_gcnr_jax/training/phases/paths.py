"""Trains the path score to find each round's hidden edges."""

import functools
from collections.abc import Generator, Iterator
from operator import itemgetter
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from jax.sharding import PartitionSpec
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.networks.paths import one_at_a_time, open_slots
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.layout import AXIS, Layout
from kg_gcnr_jax.sampling.batches import BatchBuilder
from kg_gcnr_jax.threads import map_ahead, num_workers
from kg_gcnr_jax.training.loop import Cursor, Phase, Step, rehearse, with_cursors
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime import hosts
from kg_gcnr_jax.training.steps import adam

# Subgraphs, and the number of answers at each node and among the rest; -1 for a denied fact.
Examples = tuple[jraph.GraphsTuple, Any]
DENIAL_WEIGHT = 4.0  # A fact that someone took the trouble to deny is one that looks true.
PART_SIZE = 8  # Of a CPU's batch. Fixed, so that the number of cores cannot change the model.
# A relation's vectors get a gradient only now and then, so they take longer steps.
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), adam(kinds=5.0, relations=5.0))


def path_phase(run: Run, params: Params) -> Phase:
    static, size = (run.scorer.paths, run.layout), run.config.paths.batch_size / len(_parts(run))
    return Phase(
        name="paths",
        start=params["paths"],
        optimiser=OPTIMISER,
        learning_rate=run.config.paths.learning_rate,
        steps=functools.partial(_steps, run),
        gradient=lambda paths, examples: _gradient(static, paths, examples, size),
        validate=lambda paths: run.validate({"paths": paths, "mix": params["mix"]}),
        averaged=True,
        layout=run.layout,
    )


def compile_ahead(run: Run, params: Params) -> None:
    """Takes a step on nothing and throws it away, so that the phase finds its programs ready."""
    phase, builder = path_phase(run, params), run.view.builder
    blank = builder.blank_subgraphs(run.config.paths.batch_size)
    labels = np.zeros((len(blank.globals), run.config.paths.nodes + 1), np.float32)
    parts = [jax.tree.map(itemgetter(rows), (blank, labels)) for rows in _parts(run)]
    rehearse(phase, Step((0, 0), parts))


def _parts(run: Run) -> list[slice]:
    whole = run.config.paths.batch_size
    if run.layout.mesh is None and one_at_a_time():
        return [slice(at, at + PART_SIZE) for at in range(0, whole, PART_SIZE)]
    return [slice(None)]


def _steps(run: Run, start: Cursor) -> Generator[Step, None, None]:
    config, layout, parts = run.config.paths, run.layout, _parts(run)
    own = hosts.share(layout.padded(config.batch_size))  # Padding asks again, for no answer.
    rivals, denied = _possible_answers(run), _denied(run)

    def rounds() -> Iterator[list[tuple[BatchBuilder, AnswerSets]]]:
        for round_, builder, rng in run.rounds("paths", config.hidden_share, start[0]):
            batches = run.draw(round_.questions, config.batch_size, rng)
            yield [(builder, _with_denials(run, asked, denied, rng)) for asked in batches]

    def cut(job: tuple[Cursor, tuple[BatchBuilder, AnswerSets]]) -> Step:
        cursor, (builder, questions) = job
        asked = questions[own % config.batch_size]
        whole = examples(builder, asked.only(own[asked.owners] < config.batch_size), rivals)
        _mark_denied(whole, asked, denied, run.dataset.num_candidates)
        if layout.mesh is not None:
            return Step(cursor, [layout.put_shares(whole)])
        return Step(cursor, [jax.tree.map(itemgetter(rows), whole) for rows in parts])

    yield from map_ahead(cut, with_cursors(rounds(), start), max(1, num_workers() - 1))


def _possible_answers(run: Run) -> np.ndarray | None:
    """[candidate]: when recommending, the items that some round may ask for.

    An item that no training row likes would be wrong in every round. The network would learn to
    tell such truly new items from those that a round makes new, and then shun them.
    """
    dataset = run.dataset
    if dataset.task.both_ends:
        return None
    return run.view.graph.counts(dataset.task.target)[: dataset.num_candidates] > 0


def _denied(run: Run) -> AnswerSets:
    dataset, denied = run.dataset, run.dataset.dislikes_before_valid
    return AnswerSets.of(denied[dataset.is_target(denied) & dataset.task.both_ends], dataset)


def _with_denials(
    run: Run, questions: AnswerSets, denied: AnswerSets, rng: np.random.Generator
) -> AnswerSets:
    """Up to a quarter of the questions give way to ones that have only wrong answers to avoid."""
    share = len(denied.answers) / (len(denied.answers) + 2 * len(run.dataset.train))
    if not share or not (count := rng.binomial(len(questions), min(2 * share, 0.25))):
        return questions
    drawn = denied[rng.integers(len(denied), size=count)]
    return questions[np.arange(count, len(questions))] + drawn.only(drawn.answers < 0)


def _mark_denied(batch: Examples, questions: AnswerSets, denied: AnswerSets, size: int) -> None:
    if len(denied):
        (subgraphs, labels), is_open = batch, np.ones((len(questions), size + 1), bool)
        denied.mask_answers(is_open, questions.heads, questions.relations)
        nodes = np.where(subgraphs.nodes.answerable, subgraphs.nodes.rows, size)
        labels[:, :-1][~np.take_along_axis(is_open, nodes, 1)] = -1


def examples(
    builder: BatchBuilder, questions: AnswerSets, among: np.ndarray | None = None
) -> Examples:
    subgraphs = builder.subgraphs(questions.heads, questions.relations, among)
    nodes, owners = subgraphs.nodes, questions.owners
    found = (nodes.rows[owners] == questions.answers[:, None]) & nodes.answerable[owners]
    labels = np.zeros((len(questions), found.shape[1] + 1), np.float32)
    np.add.at(labels, (owners, np.where(found.any(1), found.argmax(1), -1)), 1)
    return subgraphs, labels


@jit(0, one_core=True)
def _gradient(
    static: tuple[nn.Module, Layout], params: Params, batch: Examples, size: float
) -> tuple[Array, Params]:
    network, layout = static
    total: Any = functools.partial(_total, network)
    if layout.mesh is not None:
        total = jax.shard_map(
            lambda params, batch: jax.lax.psum(_total(network, params, batch), AXIS),
            mesh=layout.mesh,
            in_specs=(PartitionSpec(), PartitionSpec(AXIS)),
            out_specs=PartitionSpec(),
            check_vma=False,  # With it, each example's gradient is summed over the devices.
        )
    return jax.tree.map(lambda x: x / size, total(params, batch))


def _total(network: nn.Module, params: Params, batch: Examples) -> tuple[Array, Params]:
    @jax.value_and_grad
    def one(params: Params, example: Examples) -> Array:
        subgraph, labels = example
        logits: Any = network.apply({"params": params}, subgraph)
        is_open = open_slots(subgraph.nodes)
        log_total = functools.partial(jax.nn.logsumexp, logits)
        avoiding = log_total(where=is_open) - log_total(where=is_open & (labels >= 0))
        finding = ops.softmax_cross_entropy(logits, jnp.maximum(labels, 0), where=is_open)
        return finding + DENIAL_WEIGHT * avoiding

    def add(total: Any, example: Examples) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, one(params, example)), None

    if one_at_a_time():
        nothing = (jnp.zeros(()), jax.tree.map(jnp.zeros_like, params))
        return jax.lax.scan(add, nothing, batch)[0]
    return jax.tree.map(lambda x: x.sum(0), jax.vmap(one, (None, 0))(params, batch))
