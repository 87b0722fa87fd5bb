"""EIP pruning: the target edges least likely under the last checked parameters are dropped."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.ranking.ranker import Ranker
from kg_gcnr_jax.training.run import Run

CHUNK = 4096
ROUNDS_KEPT = 4  # The round in training, and those that are prepared ahead of it.


@dataclasses.dataclass(frozen=True)
class Pruning:
    run: Run
    # The edges that the latest check keeps, and those that each recent round was drawn with.
    masks: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def kept(self, round_: int) -> np.ndarray:
        self.masks.pop(str(round_ - ROUNDS_KEPT), None)
        return self.masks.setdefault(str(round_), self.masks["latest"])

    def judge(self, ranker: Ranker) -> None:
        dataset, train = self.run.dataset, self.run.dataset.train
        nodes = ranker.vectors.nodes
        rows = np.resize(np.arange(len(train)), (-(-len(train) // CHUNK), CHUNK))
        columns = (train.heads[rows], train.relations[rows], train.tails[rows])
        chances = _access_probabilities(nodes, ranker.params["embedding"]["relations"], columns)
        share, targets = self.run.config.embedding.prune_share, jnp.array(dataset.is_target(train))
        self.masks["latest"] = np.asarray(ops.eip_prune(chances[: len(train)], share, targets))


@jit()
def _access_probabilities(nodes: Array, relations: Array, columns: tuple[Array, ...]) -> Array:
    def chunk(edges: tuple[Array, ...]) -> Array:
        asking = ops.complex_product(nodes[edges[0]], relations[edges[1]])
        return ops.access_probability(asking, nodes[edges[2]])

    return jax.lax.map(chunk, columns).ravel()
