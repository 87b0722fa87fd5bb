"""The path score: messages passed over one query's subgraph, with no per-node parameters."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float, Int

from kg_gcnr_jax.ops._arrays import UNCHECKED
from kg_gcnr_jax.sampling.subgraphs import SubgraphNodes

zeros = nn.initializers.zeros


def node_features(nodes: SubgraphNodes) -> Float[Array, "node feature"]:
    walks = jnp.log1p(1e4 * nodes.walks) / 4
    return jnp.concatenate([walks, jnp.log1p(nodes.facts) / 2, nodes.profiles], axis=-1)


def _rows(table: Array, rows: Int[Array, " edge"]) -> Array:
    return table.at[rows].get(**UNCHECKED)


def _sum_at(values: Array, rows: Int[Array, " edge"], size: int) -> Array:
    total = jnp.zeros((size, *values.shape[1:]), values.dtype)
    return total.at[rows].add(values, **UNCHECKED)


class PathLayer(nn.Module):
    """A message is the sender's state times a vector for the edge's and the asked relation."""

    num_relations: int

    @nn.compact
    def __call__(
        self,
        states: Float[Array, "node dim"],
        asked: Float[Array, " dim"],
        graph: jraph.GraphsTuple,
        inflow: Float[Array, "node 1"],
    ) -> Float[Array, "node dim"]:
        size, width = states.shape
        kinds = self.param("kinds", nn.initializers.normal(0.5), (2, self.num_relations, width))
        blend = nn.Dense(2 * width)(asked).reshape(2, 1, width)
        kinds = kinds[0] * (1 + blend[0]) + kinds[1] * blend[1]
        messages = _rows(states, graph.senders) * _rows(kinds, graph.edges)
        total = _sum_at(messages, graph.receivers, size)
        inputs = jnp.concatenate([states, total * inflow**-0.25, total / inflow], axis=-1)
        update = nn.RMSNorm()(nn.Dense(width, use_bias=False)(inputs))
        return states + nn.relu(update + nn.Dense(width, kernel_init=zeros)(asked)[None])


class PathNetwork(nn.Module):
    """Scores the nodes of one subgraph, and last, all that pruning left out, together."""

    num_relations: int  # Inverses included.
    width: int
    layers: int

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple) -> Float[Array, " node_and_rest"]:
        features, width = node_features(graph.nodes), self.width
        table = self.param("relations", nn.initializers.normal(0.5), (self.num_relations, width))
        asked = jnp.asarray(table)[graph.globals]
        context = nn.relu(nn.Dense(2 * width)(jnp.concatenate([asked, features[0]])))
        scale, shift, gate, lean = jnp.split(nn.Dense(4 * width, kernel_init=zeros)(context), 4)
        states = nn.Dense(width)(features) * (1 + scale[None]) + shift[None]
        states = states.at[0].add(2 * asked)
        inflow = _sum_at(jnp.ones(graph.receivers.shape), graph.receivers, len(states))
        for _ in range(self.layers):
            states = PathLayer(self.num_relations)(
                states, asked, graph, jnp.maximum(inflow, 1)[:, None]
            )
        hidden = nn.Dense(width)(jnp.concatenate([states, features], axis=-1)) + lean[None]
        readout = self.param("readout", nn.initializers.normal(0.1), (width,))
        logits = nn.relu(hidden) @ (readout + 0.25 * gate)
        return jnp.concatenate([logits, 4 + nn.Dense(1, kernel_init=zeros)(context)])


def open_slots(nodes: SubgraphNodes) -> Array:
    """Which of `PathNetwork`'s outputs take part in its softmax."""
    rest = jnp.ones_like(nodes.answerable[..., :1])
    return jnp.concatenate([nodes.answerable, rest], axis=-1)


def one_at_a_time() -> bool:
    """A CPU is fastest on one subgraph at a time, which fits its cache; accelerators on all."""
    return jax.default_backend() == "cpu"
