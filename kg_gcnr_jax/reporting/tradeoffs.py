"""What `diversity` and `novelty` cost in accuracy, and what they buy, on held-out rows."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.evaluation.held_out import HeldOut
from kg_gcnr_jax.evaluation.results import NO_ITEM, Lists
from kg_gcnr_jax.graph.likeness import Likeness
from kg_gcnr_jax.ranking.lists import open_scores
from kg_gcnr_jax.ranking.ranker import Scored
from kg_gcnr_jax.ranking.shaping import Shape, shaped_list

SETTINGS = (0.0, 0.25, 0.5, 0.75, 1.0)
MOST_USERS = 256


class Tradeoff(NamedTuple):
    """A value for each of `SETTINGS`."""

    ndcg: list[float]
    effect: list[float]
    effect_name: str


def tradeoffs(held: HeldOut, k: int) -> dict[str, Tradeoff]:
    """By the name of the setting, for an even sample of the users."""
    view = held.ranker.view
    asked = AnswerSets.of(held.true[view.dataset.is_target(held.true)], view.dataset)
    asked = asked[np.arange(0, len(asked), -(-len(asked) // MOST_USERS))]
    likeness, counts = Likeness(view.graph, view.dataset), view.graph.counts(asked.relations[0])
    shapes = [Shape(diversity=one) for one in SETTINGS] + [Shape(novelty=one) for one in SETTINGS]
    diverse, novel = np.split(_lists(held, asked, shapes, k, likeness), 2)
    return {
        "diversity": Tradeoff(
            [_ndcg(lists, asked, len(counts)) for lists in diverse],
            [float(np.mean([_mean_likeness(one, likeness) for one in of])) for of in diverse],
            "likeness within a list",
        ),
        "novelty": Tradeoff(
            [_ndcg(lists, asked, len(counts)) for lists in novel],
            [
                float(counts[of[of != NO_ITEM]].sum() / max(np.sum(of != NO_ITEM), 1))
                for of in novel
            ],
            "likes of a listed item",
        ),
    }


def _lists(
    held: HeldOut, asked: AnswerSets, shapes: list[Shape], k: int, likeness: Likeness
) -> np.ndarray:
    """[shape, user, place]"""

    def pick(scored: Scored) -> np.ndarray:
        lists = np.full((len(shapes), len(scored.rows), k), NO_ITEM)
        for row, scores in enumerate(open_scores(scored)):
            for shape, places in zip(shapes, lists[:, row], strict=True):
                items, _ = shaped_list(scores, scored.batch.counts[row], k, shape, likeness)
                places[: len(items)] = items
        return lists

    return np.concatenate([*held.ranker.map(pick, asked.heads, asked.relations)], axis=1)


def _ndcg(lists: np.ndarray, asked: AnswerSets, catalogue: int) -> float:
    wanted = np.split(asked.answers, asked.offsets[1:-1])
    hits, k = np.stack(list(map(np.isin, lists, wanted))), lists.shape[1]
    return Lists(lists, hits, asked.sizes, catalogue).metrics(k)[f"ndcg@{k}"]


def _mean_likeness(items: np.ndarray, likeness: Likeness) -> float:
    items = items[items != NO_ITEM]
    pairs = likeness.between(items, items)[np.triu_indices(len(items), 1)]
    return float(pairs.mean()) if len(pairs) else 0.0
