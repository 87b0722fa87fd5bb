"""What scale a column of ratings is on, judged by the bulk of its values."""

import re

import numpy as np

from kg_gcnr_jax.dataset.rules import LikeRule

ABOVE_ZERO = 1e-9
STRAY_SHARE = 0.02  # So few values outside a scale are slips, and change nothing for the others.
_DOUBTFUL_SHARE = 0.1  # Up to so many could be slips, or the top of a longer scale.
_ENOUGH = 10  # With fewer values, none can be called a slip.
_TOPS = {5: "stars out of 5", 10: "marks out of 10", 100: "scores out of 100"}
_LABELS = LikeRule(ABOVE_ZERO, "holds labels")
_COUNTS = LikeRule(ABOVE_ZERO, "holds counts, not stars")


class Unclear(Exception):
    """Two readings would both fit, and differ in many rows."""

    def __init__(self, doubt: str, odd: np.ndarray | None = None) -> None:
        super().__init__(doubt)
        self.odd = odd  # Which values cause the doubt, if some do.


def num_slips(count: int) -> float:
    """How many of so many values may lie outside their scale."""
    return max(STRAY_SHARE * count, 1) if count >= _ENOUGH else 0


def judge(values: np.ndarray, title: str, has_title: bool) -> LikeRule:
    """Raises `Unclear` rather than guess."""
    few, is_negative = num_slips(len(values)), values < 0
    if np.count_nonzero(values > 1) <= few:
        return _LABELS
    if is_negative.any() and (not has_title or np.count_nonzero(is_negative) > few):
        return _with_negatives(values, has_title)
    if top := _declared_top(title):
        return on_scale(top)
    if _are_counts(values[values > 0], has_title):
        return _COUNTS
    top = next((top for top in _TOPS if _fits(values, top)), 0)
    if not top or (top == 100 and np.median(values) <= 10):
        return _COUNTS
    if top == 100 and (np.median(values) < 40 or not has_title):
        raise Unclear("could hold scores, or counts or prices")
    if not has_title and (values % 0.5).any():
        raise Unclear("could hold ratings or prices")
    return on_scale(top)


def on_scale(top: float) -> LikeRule:
    return LikeRule(top * 7 / 10, f"holds {_TOPS.get(int(top), f'marks out of {top:g}')}", top)


def zero_is_unrated(values: np.ndarray, rule: LikeRule, title: str) -> bool:
    """A mark of 0 is about as common as the next lowest. A 0 for no mark is far more so."""
    zeros = np.count_nonzero(values == 0)
    low = np.count_nonzero((values > 0) & (values <= rule.top / 5))
    if declared := re.search(r"(\d+) ?(?:-|\u2013|to|_) ?\d+", title):
        return bool(zeros) and int(declared[1]) > 0
    if zeros <= max(1.5 * low, num_slips(len(values)), 2):
        return False
    if zeros >= 3 * low and len(np.unique(values[values > 0])) > 2:
        return True
    raise Unclear("has many zeros, which could be the lowest mark or stand for none", values == 0)


def _declared_top(title: str) -> float:
    """
    >>> [_declared_top(title) for title in ("Rating (1-5)", "score/20", "out_of_10", "rating2")]
    [5.0, 20.0, 10.0, 0.0]
    """
    found = re.search(r"(?i)(?:\d ?(?:-|\u2013|to|_)|/|out.?of)[ _]?(\d{1,3})\D*$", title)
    return float(found[1]) if found and int(found[1]) > 1 else 0.0


def _with_negatives(values: np.ndarray, has_title: bool) -> LikeRule:
    """A scale such as -2 to 2 has its middle at 0. A lone -1 beside 1 to 10 is something else."""
    if has_title and values.max() <= -2 * values.min():
        return _LABELS
    raise Unclear("has negative values, which could be dislikes, returns or no rating", values < 0)


def _are_counts(positive: np.ndarray, has_title: bool) -> bool:
    """Counts pile up at one and fall away from there, as stars never do."""
    if len(positive) < 2 * _ENOUGH:
        return False
    ones, twos, threes, fives = (np.count_nonzero(positive == value) for value in (1, 2, 3, 5))
    falls = ones > 1.2 * twos > 1.2**2 * threes >= 1.2**2 * fives
    return bool(ones > len(positive) / 2 or (falls and (positive.max() > 10 or not has_title)))


def _fits(values: np.ndarray, top: int) -> bool:
    is_above = values > top
    above, count = np.unique(values[is_above]), np.count_nonzero(is_above)
    trails_off = len(above) > 2 and above[0] <= 1.2 * top  # Slips lie apart from the scale.
    if count <= num_slips(len(values)) and not trails_off:
        return True
    is_rare = len(values) >= _ENOUGH and count <= _DOUBTFUL_SHARE * len(values)
    # One value far above a whole scale, such as 99, is often a code for no answer.
    is_code = len(above) == 1 and above[0] >= 2 * top and len(np.unique(values)) > 3
    if top < 100 and (is_rare or (is_code and (above[0] <= 100 or len(values) >= _ENOUGH))):
        raise Unclear(f"looks like {_TOPS[top]}, but {count:,} row(s) lie above that", is_above)
    return False
