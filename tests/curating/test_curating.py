"""A planted graph of people, towns and languages, with a few wrong facts and a few missing ones."""

import numpy as np
import pytest
from command_line import answer_rows, refusal, succeed, write_tsv
from planted import SMALL, as_table, language_facts
from running import post, serving
from running import refusal as http_refusal

import kg_gcnr_jax as kg

TRUE = language_facts()
SPEAKS = [fact for fact in TRUE if fact[1] == "speaks"]
MISSING, REPLACED = SPEAKS[:10], SPEAKS[10:15]
WRONG = [(who, "speaks", f"language{(int(what[-1]) + 3) % 10}") for who, _, what in REPLACED]
FACTS = [fact for fact in TRUE if fact not in SPEAKS[:15]] + WRONG
IDS = sorted({end for fact in TRUE for end in fact[::2]})


def triples(answers):
    return list(zip(answers["head"], answers["relation"], answers["tail"], strict=True))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    entities = {
        "id": IDS,
        "name": [id_.upper() for id_ in IDS],
        "kind": [id_.rstrip("0123456789") for id_ in IDS],
        "founded": [str(1900 + int(id_[4:])) if id_.startswith("town") else "" for id_ in IDS],
    }
    names = {"relation": ["lives_in"], "name": ["lives in"]}
    dataset = kg.read(kg=as_table(FACTS), entities=entities, names=names, content="off")
    run = tmp_path_factory.mktemp("people")
    kg.train(dataset, kg.get_config(SMALL, {"paths.steps": 300}), workdir=run, verbose=False)
    return run


@pytest.fixture(scope="module")
def people(run):
    return kg.load(run)


def test_answers_are_of_the_kinds_that_the_relation_takes(people):
    towns = people.complete("person0", "lives_in", k=500)["answer"]
    assert len(towns) == 39 and all(town.startswith("town") for town in towns)
    assert "kind" not in people.dataset.relations


def test_where_takes_a_kind_and_a_range_of_the_entities(people):
    old = people.complete("person0", "lives in", where=["founded<1903", "Kind=Town"], k=50)
    assert set(old["answer"]) | {FACTS[50][2]} == {"town0", "town1", "town2", FACTS[50][2]}


def test_an_audit_finds_the_wrong_facts_and_their_right_answers(people):
    doubts = people.audit("speaks", k=5, explain=True)
    assert set(triples(doubts)) == set(WRONG) and max(doubts["probability"]) < 0.5
    found = {(row["head"], "speaks", row["likelier"]) for row in doubts}
    assert found == set(REPLACED) and set(doubts["doubtful_end"]) == {"tail"}
    assert all("- lives in ->" in text for text in doubts["explanation"])


def test_an_audit_of_everything_lists_each_fact_once(people):
    assert sorted(triples(people.audit(k=10_000))) == sorted(FACTS)


def test_a_removed_fact_leaves_the_graph_and_is_never_scored(people):
    mended = people.update(remove_facts=as_table([*WRONG, ("nobody", "speaks", "language1")]))
    assert max(mended.score(WRONG)["probability"]) < 1 == min(people.score(WRONG)["probability"])
    assert any("1 fact(s) to remove were not in" in note for note in mended.dataset.account)
    with pytest.raises(kg.InputError, match="trained or tuned on"):
        mended.evaluate(as_table(WRONG))


def test_discover_prefers_the_heads_that_lack_an_answer(people):
    found = people.discover("speaks", k=12, explain=True)
    assert set(triples(found)[:10]) == set(MISSING)
    assert found["probability"][9] > 1.3 * found["probability"][10]
    assert found["head_name"][0] == found["head"][0].upper() and found["paths"][0]


def test_the_relation_of_two_entities_is_found_and_a_known_one_left_out(people):
    answers = people.complete(queries=[(who, "?", what) for who, _, what in MISSING], k=1)
    assert answers["answer"] == ["speaks"] * len(MISSING)
    who, _, town = FACTS[50]
    assert "lives_in" not in people.complete(who, tail=town)["answer"]
    other = "town1" if town == "town0" else "town0"
    assert people.complete(who, tail=other, k=1)["name"] == ["lives in"]


def test_a_rule_has_the_support_and_precision_that_counting_gives(people):
    rule = next(row for row in people.rules("speaks") if row["rule"].endswith("language"))
    assert rule["rule"] == "lives in -> in -> language" and rule["share"] > 0
    assert (rule["support"], rule["precision"]) == (285, pytest.approx(285 / 300))


def test_the_report_has_the_rules(people, tmp_path):
    kg.report(people, tmp_path / "report.html")
    assert "lives in -&gt; in -&gt; language" in (tmp_path / "report.html").read_text()


def other_graph(rename):
    facts = [(rename(head), relation, rename(tail)) for head, relation, tail in language_facts(1)]
    test = [fact for fact in facts if fact[1] == "speaks"][:20]
    return [fact for fact in facts if fact not in test], test


def test_another_graph_is_answered_with_no_training(run, tmp_path):
    facts, test = other_graph(lambda id_: f"new-{id_}")
    graph = write_tsv(tmp_path / "graph.tsv", **as_table(facts))
    asked = ("--graph", graph, "--head", test[0][0], "--relation", "speaks", "--k", 999)
    answers = [row["answer"] for row in answer_rows(tmp_path, "complete", run, *asked)]
    assert answers[0] == test[0][2] and all(id_.startswith("new-") for id_ in answers)
    assert kg.load(run).evaluate(as_table(test), graph=graph)["all tails/mrr"] > 0.95
    assert "--test" in refusal("evaluate", run, "--graph", graph)[0]


def test_the_same_id_in_another_graph_keeps_its_name_only_if_it_is_the_same_thing(people):
    shuffled = dict(zip(IDS, np.random.default_rng(0).permutation(IDS).tolist(), strict=True))
    facts, test = other_graph(shuffled.get)
    (best,) = people.complete(*test[0][:2], graph=as_table(facts), k=1)
    assert best["answer"] == test[0][2] and "name" not in best
    (best,) = people.complete(*MISSING[0][:2], graph=as_table(FACTS[:-50]), k=1)
    assert best["name"] == MISSING[0][2].upper()


def test_the_commands_write_the_columns_of_the_contract(run, tmp_path):
    for command in ("audit", "discover"):
        (row,) = answer_rows(tmp_path, command, run, "--relation", "speaks", "--k", 1)
        assert [*row][:5] == ["head", "relation", "tail", "rank", "probability"]
    assert "speaks" in succeed("complete", run, "--head", "person0", "--tail", "language1").out


def test_a_server_curates_too(run, people, tmp_path):
    with serving(run, events=tmp_path / "log") as client:
        for verb in ("audit", "discover", "rules"):
            wanted = getattr(people, verb)("speaks", k=3)
            assert post(client, f"/{verb}", relation="speaks", k=3)["answers"] == [*wanted]
        facts, ((head, relation, tail), *_) = other_graph(lambda id_: f"new-{id_}")
        found = post(client, "/complete", head=head, relation=relation, graph=facts, k=1)
        assert found["answers"][0]["answer"] == tail
        assert "any two" in http_refusal(client, 400, "/complete", head="person0")
        row = dict(zip(("head", "relation", "tail"), WRONG[0], strict=True))
        for table in ("remove_facts", "kg", "remove_facts"):
            post(client, "/events", **{table: [row]})
        post(client, "/events", entities=[{"id": "town99", "name": "Newtown", "kind": "town"}])
    replayed = kg.with_events(people, tmp_path / "log")
    assert replayed.score(WRONG[:1])["probability"][0] < 1
    assert "Newtown" in replayed.complete("person0", "lives_in", k=50)["name"]


def test_a_recommender_says_that_it_cannot(films):
    with pytest.raises(kg.InputError, match="trained to recommend, not to audit"):
        films.audit()
