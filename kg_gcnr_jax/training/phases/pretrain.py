"""Pre-trains layer 0 on the facts: ComplEx, with N3 and a relation-prediction loss.

The recipe is that of Lacroix et al. (2018) and Chen et al. (2021).
"""

import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.networks.embedding import with_loops
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.sampling.for_training.candidates import sample_nodes, shares_of
from kg_gcnr_jax.training.choices import facts_of
from kg_gcnr_jax.training.loop import Cursor, Phase, Step, with_cursors
from kg_gcnr_jax.training.losses import relation_losses
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.steps import take_rows

PRETRAINED = ("table", "relations", "loop_scores")
OPTIMISER = optax.scale_by_rss(initial_accumulator_value=0.0, eps=1e-16)


class Facts(NamedTuple):
    rows: Any  # The step's rows of the table, which are also its candidates.
    log_chances: Any
    heads: Any  # Places in `rows`.
    relations: Any  # Those of the facts, and then their inverses.
    tails: Any


def pretrain_phase(run: Run, params: Params) -> Phase:
    """Its parameters are those of the embedding score that `PRETRAINED` names."""
    config = run.config.pretrain

    def validate(bare: Params) -> np.ndarray:
        if run.dataset.task.asker == "user":  # This phase sees no user, so cannot answer one.
            return np.zeros(0)
        return run.validate({"embedding": params["embedding"] | bare, "mix": params["mix"]})

    return Phase(
        name="pretrain",
        start={name: params["embedding"][name] for name in PRETRAINED},
        optimiser=OPTIMISER,
        learning_rate=config.learning_rate,
        steps=functools.partial(_steps, run),
        gradient=lambda *given: _gradient(run.layout, *given, config.n3, config.relation_loss),
        validate=validate,
        layout=run.layout,
    )


def _steps(run: Run, start: Cursor) -> Generator[Step, None, None]:
    config, facts = run.config.pretrain, facts_of(run.dataset)
    rates = shares_of(np.append(facts.heads, facts.tails), run.dataset.entities.stop)
    size = min(config.batch_size, len(facts))

    def epoch(index: int) -> Iterator[Facts]:
        rng = run.rng("pretrain", index)
        for picked in np.resize(rng.permutation(len(facts)), (len(facts) // size, size)):
            edges = facts[picked]
            ends = np.append(edges.heads, edges.tails)
            rows, log_chances = sample_nodes(ends, rates, max(config.candidates, len(ends)), rng)
            heads, tails = np.split(np.searchsorted(rows, ends), 2)
            relations = np.append(edges.relations, run.dataset.inverses[edges.relations])
            yield Facts(rows, log_chances, heads, relations, tails)

    for cursor, batch in with_cursors(map(epoch, itertools.count(start[0])), start):
        yield Step(cursor, [batch], batch.rows)


@jit(0)
def _gradient(layout: Layout, params: Params, facts: Facts, *weights: float) -> Any:
    return jax.value_and_grad(_loss)(take_rows(params, facts.rows), facts, layout, *weights)


def _loss(params: Params, facts: Facts, layout: Layout, n3: float, relation_loss: float) -> Array:
    table, kinds = params["table"], params["relations"]
    answers, asked = jnp.concatenate([facts.tails, facts.heads]), facts.relations
    tails, relations = table[answers], kinds[asked]
    heads = jnp.roll(tails, len(facts.heads), axis=0)
    heads, relations, tails = ops.split((heads, relations, tails), layout.mesh)
    is_head = jnp.roll(answers, len(facts.heads))[:, None] == jnp.arange(len(table))[None]
    logits = ops.eip_scores(ops.complex_product(heads, relations), table) - facts.log_chances[None]
    logits = with_loops(logits, is_head, params["loop_scores"][asked])
    losses = (
        ops.softmax_cross_entropy(logits, jax.nn.one_hot(answers, len(table)))
        + relation_loss * relation_losses(heads, tails, kinds, asked)
        + n3 * (2 * ops.n3_penalty(tails) + ops.n3_penalty(relations))
    )
    return losses.mean()
