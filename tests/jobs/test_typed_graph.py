"""The recipe for a typed graph, on files in Hetionet's layout."""

import csv

from command_line import succeed, write_tsv
from recipes import run_recipe

import kg_gcnr_jax as kg

# A compound treats the disease that is associated with the gene that it binds.
TREATS = [(f"Compound::{n}", "CtD", f"Disease::{n % 20}") for n in range(200)]
WRONG = [(f"Compound::{n}", "CtD", f"Disease::{n + 7}") for n in range(3)]
MISSING = TREATS[3:13]


def publish(folder):
    facts = [(f"Compound::{n}", "CbG", f"Gene::{n % 40}") for n in range(200)]
    facts += [(f"Disease::{n % 20}", "DaG", f"Gene::{n}") for n in range(40)]
    facts += [(f"Disease::{n}", "DrD", f"Disease::{n + 1}") for n in range(0, 20, 2)]
    sources, relations, targets = zip(*facts, *TREATS[:3], *TREATS[13:], *WRONG, strict=True)
    ids = sorted({*sources, *targets})
    names, kinds = [id_.replace("::", " ") for id_ in ids], [id_.split(":")[0] for id_ in ids]
    folder.mkdir()
    write_tsv(folder / "edges.tsv", source=sources, metaedge=relations, target=targets)
    write_tsv(folder / "nodes.tsv", id=ids, name=names, kind=kinds)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def fact(row):
    return row["head"], row["relation"], row["tail"]


def test_published_files_become_a_reviewed_list(tmp_path):
    publish(tmp_path / "published")
    printed = run_recipe("A typed graph", tmp_path, {"embedding.enabled": False})
    assert "CbG <- DaG" in printed[2].out
    assert set(map(fact, rows_of(tmp_path / "doubts.tsv"))) == set(WRONG)
    candidates = rows_of(tmp_path / "candidates.tsv")
    assert set(map(fact, candidates[:10])) == set(MISSING)
    assert "Gene" in candidates[0]["explanation"]

    reviewed = {name: [row[name] for row in candidates] for name in candidates[0]}
    write_tsv(tmp_path / "reviewed.tsv", **reviewed, label=["1"] * 10 + ["0"] * 10)
    update = ("--kg", tmp_path / "reviewed.tsv", "--workdir", tmp_path / "reviewed")
    succeed("update", tmp_path / "drugs-mended", *update)
    chances = kg.load(tmp_path / "reviewed").score(map(fact, candidates))["probability"]
    assert chances == [1] * 10 + [0] * 10
