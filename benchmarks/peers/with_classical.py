"""The side of implicit's ALS, EASE and SANSA. It runs in their environment, and prints JSON.

with_classical.py FOLDER METHOD METRIC: tunes the method on the valid part. Gives the seconds from
the files to the fitted model, and the figure, of each setting that was tried.
"""

import json
import logging
import sys
import time
from pathlib import Path

STARTED = time.monotonic()

import numpy as np  # noqa: E402
import pandas  # noqa: E402
import scipy.linalg  # noqa: E402
import scipy.sparse  # noqa: E402
import threadpoolctl  # noqa: E402

BATCH = 1000
MOST_SECONDS = 30  # A setting that takes longer is the last to be tried in its direction.
LEAST_GAIN = 1.003  # A setting must gain this much to be preferred, so that none is slow for noise.
# Each setting's values, and then the one to start from.
GRIDS = {
    "ALS": {
        "alpha": ((1, 3, 10, 30, 100, 300), 30),
        "regularization": ((0.01, 1, 10, 30, 100, 300), 30),
        "iterations": ((10, 15), 10),
        "factors": ((16, 32, 64, 128, 256, 512), 128),
    },
    "EASE": {"l2": ((3, 10, 25, 50, 100, 200, 400, 800, 1600), 100)},
    "SANSA": {
        "l2": ((0.1, 0.3, 1, 2, 5, 10, 20, 50), 5),
        "density": ((1e-3, 3e-3, 1e-2), 1e-3),
    },
}


def fit_als(likes, **settings):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpoolctl.threadpool_limits(1, "blas"):  # As implicit asks. It has its own threads.
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(likes, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def fit_ease(likes, l2):
    """Steck's closed form (2019)."""
    gram = (likes.T @ likes).toarray() + l2 * np.eye(likes.shape[1], dtype=np.float32)
    inverse = scipy.linalg.inv(gram, overwrite_a=True, assume_a="pos")
    weights = -inverse / np.diag(inverse)
    return lambda users: likes[users] @ weights


def fit_sansa(likes, l2, density):
    import sansa

    logging.disable(logging.WARNING)
    inverter = sansa.UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
    config = sansa.SANSAConfig(l2, density, sansa.ICFGramianFactorizerConfig(), inverter)
    # Items that train lacks are numbered last, and SANSA fails on a last column that is empty.
    seen = likes[:, : likes.indices.max() + 1]
    model, spare = sansa.SANSA(config).fit(seen), ((0, 0), (0, likes.shape[1] - seen.shape[1]))
    return lambda users: np.pad(model.forward(seen[users]).toarray(), spare)


FITS = {"ALS": fit_als, "EASE": fit_ease, "SANSA": fit_sansa}


def read(folder: Path):
    """[user, item] matrices of the train and the valid part."""
    parts = [pandas.read_csv(folder / f"{part}.tsv", sep="\t") for part in ("train", "valid")]
    rows = pandas.concat(parts)
    users, items = (pandas.factorize(rows[column])[0] for column in ("user", "item"))
    shape, is_train = (users.max() + 1, items.max() + 1), np.arange(len(rows)) < len(parts[0])
    return [
        scipy.sparse.csr_matrix((np.ones(own.sum(), np.float32), (users[own], items[own])), shape)
        for own in (is_train, ~is_train)
    ]


def figure(score, train, valid, metric: str) -> float:
    """Recall or NDCG of all users with a valid row. Popularity breaks ties."""
    name, k = metric.split("@")[0], int(metric.split("@")[1])
    asked, gains, found = np.flatnonzero(valid.getnnz(1)), 1 / np.log2(np.arange(k) + 2), []
    prior = (1e-12 * train.getnnz(0)).astype(np.float32)
    for users in np.array_split(asked, -(-len(asked) // BATCH)):
        costs, wanted = -(score(users) + prior), valid[users].getnnz(1)
        costs[train[users].nonzero()] = np.inf
        best = np.argpartition(costs, k, axis=1)[:, :k]
        best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1), 1)
        hits = valid[users[:, None], best].toarray() > 0
        ideal = np.cumsum(gains)[np.minimum(wanted, k) - 1]
        found.append(hits.sum(1) / wanted if name == "recall" else hits @ gains / ideal)
    return float(np.concatenate(found).mean())


def tune(folder: Path, method: str, metric: str) -> list[dict]:
    """Moves one setting at a time, while the figure rises."""
    train, valid = read(folder)
    reading, grid, trials = time.monotonic() - STARTED, GRIDS[method], {}
    best = {name: first for name, (_, first) in grid.items()}
    FITS[method](train[:, :500], **best)  # Importing and compiling are not counted.

    def quality(settings: dict) -> float:
        if (key := tuple(settings.values())) not in trials:
            start = time.monotonic()
            score = FITS[method](train, **settings)
            seconds = reading + time.monotonic() - start
            found = figure(score, train, valid, metric)
            trials[key] = {"settings": settings, "seconds": seconds, "figure": found}
            print(trials[key], file=sys.stderr)
        return trials[key]["figure"]

    for name, (values, first) in grid.items():
        place = values.index(first)
        for onward in (values[place + 1 :], values[:place][::-1]):
            for value in onward if best[name] == first else ():
                if quality(best | {name: value}) < LEAST_GAIN * quality(best):
                    break
                best = best | {name: value}
                if trials[tuple(best.values())]["seconds"] > MOST_SECONDS:
                    break
    return list(trials.values())


if __name__ == "__main__":
    folder, method, metric = sys.argv[1:]
    print(json.dumps({"trials": tune(Path(folder), method, metric)}))
