"""A recommender over HTTP: its speed, and whether it loses events or memory.

python benchmarks/serving.py RUN [--cases speed,first,kills,soak] [--seconds 20] [--minutes 10]

RUN is only read. It is saved again in a scratch folder, and that copy is served.
"""

import asyncio
import contextlib
import itertools
import json
import random
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import app, flags
from served import Client, Server, serving
from timing import command, seconds

import kg_gcnr_jax as kg

_CASES = flags.DEFINE_list("cases", ["speed"], "Of speed, first, kills and soak.")
_SECONDS = flags.DEFINE_float("seconds", 20, "Of each measure of speed.")
_MINUTES = flags.DEFINE_float("minutes", 10, "Of the soak.")
_KILLS = flags.DEFINE_integer("kills", 20, "How often the server is killed.")

CLIENTS, SWITCHES = 16, 3
MEMORY, COMPILED = "process_resident_memory_bytes", "kg_gcnr_compilations_total"

Step = Callable[[Client], Awaitable[object]]


class Shop(NamedTuple):
    run: Path
    users: list[str]
    items: list[str]

    def ask(self, **fields: object) -> Step:
        return lambda client: client.post("/recommend", user=random.choice(self.users), **fields)

    async def ask_as_newcomer(self, client: Client) -> None:
        await client.post("/recommend", history=random.sample(self.items, 3), diversity=0.5)

    async def ask_for_similar(self, client: Client) -> None:
        await client.post("/similar", item=random.choice(self.items))

    async def click(self, client: Client, user: str = "") -> dict[str, str]:
        row = {"user": user or random.choice(self.users), "item": random.choice(self.items)}
        await client.post("/events", interactions=[row])
        return row

    async def click_and_ask(self, client: Client) -> None:
        row = await self.click(client)
        reply = await client.post("/recommend", user=row["user"])
        assert reply["answers"], reply


async def timed(server: Server, steps: list[Step], duration: float) -> np.ndarray:
    """The milliseconds of each step, with one client that repeats each of `steps`."""
    times, end = [], time.perf_counter() + duration

    async def repeat(step: Step) -> None:
        client = await Client.of(server)
        with contextlib.closing(client.writer):
            while (start := time.perf_counter()) < end:
                await step(client)
                times.append(1e3 * (time.perf_counter() - start))

    await asyncio.gather(*map(repeat, steps))
    return np.array(times)


def speed(shop: Shop) -> dict[str, float]:
    alone = {
        "plain": shop.ask(),
        "with reasons": shop.ask(reasons=True),
        "with explain": shop.ask(explain=True),
        "event and answer": shop.click_and_ask,
    }
    with serving(shop.run, "--events", shop.run / "speed.sqlite") as server:
        times = asyncio.run(timed(server, [shop.ask()] * CLIENTS, _SECONDS.value))
        found = {"requests a second": len(times) / _SECONDS.value}
        found["their 99th percentile, ms"] = np.percentile(times, 99)
        for name, step in alone.items():
            times = asyncio.run(timed(server, [step], _SECONDS.value))
            found[f"{name}: median, ms"] = np.median(times)
        found["event and answer: longest, ms"] = times.max()
        return found | {"compilations": server.metric(COMPILED)}


def first(shop: Shop) -> dict[str, float]:
    """The first command may have to fill the compile cache."""
    words = ("recommend", shop.run, "--user", shop.users[0])
    found = {f"command {n}, s": seconds(lambda: command(*words)) for n in (1, 2, 3)}
    start = time.perf_counter()
    with serving(shop.run, "--events", shop.run / "first.sqlite"):
        return found | {"serve until it listens, s": time.perf_counter() - start}


def kills(shop: Shop) -> dict[str, float]:
    """Each event is a new user's, so a user whom a later server does not know is a lost event."""
    acknowledged, numbers = [], itertools.count()

    async def write(client: Client) -> None:
        acknowledged.append(await shop.click(client, f"newcomer-{next(numbers)}"))

    async def load_and_kill(server: Server) -> None:
        asyncio.get_running_loop().call_later(random.uniform(0.3, 1.5), server.process.kill)
        loads = (timed(server, [step], 60) for step in [write, shop.ask()] * 4)
        ends = await asyncio.gather(*loads, return_exceptions=True)
        assert all(isinstance(end, OSError | EOFError) for end in ends), ends

    async def lost(server: Server) -> int:
        client, count = await Client.of(server), 0
        for start in range(0, len(acknowledged), 500):
            reply = await client.post("/score", pairs=acknowledged[start : start + 500])
            count += sum(row["probability"] == 0.49 for row in reply["answers"])
        return count

    log = ("--events", shop.run / "kills.sqlite")
    for _ in range(_KILLS.value):
        with serving(shop.run, *log) as server:
            asyncio.run(load_and_kill(server))
    with serving(shop.run, *log) as server:
        return {"acknowledged": len(acknowledged), "lost": asyncio.run(lost(server))}


def soak(shop: Shop) -> dict[str, float]:
    """A failed request stops it. Memory is read before each switch, and at the end."""
    link, part = shop.run.with_name("current"), 60 * _MINUTES.value / (SWITCHES + 1)
    steps = [shop.ask()] * 4 + [shop.ask(explain=True), shop.ask_as_newcomer, shop.ask_for_similar]
    link.symlink_to(shop.run)
    found = {"requests": 0.0}
    with serving(link) as server:
        for number in range(SWITCHES + 1):
            if number:
                new = shutil.copytree(shop.run, shop.run.with_name(f"run-{number}"))
                link.with_name("next").symlink_to(new)
                link.with_name("next").replace(link)
            found["requests"] += len(asyncio.run(timed(server, [*steps, shop.click], part)))
            found[f"GiB after part {number + 1}"] = server.metric(MEMORY) / 2**30
        counts = {"switches": "kg_gcnr_switches", "compilations": COMPILED}
        return found | {name: server.metric(metric) for name, metric in counts.items()}


def copied(run: str, folder: Path) -> Shop:
    model = kg.load(run)
    model.save(folder)
    return Shop(folder, model.dataset.users.ids, model.candidates)


def main(words: list[str]) -> None:
    cases = {"speed": speed, "first": first, "kills": kills, "soak": soak}
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        shop = copied(words[1], Path(scratch, "run"))
        for name in _CASES.value:
            found = cases[name](shop)
            print(name, json.dumps({k: round(float(v), 2) for k, v in found.items()}), flush=True)


if __name__ == "__main__":
    app.run(main)
