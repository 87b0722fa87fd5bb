"""The latest checkpoint of a run, kept by Orbax."""

import functools
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import damage_of

FORMAT_VERSION = 2
SEPARATOR = "-"  # Between the keys in an array's name.


class Snapshot(NamedTuple):
    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]  # JSON. On disk it is the item `facts`.

    @classmethod
    def of(cls, trees: dict[str, Any], metadata: dict[str, Any]) -> Self:
        """Orbax refuses an empty array, so none is kept."""
        leaves = jax.tree.leaves_with_path(trees)
        return cls({_name(path): np.asarray(x) for path, x in leaves if np.size(x)}, metadata)

    def tree(self, name: str, like: Any) -> Any:
        """The tree of that name, which has the structure of `like`."""

        def find(path: Any, leaf: Any) -> np.ndarray:
            return self.arrays[_name(path)] if leaf.size else np.zeros(leaf.shape, leaf.dtype)

        with damage_of("The checkpoint"):
            return jax.tree.map_with_path(find, {name: like})[name]

    def flat(self, name: str) -> dict[str, np.ndarray]:
        """The tree of that name, which is a dict of arrays."""
        found = ((key.partition(SEPARATOR), array) for key, array in self.arrays.items())
        return {key: array for (tree, _, key), array in found if tree == name}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=SEPARATOR)


class Checkpoints:
    """All hosts make each call. Orbax is slow to import, so a short run never does."""

    def __init__(self, folder: Any, description: dict[str, Any]) -> None:
        self.folder = folder
        self._stamp = {"format_version": FORMAT_VERSION, "run": description}

    @functools.cached_property
    def _manager(self) -> Any:
        import orbax.checkpoint as ocp

        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        return ocp.CheckpointManager(self.folder, options=options)

    def latest(self) -> Snapshot | None:
        if not self.folder.exists():
            return None
        import orbax.checkpoint as ocp

        with damage_of(f"The checkpoint in {self.folder}"):
            if (number := self._manager.latest_step()) is None:
                return None
            parts = ocp.args.Composite(
                arrays=ocp.args.PyTreeRestore(), facts=ocp.args.JsonRestore()
            )
            found = self._manager.restore(number, args=parts)
            if found.facts["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.folder} is from a newer version.\nUpgrade kg-gcnr.")
            return Snapshot(jax.tree.map(np.array, found.arrays), found.facts)

    def save(self, snapshot: Snapshot) -> None:
        import orbax.checkpoint as ocp

        text = ocp.args.JsonSave(snapshot.metadata | self._stamp)
        parts = ocp.args.Composite(arrays=ocp.args.PyTreeSave(snapshot.arrays), facts=text)
        try:
            self._manager.save((self._manager.latest_step() or 0) + 1, args=parts)
        except (OSError, ValueError) as error:  # TensorStore tells a full disk as a ValueError.
            raise InputError(
                f"Cannot write a checkpoint to {self.folder}: {str(error).partition(' [')[0]}.\n"
                "The one before is whole. Make room, and run the same command again."
            ) from error

    @property
    def is_open(self) -> bool:
        return "_manager" in vars(self)

    def close(self) -> None:
        if self.is_open:
            self._manager.close()

    def remove(self) -> None:
        """Once the model is saved, and on one host."""
        if self.folder.exists():
            from etils import epath

            epath.Path(self.folder).rmtree()
