"""Tables become the right graph, updates change it rightly, and the account says so."""

import json
from pathlib import Path

import numpy as np
import pytest

from kg_gcnr_jax.dataset.dataset import PARTS
from kg_gcnr_jax.dataset.known import known_rows
from kg_gcnr_jax.dataset.numbering import node_map
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.attributes.matching import describe_user, items_where
from kg_gcnr_jax.reading.reading import read
from kg_gcnr_jax.reading.updating import read_held_out, update_dataset

PUBLIC = Path(__file__).parents[3] / "shared" / "data"


def table(header, *rows):
    cells = [row.split(",") for row in rows]
    return {name: [row[n] for row in cells] for n, name in enumerate(header.split(","))}


def pairs(*rows):
    return table("user,item", *rows)


def facts(*rows):
    return table("head,relation,tail", *rows)


def spelt(dataset, edges):
    rows = zip(edges.heads, edges.relations, edges.tails, strict=True)
    return sorted(
        f"{dataset.node(h)[1]},{dataset.relations.id(r)},{dataset.node(t)[1]}" for h, r, t in rows
    )


def says(dataset, words):
    return any(words in line for line in dataset.account)


def many(count, **more):
    return {"user": [n % 50 for n in range(count)], "item": [n // 50 for n in range(count)]} | more


@pytest.fixture(scope="module")
def films():
    return read(
        interactions=table(
            "user,item,rating", "ann,alien,5", "ann,big,1", "bob,big,4", "cy,cars,4"
        ),
        items=table(
            "item,title,genres,year,director",
            "alien,Alien,Horror|Action,1979,Scott",
            "big,Big,Comedy,1988,Marshall",
            "cars,Cars,comedy|Action,2006,Lasseter",
            "dune,Dune,Comedy,1984,Lynch",
        ),
        users=table(
            "user,name,age,job",
            "ann,Ann A,21,cook",
            "bob,Bob B,22,cook",
            *(f"cook{n},Cook,{23 + n},cook" for n in range(4)),
            *(f"vet{n},Vet,{51 + n},vet" for n in range(5)),
            "cy,Cy,60,vet",
        ),
        kg=facts("e1,stars,q1", "q2,wrote,e2", "e9,stars,q1"),
        links=table("item,entity", "alien,e1", "big,e2"),
        social=table("user_id,friend_id", "ann,bob"),
        names=table("id,name", "q1,Weaver"),
        bins=2,
    )


@pytest.mark.parametrize(
    ("column", "values", "likes"),
    [
        ("rating", [1, 3, 3.5, 5], 2),
        ("rating", [2, 6, 7, 10], 2),
        ("rating", [1, 2, 3, 900], 4),
        ("rating", [1] * 20 + [2, 4], 22),
        ("rating", [None, 1, 2, 5], 2),
        ("label", [0, 1, 0, 1], 2),
        ("liked", [True, False, False], 1),
        ("plays", [1, 2, 3, 5], 4),
    ],
)
def test_low_stars_and_zero_labels_are_not_likes_but_counts_are(column, values, likes):
    dataset = read(interactions=many(len(values), **{column: values}), valid_share=0, test_share=0)
    assert (len(dataset.train), len(dataset.dislikes)) == (likes, len(values) - likes)


def test_the_latest_rating_of_a_pair_counts():
    dataset = read(
        interactions=table("user,item,rating,time", "a,x,1,9", "a,x,5,3", "a,y,1,1", "a,y,5,2")
    )
    assert spelt(dataset, dataset.train) == ["a,interacts,y"]
    assert dataset.train.times.tolist() == [2] and says(dataset, "merged 2")


def test_the_split_follows_time_and_keeps_a_moment_together():
    dataset = read(interactions=many(1000, time=[n * 7 % 1000 // 3 for n in range(1000)]))
    assert dataset.train.times.max() < dataset.valid.times.min()
    assert dataset.valid.times.max() < dataset.test.times.min()
    assert abs(len(dataset.valid) - 100) < 3 and abs(len(dataset.test) - 100) < 3


def test_too_few_times_give_a_random_split_and_a_remark():
    dataset = read(interactions=many(1000, time=[n % 2 for n in range(1000)]))
    assert len(dataset.valid) == len(dataset.test) == 100 and says(dataset, "too few times")


def test_the_random_split_depends_on_the_seed_and_not_on_row_order():
    backwards = {name: column[::-1] for name, column in many(500).items()}
    first, second = read(interactions=many(500)), read(interactions=backwards)
    other = read(interactions=many(500), split_seed=1)
    assert spelt(first, first.test) == spelt(second, second.test) != spelt(other, other.test)
    assert not first.given_split


def test_a_test_file_adds_only_its_ids():
    test = table("user,item,rating", "new,0,5", "0,fresh,1", "0,0,5")
    alone, both = read(train=many(500), test_share=0), read(train=many(500), test=test)
    assert spelt(both, both.train) == spelt(alone, alone.train) and len(both.valid) == 50
    assert both.given_split and "fresh" in both.items and not len(both.dislikes)
    assert spelt(both, both.test) == ["new,interacts,0"] and says(both, "dropped 1 row")


def test_a_held_out_fact_leaves_the_background():
    dataset = read(train=facts("a,r,b"), test=facts("a,r,c"), kg=facts("a,r,c", "a,s,c"))
    assert spelt(dataset, dataset.train) == ["a,r,b", "a,s,c"]
    assert [dataset.relations.id(row) for row in dataset.task.targets] == ["r"]


def test_no_fact_or_attribute_becomes_an_interaction():
    items = table("item,interacts", "x,1", "y,1")
    dataset = read(interactions=pairs("a,x"), kg=facts("x,interacts,y"), items=items)
    assert spelt(dataset, dataset.train[dataset.is_target(dataset.train)]) == ["a,interacts,x"]


def test_an_item_is_the_entity_of_its_id_only_without_links():
    given = {"interactions": pairs("1,1"), "kg": facts("1,r,2")}
    assert read(**given).entities.ids == ["2"]
    assert read(**given, links=table("item,entity", "1,2")).entities.ids == ["1"]


def test_items_that_share_an_entity_are_tied():
    links = table("item,entity", "x,e", "y,e")
    dataset = read(interactions=pairs("a,x"), kg=facts("e,r,f"), links=links)
    assert spelt(dataset, dataset.train) == ["a,interacts,x", "x,r,f", "y,same_as,x"]


def test_a_graph_that_reaches_no_item_is_remarked_on():
    assert says(read(interactions=pairs("a,x"), kg=facts("e,r,f")), "reaches no item")


def test_shared_attribute_values_become_facts_and_users_have_no_names(films):
    edges = spelt(films, films.train)
    assert {"cars,genres,genres=Comedy", "ann,friend,bob"} <= set(edges)
    assert "big,year,year=1984 to 2006" in edges and "alien,stars,q1" in edges
    assert not any("director" in edge for edge in edges) and says(films, "4 seen once")
    assert {"Alien", "Comedy", "Weaver"} <= set(films.names.values())
    assert "Ann A" not in json.dumps([films.names, films.rules.to_json(), films.entities.ids])


def test_free_text_makes_no_nodes_and_lists_are_split():
    items = {"id": [0, 1, 2], "plot": ["word " * 30] * 3, "tags": [["a", "b"], ["a"], []]}
    dataset = read(interactions=many(3), items=items | {"mood": ["sad, odd", "sad", "odd"]})
    assert dataset.entities.ids == ["mood=odd", "mood=sad", "tags=a"]
    with pytest.raises(InputError, match="free text"):
        items_where(dataset, {"plot": "word"})


def test_the_id_column_is_the_one_that_interactions_use():
    dataset = read(interactions=pairs("a,1", "a,2"), items=table("artist_id,id", "1,1", "1,2"))
    assert dataset.entities.ids == ["artist_id=1"]
    assert "3" in update_dataset(dataset, items=table("artist_id,id", "1,3")).items


@pytest.mark.parametrize(
    ("conditions", "ids"),
    [
        ({"genres": "Comedy"}, ["big", "cars", "dune"]),
        ({"Genres": "comedy", "year": "1988.0"}, ["big"]),
        ({"year": "1984 to 2006"}, ["big", "cars", "dune"]),
        ({"director": "Lynch"}, ["dune"]),
        ({"stars": "Weaver"}, ["alien"]),
        ({"wrote": "q2"}, ["big"]),
    ],
)
def test_items_are_found_by_exact_value(films, conditions, ids):
    assert [films.items.id(row) for row in items_where(films, conditions)] == ids


@pytest.mark.parametrize(
    ("conditions", "hint"),
    [({"genre": "x"}, "genres"), ({"genres": "Comdy"}, "Comedy"), ({"year": ">1990"}, "exact")],
)
def test_an_unknown_condition_gets_a_way_out(films, conditions, hint):
    with pytest.raises(InputError, match=hint):
        items_where(films, conditions)


def test_a_new_user_is_described_through_the_stored_bins(films):
    relations, nodes = describe_user(films, {"age": 99, "job": "Cook"})
    assert [films.relations.id(row) for row in relations] == ["age", "job"]
    assert [films.node(row)[1] for row in nodes] == ["age=40 and over", "job=cook"]
    with pytest.raises(InputError, match="cook"):
        describe_user(films, {"job": "cok"})


def test_a_misspelt_option_or_column_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean user_column"):
        read(interactions=many(3), usr_column="a")
    with pytest.raises(InputError, match="Did you mean stars"):
        read(interactions=many(1, stars=[4]), rating_column="strs")


def test_a_role_overrides_the_folder_and_other_files_are_named(tmp_path):
    for name in ("train.csv", "train.tsv", "notes.csv"):
        (tmp_path / name).write_text("user,item\na,x\n")
    with pytest.raises(InputError, match="Keep one"):
        read(tmp_path)
    dataset = read(tmp_path, interactions=pairs("b,y"))
    assert dataset.users.ids == ["b"] and says(dataset, "notes.csv")


def test_an_update_counts_a_row_once_and_turns_likes_around(films):
    rows = table("user,item,rating", "ann,alien,1", "ann,big,5", "bob,big,5", "al,aa,4", "al,aa,4")
    before = json.dumps(films.rules.to_json())
    new = update_dataset(films, interactions=rows)
    assert spelt(new, new.added) == ["al,interacts,aa", "ann,interacts,big"]
    assert spelt(new, new.dislikes) == ["ann,interacts,alien"]
    answering = known_rows(new, "answers").trained
    assert set(spelt(films, films.train)) - set(spelt(new, answering)) == {"ann,interacts,alien"}
    again = update_dataset(new, interactions=rows)
    assert all(spelt(again, getattr(again, p)) == spelt(new, getattr(new, p)) for p in PARTS)
    assert json.dumps(films.rules.to_json()) == before


def test_an_update_reads_dates_in_the_order_that_the_first_file_proved():
    old = read(interactions=table("user,item,date", "a,x,31/01/1970"))
    new = update_dataset(old, interactions=table("user,item,date", "a,y,02/01/1970"))
    assert new.added.times.tolist() == [86_400]


def test_a_new_item_row_replaces_the_old_attributes_and_keeps_the_facts(films):
    new = update_dataset(films, items=table("item,genres,director", "alien,Comedy,Lynch"))
    assert [e for e in spelt(new, new.train + new.added) if e.startswith("alien")] == [
        "alien,director,director=Lynch",
        "alien,genres,genres=Comedy",
        "alien,stars,q1",
    ]
    assert "dune,director,director=Lynch" in spelt(new, new.added)
    assert [new.items.id(row) for row in items_where(new, {"genres": "Action"})] == ["cars"]


def test_nodes_and_relations_can_be_followed_through_an_update(films):
    new = update_dataset(films, links=table("item,entity", "abyss,e9"), kg=facts("e9,about,sea"))
    assert new.relations.ids == [*films.relations, "about"]
    sources = {new.node(row): old for row, old in enumerate(node_map(films, new))}
    assert sources.pop(("entity", "sea")) == UNKNOWN
    assert films.node(sources.pop(("item", "abyss"))) == ("entity", "e9")
    assert all(films.node(old) == node for node, old in sources.items())


def test_removal_leaves_no_trace(films):
    new = update_dataset(
        films, interactions=pairs("ann,cars"), remove_users=["ann"], remove_items=["alien"]
    )
    edges = [spelt(new, getattr(new, part)) for part in PARTS]
    text = json.dumps(
        [edges, new.users.ids, new.items.ids, new.names, new.rules.to_json(), new.account]
    )
    assert "ann" not in text and "alien" not in text.lower() and "bob,interacts,big" in text
    with pytest.raises(InputError, match="Did you mean ann"):
        update_dataset(films, remove_users=["anne"])


def test_an_outside_test_file_is_read_by_the_same_rules(films):
    new, rows, zeros = read_held_out(films, table("user,item,rating", "zed,aa,4", "cy,big,1"))
    assert spelt(new, rows) == ["zed,interacts,aa"] and not len(zeros)
    assert spelt(new, new.train) == spelt(films, films.train)
    with pytest.raises(InputError, match="trained"):
        read_held_out(films, pairs("bob,big"))


def test_an_outside_test_file_keeps_its_zero_labels(films):
    new, _, zeros = read_held_out(films, table("user,item,label", "zed,aa,1", "zed,big,0"))
    assert spelt(new, zeros) == ["zed,interacts,big"]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public data sets")
def test_public_folders_read_to_their_published_sizes():
    umls, plain, atomic = (read(PUBLIC / name) for name in ("umls", "lastfm", "lastfm-atomic"))
    assert (umls.num_candidates, len(umls.train), len(umls.test)) == (135, 5216, 661)
    assert len(plain.train) == 17_350 + 15_518
    np.testing.assert_array_equal(plain.train.columns, atomic.train.columns)
