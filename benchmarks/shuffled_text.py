"""What descriptions that belong to other items cost, where no item is new.

python benchmarks/shuffled_text.py --data FOLDER [--column description] [--minutes 3] [--seeds 3]

The folder's training rows are split at random, and the column is shuffled or left out.
"""

from pathlib import Path

import numpy as np
from absl import app, flags
from new_items import table

import kg_gcnr_jax as kg

_COLUMN = flags.DEFINE_string("column", "description", "Of the items.")


def main(_: list[str]) -> None:
    given, column = flags.FLAGS, _COLUMN.value
    likes, items = (table(Path(given.data), stem) for stem in ("train", "items"))
    items = items[items.item.isin(likes.item)]
    shuffled = items.assign(**{column: np.random.default_rng(0).permutation(items[column])})
    means = {}
    for name, version in {"left out": items.drop(columns=column), "shuffled": shuffled}.items():
        dataset = kg.read(interactions=likes, items=version, valid_share=0.1, test_share=0.2)
        runs = (
            kg.train(dataset, minutes=given.minutes, seed=seed, verbose=False).evaluate()
            for seed in range(given.seeds)
        )
        means[name] = np.mean([(run["recall@10"], run["ndcg@10"]) for run in runs], axis=0)
        print(f"{name}: Recall@10 {means[name][0]:.4f}, NDCG@10 {means[name][1]:.4f}", flush=True)
    print("change: {:+.1%} and {:+.1%}".format(*means["shuffled"] / means["left out"] - 1))


if __name__ == "__main__":
    app.run(main)
