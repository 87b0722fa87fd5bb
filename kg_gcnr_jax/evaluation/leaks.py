"""Catches another tool's lists where they have plainly seen the held-out rows.

Such lists either leave the answers out, as things that the user has, or put them first.
"""

from collections.abc import Mapping

import numpy as np

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation.methods import MODEL, PREDICTIONS
from kg_gcnr_jax.evaluation.results import NO_ITEM, Lists, Ranks
from kg_gcnr_jax.evaluation.summary import Evaluation

TOO_GOOD = 1.5  # Times the best of the model and the baselines.
TOO_FEW = 0.1  # Of the hits that are to be expected.
LEAST_EXPECTED = 8  # With fewer, chance could leave an honest tool with none.
STANDARD_ERRORS = 4


def require_unseen_answers(evaluation: Evaluation, k: int) -> None:
    results = evaluation.results
    signs = [_too_few(results[PREDICTIONS], results[MODEL]), _too_good(results, k)]
    signs += [_too_good(of_sort, k) for of_sort in evaluation.sorts.values()]
    if sign := next(filter(None, signs), None):
        raise InputError(
            f"These lists seem to have seen the held-out rows: {sign}.\n"
            "A run's own lists have, so compare two runs with `kg-gcnr compare RUN RUN`. Train "
            "another tool on the files of `kg-gcnr split`. If you did, add --trust-predictions."
        )


def _too_good(results: Mapping[str, Lists | Ranks], k: int) -> str:
    name = f"ndcg@{k}" if isinstance(results[PREDICTIONS], Lists) else "mrr"
    values = {method: result.values(k)[name] for method, result in results.items()}
    theirs, best = values.pop(PREDICTIONS), max(values.values(), key=np.mean)
    lead = theirs - best
    is_sure = len(lead) >= 20 and lead.mean() > STANDARD_ERRORS * lead.std() / np.sqrt(len(lead))
    if not (is_sure and theirs.mean() > TOO_GOOD * best.mean()):
        return ""
    return f"their {name} is {theirs.mean():.3f}, and no other method passes {best.mean():.3f}"


def _too_few(theirs: Lists | Ranks, ours: Lists | Ranks) -> str:
    if isinstance(theirs, Lists) and isinstance(ours, Lists):
        hits, expected = int(theirs.hits.sum()), _expected_hits(theirs, ours)
    else:
        assert isinstance(theirs, Ranks) and isinstance(ours, Ranks)
        hits = int(np.isfinite(theirs.ranks).sum())
        # Any useful list has a good part of the answers that the model puts first.
        expected = float(np.sum(theirs.has_list & (ours.ranks == 1))) / 4
    if expected < LEAST_EXPECTED or hits >= TOO_FEW * expected:
        return ""
    return (
        f"they hold {hits:,} of the answers, where such lists should hold {expected:,.0f} or more"
    )


def _expected_hits(theirs: Lists, ours: Lists) -> float:
    """Lists that have a share of the model's wrong items should have that share of its hits."""
    users = np.arange(len(ours.items))[:, None] << 32
    shared = np.isin(users | ours.items.astype(np.uint32), users | theirs.items.astype(np.uint32))
    wrong = (ours.items != NO_ITEM) & ~ours.hits
    return float(ours.hits.sum() * np.sum(shared & wrong) / max(wrong.sum(), 1))
