"""Excel and OpenDocument workbooks."""

import itertools
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import python_calamine as calamine

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells, limits
from kg_gcnr_jax.tables.formats import dialects
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.table import Table
from kg_gcnr_jax.tables.titles import plain

_ROWS_AT_ONCE = 20_000


class _Sheet(NamedTuple):
    name: str
    top: list[list[str]]  # Its first rows.
    start: int
    num_titles: int

    @property
    def first_row(self) -> list[str]:
        return [plain(cell) for cell in self.top[self.start] if cell]


def read_workbook(stream: IO[bytes], file: File, hints: Hints, notes: list[str]) -> list[Table]:
    """The sheet that has the wanted columns, and any others with the same header."""
    if zipfile.is_zipfile(stream):
        members = zipfile.ZipFile(stream).infolist()
        limits.check_size(sum(member.file_size for member in members), file, hints.max_gigabytes)
    stream.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        return _read(book, file, hints, notes)
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read the workbook {file}: {error}.\nCheck the file, or save the sheet as CSV."
        ) from error


def _read(book: Any, file: File, hints: Hints, notes: list[str]) -> list[Table]:
    loaded = {name: book.get_sheet_by_name(name) for name in _names(book, file, hints)}
    sheets = [_survey(sheet, file, hints) for sheet in loaded.values() if sheet.height]
    chosen = _choose(sheets, file, hints) if len(sheets) > 1 else sheets
    if len(sheets) > 1:
        notes.append(
            f"{file.name}: of its {len(sheets)} sheets, read {', '.join(one.name for one in chosen)} "
            "(--config.data.sheet changes this)."
        )
    name = f"{file.name}, sheet {{}}" if len(chosen) > 1 else file.name
    return [_table(loaded[sheet.name], sheet, name.replace("{}", sheet.name)) for sheet in chosen]


def _names(book: Any, file: File, hints: Hints) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    if not hints.sheet or len(sheets) == 1:
        return [one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible]
    if named := [one.name for one in sheets if one.name.casefold() == hints.sheet.casefold()]:
        return named
    raise InputError(
        f"{file} has no sheet {hints.sheet}. Its sheets are: {', '.join(book.sheet_names)}.\n"
        f"Name one with --config.data.sheet=NAME@{hints.label}."
    )


def _survey(sheet: Any, file: File, hints: Hints) -> _Sheet:
    limits.check_columns(sheet.width, f"{file}, sheet {sheet.name}")
    top = [[str(cell) for cell in row] for row in sheet.to_python(nrows=dialects.SAMPLE_ROWS)]
    start = dialects.find_start(top, hints)
    return _Sheet(sheet.name, top, start, hints.count_titles(top[start]))


def _choose(sheets: list[_Sheet], file: File, hints: Hints) -> list[_Sheet]:
    def merit(sheet: _Sheet) -> tuple[bool, int, bool]:
        is_table = len(sheet.first_row) > 1 and len(sheet.top) > sheet.start + 1
        return plain(sheet.name) == hints.label, sheet.num_titles, is_table

    best = [sheet for sheet in sheets if merit(sheet) == max(map(merit, sheets))]
    if any(sheet.first_row != best[0].first_row for sheet in best):
        raise InputError(
            f"{file} has several sheets that could be the {hints.label} table: "
            f"{', '.join(sheet.name for sheet in best)}.\n"
            f"Name one with --config.data.sheet=NAME@{hints.label}."
        )
    return best


def _table(content: Any, sheet: _Sheet, name: str) -> Table:
    # `iter_rows` starts at the sheet's first row, and `to_python` at its first cell.
    rows = itertools.dropwhile(lambda row: set(row) <= {""}, content.iter_rows())
    batches = [
        [cells.as_text(cells.from_values(column)) for column in zip(*batch, strict=True)]
        for batch in _batches(itertools.islice(rows, sheet.start, None))
    ]
    columns = [cells.joined(pieces) for pieces in zip(*batches, strict=True)]
    above = tuple(" ".join(row).strip() for row in sheet.top[: sheet.start] if any(row))
    return Table(name, [], columns, may_start_with_header=True, preamble=above)


def _batches(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    return iter(lambda: list(itertools.islice(rows, _ROWS_AT_ONCE)), [])
