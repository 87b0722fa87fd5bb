"""Questions that are asked in words."""

import numpy as np

from kg_gcnr_jax.content.searching import text_matches
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.ranking.lists import Listed, likest
from kg_gcnr_jax.ranking.ranker import Request, Wish
from kg_gcnr_jax.ranking.shaping import Shape
from kg_gcnr_jax.ranking.view import View

# A match that is half as good needs 2 to this power times the probability, to rank as high.
TEXT_POWER = 6.0


def with_text(request: Request, dataset: Dataset, text: str, notes: list[str]) -> Request:
    """Only candidates that match the text may answer, and a closer match makes one likelier."""
    matches = _matches(dataset, text, request.among, notes)
    wish = Wish(text, TEXT_POWER * np.log(np.maximum(matches, np.float32(1e-6))))
    return request._replace(among=matches > 0, wish=wish)


def similar_to_text(
    view: View, text: str, among: np.ndarray, k: int, shape: Shape, notes: list[str]
) -> Listed:
    """The `k` candidates that match a text best, whoever likes them. A score is a cosine."""
    matches = _matches(view.dataset, text, among, notes)
    scores = np.log(matches, out=np.full(len(matches), -np.inf), where=matches > 0)
    return likest(view, scores, k, shape)


def _matches(dataset: Dataset, text: str, among: np.ndarray | None, notes: list[str]) -> np.ndarray:
    matches = text_matches(dataset, text, among)
    if not matches.any():
        notes.append(f"No candidate matches the text {text[:50]!r}. Try other words.")
    return matches
