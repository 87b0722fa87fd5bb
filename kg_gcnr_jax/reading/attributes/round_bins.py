"""Bin edges for users' numbers and dates: round values that are no single person's."""

from collections.abc import Iterator

import numpy as np

from kg_gcnr_jax.dataset.rules import LEAST_USERS

MOST_DIGITS = 3  # More would give away most of a telephone number.
LEEWAY = 0.4  # How far an edge may move from an even cut, as a share of a bin.


def round_edges(amounts: np.ndarray, bins: int, are_dates: bool) -> list[float]:
    """The edges between up to `bins` bins of about equal size.

    >>> round_edges(np.arange(20_001, 80_000, 500), 3, are_dates=False)
    [40000.0, 60000.0]
    """
    bins = min(bins, max(len(amounts) // (2 * LEAST_USERS), 2))
    values, counts = np.unique(amounts, return_counts=True)
    rare, shared, edges = values[counts < LEAST_USERS], values[counts >= LEAST_USERS], set()
    for cut in range(1, bins):
        low, middle, high = np.quantile(amounts, (cut + np.array([-LEEWAY, 0, LEEWAY])) / bins)
        for choices in (*(_round_dates if are_dates else _round_numbers)(low, high), shared):
            choices = choices[(choices >= low) & (choices <= high) & (choices > values[0])]
            if len(choices := choices[~np.isin(choices, rare)]):
                edges.add(float(choices[np.abs(choices - middle).argmin()]))
                break
    return sorted(edges)


def _round_numbers(low: float, high: float) -> Iterator[np.ndarray]:
    """Numbers around a range, the roundest first."""
    magnitude = int(np.floor(np.log10(max(abs(low), abs(high), 1e-30))))
    for digits in range(1, MOST_DIGITS + 1):
        unit = 10.0 ** (magnitude + 1 - digits)
        steps = np.arange(np.floor(low / unit), np.ceil(high / unit) + 1)
        yield np.array([float(f"{step * unit:.{digits + 1}g}") for step in steps])


def _round_dates(low: float, high: float) -> Iterator[np.ndarray]:
    """The starts of years, and then of months, in epoch seconds."""
    for unit in ("Y", "M"):
        first, last = np.array([low, high]).astype("datetime64[s]").astype(f"datetime64[{unit}]")
        yield np.arange(first, last + 1).astype("datetime64[s]").astype(float)
