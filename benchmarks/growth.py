"""How time and memory grow: from 1 to 10 million interactions, and with crowded corners.

python benchmarks/growth.py --workdir FOLDER [--cases small,large,corners,wide]

Users and items belong to planted communities, and all degrees are skewed.
"""

import json
import time
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv
from absl import app, flags
from shortlists import compared
from timing import peak_gibibytes, run_of, steady_seconds, training_rate

import kg_gcnr_jax as kg
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.networks.scorer import Scorer
from kg_gcnr_jax.ranking.lists import best
from kg_gcnr_jax.ranking.ranker import Scored

_WORKDIR = flags.DEFINE_string("workdir", None, "For the data and the runs.", required=True)
_CASES = flags.DEFINE_list("cases", ["small", "large", "corners", "wide"], "Which to run.")
_MINUTES = flags.DEFINE_list("minutes", ["1.5", "6"], "The budgets of small and large.")

COMMUNITY, LOYALTY = 300, 0.8  # Its items, and the share of draws that stay in it.
JUDGED_USERS = 1000

Tables = dict[str, dict[str, np.ndarray]]


def planted(interactions: int, relations: int = 20, items: int = 0) -> Tables:
    """A node for every ten interactions, and a fact for every two."""
    rng, nodes = np.random.default_rng(0), interactions // 10
    users, items, entities = nodes // 2, items or nodes * 3 // 10, nodes // 5
    communities = items // COMMUNITY

    def skewed(size: int, count: int, power: float) -> np.ndarray:
        shares = np.arange(1, size + 1) ** -power
        return rng.permutation(
            np.repeat(np.arange(size), rng.multinomial(count, shares / shares.sum()))
        )

    def partners(owners: np.ndarray, size: int) -> np.ndarray:
        near = owners % communities + communities * skewed(size // communities, len(owners), 0.7)
        return np.where(rng.random(len(owners)) < LOYALTY, near, skewed(size, len(owners), 0.9))

    def distinct(owners: np.ndarray, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = rng.permutation(np.unique(owners * size + partners(owners, size)))
        return np.divmod(pairs[:count], size)

    who, what = distinct(skewed(users, interactions * 5 // 4, 0.4), items, interactions)
    heads, tails = distinct(skewed(items, interactions * 2 // 3, 0.3), entities, interactions // 2)
    facts = {
        "head": heads,
        "relation": rng.integers(relations, size=len(heads)),
        "tail": tails + items,
    }
    return {"interactions": {"user": who, "item": what}, "kg": facts}


def written(tables: Tables, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for role, columns in tables.items():
        pyarrow.csv.write_csv(pyarrow.table(columns), folder / f"{role}.csv")
    return folder


def answer_times(model: kg.Model, users: list[str]) -> dict[str, float]:
    """Of a whole call, and of the path score's part: cutting a subgraph and scoring it."""
    ranker, rows = model.ranker("answers"), iter(model.dataset.users.rows(users))
    ids, score = iter(users), jit(0, one_core=True)(Scorer.path_logits)
    item = iter(model.candidates[::7]).__next__

    def path_score() -> object:
        subgraphs = ranker.view.builder.subgraphs(
            np.array([next(rows)]), np.array([model.dataset.task.target])
        )
        return score(model.scorer, model.params["paths"], subgraphs)

    return {
        "path score, ms an answer": 1e3 * steady_seconds(path_score, 50),
        "recommend, ms": 1e3 * steady_seconds(lambda: model.recommend(next(ids)), 50),
        "new user, ms": 1e3 * steady_seconds(lambda: model.recommend(history=[item(), item()]), 9),
        "similar, ms": 1e3 * steady_seconds(lambda: model.similar(item()), 9),
    }


def recalls(model: kg.Model) -> dict[str, float]:
    """Recall@10 of some users of the test part, on the graph without it."""
    ranker, test = model.ranker("test"), AnswerSets.of(model.dataset.test, model.dataset)
    test = test[np.random.default_rng(0).permutation(len(test))[:JUDGED_USERS]]

    def found(scored: Scored) -> np.ndarray:
        asked = test[scored.rows]
        wanted = asked.labels(np.arange(model.dataset.num_candidates))
        lists = (
            best(scored._replace(scores=s), 10)[0] for s in (scored.scores, scored.batch.counts)
        )
        return np.stack([np.take_along_axis(wanted, top, 1).sum(1) / asked.sizes for top in lists])

    ours, popularity = np.hstack([*ranker.map(found, test.heads, test.relations)]).mean(1)
    return {"recall@10": ours, "popularity's recall@10": popularity}


def training_times(dataset: kg.Dataset) -> dict[str, float]:
    run = run_of(dataset)
    rates = {name: training_rate(run, name, 60) for name in ("embedding", "paths")}
    return {f"{name}, ms a training question": 1e3 / rate for name, rate in rates.items()}


def grown(interactions: int, minutes: str, work: Path) -> dict[str, float]:
    data = written(planted(interactions), work / "data")
    run = work / "run"
    started = time.monotonic()
    dataset = kg.read(data)
    found = {"nodes": dataset.num_nodes, "reading, s": time.monotonic() - started}
    found |= training_times(dataset)
    started = time.monotonic()
    found["train, GiB"] = peak_gibibytes(
        "train", "--data", data, "--workdir", run, "--minutes", minutes
    )
    found["train, s"], started = time.monotonic() - started, time.monotonic()
    found["recommend command, GiB"] = peak_gibibytes(
        "recommend", run, "--user", dataset.users.ids[0]
    )
    found["recommend command, s"] = time.monotonic() - started
    model = kg.load(run)
    return found | answer_times(model, dataset.users.ids[::101]) | recalls(model)


def cornered(work: Path) -> dict[str, float]:
    """The small data, with a user of 100,000 items, a node joined to all, and 5,000 relations."""
    tables, many = planted(10**6, relations=5000), np.arange(100_000)
    extra = {
        "interactions": {"user": 0, "item": many},
        "kg": {"head": many, "relation": 0, "tail": -1},
    }
    for role, columns in extra.items():
        for name, values in columns.items():
            tables[role][name] = np.append(tables[role][name], np.broadcast_to(values, many.shape))
    data, run = written(tables, work / "data"), work / "run"
    found = training_times(kg.read(data))
    found["train, GiB"] = peak_gibibytes("train", "--data", data, "--workdir", run, "--minutes", 1)
    model = kg.load(run)
    crowded = 1e3 * steady_seconds(lambda: model.recommend("0"))
    return found | answer_times(model, model.dataset.users.ids[::101]) | {"that user, ms": crowded}


def widened(work: Path) -> dict[str, float]:
    """A million items, and a model with every part, though briefly trained."""
    data, run = written(planted(5 * 10**6, items=1_050_000), work / "data"), work / "run"
    short = (
        "--config.embedding.steps=20",
        "--config.paths.steps=300",
        "--config.mix.questions=1024",
    )
    checks = ("--config.checks.per_phase=1", "--config.checks.questions=64")
    found = {
        "train, GiB": peak_gibibytes("train", "--data", data, "--workdir", run, *short, *checks)
    }
    model = kg.load(run)
    found |= {"items": model.dataset.num_candidates} | compared(model, 128)
    return found | answer_times(model, model.dataset.users.ids[::101])


def main(_: list[str]) -> None:
    small, large = _MINUTES.value
    cases = {
        "small": lambda work: grown(10**6, small, work),
        "large": lambda work: grown(10**7, large, work),
        "corners": cornered,
        "wide": widened,
    }
    for name in _CASES.value:
        found = cases[name](Path(_WORKDIR.value, name))
        print(name, json.dumps({k: round(float(v), 3) for k, v in found.items()}), flush=True)


if __name__ == "__main__":
    app.run(main)
