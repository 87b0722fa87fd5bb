"""Turns rows of edges into a step of the encoder, whose size does not grow with the graph."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.neighbour_lists import runs
from kg_gcnr_jax.ops.inputs import Heads, Histories, Neighbourhood, Sample
from kg_gcnr_jax.sampling.for_training.candidates import sample_nodes
from kg_gcnr_jax.sampling.for_training.histories import Masking, Rows
from kg_gcnr_jax.sampling.for_training.neighbourhoods import NEIGHBOURS, NeighbourSampler


class SampledQuestions(NamedTuple):
    """The questions are in the order of the rows."""

    sample: Sample
    rows: Any  # The distinct rows of the table that the step trains, padded past the last node.
    weights: Any  # [question]: in the loss. They sum to one.
    log_chances: Any  # [candidate]: of being drawn.
    sure: Any  # [question, candidate]: those that this question brought in, and so were certain.


@dataclasses.dataclass(frozen=True)
class SampleBuilder:
    dataset: Dataset
    neighbours: NeighbourSampler
    masking: Masking
    rates: np.ndarray  # [candidate]: its share of the answers.
    hops: int  # At least one.
    num_candidates: int  # Of a step. It also has room for all that its questions bring.

    def __call__(self, rows: Rows, rng: np.random.Generator) -> SampledQuestions:
        lists, task = self.neighbours.graph.base, self.dataset.task
        chains = self._chains(rows.edges, rng)
        ends = lists.neighbours[chains]
        # A fact's hardest rivals are its head's neighbours' neighbours, which chance seldom draws.
        near = ends[:, : 1 + task.both_ends]
        needed = near[near < self.dataset.num_candidates]
        size = max(self.num_candidates, near.size)
        candidates, log_chances = sample_nodes(needed, self.rates, size, rng)
        tails, answers = ends[:, : self.hops], ends[:, 0].ravel()
        nodes = np.concatenate([candidates, self._other_tails(tails, near, candidates), answers])
        around, heads, trained = self._neighbourhood(nodes, rows, rng)
        histories = self._histories(
            rows, chains[:, : self.hops], nodes[: -len(answers)], candidates
        )
        labels = (answers[:, None] == candidates) & rows.asked.reshape(-1, 1)
        known = self._known(rows, candidates) & ~labels
        sample = Sample(around, heads, histories, labels, known)
        sure = _brought(rows.heads, _places(candidates, near), len(candidates))
        return SampledQuestions(sample, trained, self._weights(rows), log_chances, sure)

    def _chains(self, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """[row, hop, triple]: each edge, and one more after it for each further hop."""
        chains = [edges]
        for _ in range(max(self.hops, 2) - 1):
            tails = self.neighbours.graph.base.neighbours[chains[-1]]
            chains.append(self.neighbours.onward(tails, rng))
        return np.stack(chains, axis=1)

    def _other_tails(
        self, tails: np.ndarray, near: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """The tails that are no candidates. Few near ones are; any that do not fit go unread."""
        room = min(tails[:, near.shape[1] :].size + near[:, 0].size // 4, self.dataset.num_nodes)
        found = np.setdiff1d(tails, candidates)[:room]
        return np.pad(found, (0, room - len(found)), constant_values=self.dataset.num_nodes)

    def _histories(
        self, rows: Rows, chains: np.ndarray, nodes: np.ndarray, candidates: np.ndarray
    ) -> Histories:
        lists = self.neighbours.graph.base
        tails, ages = lists.neighbours[chains], lists.ages[rows.edges][:, None]
        # Eq. 7 counts back from the newest edge that the question may see.
        dated = rows.visible & rows.asked[:, None]
        newest = np.where(dated, ages, 1).min(2, keepdims=True)
        places = _places(nodes, tails)
        return Histories(
            heads=_places(candidates, rows.heads),
            relations=lists.relations[rows.edges],
            degrees=_degrees(rows),
            set_relations=lists.relations[chains],
            set_tails=np.maximum(places, 0),
            set_mask=~_returns(tails, rows.heads) & (places >= 0),
            ages=dated * (ages - newest) / np.maximum(1 - newest, 1e-6),
            visible=rows.visible,
        )

    def _neighbourhood(
        self, nodes: np.ndarray, rows: Rows, rng: np.random.Generator
    ) -> tuple[Neighbourhood, Heads, np.ndarray]:
        """The last of `nodes` are the answers, each without the edge that is asked for."""
        sampler, lists = self.neighbours, self.neighbours.graph.base
        own, others = sampler.descriptors.draw(nodes, rng), sampler.others.draw(nodes, rng)
        described_by, met = lists.neighbours[own.edges], lists.neighbours[others.edges]
        cold = rng.random(len(nodes)) < self.masking.cold_nodes
        others.counts[cold[:, None] & (met >= self.dataset.users.start)] = 0
        whole = others.counts.sum(1, keepdims=True)
        totals = np.maximum(own.counts.sum(1, keepdims=True) + whole, 1)
        last = slice(-rows.edges.size, None)
        others.counts[last] *= ~self._are_asked(others.edges[last], rows)
        # An asker with no row would be stood in for by an item of theirs, which may be the answer.
        others.counts[np.isin(met, rows.heads) & ~sampler.learned[met]] = 0
        # The rest stand for those too. Otherwise the descriptors' share would tell an answer.
        others.counts[:] *= whole / np.maximum(others.counts.sum(1, keepdims=True), 1e-9)
        drawn = sampler.stand_ins(met, rng)
        shares = others.counts * sampler.learned[drawn] / totals
        trained, places = self._trained_rows(nodes, rows.heads, rows.rest, described_by)
        around = Neighbourhood(
            places=places[0],
            learned=sampler.learned[nodes] & ~cold,
            descriptors=places[3],
            descriptor_shares=own.counts / totals,
            drawn=drawn * (shares > 0),
            direct=shares * sampler.learned[met],
            relayed=shares * ~sampler.learned[met],
        )
        named = rng.random(rows.heads.shape) >= self.masking.unnamed_heads
        rest_counts = rows.rest_counts * sampler.learned[rows.rest][:, None]
        heads = Heads(places[1], sampler.learned[rows.heads] & named, places[2], rest_counts)
        return around, heads, trained

    def _are_asked(self, edges: np.ndarray, rows: Rows) -> np.ndarray:
        """[question, edge]: which of the answer's edges would give the question away."""
        graph = self.neighbours.graph
        to_head = graph.base.neighbours[edges] == rows.heads.reshape(-1, 1)
        asked = graph.inverse(graph.base.relations[rows.edges]).reshape(-1, 1)
        return to_head & (self.masking.whole_pairs | (graph.base.relations[edges] == asked))

    def _trained_rows(
        self, nodes: np.ndarray, heads: np.ndarray, rest: np.ndarray, descriptors: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The distinct rows of the table that these have, and the place of each among them."""
        dataset, parts = self.dataset, (nodes, heads, rest, descriptors)
        all_nodes = np.concatenate(parts, axis=None)
        rows, places = np.unique(
            all_nodes * self.neighbours.learned[all_nodes], return_inverse=True
        )
        most_descriptors = min(
            NEIGHBOURS * len(nodes), dataset.entities.stop - dataset.num_candidates
        )
        most = len(nodes) + rest.size + most_descriptors + 1  # The answers are there twice.
        padding = np.arange(min(most, dataset.entities.stop) - len(rows))
        pieces = np.split(places, np.cumsum([part.size for part in parts[:-1]]))
        shaped = [piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)]
        return np.append(rows, dataset.num_nodes + len(rows) + padding), shaped

    def _known(self, rows: Rows, candidates: np.ndarray) -> np.ndarray:
        """[question, candidate]: the head's other answers up to that time, which are no rivals."""
        graph, lists = self.neighbours.graph, self.neighbours.graph.base
        heads, asker = np.unique(rows.heads.ravel(), return_inverse=True)
        owners, edges = graph.edges_from(heads)
        columns = _places(candidates, lists.neighbours[edges])
        owners, edges, columns = (part[columns >= 0] for part in (owners, edges, columns))
        starts = np.searchsorted(owners, np.arange(len(heads) + 1))
        sizes = np.diff(starts)[asker]
        questions, found = np.repeat(np.arange(len(asker)), sizes), runs(starts[asker], sizes)
        asked, edges = rows.edges.ravel()[questions], edges[found]
        same = lists.relations[edges] == lists.relations[asked]
        if not self.masking.whole_pairs:  # A fact's reverse may well be true, and only missing.
            same |= lists.relations[edges] == graph.inverse(lists.relations[asked])
        same &= lists.lags[edges] >= lists.lags[asked]
        known = np.zeros((len(asker), len(candidates)), bool)
        known[questions[same], columns[found[same]]] = True
        return known

    def _weights(self, rows: Rows) -> np.ndarray:
        """The metrics count each user once, however many rows they have. This goes halfway.

        With times, a long history's rows are as many lessons in what follows what.
        """
        weights = rows.asked.astype(np.float32)
        if self.dataset.task.judges_lists and not self.dataset.task.timed:
            weights /= np.sqrt(self.neighbours.graph.spans(rows.heads)[1], dtype=np.float32)
        return weights.ravel() / max(weights.sum(), np.float32(1e-9))


def _degrees(rows: Rows) -> np.ndarray:
    return rows.visible.sum(2, dtype=np.float32) + rows.rest_counts.sum(2)


def _returns(tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """[row, hop, triple]: whether a chain has come back to its head by this hop."""
    return np.logical_or.accumulate(tails == heads[:, None], axis=1)


def _places(nodes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Of each of `wanted` in `nodes`, or -1."""
    order = np.argsort(nodes, kind="stable")
    places = order[np.minimum(np.searchsorted(nodes[order], wanted), len(nodes) - 1)]
    return np.where(nodes[places] == wanted, places, -1)


def _brought(heads: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    """[question, candidate]: which [row, hop, edge] `columns` its own head brought."""
    _, asker = np.unique(heads, return_inverse=True)
    by_head = np.zeros((asker.max() + 1, size + 1), bool)
    by_head[asker[:, None], columns] = True
    return by_head[asker.ravel(), :size]
