"""Whether an answer's top path matters more than a random path to the same answer.

python benchmarks/explanations.py --run RUN

Each path's edges are really deleted, and the pure scorer runs on what is left. That shares no
shortcut with the way explanations are ranked.
"""

import jax
import numpy as np
from absl import app, flags

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import both_ways
from kg_gcnr_jax.explaining.explainer import Explainer
from kg_gcnr_jax.explaining.wording import Path
from kg_gcnr_jax.graph.device import only_visible
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.ranking.lists import best
from kg_gcnr_jax.ranking.ranker import EditedGraph
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.batches import BatchBuilder
from kg_gcnr_jax.training.run import Run

_RUN = flags.DEFINE_string("run", None, "A finished run's work directory.", required=True)
_CASES = flags.DEFINE_integer("cases", 300, "Questions, each with one of its ten best answers.")


def all_paths(graph: Graph, head: int, answer: int) -> list[Path]:
    """Every simple path of up to three steps, in the whole graph."""

    def steps(node: int) -> list[tuple[int, int, int]]:
        own = graph.list_of(node)
        ends = zip(own.relations.tolist(), own.neighbours.tolist(), strict=True)
        return [(node, relation, end) for relation, end in ends]

    last: dict[int, list] = {}
    for _, relation, start in steps(answer):
        last.setdefault(start, []).append((start, int(graph.inverse(np.array(relation))), answer))
    starts: list[Path] = [(first,) for first in steps(head) if first[2] not in (head, answer)]
    starts += [
        (first, second)
        for (first,) in starts
        for second in steps(first[2])
        if second[2] in last and second[2] not in (head, first[2], answer)
    ]
    direct = [(step,) for step in last.get(head, [])]
    return direct + [(*path, step) for path in starts for step in last.get(path[-1][2], [])]


def inputs_without(path: Path, question: tuple, model: kg.Model, view: View) -> Inputs:
    directed = both_ways(view.edges, model.dataset.inverses)
    rows = np.stack(directed.columns[:3], axis=1)
    kept = ~np.any([(rows == step).all(1) for step in path], axis=0).reshape(2, -1).any(0)
    builder = BatchBuilder.from_edges(
        view.edges[kept], model.dataset, model.statistics, model.config
    )
    return Inputs(
        only_visible(view.prepared, kept), model.ranker("answers").learned, builder(*question)
    )


def main(_: list[str]) -> None:
    model, rng = kg.load(_RUN.value), np.random.default_rng(0)
    ranker, score = model.ranker("answers"), jax.jit(model.scorer)
    graph, wins, unexplained = ranker.view.graph, [], 0
    questions = Run(model.dataset, model.config).valid_sample(_CASES.value)
    for head, relation in zip(questions.heads.tolist(), questions.relations.tolist(), strict=True):
        question = (np.array([head]), np.array([relation]))
        answers = next(ranker.map(lambda s: best(s, 10)[0][0], *question))
        explainer = Explainer(ranker, EditedGraph(graph, head), relation, answers)
        explained = explainer.strongest_paths(answers)
        place = rng.integers(len(answers))
        answer, paths = int(answers[place]), explained[place]
        unexplained += not paths
        others = [path for path in all_paths(graph, head, answer) if path not in paths[:1]]
        if paths and others:
            top, other = (
                score(model.params, inputs_without(path, question, model, ranker.view))[0, answer]
                for path in (paths[0], others[rng.integers(len(others))])
            )
            wins.append(top < other)
    print(f"The top path mattered more in {np.mean(wins):.1%} of {len(wins)} cases.")
    print(f"Of {len(questions)} answers, {unexplained} had no path; the rest had only one.")


if __name__ == "__main__":
    app.run(main)
