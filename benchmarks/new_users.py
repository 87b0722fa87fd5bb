"""How much accuracy users lose when training never saw them, and they bring their history.

python benchmarks/new_users.py --data FOLDER
"""

import dataclasses

import numpy as np
from absl import app, flags

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges

_DATA = flags.DEFINE_string("data", None, "A folder with train, valid and test.", required=True)
_RUNS = flags.DEFINE_integer("runs", 5, "How many tenths of the users are left out, in turn.")


def items_of(user: int, edges: Edges, dataset: kg.Dataset) -> list[str]:
    own = edges[(edges.heads == user) & dataset.is_target(edges)]
    return [dataset.items.id(item) for item in own.tails]


def without(users: np.ndarray, dataset: kg.Dataset) -> kg.Dataset:
    train, valid = (part[~np.isin(part.heads, users)] for part in (dataset.train, dataset.valid))
    return dataclasses.replace(dataset, train=train, valid=valid)


def main(_: list[str]) -> None:
    dataset = kg.read(_DATA.value)
    whole, recalls = kg.train(dataset, verbose=False), []
    users = np.random.default_rng(0).permutation(np.arange(dataset.users.start, dataset.num_nodes))
    for left_out in np.array_split(users, 10)[: _RUNS.value]:
        model = kg.train(without(left_out, dataset), verbose=False)
        for user in np.intersect1d(left_out, dataset.test.heads):
            parts = (dataset.train, dataset.valid, dataset.test)
            history, seen, wanted = (items_of(user, part, dataset) for part in parts)
            lists = (
                whole.recommend(dataset.users.id(user)),
                model.recommend(history=history, exclude=seen),
            )
            recalls.append([np.isin(wanted, answers["item"]).mean() for answers in lists])
    trained, new = np.mean(recalls, axis=0)
    error = np.diff(recalls).std() / np.sqrt(len(recalls)) / trained
    print(f"Recall@10 of {len(recalls):,} users: {trained:.4f} trained on, {new:.4f} left out")
    print(f"Kept: {new / trained:.1%} (standard error {error:.1%})")


if __name__ == "__main__":
    app.run(main)
