"""The one ranking routine: questions in, scores out, a fixed-size batch at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from kg_gcnr_jax.compiling import jit, require_unforked
from kg_gcnr_jax.graph.device import capacity
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.networks.mix import Evidence
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Batch
from kg_gcnr_jax.ranking.layout import Layout, is_table
from kg_gcnr_jax.ranking.matching import Catalogue, Matching, ask
from kg_gcnr_jax.ranking.shortlists import LISTED_WHOLE, Shortlisting, shortlist
from kg_gcnr_jax.ranking.vectors import NodeVectors, encode, padded_scorer, vector_from_edges
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.batches import BatchBuilder
from kg_gcnr_jax.sampling.content import ContentQuestions
from kg_gcnr_jax.sampling.findings import EVERY_CANDIDATE, Findings, Shortlist
from kg_gcnr_jax.threads import map_ahead, num_workers

Result = TypeVar("Result")
BATCH_SIZE = 32
SMALL_BATCH = 4  # For fewer questions than fill a batch, such as a server's waiting requests.
FEW = 2  # Up to this many questions are asked one by one, with no padding.

_path_logits = jit(0, one_core=True)(Scorer.path_logits)
_evidence = jit(0, one_core=True)(Scorer.evidence)
_log_probabilities = jit(0, one_core=True)(Scorer.log_probabilities)


class Scored(NamedTuple):
    """One batch of a longer list of questions. Its columns are the candidates of `shortlist`."""

    rows: np.ndarray  # The batch's places in that list; arrays may be padded beyond them.
    batch: Batch
    evidence: Evidence  # It may be on the device, and padded beyond the last candidate.
    scores: np.ndarray  # [query, candidate]: log probabilities.
    allowed: np.ndarray  # [query, candidate]: who may be given as an answer.
    shortlist: Shortlist = EVERY_CANDIDATE


class EditedGraph(NamedTuple):
    """A graph in which one head has other edges than in the view: a new user, or a what-if."""

    graph: Graph
    head: int
    pinned: tuple[int, ...] = ()  # Nodes that pruning must keep.
    held_content: ContentQuestions | None = None  # To use in place of this graph's own.


class Wish(NamedTuple):
    """A text that the answers should match."""

    text: str
    log_odds: np.ndarray  # [candidate]: added to the scores, before they are normalised.


class Request(NamedTuple):
    """The arguments of `Ranker.map`."""

    heads: np.ndarray
    relations: np.ndarray
    among: np.ndarray | None = None
    edit: EditedGraph | None = None
    wish: Wish | None = None
    shortlisting: Shortlisting | None = None


@dataclasses.dataclass(frozen=True)
class Ranker:
    """Its programs are compiled for sizes at their `capacity`, and so outlast most updates."""

    scorer: Scorer
    params: Params  # A score whose parameters are left out takes no part.
    learned: np.ndarray
    view: View
    layout: Layout
    changed: frozenset[int] = frozenset()  # Nodes whose edges are newer than `vectors`.

    def map(
        self,
        function: Callable[[Scored], Result],
        heads: np.ndarray,
        relations: np.ndarray,
        among: np.ndarray | None = None,
        edit: EditedGraph | None = None,
        wish: Wish | None = None,
        shortlisting: Shortlisting | None = None,
    ) -> Iterator[Result]:
        """`function` of each scored batch, in order. `among` [candidate] narrows the answers.

        This host's devices take the batches in turn.
        """
        require_unforked()
        size = SMALL_BATCH if len(heads) < BATCH_SIZE else BATCH_SIZE
        size = 1 if len(heads) <= FEW or edit else size
        chunks = [np.arange(at, min(at + size, len(heads))) for at in range(0, len(heads), size)]
        devices = [None, *jax.local_devices()[1:]]  # The default one needs no second compile.
        self.build_shared_parts()

        def run(rows: np.ndarray) -> Result:
            padded, device = np.resize(rows, size), devices[rows[0] // size % len(devices)]
            with jax.default_device(device):
                own = shortlisting and shortlisting.of_rows(padded)
                request = Request(heads[padded], relations[padded], among, edit, wish, own)
                return function(self._score(rows, request, device))

        workers = max(num_workers(), len(devices))
        return map(run, chunks) if len(chunks) == 1 else map_ahead(run, chunks, workers)

    @functools.cached_property
    def vectors(self) -> NodeVectors:
        assert self._padded.embedding is not None
        params = self._placed["embedding"]
        spare_rows = self._padded.embedding.num_rows - len(self.params["embedding"]["table"])
        table = np.pad(self.params["embedding"]["table"], ((0, spare_rows), (0, 0)))
        return encode(self._padded, params | {"table": table}, self.learned, self.view, self.layout)

    def builder(self, edit: EditedGraph | None) -> BatchBuilder:
        if edit is None:
            return self.view.builder
        return dataclasses.replace(
            self.view.builder, graph=edit.graph, pinned=edit.pinned, held_content=edit.held_content
        )

    def head_vector(self, edit: EditedGraph) -> np.ndarray | None:
        """[1, dim]: the vector of an edited head, or None if it has a row of its own."""
        if self.learned[edit.head]:
            return None
        model = (self._padded, self._placed["embedding"], self.vectors, self.learned)
        return vector_from_edges(*model, edit.graph, edit.head)[None]

    def query_vectors(self, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """[query, dim]: the inner product of one with a candidate's vector is its score."""
        queries = self.view.builder.queries(heads, relations)
        model = (self._padded, self._placed["embedding"], self.vectors.nodes)
        return np.asarray(ask(*model, None, queries))

    def _score(self, rows: np.ndarray, request: Request, device: Any) -> Scored:
        heads, relations, among, edit, wish, shortlisting = request
        found = self.builder(edit).findings(heads, relations, self._weighed_scores, among)
        path_logits = found.subgraphs and _path_logits(
            self._padded, self._placed["paths"], found.subgraphs
        )
        matching = self._matching(found, edit, device) if "embedding" in self.params else None
        is_small, listed = found.known.shape[1] <= LISTED_WHOLE, EVERY_CANDIDATE
        if shortlisting and not is_small:
            listed = shortlisting.fixed or shortlist(found, matching, shortlisting)
        batch = found.batch(listed)
        if shortlisting or is_small:
            evidence, scores = self._mix_on_host(batch, matching, path_logits, listed)
        else:
            evidence, scores = self._mix_on_device(batch, matching, path_logits)
        scores = scores if wish is None else _wished(scores, wish, batch.known)
        return Scored(rows, batch, evidence, scores, self._allowed(found, among, listed), listed)

    def _matching(self, found: Findings, edit: EditedGraph | None, device: Any) -> Matching:
        model, catalogue = (self._padded, self._placed["embedding"]), self._catalogue_on(device)
        own = self._own_vectors(found.queries.heads, edit)
        asking = ask(*model, catalogue.nodes, own, found.queries)
        return Matching(*model, catalogue, asking, found.queries, found.known)

    def _mix_on_host(
        self, batch: Batch, matching: Matching | None, path_logits: Any, listed: Shortlist
    ) -> tuple[Evidence, np.ndarray]:
        scores: Any = matching and matching.at(listed.columns)
        evidence = self.scorer.evidence(scores, jax.device_get(path_logits), batch, np)
        mixed: Any = self.scorer.log_probabilities(self.params["mix"], evidence, batch, np)
        return evidence, mixed

    def _mix_on_device(
        self, batch: Batch, matching: Matching | None, path_logits: Any
    ) -> tuple[Evidence, np.ndarray]:
        size, scorer = batch.known.shape[1], self._padded
        wide = _widened(batch, capacity(size))
        evidence = _evidence(scorer, matching and matching.everywhere(), path_logits, wide)
        bare = wide._replace(subgraphs=None)
        scores = _log_probabilities(scorer, self._placed["mix"], evidence, bare)
        return evidence, np.asarray(scores)[:, :size]

    def _allowed(self, found: Findings, among: np.ndarray | None, listed: Shortlist) -> np.ndarray:
        heads, relations = found.queries.heads, found.queries.relations
        allowed = ~found.known if among is None else ~found.known & among
        if self.view.dataset.rules.entities_by_kind:
            allowed &= self.view.kinds_taken(relations)
        self.view.closed.mask_answers(allowed, heads, relations)
        return (
            allowed if listed.stands_for is None else listed.of(allowed) & (listed.stands_for > 0)
        )

    @functools.cached_property
    def _weighed_scores(self) -> list[str]:
        """During training the mix weighs neither the walk nor the content, so they are spared."""
        mix = self.params["mix"]
        is_weighed = {
            "paths": "paths" in self.params,
            "content": any(mix.get("if_new", {}).values()),
            "walk": bool(mix["weights"].get("walk")),
        }
        return [score for score, weighed in is_weighed.items() if weighed]

    def _own_vectors(self, heads: np.ndarray, edit: EditedGraph | None) -> np.ndarray | None:
        """[query, dim]: the heads' vectors, or None if those in `vectors` will do."""
        if edit or self.changed.isdisjoint(heads.tolist()):
            return self.head_vector(edit) if edit else None
        found = np.asarray(self.vectors.nodes)[heads]
        for head in self.changed.intersection(heads[~self.learned[heads]].tolist()):
            found[heads == head] = self.head_vector(EditedGraph(self.view.graph, head))
        return found

    def build_shared_parts(self) -> None:
        """Before the threads race to, or a server's first request waits for them."""
        _ = self.view.builder, self.view.closed, self._placed
        _ = "embedding" in self.params and self._catalogue_on(None)

    @functools.cached_property
    def _padded(self) -> Scorer:
        return padded_scorer(self.scorer)

    @functools.cached_property
    def _catalogue_on(self) -> Callable[[Any], Catalogue]:
        nodes, size = self.vectors.nodes, self.view.dataset.num_candidates
        return functools.cache(
            lambda device: Catalogue(jax.device_put(nodes, device), size, device)
        )

    @functools.cached_property
    def _placed(self) -> Params:
        """Copied to the device once rather than at each call.

        Scoring never reads the table, so one zero stands for it in its padded shape.
        """

        def place(path: Any, leaf: Any) -> Any:
            if is_table(path[1:]):
                return np.broadcast_to(np.float32(0), (capacity(len(leaf)), leaf.shape[1]))
            return jax.device_put(leaf)

        return jax.tree.map_with_path(place, self.params)


def _wished(scores: np.ndarray, wish: Wish, known: np.ndarray) -> np.ndarray:
    scores = scores + wish.log_odds
    return scores - np.logaddexp.reduce(np.where(known, -1e4, scores), 1, keepdims=True)


def _widened(batch: Batch, size: int) -> Batch:
    """With `size` candidates. The further ones count as known, and so take no probability."""

    def widen(name: str, values: np.ndarray) -> np.ndarray:
        wide = np.full((len(values), size), name == "known", values.dtype)
        wide[:, : values.shape[1]] = values
        return wide

    names = (name for name in Batch._fields if name not in ("queries", "subgraphs"))
    return batch._replace(
        **{
            name: jax.tree.map(functools.partial(widen, name), getattr(batch, name))
            for name in names
        }
    )
