"""What `evaluate` returns, laid out for a terminal."""

from collections.abc import Mapping
from typing import Any

Groups = dict[str, dict[str, Any]]

MOST_RELATION_ROWS = 22
_STARTS = {
    "interval": ("ci_low", "ci_high"),
    "sorts": ("repeat items", "new items"),
    "histories": ("history ",),
    "relations": ("all heads", "all tails", "heads of ", "tails of "),
}
_LABELS = {"ci_low": "  95% interval from", "ci_high": "  to"}


def tables(metrics: Mapping[str, Any]) -> dict[str, Groups]:
    """The figures of `methods`, and those of the judged one in each way of grouping them.

    >>> found = tables({"part": "test", "mrr": 0.5, "popularity/mrr": 0.1, "history 0/mrr": 0.2})
    >>> found["methods"], found["histories"]
    ({'model': {'mrr': 0.5}, 'popularity': {'mrr': 0.1}}, {'history 0': {'mrr': 0.2}})
    """
    found: dict[str, Groups] = {kind: {} for kind in ("methods", *_STARTS)}
    for key, value in metrics.items():
        group, _, name = key.rpartition("/")
        if group or isinstance(value, float):
            kind = next((kind for kind in _STARTS if group.startswith(_STARTS[kind])), "methods")
            found[kind].setdefault(group or metrics.get("scored", "model"), {})[name] = value
    return found


def summary(metrics: Mapping[str, Any]) -> list[str]:
    """Sentences on what was scored, and how."""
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
    return lines + ([metrics["note"]] if "note" in metrics else [])


def metrics_table(metrics: Mapping[str, Any]) -> str:
    """The summary, the model beside the baselines, and the model by group."""
    found = tables(metrics)
    judged, *others = found["methods"].items()
    interval = [(_LABELS[side], ends) for side, ends in found.pop("interval").items()]
    found["methods"], relations = dict([judged, *interval, *others]), found["relations"]
    found["relations"] = dict([*relations.items()][:MOST_RELATION_ROWS])
    blocks = ["\n".join(summary(metrics)), *map(_table, filter(None, found.values()))]
    if (more := len(relations) - MOST_RELATION_ROWS) > 0:
        blocks.append(f"--json has {more:,} more row(s) by relation.")
    return "\n\n".join(blocks)


def comparison_table(found: Mapping[str, Any], first: str, second: str) -> str:
    """What `compare` returns, and its verdict in a sentence."""
    labels = {"first": first, "second": f"{second} ", "difference": "second minus first"} | _LABELS
    groups: Groups = {label: {} for label in labels.values()}
    for key, value in found.items():
        group, _, name = key.partition("/")
        if name:
            groups[labels[group]][name] = value
    winner = {"first": first, "second": second}.get(found["better"])
    verdict = f"{winner} is better" if winner else "These rows cannot tell the two runs apart"
    return "\n\n".join(["\n".join(summary(found)), _table(groups), f"{verdict} by {found['by']}."])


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
