"""Whether a table to train on holds interactions or facts."""

import pyarrow.compute as pc

from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.facts.layouts import is_openke
from kg_gcnr_jax.tables.cells import Column, all_match, any_match, is_missing

_TIME = r"^[1-9]\d{8}|^\d+[-/]\d[\d/ :TZ+.-]*$"
_NUMBER_OR_DATE = r"^[\d.,:/ TZ+-]+$"
_SAMPLE = 10_000


def holds_facts(table: RoleTable) -> bool:
    """By the titles, or with no header, by which columns could be relations and tails."""
    of_facts = sum(role in table for role in FACT)
    of_interactions = sum(role in table for role in ("user", "item"))
    if of_facts or of_interactions:
        return of_facts > of_interactions
    if table.width < 3 or not len(table):
        return False
    verdict = None if table.header else is_openke(table) or _judge_cells(table)
    if verdict is None:
        raise InputError(
            f"{table.name} could hold interactions (user, item, ...) or facts (head, relation, "
            "tail, ...).\nSay which with --config.data.holds=interactions or facts."
        )
    return verdict


def _judge_cells(table: RoleTable) -> bool | None:
    """None if the cells do not tell."""
    sample = table.first_rows(_SAMPLE)
    first, second, third = (sample.text(place) for place in range(3))
    third = third.filter(~is_missing(third))
    if not len(third) or all_match(third, _TIME):
        return False
    if all_match(third, _NUMBER_OR_DATE):
        return _judge_numbers(first, second, third, table.width)
    # A few words in third place are events, unless they are relations between one set of ids.
    are_few = 4 * len(third.unique()) <= len(second.unique()) and not _share_among(third, first)
    return None if are_few and _share_among(second, first) < 0.5 else True


def _judge_numbers(first: Column, second: Column, third: Column, width: int) -> bool | None:
    """There are more items than ratings, and far fewer relations than tails."""
    if any_match(third, r"[.,]"):
        return False
    thirds_per_second = len(third.unique()) / len(second.unique())
    if thirds_per_second < 1:
        # Relations in last place count from 0, as stars seldom do.
        could_be_relations = width == 3 and len(third.unique()) > 2 and any_match(third, "^0$")
        return None if could_be_relations and _are_one_set(first, second) else False
    if width == 3 and (thirds_per_second >= 10 or len(first) < 10):
        return True
    return True if thirds_per_second >= 2 and _are_one_set(first, third) else None


def _share_among(cells: Column, others: Column) -> float:
    distinct = cells.unique()
    return pc.is_in(distinct, others.unique()).true_count / len(distinct)


def _are_one_set(cells: Column, others: Column) -> bool:
    return min(_share_among(cells, others), _share_among(others, cells)) >= 0.5
