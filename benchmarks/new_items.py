"""Recall@10 among items that training never saw, beside a tuned content baseline.

python benchmarks/new_items.py --data FOLDER [--minutes 3] [--seeds 3]

A folder with `candidates.tsv` is used as it is. From any other, a tenth of the items become the
valid part and another tenth the test part. Each seed cuts anew, since a few popular items can
decide a cut. The baseline compares every pair of items.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from absl import app, flags
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

import kg_gcnr_jax as kg

_DATA = flags.DEFINE_string("data", None, "A folder with train, valid and test.", required=True)
_MINUTES = flags.DEFINE_float("minutes", 3, "Of each run. 0: steps follow from the data.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "How many runs to take the mean of.")

PARTS = ("train", "valid", "test")
POWERS, DISCOUNTS, WEIGHTS = (0.5, 1, 2, 3), (0, 0.5, 1), (0, 0.3, 1)


def table(folder: Path, stem: str) -> pd.DataFrame:
    (path,) = folder.glob(f"{stem}.*")
    separator = "\t" if ".tsv" in path.suffixes else ","
    return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)


def cut_new_items(source: Path, target: Path, seed: int) -> Path:
    rows = pd.concat([table(source, part)[["user", "item"]] for part in PARTS])
    items = np.random.default_rng(seed).permutation(sorted(set(rows.item)))
    tenth = len(items) // 10
    train = rows[rows.item.isin(items[2 * tenth :])]
    asking = rows[rows.user.isin(train.user)]
    parts = {
        "train": train,
        "valid": asking[asking.item.isin(items[tenth : 2 * tenth])],
        "test": asking[asking.item.isin(items[:tenth])],
        "candidates": pd.DataFrame({"item": items[:tenth]}),
    }
    target.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        part.to_csv(target / f"{name}.tsv", sep="\t", index=False)
    for path in source.iterdir():
        if path.name.partition(".")[0] not in PARTS:
            (target / path.name).write_bytes(path.read_bytes())
    return target


def features(folder: Path, dataset: kg.Dataset) -> list[scipy.sparse.csr_array]:
    """TF-IDF of the items' neighbours, title words, words, and the title's letter runs."""
    rows, size = dataset.entities.stop, len(dataset.items)
    facts = dataset.train[np.maximum(dataset.train.heads, dataset.train.tails) < rows]
    ends = (np.r_[facts.heads, facts.tails], np.r_[facts.tails, facts.heads])
    neighbours = scipy.sparse.csr_array((np.ones(len(ends[0])), ends), shape=(rows, rows))
    found = [TfidfTransformer().fit_transform(neighbours[:size].minimum(1))]
    if any(folder.glob("items.*")):
        items = table(folder, "items").set_index("item").reindex(dataset.items.ids).fillna("")
        words = TfidfVectorizer(sublinear_tf=True)
        runs = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5))
        found += [words.fit_transform(text) for text in (items.title, items.agg(" ".join, axis=1))]
        found.append(runs.fit_transform(items.title))
    return list(map(scipy.sparse.csr_array, found))


class Baseline:
    """Cosines with the history, raised to a power, summed, and divided by each item's own sum."""

    def __init__(self, dataset: kg.Dataset, sources: list, part: str, items: np.ndarray) -> None:
        def likes(edges):
            shape = (dataset.num_nodes, len(dataset.items))
            entries = (np.ones(len(edges), np.float32), (edges.heads, edges.tails))
            return scipy.sparse.csr_array(entries, shape=shape)[np.unique(held_out.heads)]

        held_out = getattr(dataset, part)
        self.histories = likes(dataset.train[dataset.is_target(dataset.train)])
        self.wanted = likes(held_out)[:, items].toarray()
        self.cosines = [(one @ one[items].T).toarray().astype(np.float32) for one in sources]

    def recall(self, settings: tuple) -> float:
        power, discount, *weights = settings
        likeness = sum(w * one for w, one in zip(weights, self.cosines, strict=True)) ** power
        scores = self.histories @ likeness / (likeness.sum(0) + 1e-9) ** discount
        scores += 1e-9 * np.random.default_rng(0).random(scores.shape)
        hits = np.take_along_axis(self.wanted, np.argpartition(-scores, 10)[:, :10], 1)
        return float(np.mean(hits.sum(1) / self.wanted.sum(1)))


def tuned_baseline(folder: Path, dataset: kg.Dataset, candidates: list[str]) -> float:
    sources = features(folder, dataset)
    grid = itertools.product(POWERS, DISCOUNTS, *[WEIGHTS] * len(sources))
    valid = Baseline(dataset, sources, "valid", np.unique(dataset.valid.tails))
    best = max((settings for settings in grid if max(settings[2:]) == 1), key=valid.recall)
    recall = Baseline(dataset, sources, "test", dataset.items.rows(candidates)).recall(best)
    print(f"baseline {recall:.4f} (power, discount and weights {best})", flush=True)
    return recall


def recalls(seed: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(_DATA.value)
        if not (folder / "candidates.tsv").exists():
            folder = cut_new_items(folder, Path(scratch), seed)
        dataset = kg.read(folder)
        candidates = [one for one in table(folder, "candidates").item if one in dataset.items]
        baseline = tuned_baseline(folder, dataset, candidates)
    model = kg.train(dataset, minutes=_MINUTES.value, seed=seed, verbose=False)
    recall = model.evaluate(candidates=candidates)["recall@10"]
    print(f"seed {seed}: {recall:.4f}", flush=True)
    return recall, baseline


def main(_: list[str]) -> None:
    ours, baseline = np.mean(list(map(recalls, range(_SEEDS.value))), axis=0)
    print(f"model {ours:.4f}, baseline {baseline:.4f}: {ours / baseline - 1:+.1%}")


if __name__ == "__main__":
    app.run(main)
