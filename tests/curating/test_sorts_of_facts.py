"""Facts that have no direction, that are denied, or that have times."""

import itertools

import numpy as np
import pytest
from planted import SMALL, as_table

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import linking


def resemblances():
    """Most pairs within groups of eight, each written once in an order that means nothing."""
    rng = np.random.default_rng(0)
    groups = (itertools.combinations(range(first, first + 8), 2) for first in range(0, 200, 8))
    pairs = [pair for group in groups for pair in group if rng.random() < 0.7]
    names = rng.permutation(200)
    return [(f"d{names[a]}", "resembles", f"d{names[b]}") for a, b in pairs]


def turned(facts):
    return [fact[::-1] for fact in facts]


def trained(dataset, **changes):
    return kg.train(dataset, kg.get_config(SMALL, changes), verbose=False)


@pytest.mark.parametrize("facts", [resemblances(), resemblances() + turned(resemblances())])
def test_the_account_tells_of_a_relation_that_seems_to_have_no_direction(facts):
    tree = [(f"n{n}", "is_a", f"n{n // 3**up}") for n in range(27, 243) for up in (1, 2, 3)]
    dataset = kg.read(kg=as_table(facts + tree))
    assert [dataset.relations.id(row) for row in dataset.task.seem_symmetric] == ["resembles"]
    assert "--config.data.symmetric=resembles" in " ".join(dataset.account)


def test_an_answer_whose_reverse_is_known_is_marked():
    facts = resemblances()
    model = trained(kg.read(kg=as_table(facts)), **{"paths.enabled": False})
    answers = model.complete(facts[5][2], "resembles", k=200)
    marked = {row["answer"] for row in answers if row["reverse_known"]}
    assert marked == {head for head, _, tail in facts if tail == facts[5][2]}


def test_a_symmetric_fact_and_its_reverse_are_one():
    facts = resemblances()
    dataset = kg.read(kg=as_table(facts + turned(facts[::2])), symmetric="resembles")
    assert sum(map(len, (dataset.train, dataset.valid, dataset.test))) == len(facts)
    assert not linking(dataset.test, dataset.train).any()
    model = trained(dataset)
    assert set(model.score(facts + turned(facts))["probability"]) == {1}
    found = model.discover("resembles", k=60)
    pairs = {frozenset(pair) for pair in zip(found["head"], found["tail"], strict=True)}
    assert len(pairs) == 60 and not pairs & {frozenset(fact[::2]) for fact in facts}
    as_tail = model.complete(relation="resembles", tail="d0")
    assert model.complete("d0", "resembles")["answer"] == as_tail["answer"]
    assert model.evaluate()["mrr"] > 0.4


def test_a_symmetric_relation_must_exist():
    with pytest.raises(kg.InputError, match="Did you mean resembles"):
        kg.read(kg=as_table(resemblances()), symmetric="resemble")


def test_denied_facts_lower_the_facts_that_are_like_them():
    """Drugs treat what they bind, but those in the last ten groups were found not to."""
    facts = [(f"drug{n}", "binds", f"target{n}") for n in range(300)]
    facts += [(f"target{n}", "causes", f"disease{n % 30}") for n in range(300)]
    facts += [(f"drug{n}", "breaks_down_in", "gut") for n in range(200, 300)]
    treats = [(f"drug{n}", "treats", f"disease{n % 30}") for n in range(300)]
    true, denied, unknown = facts + treats[:180], treats[200:280], treats[280:]
    labelled = as_table(true + denied) | {"label": [1] * len(true) + [0] * len(denied)}
    told, untold = (trained(kg.read(kg=table)) for table in (labelled, as_table(true)))

    def chance(model, facts):
        lists = model.complete(queries=[(head, "treats", "?") for head, _, _ in facts], k=999)
        scores = {(row["head"], "treats", row["answer"]): row["score"] for row in lists}
        return np.exp([scores[fact] for fact in facts]).mean()

    assert chance(told, unknown) < chance(untold, unknown) / 3
    assert chance(told, treats[180:200]) > 0.5


def meetings(days):
    """Each country meets a partner that changes every twenty days, and now and then another."""
    rng, rows = np.random.default_rng(0), []
    for day in days:
        for country in rng.choice(40, 15, replace=False):
            step = 1 + (day + country) // 20 if rng.random() < 0.8 else rng.integers(1, 40)
            date = np.datetime64("2024-01-01") + day
            rows.append((f"c{country}", "meets", f"c{(country + step) % 40}", str(date)))
    return rows


def dated(rows):
    return as_table([row[:3] for row in rows]) | {"date": [row[3] for row in rows]}


def test_dated_facts_are_split_by_time_recur_and_count_more_when_recent():
    dataset = kg.read(kg=dated(meetings(range(78))))
    assert sum(map(len, (dataset.train, dataset.valid, dataset.test))) == 78 * 15
    assert dataset.train.times.max() < dataset.valid.times.min() < dataset.test.times.min()
    model = trained(dataset)
    answers = model.complete(queries=[(f"c{n}", "meets", "?") for n in range(40)], k=1)
    settled = [n for n in range(40) if (77 + n) % 20 > 7]  # These changed over a week ago.
    partners = {n: f"c{(n + 1 + (77 + n) // 20) % 40}" for n in settled}
    assert np.mean([answers["answer"][n] == partners[n] for n in settled]) > 0.85
    again = model.update(kg=dated([("c0", "meets", "c4", "2024-04-01")]))
    assert len(again.dataset.added) == 1


def test_a_rank_is_filtered_by_the_answers_of_the_same_moment(tmp_path):
    model = trained(kg.read(kg=dated(meetings(range(30)))), **{"paths.enabled": False})
    first, second = model.complete("c0", "meets", k=2)["answer"]

    def ranks(*dates):
        rows = [("c0", "meets", tail, on) for tail, on in zip((first, second), dates, strict=True)]
        return model.evaluate(dated(rows))["all tails/mrr"]

    assert ranks("2025-01-01", "2025-01-01") == 1 and ranks("2025-01-01", "2025-01-02") == 0.75
