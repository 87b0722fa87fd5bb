"""The content score's evidence: how like each candidate is to what a head has, or would like."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.content import Matrix
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.findings import Standing, Standings
from kg_gcnr_jax.sampling.peers import PeerWalk
from kg_gcnr_jax.sampling.spreading import Weighted, over_edges, to_alike

# What a candidate can be like. The mix weighs each of these for each source.
HISTORY = "history"  # The head's known answers.
TASTE = "taste"  # When recommending: what people with a like history have.
HEAD = "head"  # When completing: the head itself.
# And three that are no likeness to the question.
PEERS = "peers"  # When completing: the candidate answers heads that are like this one.
CROWD = "crowd"  # When recommending: it is like many items that anyone has, so each says less.
LIKED = "liked"  # When recommending: the usual number of likes of the items that it is like.

MOST_HISTORY, MOST_PEERS, MOST_TASTE, MOST_REACHED = 128, 256, 300, 4096
WIDEST = 96  # Edges that are followed from a peer.
FAINT_SHARE = 2e-4  # Of a candidate's usual sum of squared cosines. Less likeness counts little.
FAINT_PEERS = 0.05  # The same for `PEERS`, as a sum of squared cosines.

Link = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class ContentIndex:
    """The tables of a dataset, and what is counted from them on one graph."""

    tables: Mapping[str, Matrix]
    dataset: Dataset
    faint: Mapping[str, float]  # By source: the unit of its evidence.
    standing: Mapping[str, Standing]  # The evidence that no question changes.
    rarities: np.ndarray  # [candidate]: one over the root of its likes.

    @classmethod
    def on(cls, graph: Graph, dataset: Dataset) -> Self:
        tables, faint, standing = _visible_tables(graph, dataset), {}, {}
        likes = graph.counts(dataset.task.target)[: dataset.num_candidates]
        for source, table in tables.items():
            squares = Matrix((table.data**2, table.indices, table.indptr), shape=table.shape)
            faint[source] = FAINT_SHARE * float(squares.data.sum()) / len(likes) + 1e-9
            if not dataset.task.both_ends:
                crowd = np.minimum(likes, 1) @ squares
                usual = crowd.mean() + np.float32(1e-9)
                standing[f"{source} {CROWD}"] = Standing(crowd / usual)
                standing[f"{source} {LIKED}"] = Standing(likes @ squares / (crowd + usual / 10))
        return cls(tables, dataset, faint, standing, np.maximum(likes, 1) ** -0.5)

    def without(self, links: Iterable[Link]) -> Self:
        """As if these pairs of candidates had nothing in common."""
        tables = {}
        for source, table in self.tables.items():
            cosines = table.data.copy()
            for first, second in (way for link in links for way in (link, link[::-1])):
                row = slice(*table.indptr[first : first + 2])
                cosines[row][table.indices[row] == second] = 0
            tables[source] = Matrix((cosines, table.indices, table.indptr), shape=table.shape)
        return dataclasses.replace(self, tables=tables)


def _visible_tables(graph: Graph, dataset: Dataset) -> Mapping[str, Matrix]:
    """Nothing is like an unlisted candidate, until the graph has the row that brought it."""
    content = dataset.content
    if content.unlisted is None:
        return content.likeness
    is_unseen = content.unlisted & (graph.degrees[: dataset.num_candidates] == 0)
    if not is_unseen.any():
        return content.likeness
    seen = scipy.sparse.diags_array((~is_unseen).astype(np.float32), format="csr")
    return {source: table @ seen for source, table in content.likeness.items()}


@dataclasses.dataclass(frozen=True)
class ContentQuestions:
    """A batch of questions, asked of the content alone."""

    index: ContentIndex
    walk: PeerWalk

    @functools.cached_property
    def evidence(self) -> dict[str, Weighted | Standings]:
        """By source and likeness, such as `words history`; 1 is faint."""
        dataset, heads = self.index.dataset, self.walk.heads
        found: dict[str, Weighted | Standings] = {
            name: Standings([values] * len(heads)) for name, values in self.index.standing.items()
        }
        for source, table in self.index.tables.items():
            reached = {HISTORY: self._like_history[source]}
            if dataset.task.both_ends:
                reached[HEAD] = to_alike(table, Weighted.of(heads))
                found[f"{source} {PEERS}"] = self._answers_of(reached[HEAD])
            else:
                reached[TASTE] = to_alike(table, self.taste)
            unit = 1 / self.index.faint[source]
            found |= {f"{source} {to}": one.times(unit) for to, one in reached.items()}
        return found

    def without(self, links: Iterable[Link]) -> "ContentQuestions":
        """As if these pairs of candidates had nothing in common."""
        return ContentQuestions(self.index.without(links), self.walk)

    def nominees(self, among: np.ndarray | None, most: int) -> np.ndarray:
        """[query, place]: from each source in turn, those most like the history; -1 for none."""
        chosen, each = [], max(most // len(self._like_history), 1)
        for alike in self._like_history.values():
            alike = (alike if among is None else alike.times(among[alike.nodes])).heaviest(each)
            chosen.append(np.where(alike.weights > 0, alike.nodes, np.int32(-1)))
        return np.hstack(chosen)

    @functools.cached_property
    def history(self) -> Weighted:
        return self.walk.history.heaviest(MOST_HISTORY).as_shares()

    @functools.cached_property
    def taste(self) -> Weighted:
        """All the items of the people who share the history."""
        walk, rarities = self.walk, self.index.rarities
        # The head is its own nearest peer, even if it is new, and no item leads back to it.
        own = (walk.history.weights * rarities.take(walk.history.nodes, mode="clip")).sum(1)
        peers = walk.peers.beside(Weighted.of(walk.heads).times(own[:, None]))
        items = over_edges(walk.graph, peers, walk.heads, walk.relations, WIDEST, MOST_REACHED)
        return items.times(rarities.take(items.nodes, mode="clip")).heaviest(MOST_TASTE).as_shares()

    def _answers_of(self, peers: Weighted) -> Weighted:
        asked = (peers.heaviest(MOST_PEERS), self.walk.heads, self.walk.relations)
        return over_edges(self.walk.graph, *asked, WIDEST, MOST_REACHED).times(1 / FAINT_PEERS)

    @functools.cached_property
    def _like_history(self) -> dict[str, Weighted]:
        return {name: to_alike(table, self.history) for name, table in self.index.tables.items()}
