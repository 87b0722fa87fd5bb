"""The demo's model-written film facts and simulated viewers."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

import pyarrow as pa
import pytest

from kg_gcnr_jax.reading.demo import EXAMPLE_HISTORIES, demo_tables


@pytest.fixture(scope="module")
def tables() -> dict[str, pa.Table]:
    return demo_tables()


@pytest.fixture(scope="module")
def histories(tables: dict[str, pa.Table]) -> list[list[str]]:
    by_user = defaultdict(list)
    for row in tables["interactions"].to_pylist():
        by_user[row["user"]].append(row["item"])
    return list(by_user.values())


def test_seed_determines_the_tables(tables: dict[str, pa.Table]) -> None:
    assert demo_tables(seed=0) == tables
    assert demo_tables(seed=1)["interactions"] != tables["interactions"]


def test_films_are_unique_and_complete(tables: dict[str, pa.Table]) -> None:
    films = tables["items"].to_pylist()
    assert len({film["item"] for film in films}) == len(films)
    for film in films:
        assert all(film.values()), film
        assert len(set(film["actor"].split("|"))) == 3, film


def test_example_ids_exist(tables: dict[str, pa.Table]) -> None:
    examples = {item for history in EXAMPLE_HISTORIES for item in history}
    assert examples <= set(tables["items"]["item"].to_pylist())


def test_histories_cover_the_catalogue(
    tables: dict[str, pa.Table], histories: list[list[str]]
) -> None:
    assert all(8 <= len(set(history)) == len(history) <= 30 for history in histories)
    assert set().union(*histories) == set(tables["items"]["item"].to_pylist())


def test_viewers_films_share_directors_far_above_chance(
    tables: dict[str, pa.Table], histories: list[list[str]]
) -> None:
    directors = {f["item"]: set(f["director"].split("|")) for f in tables["items"].to_pylist()}

    def sharing_rate(groups: Iterable[Iterable[str]]) -> float:
        pairs = [pair for group in groups for pair in combinations(group, 2)]
        return sum(bool(directors[a] & directors[b]) for a, b in pairs) / len(pairs)

    assert sharing_rate(histories) > 3 * sharing_rate([directors])
