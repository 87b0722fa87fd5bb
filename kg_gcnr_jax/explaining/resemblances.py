"""Reasons in words: an answer is like an item of the user's, and the two share these words."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.content.searching import SHOWN_WORDS, shared_words
from kg_gcnr_jax.dataset.content import VECTORS, dense_row
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.sampling.content import HEAD, HISTORY, PEERS, TASTE, ContentQuestions, Link
from kg_gcnr_jax.sampling.spreading import Weighted

LEAST_COSINE = 0.1  # Two candidates that share less would not strike a reader as alike.
_WORDING = {
    HISTORY: "like {first}",
    TASTE: "like {first}, which people with this taste like",
    HEAD: "like {first}",
    PEERS: "an answer for {first}, which is like {second}",
}


class Resemblance(NamedTuple):
    kind: str  # `HISTORY`, `TASTE`, `HEAD` or `PEERS`.
    link: Link


@dataclasses.dataclass(frozen=True)
class ResemblanceFinder:
    """For one question, the likenesses that bring each answer most of its content score."""

    question: ContentQuestions

    def trials(self, answers: np.ndarray) -> Iterator[dict[int, Resemblance]]:
        """For each kind, the likeness of each answer that has one, by the answer's place."""
        both_ends = self._dataset.task.both_ends
        for kind in (HISTORY, HEAD, PEERS) if both_ends else (HISTORY, TASTE):
            links = [self._strongest(kind, answer) for answer in answers.tolist()]
            if trial := {at: Resemblance(kind, link) for at, link in enumerate(links) if link}:
                yield trial

    def describe(self, resemblance: Resemblance, with_facts: bool) -> str:
        """Nothing where the two share only facts, unless `with_facts`: paths tell those better."""
        first, second = resemblance.link
        text = _WORDING[resemblance.kind].format(first=self._name(first), second=self._name(second))
        if words := shared_words(self._dataset, first, second):
            return f"{text}: {', '.join(words)}"
        vectors = self.question.index.tables.get(VECTORS)
        if vectors is not None and vectors[first, second]:
            return f"{text}: their vectors are close"
        facts = self._shared_facts(first, second) if with_facts else []
        return f"{text}: {', '.join(facts)}" if facts else ""

    def _strongest(self, kind: str, answer: int) -> Link | None:
        (head,), (relation,) = self.question.walk.heads, self.question.walk.relations
        if kind != PEERS:
            return self._nearest(self._senders[kind], answer)
        graph = self.question.walk.graph
        peers = graph.answers(answer, int(graph.inverse(relation)))[None]
        return self._nearest(Weighted(peers, np.ones(peers.shape, np.float32)), int(head))

    def _nearest(self, senders: Weighted, candidate: int) -> Link | None:
        size, (nodes,), (weights,) = self._dataset.num_candidates, *senders
        nodes, weights = nodes[nodes < size], weights[nodes < size]
        if candidate >= size or not len(nodes):
            return None
        tables = self.question.index.tables.values()
        cosines = np.array([dense_row(table, candidate)[nodes] for table in tables])
        gains = weights * (cosines**2).sum(0) * (cosines.max(0) >= LEAST_COSINE)
        return (int(nodes[gains.argmax()]), candidate) if gains.any() else None

    @functools.cached_property
    def _senders(self) -> dict[str, Weighted]:
        question = self.question
        if self._dataset.task.both_ends:
            return {HISTORY: question.history, HEAD: Weighted.of(question.walk.heads)}
        own = question.walk.graph.answers(question.walk.heads[0], question.walk.relations[0])
        of_others = ~np.isin(question.taste.nodes, own)
        return {HISTORY: question.history, TASTE: question.taste.times(of_others)}

    def _shared_facts(self, first: int, second: int) -> list[str]:
        """The rarest first. Users are neighbours too, and are never named."""
        graph = self.question.walk.graph
        shared = np.intersect1d(graph.list_of(first).neighbours, graph.list_of(second).neighbours)
        shared = shared[shared < self._dataset.entities.stop]
        rarest = shared[np.argsort(graph.spans(shared)[1], kind="stable")[:SHOWN_WORDS]]
        return list(map(self._name, rarest.tolist()))

    def _name(self, node: int) -> str:
        return self._dataset.names.get(node, self._dataset.node(node)[1])

    @property
    def _dataset(self) -> Dataset:
        return self.question.index.dataset
