"""Asks a model every sort of question once, so that no request waits for a compiler."""

import numpy as np

from kg_gcnr_jax.dataset.task import BLANK
from kg_gcnr_jax.inference.lookup import Lookup
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.ranking.lists import new_user_request, top_lists
from kg_gcnr_jax.ranking.ranker import BATCH_SIZE, SMALL_BATCH, Request
from kg_gcnr_jax.serving.schema import LONGEST_HISTORY, MOST_ROWS

FIRST_LENGTH = 16  # Of the histories that are tried, each twice as long as the last.


def warm_up(model: Model) -> None:
    _ask_all_sorts(model)
    if not model.dataset.task.both_ends:
        _ask_after_an_event(model)
    _ask_with_each_length(model)
    if model.dataset.content.words:
        model.similar(text="a")  # Imports the vectoriser, and weighs the catalogue's words.


def _ask_all_sorts(model: Model) -> None:
    dataset, rows = model.dataset, list[tuple[str, ...]]()
    if dataset.task.both_ends:
        relation = dataset.relations.id(dataset.task.target)
        heads = [head for head in model.candidates[: BATCH_SIZE + 1] if head != BLANK]
        rows = [(head, relation, heads[0]) for head in heads]
        model.complete(heads[0], relation, k=1, explain=True)
    else:
        rows = [(user, model.candidates[0]) for user in dataset.users.ids[-BATCH_SIZE:]]
        model.recommend(rows[-1][0], k=1, explain=True)
        model.similar(model.candidates[0], reasons=True)
    for count in (1, SMALL_BATCH, BATCH_SIZE):
        model.score(rows[-count:])
        asked = Lookup(dataset).edges([*map(list, zip(*rows[-count:], strict=True))], "")
        top_lists(model.rankers.answering, Request(asked.heads, asked.relations), 1)


def _ask_after_an_event(model: Model) -> None:
    """A user with recent rows has a vector of their own, which takes other programs."""
    user = "a user who only warms up"
    _ask_all_sorts(model.update(interactions={"user": [user], "item": model.candidates[:1]}))


def _ask_with_each_length(model: Model) -> None:
    """A head's vector is made from its edges, which are padded to one of a few lengths."""
    ranker, dataset = model.rankers.answering, model.dataset
    askers = dataset.vocabulary(dataset.task.asker)
    degrees = ranker.view.graph.degrees[askers.start : askers.stop]
    longest, length = degrees.max() + LONGEST_HISTORY + MOST_ROWS, FIRST_LENGTH
    while length < 2 * longest:
        edges = np.full(length, dataset.task.target), np.arange(length) % dataset.num_candidates
        top_lists(ranker, new_user_request(ranker, *edges), 1)
        length *= 2
