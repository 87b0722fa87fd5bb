"""Of `similar`'s ten for the ten most rated films of a genre, how many are of that genre.

python benchmarks/similar.py RUN --data FOLDER

`--data` holds the ratings.csv and movies.csv of MovieLens that RUN was trained on.
"""

import collections
import csv
import statistics
from pathlib import Path

from absl import app, flags

import kg_gcnr_jax as kg

_DATA = flags.DEFINE_string("data", None, "The folder of the two files.", required=True)
_GENRES = flags.DEFINE_list("genres", ["Children's", "Horror", "Musical"], "Which to count.")


def rows(name: str) -> list[dict[str, str]]:
    with Path(_DATA.value, name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main(words: list[str]) -> None:
    model = kg.load(words[1])
    genres = {row["movieId"]: row["genres"].split("|") for row in rows("movies.csv")}
    ratings = collections.Counter(row["movieId"] for row in rows("ratings.csv"))
    for genre in _GENRES.value:
        films = [film for film, _ in ratings.most_common() if genre in genres[film]][:10]
        lists = (model.similar(film)["similar"] for film in films)
        print(genre, statistics.mean(sum(genre in genres[one] for one in of) for of in lists))


if __name__ == "__main__":
    app.run(main)
