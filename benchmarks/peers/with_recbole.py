"""RecBole's side. It runs in RecBole's environment, and prints JSON.

with_recbole.py curve FOLDER MODEL SECONDS: validation NDCG@10 as it trains, to the early stop.
with_recbole.py ripple FOLDER: the seconds of an epoch of RippleNet's interest propagation.
"""

import json
import sys
import time
import types
from pathlib import Path

STARTED = time.monotonic()

import torch  # noqa: E402
from recbole.config import Config  # noqa: E402
from recbole.data import create_dataset, data_preparation  # noqa: E402
from recbole.utils import KGDataLoaderState, get_model, get_trainer, init_seed  # noqa: E402

VALIDATION_PER_TRAINING = 4  # The most seconds of the one for each second of the other.
PATIENCE = 3  # Checks without a new best, however many epochs lie between them.


def scatter_mean(src, index, dim_size, dim):
    """All that KGIN needs of torch_scatter, which has no wheel. Its own works the same way."""
    total = src.new_zeros((dim_size, src.shape[1])).index_add_(dim, index, src)
    return total / torch.bincount(index, minlength=dim_size).clamp(min=1)[:, None]


def set_up(folder: Path, name: str):
    sys.modules["torch_scatter"] = types.SimpleNamespace(scatter_mean=scatter_mean)
    settings = {
        "data_path": str(folder.parent),
        "benchmark_filename": ["train", "valid", "valid"],
        "load_col": {
            "inter": ["user_id", "item_id"],
            "kg": ["head_id", "relation_id", "tail_id"],
            "link": ["item_id", "entity_id"],
        },
        "kg_reverse_r": name == "KGIN",  # As its paper has it: each fact in both directions.
        "metrics": ["NDCG"],
        "valid_metric": "NDCG@10",
        "eval_batch_size": 2**18,
        "show_progress": False,
    }
    config = Config(model=name, dataset=folder.name, config_dict=settings)
    init_seed(config["seed"], config["reproducibility"])
    train, valid, _ = data_preparation(config, create_dataset(config))
    model = get_model(name)(config, train._dataset)
    return config, get_trainer(config["MODEL_TYPE"], name)(config, model), train, valid


def curve(folder: Path, name: str, limit: str) -> dict:
    """The seconds leave out validation, which favours RecBole.

    A model that validates far more slowly than it trains is validated less often than each epoch.
    """
    config, trainer, train, valid = set_up(folder, name)
    points, spent = [], time.monotonic() - STARTED
    due = best_epoch = best_check = 0
    for epoch in range(config["epochs"]):
        start = time.monotonic()
        trainer._train_epoch(train, epoch)
        spent += time.monotonic() - start
        if spent < min(due, float(limit)):
            continue
        start = time.monotonic()
        figure = trainer.evaluate(valid, load_best_model=False)["ndcg@10"]
        due = spent + (time.monotonic() - start) / VALIDATION_PER_TRAINING
        if all(figure > earlier for _, earlier in points):
            best_epoch, best_check = epoch, len(points)
        points.append((spent, figure))
        stale = epoch - best_epoch > config["stopping_step"] and len(points) - best_check > PATIENCE
        if stale or spent > float(limit):
            break
    return {"curve": points}


def ripple(folder: Path) -> dict:
    """Without the loader and RippleNet's two further losses, which our side lacks too."""
    config, trainer, train, _ = set_up(folder, "RippleNet")
    train.set_mode(KGDataLoaderState.RS)
    model, batches = trainer.model, list(train)
    start = time.monotonic()
    for batch in batches:
        trainer.optimizer.zero_grad()
        model.loss(model(batch), batch[model.LABEL]).backward()
        trainer.optimizer.step()
    return {
        "seconds": time.monotonic() - start,
        "pairs": sum(map(len, batches)),
        "batch": len(batches[0]),
        "hops": model.n_hop,
        "triples": model.n_memory,
        "width": config["embedding_size"],
        "nodes": model.n_entities,
        "relations": model.n_relations,
    }


if __name__ == "__main__":
    job, folder, *rest = sys.argv[1:]
    del sys.argv[1:]  # RecBole reads them as settings.
    print(json.dumps({"curve": curve, "ripple": ripple}[job](Path(folder), *rest)))
