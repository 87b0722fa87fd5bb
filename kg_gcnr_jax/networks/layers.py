"""The paper's parts, as Flax modules.

Each is a residual that starts at zero, so training begins at the pre-trained accuracy.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from kg_gcnr_jax import ops
from kg_gcnr_jax.ops.inputs import Queries

zeros, ones = nn.initializers.zeros, nn.initializers.ones


class Convolution(nn.Module):
    """One layer of Eq. 1."""

    def __call__(self, graph: jraph.GraphsTuple) -> Float[Array, "node dim"]:
        return ops.graph_convolution(graph, *self.weights(graph.nodes.shape[1]), jnp.tanh).nodes

    def update(
        self, nodes: Float[Array, "node dim"], means: Float[Array, "node dim"]
    ) -> Float[Array, "node dim"]:
        """The same, from an estimate of the neighbours' means."""
        return ops.update_nodes(nodes, means, *self.weights(nodes.shape[1]), jnp.tanh)

    @nn.compact
    def weights(self, width: int) -> tuple[Array, Array]:
        return self.param("own", zeros, (width, width)), self.param("others", zeros, (width, width))


class Interests(nn.Module):
    """Eq. 4 and 5 over each query's sets, with the first hop weighted by time (Eq. 7)."""

    num_relations: int
    epsilon: float | None  # Of Eq. 7: 0 for no time weight, and None to learn it.

    @nn.compact
    def __call__(
        self,
        asking: Float[Array, "query dim"],
        heads: Float[Array, "query dim"],
        nodes: Float[Array, "node dim"],
        queries: Queries,
    ) -> Float[Array, "query hop dim"]:
        relations = self.param("relations", zeros, (self.num_relations, nodes.shape[-1]))
        tails = nodes[queries.set_tails]
        starts = jnp.broadcast_to(heads[:, None, None], tails[:, :1].shape)
        chains = jnp.concatenate([starts, tails], axis=1)
        return _propagate(self, asking[:, None], chains, relations, queries)[:, 0]


class CandidateInterests(nn.Module):
    """What Eq. 4 to 6 add to a candidate's score when, as printed, it is the query of Eq. 4.

    The first hop is the history, so the sets are those of the later hops.
    """

    num_relations: int
    epsilon: float | None

    @nn.compact
    def __call__(
        self,
        candidates: Float[Array, "query candidate dim"],
        nodes: Float[Array, "node dim"],
        queries: Queries,
    ) -> Float[Array, "query candidate"]:
        hops, width = queries.set_tails.shape[1] - 1, nodes.shape[-1]
        relations = self.param("relations", ones, (self.num_relations, width))
        gates = self.param("hop_gates", zeros, (self.num_relations, 1, hops, width))
        interests = _propagate(self, candidates, nodes[queries.set_tails], relations, queries)
        return (ops.sum_interests(interests * gates[queries.relations]) * candidates).sum(-1)


def _propagate(
    owner: Interests | CandidateInterests,
    asking: Float[Array, "query asker dim"],
    chains: Float[Array, "query stop triple dim"],
    relations: Float[Array, "relation dim"],
    queries: Queries,
) -> Float[Array, "query asker hop dim"]:
    """Over the last hops of the sets: those that lead from each of the stops to the next."""
    size, stops, triples, width = chains.shape
    epsilon = owner.epsilon
    if epsilon is None:
        epsilon = 10 * jnp.exp(owner.param("log_epsilon", zeros, ()))  # type: ignore[assignment]
    weights = ops.time_weight(-queries.ages, 0.0, -1.0, epsilon)  # type: ignore[arg-type]
    log_weights = jnp.zeros((size, stops - 1, triples)).at[:, 0].set(jnp.log(weights + 1e-20))
    # The chains are their own table, since a new user's vector is in no shared one.
    table, rows = (
        chains.reshape(-1, width),
        jnp.arange(size * stops * triples).reshape(size, stops, -1),
    )
    kinds, mask = (part[:, 1 - stops :] for part in (queries.set_relations, queries.set_mask))
    sets = ops.InterestSets(rows[:, :-1], kinds, rows[:, 1:], mask)
    by_asker = jax.vmap(ops.batch_propagate_interests, (1, None, None, None, None), 1)
    return by_asker(asking, table, relations, sets, log_weights)


class TransformerBlock(nn.Module):
    """One pre-norm block, read out at the first token."""

    num_heads: int = 4

    @nn.compact
    def __call__(self, tokens: Float[Array, "query token dim"]) -> Float[Array, "query dim"]:
        _, count, width = tokens.shape
        places = self.param("places", zeros, (1, count, width))
        tokens = nn.LayerNorm(epsilon=1e-3)(tokens) + places
        inner = self.num_heads * -(-width // self.num_heads)
        attend = nn.MultiHeadDotProductAttention(self.num_heads, qkv_features=inner)
        state = tokens[:, 0] + attend(tokens[:, :1], tokens)[:, 0]
        state += nn.Dense(width)(nn.relu(nn.Dense(2 * width)(nn.LayerNorm()(state))))
        return 0.1 * nn.Dense(width, kernel_init=zeros)(state)


class QueryEncoder(nn.Module):
    """The `e_h` of Eq. 9, from the head, the relation and the interests."""

    num_relations: int
    transformer: bool

    @nn.compact
    def __call__(
        self,
        heads: Float[Array, "query dim"],
        relations: Float[Array, "query dim"],
        interests: Float[Array, "query hop dim"],
        queries: Queries,
    ) -> Float[Array, "query dim"]:
        vectors = start = ops.complex_product(heads, relations)
        if hops := interests.shape[1]:
            gates = self.param("hop_gates", zeros, (self.num_relations, hops, 1))
            vectors += ops.sum_interests(interests * gates[queries.relations])
        if self.transformer:
            tokens = jnp.stack([start, heads, relations], axis=1)
            vectors += TransformerBlock()(jnp.concatenate([tokens, interests], axis=1))
        return vectors
