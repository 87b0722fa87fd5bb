"""`evaluate` says what slow loops over the model's own answers say."""

import collections
import dataclasses
import json
import math

import numpy as np
import pytest
from planted import as_table, language_facts
from sklearn.metrics import roc_auc_score

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.reporting.text import metrics_table

FILMS = [f"f{n}" for n in range(120)]


def changed(model, **parts):
    return dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, **parts))


def spelt(model, edges):
    node = model.dataset.node
    return [(node(h)[1], node(t)[1]) for h, t in zip(edges.heads, edges.tails, strict=True)]


def pairs(rows, **more):
    return {"user": [user for user, _ in rows], "item": [item for _, item in rows], **more}


def list_metrics(rows, lists, k, catalogue):
    wanted, total = collections.defaultdict(set), collections.Counter()
    for user, item in rows:
        wanted[user].add(item)
    for user, items in wanted.items():
        gains = [1 / math.log2(at + 2) for at, item in enumerate(lists[user][:k]) if item in items]
        recall, precision = len(gains) / len(items), len(gains) / k
        total["recall"] += recall
        total["precision"] += precision
        total["f1"] += 2 * recall * precision / (recall + precision) if gains else 0
        total["ndcg"] += sum(gains) / sum(1 / math.log2(at + 2) for at in range(min(k, len(items))))
    found = {f"{name}@{k}": value / len(wanted) for name, value in total.items()}
    shown = {item for user in wanted for item in lists[user][:k]}
    return found | {f"coverage@{k}": len(shown) / catalogue}


def recommended(model, rows, **options):
    lists = collections.defaultdict(list)
    for row in model.recommend(users=[user for user, _ in rows], **options):
        lists[row["user"]].append(row["item"])
    return lists


def agree(metrics, expected):
    return {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def untested(films):
    """As if trained from given train and valid files, and the rows of its test file."""
    return changed(films, test=Edges.of(), given_split=True), spelt(films, films.dataset.test)


@pytest.fixture(scope="module")
def own(films):
    return films.evaluate()


@pytest.mark.parametrize(("k", "among"), [(2, None), (10, FILMS[:50]), (200, FILMS[:9])])
def test_list_metrics_equal_a_loop_over_the_recommendations(untested, k, among):
    model, rows = untested
    unknown = [("ann", "f1"), ("bob", "f2"), ("bob", "f3"), ("bob", "f6"), ("u1", "a new film")]
    rows = rows + unknown
    metrics = model.evaluate(pairs(rows), k=k, candidates=among)
    lists = recommended(model, rows, k=k, candidates=among)
    assert agree(metrics, list_metrics(rows, lists, k, len(among or FILMS)))
    assert metrics["users"] == len({user for user, _ in rows})
    assert metrics["unreachable"] == sum(item not in (among or FILMS) for _, item in rows)
    assert metrics["history 0/users"] == 2


def test_a_run_that_cut_its_own_parts_is_scored_on_a_file_as_it_answers(films):
    rows = [(f"u{n}", f"f{(n + 1) % 120}") for n in range(200)]
    expected = list_metrics(rows, recommended(films, rows, k=50), 50, 120)
    assert agree(films.evaluate(pairs(rows), k=50), expected)


def test_the_runs_own_test_rows_stay_out_of_the_graph_when_given_as_a_file(films, own):
    again = films.evaluate(pairs(spelt(films, films.dataset.test)))
    assert again == own | {"part": "the given table"}


def test_popularity_lists_the_most_liked_items_that_a_user_lacks(films, own):
    dataset, rows = films.dataset, spelt(films, films.dataset.test)
    train = spelt(films, dataset.train[dataset.is_target(dataset.train)] + dataset.valid)
    counts, seen = collections.Counter(i for _, i in train), set(train)
    order = sorted(films.candidates, key=lambda item: -counts[item])
    lists = {user: [item for item in order if (user, item) not in seen] for user, _ in rows}
    assert agree(own, {f"popularity/{n}": v for n, v in list_metrics(rows, lists, 10, 120).items()})


def test_planted_tastes_beat_popularity_and_chance(own):
    assert min(own["recall@10"], own["ease/recall@10"]) > 2 * own["popularity/recall@10"]
    assert own["auc"] > 0.8 and own["accuracy"] > 0.75


def test_history_groups_add_up_to_the_whole(own):
    groups = [key.removesuffix("users") for key in own if key.endswith("/users")]
    assert sum(own[f"{group}users"] for group in groups) == own["users"] and len(groups) > 1
    total = sum(own[f"{group}users"] * own[f"{group}recall@10"] for group in groups)
    assert total / own["users"] == pytest.approx(own["recall@10"])


def test_auc_and_accuracy_use_a_files_zero_labels(untested):
    model, likes = untested
    likes = [*likes, ("u1", "a new film")]
    rows = likes + [(f"u{n}", f"f{n * 7 % 120}") for n in range(200)] + [("ann", "f3")]
    rows = list(dict.fromkeys(rows))
    labels = np.arange(len(rows)) < len(likes)
    metrics = model.evaluate(pairs(rows, label=labels.astype(int).tolist()))
    given = np.array(model.score(rows)["probability"])
    assert metrics["auc"] == pytest.approx(roc_auc_score(labels, given), abs=1e-4)
    assert metrics["accuracy"] == pytest.approx(np.mean((given >= 0.5) == labels))
    assert metrics["users"] == len({user for user, _ in likes})


def test_the_result_is_flat_json_and_the_same_each_time(films, own):
    assert json.loads(json.dumps(own, allow_nan=False)) == films.evaluate()
    assert all(isinstance(value, str | int | float) for value in own.values())


def test_the_valid_part_is_scored_when_there_is_no_test_part(untested):
    metrics = untested[0].evaluate()
    assert (metrics["part"], metrics["rows"]) == ("valid", len(untested[0].dataset.valid))
    assert "a little high" in metrics_table(untested[0].summarise())


def test_a_run_with_no_held_out_rows_asks_for_a_file_and_scores_one(untested):
    model = changed(untested[0], valid=Edges.of())
    with pytest.raises(kg.InputError, match="--test FILE"):
        model.evaluate()
    assert model.evaluate(pairs(untested[1]))["ease/recall@10"] > 0.2


def test_the_table_puts_each_figure_under_its_name(films, own):
    lines = [line.split() for line in metrics_table(films.summarise()).splitlines()]
    names = next(line for line in lines if line[:1] == ["recall@10"])
    ease = next(line for line in lines if line[:1] == ["ease"])
    assert ease[1:] == [f"{own[f'ease/{name}']:.4f}" for name in names[:5]]


def rank_metrics(facts, true, scores_of):
    """`scores_of` gives {entity: score} for a question with a `?`."""
    ranks = []
    for head, relation, tail in facts:
        for question, answer in (((head, relation, "?"), tail), (("?", relation, tail), head)):
            scores = scores_of(question)
            own = scores.get(answer)
            filled = ((e, tuple(e if part == "?" else part for part in question)) for e in scores)
            rivals = np.array([scores[entity] for entity, fact in filled if fact not in true])
            place = math.inf if own is None else 1 + sum(rivals > own) + sum(rivals == own) / 2
            ranks.append(place)
    hits = {f"hits@{k}": np.mean(np.array(ranks) <= k) for k in (1, 3, 10)}
    return {"mrr": np.mean(1 / np.array(ranks)), **hits}


@pytest.mark.parametrize("among", [None, ["language1", "language2", "person3", "person70"]])
def test_ranks_equal_a_loop_over_the_completions(facts, among):
    rows = [fact for fact in language_facts() if fact[1] == "speaks"][:30]
    rows += [("ann", "speaks", "language1"), ("bob", "speaks", "language2")]
    rows += [("person70", "lives_in", "a new town")]
    questions = [q for h, r, t in rows for q in ((h, r, "?"), ("?", r, t))]
    scores = collections.defaultdict(dict)
    for row in facts.complete(queries=questions, k=1000, candidates=among):
        scores[row["head"], row["relation"], row["tail"]][row["answer"]] = row["score"]
    expected = rank_metrics(rows, {*language_facts(), *rows}, scores.__getitem__)
    assert agree(facts.evaluate(as_table(rows), candidates=among), expected)


def test_popularity_counts_by_relation_and_its_ties_take_the_mean_rank(facts):
    speaks = [fact for fact in language_facts() if fact[1] == "speaks"]

    def counts(question):
        found = collections.Counter(fact[question.index("?")] for fact in speaks[60:])
        return {entity: found[entity] for entity in facts.candidates}

    expected, metrics = rank_metrics(speaks[:30], set(speaks), counts), facts.evaluate()
    assert agree(metrics, {f"popularity/{name}": value for name, value in expected.items()})
    assert metrics["mrr"] > 2 * metrics["popularity/mrr"]


def test_facts_that_cannot_be_asked_are_misses(facts):
    metrics = facts.evaluate(as_table([("person1", "admires", "person2")]))
    assert (metrics["mrr"], metrics["answers"], metrics["unreachable"]) == (0, 2, 2)
