"""Times what a user waits for, through the command line and through Python.

python benchmarks/waiting.py RUN [RUN ...] [--slow] [--users N]

Each RUN is a finished run's work directory. The compile cache is warm.
"""

import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from absl import app, flags
from timing import command, seconds, steady_seconds

import kg_gcnr_jax as kg

_SLOW = flags.DEFINE_bool("slow", False, "Also time export and report, which evaluate the model.")
_USERS = flags.DEFINE_integer("users", None, "How many to list for at once; by default, all.")
PAIRS = 1000

Timings = Iterator[tuple[str, str]]


def of_command(*words: object, code: int = 0) -> str:
    return f"{steady_seconds(lambda: command(*words, code=code), 3, warm_up=1):.2f} s"


def of_call(call: Callable[[], object], calls: int = 30) -> str:
    return f"{1e3 * steady_seconds(call, calls, warm_up=2):.1f} ms"


def recommending(run: str, model: kg.Model, scratch: Path) -> Timings:
    rng, dataset = np.random.default_rng(0), model.dataset
    users, items = (
        rng.choice(ids, PAIRS).tolist() for ids in (dataset.users.ids, model.candidates)
    )
    user, item = (itertools.cycle(ids).__next__ for ids in (users, items))
    yield "recommend command", of_command("recommend", run, "--user", user())
    yield "recommend", of_call(lambda: model.recommend(user()))
    yield "recommend, with reasons", of_call(lambda: model.recommend(user(), reasons=True))
    yield "recommend, explained", of_call(lambda: model.recommend(user(), explain=True))
    yield "recommend, new user", of_call(lambda: model.recommend(history=[item(), item()]))
    yield "recommend, with a session", of_call(lambda: model.recommend(user(), history=[item()]))
    yield "recommend, diverse", of_call(lambda: model.recommend(user(), diversity=0.5))
    yield "recommend, novel", of_call(lambda: model.recommend(user(), novelty=0.5))
    yield "similar", of_call(lambda: model.similar(item()))
    pairs = {"user": users, "item": items}
    yield f"score, {PAIRS:,} pairs", of_call(lambda: model.score(pairs), 1)
    yield f"update, {PAIRS:,} rows", of_call(lambda: model.update(interactions=pairs), 1)
    asked = dataset.users.ids[: _USERS.value]
    kg.Answers({"user": asked}).write(scratch / "users.tsv")
    words = ("recommend", run, "--queries", scratch / "users.tsv", "--output", scratch / "all.tsv")
    yield (
        f"recommend command, {len(asked):,} users",
        f"{len(asked) / seconds(lambda: command(*words)):,.0f} a second",
    )


def completing(run: str, model: kg.Model, _: Path) -> Timings:
    dataset = model.dataset
    edges = dataset.valid[:PAIRS]
    heads, tails = ([dataset.node(row)[1] for row in ends] for ends in (edges.heads, edges.tails))
    facts = list(zip(heads, map(dataset.relations.id, edges.relations), tails, strict=True))
    asked = itertools.cycle(fact[:2] for fact in facts).__next__
    yield (
        "complete command",
        of_command("complete", run, "--head", heads[0], "--relation", facts[0][1]),
    )
    yield "complete", of_call(lambda: model.complete(*asked()))
    yield "complete, with reasons", of_call(lambda: model.complete(*asked(), reasons=True))
    yield "complete, explained", of_call(lambda: model.complete(*asked(), explain=True))
    yield f"score, {len(facts):,} facts", of_call(lambda: model.score(facts), 1)


def timings(run: str, scratch: Path) -> Timings:
    model = kg.load(run)
    yield from (completing if model.dataset.task.both_ends else recommending)(run, model, scratch)
    if _SLOW.value:
        for name, output in (("export", "export"), ("report", "report.html")):
            call = functools.partial(command, name, run, "--output", scratch / output)
            yield f"{name} command", f"{seconds(call):.1f} s"


def main(words: list[str]) -> None:
    print(f"{'--help':52}{of_command('--help')}")
    print(f"{'a wrong flag':52}{of_command('recommend', '--usr', code=2)}")
    for run in words[1:]:
        print(f"\n{run}")
        with tempfile.TemporaryDirectory() as scratch:
            for name, figure in timings(run, Path(scratch)):
                print(f"{name:52}{figure}", flush=True)


if __name__ == "__main__":
    app.run(main)
