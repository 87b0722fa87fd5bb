"""Shows how far long work has come, on standard error."""

import sys

import tqdm

QUIET_SECONDS = 3  # Shorter work shows nothing.


def progress_bar(work: str, total: int) -> tqdm.tqdm:
    return tqdm.tqdm(
        desc=work,
        total=total,
        delay=QUIET_SECONDS,
        mininterval=0.2 if sys.stderr.isatty() else 20,
        leave=False,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
    )
