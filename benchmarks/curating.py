"""How well a graph is curated: doubtful facts, discoveries, relations of pairs, and one target.

python benchmarks/curating.py --data FOLDER [--minutes 10] [--workdir RUN] [--relations A,B,C]
python benchmarks/curating.py --data FOLDER --target CtD [--minutes 4] [--splits 5]

The first form needs a folder with train, valid and test facts. It gives 2% of the training facts a
wrong end of the right kind, and trains on them; with a finished --workdir, it uses that model.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from sklearn.metrics import roc_auc_score

import kg_gcnr_jax as kg
from kg_gcnr_jax.inference.saving import is_finished

_DATA = flags.DEFINE_string("data", None, "A folder of facts.", required=True)
_MINUTES = flags.DEFINE_float("minutes", 10, "Of each run.")
_WORKDIR = flags.DEFINE_string("workdir", None, "Where the model is kept.")
_CASES = flags.DEFINE_list("cases", ["discover", "relations", "audit"], "Which to measure.")
_RELATIONS = flags.DEFINE_list(
    "relations",
    ["/people/person/nationality", "/film/film/genre", "/people/person/profession"],
    "Those to discover facts of.",
)
_PAIRS = flags.DEFINE_integer("pairs", 0, "How many test pairs to ask the relation of. 0: all.")
_TARGET = flags.DEFINE_string("target", None, "The one relation to train for.")
_SPLITS = flags.DEFINE_integer("splits", 5, "Of that relation's facts.")

FACT, SPOILT_SHARE, LISTED = ["head", "relation", "tail"], 0.02, 100


def part(name: str) -> pd.DataFrame:
    (path,) = Path(_DATA.value).glob(f"{name}.*")
    return pd.read_csv(path, sep="\t", names=FACT, dtype=str)


def rows(table: pd.DataFrame, *columns: str) -> list[tuple[str, ...]]:
    return list(table[list(columns or FACT)].itertuples(index=False, name=None))


def spoilt(train: pd.DataFrame, true: set) -> pd.DataFrame:
    """A wrong end is drawn evenly from the entities that are at that end of that relation."""
    rng, facts = np.random.default_rng(0), train.to_numpy().copy()
    ends = {end: train.groupby("relation")[FACT[end]].unique() for end in (0, 2)}
    for row in rng.choice(len(facts), int(SPOILT_SHARE * len(facts)), replace=False):
        for end in rng.choice([0, 2], 20):
            fact = facts[row].copy()
            fact[end] = rng.choice(ends[end][fact[1]])
            if tuple(fact) not in true:
                facts[row] = fact
                break
    return pd.DataFrame(facts, columns=FACT)


def audit(model: kg.Model, true: set) -> str:
    doubts = model.audit(k=len(model.dataset.train)).to_pandas()
    is_wrong = np.array([fact not in true for fact in rows(doubts)])
    auc = roc_auc_score(is_wrong, -doubts["rank"])
    return f"AUC {auc:.4f}; {is_wrong[:LISTED].sum()} of the first {LISTED} are spoilt"


def discover(model: kg.Model, true: set) -> str:
    """Beside it, each head's best answers, merged by their scores."""
    train, found = part("train"), []
    held_out = set(rows(part("test")))
    for relation in _RELATIONS.value:
        ours = model.discover(relation, k=LISTED).to_pandas()
        heads = train[train.relation == relation]["head"].unique()
        lists = model.complete(queries=[(head, relation, "?") for head in heads]).to_pandas()
        merged = rows(lists.nlargest(LISTED, "score"), "head", "relation", "answer")
        counts = (len(held_out.intersection(facts)) for facts in (rows(ours), merged))
        found.append("{}: {} against {}".format(relation, *counts))
    return "; ".join(found)


def relations(model: kg.Model, true: set) -> str:
    test = part("test")
    test = test.sample(_PAIRS.value or len(test), random_state=0)
    queries = rows(test.assign(relation="?"))
    answers = model.complete(queries=queries, k=LISTED).to_pandas()
    lists, total = answers.groupby(["head", "tail"])["answer"].agg(list), 0.0
    for head, relation, tail in rows(test):
        rivals = [r for r in lists[head, tail] if r == relation or (head, r, tail) not in true]
        total += 1 / (rivals.index(relation) + 1) if relation in rivals else 0
    return f"filtered MRR {total / len(test):.4f} of {len(test):,} pairs"


def one_target() -> None:
    found = []
    for seed in range(_SPLITS.value):
        dataset = kg.read(_DATA.value, target=_TARGET.value, split_seed=seed)
        figures = kg.train(dataset, minutes=_MINUTES.value, verbose=False).evaluate()
        found.append((figures["mrr"], figures["degree/mrr"], figures["popularity/mrr"]))
        print("MRR {:.4f}; by degree {:.4f}; by popularity {:.4f}".format(*found[-1]), flush=True)
    print("mean: {:.4f}; {:.4f}; {:.4f}".format(*np.mean(found, axis=0)))


def main(_: list[str]) -> None:
    if _TARGET.value:
        return one_target()
    true = {fact for name in ("train", "valid", "test") for fact in rows(part(name))}
    if _WORKDIR.value and is_finished(_WORKDIR.value):
        model = kg.load(_WORKDIR.value)
    else:
        dataset = kg.read(train=spoilt(part("train"), true), valid=part("valid"))
        model = kg.train(dataset, minutes=_MINUTES.value, workdir=_WORKDIR.value)
    for case in (discover, relations, audit):
        if case.__name__ in _CASES.value:
            started, found = time.perf_counter(), case(model, true)
            print(f"{case.__name__}: {found} ({time.perf_counter() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    app.run(main)
