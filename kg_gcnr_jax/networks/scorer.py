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
            vectors = (nodes[batch.queries.heads], nodes, nodes[: batch.known.shape[1]])
            embedding_scores = self.embedding_scores(params["embedding"], *vectors, batch)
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

    def embedding_scores(
        self,
        params: Params,
        heads: Float[Array, "query dim"],
        nodes: Float[Array, "node dim"],
        candidates: Float[Array, "candidate dim"],
        batch: Batch,
    ) -> Float[Array, "query candidate"]:
        among = (jnp.arange(len(candidates)), candidates)
        return self.embed(params, "score", heads, nodes, batch.queries, *among, batch.known)

    def path_logits(
        self, params: Params, subgraphs: jraph.GraphsTuple
    ) -> Float[Array, "query node_and_rest"]:
        assert self.paths is not None
        score: Any = functools.partial(self.paths.apply, {"params": params})
        return jax.lax.map(score, subgraphs) if one_at_a_time() else jax.vmap(score)(subgraphs)

    def evidence(
        self, embedding_scores: Array | None, path_logits: Array | None, batch: Batch
    ) -> Evidence:
        """All that this model and this batch have to offer the mix."""
        novel = jnp.where(batch.counts == 0, 1.0, 0.0).astype(jnp.float32)
        evidence = {"popularity": jnp.log1p(batch.counts), "novel": novel}
        if embedding_scores is not None:
            evidence |= {"embedding": embedding_scores, "damped": damped(embedding_scores)}
        if path_logits is not None:
            evidence |= self._path_evidence(path_logits, batch)
        if batch.owned is not None:
            evidence["owned"] = jnp.log1p(8 * batch.owned)
        if batch.newcomer_odds is not None:
            evidence["newcomer"] = jnp.log1p(batch.newcomer_odds)
        if batch.trends is not None:
            evidence["trend"] = batch.trends
        return evidence | {name: jnp.log1p(of) for name, of in (batch.content or {}).items()}

    def _path_evidence(self, logits: Float[Array, "query node_and_rest"], batch: Batch) -> Evidence:
        assert batch.subgraphs is not None
        nodes, nothing = batch.subgraphs.nodes, jnp.zeros(batch.known.shape)
        # The pruned nodes share the last logit's probability evenly.
        pruned = jnp.maximum((~batch.known).sum(1) - nodes.answerable.sum(1), 1)
        level = logits[:, -1] - jnp.log(pruned.astype(jnp.float32))
        columns = jnp.where(nodes.answerable, nodes.rows, batch.known.shape[1])
        at = (jnp.arange(len(columns))[:, None], columns)
        return {
            "paths": nothing.at[at].set(logits[:, :-1] - level[:, None], mode="drop"),
            "kept": nothing.at[at].set(1.0, mode="drop"),
        }

    def log_probabilities(
        self, params: Params, evidence: Evidence, batch: Batch
    ) -> Float[Array, "query candidate"]:
        """They sum to one over the answers that the graph lacks."""
        queries = batch.queries
        logits = mix_logits(params, evidence, queries.relations, queries.degrees)
        return logits - jax.nn.logsumexp(jnp.where(batch.known, -1e4, logits), 1, keepdims=True)
