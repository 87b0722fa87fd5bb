"""A few questions with their answers and paths, in names, and with no user named."""

from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.task import BLANK
from kg_gcnr_jax.inference.model import Model

QUESTIONS, ANSWERS, PATHS = 3, 2, 3


class Stop(NamedTuple):
    """A node of a path, and the edge that leads to it from the one before."""

    kind: str
    name: str
    relation: str = ""
    forward: bool = True


class Answer(NamedTuple):
    name: str
    paths: list[list[Stop]]


class Sample(NamedTuple):
    question: str
    answers: list[Answer]


def samples(model: Model) -> list[Sample]:
    return _facts(model) if model.dataset.task.both_ends else _users(model)


def _users(model: Model) -> list[Sample]:
    """Users with a short, a middling and a long history."""
    dataset = model.dataset
    likes = dataset.train[dataset.is_target(dataset.train)]
    users, counts = np.unique(likes.heads, return_counts=True)
    order = np.argsort(counts, kind="stable")
    picked = {"short": order[len(order) // 10], "middling": order[len(order) // 2]}
    picked["long"] = order[len(order) * 9 // 10]
    found = []
    for row, length in {row: length for length, row in picked.items()}.items():
        user = dataset.users.id(users[row])
        answers = model.recommend(user, k=ANSWERS, explain=True)
        shown = [_answer(dataset, f"user:{user}", f"item:{a['item']}", a) for a in answers]
        found.append(Sample(f"A user with a {length} history", shown))
    return found


def _facts(model: Model) -> list[Sample]:
    """One question for each of the commonest relations, from held-out facts if there are any."""
    dataset = model.dataset
    facts = dataset.test + dataset.valid
    facts = facts[dataset.is_target(facts)] or dataset.train[dataset.is_target(dataset.train)]
    facts = facts[facts.heads != dataset.entities.rows([BLANK])[0]]
    facts = facts[np.random.default_rng(0).permutation(len(facts))]
    _, firsts, counts = np.unique(facts.relations, return_index=True, return_counts=True)
    found = []
    for row in firsts[np.argsort(-counts, kind="stable")[:QUESTIONS]]:
        head = dataset.node(facts.heads[row])[1]
        relation = dataset.relations.id(facts.relations[row])
        answers, key = model.complete(head, relation, k=ANSWERS, explain=True), f"entity:{head}"
        shown = [_answer(dataset, key, f"entity:{a['answer']}", a) for a in answers]
        found.append(Sample(f"({_stop(dataset, key, key).name}, {relation}, {BLANK})", shown))
    return found


def _answer(dataset: Dataset, head: str, answer: str, row: dict[str, Any]) -> Answer:
    paths = [_chain(dataset, head, steps) for steps in row["paths"][:PATHS]]
    return Answer(_stop(dataset, answer, head).name, paths)


def _chain(dataset: Dataset, head: str, steps: list[list[str]]) -> list[Stop]:
    """Steps point the way their input rows do, so each may be walked from either end."""
    at, stops = head, [_stop(dataset, head, head)]
    for start, relation, end in steps:
        at, forward = (end, True) if start == at else (start, False)
        name = dataset.rules.relation_names.get(relation, relation)
        stops.append(_stop(dataset, at, head)._replace(relation=name, forward=forward))
    return stops


def _stop(dataset: Dataset, key: str, head: str) -> Stop:
    kind, id_ = key.split(":", 1)
    if kind == "user":
        return Stop(kind, "this user" if key == head else "someone")
    return Stop(kind, dataset.names.get(int(dataset.vocabulary(kind).rows([id_])[0]), id_))
