"""Nothing that is kept or said singles out one person's attribute value."""

import re

import numpy as np
import pytest

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.storage import save_dataset
from kg_gcnr_jax.explaining.wording import describe
from kg_gcnr_jax.graph.graph import build_graph
from kg_gcnr_jax.reading.attributes.matching import describe_user
from kg_gcnr_jax.reading.updating import update_dataset


def people(count, **columns):
    users = [f"person{n}" for n in range(count)]
    likes = {"user": users, "item": [f"i{n % 3}" for n in range(count)]}
    return {"interactions": likes, "users": {"user": users, **columns}}


def saved_text(dataset, folder):
    save_dataset(dataset, folder)
    return (folder / "dataset.json").read_text()


def test_a_value_is_kept_only_if_five_users_share_it(tmp_path):
    columns = {
        "Contact": [f"+44 7700 9000{n:02}" for n in range(12)],
        "home": [f"{n // 4} Elm Street" for n in range(12)],
        "plan": ["free"] * 7 + ["paid"] * 5,
        "children": [1] * 11 + [13],
    }
    dataset = kg.read(**people(12, **columns))
    assert dataset.entities.ids == ["children=1", "plan=free", "plan=paid"]
    assert not re.search(r"7700|Elm|13\b", saved_text(dataset, tmp_path))
    with pytest.raises(kg.InputError) as refusal:
        describe_user(dataset, {"home": "0 Elm Stret"})
    assert "Street" not in str(refusal.value)


def test_five_rows_of_one_user_are_one_user():
    tables = people(6, secret=["rare"] + ["usual"] * 5)
    tables["users"] = {name: column + column[:1] * 5 for name, column in tables["users"].items()}
    assert kg.read(**tables).entities.ids == ["secret=usual"]


@pytest.mark.parametrize("seed", range(3))
def test_no_bin_edge_is_one_persons_number_or_date(seed, tmp_path):
    rng = np.random.default_rng(seed)
    incomes = [50_000, *rng.integers(20_000, 90_000, 99).tolist()]
    born = (np.datetime64("1950-01-01") + rng.choice(20_000, 100, replace=False)).astype(str)
    dataset = kg.read(**people(100, income=incomes, born=born.tolist()))
    text = saved_text(dataset, tmp_path)
    assert not [value for value in (*incomes, *born) if re.search(rf"\b{value}\b", text)]
    holders = np.bincount(dataset.train.tails)[dataset.entities.start : dataset.entities.stop]
    assert len(holders) >= 16 and holders.min() >= 5


def test_a_removed_user_is_in_no_attribute_cell_of_users_or_items(tmp_path):
    tables = people(12, referrer=["Person0"] * 6 + ["person1"] * 6)
    items = {"item": ["i0", "i1", "i2"], "seller": ["person0@example.org"] * 2 + ["person10"]}
    dataset = update_dataset(kg.read(**tables, items=items), remove_users=["person0"])
    assert "person0" not in saved_text(dataset, tmp_path).lower()
    assert dataset.entities.ids == ["referrer=person1"]


def test_a_removed_number_takes_references_to_it_along_but_no_codes():
    users = {"user": range(1, 41), "referrer": [2] * 20 + [37] * 20, "plan_id": [1, 2] * 20}
    likes = {"user": range(1, 41), "item": ["x"] * 40}
    dataset = update_dataset(kg.read(interactions=likes, users=users), remove_users=["2"])
    assert dataset.entities.ids == ["plan_id=1", "plan_id=2", "referrer=37"]


def test_a_value_goes_once_an_update_leaves_it_fewer_than_five_users(tmp_path):
    dataset = kg.read(**people(10, plan=["free", "paid"] * 5))
    removed = update_dataset(dataset, remove_users=["person1"])
    moved = update_dataset(dataset, users={"user": ["person1"], "plan": ["free"]})
    assert "paid" not in saved_text(removed, tmp_path) + saved_text(moved, tmp_path)


def test_an_error_about_a_table_of_users_quotes_no_cell(tmp_path):
    (tmp_path / "users.csv").write_text("user,mail\na,a@x.org\nb,b@x.org,more\n")
    with pytest.raises(kg.InputError, match="line 3") as refusal:
        kg.read(interactions={"user": ["a"], "item": ["x"]}, users=tmp_path / "users.csv")
    assert "x.org" not in str(refusal.value)


def test_a_first_user_is_not_kept_as_a_header(tmp_path):
    (tmp_path / "users.csv").write_text("ann,Elm Street,free\nbob,Oak Street,free\n")
    dataset = kg.read(interactions={"user": ["ann"], "item": ["x"]}, users=tmp_path / "users.csv")
    assert "Elm" not in saved_text(dataset, tmp_path)


def test_a_reason_tells_no_value_of_a_friend_or_of_a_few():
    items = {"item": ["i0", "i1"], "town": ["Paris"] * 2}
    social = {"user": ["person9"], "friend": ["person0"]}
    tables = people(10, town=["Paris"] * 5 + ["Rome"] * 5)
    dataset = kg.read(**tables, items=items, social=social, valid_share=0, test_share=0)
    (ann, bob, cy), (item,) = (
        dataset.users.rows(["person9", "person0", "person1"]),
        dataset.items.rows(["i0"]),
    )
    (paris,), (friend, town) = (
        dataset.entities.rows(["town=Paris"]),
        dataset.relations.rows(["friend", "town"]),
    )
    count = len(dataset.relations)
    graph = build_graph(dataset.train, dataset.num_nodes, np.eye(2 * count), dataset.task)
    by_friend = ((ann, friend, bob), (bob, town, paris), (paris, town + count, item))
    by_few = ((cy, town, paris), (paris, town + count, bob), (bob, 0, item))
    assert describe([by_friend, by_few], graph, dataset).split("; ") == [
        "this user - friend -> someone - town -> a shared value <- town - i0",
        "liked by others with this user's town",
    ]
