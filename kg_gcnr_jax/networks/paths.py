"""The path score: messages passed over one query's subgraph, with no per-node parameters."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from kg_gcnr_jax import ops
from kg_gcnr_jax.ops.inputs import SubgraphNodes

zeros = nn.initializers.zeros


def node_features(nodes: SubgraphNodes) -> Float[Array, "node feature"]:
    """A subgraph's walks, facts and profiles, scaled alike and joined."""
    walks = jnp.log1p(1e4 * nodes.walks) / 4
    return jnp.concatenate([walks, jnp.log1p(nodes.facts) / 2, nodes.profiles], axis=-1)


class PathLayer(nn.Module):
    """A message is the sender's state times a vector for the edge's and the asked relation."""

    num_relations: int

    @nn.compact
    def __call__(
        self,
        graph: jraph.GraphsTuple,
        asked: Float[Array, " dim"],
        degrees: Float[Array, "node 1"],
    ) -> Float[Array, "node dim"]:
        states, width = graph.nodes, len(asked)
        kinds = self.param("kinds", nn.initializers.normal(0.5), (2, self.num_relations, width))
        blend = nn.Dense(2 * width)(asked).reshape(2, 1, width)
        total = ops.pass_messages(graph, kinds[0] * (1 + blend[0]) + kinds[1] * blend[1])
        inputs = jnp.concatenate([states, total * degrees**-0.25, total / degrees], axis=-1)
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
        degrees = jnp.maximum(ops.in_degrees(graph._replace(nodes=states)), 1)[:, None]
        for _ in range(self.layers):
            states = PathLayer(self.num_relations)(graph._replace(nodes=states), asked, degrees)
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
