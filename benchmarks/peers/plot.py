"""One plot of accuracy against time, with a panel for each race."""

from pathlib import Path

from matplotlib.figure import Figure
from peers.races import OURS, RACES, Point

COLUMNS = 3


def front(points: list[Point]) -> list[Point]:
    """Those that no sooner point beats."""
    kept = []
    for point in sorted(points, key=lambda point: point.seconds):
        if not kept or point.figure > kept[-1].figure:
            kept.append(point)
    return kept


def verdict(points: list[Point]) -> str:
    """A peer wins where none of our models is both as soon and as accurate."""
    best = front(points)
    ours = [point for point in best if point.tool == OURS]
    sooner = dict.fromkeys(one.tool for one in points if not ours or one.seconds < ours[0].seconds)
    later = dict.fromkeys(one.tool for one in best if one.tool not in (OURS, *sooner))
    wins = {"sooner": sooner, "more accurate at some time": later}
    told = [f"{how}: {', '.join(tools)}" for how, tools in wins.items() if tools]
    return "; ".join(told) or "no peer wins"


def draw(races: dict[str, list[Point]], path: Path) -> None:
    rows = -(-len(races) // COLUMNS)
    figure = Figure(figsize=(4.2 * COLUMNS, 3.4 * rows), layout="constrained")
    tools = dict.fromkeys([OURS, *(point.tool for points in races.values() for point in points)])
    colours = {tool: f"C{place}" for place, tool in enumerate(tools)}
    for place, (name, points) in enumerate(races.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, place, xscale="log", xlabel="seconds")
        for tool in tools:
            if own := front([point for point in points if point.tool == tool]):
                style = {"color": colours[tool], "linewidth": 2.5 if tool == OURS else 1}
                line = ([point.seconds for point in own], [point.figure for point in own])
                axes.plot(*line, "o-", markersize=4, label=tool, **style)
        axes.set(title=f"{name}\n{verdict(points)}", ylabel=f"validation {RACES[name].metric}")
        axes.legend(fontsize="small", ncols=2)
        axes.minorticks_off()
        axes.set_xlim(0.3, 2000)
    figure.savefig(path, dpi=80)
