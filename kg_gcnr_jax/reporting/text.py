"""The figures of `evaluate` and `compare`, laid out for a terminal."""

from collections.abc import Mapping
from typing import Any

from kg_gcnr_jax.evaluation.comparison import Comparison
from kg_gcnr_jax.evaluation.summary import Groups, Summary

MOST_RELATION_ROWS = 22
_LABELS = {"ci_low": "  95% interval from", "ci_high": "  to"}


def sentences(metrics: Mapping[str, Any]) -> list[str]:
    """On what was scored, and how."""
    part = metrics["part"]
    part = f"the {part} part" if part in ("test", "valid") else part
    asked = f"of {metrics['users']:,} users" if "users" in metrics else "in both directions"
    if metrics.get("ends", "both") != "both":
        asked = f"asking for {metrics['ends']} alone, since no other end is a candidate"
    lines = [f"Scored {part}: {metrics['rows']:,} rows, {asked}."]
    if metrics["part"] == "valid":
        lines.append(
            "These rows also chose the settings, which can make the figures a little high."
        )
    if count := metrics.get("unreachable"):
        lines.append(f"{count:,} answer(s) are unknown or not candidates, and count as misses.")
    if "auc" in metrics:
        lines.append(f"Negatives for auc and accuracy: {metrics['negatives']}.")
    if "baseline" in metrics:
        lines.append(f"The classical baseline, on likes alone, is {metrics['baseline']}.")
    if "content_baseline" in metrics:
        lines.append(f"The content baseline has {metrics['content_baseline']}.")
    return lines + ([metrics["note"]] if "note" in metrics else [])


def metrics_table(summary: Summary) -> str:
    """What was scored, the model beside the baselines, and the model by group."""
    judged, *others = summary.methods.items()
    interval = [(_LABELS[side], ends) for side, ends in summary.interval.items()]
    relations = dict([*summary.relations.items()][:MOST_RELATION_ROWS])
    tables: tuple[Groups, ...] = (
        dict([judged, *interval, *others]),
        summary.sorts,
        summary.histories,
    )
    tables += (summary.item_likes, summary.new_items, relations)
    blocks = ["\n".join(sentences(summary.flat())), *map(_table, filter(None, tables))]
    if (more := len(summary.relations) - MOST_RELATION_ROWS) > 0:
        blocks.append(f"--json has {more:,} more row(s) by relation.")
    return "\n\n".join(blocks)


def comparison_table(comparison: Comparison, first: str, second: str) -> str:
    """The two runs' figures, and the verdict in a sentence."""
    about, runs = comparison.about, {"first": first, "second": second}
    labels = {side: f"{side}: {run}" for side, run in runs.items()}
    labels |= {"difference": "second minus first"} | _LABELS
    table = _table({labels[group]: figures for group, figures in comparison.figures.items()})
    winner = runs.get(about["better"])
    verdict = f"{winner} is better" if winner else "These rows cannot tell the two runs apart"
    return "\n\n".join(["\n".join(sentences(about)), table, f"{verdict} by {about['by']}."])


def cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else f"{value:,}"


def _table(groups: Groups) -> str:
    names = list(next(iter(groups.values())))
    rows = [["", *names]]
    rows += [[group, *(cell(of.get(name)) for name in names)] for group, of in groups.items()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)
