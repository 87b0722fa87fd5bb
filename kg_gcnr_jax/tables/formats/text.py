"""From bytes to text, a block of whole lines at a time."""

import io
from collections.abc import Iterator
from typing import IO

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.limits import MAX_LINE
from kg_gcnr_jax.tables.sources import File

BLOCK = 2**21


def find_encoding(stream: IO[bytes], file: File, given: str, notes: list[str]) -> str:
    """Judged by the first block that is not plain ASCII."""
    blocks = iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    if not sample:
        return given or "utf-8"
    from bs4.dammit import EncodingDetector, UnicodeDammit

    _, marked = EncodingDetector.strip_byte_order_mark(sample)
    decoded = UnicodeDammit(sample, [given] if given else [], user_encodings=["utf-8", "cp1252"])
    encoding = marked or decoded.original_encoding or "utf-8"
    if not encoding.startswith("utf"):
        notes.append(
            f"{file.name} was read as {encoding}; if its letters look wrong, "
            f"set --config.data.encoding=NAME@{file.name}."
        )
    return encoding


def text_blocks(stream: IO[bytes], file: File, encoding: str) -> Iterator[str]:
    """The text from its start, with `\\n` for every kind of line end."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding)
    try:
        while block := text.read(BLOCK):
            rest = text.readline(MAX_LINE)
            if len(rest) == MAX_LINE:
                raise InputError(
                    f"{file} has a line of over {MAX_LINE:,} characters, which is the limit.\n"
                    "Check that it is a table, with one row on each line."
                )
            # Files that were joined have byte-order marks inside them too.
            yield (block + rest).replace("\ufeff", "")
    except UnicodeError:
        raise InputError(
            f"{file} is not all in the encoding {encoding}.\n"
            f"Save it as UTF-8, or name its own, as in --config.data.encoding=latin-1@{file.name}."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # Or it would close the stream.
