"""Finds candidates by a text or by a misspelt name, and tells what two of them share."""

import weakref
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from kg_gcnr_jax.content.features import RUN_LENGTH, TextFeatures, rarity, tf_idf, word_counts
from kg_gcnr_jax.content.words import count_letter_runs, count_words, words_of
from kg_gcnr_jax.dataset.content import NAME, Content, Matrix
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError

LONGEST_TEXT = 100_000
LEAST_MATCH = 0.2  # As a share of the best.
LEAST_COSINE = 0.05
LEAST_NAME_MATCH = 0.45
NAME_RUN_LENGTH = 3  # Short, since one wrong letter spoils every run that has it.
SHOWN_WORDS = 3
NAME_WEIGHT, NUMBER_WEIGHT = 2.0, 0.1  # In choosing them: of a word in a name, and of a number.
LEAST_TELLING = 0.05  # A word is named only if it weighs this share of the first.


class _Words(NamedTuple):
    vocabulary: Vocabulary
    weights: Matrix  # [candidate, word]


class _Names(NamedTuple):
    """The letter runs of one vocabulary's names."""

    source: Mapping[int, str]
    start: int
    rows: list[int]
    rarities: np.ndarray
    weights: Matrix  # [name, run]

    @classmethod
    def of(cls, dataset: Dataset, among: Vocabulary) -> Self:
        rows = [row for row in dataset.names if among.start <= row < among.stop]
        words, counts = count_words([dataset.names[row] for row in rows] or [""])
        runs = count_letter_runs(counts, words, NAME_RUN_LENGTH)
        rarities = np.sqrt(rarity(runs))
        return cls(dataset.names, among.start, rows, rarities, tf_idf(runs, rarities))


# Each takes a pass over all texts, and so outlasts the updates that leave the content alone.
_words = weakref.WeakKeyDictionary[Content, _Words]()
_features = weakref.WeakKeyDictionary[Content, TextFeatures]()
_names = weakref.WeakKeyDictionary[Content, _Names]()


def text_matches(dataset: Dataset, text: str, among: np.ndarray | None = None) -> np.ndarray:
    """[candidate]: the cosine of a text with each one's words; 0 for those far below the best."""
    _require_searchable(dataset, text)
    if dataset.content not in _features:
        _features[dataset.content] = TextFeatures.of(dataset)
    features, (words, counts) = _features[dataset.content], count_words([text])
    vocabulary = _words_of_candidates(dataset).vocabulary
    known = np.flatnonzero((columns := vocabulary.rows(words)) != UNKNOWN)
    entries = (counts.toarray()[0, known], columns[known], [0, len(known)])
    runs = count_letter_runs(counts, words, RUN_LENGTH)
    asked = features.of_text(Matrix(entries, shape=(1, len(vocabulary))), runs)
    cosines = features.rows @ asked.toarray()[0]
    cosines *= True if among is None else among
    return np.where(cosines >= max(LEAST_MATCH * cosines.max(), LEAST_COSINE), cosines, 0)


def _require_searchable(dataset: Dataset, text: str) -> None:
    if not dataset.content.words:
        raise InputError(
            "This model has no words to search.\n"
            "Train one with titles or descriptions, given as --items or --entities."
        )
    if not isinstance(text, str):
        raise InputError(f"text is of type {type(text).__name__}. Give the words as one string.")
    if len(text) > LONGEST_TEXT:
        raise InputError(f"text has {len(text):,} characters. Give at most {LONGEST_TEXT:,}.")
    if not words_of(text):
        raise InputError(f"text is {text[:50]!r}, which has no word. Give a few words to look for.")


def near_names(dataset: Dataset, among: Vocabulary, wrong: str, most: int = 3) -> list[int]:
    """The rows whose names are spelt most like `wrong`, in any word order; the nearest first."""
    names = _names.get(dataset.content)
    if names is None or names.source is not dataset.names or names.start != among.start:
        names = _names[dataset.content] = _Names.of(dataset, among)
    if not names.rows:
        return []
    words, counts = count_words([wrong])
    asked = tf_idf(count_letter_runs(counts, words, NAME_RUN_LENGTH), names.rarities)
    rows, cosines = names.rows, names.weights @ asked.toarray()[0]
    nearest = np.argsort(-cosines, kind="stable")[:most]
    return [rows[place] for place in nearest if cosines[place] >= LEAST_NAME_MATCH]


def shared_words(dataset: Dataset, first: int, second: int) -> list[str]:
    """The weightiest words that two candidates share. A reader sees their names, so those lead."""
    if not dataset.content.words:
        return []
    weights = _words_of_candidates(dataset).weights
    shared, names = weights[[first]] * weights[[second]], dataset.content.texts.get(NAME)
    for name in () if names is None else (names[[first]], names[[second]]):
        shared.data *= np.where(np.isin(shared.indices, name.indices), NAME_WEIGHT, 1)
    words = map(dataset.content.words.__getitem__, shared.indices.tolist())
    shared.data *= [NUMBER_WEIGHT if word.isdigit() else 1 for word in words]
    return _telling(dataset, shared)


def matched_words(dataset: Dataset, row: int, text: str) -> list[str]:
    """The words of a text that a candidate has too."""
    vocabulary, weights = _words_of_candidates(dataset)
    own = weights[[row]]
    own.data *= np.isin(own.indices, vocabulary.rows(words_of(text)))
    return _telling(dataset, own)


def _telling(dataset: Dataset, weights: Matrix) -> list[str]:
    order = np.lexsort((weights.indices, -weights.data))
    order = order[weights.data[order] > LEAST_TELLING * weights.data.max(initial=0)]
    words = [dataset.content.words[at] for at in weights.indices[order[: 20 * SHOWN_WORDS]]]
    return [word for word in words if _stands_alone(word, words)][:SHOWN_WORDS]


def _stands_alone(word: str, others: Iterable[str]) -> bool:
    """A single letter tells a reader nothing, nor does a pair from a word that is there whole."""
    if word.isascii():
        return len(word) > 1
    return len(word) > 2 or not any(word in other for other in others if other != word)


def _words_of_candidates(dataset: Dataset) -> _Words:
    if dataset.content not in _words:
        counts, vocabulary = word_counts(dataset), Vocabulary(dataset.content.words)
        _words[dataset.content] = _Words(vocabulary, tf_idf(counts, rarity(counts)))
    return _words[dataset.content]
