"""Charts as SVG to place inside a page. They are drawn without pyplot, so need no display."""

import functools
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kg_gcnr_jax.evaluation.results import LabelledPairs

BLUE, GREY, AMBER, INK = "#2457c5", "#98a1b0", "#d9822b", "#4a5363"
ROC_POINTS = 200
_STYLE: Any = {
    "svg.fonttype": "none",  # Text stays text, in the reader's fonts.
    "svg.hashsalt": "kg-gcnr",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "grid.color": "#e9ecf1",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


def chart(draw: Callable[..., None]) -> Callable[..., Markup]:
    """Turns a function that draws on axes into one that returns the SVG."""

    @functools.wraps(draw)
    def render(*arguments: Any) -> Markup:
        with matplotlib.style.context(["default", _STYLE]), io.StringIO() as text:
            figure = Figure(figsize=(3.6, 2.7), layout="constrained")
            draw(figure.subplots(), *arguments)
            figure.legend(loc="outside upper center", ncols=3, handlelength=1.2, columnspacing=1.2)
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(text, format="svg", metadata=blank)
            # Matplotlib escapes all text.
            return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    return render


def colour(method: str) -> str:
    return {"model": BLUE, "popularity": GREY}.get(method, AMBER)


@chart
def against_k(axes: Axes, curves: Mapping[str, Sequence[float]]) -> None:
    """Each method's values for k = 1, 2 and so on."""
    for place, (method, values) in enumerate(curves.items()):
        ks = np.arange(1, len(values) + 1)
        axes.plot(ks, values, color=colour(method), label=method, linewidth=2, zorder=9 - place)
    axes.set(xlabel="k", xlim=(0, None), ylim=(0, None))


@chart
def by_group(
    axes: Axes, groups: Sequence[str], values: Mapping[str, Sequence[float]], label: str
) -> None:
    places, width = np.arange(len(groups)), 0.75 / len(values)
    for place, (method, heights) in enumerate(values.items()):
        shift = (place - (len(values) - 1) / 2) * width
        axes.bar(places + shift, heights, 0.92 * width, color=colour(method), label=method)
    axes.set_xticks(places, groups)
    axes.set(xlabel=label)
    axes.grid(False, axis="x")


@chart
def by_point(axes: Axes, values: Mapping[str, np.ndarray], metric: str) -> None:
    """A sweep's points from the top down, with each seed's value and their mean."""
    axes.figure.set_size_inches(5.5, 1.2 + 0.25 * len(values))  # type: ignore[union-attr]
    runs, places = np.array(list(values.values())), np.arange(len(values))
    axes.plot(runs.ravel(), places.repeat(runs.shape[1]), ".", color=GREY, label="one seed")
    axes.plot(runs.mean(1), places, "o", color=BLUE, label="mean")
    axes.set_yticks(places, list(values))
    axes.set(xlabel=metric, ylim=(len(values) - 0.5, -0.5))


@chart
def points_against_k(axes: Axes, values: Mapping[str, np.ndarray], metric: str) -> None:
    """The mean over the seeds, for each of a sweep's points."""
    axes.figure.set_size_inches(7.5, 3.5 + 0.07 * len(values))  # type: ignore[union-attr]
    for point, runs in values.items():
        axes.plot(np.arange(1, runs.shape[1] + 1), runs.mean(0), label=point)
    axes.set(xlabel="k", ylabel=metric, xlim=(0, None), ylim=(0, None))


@chart
def tradeoff(
    axes: Axes, setting: str, values: Sequence[float], curves: Mapping[str, Sequence[float]]
) -> None:
    """Accuracy against a setting, with the setting's effect on a second scale."""
    right = axes.twinx()
    for scale, shade, label in zip((axes, right), (BLUE, AMBER), curves, strict=True):
        scale.plot(values, curves[label], "o-", color=shade, label=label, markersize=4)
        scale.tick_params(axis="y", labelcolor=shade)
        scale.set(ylim=(0, 1.1 * max(curves[label]) or 1))
    right.grid(False)
    right.spines["right"].set_visible(True)
    axes.set(xlabel=setting, xticks=values)


@chart
def roc(axes: Axes, pairs: LabelledPairs) -> None:
    axes.plot(*roc_points(pairs), color=BLUE, label="model", linewidth=2)
    axes.plot([0, 1], [0, 1], color=GREY, label="chance", linestyle=":")
    axes.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1.02))


def roc_points(pairs: LabelledPairs) -> tuple[np.ndarray, ...]:
    """The false and the true positive rates at a bounded number of thresholds."""
    thresholds = np.quantile(pairs.probabilities, np.linspace(0, 1, ROC_POINTS), method="lower")
    sides = (np.sort(pairs.probabilities[pairs.labels == label]) for label in (False, True))
    return tuple(1 - np.searchsorted(side, [*thresholds, np.inf]) / len(side) for side in sides)


@chart
def learning(axes: Axes, records: Sequence[Mapping[str, Any]], metric: str) -> None:
    """One phase's validation figure, with its loss on a second scale."""
    right = axes.twinx()
    for scale, name, label, shade in ((axes, "valid", metric, BLUE), (right, "loss", "loss", INK)):
        points = [(one["step"], one[name]) for one in records if one.get(name) is not None]
        style = "o-" if name == "valid" else ".--"
        scale.plot(*np.reshape(points, (-1, 2)).T, style, color=shade, label=label, markersize=4)
        scale.tick_params(axis="y", labelcolor=shade, labelsize=8 if points else 0)
    right.grid(False)
    right.spines["right"].set_visible(True)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="step")
