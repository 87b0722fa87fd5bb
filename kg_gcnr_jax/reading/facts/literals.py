"""Facts whose tail is a text, number or date: labels are names, and the others attributes."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.reading.attributes.facts import AttributeColumn
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.facts.layouts import is_kgtk
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.cells import Column, all_match, any_match

RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
# The relations that give names, the most trusted first.
_LABELS = (
    *("http://www.w3.org/2004/02/skos/core#prefLabel", "skos:prefLabel"),
    *(RDFS_LABEL, f"<{RDFS_LABEL}>", "rdfs:label", "label"),
    *("http://schema.org/name", "https://schema.org/name", "http://xmlns.com/foaf/0.1/name"),
    *("http://purl.org/dc/terms/title", "http://purl.org/dc/elements/1.1/title"),
)
_NUMERIC_TYPE = r"(?i:integer|decimal|double|float|int|long|short|byte)>?$"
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
        return table.with_roles(
            **{role: table.header.index(role) for role in ("datatype", "language")}
        )
    tails, is_label = table["tail"], pc.equal(table["relation"], RDFS_LABEL)
    spellings = _KGTK_SPELLINGS if is_kgtk(table) else _RDF_SPELLINGS
    if not (is_kgtk(table) or pc.any(is_label).as_py() or any_match(tails, r'^".*"(@|\^\^)')):
        return table
    # KGTK lets a number or a string be a node too, and then it is also a head.
    is_node = pc.is_in(tails, table["head"].unique())
    values, datatypes, languages = (
        tails,
        pc.if_else(is_label, "string", ""),
        pc.if_else(is_label, "", ""),
    )
    for pattern, datatype in reversed(spellings.items()):
        found = pc.extract_regex(tails, pattern)
        matches = pc.and_not(found.is_valid(), is_node)
        value = pc.replace_substring_regex(pc.struct_field(found, "value"), r"\\(['\"|\\])", r"\1")
        values = pc.if_else(matches, value, values)
        datatypes = pc.if_else(matches, datatype, datatypes)
        languages = pc.if_else(matches, pc.struct_field(found, "language"), languages)
    return table.with_cells(tail=values, datatype=datatypes, language=languages)


def read_labels(literals: RoleTable, reading: Reading) -> RoleTable:
    """Makes names of the labels, and gives the other literals."""
    is_label = np.asarray(pc.is_in(literals["relation"], pa.array(_LABELS)))
    labels, language = literals.filter(is_label), reading.options.language
    if len(labels):
        trust = np.asarray(pc.index_in(labels["relation"], pa.array(_LABELS)))
        best_last = np.lexsort(
            (-np.arange(len(labels)), -trust, -_distance(labels["language"], language))
        )
        heads = reading.spellings.ids(labels, "head", "entity").take(best_last).cells()
        names = labels["tail"].take(best_last).to_pylist()
        reading.add_names("entity", dict(zip(heads, names, strict=True)))
        reading.notes.append(
            f"{literals.name}: {len(labels):,} label(s) are names, in the language {language} where "
            "there is a choice (--config.data.language changes this)."
        )
    return literals.filter(~is_label)


def attribute_columns(literals: RoleTable, reading: Reading) -> Iterator[AttributeColumn]:
    """One for each relation, in the language that is nearest to the wanted one."""
    owners = reading.spellings.ids(literals, "head", "entity")
    relations = Ids.of("relation", literals["relation"])
    tails, datatypes = (literals[role].combine_chunks() for role in ("tail", "datatype"))
    distances = _distance(literals["language"], reading.options.language)
    by_relation = np.split(
        np.argsort(relations.codes, kind="stable"), np.cumsum(np.bincount(relations.codes))[:-1]
    )
    for relation, rows in sorted(
        zip(relations.distinct, by_relation, strict=True), key=lambda pair: pair[0]
    ):
        rows = rows[distances[rows] <= max(distances[rows].min(), _UNTAGGED)]
        declared = "float" if all_match(datatypes.take(rows), _NUMERIC_TYPE) else ""
        place = f"{literals.name}, relation {relation}"
        yield AttributeColumn(relation, place, owners.take(rows), tails.take(rows), declared)


def _distance(languages: Column, wanted: str) -> np.ndarray:
    """[row]: 0 for the wanted language, 1 for a variety of it, then none, English, and any other."""
    wanted = wanted.lower()

    def distance(tag: str) -> int:
        base = re.split("[-_]", tag)[0]
        return [tag == wanted, base == wanted.split("-")[0], not tag, base == "en", True].index(
            True
        )

    tags = Ids.of("language", pc.ascii_lower(languages))
    return np.array(list(map(distance, tags.distinct)), int)[tags.codes]
