"""Folders as they are published, tables joined by id, declared types, and options for columns."""

import json
import shutil

import pytest
from made_up import advice, graph, likes, names, says, write

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.storage import save_dataset
from kg_gcnr_jax.reading.updating import update_dataset

BOUGHT = {"user": ["a"], "item": ["1"]}


@pytest.fixture
def films(tmp_path):
    folder = tmp_path / "films"
    write(
        folder,
        "ratings.csv",
        "userId,movieId,rating,timestamp",
        "7,1,4.5,990000000",
        "8,2,4,990000009",
    )
    write(
        folder,
        "movies.csv",
        "movieId,title,genres",
        "1,One,War|Noir",
        "2,Two,War",
        "3,Six,NULL",
        "4,Ten,NULL",
    )
    write(
        folder,
        "tags.csv",
        "userId,movieId,tag,timestamp",
        "7,1,dark,990000000",
        "7,2,dark,990000000",
    )
    write(folder, "links.csv", "movieId,imdbId,tmdbId", "1,0000099,5")
    write(folder, "README.txt", "Made up.")
    return folder


def test_a_folder_of_ratings_films_tags_and_links_reads_as_it_is_or_zipped(films):
    archive = shutil.make_archive(str(films), "zip", films.parent, films.name)
    for dataset in (kg.read(films), kg.read(archive)):
        assert dataset.entities.ids == ["genres=War", "tag=dark"] and names(dataset)["3"] == "Six"
        assert says(dataset, "links lead to no graph")


def test_beside_a_graph_those_links_need_their_column(films):
    facts = {"head": ["5"], "relation": ["by"], "tail": ["lee"]}
    advice("no entity column", kg.read, films, kg=facts)
    assert "1 by lee" in graph(kg.read(films, kg=facts, entity_column="tmdbId@links"))


def test_a_new_row_replaces_the_attributes_of_its_own_table_alone(films):
    new = update_dataset(kg.read(films), items={"movieId": [1], "genres": ["Noir"]})
    assert [edge for edge in graph(new) if edge.startswith("1 ")] == ["1 tag tag=dark"]


def test_tags_with_no_header_are_not_read_as_items_of_users(tmp_path):
    write(tmp_path, "ratings.dat", "7::1::5::990000000")
    write(tmp_path, "tags.dat", "7::1::dark::990000000", "7::2::dark::990000000")
    assert graph(kg.read(tmp_path)) == ["1 tag tag=dark", "2 tag tag=dark", "7 interacts 1"]


def test_joined_tables_of_users_keep_no_ones_own_value(tmp_path):
    users = [f"p{n}" for n in range(10)]
    plans = {"user": users, "plan": ["free"] * 6 + ["gold"] * 4, "name": ["Ann Lee"] * 10}
    homes = tmp_path / "homes.json"
    homes.write_text(
        json.dumps({user: {"home": f"{user} Elm St", "plan": "gold"} for user in users[6:]})
    )
    mails = write(
        tmp_path, "mails.csv", "email,customer_id", *(f"x@y.org,{user}" for user in users)
    )
    guest = {"user": ["guest"], "plan": ["free"]}
    notes = write(tmp_path, "notes.csv", "guest,Elm St", "p1,Oak St")
    tables = [plans, homes, mails, guest, notes]
    dataset = kg.read(interactions={"user": users, "item": ["x"] * 10}, users=tables)
    save_dataset(dataset, tmp_path)
    text = (tmp_path / "dataset.json").read_text()
    assert dataset.entities.ids == ["plan=free"] and dataset.users.ids == ["guest", *users]
    assert not [word for word in ("gold", "Elm", "Ann", "y.org") if word in text]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"p1": ["Elm St"] "p2"}'),
        ("a.jsonl", '{"user": 1}\n["Elm St"]\n'),
        ("a.csv", "user\nElm St\nELM ST\n"),
    ],
)
def test_no_format_quotes_a_user_in_an_error(tmp_path, name, text):
    with pytest.raises(kg.InputError) as refusal:
        kg.read(interactions=BOUGHT, users=write(tmp_path, name, text))
    assert "Elm" not in str(refusal.value)


def test_a_map_gives_each_item_its_values(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({n: [n % 2, 2 + n % 20] for n in range(12_000)}))
    dataset = kg.read(interactions=BOUGHT, items=tmp_path / "a.json")
    assert (len(dataset.items), len(dataset.entities), len(dataset.train)) == (12_000, 22, 24_001)


def test_of_a_user_as_an_object_only_the_id_is_kept():
    dataset = kg.read(interactions=[{"user": {"name": "Ann", "id": 7}, "item": "x"}])
    assert likes(dataset) == ["7 x"]


def test_the_first_of_a_list_of_names_is_no_header(tmp_path):
    given = write(tmp_path, "names.tsv", "x~Cup", "y~Pot")
    dataset = kg.read(interactions={"user": ["a", "a"], "item": ["x", "y"]}, names=given)
    assert names(dataset) == {"x": "Cup", "y": "Pot"}


def test_declared_types_hold(tmp_path):
    write(tmp_path, "a.inter", "user_id:token~item_id:token", "0~0")
    header = "item_id:token~tags:token_seq~year:token~code:float~vector:float_seq"
    write(
        tmp_path,
        "a.item",
        header,
        *(f"{n}~10 2{n % 2}~{1990 + n % 12}~0{n}~0.1 0.2" for n in range(24)),
    )
    write(tmp_path, "a.net", "source_id:token~target_id:token~weight:float", "0~1~0.5", "0~2~-1")
    dataset = kg.read(tmp_path, bins=2)
    values = [entity.split("=") for entity in dataset.entities]
    assert [value for column, value in values if column == "tags"] == ["10", "20", "21"]
    assert [value for column, value in values if column == "code"] == ["0 to 10", "11 to 23"]
    assert sum(column == "year" for column, _ in values) == 12 and says(dataset, "24 vector(s)")
    assert [edge for edge in graph(dataset) if "friend" in edge] == ["0 friend 1"]


LISTS = {
    "spaces.txt": ("0 1 2 3 ", "1 2", "2 0 1"),
    "map.json": ('{"0": [1, 2, 3], "1": [2], "2": [0, 1]}',),
    "cells.tsv": ("0~1,2,3", "1~2", "2~0,1"),
    "titled.csv": ("user,items", "0,1|2|3", "1,2", "2,0|1"),
    "lines.jsonl": (
        '{"user": 0, "seen": [1, 2, 3]}',
        '{"user": 1, "seen": [2]}',
        '{"user": 2, "seen": [0, 1]}',
    ),
}


@pytest.mark.parametrize("role", ["interactions", "train"])
@pytest.mark.parametrize("name", LISTS)
def test_a_user_can_be_followed_by_a_list_of_items(tmp_path, name, role):
    dataset = kg.read(**{role: write(tmp_path, name, *LISTS[name])})
    assert likes(dataset) == ["0 1", "0 2", "0 3", "1 2", "2 0", "2 1"]


def test_later_lists_may_be_even_and_their_users_alone(tmp_path):
    write(tmp_path, "train.txt", *LISTS["spaces.txt"], "3")
    write(tmp_path, "test.txt", "0 4 5", "1 4 5")
    write(tmp_path, "kg_final.txt", "0 0 9", "1 0 9")
    dataset = kg.read(tmp_path)
    assert len(dataset.test) == 4 and "1 0 9" in graph(dataset)


@pytest.mark.parametrize(
    "lines", [("ann tea jam", "bo tea", "cy jam tea egg"), ("1 1 2 3 4", "2 4 5 6 7")]
)
def test_lists_that_could_be_a_table_are_settled_by_one_flag(tmp_path, lines):
    path = write(tmp_path, "a.txt", *lines)
    dataset = kg.read(interactions=path, **advice("holds=lists", interactions=path)[-1])
    assert len(likes(dataset)) == sum(line.count(" ") for line in lines)


def test_a_position_is_for_the_targets_tables_and_a_later_header_may_differ(tmp_path):
    orders = write(tmp_path, "orders.csv", "no,what,who", "1,x,a")
    items = write(tmp_path, "items.csv", "sku,kind", "x,cup", "y,cup")
    dataset = kg.read(interactions=orders, items=items, user_column=3, item_column="2")
    new = update_dataset(dataset, interactions=write(tmp_path, "b.csv", "who,no,what", "b,2,y"))
    assert likes(new) == ["a x", "b y"] and new.items.ids == ["x", "y"]


def test_a_position_counts_empty_columns_too(tmp_path):
    path = write(tmp_path, "a.csv", "1,,x1,a1,9", "2,,x2,a1,8")
    assert likes(kg.read(interactions=path, user_column=4, item_column=3)) == ["a1 x1", "a1 x2"]


def test_an_option_can_be_for_one_file_or_role(tmp_path):
    old = write(tmp_path, "old.csv", "user,item,code", "a,Cup,x")
    new = write(tmp_path, "new.csv", "user,item,code", "b,y,sale")
    items = {"code": ["c1"], "ref": ["z"]}
    dataset = kg.read(interactions=[old, new], items=items, item_column="code@old.csv,2@items")
    assert likes(dataset) == ["a x", "b y"] and dataset.items.ids == ["x", "y", "z"]
    with pytest.raises(kg.InputError, match=r"no such table.*\n.*old\.csv"):
        kg.read(interactions=old, item_column="code@older.csv")


@pytest.mark.parametrize(
    ("header", "row", "pair"),
    [
        ("order_id,total,buyer_ref,sku", "1,9.5,a,x", "a x"),
        ("Invoice,Customer,Day,Part number", "1,a,2024-01-02,x", "a x"),
        ("row,price,user,thing", "1,3,a,x", "a x"),
    ],
)
def test_the_column_that_a_message_suggests_is_the_right_one(tmp_path, header, row, pair):
    path = write(tmp_path, "a.csv", header, row)
    assert likes(kg.read(interactions=path, **advice("has no", interactions=path)[0])) == [pair]


def test_files_of_one_role_must_agree_on_their_ratings(tmp_path):
    days = [
        write(tmp_path, "1.csv", "user,item,stars", "a,x,1"),
        write(tmp_path, "2.csv", "item,userId", "y,b"),
    ]
    (unread,) = advice("2.csv has no rating column", interactions=days)
    assert likes(kg.read(interactions=days, **unread)) == ["a x", "b y"]
