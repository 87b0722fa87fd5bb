"""PyKEEN's side. It runs in PyKEEN's environment, and prints JSON.

with_pykeen.py curve FOLDER MODEL SECONDS: validation MRR at each third of the time.
with_pykeen.py ranking FOLDER: the seconds of DistMult's filtered evaluation of the valid part.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

STARTED = time.monotonic()

import pandas  # noqa: E402
import torch  # noqa: E402
from pykeen import models  # noqa: E402
from pykeen.evaluation import RankBasedEvaluator  # noqa: E402
from pykeen.training import LCWATrainingLoop, TrainingCallback  # noqa: E402
from pykeen.triples import TriplesFactory  # noqa: E402

WIDTH, RATE, CHECKS = 100, 0.005, 3
# One-against-all with inverse relations and a softmax: the recipe of Ruffinelli et al. (2020).
# Each model has its fields, and batch sizes for training and for ranking. CompGCN's are small,
# since it holds a product for each question, entity and dimension.
_SMALL = {"entity_initializer": "xavier_normal", "relation_initializer": "xavier_normal"}
RECIPES = {"ComplEx": (_SMALL | {"regularizer": None}, 512, 512), "CompGCN": ({}, 128, 32)}


class TimeIsUp(Exception):
    pass


def read_split(folder: Path, inverses: bool) -> tuple[TriplesFactory, torch.Tensor]:
    """PyKEEN drops the valid facts whose entities train lacks."""
    train, valid = (
        pandas.read_csv(folder / f"{part}.tsv", sep="\t", dtype=str, na_filter=False).values
        for part in ("train", "valid")
    )
    factory = TriplesFactory.from_labeled_triples(train, create_inverse_triples=inverses)
    ids = {"entity_to_id": factory.entity_to_id, "relation_to_id": factory.relation_to_id}
    return factory, TriplesFactory.from_labeled_triples(valid, **ids).mapped_triples


def mrr(model, train: TriplesFactory, valid: torch.Tensor, batch: int) -> float:
    known = {"additional_filter_triples": train.mapped_triples}
    result = RankBasedEvaluator().evaluate(model, valid, batch, use_tqdm=False, **known)
    return float(result.get_metric("mrr"))


def curve(folder: Path, name: str, limit: str) -> dict:
    """The seconds leave out validation, and the MRR the dropped facts. Both favour PyKEEN."""
    (train, valid), (fields, batch, ranked) = read_split(folder, True), RECIPES[name]
    model = getattr(models, name)(
        triples_factory=train, embedding_dim=WIDTH, loss="crossentropy", random_seed=0, **fields
    )
    points, idle = [], 0.0

    class Checks(TrainingCallback):
        def post_batch(self, *_, **__):
            nonlocal idle
            spent = time.monotonic() - STARTED - idle
            if spent >= float(limit) * (len(points) + 1) / CHECKS:
                points.append((spent, mrr(model, train, valid, ranked)))
                model.train()
                idle = time.monotonic() - STARTED - spent
            if len(points) == CHECKS:
                raise TimeIsUp

    loop = LCWATrainingLoop(model=model, triples_factory=train, optimizer_kwargs={"lr": RATE})
    with contextlib.suppress(TimeIsUp):
        loop.train(train, 10**6, batch, callbacks=Checks(), use_tqdm=False)
    return {"curve": points}


def ranking(folder: Path) -> dict:
    """At the best of a few batch sizes."""
    train, valid = read_split(folder, False)
    model = models.DistMult(triples_factory=train, embedding_dim=WIDTH, random_seed=0)

    def seconds(facts: torch.Tensor, batch: int) -> float:
        start = time.monotonic()
        mrr(model, train, facts, batch)
        return time.monotonic() - start

    batch = min((4, 32, 256), key=lambda batch: seconds(valid[:256], batch))
    return {"seconds": seconds(valid, batch)}


if __name__ == "__main__":
    job, folder, *rest = sys.argv[1:]
    print(json.dumps({"curve": curve, "ranking": ranking}[job](Path(folder), *rest)))
