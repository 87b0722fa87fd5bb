"""The embedding score: convolution, interest propagation and a query encoder, then EIP."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from kg_gcnr_jax import ops
from kg_gcnr_jax.networks.layers import (
    CandidateInterests,
    Convolution,
    Dropout,
    Interests,
    QueryEncoder,
)
from kg_gcnr_jax.networks.mix import damped
from kg_gcnr_jax.networks.modules import Modules, shaped
from kg_gcnr_jax.ops.inputs import Histories, Neighbourhood, Queries, Sample

zeros, ones = nn.initializers.zeros, nn.initializers.ones
FIRST_SCALE = 0.01  # Of the table, and of the noise in the relations.


class EmbeddingScore(nn.Module):
    """Node and query vectors, whose inner product is the score."""

    num_rows: int  # Items and entities; users have no row.
    num_relations: int  # Inverses included.
    width: int
    layers: int
    layer_weight: float  # Of each convolved layer in Eq. 2; 0 to learn them.
    hops: int
    epsilon: float | None  # Of Eq. 7: 0 for no time weight, and None to learn it.
    transformer: bool
    shortlist: int  # How many of the best candidates query the interest sets themselves.
    dropout: float
    output_dropout: float
    drops_tokens: bool  # Whether dropout follows the transformer's norm, or precedes all parts.
    own: Modules
    mesh: Mesh | None = None  # That the table and the node vectors are split over, by rows.

    def setup(self) -> None:
        small, own, kinds = nn.initializers.normal(FIRST_SCALE), self.own, self.num_relations
        self.table = self.param("table", small, (self.num_rows, self.width))
        self.relations = self.param("relations", _near_identity, (kinds, self.width))
        self.loop_scores = self.param("loop_scores", zeros, (kinds,))
        self.layer_weights = self.param("layer_weights", ones, (self.layers + 1,))
        self.stand_in_weight = jax.lax.stop_gradient(self.param("stand_in_weight", ones, ()))
        self.sharpness = self.param("sharpness", zeros, (2,))
        self.link = self.param("link", lambda _: jnp.array([1.0, 0.0, 0.0]))
        self.convolutions = [_or(own.convolution, Convolution) for _ in range(self.layers)]
        self.interests = _or(own.interests, Interests, kinds, self.epsilon)
        rates = (self.dropout, self.dropout * self.drops_tokens)
        self.encoder = _or(own.encoder, QueryEncoder, kinds, self.transformer, self.epsilon, *rates)
        self.candidate_interests = CandidateInterests(kinds, self.epsilon)
        self.drop = Dropout(0.0 if self.drops_tokens else self.dropout)
        self.drop_output = Dropout(self.output_dropout)

    def __call__(
        self,
        graph: jraph.GraphsTuple,
        learned: Bool[Array, " node"],
        queries: Queries,
        candidates: Int[Array, " candidate"],
        known: Bool[Array, "query candidate"],
    ) -> tuple[Float[Array, "query candidate"], Float[Array, "candidate dim"]]:
        """The logits that a round's questions are judged by, and the vectors of the `candidates`.

        Factors score in proportion to a chance, not to its logarithm. Without a link that bends
        them so, the loss would spoil their order in trying to.
        """
        nodes = self.combine(self.convolve(graph, learned))
        vectors = nodes[candidates]
        scores = self.score(nodes[queries.heads], nodes, queries, candidates, vectors, known)
        straight, bent, level = self.link
        return straight * scores + bent * damped(scores) + level, vectors

    def judge_sample(
        self, sample: Sample, trained: Float[Array, "row dim"], drawn: Callable[[Array], Array]
    ) -> tuple[Float[Array, "question candidate"], Float[Array, "question dim"], Array]:
        """The logits of a sample's questions, and the vectors of their heads and their answers.

        `trained` are the rows of the table that the step trains, and `drawn` looks up any others.
        """
        layers, histories = self.convolve_sample(sample.around, trained, drawn), sample.histories
        nodes, (count, size) = self.combine(layers), sample.labels.shape
        heads = self._heads_of(sample, layers[0], trained)
        asking = self._ask_in_rows(heads, nodes, histories).reshape(count, -1)
        asking, answers = self.drop_output(asking), nodes[-count:]
        # Eq. 9. With the candidates as columns, a CPU takes their gradient twice as fast.
        scores = asking @ jax.lax.optimization_barrier(nodes[:size].T)
        scores = jnp.where(sample.labels, (asking * answers).sum(1, keepdims=True), scores)
        among = (jnp.arange(size), nodes[:size], sample.known)
        scores = self._refine(scores, nodes, histories, *among)
        return scores + self.link[2], heads.reshape(count, -1), answers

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
        stand_ins = self.stand_in_weight * ops.neighbour_mean(graph._replace(nodes=rows))
        layers = [jnp.where(learned[:, None], rows, stand_ins)]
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
    ) -> list[Float[Array, "node dim"]]:
        """An estimate of `convolve` at some nodes, for at most one layer of the built-in kind."""

        def total(look_up: Callable[[Array], Array], rows: Array, shares: Array) -> Any:
            # Unrolled, and with no gather shared between totals, XLA stores no neighbour's row.
            slots = zip(jnp.where(shares > 0, rows, 0).T, shares.T, strict=True)
            return sum(look_up(column) * share[:, None] for column, share in slots)

        direct = total(trained.__getitem__, around.descriptors, around.descriptor_shares)
        direct += total(drawn, around.drawn, around.direct)
        means = direct + self.stand_in_weight * total(drawn, around.drawn, around.relayed)
        stand_ins = self.stand_in_weight * direct
        first = jnp.where(around.learned[:, None], trained[around.places], stand_ins)
        return [first, *(convolution.update(first, means) for convolution in self.convolutions)]

    def _heads_of(
        self, sample: Sample, first: Float[Array, "node dim"], trained: Float[Array, "row dim"]
    ) -> Float[Array, "row question dim"]:
        heads, histories = sample.heads, sample.histories
        seen = jnp.where(histories.visible & histories.set_mask[:, :1], 1.0, 0.0)
        sums = seen @ first[histories.set_tails[:, 0]] + heads.rest_counts @ trained[heads.rest]
        means = (sums / jnp.maximum(histories.degrees, 1)[..., None]).reshape(-1, self.width)
        stand_ins = self.stand_in_weight * means
        own = jnp.where(heads.learned.reshape(-1, 1), trained[heads.places.ravel()], stand_ins)
        layers = [own, *(convolution.update(own, means) for convolution in self.convolutions)]
        return self.combine(layers).reshape(sums.shape)

    def combine(self, layers: Any) -> Float[Array, "node dim"]:
        fixed = jnp.array([1.0] + [self.layer_weight] * self.layers)
        weights = fixed if self.layer_weight else self.layer_weights
        return ops.combine_layers(jnp.asarray(layers), weights)

    def ask(
        self, heads: Float[Array, "query dim"], nodes: Float[Array, "node dim"], queries: Queries
    ) -> Float[Array, "query dim"]:
        return self._ask_in_rows(heads[:, None], nodes, Histories.of(queries))[:, 0]

    def _ask_in_rows(
        self,
        heads: Float[Array, "row question dim"],
        nodes: Float[Array, "node dim"],
        histories: Histories,
    ) -> Float[Array, "row question dim"]:
        heads, tails = self.drop(heads), self.drop(nodes[histories.set_tails])
        relations = jnp.asarray(self.relations)[histories.relations]
        asking, shape = ops.complex_product(heads, relations), (self.hops, self.width)
        if not self.hops:
            interests = jnp.zeros((*heads.shape[:2], *shape))
        elif self.own.interests:
            given = (*_flat(asking, heads), nodes, histories.queries())
            interests = _in_rows(self.interests(*given), "interests", histories, shape)
        else:
            interests = self.interests(asking, heads, tails, histories)
        if self.own.encoder:
            given = (*_flat(heads, relations, interests), histories.queries())
            vectors = _in_rows(self.encoder(*given), "encoder", histories, (self.width,))
        else:
            vectors = self.encoder(heads, relations, interests, tails, histories)
        # A long history is surer evidence, yet its mean is a shorter vector.
        power, level = self.sharpness
        return vectors * jnp.exp(level + power * jnp.log1p(histories.degrees))[..., None]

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
        return self.match(self.ask(heads, nodes, queries), nodes, queries, rows, vectors, known)

    def match(
        self,
        asking: Float[Array, "query dim"],
        nodes: Float[Array, "node dim"],
        queries: Queries,
        rows: Int[Array, " candidate"],
        vectors: Float[Array, "candidate dim"],
        known: Bool[Array, "query candidate"],
    ) -> Float[Array, "query candidate"]:
        """The same, from what `ask` gave."""
        scores = ops.eip_scores(asking, vectors)
        return self._refine(scores, nodes, Histories.of(queries), rows, vectors, known)

    def _refine(
        self,
        scores: Float[Array, "question candidate"],
        nodes: Float[Array, "node dim"],
        histories: Histories,
        rows: Int[Array, " candidate"],
        vectors: Float[Array, "candidate dim"],
        known: Bool[Array, "question candidate"],
    ) -> Float[Array, "question candidate"]:
        """What Eq. 9 cannot say: the head as its own answer, and the shortlist's terms."""
        loops = jnp.asarray(self.loop_scores)[histories.relations.ravel()]
        scores = with_loops(scores, histories.heads.reshape(-1, 1) == rows[None], loops)
        if not self.shortlist:
            return scores
        open_scores = jnp.where(known, -jnp.inf, jax.lax.stop_gradient(scores))
        _, best = jax.lax.top_k(open_scores, min(self.shortlist, len(rows)))
        askers = vectors[best.reshape(*histories.heads.shape, -1)]
        terms = self.candidate_interests(askers, nodes[histories.set_tails], histories)
        return scores.at[jnp.arange(len(best))[:, None], best].add(terms.reshape(best.shape))


def _flat(*in_rows: Array) -> list[Array]:
    """A user's module takes one question after another."""
    return [values.reshape(math.prod(values.shape[:2]), *values.shape[2:]) for values in in_rows]


def _in_rows(output: Any, part: str, histories: Histories, shape: tuple[int, ...]) -> Array:
    checked = shaped(output, part, (histories.heads.size, *shape))
    return checked.reshape(*histories.heads.shape, *shape)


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


def identity_relation(width: int) -> np.ndarray:
    """[1, width]: its complex product with a vector is that vector."""
    return (np.arange(width)[None] < width // 2).astype(np.float32)


def _near_identity(key: Array, shape: tuple[int, int]) -> Array:
    return identity_relation(shape[1]) + FIRST_SCALE * jax.random.normal(key, shape)
