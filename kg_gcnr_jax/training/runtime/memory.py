"""Refuses a run that cannot fit in the machine's memory, before any time is spent on it."""

from pathlib import Path

import psutil
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
BYTES_PER_EDGE = 200  # In the data, in the graph, and while a round's graph is built.


def require_room(config: ConfigDict, dataset: Dataset, on_cpu: bool) -> None:
    needs, limit = least_bytes(config, dataset, on_cpu), machine_bytes()
    if sum(needs.values()) > limit:
        raise InputError(
            f"Training needs at least {sum(needs.values()) / 2**30:,.1f} GiB of memory, and this "
            f"machine has {limit / 2**30:,.1f}.\n{max(needs, key=needs.__getitem__)}"
        )


def least_bytes(config: ConfigDict, dataset: Dataset, on_cpu: bool) -> dict[str, float]:
    """Low estimates, so that no run that fits is refused, each under the way to lower it."""
    vectors, paths = config.embedding, config.paths
    table = dataset.entities.stop * (7 if on_cpu else 2)  # Copies: optimiser, best, start.
    convolved = dataset.num_nodes * (vectors.layers + 2) * on_cpu
    candidates = min(max(vectors.candidates, vectors.batch_size), dataset.num_candidates)
    interests = vectors.hops * vectors.triples * vectors.width
    step = vectors.batch_size * (candidates + interests) * (8 if on_cpu else 1)
    messages = (paths.nodes + paths.edges) * paths.width * paths.layers * on_cpu
    subgraphs = paths.batch_size * (32 * paths.nodes + 3 * paths.edges)
    floats = {
        "Lower --config.embedding.width, or set --config.embedding.enabled=false.": (
            vectors.enabled * vectors.width * (table + convolved + 8 * vectors.width)
        ),
        "Lower --config.embedding.batch_size, candidates or triples.": vectors.enabled * step,
        "Lower --config.paths.nodes, edges, width or batch_size.": (
            paths.enabled * (messages + subgraphs + 3 * paths.layers * paths.width**2)
        ),
    }
    graph = {"Train on fewer rows, or on a larger machine.": BYTES_PER_EDGE * len(dataset.train)}
    return graph | {remedy: 4 * count for remedy, count in floats.items()}


def machine_bytes() -> float:
    installed = psutil.virtual_memory().total
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    return min(installed, int(limit)) if limit.isdigit() else installed
