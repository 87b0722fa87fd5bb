"""The one ranking routine: questions in, scores out, a fixed-size batch at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax.compiling import jit, require_unforked
from kg_gcnr_jax.graph.device import capacity
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.networks.mix import Evidence
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Batch, Queries
from kg_gcnr_jax.ranking.layout import Layout, is_table
from kg_gcnr_jax.ranking.vectors import NodeVectors, encode, padded_scorer, vector_from_edges
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.batches import BatchBuilder
from kg_gcnr_jax.threads import map_ahead, num_workers

Result = TypeVar("Result")
BATCH_SIZE = 32
SMALL_BATCH = 4  # For fewer questions than fill a batch, such as a server's waiting requests.
FEW = 2  # Up to this many questions are asked one by one, with no padding.

_path_logits = jit(0, one_core=True)(Scorer.path_logits)
_evidence = jit(0, one_core=True)(Scorer.evidence)
_log_probabilities = jit(0, one_core=True)(Scorer.log_probabilities)


@jit(0, one_core=True)
def _embedding_scores(
    scorer: Scorer,
    params: Params,
    nodes: Array,
    candidates: Array,
    head: Array | None,
    batch: Batch,
) -> Array:
    heads = nodes[batch.queries.heads] if head is None else head
    return scorer.embedding_scores(params, heads, nodes, candidates, batch)


class Scored(NamedTuple):
    """One batch of a longer list of questions."""

    rows: np.ndarray  # The batch's places in that list; arrays may be padded beyond them.
    batch: Batch
    evidence: Evidence  # On the device, and padded beyond the last candidate too.
    scores: np.ndarray  # [query, candidate]: log probabilities.
    allowed: np.ndarray  # [query, candidate]: who may be given as an answer.


class EditedGraph(NamedTuple):
    """A graph in which one head has other edges than in the view: a new user, or a what-if."""

    graph: Graph
    head: int
    pinned: tuple[int, ...] = ()  # Nodes that pruning must keep.
    unlike: tuple[tuple[int, int], ...] = ()  # Pairs of candidates whose likeness is taken out.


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
                request = Request(heads[padded], relations[padded], among, edit, wish)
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
            self.view.builder, graph=edit.graph, pinned=edit.pinned, unlike=edit.unlike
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
        return np.asarray(
            _ask(self._padded, self._placed["embedding"], self.vectors.nodes, queries)
        )

    def _score(self, rows: np.ndarray, request: Request, device: Any) -> Scored:
        (heads, relations, among, edit, wish), scorer, params = request, self._padded, self._placed
        weighs_content = any(self.params["mix"].get("if_new", {}).values())
        batch = self.builder(edit)(heads, relations, among, "paths" in params, weighs_content)
        wide = _widened(batch, self._num_columns)
        bare, embedding_scores, path_logits = wide._replace(subgraphs=None), None, None
        if "embedding" in params:
            vectors = (*self._vectors_on(device), self._own_vectors(heads, edit))
            embedding_scores = _embedding_scores(scorer, params["embedding"], *vectors, bare)
        if "paths" in params:
            path_logits = _path_logits(scorer, params["paths"], batch.subgraphs)
        evidence = _evidence(scorer, embedding_scores, path_logits, wide)
        scores = np.asarray(_log_probabilities(scorer, params["mix"], evidence, bare))
        allowed = ~batch.known if among is None else ~batch.known & among
        if self.view.dataset.rules.entities_by_kind:
            allowed &= self.view.kinds_taken(relations)
        self.view.closed.mask_answers(allowed, heads, relations)
        scores = scores[:, : allowed.shape[1]]
        scores = scores if wish is None else _wished(scores, wish, batch.known)
        return Scored(rows, batch, evidence, scores, allowed)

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
        _ = "embedding" in self.params and self._vectors_on

    @functools.cached_property
    def _padded(self) -> Scorer:
        return padded_scorer(self.scorer)

    @property
    def _num_columns(self) -> int:
        return capacity(self.view.dataset.num_candidates)

    @functools.cached_property
    def _vectors_on(self) -> Callable[[Any], tuple[Array, Array]]:
        """All vectors, and the candidates': to cut those out takes longer than to score them."""
        candidates = np.asarray(self.vectors.nodes)[: self._num_columns]
        candidates = np.pad(candidates, ((0, self._num_columns - len(candidates)), (0, 0)))
        return functools.cache(functools.partial(jax.device_put, (self.vectors.nodes, candidates)))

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


@jit(0)
def _ask(scorer: Scorer, params: Params, nodes: Array, queries: Queries) -> Array:
    return scorer.embed(params, "ask", nodes[queries.heads], nodes, queries)
