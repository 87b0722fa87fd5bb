"""Results go to standard output, and everything else to standard error."""

import sys

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.answers import Answers, printable

INDENT = " " * 4


def show(text: str) -> None:
    try:
        print(_harmless(text), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write to standard output: {error.strerror}.\nSend it somewhere else."
        ) from error


def tell(*texts: str) -> None:
    for text in texts:
        print(_harmless(text), file=sys.stderr, flush=True)


def deliver(answers: Answers, output: str | None) -> None:
    tell(*answers.notes)
    if output is None:
        show(table(answers))
    else:
        answers.write(output)
        tell(f"Wrote {len(answers):,} row(s) to {output}.")


def table(answers: Answers) -> str:
    """Aligned rows, each with its reasons below it.

    >>> print(table(Answers({"item": ["Up"], "rank": [1], "explanation": ["one; two"]})))
    item  rank
    Up    1
        one
        two
    """
    columns = dict(answers.columns)
    explanations = columns.pop("explanation", None)
    if explanations is None:
        return repr(answers)
    header, *rows = repr(Answers(columns)).split("\n")
    lines = [header]
    for row, explanation in zip(rows, explanations, strict=True):
        lines += [
            row,
            *(INDENT + printable(reason) for reason in explanation.split("; ") if reason),
        ]
    return "\n".join(lines)


def _harmless(text: str) -> str:
    """Messages quote ids and names from someone's data too."""
    return "\n".join(map(printable, text.split("\n")))
