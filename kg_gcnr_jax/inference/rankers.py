"""A model's rankers. Each is built when first needed, from as much as is at hand."""

import dataclasses
import functools

import jax
import numpy as np

from kg_gcnr_jax.compiling import require_unforked
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among
from kg_gcnr_jax.dataset.known import KnownRows, known_rows, recent_changes, settled_rows
from kg_gcnr_jax.graph.device import capacity
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.inference.mapped import Mapped
from kg_gcnr_jax.inference.saving import Saved
from kg_gcnr_jax.networks.scorer import Scorer
from kg_gcnr_jax.ranking.folding import folded, with_content_rows
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.ranking.ranker import Ranker
from kg_gcnr_jax.ranking.recent import with_changes
from kg_gcnr_jax.ranking.view import View

LARGE = 200_000  # Training edges, from which on a pass over the graph is worth sparing.


@dataclasses.dataclass(frozen=True, eq=False)
class Rankers:
    model: Saved
    scorer: Scorer
    mapped: Mapped | None = None
    origin: "Rankers | None" = None  # Those of the model that the recent updates started from.

    def on(self, known: KnownRows) -> Ranker:
        return self._folding(self._view(known))

    @functools.cached_property
    def whole(self) -> Ranker:
        """For answers, with every row folded into the parameters and the vectors."""
        if not len(recent_changes(self.model.dataset)):
            return self._folding(self._base)
        known = known_rows(self.model.dataset, "answers")
        return self._folding(self._view(known, base=self._base))

    @functools.cached_property
    def answering(self) -> Ranker:
        """The same on a small graph. On a large one, see `ranking/recent.py`."""
        dataset = self.model.dataset
        changes = recent_changes(dataset)
        if not self._is_large or (len(changes) and dataset.task.both_ends):
            return self.whole
        return with_changes(self._settled, dataset, changes) if len(changes) else self._settled

    @property
    def sizes(self) -> tuple[int, ...]:
        """While these stay the same, an update's answers need no program compiled."""
        return _capacities((self.origin or self).model.dataset)

    def to_map(self) -> Mapped | None:
        """What a saved model holds so as to load quickly. A user's modules may have changed."""
        if not self._is_large or self.model.modules.given():
            return None
        is_outgrown = self.sizes != _capacities(self.model.dataset)
        return Mapped.of((Rankers(self.model, self.scorer) if is_outgrown else self)._settled)

    def after(self, updated: Saved) -> "Rankers | None":
        """Those of an updated model, if its new rows can lie over this one's graph."""
        origin, old, new = self.origin or self, self.model.dataset, updated.dataset
        has_room = new.num_nodes < capacity(origin.model.dataset.num_nodes)
        if not (has_room and _have_one_base(old, new)):
            return None
        rankers = Rankers(updated, self.scorer, origin=origin)
        if "answering" in vars(self) and self._is_large and not new.task.both_ends:
            vars(rankers)["answering"] = with_changes(self.answering, new, _changes(old, new))
        return rankers

    @property
    def _is_large(self) -> bool:
        return len(self.model.dataset.train) >= LARGE

    @functools.cached_property
    def _base(self) -> View:
        """The graph for answers before the recent updates, which lie over it."""
        if self.origin and len(recent_changes(self.model.dataset)):
            return self.origin._base
        graph = self.mapped.graph(self.model.dataset) if self.mapped else None
        return self._view(settled_rows(self.model.dataset), built=graph)

    @functools.cached_property
    def _settled(self) -> Ranker:
        """On `_base`. If it is mapped, it has vectors in place of the rows that they come from."""
        if self.origin:
            return self.origin._settled
        if not (mapped := self.mapped):
            has_recent = len(recent_changes(self.model.dataset))
            return self._folding(self._base) if has_recent else self.whole
        num_nodes = self.model.dataset.num_nodes
        known = KnownRows(Edges.of(), Edges.of(), Edges(*mapped.closed))
        learned = np.pad(mapped.learned, (0, num_nodes + 1 - len(mapped.learned)))
        view = self._view(known, built=mapped.graph(self.model.dataset))
        ranker = Ranker(self.scorer, self.model.trained_params, learned, view, self._layout())
        if mapped.vectors:
            nodes = jax.device_put(mapped.vectors.nodes)
            vars(ranker)["vectors"] = mapped.vectors._replace(nodes=nodes)
        return ranker

    def _view(self, known: KnownRows, base: View | None = None, built: Graph | None = None) -> View:
        return View(
            self.model.dataset, self.model.statistics, self.model.config, known, base, built
        )

    def _folding(self, view: View) -> Ranker:
        model = self.model
        params = folded(
            model.dataset, view.known, model.fold_in, model.trained_params, model.learned
        )
        return Ranker(self.scorer, *with_content_rows(model.dataset, *params), view, self._layout())

    def _layout(self) -> Layout:
        require_unforked()
        return Layout.over(jax.local_devices(), self.model.dataset, self.model.config)


def _capacities(dataset: Dataset) -> tuple[int, ...]:
    return tuple(map(capacity, (dataset.num_candidates, dataset.entities.stop, dataset.num_nodes)))


def _have_one_base(old: Dataset, new: Dataset) -> bool:
    """Whether an update moved no node, and left the settled rows as they were."""
    parts = ("items", "entities", "train", "dislikes_before_recent")
    are_kept = all(getattr(old, part) is getattr(new, part) for part in parts)
    return are_kept and len(old.added) - old.num_recent == len(new.added) - new.num_recent


def _changes(old: Dataset, new: Dataset) -> Edges:
    now, before = new.dislikes, old.dislikes
    return new.added[len(old.added) :] + now[~among(now, before)] + before[~among(before, now)]
