"""The shop's recipe: events, repeats, a nightly update and the items in stock."""

import collections
import contextlib
import csv
import math

import numpy as np
import pytest
from planted import as_events, shop_rows
from recipes import blocks, run_recipe, write_csv

import kg_gcnr_jax as kg

STOCK = [f"p{n}" for n in range(100)]
RETURNED = ("c5", "p5", "return", 1_700_000_000 + 86_400 * 29)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    rows = [row for row in shop_rows() if row[:2] != RETURNED[:2] or row[3] < RETURNED[3]]
    write_csv(folder / "events.csv", as_events([*rows, RETURNED]))
    write_csv(folder / "today.csv", as_events([("c0", "p99", "purchase", RETURNED[3] + 10**5)]))
    write_csv(folder / "in_stock.csv", {"item": STOCK})
    aisles = {"item": [f"p{n}" for n in range(120)], "aisle": ["abcd"[n % 4] for n in range(120)]}
    write_csv(folder / "products.csv", aisles)
    return folder, run_recipe("A shop", folder)


@pytest.fixture(scope="module")
def model(shop):
    return kg.load(min((shop[0] / "runs").iterdir()))


def test_the_nightly_lists_hold_staples_in_stock_and_nothing_that_was_returned(shop):
    (path,) = shop[0].glob("top-*.csv")
    lists = collections.defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines()):
        lists[int(row["user"][1:])].append(row["item"])
    assert len(lists) == 60 and {item for items in lists.values() for item in items} <= set(STOCK)
    staples = [f"p{n + 4 * at}" in items[:5] for n, items in lists.items() for at in range(3)]
    assert np.mean(staples) > 0.8 and "p5" not in lists[5]
    assert "listed and evaluated too" in shop[1][0].err and "buy again" in shop[1][1].out


def test_the_python_recipe_answers_as_the_commands_do(shop, model, monkeypatch):
    monkeypatch.setattr(kg, "train", lambda dataset, **_: model, raising=False)
    with contextlib.chdir(shop[0]):
        exec(*blocks("A shop", "python"), {})
    assert (shop[0] / "top.csv").read_text() == next(shop[0].glob("top-*.csv")).read_text()


def ndcg(lists, wanted):
    def gain(user):
        found = sum(
            1 / math.log2(at + 2) for at, i in enumerate(lists[user][:10]) if i in wanted[user]
        )
        return found / sum(1 / math.log2(at + 2) for at in range(min(10, len(wanted[user]))))

    return np.mean([gain(user) for user in wanted if wanted[user]])


def test_repeat_and_new_items_and_buying_again_equal_slow_loops(model):
    later = [row for row in shop_rows(range(30, 36), seed=1) if row[:2] != RETURNED[:2]]
    metrics = model.evaluate(as_events(later))
    had, wanted = collections.defaultdict(collections.Counter), collections.defaultdict(set)
    for user, item, event, time in shop_rows():
        if event == "purchase" and (user, item) != RETURNED[:2]:
            had[user][item] += 0.5 ** ((RETURNED[3] - time) / 86_400 / 60)
    for user, item, *_ in filter(lambda row: row[2] == "purchase", later):
        wanted[user].add(item)
    lists = {user: model.recommend(user, k=120)["item"] for user in wanted}
    assert metrics["ndcg@10"] == pytest.approx(ndcg(lists, wanted), abs=1e-5)
    for sort, own in (("repeat items", True), ("new items", False)):
        ranked, true = (
            {user: [item for item in of[user] if (item in had[user]) == own] for user in wanted}
            for of in (lists, wanted)
        )
        assert metrics[f"{sort}/ndcg@10"] == pytest.approx(ndcg(ranked, true), abs=1e-5)
    again = {user: [item for item, _ in had[user].most_common()] for user in wanted}
    repeated = {user: wanted[user] & had[user].keys() for user in wanted}
    assert metrics["repeat items, buy again/ndcg@10"] == pytest.approx(ndcg(again, repeated))
    assert metrics["new items/ndcg@10"] > 1.5 * metrics["new items, popularity/ndcg@10"]


def test_a_repeat_is_explained_by_its_count_and_is_not_certain(model):
    best = model.recommend("c0", k=1, explain=True)[0]
    count = sum(row[:3] == ("c0", best["item"], "purchase") for row in shop_rows())
    assert f"this user had it {count} times before" in best["explanation"]
    assert 0.5 < model.score([("c0", best["item"])])["probability"][0] < 1
    assert "p0" not in model.similar("p0", k=120)["similar"]


def test_the_written_split_reads_back_as_the_same_parts(model, tmp_path):
    model.write_split(tmp_path)
    again = kg.read(tmp_path, target="purchase")
    for part in ("valid", "test"):
        assert sorted(getattr(again, part).times) == sorted(getattr(model.dataset, part).times)
    assert len(again.train) == model.dataset.is_event(model.dataset.train).sum()
    assert "item:p0\taisle\tentity:aisle=a" in (tmp_path / "background.tsv").read_text()
    with pytest.raises(kg.InputError, match="not an empty folder"):
        model.write_split(tmp_path)
