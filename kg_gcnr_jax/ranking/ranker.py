"""The one ranking routine: questions in, scores out, a fixed-size batch at a time."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit, require_unforked
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import Graph, graphs_tuple
from kg_gcnr_jax.networks.embedding import resized
from kg_gcnr_jax.networks.mix import Evidence
from kg_gcnr_jax.networks.scorer import Params, Scorer, weighted
from kg_gcnr_jax.ranking.layout import Layout, is_table, to_host
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.batches import Batch, BatchBuilder
from kg_gcnr_jax.threads import map_ahead, num_workers

Result = TypeVar("Result")
BATCH_SIZE = 32
FEW = 3  # Up to this many questions are asked one by one, with no padding.

_encode = jit(0)(Scorer.encode)
_embed = jit(0, 2)(Scorer.embed)
_path_logits = jit(0, one_core=True)(Scorer.path_logits)
_evidence = jit(0, one_core=True)(Scorer.evidence)
_log_probabilities = jit(0, one_core=True)(Scorer.log_probabilities)


@jit(0, 1)
def _encode_split(scorer: Scorer, layout: Layout, *arguments: Any) -> list[Array]:
    """Each layer and then their sum, padded: only an even split can leave a compiled program."""
    layers, nodes = layout.scorer(scorer).encode(*arguments)
    return [resized(part, layout.padded(len(part)), layout.mesh) for part in (*layers, nodes)]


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


@jit()
def _ranks(scores: Array, rivals: Array, owners: Array, answers: Array) -> Array:
    return ops.filtered_rank(scores[owners], answers, where=rivals[owners])


class Scored(NamedTuple):
    """One batch of a longer list of questions."""

    rows: np.ndarray  # The batch's places in that list; arrays may be padded beyond them.
    batch: Batch
    evidence: Evidence
    scores: np.ndarray  # [query, candidate]: log probabilities.
    allowed: np.ndarray  # [query, candidate]: who may be given as an answer.


class Edit(NamedTuple):
    """A graph in which one head has other edges than in the view: a new user, or a what-if."""

    graph: Graph
    head: int
    pinned: tuple[int, ...] = ()  # Nodes that pruning must keep.


@dataclasses.dataclass(frozen=True)
class Ranker:
    scorer: Scorer
    params: Params  # A score whose parameters are left out takes no part.
    learned: np.ndarray
    view: View
    layout: Layout

    @functools.cached_property
    def encoded(self) -> tuple[Array | np.ndarray, Array]:
        """Each layer's node vectors, and their sum."""
        arguments = (self.params["embedding"], self.view.prepared, self.learned)
        if not self.layout.split_rows:
            return _encode(self.scorer, *arguments)
        parts = _encode_split(self.scorer, self.layout, *self.layout.put(arguments))
        *layers, nodes = (to_host(part)[: len(self.learned)] for part in parts)
        return np.stack(layers), jax.device_put(nodes)

    @functools.cached_property
    def _nodes_on(self) -> Callable[[Any], tuple[Array, Array]]:
        """All vectors, and the candidates': to cut those out takes longer than to score them."""
        nodes = self.encoded[1]
        candidates = np.asarray(nodes)[: self.scorer.num_candidates]
        return functools.cache(functools.partial(jax.device_put, (nodes, candidates)))

    @functools.cached_property
    def _placed(self) -> Params:
        """Copied to the device once rather than at each call. Scoring never reads the table."""
        return jax.tree.map_with_path(
            lambda path, leaf: leaf if is_table(path[1:]) else jax.device_put(leaf), self.params
        )

    def map(
        self,
        function: Callable[[Scored], Result],
        heads: np.ndarray,
        relations: np.ndarray,
        among: np.ndarray | None = None,
        edit: Edit | None = None,
    ) -> Iterator[Result]:
        """`function` of each scored batch, in order. `among` [candidate] narrows the answers.

        This host's devices take the batches in turn.
        """
        require_unforked()
        size = 1 if len(heads) <= FEW or edit else BATCH_SIZE
        chunks = [np.arange(at, min(at + size, len(heads))) for at in range(0, len(heads), size)]
        self._warm()

        devices = [None, *jax.local_devices()[1:]]  # The default one needs no second compile.

        def run(rows: np.ndarray) -> Result:
            padded, device = np.resize(rows, size), devices[rows[0] // size % len(devices)]
            asked = (heads[padded], relations[padded])
            with jax.default_device(device):
                return function(self._score(rows, *asked, among, edit, device))

        workers = max(num_workers(), len(devices))
        return map(run, chunks) if len(chunks) == 1 else map_ahead(run, chunks, workers)

    def _warm(self) -> None:
        """Builds what the threads share before they race to."""
        _ = self.view.builder, self.view.closed, self._placed
        _ = "embedding" in self.params and self._nodes_on

    def _score(
        self,
        rows: np.ndarray,
        heads: np.ndarray,
        relations: np.ndarray,
        among: np.ndarray | None,
        edit: Edit | None,
        device: Any,
    ) -> Scored:
        scorer, params, embedding_scores, path_logits = self.scorer, self._placed, None, None
        batch = self.builder(edit)(heads, relations, among, "paths" in params)
        if "embedding" in params:
            head, nodes = self.head_vector(edit) if edit else None, self._nodes_on(device)
            embedding_scores = _embedding_scores(
                scorer, params["embedding"], *nodes, head, batch._replace(subgraphs=None)
            )
        if "paths" in params:
            path_logits = _path_logits(scorer, params["paths"], batch.subgraphs)
        evidence = _evidence(scorer, embedding_scores, path_logits, batch)
        scores = _log_probabilities(scorer, params["mix"], evidence, batch._replace(subgraphs=None))
        allowed = ~batch.known if among is None else ~batch.known & among
        self.view.closed.mask_answers(allowed, heads, relations)
        return Scored(rows, batch, evidence, np.asarray(scores), allowed)

    def builder(self, edit: Edit | None) -> BatchBuilder:
        builder = self.view.builder
        return (
            dataclasses.replace(builder, graph=edit.graph, pinned=edit.pinned) if edit else builder
        )

    def head_vector(self, edit: Edit) -> np.ndarray | None:
        """[1, dim]: the vector of an edited head, or None if it has a row of its own."""
        if self.learned[edit.head]:
            return None
        graph, own = edit.graph, edit.graph.edges_of(edit.head)
        outward = graph.neighbours[own] != edit.head
        neighbours, relations = graph.neighbours[own][outward], graph.relations[own][outward]
        size = 64 << 2 * max(0, len(neighbours).bit_length() - 5 >> 1)  # Few sizes, few compiles.
        nodes = np.zeros(size, np.int32)
        nodes[1 : len(neighbours) + 1] = neighbours
        spokes = np.arange(1, size)
        hubs = np.where(spokes <= len(neighbours), 0, spokes)
        rays = Edges.of(hubs, np.pad(relations, (0, len(spokes) - len(relations))), spokes)
        star = weighted(graphs_tuple(rays, size - 1, graph.num_relations))
        states = np.asarray(self.encoded[0])[:, nodes]
        arguments = (star, states, self.learned[nodes])
        vector = _embed(self.scorer, self._placed["embedding"], "convolve_guest", *arguments)
        return np.asarray(vector)[None]

    def ranks(self, questions: AnswerSets, true: AnswerSets) -> np.ndarray:
        """The rank of each answer, with the other answers in `true` filtered out."""

        def rank(scored: Scored) -> np.ndarray:
            asked = questions[scored.rows]
            return ranks_of(asked, scored.scores, rivals_of(asked, scored, true))

        return np.concatenate([[], *self.map(rank, questions.heads, questions.relations)])


def rivals_of(asked: AnswerSets, scored: Scored, true: AnswerSets) -> np.ndarray:
    """[query, candidate]: the wrong answers that may be given."""
    rivals = scored.allowed.copy()
    true.mask_answers(rivals, asked.heads, asked.relations)
    rivals[asked.owners, asked.answers] = False
    return rivals


def ranks_of(asked: AnswerSets, scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    step = 2 * len(rivals)
    size = -(-len(asked.answers) // step) * step
    pairs = (np.resize(x, size).reshape(-1, step) for x in (asked.owners, asked.answers))
    arrays = jax.device_put((scores, rivals))
    ranks = [_ranks(*arrays, *pair) for pair in zip(*pairs, strict=True)]
    return np.concatenate(ranks)[: len(asked.answers)]


def best(scored: Scored, k: int) -> tuple[np.ndarray, np.ndarray]:
    """[query, k] candidates and their scores, best first; -inf pads a list that runs out."""
    count = len(scored.rows)
    scores = np.where(scored.allowed[:count], np.fmax(scored.scores[:count], -1e30), -np.inf)
    nodes = np.stack([_first_places(row, min(k, len(row))) for row in scores])
    return nodes, np.take_along_axis(scores, nodes, 1)


def _first_places(scores: np.ndarray, k: int) -> np.ndarray:
    """The first of equals wins, so that a longer list begins with the shorter one."""
    cut = np.partition(scores, -k)[-k]
    nodes = np.append(np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)[:k])[:k]
    return nodes[np.argsort(-scores[nodes], kind="stable")]
