"""Paths in words. The text names no user; only the spelt-out steps hold user ids."""

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.rules import LEAST_USERS
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS

Path = tuple[tuple[int, int, int], ...]  # (sender, relation, receiver), from the head onward.

NEW_USER = "(new)"
SOMEONE, SHARED_VALUE = "user:(someone)", "entity:(a shared value)"
NO_PATH = "No path carried this answer: it rests on learned vectors and popularity."
KNOWN = "The graph holds this already"
PRUNED = "Pruning dropped these paths, so they added nothing to the probability"


def spell_out(path: Path, dataset: Dataset) -> list[list[str]]:
    """[from, relation, to] steps, each pointing the way its input row does."""
    steps = []
    for sender, relation, receiver in path:
        backward, row = divmod(relation, len(dataset.relations))
        ends = [_key(sender, dataset), _key(receiver, dataset)][:: -1 if backward else 1]
        steps.append([ends[0], dataset.relations.id(row), ends[1]])
    return steps


def read_back(steps: list[list[str]], head: int, dataset: Dataset) -> Path:
    """The inverse of `spell_out`."""
    path, at = [], head
    for start, name, end in steps:
        backward = start != _key(at, dataset)
        relation = int(dataset.relations.rows([name])[0]) + backward * len(dataset.relations)
        path.append((at, relation, at := _node(start if backward else end, dataset)))
    return tuple(path)


def without_others(steps: list[list[str]], dataset: Dataset) -> list[list[str]]:
    """Spelt-out steps that tell nothing of any user but the one whom they start from."""
    if dataset.task.asker != "user":
        return steps
    ends = [(start, end) for start, _, end in steps]
    others = {key for pair in ends for key in pair if key.startswith("user:")}
    others.discard(_asker(ends))
    hidden = dict.fromkeys(others, SOMEONE)
    hidden |= {b: SHARED_VALUE for a, b in ends if a in others and b.startswith("entity:")}
    return [[hidden.get(start, start), name, hidden.get(end, end)] for start, name, end in steps]


def _asker(ends: list[tuple[str, str]]) -> str:
    """A friendship may point either way, but the next step leaves from the friend."""
    start, end = ends[0]
    return end if len(ends) > 1 and start in ends[1] else start


def describe(paths: list[Path], graph: Graph, dataset: Dataset) -> str:
    sentences = (
        _repeat(path, graph, dataset) or _crowd(path, graph, dataset) or _chain(path, dataset)
        for path in paths
    )
    return "; ".join(dict.fromkeys(sentences)) or NO_PATH


def _repeat(path: Path, graph: Graph, dataset: Dataset) -> str | None:
    (head, relation, answer), *later = path
    if later or not dataset.task.repeats or not _is_like(relation, dataset):
        return None
    counts = graph.repeat_feature(head, relation, REPEAT_COLUMNS.occurrences)
    count = int(counts[graph.answers(head, relation) == answer].sum())
    return f"this user had it {'once' if count == 1 else f'{count:,} times'} before"


def _chain(path: Path, dataset: Dataset) -> str:
    """`Alien <- directed - Ridley Scott - directed -> Blade Runner`"""
    words = ["this user" if _is_user(path[0][0], dataset) else display_name(path[0][0], dataset)]
    hidden = _values_of_others(path, dataset)
    if len(path) > 1 and _is_like(path[0][1], dataset):  # That the user liked it goes unsaid.
        words, path = [display_name(path[0][2], dataset)], path[1:]
    for _, relation, receiver in path:
        name, backward = relation_name(relation, dataset)
        shown = "a shared value" if receiver in hidden else display_name(receiver, dataset)
        words += [f"<- {name} -" if backward else f"- {name} ->", shown]
    return " ".join(words)


def _values_of_others(path: Path, dataset: Dataset) -> set[int]:
    """The attribute values that a path shows of a single other user, such as a friend."""
    steps = [
        (a, b) for sender, _, receiver in path for a, b in ((sender, receiver), (receiver, sender))
    ]
    entities = range(dataset.entities.start, dataset.entities.stop)
    return {b for a, b in steps if _is_user(a, dataset) and a != path[0][0] and b in entities}


def _crowd(path: Path, graph: Graph, dataset: Dataset) -> str | None:
    """Counts everyone who could stand in for the user from whom the last step comes."""
    if len(path) not in (2, 3) or not _is_like(path[-1][1], dataset):
        return None
    head, (source, relation, _), (_, liked, answer) = path[0][0], *path[-2:]
    people = graph.answers(answer, int(graph.inverse(np.array(liked))))
    people = np.intersect1d(graph.answers(source, relation), people)
    count = int(np.count_nonzero(people != head))
    who, name = f"{count:,} {'person' if count == 1 else 'people'}", display_name(source, dataset)
    if source == head:
        return f"liked by {count:,} of this user's friends"
    if _is_user(source, dataset):
        return f"liked by {count:,} of a friend's friends"
    if source >= dataset.items.stop and count < LEAST_USERS:
        return f"liked by others with this user's {relation_name(relation, dataset)[0]}"
    if source >= dataset.items.stop:
        return f"liked by {who} with {relation_name(relation, dataset)[0]} {name}"
    if _is_like(int(graph.inverse(np.array(relation))), dataset):
        return f"liked by {who} who liked {name}"
    return f"liked by {who} with a {relation_name(relation, dataset)[0]} of {name}"


def _is_user(node: int, dataset: Dataset) -> bool:
    return dataset.kind_of(node) == "user"


def _is_like(relation: int, dataset: Dataset) -> bool:
    return dataset.task.asker == "user" and relation in dataset.task.targets


def relation_name(relation: int, dataset: Dataset) -> tuple[str, bool]:
    backward, row = divmod(relation, len(dataset.relations))
    return dataset.relation_name(row), bool(backward)


def _key(node: int, dataset: Dataset) -> str:
    return ":".join(("user", NEW_USER) if node == dataset.num_nodes else dataset.node(node))


def _node(key: str, dataset: Dataset) -> int:
    kind, id_ = key.split(":", 1)
    return int(dataset.vocabulary(kind).rows([id_])[0])


def display_name(node: int, dataset: Dataset) -> str:
    return "someone" if _is_user(node, dataset) else dataset.names.get(node, dataset.node(node)[1])
