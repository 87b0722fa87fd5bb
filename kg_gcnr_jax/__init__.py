"""KG-GCNR in JAX: recommends items, completes facts, and shows the paths behind each answer."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kg_gcnr_jax import ops
    from kg_gcnr_jax.config import get_config
    from kg_gcnr_jax.dataset.dataset import Dataset
    from kg_gcnr_jax.errors import InputError, Unfinished
    from kg_gcnr_jax.inference.answers import Answers
    from kg_gcnr_jax.inference.comparing import compare
    from kg_gcnr_jax.inference.model import Model, load
    from kg_gcnr_jax.networks.modules import Modules
    from kg_gcnr_jax.reading.reading import read
    from kg_gcnr_jax.reporting.report import report
    from kg_gcnr_jax.serving.replaying import with_events
    from kg_gcnr_jax.serving.server import serve
    from kg_gcnr_jax.training.batches import batches
    from kg_gcnr_jax.training.sweeps import sweep
    from kg_gcnr_jax.training.trainer import train

__all__ = [
    "Answers",
    "Dataset",
    "InputError",
    "Model",
    "Modules",
    "Unfinished",
    "batches",
    "compare",
    "get_config",
    "load",
    "ops",
    "read",
    "report",
    "serve",
    "sweep",
    "train",
    "with_events",
]

# Imported on first use, so that `--help` needs no JAX and `ops` no Flax.
_HOMES = {
    "Answers": "inference.answers",
    "Dataset": "dataset.dataset",
    "InputError": "errors",
    "Model": "inference.model",
    "Modules": "networks.modules",
    "Unfinished": "errors",
    "batches": "training.batches",
    "compare": "inference.comparing",
    "get_config": "config",
    "load": "inference.model",
    "read": "reading.reading",
    "report": "reporting.report",
    "serve": "serving.server",
    "sweep": "training.sweeps",
    "train": "training.trainer",
    "with_events": "serving.replaying",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module(f"{__name__}.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
