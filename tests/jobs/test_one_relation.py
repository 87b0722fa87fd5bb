"""The recipe for one relation of a large graph."""

import contextlib
import dataclasses
import itertools

import numpy as np
import pytest
from planted import as_table, language_facts
from recipes import blocks, run_recipe, write_csv

import kg_gcnr_jax as kg
from kg_gcnr_jax.explaining.wording import KNOWN, PRUNED
from kg_gcnr_jax.sampling.for_training.rounds import Hiding, draw_round
from kg_gcnr_jax.training.choices import background_asked

DRUGS = [f"drug{n}" for n in range(60)]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Who treats what is random, so only its twin relation could give an answer away."""
    folder, rng = tmp_path_factory.mktemp("drugs"), np.random.default_rng(0)
    diseases = [f"disease{n}" for n in range(59)] + ["asthma"]
    treats = [(drug, "treats", d) for drug in DRUGS for d in rng.choice(diseases, 5, replace=False)]
    facts = treats + [(disease, "treated_by", drug) for drug, _, disease in treats]
    facts += [(drug, "made_in", f"town{n % 40}") for n, drug in enumerate(DRUGS)]
    write_csv(folder / "facts.csv", as_table(facts + language_facts()))
    write_csv(folder / "drugs.csv", {"entity": DRUGS})
    write_csv(folder / "hunches.csv", as_table([("drug1", "treats", "asthma")]))
    printed = run_recipe("One relation of a large graph", folder, {"embedding.enabled": False})
    return folder, printed, kg.load(folder / "treats")


def test_a_planted_twin_does_not_raise_the_reported_figure(job):
    model = job[2]
    assert model.evaluate()["mrr"] < 0.2  # Guessing among the 60 of the right sort gives 0.08.
    assert "0.0% of the test pairs are already linked" in job[1][0].err


def test_candidates_of_one_end_are_scored_on_that_end_with_their_number(job):
    _, printed, model = job
    metrics = model.evaluate(candidates=DRUGS)
    assert (metrics["ends"], metrics["answers"], metrics["unreachable"]) == ("heads", 30, 0)
    assert 50 < metrics["heads of treats/candidates"] <= 60
    assert metrics["heads of treats/degree mrr"] == metrics["degree/mrr"] >= 1 / 60
    assert "heads of treats" in printed[1].out and "drug" in printed[2].out


def test_background_relations_are_neither_asked_nor_scored(job):
    model = job[2]
    with pytest.raises(kg.InputError, match="background"):
        model.complete("person1", "speaks")
    metrics = model.evaluate(as_table([("drug1", "treats", "town1"), ("drug1", "in", "town2")]))
    assert metrics["rows"] == 1 and "Left out 1 row(s)" in metrics["note"]


def test_a_small_target_borrows_questions_from_a_little_of_the_background(job):
    dataset = job[2].dataset
    hiding = Hiding(0.1, False, 0, 0, False, background_asked(dataset, 0.1))
    visible, questions = draw_round(dataset, hiding, np.random.default_rng(0))
    background = ~dataset.is_target(dataset.train)
    assert 0.015 < np.mean(~visible[background]) <= 0.02
    assert len(questions.answers) == 2 * np.count_nonzero(~visible)


def test_the_python_recipe_runs(job, monkeypatch, capsys):
    monkeypatch.setattr(kg, "train", lambda dataset, **_: job[2], raising=False)
    with contextlib.chdir(job[0]):
        exec(*blocks("One relation of a large graph", "python"), {})
    assert "explanation" in capsys.readouterr().out


def test_any_fact_is_explained_even_one_that_pruning_dropped(job):
    model = job[2]
    model = dataclasses.replace(model, config=kg.get_config(model.config, {"paths.walk_edges": 8}))
    asked = [("drug1", "treats", f"person{n}") for n in range(1, 300, 7)] + [
        ("drug1", "treats", "?!")
    ]
    asked += [("drug1", "treats", f"disease{n}") for n in range(59)]
    answers = model.score(asked, explain=True)
    assert answers["probability"] == model.score(asked)["probability"]
    pruned = [row for row in answers if row["explanation"].startswith(PRUNED)]
    known = [row for row in answers if row["explanation"].startswith(KNOWN)]
    assert pruned and known and all(row["probability"] == 1 for row in known)
    rows = {tuple(line.split(",")) for line in (job[0] / "facts.csv").read_text().splitlines()}
    for row in pruned:
        for path in row["paths"]:
            steps = [(start[7:], relation, end[7:]) for start, relation, end in path]
            assert set(steps) <= rows and "drug1" in steps[0] and row["tail"] in steps[-1]
            assert all({a[0], a[2]} & {b[0], b[2]} for a, b in itertools.pairwise(steps))
