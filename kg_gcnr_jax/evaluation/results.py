"""What a method answered to held-out questions, kept small, and the metrics that follow."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import scipy.special

from kg_gcnr_jax import ops
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.ranking.ranker import Scored, best

NO_ITEM = -1
HITS_AT = (1, 3, 10)

_ndcg = jax.jit(ops.ndcg_at_k, static_argnames="k")


@dataclasses.dataclass(frozen=True)
class Lists:
    """Each user's best items."""

    items: np.ndarray  # [user, place]; NO_ITEM pads a list that runs out.
    hits: np.ndarray  # [user, place]
    wanted: np.ndarray  # [user]: the number of held-out likes, within reach or not.
    catalogue: int

    @classmethod
    def of(cls, scored: Scored, asked: AnswerSets, depth: int, catalogue: int) -> Self:
        """The lists of one batch, and of the questions that it `asked`."""
        items, scores = best(scored, depth)
        items = np.where(scores > -np.inf, items, NO_ITEM).astype(np.int32)
        listed = np.arange(len(asked))[:, None] << 32 | items.astype(np.uint32)
        hits = np.isin(listed, asked.owners << 32 | asked.answers)
        return cls(items, hits, asked.sizes, catalogue)

    @classmethod
    def joined(cls, batches: Sequence["Lists"]) -> Self:
        columns = zip(*((part.items, part.hits, part.wanted) for part in batches), strict=True)
        items, hits, wanted = map(np.concatenate, columns)
        return cls(items, hits, wanted, batches[0].catalogue)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.items[rows], self.hits[rows], self.wanted[rows], self.catalogue)

    def counted(self, k: int) -> dict[str, np.ndarray]:
        """Each user's Eq. 11 to 13, from counts, since a like may be of an item with no score."""
        hits = self.hits[:, :k].sum(1)
        return {
            "recall": hits / self.wanted,
            "precision": hits / k,
            "f1": 2 * hits / (k + self.wanted),
        }

    def ndcg(self, k: int) -> np.ndarray:
        k = min(k, max(self.hits.shape[1], int(self.wanted.max())))  # No later place matters.
        hits = np.pad(self.hits[:, :k], ((0, 0), (0, max(k - self.hits.shape[1], 0))))
        # The missed likes go after the list, where they count in the best order alone.
        labels = np.hstack([hits, np.arange(k) < (self.wanted - hits.sum(1))[:, None]])
        scores = np.broadcast_to(-np.arange(2 * k, dtype=np.float32), labels.shape)
        return np.asarray(_ndcg(scores, labels, k=k), float)

    def values(self, k: int) -> dict[str, np.ndarray]:
        """Each user's figure for each metric."""
        return {
            f"{name}@{k}": of for name, of in (self.counted(k) | {"ndcg": self.ndcg(k)}).items()
        }

    def metrics(self, k: int) -> dict[str, float]:
        shown = np.setdiff1d(self.items[:, :k], [NO_ITEM])
        return means(self.values(k)) | {f"coverage@{k}": len(shown) / self.catalogue}


@dataclasses.dataclass(frozen=True)
class Ranks:
    """The filtered rank of each answer; infinite for one that cannot be given."""

    ranks: np.ndarray
    has_list: np.ndarray  # Whether the method gave any answer to the question.

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.ranks[rows], self.has_list[rows])

    def counted(self, k: int) -> dict[str, np.ndarray]:
        return {"hits": (self.ranks <= k).astype(float)}

    def values(self, k: int) -> dict[str, np.ndarray]:
        """Each answer's figure for each metric."""
        hits = {f"hits@{at}": self.counted(at)["hits"] for at in sorted({*HITS_AT, k})}
        return {"mrr": 1 / self.ranks.astype(float), **hits}

    def metrics(self, k: int) -> dict[str, float]:
        return means(self.values(k))


def means(values: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {name: float(of.mean()) for name, of in values.items()}


def curves(result: Lists | Ranks, depth: int) -> dict[str, list[float]]:
    """Each counted metric at k = 1, 2 and so on."""
    points = [means(result.counted(k)) for k in range(1, depth + 1)]
    return {name: [point[name] for point in points] for name in points[0]}


def interval(values: np.ndarray, questions: np.ndarray, least: float = 0.0) -> tuple[float, float]:
    """The 95% interval of a mean from `least` to 1. The rows of one question count as one draw.

    >>> np.round(interval(np.tile([0.0, 1.0], 50), np.arange(100)), 2).tolist()
    [0.4, 0.6]
    """
    mean, count = values.mean(), len(np.unique(questions))
    if count < 2:
        return least, 1.0
    variance = (np.bincount(questions, values - mean) ** 2).sum() * count / (count - 1)
    reach = scipy.special.stdtrit(count - 1, 0.975) * np.sqrt(variance) / len(values)
    return float(max(mean - reach, least)), float(min(mean + reach, 1))


class Pairs(NamedTuple):
    """Calibrated probabilities of true and false pairs."""

    probabilities: Any
    labels: Any

    def metrics(self) -> dict[str, float]:
        if self.labels.all():
            return {}
        return {"auc": float(jax.jit(ops.auc)(*self)), "accuracy": float(ops.accuracy(*self))}
