"""The paper's parts, as Flax modules.

Each is a residual that starts at zero, so that an untrained encoder has the pre-trained accuracy.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from kg_gcnr_jax import ops
from kg_gcnr_jax.ops.inputs import Histories

zeros, ones = nn.initializers.zeros, nn.initializers.ones
ATTENTION_HEADS = 4
BYTE = 256
# The tokens that the query starts from: the product, and the first interest. With that one,
# attention can look for what goes with the last item.
BLENDED = (0, 3)
ALONE_GAIN = 10.0  # A transformer that answers alone has a table of short vectors to read.


class Dropout(nn.Module):
    """Only in training. Four values share a random word, since a CPU is slow to draw them."""

    rate: float

    def __call__(self, values: Array) -> Array:
        dropped = min(round(self.rate * BYTE), BYTE - 1)
        if not (dropped and self.has_rng("dropout")):
            return values
        words = jax.random.bits(self.make_rng("dropout"), (-(-values.size // 4),), jnp.uint32)
        lots = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()
        lots = lots[: values.size].reshape(values.shape)
        return jnp.where(lots >= dropped, values * (BYTE / (BYTE - dropped)), 0)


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


class Recency(nn.Module):
    """The log weight of each edge: Eq. 7, times a power of how many edges came after it.

    Times alone cannot tell the last click from the one a second before it.
    """

    epsilon: float | None  # Of Eq. 7: 0 for no time weight, and None to learn it.
    decays: tuple[float, ...]  # The powers to start from, one for each reader of the edges.

    @nn.compact
    def __call__(self, histories: Histories) -> Float[Array, "row reader question triple"]:
        if self.epsilon == 0:
            return jnp.zeros_like(histories.ages)[:, None]
        epsilon = self.epsilon or jnp.exp(self.param("log_epsilon", zeros, ()))
        weights = ops.time_weight(-histories.ages, 0.0, -1.0, epsilon)
        decays = self.param("decays", lambda _: jnp.array(self.decays))[None, :, None, None]
        places = jnp.maximum(jnp.cumsum(histories.visible, -1, jnp.float32), 1)
        return jnp.log(weights + 1e-20)[:, None] - decays * jnp.log(places)[:, None]


class Interests(nn.Module):
    """Eq. 4 and 5 over each question's sets, with the first hop weighted by time (Eq. 7)."""

    num_relations: int
    epsilon: float | None

    @nn.compact
    def __call__(
        self,
        asking: Float[Array, "row question dim"],
        heads: Float[Array, "row question dim"],
        tails: Float[Array, "row hop triple dim"],
        histories: Histories,
    ) -> Float[Array, "row question hop dim"]:
        relations = self.param("relations", zeros, (self.num_relations, tails.shape[-1]))
        recency = Recency(self.epsilon, (2.0,), name="recency")(histories)[:, 0]
        # Each question has its own vector for the head. Moved to the other side of Eq. 4's
        # product, it leaves triples that all the questions of a row share.
        chains = jnp.concatenate([jnp.ones_like(tails[:, :1]), tails], axis=1)
        return _propagate(asking * heads, chains, relations, histories, histories.visible, recency)


class CandidateInterests(nn.Module):
    """What Eq. 4 to 6 add to a candidate's score when, as printed, it is the query of Eq. 4.

    The first hop is the history, so the sets are those of the later hops.
    """

    num_relations: int
    epsilon: float | None

    @nn.compact
    def __call__(
        self,
        candidates: Float[Array, "row question candidate dim"],
        tails: Float[Array, "row hop triple dim"],
        histories: Histories,
    ) -> Float[Array, "row question candidate"]:
        (rows, _, count, width), hops = candidates.shape, tails.shape[1] - 1
        relations = self.param("relations", ones, (self.num_relations, width))
        gates = self.param("hop_gates", zeros, (self.num_relations, 1, hops, width))
        recency = Recency(self.epsilon, (0.0,), name="recency")(histories)[:, 0]
        by_asker = (jnp.repeat(part, count, axis=1) for part in (histories.visible, recency))
        found = _propagate(
            candidates.reshape(rows, -1, width), tails, relations, histories, *by_asker
        )
        interests = found.reshape(rows, -1, count, hops, width) * gates[histories.relations]
        return (ops.sum_interests(interests) * candidates).sum(-1)


def _propagate(
    asking: Float[Array, "row asker dim"],
    chains: Float[Array, "row stop triple dim"],
    relations: Float[Array, "relation dim"],
    histories: Histories,
    visible: Array,
    recency: Float[Array, "row asker triple"],
) -> Float[Array, "row asker hop dim"]:
    """Over the last hops of the sets: those that lead from each of the stops to the next."""
    size, stops, triples, width = chains.shape
    # The chains are their own table, since a new user's vector is in no shared one.
    table = chains.reshape(-1, width)
    rows = jnp.arange(len(table)).reshape(size, stops, triples)
    kinds, mask = (part[:, 1 - stops :] for part in (histories.set_relations, histories.set_mask))

    def of_asker(asking: Array, visible: Array, recency: Array) -> Array:
        sets = ops.InterestSets(rows[:, :-1], kinds, rows[:, 1:], mask & visible[:, None])
        log_weights = jnp.pad(recency[:, None], ((0, 0), (0, stops - 2), (0, 0)))
        return ops.batch_propagate_interests(asking, table, relations, sets, log_weights)

    return jax.vmap(of_asker, 1, 1)(asking, visible, recency)


class Transformer(nn.Module):
    """One pre-norm block, read out at the first token.

    A question's own tokens are the product of its head and relation, each of the two, and its
    interests. It also reads the edges of its head that it may see.

    Its output is added to the question's vector. Where order matters most, training sets `alone`
    to 1, and its normalised state is then the whole vector, as in SASRec (Kang and McAuley 2018).
    """

    num_relations: int
    epsilon: float | None
    dropout: float
    token_dropout: float

    @nn.compact
    def __call__(
        self,
        vectors: Float[Array, "row question dim"],
        tokens: Float[Array, "row question token dim"],
        edges: Float[Array, "row triple dim"],
        histories: Histories,
    ) -> Float[Array, "row question dim"]:
        (count, width), drop = tokens.shape[2:], Dropout(self.dropout)
        alone = jax.lax.stop_gradient(self.param("alone", zeros, ()))
        norm, drop_token = nn.LayerNorm(1e-3, name="token_norm"), Dropout(self.token_dropout)

        def normalise(values: Array) -> Array:
            return drop_token(norm(values * ALONE_GAIN**alone))

        kinds = self.param("kinds", nn.initializers.normal(0.3), (2, self.num_relations, width))
        tokens = normalise(tokens) + self.param("places", zeros, (1, 1, count, width))
        edges = normalise(edges) + kinds[0][histories.set_relations[:, 0]]
        blend = self.param(
            "blend", lambda _: jnp.array([float(at in BLENDED) for at in range(count)])
        )
        state = (tokens * blend[None, None, :, None]).sum(2) + kinds[1][histories.relations]
        state += drop(self._attend(state, tokens, edges, histories))
        hidden = nn.Dense(2 * width, name="widen")(nn.LayerNorm(name="state_norm")(state))
        state += drop(nn.Dense(width, name="narrow")(nn.relu(hidden)))
        added = vectors + 0.1 * nn.Dense(width, kernel_init=zeros, name="output")(state)
        return (1 - alone) * added + alone * jax.nn.standardize(state)

    def _attend(self, state: Array, tokens: Array, edges: Array, histories: Histories) -> Array:
        width = state.shape[-1]
        project = functools.partial(
            nn.DenseGeneral, (ATTENTION_HEADS, -(-width // ATTENTION_HEADS))
        )
        query, key, value = (project(name=name) for name in ("query", "key", "value"))
        decays = tuple(2 - 1.5 * head / (ATTENTION_HEADS - 1) for head in range(ATTENTION_HEADS))
        recency = Recency(self.epsilon, decays, name="recency")(histories)
        read = jax.vmap(ops.attend_to_history)(
            *(query(state), key(tokens), value(tokens), key(edges), value(edges)),
            visible=histories.visible & histories.set_mask[:, :1],
            log_weights=recency + self.param("history_bias", zeros, ()),
        )
        return nn.DenseGeneral(width, (-2, -1), name="out")(read)


class QueryEncoder(nn.Module):
    """The `e_h` of Eq. 9, from the head, the relation, the interests and the head's edges."""

    num_relations: int
    transformer: bool
    epsilon: float | None
    dropout: float
    token_dropout: float

    @nn.compact
    def __call__(
        self,
        heads: Float[Array, "row question dim"],
        relations: Float[Array, "row question dim"],
        interests: Float[Array, "row question hop dim"],
        tails: Float[Array, "row hop triple dim"],
        histories: Histories,
    ) -> Float[Array, "row question dim"]:
        vectors = start = ops.complex_product(heads, relations)
        if interests.shape[2]:
            gates = self.param("hop_gates", zeros, (self.num_relations, *interests.shape[2:]))
            vectors += ops.sum_interests(interests * gates[histories.relations])
        if not self.transformer:
            return vectors
        tokens = jnp.concatenate([jnp.stack([start, heads, relations], 2), interests], 2)
        rates = (self.dropout, self.token_dropout)
        block = Transformer(self.num_relations, self.epsilon, *rates, name="block")
        return block(vectors, tokens, tails[:, 0], histories)
