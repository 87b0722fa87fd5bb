"""What the phases of one run share: the data, the rounds and the validation questions."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator

import jax
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.evaluation.ranks import filtered_ranks
from kg_gcnr_jax.evaluation.results import Ranks
from kg_gcnr_jax.graph.statistics import graph_statistics, round_statistics
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ranking.folding import with_content_rows
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.ranking.ranker import Ranker
from kg_gcnr_jax.ranking.scorers import build_scorer
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.batches import BatchBuilder, learned_rows
from kg_gcnr_jax.sampling.for_training.rounds import Round, draw_round
from kg_gcnr_jax.training.choices import hiding_like_validation, questions_in_round
from kg_gcnr_jax.training.runtime import hosts
from kg_gcnr_jax.training.runtime.identity import RunIdentity

_ndcg_from_ranks = jit(2, once=True)(ops.ndcg_from_ranks)

STREAMS = ("valid", "pretrain", "embedding", "paths", "mix", "batches")


@dataclasses.dataclass(frozen=True)
class Run:
    dataset: Dataset
    config: ConfigDict
    modules: Modules = dataclasses.field(default_factory=Modules)

    @property
    def identity(self) -> RunIdentity:
        return RunIdentity(self.dataset, self.config, self.modules)

    @functools.cached_property
    def scorer(self) -> Scorer:
        return build_scorer(self.config, self.dataset, self.modules)

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.over(jax.devices(), self.dataset, self.config)

    @functools.cached_property
    def view(self) -> View:
        statistics = graph_statistics(
            self.dataset, hiding_like_validation(self.dataset, 0.0).new_answers
        )
        return View.of(self.dataset, statistics, self.config, "valid")

    @functools.cached_property
    def learned(self) -> np.ndarray:
        return learned_rows(self.dataset, self.dataset.train)

    @functools.cached_property
    def valid(self) -> AnswerSets:
        return AnswerSets.no_rivals(self.dataset.valid, self.dataset)

    def rng(self, stream: str, index: int = 0) -> np.random.Generator:
        """Each round has its own generator, so none depends on how far another thread got."""
        return np.random.default_rng([self.config.seed, STREAMS.index(stream), index])

    def ranker(self, params: Params) -> Ranker:
        with_rows = with_content_rows(self.dataset, params, self.learned)
        return Ranker(self.scorer, *with_rows, self.view, self.layout)

    def valid_sample(self, size: int) -> AnswerSets:
        """About `size` users, or ends of facts, since the metrics count each of those once."""
        rng, dataset = self.rng("valid"), self.dataset
        if dataset.task.judges_lists or dataset.task.asks_by_moment:
            whole = AnswerSets.of(dataset.valid, dataset)
            return whole[rng.permutation(len(whole))[:size]]
        facts = dataset.valid[rng.permutation(len(dataset.valid))[: math.ceil(size / 2)]]
        questions = AnswerSets.of(facts, dataset)
        return questions[rng.permutation(len(questions))]

    def validate(self, params: Params) -> np.ndarray:
        return self.validate_with(self.ranker(params))

    def validate_with(self, ranker: Ranker) -> np.ndarray:
        """For each sampled case, a fact's reciprocal rank or a user's NDCG with no cut-off."""
        sample = self.valid_sample(self.config.checks.questions)
        own, ranks = hosts.share(len(sample)), np.zeros(len(sample.answers), np.float32)
        ranks[np.isin(sample.owners, own)] = filtered_ranks(ranker, sample[own], self.valid)
        ranks = hosts.gather(ranks).sum(0)
        if not len(ranks):
            return np.zeros(0)
        if self.dataset.task.judges_lists:
            return np.asarray(_ndcg_from_ranks(ranks, sample.owners, len(sample)), float)
        return Ranks(ranks, np.isfinite(ranks)).values(1)["mrr"]

    def rounds(
        self,
        stream: str,
        share: float,
        first: int = 0,
        kept: Callable[[int], np.ndarray] | None = None,
    ) -> Iterator[tuple[Round, BatchBuilder, np.random.Generator]]:
        """Endless rounds, each with a builder that sees its visible edges only.

        `kept` marks the edges that EIP pruning leaves for a round.
        """
        hiding = hiding_like_validation(self.dataset, share)
        for index in itertools.count(first):
            rng = self.rng(stream, index)
            visible, questions = draw_round(self.dataset, hiding, rng)
            visible = visible & kept(index) if kept else visible
            edges = self.dataset.train[visible]
            statistics = round_statistics(
                self.view.statistics, edges, self.dataset, hiding.new_answers
            )
            builder = BatchBuilder.from_edges(edges, self.dataset, statistics, self.config)
            yield Round(visible, questions), builder, rng

    def draw(self, questions: AnswerSets, size: int, rng: np.random.Generator) -> list[AnswerSets]:
        """A round's questions in batches. As in the metrics, each user or fact counts once."""
        rows = np.arange(len(questions)) if self.dataset.task.judges_lists else questions.owners
        count = questions_in_round(self.dataset, len(questions))
        batches = np.resize(rng.permutation(rows)[:count], (max(1, round(count / size)), size))
        return [questions[batch] for batch in batches]
