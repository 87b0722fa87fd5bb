"""Which column plays which role."""

import re
from collections.abc import Sequence

from kg_gcnr_jax.tables.options import ReadOptions

_NOUNS = {
    "user": "user customer household member visitor reviewer client viewer reader listener account",
    "item": "item movie product book film track song artist article game business video recipe "
    "anime app sku asin isbn stock",
    "head": "head subject source src from",
    "relation": "relation predicate relationship property rel edge",
    "tail": "tail object target dst destination to",
    "entity": "entity node",
    "friend": "friend followee trustee target",
}
_WORDS = {
    "user": "uid",
    "item": "iid",
    "head": "h s",
    "relation": "r p relationtype edgetype type",
    "tail": "t o",
    "timestamp": "timestamp time datetime date ts unixtime unixreviewtime when createdat ratedat "
    "eventtime transactiontimestamp orderdate purchasedate invoicedate reviewdate",
    "rating": "rating ratings stars star starrating bookrating userrating overall score",
    "label": "label liked like clicked click",
    "event": "event eventtype eventname action behavior behaviour behaviortype interactiontype",
    "name": "title name displayname movietitle booktitle productname itemname producttitle label",
    "id": "id",
    "rank": "rank position",
    "score": "score probability logit",
    "answer": "answer prediction",
}


def plain(name: str) -> str:
    """A column's name without case, punctuation or RecBole's type.

    >>> plain("User_ID:token")
    'userid'
    """
    return re.sub(r"[\W_]", "", untyped(name).casefold())


def untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name.strip())


def spellings(role: str, options: ReadOptions) -> list[str]:
    """The plain names that mark a role's column, the surest first."""
    if options.column(role) == "none":
        return []
    nouns = _NOUNS.get(role, "").split()
    usual = [noun + end for end in ("id", "", "key", "code", "no", "name") for noun in nouns]
    named = [plain(options.column(role))] if options.column(role) else []
    return named + usual + _WORDS.get(role, "").split()


def find_columns(
    header: Sequence[str], roles: Sequence[str], options: ReadOptions
) -> dict[str, int]:
    """The position of each role that the header names. No column gets two roles."""
    free = {plain(name): place for place, name in reversed(list(enumerate(header)))}
    found = {}
    for role in sorted(roles, key=lambda role: not options.column(role)):
        if match := next((name for name in spellings(role, options) if name in free), None):
            found[role] = free.pop(match)
    return found
