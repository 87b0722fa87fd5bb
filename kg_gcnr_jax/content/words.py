"""Texts in any script as counts of words, and words as counts of their letter runs."""

import collections
import functools
import itertools
import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np

from kg_gcnr_jax.dataset.content import Matrix
from kg_gcnr_jax.dataset.vocabulary import caseless

LONGEST_WORD = 40  # A longer run of letters is a code or a blob, and is cut.
LETTER_RUNS = 2**20  # The columns that they are hashed to.
# Han, hiragana, katakana and Hangul; Thai and Lao, Myanmar, and Khmer. Spaces part no words there.
_UNSPACED = (
    "\u3005\u3400-\u9fff\U00020000-\U0003134f",
    "\u3041-\u3096",
    "\u30a1-\u30fa\u30fc",
    "\uac00-\ud7a3",
    "\u0e01-\u0e4e\u0e81-\u0ecd",
    "\u1000-\u103f",
    "\u1780-\u17d3",
)
_MARKUP = re.compile(r"</?[a-z][^<>]{0,200}>|&#?\w{2,8};|_")
_ASCII_WORD = re.compile(rf"[a-z0-9]{{1,{LONGEST_WORD}}}")


def words_of(text: str) -> list[str]:
    """A run of a script that has no spaces counts as a word, and so does each pair in it.

    >>> words_of("Blue <b>tea_cup</b>, Café"), words_of("青いカップ")
    (['blue', 'tea', 'cup', 'cafe'], ['青', 'い', 'カップ', 'カッ', 'ップ'])
    """
    text = _MARKUP.sub(" ", caseless(text))
    if text.isascii():
        return _ASCII_WORD.findall(text)
    text = _patterns()[0].sub(_with_pairs, text.translate(_plain_letters()))
    return _patterns()[1].findall(text)


def _with_pairs(found: re.Match[str]) -> str:
    run = found[0]
    pairs = (run[at : at + 2] for at in range(len(run) - 1)) if len(run) > 2 else ()
    return " ".join(["", run, *pairs, ""])


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For the unspaced runs, and for a word. Python's `\\w` lacks the vowel signs of India."""
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    runs = "|".join(f"[{script}]+" for script in _UNSPACED)
    return re.compile(runs), re.compile(rf"[\w{marks}]{{1,{LONGEST_WORD}}}")


@functools.cache
def _plain_letters() -> dict[int, str]:
    """Latin letters without their accents, which people often leave off."""
    return {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x250)}


def count_words(texts: Sequence[str]) -> tuple[list[str], Matrix]:
    """The distinct words in order, and their [text, word] counts."""
    numbers = collections.defaultdict[str, int](itertools.count().__next__)
    counts = _counted([[*map(numbers.__getitem__, words_of(text))] for text in texts], len(numbers))
    words = sorted(numbers)
    return words, counts[:, np.array([*map(numbers.get, words)], int)].sorted_indices()


def count_letter_runs(counts: Matrix, words: Sequence[str], length: int) -> Matrix:
    """From [text, word] counts to [text, run] counts. Each distinct word is cut up only once."""

    def columns(word: str) -> list[int]:
        word = f" {word} "
        starts = range(max(len(word) - length, 0) + 1)
        return [zlib.crc32(word[at : at + length].encode()) % LETTER_RUNS for at in starts]

    used = np.flatnonzero(np.bincount(counts.indices))
    return counts[:, used] @ _counted([columns(words[at]) for at in used.tolist()], LETTER_RUNS)


def _counted(rows: list[list[int]], width: int) -> Matrix:
    """How often each row names each column. scikit-learn takes longer to import than this runs."""
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    columns = np.fromiter(itertools.chain.from_iterable(rows), np.int32, offsets[-1])
    counts = Matrix((np.ones(len(columns), np.float32), columns, offsets), (len(rows), width))
    counts.sum_duplicates()
    return counts
