"""A shop's order lines: returns cancel purchases, and never reach back past a split."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import DAY, START, advice, closed, graph, likes, names, says, spelt, write

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.known import known_rows
from kg_gcnr_jax.dataset.storage import load_dataset, save_dataset
from kg_gcnr_jax.reading.updating import update_dataset

HEADER = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID"
LINES = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.sampled_from([1, 1, 3, -1, -2])),
    max_size=12,
)
STEADY = [(f"u{n}", "w", 1, START + 10 * n) for n in range(100)]  # Cut near 800 and 900.


def table(rows):
    return dict(zip(("user", "item", "quantity", "time"), zip(*rows, strict=True), strict=True))


def held(rows, before=np.inf):
    """The pairs of which some units are left, counted slowly."""
    units = collections.Counter()
    for user, item, quantity, time in rows:
        if time < before:
            units[f"{user} interacts {item}"] = max(units[f"{user} interacts {item}"] + quantity, 0)
    return sorted(+units)


@pytest.fixture
def shop(tmp_path):
    tea = [f"{n},TEA,Green tea,2,2023-0{n}-09 08:00,7.0" for n in range(1, 6)]
    return write(
        tmp_path,
        "orders.csv",
        HEADER,
        *tea,
        "C6,TEA,damaged,-1,2023-07-01 08:00,7.0",
        "C7,POT,Iron pot,-1,2023-01-02 08:00,8.0",
        "8,TEA,Green tea,1,2023-01-03 08:00,8.0",
        "9,POT,Iron pot,1,2023-01-04 08:00,9.0",
        "C10,POT,Iron pot,-1,2023-01-20 08:00,9.0",
        "11,CUP,Tall cup,1,2023-02-01 08:00,",
    )


def test_a_refund_cancels_a_purchase_but_not_a_habit(shop):
    dataset = kg.read(interactions=shop)
    assert likes(dataset) == ["7 TEA", "8 TEA"] and closed(dataset) == ["9 interacts POT"]
    assert names(dataset) == {"POT": "Iron pot", "TEA": "Green tea"}
    assert says(dataset, "dropped 1 row(s) with no user") and says(dataset, "3 row(s) are returns")


def test_a_customer_is_the_same_with_and_without_a_decimal_point(shop, tmp_path):
    today = write(tmp_path, "today.csv", HEADER, "12,CUP,Tall cup,1,2023-08-01 08:00,7")
    dataset = update_dataset(kg.read(interactions=shop), interactions=today)
    assert dataset.users.ids == ["7", "8", "9"] and "7 CUP" in likes(dataset)


def test_a_later_return_counts_against_the_saved_units_and_only_once(tmp_path):
    first = [("a", "x", 20, START), ("b", "x", 1, START), ("c", "x", 2, START)]
    save_dataset(kg.read(interactions=table(first)), tmp_path)
    returns = table([(user, "x", -1, START + DAY) for user in "abc"])
    dataset = update_dataset(load_dataset(tmp_path), interactions=returns)
    dataset = update_dataset(dataset, interactions=returns)
    assert likes(dataset) == ["a x", "c x"] and closed(dataset) == ["b interacts x"]


def test_with_no_times_each_update_follows_the_last():
    def line(quantity):
        return {"user": ["a"], "item": ["x"], "quantity": [quantity]}

    dataset, seen = kg.read(interactions=line(2)), []
    for quantity in (-1, -1, -1, 1):
        dataset = update_dataset(dataset, interactions=line(quantity))
        seen.append(len(likes(dataset)))
    assert seen == [1, 0, 0, 1]


def test_removing_a_user_removes_their_order_lines():
    dataset = kg.read(interactions=table([("a", "x", 5, START), ("b", "y", 3, START)]))
    dataset = update_dataset(dataset, remove_users=["a"])
    assert spelt(dataset, dataset.order_lines.edges) == ["b interacts y"]
    assert dataset.order_lines.quantities.tolist() == [3]


@pytest.mark.parametrize("repeats", ["on", "off"])
@given(LINES)
def test_each_graph_has_what_users_held_at_its_own_moment(repeats, lines):
    rows = STEADY + [(*line, START + 701 + 25 * n) for n, line in enumerate(lines)]
    dataset = kg.read(interactions=table(rows), repeats=repeats)
    for use in ("valid", "test"):
        start = (getattr(dataset, use) + getattr(dataset, f"with_{use}")).times.min()
        assert sorted(set(spelt(dataset, known_rows(dataset, use).edges()))) == held(rows, start)
    assert graph(dataset) == held(rows)


@pytest.mark.parametrize("repeats", ["on", "off"])
@given(LINES)
def test_updates_give_what_one_file_would(repeats, lines):
    rows = [(*line, START + 2000 + n) for n, line in enumerate(lines)]
    dataset = kg.read(interactions=table(STEADY + rows[:3]), repeats=repeats)
    for stop in range(4, len(rows) + 1):  # Each export overlaps the one before.
        dataset = update_dataset(dataset, interactions=table(rows[stop - 2 : stop]))
    assert graph(dataset) == held(STEADY + rows)


@pytest.mark.parametrize(
    "lines",
    [
        ("user,item,qty", "a,x,-1", "a,x,1", "a,y,2", "a,y,-1", "a,z,0"),
        ("user,item,qty", "a,x,1", "a,x,(1)", "a,y,0.5", "a,y,0.25-"),
        ("user,item,Total", "a,x,$9.99", "a,x,-$9.99", "a,y,free"),
        ("user,item,units,amount", "a,x,2,8", "a,x,2,-8", "a,y,1,-0.00"),
        ("user,item,event,qty", "a,x,Sale,1", "a,x,Refund,-1", "a,y,Sale,3", "a,y,Refund,-1"),
    ],
)
def test_a_return_is_known_however_it_is_written(tmp_path, lines):
    dataset = kg.read(interactions=write(tmp_path, "a.csv", *lines))
    assert [edge.split()[2] for edge in graph(dataset) + closed(dataset)] == ["y", "x"]


def test_taking_something_from_a_cart_is_no_return(tmp_path):
    lines = ("user,item,event,qty", "a,x,buy,1", "a,x,uncart,-1", "a,y,view,0")
    dataset = kg.read(interactions=write(tmp_path, "a.csv", *lines), target="buy")
    assert graph(dataset) == ["a buy x", "a uncart x", "a view y"]


def test_a_quantity_or_a_price_is_no_rating(tmp_path):
    lines = ("user,item,quantity,price", "a,x,1,2.5", "a,y,2,1", "b,x,5,4")
    assert len(likes(kg.read(interactions=write(tmp_path, "a.csv", *lines)))) == 3


def test_an_unnamed_column_of_prices_or_quantities_is_asked_about(tmp_path):
    prices = write(tmp_path, "prices.csv", "u1,x,2.55", "u1,y,3.39", "u2,x,2.55")
    (unread,) = [
        one for one in advice("ratings or prices", interactions=prices) if "rating_column" in one
    ]
    assert len(likes(kg.read(interactions=prices, **unread))) == 3
    units = write(tmp_path, "units.csv", "u1,x,6", "u1,x,-1", "u2,x,1", "u2,x,-1")
    assert likes(kg.read(interactions=units, **advice("returns", interactions=units)[-1])) == [
        "u1 x"
    ]


def test_neither_a_customers_name_nor_a_reviews_title_names_an_item():
    rows = {"user": list("abcdef"), "item": ["x"] * 6, "name": ["Ann"] * 6, "title": list("uvwxyz")}
    assert not kg.read(interactions=rows).names


def test_the_catalogue_names_an_item_before_an_order_line_does():
    lines = {"user": ["a"], "sku": ["x"], "Product Name": ["MUG BLU"]}
    dataset = kg.read(interactions=lines, items={"sku": ["x"], "name": ["Blue mug"]})
    assert names(update_dataset(dataset, interactions=lines)) == {"x": "Blue mug"}


def test_a_day_and_a_time_of_day_in_two_columns_are_one_time(tmp_path):
    path = write(tmp_path, "a.csv", "user,item,Date,Time", "a,x,1970-01-02,00:01:00")
    assert kg.read(interactions=path).train.times.tolist() == [DAY + 60]
