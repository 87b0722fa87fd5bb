"""One id stays one across files and updates, and a missing one becomes none."""

import dataclasses

import pytest
from made_up import advice, graph, likes, says, write

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.inference.lookup import Lookup
from kg_gcnr_jax.reading.updating import update_dataset


def bought(*users, item="x"):
    return {"user": list(users), "item": [item] * len(users)}


@pytest.mark.parametrize(
    ("one", "other"), [("51", "51.0"), ("51", "5.1E+01"), ("Zo\u00eb", "Zoe\u0308")]
)
def test_what_a_program_did_to_an_id_is_undone(one, other):
    assert kg.read(interactions=bought(one, other)).users.ids == [one]
    for first, second in ((one, other), (other, one)):
        dataset = update_dataset(
            kg.read(interactions=bought(first)), interactions=bought(second, item="y")
        )
        assert likes(dataset) == [f"{one} x", f"{one} y"]


def test_an_items_table_meets_the_ids_of_the_interactions():
    items = {"item": ["1.0", "2.0"], "kind": ["cup", "cup"]}
    assert kg.read(interactions=bought("a", item="1"), items=items).items.ids == ["1", "2"]


def test_a_model_that_was_saved_with_decimal_ids_keeps_them():
    dataset = kg.read(interactions=bought("51"))
    dataset = dataclasses.replace(dataset, users=Vocabulary(["51.0"], dataset.users.start))
    for spelling in ("51", "51.0"):
        assert update_dataset(dataset, interactions=bought(spelling, item="y")).users.ids == [
            "51.0"
        ]


def test_codes_with_decimals_of_their_own_stay_apart():
    assert kg.read(interactions=bought("250", "250.0", "250.1")).users.ids == [
        "250",
        "250.0",
        "250.1",
    ]


def test_ids_that_a_spreadsheet_has_rounded_are_refused():
    with pytest.raises(kg.InputError, match=r"rounded.*9\.78014E\+12"):
        kg.read(interactions=bought("a", item="9.78014E+12"))


def test_ids_that_differ_only_in_case_are_asked_about():
    table = bought("ann@x.org", "ann@x.org", "Ann@x.org")
    ignore, keep = advice("'Ann@x.org' and 'ann@x.org'", interactions=table)
    assert kg.read(interactions=table, **ignore).users.ids == ["ann@x.org"]
    assert len(kg.read(interactions=table, **keep).users) == 2


def test_the_same_holds_across_files_and_updates():
    advice("'MUG' and 'mug'", interactions=bought("a", item="mug"), items={"sku": ["MUG"]})
    old = kg.read(interactions=bought("Ann"))
    ignore, _ = advice("'ANN' and 'Ann'", update_dataset, old, interactions=bought("ANN"))
    assert update_dataset(old, interactions=bought("ANN"), options=ignore).users.ids == ["Ann"]
    old = update_dataset(old, interactions=bought("Bo"))
    advice("'bo' and 'Bo'", update_dataset, old, interactions=bought("bo"))


def test_case_counts_in_random_codes_and_within_a_graph():
    codes = [f"aB{n}" for n in range(30)]
    assert len(kg.read(interactions=bought(*codes, "Ab1")).users) == 31
    dataset = kg.read(kg={"head": ["Turkey", "turkey"], "relation": ["is"] * 2, "tail": ["a", "b"]})
    assert len(dataset.entities) == 4 and says(dataset, "only in case")


@pytest.mark.parametrize(
    ("ids", "kept"),
    [
        (("1", "2", "NULL", "nan"), ["1", "2"]),
        (("001", "NA"), ["001"]),
        (("ann", "NULL", "nan"), ["NULL", "ann", "nan"]),
        (("ann", "\\N"), ["ann"]),
    ],
)
def test_a_word_for_nothing_is_an_id_only_among_words(tmp_path, ids, kept):
    path = write(tmp_path, "a.csv", "user,item", *(f"{id_},x" for id_ in ids))
    assert kg.read(interactions=path).users.ids == kept


def test_an_update_of_one_row_is_judged_by_the_known_ids():
    assert update_dataset(
        kg.read(interactions=bought("1")), interactions=bought("NULL")
    ).users.ids == ["1"]


def test_a_word_for_nothing_is_no_attribute_or_name():
    items = {
        "item": list("wxyz"),
        "title": ["NULL"] * 4,
        "land": ["NULL", "nan|NA", "NULL", "nan|NA"],
    }
    dataset = kg.read(interactions=bought("a"), items=items)
    assert graph(dataset) == ["a interacts x", "x land land=NA", "z land land=NA"]
    assert list(dataset.names.values()) == ["NA"]


def test_a_question_finds_its_id_or_is_told_the_other_spelling_first():
    dataset = kg.read(interactions=bought("51", "McDonald", "mcdonale"))
    lookup = Lookup(dataset)
    assert lookup.rows("user", ["51.0"]) == lookup.rows("user", ["51"])
    with pytest.raises(kg.InputError, match=r"Did you mean McDonald\?"):
        lookup.rows("user", ["mcdonald"])
    lookup.rows("user", ["MCDONALD"], "left out")
    assert "Did you mean McDonald?" in lookup.notes[0]
    assert "51" not in update_dataset(dataset, remove_users=["51.0"]).users


def test_an_update_that_adds_a_user_moves_no_node():
    old = kg.read(interactions=bought("Ann"), items={"item": ["x", "y"], "kind": ["cup"] * 2})
    new = update_dataset(old, interactions=bought("Bo"))
    assert new.items is old.items and new.entities is old.entities and new.num_recent == 1
