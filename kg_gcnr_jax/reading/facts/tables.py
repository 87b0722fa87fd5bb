"""From the tables of facts to rows of ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.reading.columns.role_table import RoleTable, stack, stack_alike
from kg_gcnr_jax.reading.facts import denials, literals
from kg_gcnr_jax.reading.facts.layouts import in_standard_layout, is_openke
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, Ids
from kg_gcnr_jax.reading.rows.times import read_times

ROLES = (*FACT, "truth", "negation", "head_name", "tail_name")
TIMED_ROLES = (*ROLES, "timestamp")


class Facts(NamedTuple):
    rows: IdEdges
    literals: RoleTable | None  # The facts whose tail is a value, if there are any.


def read_facts(tables: Sequence[RoleTable], reading: Reading, may_have_times: bool) -> Facts:
    alike = tables if any(map(is_openke, tables)) else stack_alike(tables)
    table = stack([_standard(table, reading, may_have_times) for table in alike])
    table = reading.spellings.without_missing(
        table, head="entity", relation="relation", tail="entity"
    )
    if "datatype" not in table:
        return Facts(_id_edges(table, reading), None)
    is_literal = np.asarray(pc.not_equal(table["datatype"], ""))
    rows = _id_edges(table.filter(~is_literal), reading)
    values = literals.read_labels(table.filter(is_literal & ~denials.is_denied(table)), reading)
    return Facts(rows, values if len(values) else None)


def _standard(table: RoleTable, reading: Reading, may_have_times: bool) -> RoleTable:
    table = denials.with_truth_checked(in_standard_layout(table, reading, may_have_times))
    if literals.is_rdf(table):
        reading.notes.append(f"{table.name}: read {len(table):,} statements.")
    else:
        reading.notes.append(table.summary(TIMED_ROLES))
    return literals.with_literals_marked(table)


def _id_edges(table: RoleTable, reading: Reading) -> IdEdges:
    heads, tails = (_ends(table, role, reading) for role in ("head", "tail"))
    relations, is_denied = (
        reading.spellings.ids(table, "relation", "relation"),
        denials.is_denied(table),
    )
    if is_denied.any():
        reading.notes.append(
            f"{table.name}: {is_denied.sum():,} fact(s) are denied. They stay out of the graph, "
            "and are never answers."
        )
    rows = IdEdges(table.name, heads, relations, tails, read_times(table, reading), ~is_denied)
    return rows.with_rows_last(is_denied)  # Where sources disagree, the denial stands.


def _ends(table: RoleTable, role: str, reading: Reading) -> Ids:
    ids = reading.spellings.ids(table, role, "entity")
    if f"{role}_name" in table:
        codes, first_rows = np.unique(ids.codes, return_index=True)
        names = table[f"{role}_name"].take(first_rows).to_pylist()
        by_id = {ids.distinct[code]: name for code, name in zip(codes, names, strict=True)}
        reading.add_names("entity", by_id)
    return ids
