"""Columns of any type as text. A missing cell is empty text."""

import contextlib
import json
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.ChunkedArray
_SQL_NULL = "\\N"  # As MySQL and PostgreSQL dump a missing value.
# What programs print for a missing value, and what no one would call a category.
NULL_WORDS = frozenset(
    [
        "NULL",
        "Null",
        "null",
        "NAN",
        "NaN",
        "nan",
        "NaT",
        "<NA>",
        "#N/A",
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
    ]
)
# These mean the same among numbers and dates, but among words `NA` may be Namibia.
_MISSING_WORDS = {"", "na", "n/a", "none", "-", "?"} | {word.lower() for word in NULL_WORDS}


def is_missing(cells: pa.Array | Column) -> np.ndarray:
    """Which cells stand for a missing number or date."""
    return np.asarray(pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING_WORDS)))


def all_match(cells: pa.Array | Column, pattern: str, if_none: bool = False) -> bool:
    """`if_none` is the answer where there are no cells."""
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py() if len(cells) else if_none


def any_match(cells: pa.Array | Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def encode(cells: pa.Array | Column) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells in order of first appearance, and each cell's place among them."""
    coded = cells.dictionary_encode()
    if isinstance(cells, pa.ChunkedArray) and pa.types.is_dictionary(cells.type):
        coded = cells.unify_dictionaries()
    chunks = coded.chunks if isinstance(coded, pa.ChunkedArray) else [coded]
    if not chunks:
        return pa.array([], cells.type), np.zeros(0, np.int32)
    # Arrow gives all the chunks one dictionary.
    return chunks[-1].dictionary, np.concatenate([chunk.indices for chunk in chunks])


def is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType
    ) and not pa.types.is_map(kind)


def holds_numbers(cells: pa.Array | Column) -> bool:
    """Whether each cell is a list of decimal numbers."""
    return is_list(cells.type) and pa.types.is_floating(cells.type.value_type)


def as_text(column: Column) -> Column:
    """Trimmed text. The values of a list are joined with bars."""
    return pa.chunked_array([trimmed(_text(chunk)) for chunk in column.chunks], pa.string())


def trimmed(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts).fill_null("")
    is_null = pc.equal(texts, _SQL_NULL)
    return pc.if_else(is_null, "", texts) if is_null.true_count else texts


def joined(pieces: Sequence[Column]) -> Column:
    """One column from several, as text or lists of text if their types differ."""
    if len({piece.type for piece in pieces}) > 1:
        filled = [piece for piece in pieces if piece.null_count < len(piece)]
        are_lists = filled and all(is_list(piece.type) for piece in filled)
        pieces = list(map(_as_lists_of_text if are_lists else as_text, pieces))
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def _as_lists_of_text(column: Column) -> Column:
    if not is_list(column.type):
        return pa.chunked_array([pa.nulls(len(column), pa.list_(pa.string()))])
    return pa.chunked_array(map(_with_text_values, column.chunks), pa.list_(pa.string()))


def from_values(values: Sequence[Any]) -> Column:
    """A column of Python values, which may be of mixed types, such as 7 and "007"."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return pa.chunked_array([_from_lists(values)])
    if kinds in ({str}, {int}, {float}, {int, float}):
        # Arrow takes no number past 64 bits, and no half of an emoji.
        with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.chunked_array([pa.array(values)])
    return pa.chunked_array([list(map(_spelt, values))], pa.string())


def _from_lists(lists: Sequence[list[Any] | None]) -> pa.Array:
    values = from_values([value for one in lists for value in one or ()])
    offsets = np.cumsum([0, *(len(one or ()) for one in lists)])
    return pa.ListArray.from_arrays(offsets, values.chunk(0))


def _text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _text(values.dictionary).take(values.indices)
    if is_list(kind):
        return _list_text(values)
    if pa.types.is_floating(kind):
        values = pc.if_else(pc.is_nan(values.cast(pa.float64())), None, values)
        with contextlib.suppress(pa.ArrowException):  # One gap turns pandas' whole ids into floats.
            values = values.cast(pa.int64())
    if not isinstance(kind, pa.BaseExtensionType):  # A UUID would be cast as its raw bytes.
        with contextlib.suppress(pa.ArrowException):
            return values.cast(pa.string())
    return pa.array(map(_spelt, values.to_pylist()), pa.string())


def _with_text_values(lists: pa.Array) -> pa.Array:
    offsets = np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0)))
    return pa.ListArray.from_arrays(offsets, _text(pc.list_flatten(lists)).fill_null(""))


def _list_text(lists: pa.Array) -> pa.Array:
    texts = _with_text_values(lists)
    if any_match(texts.values, r"\|"):  # JSON keeps such a value in one piece.
        return pa.array((_spelt(one or None) for one in texts.to_pylist()), pa.string())
    return pc.binary_join(texts, "|")


def _spelt(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool | list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return str(value).encode(errors="replace").decode()
