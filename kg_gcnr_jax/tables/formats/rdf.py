"""N-Triples, N-Quads, Turtle, TriG and RDF/XML, as a table of statements."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any
from xml.parsers import expat

import pyarrow as pa
import pyoxigraph

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells
from kg_gcnr_jax.tables.sources import File, split_name
from kg_gcnr_jax.tables.table import Table

# Only a literal has a datatype.
HEADER = ["subject", "predicate", "object", "datatype", "language"]
_BASE = "file:///"  # Of relative IRIs. It is the same for all files, so that theirs match.
_MADE_UP_LABEL = re.compile(r"[0-9a-f]{24,32}")  # What the parser draws at random for `[]`.
_ROWS_AT_ONCE = 50_000
_UTF8_MARK = b"\xef\xbb\xbf"


def read_rdf(stream: IO[bytes], file: File, notes: list[str]) -> Table:
    syntax = (
        pyoxigraph.RdfFormat.from_extension(split_name(file)[1]) or pyoxigraph.RdfFormat.RDF_XML
    )
    try:
        if syntax == pyoxigraph.RdfFormat.RDF_XML:
            _check_xml(stream)
        stream.seek(0)
        stream.seek(len(_UTF8_MARK) if stream.read(len(_UTF8_MARK)) == _UTF8_MARK else 0)
        # Lenient, since published graphs have IRIs with spaces and other forbidden letters.
        statements = pyoxigraph.parse(stream, syntax, base_iri=_BASE, lenient=True)
        return _table(_rows(statements, file, notes), file)
    except (SyntaxError, expat.ExpatError, LookupError) as error:
        raise InputError(
            f"{file} is not valid {syntax.name}: {error}.\n"
            "Mend it, or if the file is in another format, give it that format's suffix."
        ) from error


def _check_xml(stream: IO[bytes]) -> None:
    """The RDF parser expands entities without limit. Expat refuses those that blow up."""
    parser = expat.ParserCreate()
    declared: dict[str, int] = {}

    def on_entity(name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        # The RDF parser also expands those that the document declares and never uses.
        used = re.findall(r"&([^&;]+);", value or "")
        declared[name] = len(value or "") + sum(declared.get(other, 0) for other in used)
        if sum(declared.values()) > 2**20:
            raise expat.ExpatError("its entities expand to over a million characters")

    parser.EntityDeclHandler = on_entity
    parser.ParseFile(stream)


def _rows(statements: Iterable[Any], file: File, notes: list[str]) -> Iterator[tuple[str, ...]]:
    numbers: dict[str, int] = {}

    def node(term: Any) -> str:
        if isinstance(term, pyoxigraph.NamedNode):
            return term.value
        if _MADE_UP_LABEL.fullmatch(term.value):  # A file must give the same ids each time.
            return f"_:{file.name}#{numbers.setdefault(term.value, len(numbers) + 1)}"
        return f"_:{term.value}"

    num_nested = 0
    for subject, predicate, target, _ in statements:
        if isinstance(target, pyoxigraph.Triple):
            num_nested += 1
        elif isinstance(target, pyoxigraph.Literal):
            literal = target.value, target.datatype.value, target.language or ""
            yield node(subject), predicate.value, *literal
        else:
            yield node(subject), predicate.value, node(target), "", ""
    if num_nested:
        notes.append(f"{file.name}: left out {num_nested:,} statement(s) about other statements.")


def _table(rows: Iterator[tuple[str, ...]], file: File) -> Table:
    chunks: list[list[pa.Array]] = [[] for _ in HEADER]
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        for own, column in zip(chunks, zip(*batch, strict=True), strict=True):
            own.append(cells.trimmed(pa.array(column, pa.string())))
    return Table(file.name, HEADER, [pa.chunked_array(own, pa.string()) for own in chunks])
