"""Runs the peers and kg-gcnr in turn, on the same cores and data, and prints the ratios.

python benchmarks/beside_peers.py --data FOLDER [--rows gowalla,top_k] [--tools ALS] [--plot FILE]

FOLDER holds a data folder for each race in `peers/races.py`. The peers are installed under the
user's cache folder, where their results are kept too. AnyBURL needs Java, and `--anyburl JAR`.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from absl import app, flags
from peers import convolution, interests, plot, races
from peers.environments import ask
from timing import steady_seconds

import kg_gcnr_jax as kg

_DATA = flags.DEFINE_string("data", None, "The folder of the data folders.", required=True)
_MINUTES = flags.DEFINE_float("minutes", 15, "The longest that a peer trains.")
_ROWS = flags.DEFINE_list("rows", None, "Those to run; by default, all.")

_TOOLS = flags.DEFINE_list("tools", None, "The peers to race; by default, all.")
_JAR = flags.DEFINE_string("anyburl", "AnyBURL-23-1.jar", "AnyBURL's jar.")
_PLOT = flags.DEFINE_string("plot", None, "A file to draw the races in.")


class Row(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float


def race(name: str, after_demo: Path) -> list[races.Point]:
    """Prints how soon we reach each peer's best figure."""
    data, jar = Path(_DATA.value, name), str(Path(_JAR.value).absolute())
    points = ours = list(races.our_points(data, after_demo))
    for _, settings, spent, figure in ours:
        print(f"{name}, {settings}: {figure:.4f} in {spent:.1f} s", flush=True)
    for tool in races.RACES[name].peers:
        if _TOOLS.value is None or tool in _TOOLS.value:
            theirs = races.peer_points(tool, data, _MINUTES.value, jar)
            best, points = plot.front(theirs)[-1], points + theirs
            ours_spent = min(
                (one.seconds for one in ours if one.figure >= best.figure), default=np.inf
            )
            tell(
                Row(f"{name}, to {best.figure:.4f} {best.settings}", ours_spent, tool, best.seconds)
            )
    return points


def tell(row: Row) -> None:
    work, ours, peer, theirs = row
    print(f"{work}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.2f}x", flush=True)


def interest_epoch() -> Iterator[Row]:
    folder = races.handed_over(Path(_DATA.value, "lastfm"))
    shape = ask("recbole", "with_recbole.py", "ripple", folder)
    theirs = shape.pop("seconds")
    yield Row(
        f"an epoch of interests, {shape}", interests.epoch_seconds(**shape), "RippleNet", theirs
    )


def convolutions() -> Iterator[Row]:
    for power in (0.0, 0.7, 1.1):
        ours, peers = convolution.compare(power)
        print("  " + ", ".join(f"{name} {1e3 * spent:.0f} ms" for name, spent in peers.items()))
        yield Row(f"convolution, skew {power}", ours, *min(peers.items(), key=lambda one: one[1]))


def ranking() -> Iterator[Row]:
    data = Path(_DATA.value, "fb15k-237")
    config = kg.get_config("quick", {"pretrain.steps": 10})
    model = kg.train(kg.read(data), config, verbose=False)
    theirs = ask("pykeen", "with_pykeen.py", "ranking", races.handed_over(data))["seconds"]
    ours = steady_seconds(lambda: races.validation_figure(model, "mrr"), 1, warm_up=1)
    yield Row("filtered evaluation of fb15k-237's valid part", ours, "DistMult", theirs)


def top_k() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    given = [jax.device_put(rng.standard_normal((n, 100), np.float32)) for n in (1024, 100_000)]
    ours = steady_seconds(lambda: kg.ops.eip_top_k(*given, 10))
    # It writes over its last result, so that it pays for no fresh memory.
    matmul = jax.jit(lambda _, *pair: kg.ops.eip_scores(*pair), donate_argnums=0, keep_unused=True)
    scores = [kg.ops.eip_scores(*given)]
    theirs = steady_seconds(lambda: scores.append(matmul(scores.pop(), *given)) or scores)
    yield Row("top 10 of 100,000 for 1,024 queries", ours, "the bare matmul", theirs)


ROWS = {
    "interests": interest_epoch,
    "convolution": convolutions,
    "ranking": ranking,
    "top_k": top_k,
}


def main(_: list[str]) -> None:
    names, points = _ROWS.value or [*ROWS, *races.RACES], {}
    for row in (row for name in names if name in ROWS for row in ROWS[name]()):
        tell(row)
    if raced := [name for name in names if name not in ROWS]:
        with tempfile.TemporaryDirectory() as caches:
            print(f"the demo, on a new installation: {races.demo_seconds(Path(caches)):.1f} s")
            points = {name: race(name, Path(caches)) for name in raced}
    if _PLOT.value:
        plot.draw(points, Path(_PLOT.value))


if __name__ == "__main__":
    app.run(main)
