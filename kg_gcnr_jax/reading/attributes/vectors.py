"""Columns of vectors: lists of decimal numbers, or a run of numbered columns."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.cells import Column, any_match, is_list, is_missing
from kg_gcnr_jax.tables.table import Table

LEAST_WIDTH = 8  # Fewer numbers in a text, or in a row of columns, are more likely amounts.
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_LIST = re.compile(rf"[\[({{]?\s*({_NUMBER}[\s,;|]+){{{LEAST_WIDTH - 1},}}{_NUMBER}\s*[\])}}]?")
_NUMBERED = re.compile(r"(.*?)[\W_]*\d+")
_SAMPLE = 100


def are_written_vectors(cells: Sequence[str]) -> bool:
    """As JSON, NumPy and PostgreSQL write them. Whole numbers alone are a list of codes."""
    sample = cells[:_SAMPLE]
    return any("." in cell for cell in sample) and all(map(_LIST.fullmatch, sample))


def numbered_columns(table: Table, places: Sequence[int]) -> dict[str, list[int]]:
    """By their common title, the runs of columns such as `dim_0`, `dim_1` that make up a vector."""
    groups: dict[str, list[int]] = {}
    for place in places:
        if numbered := _NUMBERED.fullmatch(table.title(place)):
            groups.setdefault(numbered[1] or "vector", []).append(place)
    sample = table.first_rows(_SAMPLE)

    def are_coordinates(group: list[int]) -> bool:
        cells = pa.chunked_array([c for place in group for c in sample.text(place).chunks])
        has_words = any_match(cells.filter(~is_missing(cells)), r"[^-+\d.eE]")
        return any_match(cells, r"\.\d*[1-9]") and not has_words

    return {
        title: group
        for title, group in groups.items()
        if len(group) >= 2 * LEAST_WIDTH and are_coordinates(group)
    }


def as_one_column(table: Table, places: Sequence[int]) -> Column:
    """A row whose cells are all missing has no vector."""
    columns = [_as_numbers(table.values(place), table.name) for place in places]
    matrix = np.stack(columns, axis=1)
    lists = pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), len(places))
    return pa.chunked_array([pc.if_else(np.isnan(matrix).all(1), None, lists)])


def read_vectors(cells: Column | pa.Array, place: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's count of numbers, and all the numbers in a row."""
    if not is_list(cells.type):
        bare = pc.utf8_trim(pc.if_else(is_missing(cells), "", cells), "[](){} \n")
        for mark in ",;|":
            bare = pc.replace_substring(bare, mark, " ")
        cells = pc.ascii_split_whitespace(pc.if_else(pc.equal(bare, ""), None, bare))
    lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
    return lengths, _as_numbers(pc.list_flatten(cells), place)


def _as_numbers(cells: Column | pa.Array, place: str) -> np.ndarray:
    if cells.type == pa.string():
        cells = pc.if_else(is_missing(cells), None, cells)
    try:
        return np.asarray(cells.cast(pa.float32(), safe=False).fill_null(np.nan))
    except pa.ArrowException as error:
        raise InputError(
            f"{place} has a vector with something other than numbers: {str(error)[:100]}.\n"
            "Correct it, or leave that row's vector empty."
        ) from None
