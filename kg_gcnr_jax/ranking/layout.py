"""Where arrays live, when there are several devices."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.networks.scorer import Scorer

AXIS = "devices"


@dataclasses.dataclass(frozen=True)
class Layout:
    """Each device has a copy of everything, except of the node table if that is split."""

    mesh: Mesh | None = None  # None for one device.
    split_rows: int = 0  # The table's rows, if it is split.

    @classmethod
    def over(cls, devices: Sequence[Any], dataset: Dataset, config: ConfigDict) -> Self:
        if len(devices) == 1:
            return cls()
        split_rows = dataset.entities.stop if config.devices.split_table else 0
        return cls(Mesh(np.array(devices), (AXIS,)), split_rows)

    @property
    def size(self) -> int:
        return 1 if self.mesh is None else self.mesh.size

    def padded(self, count: int) -> int:
        """The least number from `count` up that the devices can share evenly."""
        return count + -count % self.size

    def scorer(self, whole: Scorer) -> Scorer:
        """The scorer for parameters that `put` placed."""
        if not (self.split_rows and whole.embedding):
            return whole
        embedding = whole.embedding.clone(num_rows=self.padded(self.split_rows), mesh=self.mesh)
        return dataclasses.replace(whole, embedding=embedding)

    def put(self, tree: Any) -> Any:
        """Onto the devices, from arrays that every host has."""

        def put(leaf: Any, is_split: bool) -> jax.Array:
            values = np.asarray(leaf)
            if is_split:
                values = np.pad(values, ((0, self.padded(len(values)) - len(values)), (0, 0)))
            sharding = self._sharding(is_split)
            return jax.make_array_from_callback(values.shape, sharding, values.__getitem__)

        return jax.device_put(tree) if self.mesh is None else self._map(put, tree)

    def put_shares(self, tree: Any) -> Any:
        """Onto the devices, split by rows, from each host's own rows."""
        return jax.make_array_from_process_local_data(self._sharding(True), tree)

    def keep(self, tree: Any) -> Any:
        """Under `jit`: makes results lie as `put` would place them."""

        def keep(leaf: Any, is_split: bool) -> jax.Array:
            return jax.lax.with_sharding_constraint(leaf, self._sharding(is_split))

        return tree if self.mesh is None else self._map(keep, tree)

    def get(self, tree: Any) -> Any:
        """The inverse of `put`. All hosts must call it."""
        return self._map(lambda x, cut: to_host(x)[: self.split_rows] if cut else to_host(x), tree)

    def _sharding(self, is_split: bool) -> NamedSharding:
        assert self.mesh is not None
        return NamedSharding(self.mesh, PartitionSpec(AXIS) if is_split else PartitionSpec())

    def _map(self, function: Callable[[Any, bool], Any], tree: Any) -> Any:
        return jax.tree.map_with_path(
            lambda path, leaf: function(leaf, self.split_rows > 0 and is_table(path)), tree
        )


def is_table(path: Sequence[Any]) -> bool:
    """Whether a leaf is the node table or its optimiser state, and no part of a user's module."""
    return [step.key for step in path if isinstance(step, jax.tree_util.DictKey)] == ["table"]


def to_host(array: jax.Array) -> np.ndarray:
    if array.is_fully_addressable or array.is_fully_replicated:
        return np.array(array)
    from jax.experimental import multihost_utils

    return np.array(multihost_utils.process_allgather(array, tiled=True))
