"""Which rows are likes, by their rating or label."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import LikeRule
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.interactions import scales
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.times import check_all_read
from kg_gcnr_jax.tables.cells import all_match, any_match, encode
from kg_gcnr_jax.tables.numbers import numbers
from kg_gcnr_jax.tables.titles import words

_YES_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_SCALE_IN_CELL = r"(?i)(\d) *((/|out of) *\d+)? *(stars?|\x{2605})?$"  # 4/5, or 4 stars.
_RATING_WORDS = {"rating", "stars", "score"}
_SUMMARY_WORDS = {"average", "avg", "mean", "count", "num", "number", "total", "id", "date", "time"}


def read_likes(table: RoleTable, reading: Reading) -> tuple[RoleTable, np.ndarray | bool]:
    """The rows whose rating is on the scale, and which of them are likes."""
    role = "label" if "label" in table and "rating" not in table.named else "rating"
    if role not in table or not len(table):
        return table, True
    ratings = _ratings(table, role, reading)
    if role not in reading.rules.likes and np.isfinite(ratings).any():
        reading.rules.likes[role] = _settle(table, role, ratings, reading.options)
    rule = reading.rules.likes.get(role)
    if rule and rule.zero_is_unrated and (zeros := np.count_nonzero(ratings == 0)):
        ratings[ratings == 0] = np.nan
        reading.notes.append(
            f"{table.where(role)}: its {zeros:,} zero(s) stand for no rating "
            "(--config.data.unrated=none makes them the lowest mark)."
        )
    if unrated := np.count_nonzero(np.isnan(ratings)):
        reading.notes.append(
            f"{table.name}: {unrated:,} row(s) have no {role}, and count as likes."
        )
    if not rule or unrated == len(ratings):
        return table, True
    is_on_scale = ~_strays(table, role, ratings, rule, reading.notes)
    liked = ~(ratings < rule.threshold)[is_on_scale]
    reading.notes.append(_summary(table.where(role), rule, liked))
    return table.filter(is_on_scale), liked


def _summary(place: str, rule: LikeRule, liked: np.ndarray) -> str:
    lowest = "above 0" if rule.threshold == scales.ABOVE_ZERO else f"{rule.threshold:g} or more"
    return (
        f"{place} {rule.reason}: {lowest} is a like, and {np.count_nonzero(~liked):,} "
        "row(s) are not (--config.data.like_threshold changes this)."
    )


def check_unread_columns(table: RoleTable) -> None:
    """If ratings under an unusual title went unread, every dislike would count as a like."""
    if {"rating", "label"} & {*table.places, *table.named}:
        return
    sample = table.first_rows(1000)
    for place in table.free_places:
        title = table.title(place)
        if not _RATING_WORDS & {*words(title)} or _SUMMARY_WORDS & {*words(title)}:
            continue
        cells = sample.text(place)
        if all_match(cells, r"^((\d\d?|100)([.,]\d+)?|\D{0,4})$") and any_match(cells, r"\d"):
            raise InputError(
                f"{table.name} has a column {title}, which may be the users' ratings.\n"
                f"If so, set {table.flag('rating', shlex.quote(title))}; "
                f"if not, {table.flag('rating', 'none')}."
            )


def _ratings(table: RoleTable, role: str, reading: Reading) -> np.ndarray:
    """NaN where there is none."""
    distinct, codes = encode(table[role])
    texts = pa.array([_YES_NO.get(cell.lower(), cell) for cell in distinct.to_pylist()])
    texts = pc.replace_substring_regex(texts, _SCALE_IN_CELL, r"\1")
    ratings = numbers(texts, table.where(role), reading.notation(role))[codes]
    way_out = f"Mend it, or leave the column unread with {table.flag(role, 'none')}."
    check_all_read(table, role, ratings, f"a number.\n{way_out}")
    for code in reading.options.unrated_values():
        ratings[ratings == code] = np.nan
    return ratings


def _settle(table: RoleTable, role: str, ratings: np.ndarray, options: ReadOptions) -> LikeRule:
    if options.like_threshold:
        return LikeRule(options.like_threshold, "has a threshold set")
    if role == "label":
        return LikeRule(scales.ABOVE_ZERO, "holds labels")
    is_given = np.isfinite(ratings)
    values, title = ratings if is_given.all() else ratings[is_given], table.title_of(role)
    try:
        rule = scales.judge(values, title, has_title=bool(table.header or table.named.get(role)))
        if rule.top and options.unrated != "none":
            rule = rule._replace(zero_is_unrated=scales.zero_is_unrated(values, rule, title))
        return rule
    except scales.Unclear as doubt:
        odd = None if doubt.odd is None else np.flatnonzero(is_given)[doubt.odd]
        raise _question(table, str(doubt), ratings, odd) from None


def _question(
    table: RoleTable, doubt: str, ratings: np.ndarray, odd: np.ndarray | None
) -> InputError:
    cause = f"{table.where('rating')} {doubt}."
    ways = [
        "give the lowest rating that is a like with --config.data.like_threshold=N",
        f"count every row as a like with {table.flag('rating', 'none')}",
    ]
    if odd is not None:
        cause += f" The first is in {table.locate(odd[0])}: {ratings[odd[0]]:g}."
        if len(codes := np.unique(ratings[odd])) <= 3:
            listed = ",".join(f"{code:g}" for code in codes)
            ways.insert(0, f"say that it stands for no rating with --config.data.unrated={listed}")
    if not table.header:
        ways.append(f"read quantities with {table.flag('quantity', table.places['rating'] + 1)}")
    return InputError(f"{cause}\nEither {'; or '.join(ways)}.")


def _strays(
    table: RoleTable, role: str, ratings: np.ndarray, rule: LikeRule, notes: list[str]
) -> np.ndarray:
    """The rows outside the scale. Nothing tells what they meant, so they are left out."""
    is_stray = ((ratings < 0) | (ratings > rule.top)) & bool(rule.top)
    if not len(rows := np.flatnonzero(is_stray)):
        return is_stray
    cause = f"{table.where(role)} {rule.reason}, but {len(rows):,} row(s) lie outside that"
    listed = "; ".join(f"{table.locate(row)}: {ratings[row]:g}" for row in rows[:5])
    if len(rows) > max(scales.num_slips(len(ratings)), 1) * 2 or len(rows) == len(ratings):
        raise InputError(
            f"{cause} ({listed}).\nPut them on that scale, or give this file's lowest like with "
            "--config.data.like_threshold=N."
        )
    notes.append(f"Warning: {cause}, and were left out ({listed}).")
    return is_stray
