"""What a method answered to held-out questions, kept small, and the metrics that follow."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.ranking.lists import best
from kg_gcnr_jax.ranking.ranker import Scored

NO_ITEM = -1
HITS_AT = (1, 3, 10)

Selection = np.ndarray | slice
ALL_ROWS = slice(None)


@dataclasses.dataclass(frozen=True)
class Lists:
    """Each user's best items."""

    items: np.ndarray  # [user, place]; NO_ITEM pads a list that runs out.
    hits: np.ndarray  # [user, place]
    wanted: np.ndarray  # [user]: the number of held-out likes, within reach or not.
    catalogue: int
    _values: dict[int, dict[str, np.ndarray]] = dataclasses.field(default_factory=dict)  # By k.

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

    def values(self, k: int) -> dict[str, np.ndarray]:
        """Each user's figure for each metric."""
        if k not in self._values:
            found = _list_metrics(*self._cut_to(k), k)
            self._values[k] = {f"{name}@{k}": np.asarray(found[name], float) for name in _AT_K}
        return self._values[k]

    def metrics(self, k: int, rows: Selection = ALL_ROWS) -> dict[str, float]:
        shown = np.setdiff1d(self.items[rows, :k], [NO_ITEM])
        return _means(self.values(k), rows) | {f"coverage@{k}": len(shown) / self.catalogue}

    def curves(self, depth: int) -> dict[str, list[float]]:
        """Eq. 11 to 13 at k = 1, 2 and so on."""
        found = _list_curves(*self._cut_to(depth))
        return {name: np.asarray(found[name]).tolist() for name in ("recall", "precision", "f1")}

    def _cut_to(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """A list that ran out is padded with misses, so that precision divides by k."""
        return np.pad(self.hits[:, :k], ((0, 0), (0, max(k - self.hits.shape[1], 0)))), self.wanted


@dataclasses.dataclass(frozen=True)
class Ranks:
    """The filtered rank of each answer; infinite for one that cannot be given."""

    ranks: np.ndarray
    has_list: np.ndarray  # Whether the method gave any answer to the question.
    _values: dict[int, dict[str, np.ndarray]] = dataclasses.field(default_factory=dict)  # By k.

    def values(self, k: int) -> dict[str, np.ndarray]:
        """Each answer's figure for each metric."""
        if k not in self._values:
            cut_offs = sorted({*HITS_AT, k})
            reciprocal, hits = _rank_metrics(self.ranks, np.array(cut_offs, np.float32))
            named = zip((f"hits@{at}" for at in cut_offs), np.asarray(hits, float), strict=True)
            self._values[k] = {"mrr": np.asarray(reciprocal, float), **dict(named)}
        return self._values[k]

    def metrics(self, k: int, rows: Selection = ALL_ROWS) -> dict[str, float]:
        return _means(self.values(k), rows)

    def curves(self, depth: int) -> dict[str, list[float]]:
        """Hits at k = 1, 2 and so on."""
        _, hits = _rank_metrics(self.ranks, np.arange(1, depth + 1, dtype=np.float32))
        return {"hits": np.asarray(hits, float).mean(1).tolist()}


_AT_K = ("recall", "precision", "f1", "ndcg")


@jit(2)
def _list_metrics(hits: Array, wanted: Array, k: int) -> dict[str, Array]:
    return _at_k(hits, wanted, k, jnp.ones(k, bool))


@jit()
def _list_curves(hits: Array, wanted: Array) -> dict[str, Array]:
    depth = hits.shape[1]

    def means(k: Array) -> dict[str, Array]:
        return jax.tree.map(jnp.mean, _at_k(hits, wanted, depth, jnp.arange(depth) < k))

    return jax.lax.map(means, jnp.arange(1, depth + 1))


def _at_k(hits: Array, wanted: Array, k: int, places: Array) -> dict[str, Array]:
    """The metrics of lists that are in order already, over some of their `places`."""
    scores = jnp.broadcast_to(-jnp.arange(k, dtype=jnp.float32), hits.shape)
    missed = wanted - (hits & places[None]).sum(1)
    return {
        "recall": ops.recall_at_k(scores, hits, k=k, where=places, unscored=missed),
        "precision": ops.precision_at_k(scores, hits, k=k, where=places),
        "f1": ops.f1_at_k(scores, hits, k=k, where=places, unscored=missed),
        "ndcg": ops.ndcg_at_k(scores, hits, k=k, where=places, unscored=missed),
    }


@jit(once=True)
def _rank_metrics(ranks: Array, cut_offs: Array) -> tuple[Array, Array]:
    """[answer] reciprocal ranks, and [cut-off, answer] hits."""
    hits = jax.vmap(lambda k: ops.hits_at_k(ranks[:, None], k))(cut_offs)
    return ops.mean_reciprocal_rank(ranks[:, None]), hits


def _means(values: Mapping[str, np.ndarray], rows: Selection) -> dict[str, float]:
    return {name: float(of[rows].mean()) for name, of in values.items()}


def interval(values: np.ndarray, questions: np.ndarray, least: float = 0.0) -> tuple[float, float]:
    """The 95% interval of a mean from `least` to 1. The rows of one question count as one draw.

    >>> np.round(interval(np.tile([0.0, 1.0], 50), np.arange(100)), 2).tolist()
    [0.4, 0.6]
    """
    import scipy.special

    mean, count = values.mean(), len(np.unique(questions))
    if count < 2:
        return least, 1.0
    variance = (np.bincount(questions, values - mean) ** 2).sum() * count / (count - 1)
    reach = scipy.special.stdtrit(count - 1, 0.975) * np.sqrt(variance) / len(values)
    return float(max(mean - reach, least)), float(min(mean + reach, 1))


class LabelledPairs(NamedTuple):
    """Calibrated probabilities of true and false pairs."""

    probabilities: Any
    labels: Any

    def metrics(self) -> dict[str, float]:
        if self.labels.all():
            return {}
        return {"auc": float(jax.jit(ops.auc)(*self)), "accuracy": float(ops.accuracy(*self))}
