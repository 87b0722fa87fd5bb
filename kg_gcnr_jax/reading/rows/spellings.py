"""Keeps one id from becoming two, and a missing one from becoming an id."""

import dataclasses
import decimal
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.vocabulary import Vocabulary, folded, standard
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.tables.cells import NULL_WORDS, Column, all_match, any_match, encode

_NULLS = pa.array(["", "NA", "N/A", "n/a", "None", *NULL_WORDS])
_NUMBER = r"^-?\d+(\.0+)?$"
_FRACTION = r"^-?\d+\.\d*[1-9]\d*$"
_EXPONENT = r"^\d(\.\d+)?[eE]\+\d\d?$"
_ROWS_IN_ONE_CELL = r"\n.*[,;\t]"
_SHORTENED_FROM = 11  # The exponent from which a spreadsheet shows only a number's first digits.
_OF_GRAPHS = ("entity", "relation")
_RANDOM_CASE_SHARE = 0.3


@dataclasses.dataclass
class Spellings:
    """The ids of each kind that a reading has met, on top of those of `old`."""

    rules: ReadingRules
    notes: list[str]
    old: Dataset | None = None
    _met: dict[str, list[Vocabulary]] = dataclasses.field(default_factory=dict)

    def known(self, kind: str) -> list[Vocabulary]:
        if kind not in self._met:
            self._met[kind] = [self.old.vocabulary(kind)] if self.old else []
            if kind == "entity" and self.rules.links:
                self._met[kind].append(Vocabulary(self.rules.links))
        shared = self.known("item") if kind == "entity" and self.rules.same_ids else []
        return [vocabulary for vocabulary in (*self._met[kind], *shared) if len(vocabulary)]

    def is_known(self, id_: str) -> bool:
        """As an item or as an entity."""
        return _is_in(id_, [*self.known("item"), *self.known("entity")])

    def forget(self) -> None:
        """Frees the indexes, once the last table is read."""
        self._met.clear()

    def without_missing(self, table: RoleTable, **kinds: str) -> RoleTable:
        """The rows that have an id in each of these roles."""
        require(table, *kinds)
        complete = np.ones(len(table), bool)
        for role, kind in kinds.items():
            complete &= ~self._is_missing(table[role], kind)
        if lost := np.count_nonzero(~complete):
            self.notes.append(
                f"{table.name}: dropped {lost:,} row(s) with no {' or no '.join(kinds)}."
            )
        return table.filter(complete)

    def ids(self, table: RoleTable, role: str, kind: str) -> Ids:
        """A column's ids, each in the spelling that it has elsewhere."""
        distinct, codes = encode(table[role])
        ids, known = Ids(kind, distinct.to_pylist(), codes), self.known(kind)
        are_digits = pc.all(pc.ascii_is_decimal(distinct)).as_py()
        if not are_digits and any_match(distinct, _ROWS_IN_ONE_CELL):
            raise _swallowed_rows(table, role)
        if known or not are_digits:
            ids = ids.respelt(self._standard(ids.distinct, distinct, table, role, known))
        if not are_digits:
            ids = self._with_case_settled(ids, table, role, known)
        self._met[kind].append(Vocabulary(ids.distinct))
        return ids

    def _is_missing(self, cells: Column, kind: str) -> np.ndarray:
        """`NULL` or `nan` is missing among numbers. Among words, it may be someone's name."""
        is_null = np.asarray(pc.is_in(cells, _NULLS[:1] if kind == "relation" else _NULLS))
        words = set(cells.filter(is_null).unique().to_pylist()) - {""} if is_null.any() else ()
        if not words:
            return is_null
        others, known = cells.filter(~is_null).unique(), self.known(kind)
        if not len(others) and known:
            others = pa.array(known[0].ids[-1000:])
        # A program has one word for it, so many such words among few numbers are ids.
        is_plausible = len(words) <= 2 or len(words) < len(others)
        is_id = any(word in vocabulary for word in words for vocabulary in known)
        if is_plausible and not is_id and all_match(others, _NUMBER):
            return is_null
        return np.asarray(pc.equal(cells, ""))

    def _standard(
        self, ids: list[str], cells: pa.Array, table: RoleTable, role: str, known: list[Vocabulary]
    ) -> list[str]:
        """Without what a program did to the ids: `51.0`, `5.1E+01`, accents as letters apart."""
        has_fractions = any_match(cells, _FRACTION)  # Beside 250.1, 250.0 is a code of its own.
        if any_match(cells, r"^\d+\.0+$|" + _EXPONENT) and not has_fractions:
            self.notes.append(
                f"{table.where(role)} has ids that were saved as decimal numbers. They count as "
                "the whole numbers."
            )
        if any_match(cells, _EXPONENT):
            ids = [id_ if _is_in(id_, known) else _expanded(id_, table, role) for id_ in ids]

        def spelling(id_: str) -> str:
            if _is_in(id_, known) or (has_fractions and id_.isascii()):
                return id_
            own = standard(id_)
            return next((one for one in _variants(id_, known) if standard(one) == own), own)

        return list(map(spelling, ids))

    def _with_case_settled(
        self, ids: Ids, table: RoleTable, role: str, known: list[Vocabulary]
    ) -> Ids:
        choice = self.rules.options.id_case
        if choice == "keep" or not (twins := _twins(ids, known)):
            return ids
        found = (
            f"{table.where(role)} has {len(twins):,} id(s) that differ from another only in case"
        )
        if choice == "ignore":
            self.notes.append(f"{found}, and count as that one.")
            return ids.respelt([twins.get(id_, id_) for id_ in ids.distinct])
        # Graphs tell Turkey from turkey, and only a later file must be asked about.
        if _have_random_case(ids.distinct, known) or (ids.kind in _OF_GRAPHS and not self.old):
            self.notes.append(
                f"Warning: {found}. They stay apart, unless you set --config.data.id_case=ignore."
            )
            return ids
        one, other = next(iter(twins.items()))
        raise InputError(
            f"{found} or width, such as: {one!r} and {other!r}.\nSet --config.data.id_case=ignore "
            f"if they are one {ids.kind}, or --config.data.id_case=keep if they are two."
        )


def _swallowed_rows(table: RoleTable, role: str) -> InputError:
    row = pc.index(pc.match_substring_regex(table[role], _ROWS_IN_ONE_CELL), True).as_py()
    return InputError(
        f"{table.locate(row, table.places[role])} runs over several rows of the file.\n"
        'Close its quote, and write a quote inside a cell as "".'
    )


def _is_in(id_: str, known: Sequence[Vocabulary]) -> bool:
    return any(id_ in vocabulary for vocabulary in known)


def _variants(id_: str, known: Sequence[Vocabulary]) -> list[str]:
    return [one for vocabulary in known for one in vocabulary.variants(id_)]


def _expanded(id_: str, table: RoleTable, role: str) -> str:
    if not re.fullmatch(_EXPONENT, id_):
        return id_
    number = decimal.Decimal(id_)
    if number.adjusted() >= _SHORTENED_FROM and len(number.as_tuple().digits) <= number.adjusted():
        raise InputError(
            f"{table.where(role)} has ids that a spreadsheet has rounded, such as: {id_!r}.\n"
            "Their last digits are lost. Export them again, with that column formatted as text."
        )
    return str(int(number)) if number == int(number) else id_


def _twins(ids: Ids, known: Sequence[Vocabulary]) -> dict[str, str]:
    """For each new id that differs from another only in case, that one: known, or the commonest."""
    new = [id_ for id_ in ids.distinct if not _is_in(id_, known)] if known else ids.distinct
    twins = {id_: found[0] for id_ in new if (found := _variants(id_, known))} if known else {}
    if len(set(map(folded, new))) < len(new):
        counts = dict(zip(ids.distinct, np.bincount(ids.codes).tolist(), strict=True))
        firsts: dict[str, str] = {}
        for id_ in sorted(new, key=lambda id_: (-counts[id_], id_)):
            twins.setdefault(id_, firsts.setdefault(folded(id_), id_))
    return {id_: twin for id_, twin in twins.items() if standard(id_) != standard(twin)}


def _have_random_case(ids: list[str], known: Sequence[Vocabulary]) -> bool:
    """Whether they are like `dQw4w9WgXcQ`, in which the case is part of the code."""
    sample = [id_ for some in (ids, *(one.ids for one in known)) for id_ in some[:1000]]
    mixed = sum(bool(re.fullmatch(r"\S*[a-z]\d*[A-Z]\S*", id_[:100])) for id_ in sample)
    return len(sample) >= 20 and mixed > _RANDOM_CASE_SHARE * len(sample)
