"""The embedding score: convolution, interest propagation and a query encoder, then EIP."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from kg_gcnr_jax import ops
from kg_gcnr_jax.networks.layers import CandidateInterests, Convolution, Interests, QueryEncoder
from kg_gcnr_jax.networks.mix import damped
from kg_gcnr_jax.networks.modules import Modules, shaped
from kg_gcnr_jax.ops.inputs import Neighbourhood, Queries

zeros, ones = nn.initializers.zeros, nn.initializers.ones


class EmbeddingScore(nn.Module):
    """Node and query vectors, whose inner product is the score."""

    num_rows: int  # Items and entities; users have no row.
    num_relations: int  # Inverses included.
    width: int
    layers: int
    layer_weight: float  # Of each convolved layer in Eq. 2; 0 to learn them.
    epsilon: float | None  # Of Eq. 7: 0 for no time weight, and None to learn it.
    transformer: bool
    shortlist: int  # How many of the best candidates query the interest sets themselves.
    dropout: float
    own: Modules
    mesh: Mesh | None = None  # That the table and the node vectors are split over, by rows.

    def setup(self) -> None:
        small, own, kinds = nn.initializers.normal(0.01), self.own, self.num_relations
        self.table = self.param("table", small, (self.num_rows, self.width))
        self.relations = self.param("relations", _near_identity, (kinds, self.width))
        self.loop_scores = self.param("loop_scores", zeros, (kinds,))
        self.layer_weights = self.param("layer_weights", ones, (self.layers + 1,))
        self.sharpness = self.param("sharpness", zeros, (2,))
        self.link = self.param("link", lambda _: jnp.array([1.0, 0.0, 0.0]))
        self.convolutions = [_or(own.convolution, Convolution) for _ in range(self.layers)]
        self.interests = _or(own.interests, Interests, kinds, self.epsilon)
        self.encoder = _or(own.encoder, QueryEncoder, kinds, self.transformer)
        self.candidate_interests = CandidateInterests(kinds, self.epsilon)
        self.drop = nn.Dropout(self.dropout)

    def __call__(
        self,
        graph: jraph.GraphsTuple,
        learned: Bool[Array, " node"],
        queries: Queries,
        candidates: Int[Array, " candidate"],
        known: Bool[Array, "query candidate"],
    ) -> tuple[Float[Array, "query candidate"], Float[Array, "candidate dim"]]:
        return self.judge(self.convolve(graph, learned), queries, candidates, known)

    def judge(
        self,
        layers: Float[Array, "layer node dim"],
        queries: Queries,
        candidates: Int[Array, " candidate"],
        known: Bool[Array, "query candidate"],
    ) -> tuple[Float[Array, "query candidate"], Float[Array, "candidate dim"]]:
        """The logits that training judges, and the vectors of the `candidates` (rows).

        Factors score in proportion to a chance, not to its logarithm. Without a link that bends
        them so, the loss would spoil their order in trying to.
        """
        nodes = self.combine(layers)
        vectors = nodes[candidates]
        scores = self.score(nodes[queries.heads], nodes, queries, candidates, vectors, known)
        straight, bent, level = self.link
        return straight * scores + bent * damped(scores) + level, vectors

    def convolve(
        self, graph: jraph.GraphsTuple, learned: Bool[Array, " node"]
    ) -> Float[Array, "layer node dim"]:
        """Every layer of Eq. 1, over the whole graph."""
        rows = resized(self.table, len(learned), self.mesh)
        return self._layers(
            ops.split_nodes(graph, self.mesh), rows, learned, lambda _, nodes: nodes
        )

    def convolve_centre(
        self,
        star: jraph.GraphsTuple,
        layers: Float[Array, "layer node dim"],
        learned: Bool[Array, " node"],
    ) -> Float[Array, " dim"]:
        """The vector of node 0 of a star, which has no row. The others' `layers` are known."""

        def with_known_neighbours(layer: int, nodes: Array) -> Array:
            return layers[layer].at[0].set(nodes[0])

        return self.combine(self._layers(star, layers[0], learned, with_known_neighbours))[0]

    def _layers(
        self,
        graph: jraph.GraphsTuple,
        rows: Float[Array, "node dim"],
        learned: Bool[Array, " node"],
        inputs_of: Callable[[int, Array], Array],
    ) -> Float[Array, "layer node dim"]:
        """A node without a learned row starts from the mean of its neighbours' rows."""
        rows = jnp.where(learned[:, None], rows, 0)
        layers = [jnp.where(learned[:, None], rows, ops.neighbour_mean(graph._replace(nodes=rows)))]
        for layer, convolution in enumerate(self.convolutions):
            nodes = ops.split(inputs_of(layer, layers[-1]), self.mesh)
            convolved = shaped(convolution(graph._replace(nodes=nodes)), "convolution", rows.shape)
            layers.append(ops.split(convolved, self.mesh))
        return ops.split(jnp.stack(layers), self.mesh, axis=1)

    def convolve_sample(
        self,
        around: Neighbourhood,
        trained: Float[Array, "row dim"],
        drawn: Callable[[Array], Array],
    ) -> Float[Array, "layer node dim"]:
        """An estimate of `convolve` at some nodes, for at most one layer of the built-in kind.

        `trained` are the table's `around.rows`, and `drawn` looks up any others.
        """

        def total(weights: Array) -> Any:
            # Unrolled, and with no gather shared between totals, XLA stores no neighbour's row.
            slots = zip(jnp.where(weights > 0, around.drawn, 0).T, weights.T, strict=True)
            return sum(drawn(rows) * weight[:, None] for rows, weight in slots)

        direct, relayed = total(around.direct), total(around.relayed)
        direct = direct.at[around.receivers].add(trained[around.senders] * around.shares[:, None])
        first = jnp.where(around.learned[:, None], trained[around.places], direct)
        return jnp.stack([first, *(c.update(first, direct + relayed) for c in self.convolutions)])

    def combine(self, layers: Float[Array, "layer node dim"]) -> Float[Array, "node dim"]:
        fixed = jnp.array([1.0] + [self.layer_weight] * self.layers)
        return ops.combine_layers(layers, fixed if self.layer_weight else self.layer_weights)

    def ask(
        self, heads: Float[Array, "query dim"], nodes: Float[Array, "node dim"], queries: Queries
    ) -> Float[Array, "query dim"]:
        serving, relations = not self.has_rng("dropout"), jnp.asarray(self.relations)
        heads, relations = self.drop(heads, serving), relations[queries.relations]
        interests = jnp.zeros((*queries.set_tails.shape[:2], self.width))
        if interests.shape[1]:
            found = self.interests(ops.complex_product(heads, relations), heads, nodes, queries)
            interests = self.drop(shaped(found, "interests", interests.shape), serving)
        vectors = shaped(self.encoder(heads, relations, interests, queries), "encoder", heads.shape)
        # A long history is surer evidence, yet its mean is a shorter vector.
        power, level = self.sharpness
        return vectors * jnp.exp(level + power * jnp.log1p(queries.degrees))[:, None]

    def score(
        self,
        heads: Float[Array, "query dim"],
        nodes: Float[Array, "node dim"],
        queries: Queries,
        rows: Int[Array, " candidate"],
        vectors: Float[Array, "candidate dim"],
        known: Bool[Array, "query candidate"],
    ) -> Float[Array, "query candidate"]:
        """`vectors` are the candidates' `rows` of `nodes`."""
        scores = ops.eip_scores(self.ask(heads, nodes, queries), vectors)
        loops = jnp.asarray(self.loop_scores)[queries.relations]
        scores = with_loops(scores, queries.heads[:, None] == rows[None], loops)
        if not self.shortlist:
            return scores
        open_scores = jnp.where(known, -jnp.inf, jax.lax.stop_gradient(scores))
        _, best = jax.lax.top_k(open_scores, min(self.shortlist, len(rows)))
        terms = self.candidate_interests(vectors[best], nodes, queries)
        return scores.at[jnp.arange(len(best))[:, None], best].add(terms)


def with_loops(
    scores: Float[Array, "query candidate"],
    is_head: Bool[Array, "query candidate"],
    loops: Float[Array, " query"],
) -> Float[Array, "query candidate"]:
    """Scores a head as its own answer by the relation alone.

    Nothing is nearer to a vector than itself, so under a symmetric relation it would come first.
    """
    return jnp.where(is_head, loops[:, None], scores)


def resized(values: Array, rows: int, mesh: Mesh | None) -> Array:
    """Cut, or padded with zeros, to a number of rows."""
    padding = ((0, max(rows - len(values), 0)), (0, 0))
    return ops.across_rows(lambda columns: jnp.pad(columns[:rows], padding), values, mesh)


def _or(own: nn.Module | None, built_in: type[nn.Module], *fields: Any) -> nn.Module:
    return built_in(*fields) if own is None else own.clone()


def _near_identity(key: Array, shape: tuple[int, int]) -> Array:
    real = jnp.arange(shape[1]) < shape[1] // 2
    return jnp.where(real, 1.0, 0.0)[None] + 0.01 * jax.random.normal(key, shape)
