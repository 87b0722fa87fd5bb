"""A model in forms that need nothing of this package: vectors, and the scorer as StableHLO."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Protocol

import jax
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.buckets import Location
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import HeldOut, has_held_out
from kg_gcnr_jax.evaluation.methods import MODEL
from kg_gcnr_jax.files import new_folder
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.ranking.ranker import Ranker

FORMAT_VERSION = 1
ACCURACY_AT, EXAMPLES, QUERIES_AT_ONCE = 10, 4, 1024
PLATFORMS = ("cpu", "cuda", "tpu")


class Exportable(Protocol):
    """What an export needs of a `Model`."""

    @property
    def dataset(self) -> Dataset: ...
    @property
    def params(self) -> Params: ...
    @property
    def scorer(self) -> Scorer: ...
    def inputs(self, queries: Any) -> Inputs: ...
    def ranker(self, use: str) -> Ranker: ...
    def held_out(self) -> HeldOut: ...


def export(model: Exportable, folder: Location) -> dict[str, Any]:
    """Writes all of the folder or nothing, and returns what its `export.json` holds."""
    with new_folder(folder) as partial:
        ranker = model.ranker("answers")
        description = {
            "format_version": FORMAT_VERSION,
            "vectors": _write_vectors(model, ranker, partial),
            "scorer": _write_scorer(model, partial),
            "accuracy": _accuracy(model),
        }
        (partial / "export.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
    return description


def query_vectors(model: Exportable, queries: Any) -> np.ndarray:
    """[query, dim] for some users, or for (head, relation, tail) rows with a `?`."""
    if not model.scorer.embedding:
        raise InputError("This model has no vectors: it was trained with embedding.enabled off.")
    asked = model.inputs(queries).batch.queries
    return _query_vectors(model.ranker("answers"), asked.heads, asked.relations)


def _accuracy(model: Exportable) -> dict[str, Any] | None:
    """Of the inner products alone, which is what an exact index would reach."""
    if not (model.scorer.embedding and has_held_out(model.dataset)):
        return None
    held = model.held_out()
    scorer = dataclasses.replace(model.scorer, embedding=model.scorer.embedding.clone(shortlist=0))
    params = {name: held.ranker.params[name] for name in ("embedding", "mix")}
    held = held._replace(ranker=dataclasses.replace(held.ranker, scorer=scorer, params=params))
    results = evaluate(held, ACCURACY_AT, {MODEL: methods.embedding}).results
    return {"part": held.part, **results[MODEL].metrics(ACCURACY_AT)}


def _write_vectors(model: Exportable, ranker: Ranker, folder: Path) -> dict[str, Any] | None:
    if not model.scorer.embedding:
        return None
    dataset = model.dataset
    vectors = np.asarray(ranker.vectors.nodes)[: dataset.num_candidates]
    kind = dataset.task.answer
    answers = {"item": "items.parquet", "entity": "entities.parquet"}[kind]
    _write_table(folder / answers, kind, model.dataset.candidates.ids, vectors)
    queries = "kg_gcnr_jax.inference.exporting.query_vectors(model, [(head, relation, '?')])"
    if dataset.task.asker == "user":
        queries, users = "users.parquet", np.arange(dataset.users.start, dataset.users.stop)
        asking = _query_vectors(ranker, users, np.full(len(users), dataset.task.target))
        _write_table(folder / queries, "user", dataset.users.ids, asking)
    _, nearest = ops.eip_top_k(query_vectors(model, _examples(model)), vectors, ACCURACY_AT)
    return {
        "answers": answers,
        "queries": queries,
        "width": vectors.shape[1],
        "similarity": "inner product",
        "example_answers": [list(map(dataset.candidates.id, row)) for row in nearest.tolist()],
    }


def _write_table(path: Path, kind: str, ids: list[str], vectors: np.ndarray) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pyarrow.parquet.write_table(pa.table({kind: ids, "vector": column}), path)


def _query_vectors(ranker: Ranker, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
    size, nodes = min(len(heads), QUERIES_AT_ONCE) or 1, ranker.vectors.nodes
    vectors = np.zeros((len(heads), nodes.shape[1]), np.float32)
    for start in range(0, len(heads), size):
        rows = np.arange(start, start + size) % len(heads)  # One shape, so one compilation.
        vectors[rows] = ranker.query_vectors(heads[rows], relations[rows])
    return vectors


def _write_scorer(model: Exportable, folder: Path) -> dict[str, Any]:
    examples = _examples(model)
    inputs = model.inputs(examples)
    fixed = _flat({"params": model.params, "graph": inputs.graph, "learned": inputs.learned})
    per_query = flat_batch(inputs)
    (folder / "scorer.jaxexport").write_bytes(_exported(model, inputs).serialize())
    np.savez(folder / "fixed.npz", allow_pickle=False, **fixed)
    np.savez(folder / "example.npz", allow_pickle=False, **per_query)
    (folder / "candidates.json").write_text(
        json.dumps(model.dataset.candidates.ids), encoding="utf-8"
    )
    return {
        "call": "jax.export.deserialize(scorer.jaxexport).call(*fixed.npz, *example.npz)",
        "returns": "[query, candidate] log probabilities, in the order of candidates.json",
        "jax_version": jax.__version__,
        "platforms": list(PLATFORMS),
        "fixed": list(fixed),
        "per_query": list(per_query),
        "example_queries": examples,
    }


def flat_batch(inputs: Inputs) -> dict[str, np.ndarray]:
    """The exported scorer's last arguments, by name and in order."""
    return _flat({"batch": inputs.batch})


def _flat(tree: dict[str, Any]) -> dict[str, Any]:
    """Each array under its path. The parts stay in their given order, which JAX would sort."""
    leaves = (
        leaf for name, part in tree.items() for leaf in jax.tree.leaves_with_path({name: part})
    )
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(x) for path, x in leaves
    }


def _examples(model: Exportable) -> list[Any]:
    dataset = model.dataset
    if dataset.task.asker == "user":
        return dataset.users.ids[:EXAMPLES]
    relation = dataset.relations.id(dataset.task.target)
    return [[head, relation, "?"] for head in dataset.entities.ids if head != "?"][:EXAMPLES]


def _exported(model: Exportable, inputs: Inputs) -> jax.export.Exported:
    """Takes any number of queries, and has no loop over them, whichever backend traced it."""
    (count,) = jax.export.symbolic_shape("query")
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((count, *x.shape[1:]), x.dtype), inputs.batch
    )
    leaves, structure = jax.tree.flatten((model.params, inputs._replace(batch=batch)))

    def score(*arrays: Array) -> Array:
        params, given = jax.tree.unflatten(structure, arrays)

        def score_one(query: Any) -> Array:
            batch = jax.tree.map(lambda x: x[None], query)
            return model.scorer(params, given._replace(batch=batch))[0]

        return jax.vmap(score_one)(given.batch)

    return jax.export.export(jax.jit(score), platforms=PLATFORMS)(*leaves)
