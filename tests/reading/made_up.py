"""Small files to read, and ways to look at what reading made of them."""

import re
import shlex

import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.known import known_rows

START, DAY = 1_700_000_000, 86_400


def write(folder, name, *lines):
    """A file of these lines, in which `~` stands for a tab."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line.replace("~", "\t") + "\n" for line in lines), encoding="utf-8")
    return path


def spelt(dataset, edges):
    rows = zip(edges.heads, edges.relations, edges.tails, strict=True)
    return sorted(
        f"{dataset.node(h)[1]} {dataset.relations.id(r)} {dataset.node(t)[1]}" for h, r, t in rows
    )


def graph(dataset):
    """The distinct edges that answers come from."""
    return sorted(set(spelt(dataset, known_rows(dataset, "answers").edges())))


def closed(dataset):
    return spelt(dataset, dataset.dislikes)


def likes(dataset):
    """As `user item`."""
    return [edge.replace(" interacts", "") for edge in graph(dataset) if " interacts " in edge]


def names(dataset):
    return {dataset.node(row)[1]: name for row, name in dataset.names.items()}


def says(dataset, words):
    return any(words in line for line in dataset.account)


def advice(cause, call=kg.read, *arguments, **keywords):
    """The options that a refusal suggests, each ready to be passed on."""
    with pytest.raises(kg.InputError, match=cause) as refusal:
        call(*arguments, **keywords)
    flags = re.findall(r"--config\.data\.(\w+)=('[^']*'|[^\s;]*[^\s;,.])", str(refusal.value))
    return [{option: shlex.split(value)[0]} for option, value in flags]
