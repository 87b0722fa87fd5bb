"""The calls that curate a graph, as tables in the user's ids."""

import dataclasses
from typing import Any

import numpy as np

from kg_gcnr_jax.curating import audit, discovery, rules
from kg_gcnr_jax.curating.progress import progress_bar
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.explaining.explainer import explanations
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.inference.calls import Call, Columns, pick
from kg_gcnr_jax.ranking.ranker import Request

# The heads whose answers give a relation's rules: these shared by all, but within these limits.
RULE_QUESTIONS, FEWEST_EACH, MOST_EACH = 600, 4, 60


@dataclasses.dataclass(frozen=True)
class Curating(Call):
    def audit(self, relation: Any, k: int, explain: bool) -> Answers:
        facts = audit.facts_to_audit(self.ranker, self._relations(relation))
        doubts = audit.audit(self.ranker, facts, k)
        likelier = doubts.questions.tails
        ends = np.where(doubts.doubts_head, "head", "tail")
        columns = self._facts(doubts.facts, doubts.probabilities)
        columns["doubtful_end"] = np.where(likelier == audit.NO_ANSWER, "", ends).tolist()
        columns |= {"likelier": self._ids(likelier)} | self.names(likelier, "likelier_name")
        return self._answers(
            columns | (audit.explain_likelier(self.ranker, doubts) if explain else {})
        )

    def discover(self, relation: Any, k: int, explain: bool) -> Answers:
        facts, chances = discovery.discover(
            self.ranker, int(self.lookup.targets([str(relation)])[0]), k
        )
        columns = self._facts(facts, chances) | self.reverse_known(facts, facts.relations)
        return self._answers(columns | (self._explained(facts) if explain else {}))

    def relations(
        self, triples: list[list[str]], k: int, if_unknown: str | None, explain: bool
    ) -> Answers:
        """The likeliest relations of (head, ?, tail) questions."""
        dataset = self.lookup.dataset
        heads, tails = (self.lookup.rows("entity", ids, if_unknown) for ids in triples[::2])
        scores = discovery.relation_scores(self.ranker, heads, tails)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        pairs, ranks = np.nonzero(np.take_along_axis(scores, best, 1) > -np.inf)
        places = best[pairs, ranks]
        facts = Edges.of(heads[pairs], np.array(dataset.task.targets)[places], tails[pairs])
        columns = {name: pick(ids, pairs) for name, ids in zip(FACT, triples, strict=True)}
        columns["answer"] = pick(dataset.relations.ids, facts.relations)
        columns |= {"rank": (ranks + 1).tolist(), "score": scores[pairs, places].tolist()}
        if dataset.rules.relation_names:
            columns["name"] = list(map(dataset.relation_name, facts.relations.tolist()))
        return self._answers(columns | (self._explained(facts) if explain else {}))

    def rules(self, relation: Any, k: int) -> Answers:
        dataset, relations = self.lookup.dataset, self._relations(relation).tolist()
        questions = int(np.clip(RULE_QUESTIONS // len(relations), FEWEST_EACH, MOST_EACH))
        names = ("relation", "rule", "share", "support", "precision")
        columns: Columns = {name: [] for name in names}
        with progress_bar("rules", len(relations)) as bar:
            for row in relations:
                for pattern, *figures in rules.rules_of(self.ranker, row, questions, k):
                    cells = (dataset.relations.id(row), rules.spelt(pattern, dataset), *figures)
                    for name, cell in zip(names, cells, strict=True):
                        columns[name].append(cell)
                bar.update()
        return self._answers(columns)

    def _relations(self, relation: Any) -> np.ndarray:
        if relation is None:
            return np.array(self.lookup.dataset.task.targets)
        return self.lookup.targets([str(relation)])

    def _facts(self, facts: Edges, probabilities: np.ndarray) -> Columns:
        return {
            "head": self._ids(facts.heads),
            "relation": pick(self.lookup.dataset.relations.ids, facts.relations),
            "tail": self._ids(facts.tails),
            "rank": list(range(1, len(facts) + 1)),
            "probability": probabilities.tolist(),
            **self.names(facts.heads, "head_name"),
            **self.names(facts.tails, "tail_name"),
        }

    def _explained(self, facts: Edges) -> Columns:
        request, each = Request(facts.heads, facts.relations), np.arange(len(facts))
        return explanations(self.ranker, request, each, facts.tails, listed=False)

    def _ids(self, rows: np.ndarray) -> list[str]:
        ids = self.lookup.dataset.candidates.ids
        return ["" if row == audit.NO_ANSWER else ids[row] for row in rows.tolist()]
