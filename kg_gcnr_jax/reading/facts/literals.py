"""Facts whose tail is a text, number or date: labels are names, and the others attributes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.reading.attributes.facts import AttributeColumn
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.facts.layouts import is_kgtk
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.cells import Column, all_match, any_match, encode

RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
# The relations that give names, the most trusted first.
_LABELS = (
    *("http://www.w3.org/2004/02/skos/core#prefLabel", "skos:prefLabel"),
    *(RDFS_LABEL, f"<{RDFS_LABEL}>", "rdfs:label", "label"),
    *("http://schema.org/name", "https://schema.org/name", "http://xmlns.com/foaf/0.1/name"),
    *("http://purl.org/dc/terms/title", "http://purl.org/dc/elements/1.1/title"),
)
_NUMERIC_TYPE = r"(?i:integer|decimal|double|float|int|long|short|byte)>?$"
_ESCAPED = r"""\\(['"|\\])"""
_UNTAGGED = 2  # The `_distance` of a literal that has no language.
# How text files spell literals: a pattern with the value and its language, and the datatype.
_RDF_SPELLINGS = {
    r'^"(?P<value>.*)"@(?P<language>[a-zA-Z][\w-]*)$': "string",
    rf'^"(?P<value>.*)"\^\^(?P<language>).*{_NUMERIC_TYPE}': "decimal",
    r'^"(?P<value>.*)"\^\^(?P<language>)': "string",
}
_KGTK_SPELLINGS = {
    r"^'(?P<value>.*)'@(?P<language>[\w-]+)$": "string",
    r'^"(?P<value>.*)"(?P<language>)$': "string",
    r"^\^(?P<value>[^T/]*)(?P<language>)": "date",
    r"^@(?P<value>.*)(?P<language>)": "string",
    r"^(?P<value>[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?)(?P<language>)(?:\[.*\])?(?:Q\d+)?$": "decimal",
}


def is_rdf(table: RoleTable) -> bool:
    return table.file is not None and sources.split_name(table.file)[1] in sources.RDF


def with_literals_marked(table: RoleTable) -> RoleTable:
    """With `datatype` and `language` columns if any tail is a literal. Only those have a type."""
    if is_rdf(table):
        return table.in_order("datatype", "language")
    if is_kgtk(table):
        return _with_spelt_literals(table, _KGTK_SPELLINGS)
    has_labels = pc.index(table["relation"], RDFS_LABEL).as_py() >= 0
    if has_labels or any_match(table["tail"], r'^".*"(@|\^\^)'):
        return _with_spelt_literals(table, _RDF_SPELLINGS)
    return table


def _with_spelt_literals(table: RoleTable, spellings: dict[str, str]) -> RoleTable:
    tails = values = table["tail"]
    datatypes = pc.if_else(pc.equal(table["relation"], RDFS_LABEL), "string", "")
    languages = pa.repeat("", len(table))
    # KGTK lets a number or a string be a node too, and then it is also a head.
    is_node = pc.is_in(tails, table["head"].unique())
    for pattern, datatype in reversed(spellings.items()):  # So that the first to match wins.
        found = pc.extract_regex(tails, pattern)
        matches = pc.and_not(found.is_valid(), is_node)
        value = pc.replace_substring_regex(pc.struct_field(found, "value"), _ESCAPED, r"\1")
        values = pc.if_else(matches, value, values)
        datatypes = pc.if_else(matches, datatype, datatypes)
        languages = pc.if_else(matches, pc.struct_field(found, "language"), languages)
    return table.with_cells(tail=values, datatype=datatypes, language=languages)


def read_labels(literals: RoleTable, reading: Reading) -> RoleTable:
    """Makes names of the labels, and gives the other literals."""
    is_label = np.asarray(pc.is_in(literals["relation"], pa.array(_LABELS)))
    labels, language = literals.filter(is_label), reading.options.language
    if len(labels):
        distrust = np.asarray(pc.index_in(labels["relation"], pa.array(_LABELS)))
        best_last = np.lexsort((distrust, _distances(labels["language"], language)))[::-1]
        heads = reading.spellings.ids(labels, "head", "entity").take(best_last).cells()
        names = labels["tail"].take(best_last).to_pylist()
        reading.add_names("entity", dict(zip(heads, names, strict=True)))
        reading.notes.append(
            f"{literals.name}: {len(labels):,} label(s) are names, in the language {language} "
            "where there is a choice (--config.data.language changes this)."
        )
    return literals.filter(~is_label)


def attribute_columns(literals: RoleTable, reading: Reading) -> Iterator[AttributeColumn]:
    """One for each relation, in the language that is nearest to the wanted one."""
    owners = reading.spellings.ids(literals, "head", "entity")
    tails, datatypes = (literals[role].combine_chunks() for role in ("tail", "datatype"))
    distances = _distances(literals["language"], reading.options.language)
    for relation, rows in sorted(_rows_by_value(literals["relation"]).items()):
        rows = rows[distances[rows] <= max(distances[rows].min(), _UNTAGGED)]
        declared = "float" if all_match(datatypes.take(rows), _NUMERIC_TYPE) else ""
        place = f"{literals.name}, relation {relation}"
        yield AttributeColumn(relation, place, owners.take(rows), tails.take(rows), declared)


def _rows_by_value(cells: Column) -> dict[str, np.ndarray]:
    distinct, codes = encode(cells)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(distinct.to_pylist(), groups, strict=True))


def _distances(languages: Column, wanted: str) -> np.ndarray:
    tags, codes = encode(pc.ascii_lower(languages))
    return np.array([_distance(tag, wanted.lower()) for tag in tags.to_pylist()], int)[codes]


def _distance(tag: str, wanted: str) -> int:
    """0 for the wanted language, 1 for a variety of it, then none, English, and any other."""
    base = tag.partition("-")[0]
    fits = [tag == wanted, base == wanted.partition("-")[0], not tag, base == "en"]
    return fits.index(True) if any(fits) else len(fits)
