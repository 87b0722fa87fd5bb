"""What is known of items and entities besides their edges, and which of them are alike."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.vocabulary import UNKNOWN

Matrix: TypeAlias = scipy.sparse.csr_array

NAME = "name"  # The column of `Content.texts` that holds the display names.
SOURCES = WORDS, VECTORS, FACTS = "words", "vectors", "facts"
_PARTS_OF_MATRIX = ("data", "indices", "indptr")


@dataclasses.dataclass(frozen=True, eq=False)
class Content:
    """A row is an item or an entity, never a user. No likeness depends on an interaction."""

    words: list[str] = dataclasses.field(default_factory=list)
    # By column: [row, word] counts, and [candidate, dim] vectors, which are zero where none came.
    texts: dict[str, Matrix] = dataclasses.field(default_factory=dict)
    vectors: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # By source: the [candidate, candidate] cosines of near neighbours. Each is symmetric.
    likeness: dict[str, Matrix] = dataclasses.field(default_factory=dict)
    summaries: np.ndarray | None = None  # [candidate, dim]: all the sources, in few dimensions.
    # [candidate]: those that only a held-out row brought. Even their names tell of that row.
    unlisted: np.ndarray | None = None

    def moved(self, moves: np.ndarray, num_rows: int, num_candidates: int) -> Self:
        """With each old row at its place in `moves`, or gone if that is `UNKNOWN`."""

        def mover(old_size: int, new_size: int) -> Matrix:
            kept = np.flatnonzero(moves[:old_size] != UNKNOWN).astype(np.int32)
            entries = (np.ones(len(kept), np.float32), (moves[kept], kept))
            return Matrix(entries, shape=(new_size, old_size))

        def of_candidates(rows: Any) -> Any:
            return mover(rows.shape[0], num_candidates) @ rows

        return dataclasses.replace(
            self,
            texts={name: mover(one.shape[0], num_rows) @ one for name, one in self.texts.items()},
            vectors={name: of_candidates(one) for name, one in self.vectors.items()},
            likeness={
                name: of_candidates(of_candidates(one).T.tocsr()).sorted_indices()
                for name, one in self.likeness.items()
            },
            summaries=None if self.summaries is None else of_candidates(self.summaries),
            unlisted=None if self.unlisted is None else of_candidates(self.unlisted) > 0,
        )

    def without_unused_words(self) -> Self:
        """So that a text that was replaced or removed leaves no trace."""
        used = np.zeros(len(self.words), bool)
        for counts in self.texts.values():
            used[counts.indices] = True
        if used.all():
            return self
        texts = {name: counts[:, np.flatnonzero(used)] for name, counts in self.texts.items()}
        words = list(itertools.compress(self.words, used))
        return dataclasses.replace(self, words=words, texts=texts)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON, and arrays by name."""
        arrays = {f"vectors_{place}": one for place, one in enumerate(self.vectors.values())}
        for field in ("texts", "likeness"):
            for place, matrix in enumerate(getattr(self, field).values()):
                arrays |= {f"{field}_{place}_{p}": getattr(matrix, p) for p in _PARTS_OF_MATRIX}
        optional = {"summaries": self.summaries, "unlisted": self.unlisted}
        arrays |= {name: one for name, one in optional.items() if one is not None}
        fields = ("words", "texts", "vectors", "likeness")
        return {field: list(getattr(self, field)) for field in fields}, arrays

    @classmethod
    def from_stored(
        cls, text: Mapping[str, Any], arrays: Mapping[str, np.ndarray], sizes: tuple[int, int]
    ) -> Self:
        """`sizes` are the numbers of rows and of candidates, which the arrays must fit."""
        rows, candidates = sizes

        def matrices(field: str, shape: tuple[int, int]) -> dict[str, Matrix]:
            found = {}
            for place, name in enumerate(text[field]):
                parts = tuple(arrays[f"{field}_{place}_{part}"] for part in _PARTS_OF_MATRIX)
                found[name] = Matrix(parts, shape=shape)
                found[name].check_format()  # Compiled loops trust its indices.
            return found

        vectors = {name: arrays[f"vectors_{place}"] for place, name in enumerate(text["vectors"])}
        optional = arrays.get("summaries"), arrays.get("unlisted")
        if any(len(one) != candidates for one in (*vectors.values(), *optional) if one is not None):
            raise ValueError("the vectors belong to another catalogue")
        texts = matrices("texts", (rows, len(text["words"])))
        likeness = matrices("likeness", (candidates, candidates))
        return cls(text["words"], texts, vectors, likeness, *optional)


NO_CONTENT = Content()


def dense_row(table: Matrix, row: int) -> np.ndarray:
    """Faster than indexing the matrix, which builds another."""
    values, own = np.zeros(table.shape[1], table.dtype), slice(*table.indptr[row : row + 2])
    values[table.indices[own]] = table.data[own]
    return values
