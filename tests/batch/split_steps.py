"""Prints, for each compiled program with the table split, its largest array on one device."""

import json
import math
import re

import jax
import numpy as np
from planted import SMALL

import kg_gcnr_jax as kg
from kg_gcnr_jax.ranking import vectors
from kg_gcnr_jax.training import steps as updates
from kg_gcnr_jax.training.choices import resolve
from kg_gcnr_jax.training.phases import embedding_histories, embedding_rounds
from kg_gcnr_jax.training.phases import pretrain as pretrain_phase
from kg_gcnr_jax.training.phases.pruning import Pruning
from kg_gcnr_jax.training.phases.start import initial_params
from kg_gcnr_jax.training.run import Run


def largest(lowered):
    shapes = re.findall(r"f32\[([\d,]+)\]", lowered.compile().as_text())
    return max(math.prod(map(int, shape.split(","))) for shape in shapes)


def main():
    ends = np.random.default_rng(0).permutation(20_002).astype(str).reshape(2, -1).tolist()
    dataset = kg.read(kg={"head": ends[0], "relation": ["r"] * len(ends[0]), "tail": ends[1]})
    changes = {"devices.split_table": True, "embedding.candidates": 256, "paths.enabled": False}
    run = Run(dataset, resolve(kg.get_config(SMALL, changes), dataset))
    layout, params = run.layout, initial_params(run)
    state = updates.first_state(updates.adam(), True, layout, layout.put(params["embedding"]))
    (examples,) = next(embedding_rounds.steps(run, Pruning(run), None, (0, 0))).parts
    (facts,) = next(pretrain_phase.pretrain_phase(run, params).steps((0, 0))).parts
    step = (run.scorer, layout, "softmax", state.params, examples, 0.1)
    some_rows = [
        (1.0, jax.tree.map(np.zeros_like, updates.take_rows(params["embedding"], facts.rows)))
    ]
    (sample,) = next(embedding_histories.steps(run, Pruning(run), (0, 0))).parts
    moved = (updates.adam(), layout, state)
    programs = {
        "pretrain": pretrain_phase._gradient.jitted.lower(layout, state.params, facts, 0.1, 0.1),
        "update some rows": updates.update.jitted.lower(
            *moved, some_rows, facts.rows, 0.1, 0.5, 1.0
        ),
        "rounds": embedding_rounds.gradient.jitted.lower(*step),
        "histories": embedding_histories.gradient.jitted.lower(*step[:4], sample, 0.1, 0.1),
        "update all rows": updates.update.jitted.lower(
            *moved, [(1.0, state.params)], None, 0.1, 0.5, 1.0
        ),
        "encode": vectors._encode_split.jitted.lower(
            run.scorer, layout, state.params, *examples.graph
        ),
    }
    tables = [x for path, x in jax.tree.leaves_with_path(state) if updates.is_table(path)]
    found = {
        "table": params["embedding"]["table"].shape,
        "shards": [shard.data.shape for table in tables for shard in table.addressable_shards],
        "largest": {name: largest(lowered) for name, lowered in programs.items()},
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
