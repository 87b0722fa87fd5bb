"""Two runs are compared on the same unseen rows, and lists that saw the answers are caught."""

import csv
import json

import numpy as np
import pytest
import scipy.stats
from command_line import refusal, succeed
from planted import as_events, film_tables, shop_rows

import kg_gcnr_jax as kg


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory):
    """On the same likes, with no attributes, and so with other row numbers."""
    run = tmp_path_factory.mktemp("quick")
    kg.train(
        kg.read(interactions=film_tables()["interactions"]), "quick", workdir=run, verbose=False
    )
    return run


def per_user(model, folder):
    model.evaluate(per_query=folder / "users.tsv")
    rows = csv.DictReader((folder / "users.tsv").read_text().splitlines(), delimiter="\t")
    return [float(row["ndcg@10"]) for row in rows]


def test_the_interval_is_that_of_a_paired_t_test(films_run, quick_run, tmp_path):
    found = json.loads(succeed("compare", films_run, quick_run, "--json").out)
    first, second = (per_user(kg.load(run), tmp_path) for run in (films_run, quick_run))
    assert [found["first/ndcg@10"], found["second/ndcg@10"]] == pytest.approx(
        np.mean([first, second], 1)
    )
    expected = scipy.stats.ttest_rel(second, first).confidence_interval()
    assert (found["ci_low/ndcg@10"], found["ci_high/ndcg@10"]) == pytest.approx(expected)
    assert f"{found['difference/ndcg@10']:.4f}" in succeed("compare", films_run, quick_run).out


def test_a_model_is_no_better_than_itself(facts):
    found = kg.compare(facts, facts)
    assert (found["difference/mrr"], found["better"]) == (0, "neither")
    assert found["first/mrr"] == pytest.approx(facts.evaluate()["mrr"])


def test_rows_that_either_run_learned_from_are_refused(films, films_run, facts_run):
    other = kg.train(kg.read(**film_tables(), split_seed=1), "quick", verbose=False)
    with pytest.raises(kg.InputError, match="second run cannot be scored fairly"):
        kg.compare(films, other)
    assert "one job" in refusal("compare", films_run, facts_run)[0]
    assert "needs RUN RUN" in refusal("compare", films_run)[0]


def test_served_lists_that_leave_out_the_answers_are_caught(films, quick_run):
    served = kg.load(quick_run).recommend(users=films.dataset.users.ids).columns
    with pytest.raises(kg.InputError, match=r"(?s)hold 0 of the answers.*compare"):
        films.evaluate(predictions=served)
    assert films.evaluate(predictions=served, trust_predictions=True)["recall@10"] == 0


def test_served_completions_that_leave_out_the_answers_are_caught(facts):
    test = facts.dataset.test
    heads, tails = ([facts.candidates[row] for row in ends] for ends in (test.heads, test.tails))
    seen = facts.update(kg={"head": heads, "relation": ["speaks"] * 30, "tail": tails})
    asked = [(head, "speaks", "?") for head in heads] + [("?", "speaks", tail) for tail in tails]
    with pytest.raises(kg.InputError, match="hold 0 of the answers"):
        facts.evaluate(predictions=seen.complete(queries=asked).columns)


def test_lists_that_put_the_answers_first_are_caught():
    rows = [row for row in shop_rows() if row[2] == "purchase"]
    model = kg.train(kg.read(interactions=as_events(rows)), "quick", verbose=False)
    with pytest.raises(kg.InputError, match="no other method passes"):
        model.evaluate(predictions=as_events([row[:2] for row in reversed(rows)]))


def test_lists_that_are_merely_bad_are_scored(films):
    users = films.dataset.users.ids
    wrong = {"user": users, "item": [f"f{(int(user[1:]) + 1) % 4}" for user in users]}
    assert films.evaluate(predictions=wrong)["recall@10"] == 0
