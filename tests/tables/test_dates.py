"""A moment is the same however it is written, or the message says what is unclear."""

import datetime

import pyarrow as pa
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.tables.dates import times

NOON = datetime.datetime(2024, 7, 21, 12, tzinfo=datetime.UTC).timestamp()


def seconds(*cells, zone=""):
    return times(pa.chunked_array([cells]), "a.csv", {}, zone).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "2024-07-21 13:00:00 BST",
        "2024-07-21 12:00:00 UTC",
        "2024-07-21 14:00 CEST",
        "2024-07-21 08:00:00 -0400",
        "2024-07-21T17:30:00.000+05:30",
        "2024-07-21 21:00:00 Asia/Tokyo",
        "2024/07/21 12:00",
        "20240721120000",
        "202407211200",
        "20240721T120000Z",
        "Sun, 21 Jul 2024 12:00:00 GMT",
        "Sun Jul 21 12:00:00 +0000 2024",
        "Sun Jul 21 2024 14:00:00 GMT+0200",
        "July 21, 2024 5:00 AM PDT",
        "21/07/2024 12:00",
        "1721563200000",
    ],
)
def test_each_spelling_of_a_moment_gives_it(cell):
    assert seconds(cell, "")[0] == NOON


@pytest.mark.parametrize(
    ("cell", "zone"),
    [("2024-07-21 17:30 IST", "Asia/Kolkata"), ("2024-07-21 20:00 CST", "Asia/Shanghai")],
)
def test_an_abbreviation_of_several_zones_is_asked_about(cell, zone):
    with pytest.raises(kg.InputError, match=r"could be .* or .*\n.*time_zone"):
        seconds(cell)
    assert seconds(cell, zone=zone) == [NOON]


def test_one_block_of_a_file_proves_the_order_of_days_for_all():
    cells = pa.chunked_array([["01/07/2024 12:00 UTC"], [], ["21/07/2024 14:00 CEST"]], pa.string())
    assert times(cells, "a.csv", {}).tolist() == [NOON - 20 * 86_400, NOON]


def test_minutes_and_seconds_count_on_either_clock():
    assert seconds("7/21/2024 12:01:02.5 PM", "7/21/2024 12:59") == [NOON + 62.5, NOON + 3540]


def test_summer_time_beside_winter_time_tells_the_zone():
    assert seconds("2024-07-21 05:00 PDT", "2024-07-21 04:00 PST") == [NOON, NOON]


def test_the_zone_option_is_for_times_that_name_none():
    assert seconds("2024-07-21 14:00", "2024-07-21 12:00Z", zone="Europe/Paris") == [NOON, NOON]


def test_an_unknown_zone_is_not_taken_for_utc():
    with pytest.raises(kg.InputError, match="XYZ' is not a time"):
        kg.read(interactions={"user": ["a"], "item": ["x"], "time": ["2024-07-21 12:00 XYZ"]})
