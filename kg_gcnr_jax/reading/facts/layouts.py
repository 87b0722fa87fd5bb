"""Brings each tool's layout of facts to the same columns, with the same kind of ids."""

import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.id_groups import with_id_groups
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.facts.denials import holds_truth
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.cells import Column, all_match, any_match
from kg_gcnr_jax.tables.formats.text import text_blocks

_DATE = r"^$|\d[-/.]\w+[-/.]\d"
_SAMPLE = 10_000


def in_standard_layout(table: RoleTable, reading: Reading, may_have_times: bool) -> RoleTable:
    if not table.header:
        table = _with_unnamed_roles(table, reading, may_have_times)
    elif table.width == len(FACT) and table.header_was_told:
        table = table.in_order(*FACT)
    table = _with_neo4j_type(with_id_groups(table, "head", "tail"))
    is_label = "relation" in table and table.title_of("relation").lower() == "label"
    if is_label and holds_truth(table["relation"]):
        table = table.without_roles("relation")
    require(table, *FACT)
    return _without_qualifiers(table, reading.notes) if is_kgtk(table) else table


def is_kgtk(table: RoleTable) -> bool:
    return "node1" in table.header


def is_openke(table: RoleTable) -> bool:
    """Its files start with their number of rows, and have the relation last."""
    if table.header or table.width != len(FACT) or table.file is None:
        return False
    return sources.split_name(table.file)[0].endswith("2id") or table.preamble == (str(len(table)),)


def _with_neo4j_type(table: RoleTable) -> RoleTable:
    """Neo4j's importer can take the type from its command line, for a file named after it."""
    if "relation" in table or table.file is None or ":START_ID" not in "".join(table.header):
        return table
    name = table.file.name.partition(".")[0]
    return table.with_cells(relation=pa.chunked_array([pa.repeat(name, len(table))]))


def _without_qualifiers(table: RoleTable, notes: list[str]) -> RoleTable:
    """A KGTK edge may start at another edge's id, to say when or where that one holds."""
    if "id" not in table.header:
        return table
    edge_ids = table.text(table.header.index("id")).unique()
    kept = table.filter(pc.invert(pc.is_in(table["head"], edge_ids)))
    if lost := len(table) - len(kept):
        notes.append(f"{table.name}: left out {lost:,} statement(s) about other statements.")
    return kept


def _with_unnamed_roles(table: RoleTable, reading: Reading, may_have_times: bool) -> RoleTable:
    if is_openke(table) and not table.places:
        return _with_openke_names(table.in_order("head", "tail", "relation"), reading)
    is_order_given = "relation" in table
    table = table.in_order(*FACT)
    require(table, *FACT)
    if reading.is_first and not is_order_given:
        _check_order(table)
    if not table.free_places or {"truth", "timestamp"} & {*table.places}:
        return table
    role = _role_of_fourth(table, reading, may_have_times)
    return table.in_order(role) if role and table.named.get(role) != "none" else table


def _check_order(table: RoleTable) -> None:
    """Relations are few, and are not heads or tails as well."""
    sample = table.first_rows(_SAMPLE)
    distinct = {role: sample[role].unique() for role in FACT}
    likeliest = min(("head", "tail"), key=lambda role: len(distinct[role]))
    other_end = distinct["tail" if likeliest == "head" else "head"]
    count, fewer = len(distinct["relation"]), len(distinct[likeliest])
    are_entities = pc.is_in(distinct["relation"], other_end).true_count > count / 4
    are_nearly_unique = count > max(len(sample) / 2, 4 * fewer)
    if count >= max(2 * fewer, 5) and (are_entities or are_nearly_unique):
        place = table.places[likeliest] + 1
        order = "head, tail, relation" if likeliest == "tail" else "relation, head, tail"
        raise InputError(
            f"{table.name} has {count:,} different values in column 2 and {fewer:,} in column "
            f"{place}, so its order seems to be {order}.\nIf so, set "
            f"{table.flag('relation', place)}; if not, {table.flag('relation', 2)}."
        )


def _role_of_fourth(table: RoleTable, reading: Reading, may_have_times: bool) -> str:
    """`truth`, `timestamp`, or nothing, for a column such as a confidence or a source."""
    cells = table.text(table.free_places[0])
    if not may_have_times or table.named.get("timestamp") == "none":
        return "truth" if holds_truth(cells) else ""
    if "timestamp" in reading.rules.notations:  # The first table had times.
        return "timestamp"
    if all_match(cells, r"^\d*$"):
        return _role_of_counts(table, reading)
    if holds_truth(cells):
        return "truth"
    return "timestamp" if all_match(cells[:100], _DATE) else ""


def _role_of_counts(table: RoleTable, reading: Reading) -> str:
    """Files that number their entities also number their days. Others write years, or 1 and 0."""
    place = table.free_places[0]
    cells, is_numbered = table.text(place), all_match(table.first_rows(_SAMPLE)["head"], r"^\d+$")
    if holds_truth(cells):
        if not (is_numbered and reading.is_first):
            return "truth"
    elif is_numbered or any_match(cells, r"\d{4}"):
        return "timestamp"
    raise InputError(
        f"{table.name} has no header, and its column {place + 1} could hold times.\nIf so, set "
        f"{table.flag('timestamp', place + 1)}; if not, {table.flag('timestamp', 'none')}."
    )


def _with_openke_names(table: RoleTable, reading: Reading) -> RoleTable:
    """The ids that `entity2id.txt` and `relation2id.txt` give to the numbers, if they are there."""
    assert table.file is not None
    for kind, roles in {"entity": ("head", "tail"), "relation": ("relation",)}.items():
        file = sources.beside(table.file, f"{kind}2id.txt")
        if file.exists():
            numbers, ids = _read_numbering(file, reading)
            decoded = {role: _decoded(table, role, numbers, ids, file) for role in roles}
            table = table.with_cells(**decoded)
            reading.notes.append(f"{table.name}: its numbers stand for the ids in {file.name}.")
    return table


def _read_numbering(file: sources.File, reading: Reading) -> tuple[pa.Array, pa.Array]:
    """Each line has an id, which may hold spaces, and then its number."""
    with sources.reading_of(file), sources.unpacked(file, reading.options.max_gigabytes) as stream:
        blocks = text_blocks(stream, file, reading.options.for_all_files("encoding") or "utf-8")
        lines = pa.array([line for block in blocks for line in block.split("\n")], pa.string())
    pairs = pc.extract_regex(lines, r"^\s*(?P<id>.*\S)\s+(?P<number>\d+)\s*$").drop_null()
    return pairs.field("number"), pairs.field("id")


def _decoded(
    table: RoleTable, role: str, numbers: pa.Array, ids: pa.Array, file: sources.File
) -> Column:
    places = pc.index_in(table[role], numbers)
    if places.null_count:
        row = pc.index(places.is_null(), True).as_py()
        raise InputError(f"{table.cell(role, row)} is not in {file.name}. Add it there.")
    return pa.chunked_array([ids]).take(places)
