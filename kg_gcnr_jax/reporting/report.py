"""One HTML page that says how good a model is, and needs no other file, script or network."""

import dataclasses
import os
from typing import Any

import jinja2
from markupsafe import Markup

from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import HeldOut, has_held_out
from kg_gcnr_jax.evaluation.methods import MODEL, SCORES
from kg_gcnr_jax.evaluation.results import Lists
from kg_gcnr_jax.evaluation.summary import Evaluation
from kg_gcnr_jax.explaining.wording import NO_PATH
from kg_gcnr_jax.files import atomic_path
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.reporting import figures, text
from kg_gcnr_jax.reporting.samples import samples
from kg_gcnr_jax.reporting.tradeoffs import MOST_USERS, SETTINGS, tradeoffs

K, DEPTH = 10, 50  # The cut-off of the tables, and the end of the curves.

Charts = dict[str, Markup]  # By caption.


def report(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes the page, whole or not at all. It names no user."""
    with atomic_path(path) as partial:  # First, so that a bad path fails before the work.
        partial.write_text(_page(model), encoding="utf-8")


def _page(model: Model) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = text.cell
    held = model.held_out() if has_held_out(model.dataset) else None
    return environment.get_template("report.html").render(
        asker=model.dataset.task.asker,
        sizes=model.dataset.describe_size(),
        accuracy=_accuracy(evaluate(held, DEPTH)) if held else None,
        shaping=_shaping(held) if held and model.dataset.task.judges_lists else None,
        shaped_users=MOST_USERS,
        learning=_learning(model),
        samples=samples(model),
        rules=_rules(model) if model.dataset.task.both_ends else {},
        no_path=NO_PATH,
        account=model.dataset.account,
    )


def _accuracy(evaluation: Evaluation) -> dict[str, Any]:
    summary, judges_lists = evaluation.summary(K), isinstance(evaluation.judged, Lists)
    drawn = {name: result for name, result in evaluation.results.items() if name not in SCORES}
    evaluation = dataclasses.replace(evaluation, results=drawn)
    headline = (
        [f"recall@{K}", f"ndcg@{K}", f"coverage@{K}"]
        if judges_lists
        else ["mrr", "hits@1", "hits@10"]
    )
    charts = _against_k(evaluation)
    if evaluation.pairs and (auc := summary.methods[MODEL].get("auc")):
        charts[f"ROC (AUC {auc:.3f})"] = figures.roc(evaluation.pairs)
    return {
        "summary": text.sentences(summary.flat()),
        "headline": headline,
        **summary._asdict(),
        "drawn": {name: summary.methods[name] for name in drawn},
        "charts": charts,
        "history_charts": _by_history(evaluation, headline[:2], judges_lists),
    }


def _against_k(evaluation: Evaluation) -> Charts:
    found = {method: result.curves(DEPTH) for method, result in evaluation.results.items()}
    return {
        f"{name.capitalize()} at k": figures.against_k({m: of[name] for m, of in found.items()})
        for name in found[MODEL]
    }


def _by_history(evaluation: Evaluation, names: list[str], judges_lists: bool) -> Charts:
    groups = dict(evaluation.by_history())
    found = {
        method: [result.metrics(K, rows) for rows in groups.values()]
        for method, result in evaluation.results.items()
    }
    label = "likes in the history" if judges_lists else "facts about the head"
    return {
        name: figures.by_group(
            list(groups), {method: [one[name] for one in of] for method, of in found.items()}, label
        )
        for name in names
    }


def _shaping(held: HeldOut) -> Charts:
    return {
        f"The cost of {name}": figures.tradeoff(
            name, SETTINGS, {f"ndcg@{K}": found.ndcg, found.effect_name: found.effect}
        )
        for name, found in tradeoffs(held, K).items()
    }


def _rules(model: Model) -> dict[str, dict[str, dict[str, Any]]]:
    """By relation, and then by rule."""
    found: dict[str, dict[str, dict[str, Any]]] = {}
    for row in model.rules():
        relation = row.pop("relation")
        name, rule = model.dataset.rules.relation_names.get(relation, relation), row.pop("rule")
        found.setdefault(name, {})[rule] = row
    return found


def _learning(model: Model) -> Charts:
    phases: dict[str, list[dict[str, Any]]] = {}
    for record in model.history:
        if "phase" in record and "step" in record:
            phases.setdefault(record["phase"], []).append(record)
    metric = "valid NDCG, no cut-off" if model.dataset.task.judges_lists else "valid MRR"
    return {phase.capitalize(): figures.learning(of, metric) for phase, of in phases.items()}
