"""However a table was saved, it reads alike, or the message says why not."""

import csv
import datetime
import gzip
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.queries import read_columns
from kg_gcnr_jax.reading.reading import read
from kg_gcnr_jax.tables.writing import check_output, write_table

CLEAN = "user,item,rating,time\nZoë,007,4.5,1703980800\nbo,7,1.5,1704067200\nbo,007,5,1704153600\n"
DAYS = ("1703980800", "1704067200", "1704153600")


def contents(dataset):
    parts = (dataset.train, dataset.dislikes)
    return dataset.users.ids, dataset.items.ids, [c.tolist() for p in parts for c in p.columns]


def read_saved(folder, text, name="a.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(interactions=folder / name, **options)


def dated(*days):
    text = CLEAN
    for seconds, day in zip(DAYS, days, strict=True):
        text = text.replace(seconds, day)
    return text


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and CRLF": CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    "double colons and no header": CLEAN.split("\n", 1)[1].replace(",", "::"),
    "spaces": CLEAN.replace(",", " "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "title and empty rows": "User item report,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "other names": CLEAN.replace("user,item", " Customer ID,movie_id:token"),
    "joined exports": CLEAN + CLEAN,
    "milliseconds": dated(*(day + "000" for day in DAYS)),
    "iso": dated("2023-12-31", "2024-01-01T01:00:00+01:00", "2024-01-02 00:00:00Z"),
    "day first": dated("31/12/2023", "01/01/2024", "02/01/24 00:00"),
    "month first": dated("12/31/2023", "1/1/2024", "1/2/2024 12:00 AM"),
    "dots and names": dated("31.12.2023", "1 Jan 2024", '"January 2, 2024"'),
    "compact": dated("20231231", "20240101", "20240102"),
    "null ids": CLEAN + "\\N,7,5,1704067200\nbo,\\N,5,1704067200\n",
    "scale in the title": CLEAN.replace("rating", "Rating (1-5)"),
    "spaces before quotes": CLEAN.replace(",007", ',"007"').replace(",", ", "),
    "zeros kept by a formula": CLEAN.replace(",007", ',="007"'),
    "comments and totals": "# Exported today\n" + CLEAN + "Total,,11,\n# The end\n",
    "serials": dated("45291", "45292", "45293"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, way):
    assert contents(read_saved(tmp_path, SAVED[way])) == contents(read_saved(tmp_path, CLEAN))


def test_every_format_and_table_type_gives_the_same_rows(tmp_path):
    expected = contents(read_saved(tmp_path, CLEAN))
    frame = pd.read_csv(tmp_path / "a.csv", dtype={"item": str})[::-1]
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    frame.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    tables = [frame.set_index("user"), frame.astype({"item": "category"}), pl.from_pandas(frame)]
    files = [tmp_path / name for name in ("a.jsonl", "a.parquet", "a.csv.gz")]
    for source in [*tables, pa.table(frame), *files]:
        assert contents(read(interactions=source)) == expected


def test_ids_stay_text(tmp_path):
    ids = ["007", "7", "10280", "1028", "nan", "NA", "null", "None"]
    dataset = read_saved(tmp_path, "user,item\n" + "".join(f"{i},{i}\n" for i in ids))
    assert dataset.users.ids == dataset.items.ids == sorted(ids)


def test_a_gap_in_pandas_ids_does_not_turn_them_into_decimals():
    dataset = read(interactions=pd.DataFrame({"user": [1, None, 2], "item": [7, 7, "007"]}))
    assert (dataset.users.ids, dataset.items.ids) == (["1", "2"], ["007", "7"])
    assert any("dropped 1 row" in line for line in dataset.account)


def test_ids_saved_as_decimals_are_remarked_on(tmp_path):
    assert "saved as decimal" in " ".join(read_saved(tmp_path, "user,item\na,12.0\n").account)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("user,item\n", "no rows"),
        ("customer,thing,when\n1,2,3\n", "no item column.*customer, thing, when.\n.*column=thing"),
        ("who,what\nu1,i1\n", "no user column"),
        ("user,item,item\n1,2,3\n", "two item columns"),
        ("Title\nuser,item\n1,2\n\n1,2,3\n", "line 5 has 3"),
        ('user,item\n1,2\n1,"3\n1,4\n', "line 3 has a quote"),
        ("user,item,date\n1,2,01/02/2024\n", "01/02/2024.*two ways.\n.*date_order"),
        ("user,item,date\n1,2,2024-01-02\n1,3,soon\n", "row 2: 'soon'"),
        ('user,item,rating\n1,2,"1,234"\n', "decimal_mark"),
        ("user,item,rating\n1,2,good\n", "'good' is not a number"),
        ("user,item,event\n1,2,view\n1,3,buy\n", "several events: buy, view"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_saved(tmp_path, text)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.jsonl", "a.nt", "a.xlsx"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_saved(tmp_path, CLEAN, name)


def test_a_file_past_the_limit_is_refused_with_the_setting(tmp_path):
    with pytest.raises(InputError, match="max_gigabytes"):
        read_saved(tmp_path, gzip.compress(CLEAN.encode() * 1000), "a.csv.gz", max_gigabytes=1e-5)


def test_a_limit_above_the_machines_memory_claims_none_of_it(tmp_path):
    assert len(read_saved(tmp_path, CLEAN, max_gigabytes=1e6).train) == 2


def test_an_option_settles_an_ambiguous_date(tmp_path):
    dataset = read_saved(tmp_path, "user,item,date\n1,2,01/02/2024\n", date_order="month-first")
    assert dataset.train.times[0] == datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC).timestamp()


def test_stray_quotes_in_a_triple_file_are_part_of_the_ids(tmp_path):
    (tmp_path / "train.txt").write_text('"Weird Al" Y\tsang\t"Eat\nb\tsang\tc"\n')
    assert read(tmp_path).entities.ids == ['"Eat', '"Weird Al" Y', "b", 'c"']


def test_n_triples_give_facts_and_labels_give_names(tmp_path):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    text = f'# films\n<e:a> <e:by> _:b .\n<e:a> {label} "Am\\u00e9lie \\"é\\""@fr .\n'
    (tmp_path / "kg.nt").write_text(text, encoding="utf-8")
    dataset = read(tmp_path)
    assert (dataset.entities.ids, dataset.names) == (["_:b", "e:a"], {1: 'Amélie "é"'})


def test_odd_json_keys_and_mixed_types_are_read(tmp_path):
    key = "it'em/\"); --"
    text = "".join(json.dumps({"user": user, key: "x"}) + "\n" for user in (7, "007"))
    assert read_saved(tmp_path, text, "a.jsonl", item_column=key).users.ids == ["007", "7"]


@pytest.mark.parametrize(
    "text", ["Toy Story\nA 2\n", "movieId\nToy Story\nA 2", "n,item\n1,Toy Story\n2,A 2"]
)
def test_a_list_of_ids_needs_no_header(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_columns(tmp_path / "a.txt", ["item"]) == [["Toy Story", "A 2"]]


def test_a_list_of_users_is_not_taken_for_items(tmp_path):
    (tmp_path / "a.txt").write_text("user\n1\n")
    with pytest.raises(InputError, match="no item column"):
        read_columns(tmp_path / "a.txt", ["item"])


TEXTS = ["=1+1", "-5", "-x", 'say "hi", ok', "a\tb\nc", "007", "é"]
TEXTS += ["'=1+1", "'tis"]


def test_written_text_comes_back_exactly(tmp_path):
    columns = {"item": TEXTS, "score": [-0.5] * 9, "paths": [[[["a", "r", "b"]]]] * 8 + [[]]}
    for suffix in ("csv", "tsv", "jsonl", "parquet"):
        write_table(columns, tmp_path / f"a.{suffix}")
        assert read_columns(tmp_path / f"a.{suffix}", ["item"]) == [TEXTS]
    with open(tmp_path / "a.tsv", newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter="\t")) == [
            {"item": t, "score": "-0.5"} for t in TEXTS
        ]
    lines = (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["paths"] for line in lines] == columns["paths"]


def test_a_formula_stays_text_in_csv_and_a_negative_number_stays_a_number(tmp_path):
    write_table({"item": TEXTS[:4], "score": [-1e-9, -2.0, None, 1.0]}, tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="", encoding="utf-8") as file:
        items, scores = zip(*list(csv.reader(file))[1:], strict=True)
    assert items == ("'=1+1", "-5", "'-x", TEXTS[3])
    assert [float(score) for score in scores if score] == [-1e-9, -2, 1]


def test_a_result_with_no_rows_keeps_its_header(tmp_path):
    for suffix in ("tsv", "jsonl", "parquet"):
        write_table({"user": [], "item": []}, tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.tsv").read_text() == "user\titem\n"


@pytest.mark.parametrize(("name", "cause"), [("a.xlsx", "no format"), ("no/a.csv", "no folder")])
def test_a_bad_output_path_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name)


def test_a_first_fact_with_a_usual_column_name_in_it_is_no_header(tmp_path):
    (tmp_path / "kg.tsv").write_text("cat\ttype\tanimal\noak\ttype\ttree\n")
    assert len(read(tmp_path).train) == 2
