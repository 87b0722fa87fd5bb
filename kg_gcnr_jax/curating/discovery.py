"""The likeliest missing facts, on one scale for all heads and relations."""

from collections.abc import Callable

import numpy as np

from kg_gcnr_jax.curating.progress import progress_bar
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, reversed_edges
from kg_gcnr_jax.ranking.lists import open_scores
from kg_gcnr_jax.ranking.probabilities import of_pairs
from kg_gcnr_jax.ranking.ranker import Ranker, Scored
from kg_gcnr_jax.ranking.shaping import first_places

MISSING_SHARE = 0.1  # A probability supposes that the graph lacks one fact for each ten it holds.
POOL = 5  # For each fact to list, this many from each end are judged from both.
# Against the likeliest relation of a pair by its ends alone, the least that the model is asked for.
LEAST_PLAUSIBLE, MOST_PLAUSIBLE = 3e-3, 16
UNASKED_SHARE = 0.01  # The others keep this share of that estimate.
PAIRS_AT_ONCE = 4096
TINY = 1e-30


def discover(ranker: Ranker, relation: int, k: int) -> tuple[Edges, np.ndarray]:
    """Up to `k` facts that the graph lacks, the likeliest first, and their probabilities."""
    view, size = ranker.view, ranker.view.dataset.num_candidates
    inverse = int(view.dataset.inverses[relation])
    ends = {
        asked: np.flatnonzero(view.kinds.can_answer(int(view.dataset.inverses[asked]))[:size])
        for asked in (relation, inverse)
    }
    with progress_bar("discover", sum(map(len, ends.values()))) as bar:
        found = {r: _best_of(ranker, heads, r, POOL * k, bar.update) for r, heads in ends.items()}
    pool = found[relation] + reversed_edges(found[inverse], view.dataset.inverses)
    pool = distinct(view.dataset.as_stored(pool))
    rates = log_rates(ranker, pool)
    best = np.argsort(-rates, kind="stable")[: min(k, np.count_nonzero(rates > -np.inf))]
    return pool[best], -np.expm1(-MISSING_SHARE * np.exp(rates[best]))


def _best_of(
    ranker: Ranker, heads: np.ndarray, relation: int, k: int, advance: Callable[[int], object]
) -> Edges:
    """The `k` likeliest facts of these heads, as judged from their end."""
    gaps = np.log(ranker.view.gaps.as_heads(heads, np.array([relation])) + TINY)

    def best(scored: Scored) -> tuple[Edges, np.ndarray]:
        rates = np.where(_is_known(scored), -np.inf, open_scores(scored) + gaps[scored.rows])
        rows, tails = np.unravel_index(first_places(rates.ravel(), k), rates.shape)
        advance(len(rates))
        return Edges.of(heads[scored.rows[rows]], relation, tails), rates[rows, tails]

    facts, rates = Edges.of(), np.zeros(0)
    for more, their_rates in ranker.map(best, heads, np.full(len(heads), relation)):
        rates = np.append(rates, their_rates)
        kept = first_places(rates, k)
        facts, rates = (facts + more)[kept], rates[kept]
    return facts[(rates > -np.inf) & ~ranker.view.graph.holds(facts)]


def _is_known(scored: Scored) -> np.ndarray:
    """Where facts recur, a known one may be an answer, but it is no discovery."""
    batch = scored.batch
    return (batch.known if batch.owned is None else batch.owned > 0)[: len(scored.rows)]


def log_rates(ranker: Ranker, facts: Edges, advance: Callable[[int], object] = int) -> np.ndarray:
    """Each fact's part of its head's gaps and of its tail's; -inf if it may not be given.

    That is in proportion to its chance of being missing, whatever its head and its relation.
    """

    def read(scored: Scored, queries: np.ndarray, tails: np.ndarray) -> np.ndarray:
        asked = scored.batch.queries
        gaps = np.diag(ranker.view.gaps.as_heads(asked.heads, asked.relations))
        scores = np.where(scored.allowed[queries, tails], scored.scores[queries, tails], -np.inf)
        return scores + np.log(gaps[queries] + TINY)

    backward = reversed_edges(facts, ranker.view.dataset.inverses)
    return of_pairs(ranker, facts + backward, read, advance).reshape(2, -1).mean(0)


def relation_scores(ranker: Ranker, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """[pair, target]: the log probability that it is the missing relation; -inf if closed."""
    view, targets = ranker.view, np.array(ranker.view.dataset.task.targets)
    parts = (slice(at, at + PAIRS_AT_ONCE) for at in range(0, len(heads), PAIRS_AT_ONCE))
    estimates = [_by_ends_alone(ranker, heads[part], tails[part], targets) for part in parts]
    rates = np.vstack([np.zeros((0, len(targets)), np.float32), *estimates])
    least = np.sort(rates, axis=1)[:, -min(MOST_PLAUSIBLE, len(targets)), None]
    least = np.maximum(least, rates.max(1, keepdims=True) + np.log(LEAST_PLAUSIBLE))
    is_named = np.maximum(heads, tails)[:, None] < view.dataset.num_candidates
    pairs, places = np.nonzero((rates >= least) & (rates > -np.inf) & is_named)
    rates += np.log(UNASKED_SHARE)
    with progress_bar("relations", 2 * len(pairs)) as bar:
        facts = Edges.of(heads[pairs], targets[places], tails[pairs])
        rates[pairs, places] = log_rates(ranker, facts, bar.update)
    return rates - np.maximum(np.logaddexp.reduce(rates, 1, keepdims=True), np.log(TINY))


def _by_ends_alone(
    ranker: Ranker, heads: np.ndarray, tails: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """[pair, target]: the log rates, if heads and tails chose each other at random."""
    view, dataset = ranker.view, ranker.view.dataset
    both = view.gaps.as_heads(heads, targets) * view.gaps.as_answers(tails, targets)
    rates = np.log(both / (view.gaps.totals[targets] + 1) + TINY)
    pairs, places = np.indices(rates.shape).reshape(2, -1)
    facts = Edges.of(heads[pairs], targets[places], tails[pairs])
    closed = among(dataset.as_stored(facts), view.known.closed)
    closed |= view.graph.holds(facts) & (not dataset.task.repeats)
    rates[closed.reshape(rates.shape)] = -np.inf
    for place, target in enumerate(targets.tolist() if dataset.rules.entities_by_kind else ()):
        as_heads, as_tails = map(view.kinds.is_taken, (int(dataset.inverses[target]), target))
        rates[~(as_heads[heads] & as_tails[tails]), place] = -np.inf
    return rates
