"""The content baseline: TF-IDF cosines with the user's likes, raised to a power and summed."""

import dataclasses

import numpy as np

from kg_gcnr_jax.evaluation.baselines import (
    TIME_GRID,
    Grid,
    Scores,
    Settings,
    best_settings,
    likes_of,
)
from kg_gcnr_jax.ranking.view import View

POWERS = (2, 0.5, 1, 3, 4)
SOURCE_WEIGHTS = (1, 0, 0.03, 0.1, 0.3, 3)
DISCOUNTS = (0, 0.25, 0.5, 0.75, 1)


@dataclasses.dataclass(frozen=True)
class ByContent:
    """It sees the user's own likes, and nobody else's."""

    view: View

    def scorer(self, settings: Settings) -> Scores:
        tables = self.view.builder.cache.content.tables
        histories = likes_of(self.view, settings.get("fading", 0))
        first, *others = (settings[n] * of.power(settings["power"]) for n, of in tables.items())
        likeness = sum(others, first)
        weights = (likeness.sum(0) + 1e-9) ** -settings["discount"]
        return lambda users: ((histories[users] @ likeness).toarray() * weights).astype(np.float32)


def tuned_content(view: View) -> tuple[Settings, Scores]:
    """The settings that do best on the valid part, and their scorer for `view`."""
    dataset, sources = view.dataset, view.dataset.content.likeness
    grid: Grid = {"power": POWERS, "discount": DISCOUNTS}
    grid |= dict.fromkeys(sources, SOURCE_WEIGHTS if len(sources) > 1 else (1,))
    grid |= {"fading": TIME_GRID["fading"]} if dataset.task.timed else {}
    for_valid = View.of(dataset, view.statistics, view.config, "valid")
    # Where only new items are wanted, it is tuned to tell those apart.
    is_new = for_valid.graph.counts(dataset.task.target)[: dataset.num_candidates] == 0
    among = is_new if is_new[dataset.valid.tails].all() else None
    settings = best_settings(for_valid, ByContent(for_valid).scorer, grid, among)
    return settings, ByContent(view).scorer(settings)
