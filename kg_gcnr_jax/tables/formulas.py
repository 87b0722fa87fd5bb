"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that has such apostrophes of its own gets one more, so that reading can always take one off.
_FORMULA = r"'*(\s*[=+@-]|[\t\r])"
_NEGATIVE_NUMBER = r"^-\d+(\.\d+)?$"


def guarded(texts: pa.Array) -> pa.Array:
    formula = pc.match_substring_regex(texts, f"^{_FORMULA}")
    risky = pc.and_not(formula, pc.match_substring_regex(texts, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    """
    >>> unguarded(guarded(pa.array(["=1", "'=1", "'tis"]))).to_pylist()
    ['=1', "'=1", "'tis"]
    """
    if pc.any(pc.starts_with(texts, '="')).as_py():  # How exports keep the zeros of ="007".
        texts = pc.replace_substring_regex(texts, r'^="([^"]*)"$', r"\1")
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1")
