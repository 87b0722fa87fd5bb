"""Excel and OpenDocument workbooks."""

import zipfile
from typing import IO, Any, NamedTuple

import python_calamine as calamine

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells, limits
from kg_gcnr_jax.tables.formats import dialects
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File, split_name
from kg_gcnr_jax.tables.table import Table
from kg_gcnr_jax.tables.titles import plain


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]  # From the table's first row on.
    preamble: tuple[str, ...]
    num_titles: int

    @property
    def first_row(self) -> list[str]:
        return [plain(str(cell)) for cell in self.rows[0] if cell != ""]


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
    found = {name: _rows(book, name, file) for name in _names(book, file, hints)}
    sheets = [_sheet(name, rows, hints) for name, rows in found.items() if rows]
    if len(sheets) <= 1:
        return [_table(sheet, file.name) for sheet in sheets]
    chosen = _choose(sheets, file, hints)
    notes.append(
        f"{file.name}: of its {len(sheets)} sheets, read {', '.join(one.name for one in chosen)} "
        "(--config.data.sheet changes this)."
    )
    return [_table(sheet, f"{file.name}, sheet {sheet.name}") for sheet in chosen]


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


def _rows(book: Any, name: str, file: File) -> list[list[Any]]:
    """A cell that is merged over several rows, such as an order's customer, counts in each."""
    tells_merges = split_name(file)[1] != "ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
    limits.check_columns(sheet.width, f"{file}, sheet {name}")
    rows = sheet.to_python()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if tells_merges and rows else ():
        first, last, place = top - sheet.start[0], bottom - sheet.start[0], left - sheet.start[1]
        if first >= 0 and 0 <= place < sheet.width:
            for row in rows[first + 1 : last + 1]:
                row[place] = rows[first][place]
    return rows


def _sheet(name: str, rows: list[list[Any]], hints: Hints) -> _Sheet:
    top = [[str(cell) for cell in row] for row in rows[: dialects.SAMPLE_ROWS]]
    start = dialects.find_start(top, hints)
    preamble = tuple(" ".join(row).strip() for row in top[:start] if any(row))
    return _Sheet(name, rows[start:], preamble, hints.count_titles(top[start]))


def _choose(sheets: list[_Sheet], file: File, hints: Hints) -> list[_Sheet]:
    def merit(sheet: _Sheet) -> tuple[bool, int, bool]:
        is_table = len(sheet.first_row) > 1 and len(sheet.rows) > 1
        return plain(sheet.name) == hints.label, sheet.num_titles, is_table

    best = [sheet for sheet in sheets if merit(sheet) == max(map(merit, sheets))]
    if any(sheet.first_row != best[0].first_row for sheet in best):
        raise InputError(
            f"{file} has several sheets that could be the {hints.label} table: "
            f"{', '.join(sheet.name for sheet in best)}.\n"
            f"Name one with --config.data.sheet=NAME@{hints.label}."
        )
    return best


def _table(sheet: _Sheet, name: str) -> Table:
    places = range(len(sheet.rows[0]))
    columns = [cells.as_text(cells.from_values([row[n] for row in sheet.rows])) for n in places]
    return Table(name, [], columns, may_start_with_header=True, preamble=sheet.preamble)
