"""The titles of columns, and the types that they declare."""

import re

_DECLARED_TYPE = re.compile(r":((?:token|float)(?:_seq)?)$")  # As RecBole writes them.


def plain(title: str) -> str:
    """A title without case, punctuation or declared type.

    >>> plain("User_ID:token")
    'userid'
    """
    return re.sub(r"[\W_]", "", untyped(title).casefold())


def untyped(title: str) -> str:
    return _DECLARED_TYPE.sub("", title.strip())


def declared_type(title: str) -> str:
    """`token`, `token_seq`, `float`, `float_seq`, or nothing."""
    match = _DECLARED_TYPE.search(title.strip())
    return match[1] if match else ""


def words(title: str) -> list[str]:
    """
    >>> words("avgUserRating_2")
    ['avg', 'user', 'rating']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped(title))
    return re.findall(r"[^\W\d_]+", spaced.casefold())
