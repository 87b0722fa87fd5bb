"""Brings a dataset that an earlier release saved up to the current format."""

from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.content import NO_CONTENT

_COLUMNS = ("heads", "relations", "tails", "times")


def upgrade_format_1(text: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Changes the contents of `dataset.json` and `edges.npz` in place."""
    has_users = bool(text["users"])
    text["task"] = {
        "asker": "user" if has_users else "entity",
        "answer": "item" if has_users else "entity",
        "targets": text["targets"],
        "timed": bool(np.isfinite(arrays["train_times"]).any()),
        "repeats": text["rules"].pop("repeats", False),
    }
    text["rules"] = _rules(text["rules"])
    text["rules"]["options"]["content"] = "off"
    text |= {"num_values": 0, "content": NO_CONTENT.to_stored()[0]}
    for part in ("order_lines", "withdrawn"):
        arrays |= {f"{part}_{column}": arrays[f"train_{column}"][:0] for column in _COLUMNS}
    arrays["order_lines_quantities"] = np.zeros(0, np.float32)
    # Format 1 told how it was cut in its account alone, and had one set of dislikes.
    split = next((line for line in text["account"] if line.startswith("Split ")), "")
    text |= {"valid_was_cut": not text["given_split"] or "valid cut" in split, "num_recent": 0}
    for moment in ("valid", "test", "recent"):
        start = np.fmin.reduce(arrays.get(f"{moment}_times", []), initial=np.nan)
        later = (arrays["dislikes_times"] >= start) & ("by time" in split)
        for column in _COLUMNS:
            arrays[f"dislikes_before_{moment}_{column}"] = arrays[f"dislikes_{column}"][~later]


def _rules(rules: dict[str, Any]) -> dict[str, Any]:
    attributes = {"item": {}, "user": {}, "entity": {}} | rules.get("attributes", {})
    for columns in attributes.values():
        for rule in columns.values():
            rule |= {"bin_edges": rule.pop("starts")[1:], "notation": rule.pop("habits")}
    notations = rules.pop("habits", {})
    return {"likes": {}} | rules | {"attributes": attributes, "notations": notations}
