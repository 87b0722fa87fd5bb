"""Questions that are asked in words."""

import numpy as np

from kg_gcnr_jax.content.searching import text_matches
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.ranking.lists import Listed
from kg_gcnr_jax.ranking.ranker import Request, Wish

# A match that is half as good needs 2 to this power times the probability, to rank as high.
TEXT_POWER = 6.0


def with_text(request: Request, dataset: Dataset, text: str, notes: list[str]) -> Request:
    """Only candidates that match the text may answer, and a closer match makes one likelier."""
    matches = _matches(dataset, text, request.among, notes)
    wish = Wish(text, TEXT_POWER * np.log(np.maximum(matches, np.float32(1e-6))))
    return request._replace(among=matches > 0, wish=wish)


def similar_to_text(
    dataset: Dataset, text: str, k: int, among: np.ndarray | None, notes: list[str]
) -> Listed:
    """The `k` candidates that match a text best, whoever likes them. A score is a cosine."""
    matches = _matches(dataset, text, among, notes)
    found = np.flatnonzero(matches)
    best = found[np.argsort(-matches[found], kind="stable")[:k]]
    return Listed(np.zeros(len(best), int), best, np.arange(1, len(best) + 1), matches[best])


def _matches(dataset: Dataset, text: str, among: np.ndarray | None, notes: list[str]) -> np.ndarray:
    matches = text_matches(dataset, text, among)
    if not matches.any():
        notes.append(f"No candidate matches the text {text[:50]!r}. Try other words.")
    return matches
