"""The titles that people and tools give to the column of each role."""

import functools
import re
from collections.abc import Mapping, Sequence

from kg_gcnr_jax.tables.titles import plain

INTERACTION = ("user", "item", "timestamp", "rating", "label", "event", "quantity")

# Each of these also counts with an ending such as `id`.
NOUNS = {
    "user": "user customer household member visitor reviewer client viewer reader listener account",
    "item": "item movie product book film track song artist article game business video recipe "
    "anime app sku asin isbn stock",
    "head": "head subject source src from",
    "relation": "relation predicate relationship property rel edge",
    "tail": "tail object target dst destination to",
    "entity": "entity node",
    "friend": "friend followee trustee target",
}
_ENDINGS = ("id", "", "key", "code", "no", "name")


def _joined(firsts: str, seconds: str) -> str:
    return " ".join(first + second for second in seconds.split() for first in firsts.split())


_WORDS = {
    "user": "uid " + _joined("buyer shopper purchaser", "id key"),
    "item": "iid parentasin ean upc gtin barcode "
    + _joined("lineitem product item variant", "sku"),
    "head": "h s startid startnode",
    "relation": "r p relationtype edgetype type metaedge relationshiptype reltype edgelabel label",
    "tail": "t o endid endnode",
    "timestamp": "timestamp time datetime date ts unixtime unixreviewtime when createdat ratedat "
    "eventtime transactiontimestamp orderdate purchasedate invoicedate reviewdate "
    "transactiondate orderedat purchasedat orderpurchasetimestamp "
    + _joined("order purchase event", "timestamp datetime"),
    "rating": "rating ratings stars star starrating bookrating userrating overall score "
    + _joined("my your review customer user overall", "rating stars score")
    + " ratingvalue ratingscore numstars",
    "label": "label liked like clicked click",
    "quantity": "quantity qty units "
    + _joined("lineitem order item product", "quantity qty")
    + " "
    + _joined("quantity qty units", "ordered sold purchased"),
    "event": "event eventtype eventname action behavior behaviour behaviortype interactiontype",
    "name": "title name displayname movietitle booktitle productname itemname producttitle label "
    "nodename entityname",
    # Beside a user, a bare `name` is more likely theirs.
    "item_name": _joined("product item lineitem movie book track song", "name title")
    + " product item title description productdescription itemdescription",
    "head_name": _joined("head subject source x", "name label"),
    "tail_name": _joined("tail object target y", "name label"),
    "truth": "label truth istrue true truthvalue",
    "negation": "negated negation isnegated negative isnegative qualifier",
    "weight": "weight",
    "id": "id",
    "rank": "rank position",
    "score": "score probability logit",
    "answer": "answer prediction",
}
# Neo4j, KGTK, PrimeKG and KGX mean only one thing by these, whatever other columns there are.
_RESERVED = {
    "head": r".*:START_ID(\(.*\))?|_start|node1|x_index",
    "relation": r".*:TYPE|_type|predicate",
    "tail": r".*:END_ID(\(.*\))?|_end|node2|y_index",
    "entity": r".*:ID(\(.*\))?(\{.*\})?|node_index",
}
# A unit or scale in brackets, as in `Rating (1-5)`, or a type as Neo4j declares it.
_REMARK = re.compile(r"\s*[(\[\uff08].*|[\W_]*(out.?of|\d+[\W_]+(to)?|/)[\W_]*\d+$|:[a-z]+$", re.I)


def find_columns(
    header: Sequence[str], roles: Sequence[str], named: Mapping[str, str]
) -> dict[str, int]:
    """The position of each role that the header names. No column gets two roles.

    `named` has the titles that options give, which go before the usual ones, or `none`.

    >>> find_columns(["Stars (1-5)", "sku", "who"], ["user", "item", "rating"], {"user": "Who"})
    {'user': 2, 'item': 1, 'rating': 0}
    """
    by_title = _places_by_title(header)
    roles = [role for role in roles if named.get(role) != "none"]
    asked = {"relation": "label"} if "node1" in header else {}  # KGTK.
    asked |= {role: title for role, title in named.items() if title}
    choices = [(role, by_title.get(plain(asked[role]))) for role in roles if role in asked]
    choices += [(role, _reserved_place(header, role)) for role in roles if role in _RESERVED]
    choices += [(role, by_title.get(title)) for role in roles for title in usual_titles(role)]
    found: dict[str, int] = {}
    for role, place in choices:
        if place is not None and role not in found and place not in found.values():
            found[role] = place
    return found


@functools.cache
def usual_titles(role: str) -> list[str]:
    """As `plain` spells them, the surest first."""
    nouns = NOUNS.get(role, "").split()
    return [noun + ending for ending in _ENDINGS for noun in nouns] + _WORDS.get(role, "").split()


def _places_by_title(header: Sequence[str]) -> dict[str, int]:
    """The first column of each title. Neo4j's `:LABEL` holds kinds, and is no label."""
    titled = [(place, title) for place, title in enumerate(header) if title != ":LABEL"]
    short = {plain(_REMARK.sub("", title[:50])): place for place, title in reversed(titled)}
    return short | {plain(title): place for place, title in reversed(titled)}


def _reserved_place(header: Sequence[str], role: str) -> int | None:
    pattern = re.compile(_RESERVED[role], re.IGNORECASE if role == "relation" else 0)
    places = (place for place, title in enumerate(header) if pattern.fullmatch(title.strip()))
    return next(places, None)
