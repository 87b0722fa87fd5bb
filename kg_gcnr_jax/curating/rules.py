"""The patterns of paths that a relation's answers rest on, and how often each holds."""

import collections
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, latest
from kg_gcnr_jax.explaining.explainer import Explainer
from kg_gcnr_jax.explaining.wording import relation_name
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.ranking.lists import top_lists
from kg_gcnr_jax.ranking.ranker import EditedGraph, Ranker, Request

ANSWERS = 3  # Of each head, whose paths are tested.
MOST_EDGES = 300_000  # That one step of a pattern looks at. Past that, its figures are estimates.

Pattern = tuple[int, ...]  # The relation of each step.


class Rule(NamedTuple):
    pattern: Pattern
    share: float  # Of the sampled answers, those that rest on it.
    support: int  # The relation's facts whose ends it joins.
    precision: float  # Of the pairs that it joins, the share that are facts.


def rules_of(ranker: Ranker, relation: int, questions: int, k: int) -> list[Rule]:
    """The `k` patterns that most answers rest on."""
    graph, dataset, rng = ranker.view.graph, ranker.view.dataset, np.random.default_rng(0)
    gaps = ranker.view.gaps.as_heads(np.arange(dataset.num_candidates), np.array([relation]))[:, 0]
    # Heads are drawn as missing facts would bring them, each at most once.
    heads = np.argsort(rng.exponential(size=len(gaps)) / (gaps + 1e-30))[:questions]
    listed = top_lists(ranker, Request(heads, np.full(len(heads), relation)), ANSWERS)
    counts = collections.Counter[Pattern]()
    for place, head in enumerate(heads.tolist()):
        answers = listed.answers[listed.questions == place]
        explainer = Explainer(ranker, EditedGraph(graph, head), relation, answers)
        for paths in explainer.strongest_paths(answers):
            counts.update(dict.fromkeys(tuple(step[1] for step in path) for path in paths).keys())
    if dataset.task.repeats:  # That a fact came before always holds of the known ones.
        del counts[relation,]
    return [
        Rule(pattern, count / len(listed.answers), *_figures(graph, relation, pattern, dataset))
        for pattern, count in counts.most_common(k)
    ]


def spelt(pattern: Pattern, dataset: Dataset) -> str:
    """`binds <- associates`: a step along `binds`, then one against `associates`."""
    steps = (relation_name(relation, dataset) for relation in pattern)
    return " ".join(f"{'<-' if back else '->'} {name}" for name, back in steps).removeprefix("-> ")


def _figures(graph: Graph, relation: int, pattern: Pattern, dataset: Dataset) -> tuple[int, float]:
    starts = np.flatnonzero(graph.counts(int(graph.inverses[pattern[0]]))[: dataset.num_candidates])
    starts = np.random.default_rng(0).permutation(starts)
    walks, covered = _simple_walks(graph, starts, pattern)
    pairs = Edges.of(walks[:, 0], relation, walks[:, -1])
    are_facts = graph.holds(pairs[latest(pairs)]) if len(pairs) else np.zeros(1, bool)
    support = are_facts.sum() / covered / (1 + _is_found_twice(graph, relation, pattern))
    return round(support), float(are_facts.mean())


def _is_found_twice(graph: Graph, relation: int, pattern: Pattern) -> bool:
    """A pattern that reads the same from both ends finds a symmetric fact from each."""
    mirrored = tuple(graph.inverses[list(pattern[::-1])].tolist())
    return bool(graph.inverses[relation] == relation and mirrored == pattern)


def _simple_walks(graph: Graph, starts: np.ndarray, pattern: Pattern) -> tuple[np.ndarray, float]:
    """[walk, node], with no node twice; and the share of all such walks that these stand for."""
    walks, covered = starts[:, None], 1.0
    for relation in pattern:
        costs = np.cumsum(graph.spans(walks[:, -1])[1])
        if (kept := max(int(np.searchsorted(costs, MOST_EDGES)), 1)) < len(walks):
            walks, covered = walks[:kept], covered * kept / len(walks)
        rows, edges = graph.edges_from(walks[:, -1])
        follows = graph.of_edges("relations", edges) == relation
        walks, ends = walks[rows[follows]], graph.of_edges("neighbours", edges[follows])[:, None]
        walks = np.hstack([walks, ends])[(walks != ends).all(1)]
    return walks, covered
