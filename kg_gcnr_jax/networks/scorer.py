"""The whole model, as pure functions of (parameters, inputs)."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.networks.embedding import EmbeddingScore
from kg_gcnr_jax.networks.mix import Evidence, damped, init_mix, mix_logits
from kg_gcnr_jax.networks.modules import shaped
from kg_gcnr_jax.networks.paths import one_at_a_time
from kg_gcnr_jax.ops.inputs import Batch, Inputs

Params = dict[str, Any]  # One entry for each of the scorer's modules.


@dataclasses.dataclass(frozen=True)
class Scorer:
    """`scorer(params, inputs)` gives each candidate's log probability of being the answer.

    The methods are its stages, which serving calls one by one so as to convolve only once.
    """

    embedding: EmbeddingScore | None
    paths: nn.Module | None
    num_relations: int  # Inverses included.

    def __call__(self, params: Params, inputs: Inputs) -> Float[Array, "query candidate"]:
        batch, embedding_scores, path_logits = inputs.batch, None, None
        if self.embedding:
            _, nodes = self.encode(params["embedding"], inputs.graph, inputs.learned)
            rows = jnp.arange(batch.known.shape[1])
            asked = (nodes[batch.queries.heads], nodes, batch.queries)
            among = (rows, nodes[: len(rows)], batch.known)
            embedding_scores = self.embed(params["embedding"], "score", *asked, *among)
        if self.paths:
            path_logits = self.path_logits(params["paths"], batch.subgraphs)
        evidence = self.evidence(embedding_scores, path_logits, batch)
        return self.log_probabilities(params["mix"], evidence, batch)

    def init(self, key: Array, inputs: Inputs) -> Params:
        embedding_key, path_key = jax.random.split(key)
        queries, subgraphs = inputs.batch.queries, inputs.batch.subgraphs
        params, path_logits = {}, None
        if self.embedding:
            asked = (queries, jnp.arange(inputs.batch.known.shape[1]), inputs.batch.known)
            params["embedding"] = self.embedding.init(embedding_key, *inputs[:2], *asked)
        if self.paths:
            first: Any = jax.tree.map(lambda x: x[0], subgraphs)
            logits, params["paths"] = self.paths.init_with_output(path_key, first)
            shaped(logits, "paths", [len(first.nodes.rows) + 1])
            path_logits = jnp.tile(logits, (len(queries.heads), 1))
        if any(variables.keys() != {"params"} for variables in params.values()):
            raise InputError(
                "A module has variables other than parameters, or the path network has none.\n"
                "Use modules that keep no state, such as LayerNorm in place of BatchNorm."
            )
        scores = jnp.zeros(inputs.batch.known.shape) if self.embedding else None
        names = self.evidence(scores, path_logits, inputs.batch)
        mix = init_mix(names, self.num_relations, inputs.batch.content or ())
        return {name: variables["params"] for name, variables in params.items()} | {"mix": mix}

    def embed(self, params: Params, method: str, *arguments: Any, **options: Any) -> Any:
        """Calls a method of the embedding module."""
        assert self.embedding is not None
        return self.embedding.apply({"params": params}, *arguments, method=method, **options)

    def encode(
        self, params: Params, graph: jraph.GraphsTuple, learned: Bool[Array, " node"]
    ) -> tuple[Float[Array, "layer node dim"], Float[Array, "node dim"]]:
        layers = self.embed(params, "convolve", graph, learned)
        return layers, self.embed(params, "combine", layers)

    def path_logits(
        self, params: Params, subgraphs: jraph.GraphsTuple
    ) -> Float[Array, "query node_and_rest"]:
        assert self.paths is not None
        score: Any = functools.partial(self.paths.apply, {"params": params})
        return jax.lax.map(score, subgraphs) if one_at_a_time() else jax.vmap(score)(subgraphs)

    def evidence(
        self, embedding_scores: Array | None, path_logits: Array | None, batch: Batch, xp: Any = jnp
    ) -> Evidence:
        """All that this model and this batch have to offer the mix."""
        novel = (batch.counts == 0).astype(xp.float32)
        evidence = {"popularity": xp.log1p(batch.counts), "novel": novel}
        if embedding_scores is not None:
            evidence |= {"embedding": embedding_scores, "damped": damped(embedding_scores, xp)}
        if path_logits is not None:
            evidence |= _path_evidence(path_logits, batch, xp)
        if batch.owned is not None:
            evidence["owned"] = xp.log1p(8 * batch.owned)
        if batch.trends is not None:
            evidence["trend"] = batch.trends
        amounts = {"newcomer": batch.newcomer_odds, "walk": batch.walk, **(batch.content or {})}
        return evidence | {name: xp.log1p(of) for name, of in amounts.items() if of is not None}

    def log_probabilities(
        self, params: Params, evidence: Evidence, batch: Batch, xp: Any = jnp
    ) -> Float[Array, "query candidate"]:
        """They sum to one over the answers that the graph lacks."""
        queries = batch.queries
        logits = mix_logits(params, evidence, queries.relations, queries.degrees, xp)
        return logits - log_total(logits, open_counts(batch, xp), xp)


def log_total(logits: Any, counts: Any, xp: Any) -> Any:
    """[query, 1]: the log of the sum of the exponentials, each as often as `counts` says."""
    logits = xp.where(counts > 0, logits, -1e4)
    peak = logits.max(1, keepdims=True)
    return peak + xp.log((counts * xp.exp(logits - peak)).sum(1, keepdims=True) + 1e-30)


def open_counts(batch: Batch, xp: Any) -> Float[Array, "query candidate"]:
    """How many answers that the graph lacks each column stands for."""
    return (~batch.known).astype(xp.float32) * (1 if batch.stands_for is None else batch.stands_for)


def _path_evidence(logits: Float[Array, "query node_and_rest"], batch: Batch, xp: Any) -> Evidence:
    assert batch.subgraphs is not None
    nodes, size = batch.subgraphs.nodes, batch.known.shape[1]
    # The pruned nodes share the last logit's probability evenly.
    pruned = open_counts(batch, xp).sum(1) - nodes.answerable.astype(xp.float32).sum(1)
    level = logits[:, -1] - xp.log(xp.maximum(pruned, 1))
    columns = xp.where(nodes.answerable, nodes.rows, size)
    at = (xp.arange(len(columns))[:, None], columns)

    def in_columns(values: Any) -> Any:
        if xp is jnp:
            return jnp.zeros(batch.known.shape).at[at].set(values, mode="drop")
        spread = xp.zeros((len(columns), size + 1), xp.float32)
        spread[at] = values
        return spread[:, :size]

    return {"paths": in_columns(logits[:, :-1] - level[:, None]), "kept": in_columns(1.0)}
