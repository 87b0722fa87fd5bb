"""Each container gives the table that was put in it, or an `InputError`."""

import csv
import datetime
import decimal
import io
import json
import subprocess
import sys
import uuid
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import kg_gcnr_jax as kg
from kg_gcnr_jax.reading.queries import read_columns
from kg_gcnr_jax.tables.formats import text
from kg_gcnr_jax.tables.formats.arrow import read_frame

ROLES = ["user", "item"]
ROWS = [["a", "007"], ["b", "7"], ["c", "Zoë"]]
COLUMNS = [list(column) for column in zip(*ROWS, strict=True)]


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([ROLES, *rows])
    return out.getvalue().encode()


def as_arrow(rows):
    return pa.table(dict(zip(ROLES, zip(*rows, strict=True), strict=True)))


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_packed(path, rows):
    with xopen(path, "wb", threads=0) as file:
        file.write(as_csv(rows))


def write_zip(path, rows):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/rows.csv", as_csv(rows))
        archive.writestr("__MACOSX/export/._rows.csv", b"\0")


def as_json(orient, lines=False):
    return lambda path, rows: pd.DataFrame(rows, columns=ROLES).to_json(
        path, orient=orient, lines=lines
    )


WRITERS = {
    "a.csv": lambda path, rows: path.write_bytes(as_csv(rows)),
    "a.tsv": lambda path, rows: path.write_bytes(as_csv(rows, "\t")),
    **{f"a.csv.{suffix}": write_packed for suffix in ("gz", "bz2", "xz", "zst")},
    "a.zip": write_zip,
    "a.xlsx": lambda path, rows: write_workbook(path, rows=[ROLES, *rows]),
    "a.parquet": lambda path, rows: pyarrow.parquet.write_table(as_arrow(rows), path),
    "a.feather": lambda path, rows: pl.from_arrow(as_arrow(rows)).write_ipc(path),
    "a.jsonl": as_json("records", lines=True),
    **{
        f"{orient}.json": as_json(orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
}
# Reading trims cells, and takes a formula's guard off.
CELLS = st.text(st.sampled_from("ab70 ,;|\"'é字\\#.:"), min_size=1, max_size=6).filter(
    lambda cell: cell == cell.strip()
)


@pytest.mark.parametrize("name", WRITERS)
@given(rows=st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=5))
def test_any_table_reads_back_the_same(tmp_path_factory, name, rows):
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](path, rows)
    assert read_columns(path, ROLES) == [list(column) for column in zip(*rows, strict=True)]


def rows_or_refusal(path):
    try:
        return len(kg.read(train=path).train)
    except kg.InputError as error:
        return len(str(error))


@pytest.mark.parametrize("name", [*WRITERS, "a.ttl", "a.nq", "a.rdf", "a.xls", "a.ods"])
@settings(max_examples=15)
@given(st.binary(max_size=60) | st.text('ab1 ,;\t\n"{}[]:<>.@#-', max_size=60).map(str.encode))
def test_any_bytes_give_rows_or_a_refusal(tmp_path_factory, name, content):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    assert rows_or_refusal(path)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(st.floats(0, 1), st.binary(max_size=4), st.integers(0, 40))
def test_a_damaged_file_gives_rows_or_a_refusal(tmp_path_factory, name, share, patch, cut):
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](path, ROWS)
    content = path.read_bytes()
    start = int(share * len(content))
    path.write_bytes(content[:start] + patch + content[start + (cut or len(patch)) :])
    assert rows_or_refusal(path)


def test_a_folder_a_pattern_and_a_list_give_all_their_rows(tmp_path):
    (tmp_path / "day-1.csv").write_bytes(as_csv(ROWS[:1]))
    (tmp_path / "day-3.csv").write_text("c,Zoë\n", encoding="utf-8")
    (tmp_path / "day-4.csv").touch()
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "day-2.csv").write_bytes(as_csv(ROWS[1:2]))
    for source in (tmp_path, str(tmp_path / "day-*"), sorted(tmp_path.glob("day-*"))):
        assert read_columns(source, ROLES) == COLUMNS
    with pytest.raises(kg.InputError, match="no table at"):
        read_columns(tmp_path / "week-*", ROLES)


def test_a_fault_is_placed_in_its_own_file(tmp_path):
    (tmp_path / "1.csv").write_text("user,item,time\na,x,2024-01-01\n")
    (tmp_path / "2.csv").write_text("time,item,user\n2024-01-01,y,\nsoon,x,b\n")
    with pytest.raises(kg.InputError, match=r"2\.csv, column time, row 2: 'soon'"):
        kg.read(interactions=tmp_path)


def test_a_column_in_the_names_of_folders_is_read(tmp_path):
    pyarrow.parquet.write_to_dataset(as_arrow(ROWS), tmp_path, partition_cols=["item"])
    assert read_columns(tmp_path, ROLES) == COLUMNS


def test_a_quoted_cell_may_span_the_blocks_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 16)
    rows = [[f"u{n}", f'one\n"two"\nthree {n}'] for n in range(20)]
    (tmp_path / "a.csv").write_bytes(as_csv(rows) + "é,x\n".encode("cp1252"))
    assert read_columns(tmp_path / "a.csv", ROLES)[1] == [row[1] for row in rows] + ["x"]
    (tmp_path / "a.csv").write_bytes(as_csv(rows) + b"a,b,c\n")
    with pytest.raises(kg.InputError, match="line 62 has 3"):
        read_columns(tmp_path / "a.csv", ROLES)


def test_a_workbook_gives_the_sheets_that_have_the_table(tmp_path):
    path = write_workbook(
        tmp_path / "shop.xlsx",
        notes=[["Exported today"], ["by us"]],
        march=[
            [],
            [None, "Sales"],
            [None, *ROLES, "date"],
            [None, 51, "x", datetime.date(1970, 1, 2)],
        ],
        april=[[*ROLES, "date"], [52.0, "y", datetime.datetime(1970, 1, 3, 0, 1)]],
        items=[["item", "name"], ["x", "Cup"]],
    )
    dataset = kg.read(interactions=path, items=path)
    assert (dataset.users.ids, dataset.names) == (["51", "52"], {0: "Cup"})
    assert dataset.train.times.tolist() == [86_400, 172_860]
    assert kg.read(interactions=path, sheet="April").users.ids == ["52"]


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(write_workbook(tmp_path / "a.xlsx", rows=[[], ROLES, *ROWS]))
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "a.xlsx")
    assert read_columns(tmp_path / "a.xlsx", ROLES)[0] == ["a", "a", "c"]


def test_sheets_that_fit_alike_are_asked_about(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", sold=[ROLES, *ROWS], seen=[[*ROLES, "page"], ["z", "x", 1]]
    )
    with pytest.raises(kg.InputError, match=r"sold, seen.\n.*sheet=NAME@interactions"):
        kg.read(interactions=path)
    assert kg.read(interactions=path, sheet="seen@interactions").users.ids == ["z"]


ID = uuid.UUID(int=7)
TYPES = [
    (pa.array(["a", None]).dictionary_encode(), "a"),
    (pa.array([ID.bytes, None], pa.uuid()), str(ID)),
    (pa.array([b"\xff\x00", None]), "ff00"),
    (pa.array([["a", None, "b"], None], pa.large_list(pa.string())), "a||b"),
    (pa.array([["a|b"], None]), '["a|b"]'),
    (pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), "1|2"),
    (pa.array([{"x": 1}, None]), '{"x": 1}'),
    (pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())), '[["k", 1]]'),
    (pa.array([decimal.Decimal(51), None]), "51"),
    (pa.array([2.0**60, float("nan")]), str(2**60)),
    (pa.array([" a ", None], pa.string_view()), "a"),
    (pa.array([datetime.date(2024, 1, 2), None]), "2024-01-02"),
    (pa.nulls(2), ""),
]


@pytest.mark.parametrize(("values", "first"), TYPES, ids=[str(values.type) for values, _ in TYPES])
def test_every_arrow_type_has_a_text(values, first):
    assert read_frame(pa.table({"a": values}), "a").text(0).to_pylist() == [first, ""]


def test_an_unused_column_stops_nothing(tmp_path):
    odd = {"user": ["a", "b"], "item": [ID, ID], "more": [object(), 1j], "big": [2**70, None]}
    polars = pl.DataFrame({"user": ["a", "b"], "item": [str(ID)] * 2}).with_columns(
        more=pl.Series([object(), 1j], dtype=pl.Object),
        big=pl.Series([2**70, None], dtype=pl.Int128),
    )
    records = [dict(zip(odd, row, strict=True)) for row in zip(*odd.values(), strict=True)]
    records[0]["cut emoji"] = "\ud83d"
    garbled = pa.array([b"\xff", b"a"]).view(pa.string())
    pyarrow.parquet.write_table(
        polars[:, :2].to_arrow().append_column("note", garbled), tmp_path / "a.pq"
    )
    for frame in (odd, pd.DataFrame(odd), polars, records, tmp_path / "a.pq"):
        assert kg.read(interactions=frame).items.ids == [str(ID)]


@pytest.mark.parametrize("name", ["a.csv.xz", "a.zip", "a.xlsx", "a.parquet"])
def test_what_unpacks_past_the_limit_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name, [["a" * 1000, "x"]] * 2000)
    assert (tmp_path / name).stat().st_size < 50_000
    with pytest.raises(kg.InputError, match="max_gigabytes"):
        kg.read(interactions=tmp_path / name, max_gigabytes=5e-5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", ",".join([*ROLES, *map(str, range(12_000))])),
        ("a.jsonl", json.dumps(dict.fromkeys([*ROLES, *range(12_000)], 1))),
    ],
    ids=["csv", "jsonl"],
)
def test_a_row_of_too_many_columns_is_refused(tmp_path, name, content):
    (tmp_path / name).write_text(f"{content}\n{content}\n")
    with pytest.raises(kg.InputError, match="columns, which is the limit"):
        kg.read(interactions=tmp_path / name)


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(kg.InputError, match="limit"):
        kg.read(interactions=tmp_path / "a.xlsx")


@pytest.mark.parametrize("used", ["e9", "secret"])
def test_rdf_xml_expands_no_bomb_and_opens_no_other_file(tmp_path, used):
    (tmp_path / "secret").write_text("hidden")
    entities = f'<!ENTITY secret SYSTEM "{(tmp_path / "secret").as_uri()}">'
    if used != "secret":
        entities = '<!ENTITY e0 "ha">' + "".join(
            f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)
        )
    (tmp_path / "a.rdf").write_text(
        f'<!DOCTYPE r [{entities}]><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        f'xmlns="e:"><r:Description r:about="e:a"><p>&{used};</p></r:Description></r:RDF>'
    )
    with pytest.raises(kg.InputError, match="not valid RDF/XML"):
        kg.read(kg=tmp_path / "a.rdf")


@pytest.mark.parametrize(
    ("name", "content", "way_out"),
    [
        ("a.pkl", "x", "Save it as Parquet"),
        ("a.tar.gz", "x", "Unpack it"),
        ("a.txt", '{\n"user": 1, "item": 2,\n"a": [1, 2, 3]\n}\n', "suffix"),
        ("a.csv", "PK\3\4" + "\0" * 20, "suffix"),
    ],
)
def test_a_format_that_is_not_read_is_called_so(tmp_path, name, content, way_out):
    (tmp_path / name).write_text(content)
    with pytest.raises(kg.InputError, match=way_out):
        kg.read(interactions=tmp_path / name)


def test_a_plain_file_imports_no_reader_of_other_formats(tmp_path):
    (tmp_path / "a.csv").write_text("user,item\na,x\n")
    code = "import sys, kg_gcnr_jax as kg; kg.read(interactions=sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.csv"], text=True)
    assert not {"python_calamine", "pyoxigraph", "duckdb", "jax"} & set(imported.split())
