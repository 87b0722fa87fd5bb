"""What an evaluation compares. Each method gives a batch's [query, candidate] scores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kg_gcnr_jax.evaluation import baselines
from kg_gcnr_jax.evaluation.content import tuned_content
from kg_gcnr_jax.ranking.ranker import Ranker, Scored

MODEL, PREDICTIONS, DEGREE, CONTENT = "model", "predictions", "degree", "content"
SCORES = ("embedding", "paths")

Method = Callable[[Scored], np.ndarray]  # A score of -inf means that the candidate is not listed.


def model(scored: Scored) -> np.ndarray:
    return scored.scores


def embedding(scored: Scored) -> np.ndarray:
    return np.asarray(scored.evidence["embedding"])[:, : scored.scores.shape[1]]


def paths(scored: Scored) -> np.ndarray:
    return np.asarray(scored.evidence["paths"])[:, : scored.scores.shape[1]]


def popularity(scored: Scored) -> np.ndarray:
    return scored.batch.counts


def earlier(scored: Scored) -> np.ndarray:
    """The head's own answers, by how often and how lately; then the common ones."""
    return _own_then_popular(scored.batch.owned, scored)


def _own_then_popular(own: np.ndarray, scored: Scored) -> np.ndarray:
    return np.where(own > 0, own, -1 / (1 + scored.batch.counts))


def to_compare(ranker: Ranker) -> tuple[dict[str, Method], dict[str, Any]]:
    """The model, its two scores apart and the baselines; and what there is to tell of those."""
    view, methods = ranker.view, dict[str, Method]({MODEL: model})
    if all(part in ranker.params for part in SCORES):
        methods |= {"embedding": embedding, "paths": paths}
    methods["popularity"] = popularity
    if not view.dataset.task.judges_lists:
        degrees = view.graph.degrees[: view.dataset.num_candidates].astype(np.float32)
        methods[DEGREE] = lambda scored: np.tile(degrees, (len(scored.scores), 1))
        return methods | ({"earlier answers": earlier} if view.dataset.task.repeats else {}), {}
    if view.dataset.task.repeats:
        methods["buy again"] = _buy_again(ranker)
        about = {"baseline": f"buy again: half-life {baselines.HALF_LIFE_DAYS} days"}
    else:
        name, settings, score = baselines.tuned(view)
        methods[name], about = _by_user(score), {"baseline": f"{name}: {_spelt(settings)}"}
    if view.dataset.content.likeness:
        settings, score = tuned_content(view)
        methods[CONTENT], about["content_baseline"] = _by_user(score), _spelt(settings)
    return methods, about


def _by_user(score: baselines.Scores) -> Method:
    return lambda scored: score(scored.batch.queries.heads)


def _spelt(settings: baselines.Settings) -> str:
    return ", ".join(f"{key} {value:g}" for key, value in settings.items())


def _buy_again(ranker: Ranker) -> Method:
    weights = baselines.bought_again(ranker.view)
    return lambda scored: _own_then_popular(weights[scored.batch.queries.heads].toarray(), scored)
