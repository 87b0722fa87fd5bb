"""What ranking a shortlist saves, and what it loses against ranking every candidate.

python benchmarks/shortlists.py RUN [--questions N]
"""

import numpy as np
from absl import app, flags
from timing import seconds

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.ranking.lists import top_lists
from kg_gcnr_jax.ranking.ranker import Request

_QUESTIONS = flags.DEFINE_integer("questions", 4096, "Of the valid part, at most.")
K = 10


def compared(model: kg.Model, count: int) -> dict[str, float]:
    ranker, asked = model.ranker("valid"), AnswerSets.of(model.dataset.valid, model.dataset)
    asked = asked[np.random.default_rng(0).permutation(len(asked))[:count]]
    # A filter that lets every candidate through makes the ranking exact.
    ways = {"shortlist": None, "exact": np.ones(model.dataset.num_candidates, bool)}
    found, pairs, scores = {}, {}, {}
    for way, among in ways.items():
        request = Request(asked.heads, asked.relations, among)
        listed = top_lists(ranker, request, K)
        pairs[way], scores[way] = listed.questions << 32 | listed.answers, listed.scores
        hits = np.isin(pairs[way], asked.owners << 32 | asked.answers)
        found[f"{way}: recall@{K}"] = np.sum(hits / asked.sizes[listed.questions]) / len(asked)
        spent = seconds(lambda request=request: top_lists(ranker, request, K))
        found[f"{way}: questions a second"] = len(asked) / spent
    _, ours, exact = np.intersect1d(*pairs.values(), return_indices=True)
    errors = np.abs(scores["shortlist"][ours] - scores["exact"][exact])
    found[f"share of the exact top {K}"] = len(exact) / len(pairs["exact"])
    return found | {"score error, mean": errors.mean(), "score error, most": errors.max()}


def main(words: list[str]) -> None:
    for name, figure in compared(kg.load(words[1]), _QUESTIONS.value).items():
        print(f"{name:36}{figure:,.4f}")


if __name__ == "__main__":
    app.run(main)
