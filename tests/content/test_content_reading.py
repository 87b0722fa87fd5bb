import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from catalogues import NEW, OLD, likes, titles, vectors
from planted import fact_tables
from sklearn.metrics.pairwise import cosine_similarity

import kg_gcnr_jax as kg
from kg_gcnr_jax.content import neighbours
from kg_gcnr_jax.content.features import unit_rows
from kg_gcnr_jax.content.searching import near_names, shared_words, text_matches
from kg_gcnr_jax.content.summaries import content_vectors
from kg_gcnr_jax.content.words import words_of
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.storage import load_dataset, save_dataset
from kg_gcnr_jax.reading.updating import update_dataset
from kg_gcnr_jax.training.runtime.identity import fingerprint


@pytest.fixture(scope="module")
def shop():
    return kg.read(interactions=likes(), items=titles(OLD))


def matches(dataset, text):
    return {dataset.candidates.id(row) for row in np.flatnonzero(text_matches(dataset, text))}


def saved_bytes(dataset, folder):
    save_dataset(dataset, folder)
    return b"".join(path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("हिन्दी किताब", "किताब"),
        ("Чайная ЧАШКА", "чашка"),
        ("防水登山靴", "登山"),
        ("รองเท้าเดินป่า", "ป่"),
        ("\uff34\uff25\uff21 cup", "tea"),
        ("Crème brûlée", "brulee"),
    ],
)
def test_words_are_found_in_any_script(text, word):
    assert word in words_of(text)


def test_descriptions_tags_and_the_text_of_linked_entities_are_all_searched():
    dataset = kg.read(
        interactions={"user": ["a", "a", "b"], "item": ["x", "y", "z"]},
        items={"item": ["x", "y"], "about": ["lonely lighthouse " * 9, ""], "tags": ["", "noir"]},
        kg={"head": ["z", "y"], "relation": ["by", "by"], "tail": ["e1", "e2"]},
        entities={"entity": ["e1", "e2"], "name": ["Tove Jansson", "Ann"], "bio": ["", "a sailor"]},
    )
    found = [matches(dataset, text) for text in ("Lighthouse", "noir", "jansson", "sailor")]
    assert found == [{"x"}, {"y"}, {"z"}, {"y"}]


def test_text_and_vectors_about_users_stay_unread(tmp_path):
    users = {"user": [f"u{n}" for n in range(60)], "face": [[0.123456, 0.5]] * 60}
    users["notes"] = [f"told us of a diagnosis number {n}" for n in range(60)]
    dataset = kg.read(interactions=likes(), items=titles(OLD), users=users)
    assert b"diagnosis" not in saved_bytes(dataset, tmp_path) and not dataset.content.vectors


def test_a_removed_user_item_or_text_leaves_no_word(tmp_path):
    reviews = [f"A long review, as {who} wrote it. " * 3 for who in ("u7", "quokka", "wombat")]
    items = {"item": ["i0", "i1", "i2"], "review": reviews}
    dataset = kg.read(interactions=likes(), items=items)
    assert {"u7", "quokka", "wombat"} <= set(dataset.content.words)
    rewritten = {"item": ["i2"], "review": ["Short."]}
    dataset = update_dataset(dataset, items=rewritten, remove_users=["u7"], remove_items=["i1"])
    stored = saved_bytes(dataset, tmp_path)
    assert not any(word in stored for word in (b'"u7"', b"quokka", b"wombat"))
    assert matches(dataset, "review") == {"i0"}


def test_no_interaction_changes_the_content(shop):
    other = likes() | {"user": likes()["user"][::-1]}
    ours, theirs = shop.content, kg.read(interactions=other, items=titles(OLD)).content
    np.testing.assert_equal(ours.to_stored(), theirs.to_stored())


def test_when_completing_no_fact_changes_the_content():
    names = {"entity": [f"town{n}" for n in range(40)], "name": ["Old Port", "New Port"] * 20}
    dataset = kg.read(**fact_tables(), names=names)
    bare = dataclasses.replace(dataset, train=Edges.of())
    assert list(dataset.content.likeness) == ["words"]
    np.testing.assert_array_equal(content_vectors(dataset), content_vectors(bare))


def written(values, form):
    spell = {"json": str, "numpy": lambda one: str(np.array(one))}
    if form in spell:
        return pd.DataFrame(values | {"picture": list(map(spell[form], values["picture"]))})
    return pd.DataFrame(values["picture"], values["item"]).rename_axis("item").reset_index()


@pytest.mark.parametrize("form", ["json", "numpy", "columns"])
def test_vectors_are_read_from_a_file_however_they_are_written(form, tmp_path):
    pd.DataFrame(likes()).to_csv(tmp_path / "interactions.csv", index=False)
    pd.DataFrame(titles(OLD)).to_csv(tmp_path / "items.csv", index=False)
    written(vectors(OLD[:200]), form).to_csv(tmp_path / "item_vectors.csv", index=False)
    dataset = kg.read(tmp_path)
    (stored,), rows = dataset.content.vectors.values(), dataset.items.rows(titles(OLD)["item"])
    np.testing.assert_allclose(stored[rows[:200]], vectors(OLD[:200])["picture"], rtol=1e-6)
    assert not stored[rows[200:]].any() and not len(dataset.entities)


@pytest.mark.parametrize(
    ("vector", "fault"),
    [([0.5] * 3, "vector of new does not have 16"), ([np.nan] * 16, "vector of new has a gap")],
)
def test_a_bad_vector_is_refused_by_its_id(vector, fault):
    dataset = kg.read(interactions=likes(), items=vectors(OLD))
    with pytest.raises(kg.InputError, match=f"column picture: the {fault}"):
        update_dataset(dataset, items={"item": ["new"], "picture": [vector]})


def test_a_saved_dataset_keeps_its_content(tmp_path):
    dataset = kg.read(interactions=likes(), items=titles(OLD) | vectors(OLD))
    save_dataset(dataset, tmp_path)
    np.testing.assert_equal(load_dataset(tmp_path).content.to_stored(), dataset.content.to_stored())


def test_other_vectors_make_another_run():
    first, second = (kg.read(interactions=likes(), items=vectors(of)) for of in (OLD, OLD[::-1]))
    assert fingerprint(first) != fingerprint(second)


def test_an_update_puts_new_items_in_the_same_space_and_moves_no_other(shop):
    later = update_dataset(shop, items=titles(NEW), remove_items=["i0"])
    before, after = content_vectors(shop, 100), content_vectors(later, 100)
    kept = titles(OLD[1:])["item"]
    np.testing.assert_allclose(after[later.items.rows(kept)], before[shop.items.rows(kept)], 1e-5)
    new, twin, other = after[later.items.rows(["i241", "i1", "i2"])]
    assert new @ twin > 0.95 and new @ other < 0.3


def test_an_item_that_is_described_anew_is_like_others(shop):
    later = update_dataset(shop, items={"item": ["i0"], "title": ["green engine motor"]})
    table, (item, teacup, motor) = (
        later.content.likeness["words"],
        shop.items.rows(["i0", "i60", "i1"]),
    )
    assert shop.content.likeness["words"][item, teacup] > 0.9
    assert table[item, teacup] == table[teacup, item] == 0 and table[motor, item] > 0.9
    assert set(shared_words(later, item, motor)) == {"green", "engine", "motor"}


@pytest.mark.parametrize("is_dense", [False, True])
def test_a_search_on_a_budget_finds_exact_cosines_of_nearly_all_the_nearest(is_dense, monkeypatch):
    for name, value in {
        "ALL_VISITS": 0,
        "LEAST_VISITS": 400,
        "MOST_PAIRS": 0,
        "LINKS": (10, 10),
    }.items():
        monkeypatch.setattr(neighbours, name, value)
    rng = np.random.default_rng(0)
    topics = np.tile(rng.random((60, 600)) < 0.02, (20, 1)) & (rng.random((1200, 600)) < 0.7)
    features = unit_rows(np.hstack([topics, rng.random((1200, 5)) < 0.8], dtype=np.float32))
    exact = cosine_similarity(features) - np.eye(1200)
    given = features if is_dense else scipy.sparse.csr_array(features)
    found = neighbours.nearest(given, np.arange(1200)).toarray()
    np.testing.assert_allclose(found[found > 0], exact[found > 0], atol=1e-5)
    assert found.sum() > 0.98 * np.sort(exact)[:, -10:].sum()


def test_a_misspelt_name_finds_its_item(shop):
    (row, *_), nothing = (near_names(shop, shop.items, one) for one in ("Teecup regency blu", "X9"))
    assert shop.names[row] == "blue regency teacup" and not nothing


@pytest.mark.parametrize(
    ("text", "fault"),
    [(" ?! ", "has no word"), ("a" * 10**6, "at most"), (["a"], "one string")],
    ids=["no word", "long", "list"],
)
def test_a_bad_text_is_refused(shop, text, fault):
    with pytest.raises(kg.InputError, match=fault):
        text_matches(shop, text)


def test_content_can_be_switched_off():
    dataset = kg.read(interactions=likes(), items=titles(OLD) | vectors(OLD), content="off")
    assert not dataset.content.likeness and not content_vectors(dataset).any()
    with pytest.raises(kg.InputError, match="no words to search"):
        text_matches(dataset, "teacup")
