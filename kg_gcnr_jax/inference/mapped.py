"""A large model's neighbour lists and vectors, stored so that loading maps them from the disk.

They follow from the model's other files. A folder that lacks them opens all the same, more slowly.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import AnswerLists, Graph
from kg_gcnr_jax.graph.neighbour_lists import NeighbourLists, Timeline
from kg_gcnr_jax.ranking.ranker import Ranker
from kg_gcnr_jax.ranking.vectors import NodeVectors

VERSION = 1  # Raise it when the lists or the vectors of the same model would come out otherwise.
INDEX = "mapped.json"


class Mapped(NamedTuple):
    """Of the graph for answers, before the recent updates."""

    lists: NeighbourLists
    answer_lists: AnswerLists
    timeline: Timeline
    closed: tuple[np.ndarray, ...]  # The columns of `KnownRows.closed`.
    learned: np.ndarray
    vectors: NodeVectors | None

    @classmethod
    def of(cls, ranker: Ranker) -> Self:
        graph, closed = ranker.view.graph, ranker.view.known.closed.columns
        vectors = ranker.vectors if "embedding" in ranker.params else None
        return cls(graph.base, graph.answer_lists, graph.timeline, closed, ranker.learned, vectors)

    def graph(self, dataset: Dataset) -> Graph:
        none, empty = np.zeros(0, np.int64), self.lists.row(len(self.lists.profiles) - 1)
        about = (self.answer_lists, self.timeline, dataset.num_nodes, dataset.inverses)
        return Graph(self.lists, empty, none, none, *about)


def save_mapped(mapped: Mapped, dataset: Dataset, folder: Path) -> None:
    for path, array in jax.tree.leaves_with_path(mapped):
        np.save(folder / _file_name(path), np.asarray(array), allow_pickle=False)
    index = _index(dataset, mapped.vectors is not None)
    (folder / INDEX).write_text(json.dumps(index), encoding="utf-8")


def load_mapped(folder: Path, dataset: Dataset, has_vectors: bool) -> Mapped | None:
    """None if the folder has none, or those of another version or another graph."""
    index = folder / INDEX
    if not index.exists() or json.loads(index.read_bytes()) != _index(dataset, has_vectors):
        return None

    def load(path: Any, _: object) -> np.ndarray:
        # Copy on write: for read-only arrays, Numba would compile its loops a second time.
        return np.asarray(np.load(folder / _file_name(path), "c", allow_pickle=False))

    mapped = jax.tree.map_with_path(load, _outline(has_vectors))
    _check(mapped, dataset)
    return mapped


def _outline(has_vectors: bool) -> Mapped:
    def blank(kind: Any) -> Any:
        return kind._make([0] * len(kind._fields))

    lists = map(blank, (NeighbourLists, AnswerLists, Timeline))
    vectors = blank(NodeVectors) if has_vectors else None
    return Mapped._make([*lists, Edges.of().columns, 0, vectors])


def _index(dataset: Dataset, has_vectors: bool) -> dict[str, Any]:
    return {
        "version": VERSION,
        "sizes": [dataset.num_nodes, len(dataset.train), len(dataset.added), dataset.num_recent],
        "files": [_file_name(path) for path, _ in jax.tree.leaves_with_path(_outline(has_vectors))],
    }


def _file_name(path: Any) -> str:
    return f"mapped.{jax.tree_util.keystr(path, simple=True, separator='.')}.npy"


def _check(mapped: Mapped, dataset: Dataset) -> None:
    """The compiled walk checks no index, so one that is out of range must stop here."""
    lists, answers, relations = mapped.lists, mapped.answer_lists, 2 * len(dataset.relations)
    in_range = (
        _are_below(lists.neighbours, dataset.num_nodes)
        and _are_below(lists.relations, relations)
        and _are_below(answers.nodes, dataset.num_nodes)
        and _divide(lists.offsets, len(lists.profiles), lists[1:-1])
        and _divide(answers.offsets, relations, answers[1:])
    )
    if not in_range:
        raise ValueError("the mapped.*.npy files have row numbers out of range")


def _are_below(rows: np.ndarray, stop: int) -> bool:
    return rows.dtype == np.int32 and rows.view(np.uint32).max(initial=0) < stop


def _divide(offsets: np.ndarray, count: int, columns: tuple[np.ndarray, ...]) -> bool:
    """Whether `offsets` cut each of the columns into `count` lists."""
    is_rising = len(offsets) == count + 1 and (np.diff(offsets, prepend=0) >= 0).all()
    return bool(is_rising) and all(len(column) == offsets[-1] for column in columns)
