"""Data for ``kg-gcnr demo``: well-known films and simulated viewers.

The film facts in ``demo_films.tsv`` are model-written and not checked against a reference.
The viewers are simulated from those same facts, so accuracy on this data is no benchmark.
"""

import csv
from importlib import resources

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

EXAMPLE_HISTORIES: tuple[tuple[str, ...], ...] = (
    ("Alien", "Blade Runner"),
    ("Toy Story", "Spirited Away"),
    ("The Godfather", "Goodfellas"),
)

_VIEWERS = 600
_MIN_FILMS, _MAX_FILMS = 8, 30
# Log-odds that a film gains from matching a seed film in each respect.
_DIRECTOR, _ACTOR, _GENRE, _ERA = 2.5, 2.0, 5.0, 2.0
_ERA_YEARS = 15.0
_POPULARITY_SPREAD = 0.4


def _read_films() -> list[dict[str, str]]:
    source = resources.files("kg_gcnr_jax.reading").joinpath("demo_films.tsv")
    lines = source.read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def _shared(films: list[dict[str, str]], column: str) -> NDArray[np.float64]:
    """Count the values of ``column`` that each pair of films has in common."""
    cells = [set(film[column].split("|")) for film in films]
    return np.array([[len(a & b) for b in cells] for a in cells], dtype=np.float64)


def _affinity(films: list[dict[str, str]]) -> NDArray[np.float64]:
    """Return the log-odds that a lover of the row's film watches the column's film."""
    genres = _shared(films, "genres")
    norms = np.sqrt(genres.diagonal())
    years = np.array([int(film["year"]) for film in films])
    affinity: NDArray[np.float64] = (
        _DIRECTOR * (_shared(films, "director") > 0)
        + _ACTOR * (_shared(films, "actors") > 0)
        + _GENRE * genres / np.outer(norms, norms)
        + _ERA * np.exp(-np.abs(years[:, None] - years) / _ERA_YEARS)
    )
    return affinity


def demo_tables(seed: int = 0) -> dict[str, pa.Table]:
    """Return ``interactions`` of simulated viewers and ``items`` of model-written film facts.

    Each viewer loves one or two seed films and favours their directors, actors, genres and
    era, with some random popularity and noise. Item ids are the titles without the year, and
    ``|`` joins the values of a cell. The same ``seed`` gives the same tables.
    """
    films = _read_films()
    titles = [film["title"] for film in films]
    affinity = _affinity(films)
    rng = np.random.default_rng(seed)
    popularity = rng.normal(scale=_POPULARITY_SPREAD, size=len(films))
    users: list[str] = []
    watched: list[str] = []
    for viewer in range(_VIEWERS):
        # First seeds cycle through the catalogue, so that every film has a viewer.
        seeds = [viewer % len(films), int(rng.integers(len(films)))][: rng.integers(1, 3)]
        # The top scores under Gumbel noise are a softmax sample without replacement.
        scores = affinity[seeds].max(axis=0) + popularity + rng.gumbel(size=len(films))
        scores[seeds] = np.inf
        count = int(rng.integers(_MIN_FILMS, _MAX_FILMS + 1))
        chosen = rng.permutation(np.argsort(-scores, kind="stable")[:count])
        users += [f"simulated-{viewer + 1:03d}"] * count
        watched += [titles[index] for index in chosen]
    items = {
        "item": titles,
        "title": [f"{film['title']} ({film['year']})" for film in films],
        "director": [film["director"] for film in films],
        "actor": [film["actors"] for film in films],
        "genre": [film["genres"] for film in films],
    }
    return {"interactions": pa.table({"user": users, "item": watched}), "items": pa.table(items)}
