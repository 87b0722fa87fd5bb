"""Facts as graph tools write them: layouts, denials and literals."""

import numpy as np
import pytest
from made_up import advice, closed, graph, names, says, write
from planted import SMALL, language_facts

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.storage import load_dataset, save_dataset
from kg_gcnr_jax.reading.updating import update_dataset
from kg_gcnr_jax.sampling.for_training.rounds import draw_round
from kg_gcnr_jax.training.choices import hiding_like_validation

PREFIXES = "@prefix : <e:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
LAYOUTS = {
    "kgtk.tsv": ("id~node1~label~node2~source", "e1~a~r~b~w", "e2~c~r~b~w", "e3~e1~since~d~w"),
    "kgx.tsv": ("id~subject~predicate~object~relation", "1~a~r~b~RO:1", "2~c~r~b~"),
    "neo4j.csv": ("source,:START_ID,:END_ID,relation,:TYPE", "w,a,b,x,r", "w,c,b,y,r"),
    "r.csv": (":START_ID,:END_ID", "a,b", "c,b"),
    "hetionet.sif": ("source~metaedge~target", "a~r~b", "c~r~b"),
    "gephi.csv": ("Source,Target,Label", "a,b,r", "c,b,r"),
    "links.json": (
        '{"nodes": [{"id": "a"}], "links": [',
        '{"source": "a", "type": "r", "target": "b"},',
        '{"source": "c", "type": "r", "target": "b"}]}',
    ),
}


@pytest.mark.parametrize("role", ["kg", "train"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_tools_layout_needs_no_flag(tmp_path, name, role):
    assert graph(kg.read(**{role: write(tmp_path, name, *LAYOUTS[name])})) == ["a r b", "c r b"]


def test_primekgs_nodes_stay_apart_and_have_names(tmp_path):
    header = "relation,display_relation,x_index,x_id,x_type,x_name,y_index,y_id,y_type,y_name"
    rows = ("helps,helps,0,5,drug,Ex,1,5,disease,Why", "binds,target,0,5,drug,Ex,2,5,gene,Zed")
    dataset = kg.read(kg=write(tmp_path, "kg.csv", header, *rows))
    assert graph(dataset) == ["0 binds 2", "0 helps 1"]
    assert names(dataset) == {"0": "Ex", "1": "Why", "2": "Zed"}


def test_a_folder_of_edges_and_nodes_keeps_neo4js_id_groups_apart(tmp_path):
    write(tmp_path, "cast_relationships.csv", ":START_ID(Actor),:END_ID(Film),:TYPE", "1,1,in")
    write(tmp_path, "actor_nodes.csv", "actorId:ID(Actor),name:string,:LABEL", "1,Ann,Actor")
    write(tmp_path, "film_nodes.csv", ":ID(Film),:LABEL", "1,Film")
    dataset = kg.read(tmp_path)
    assert graph(dataset) == ["Actor:1 in Film:1"] and names(dataset) == {"Actor:1": "Ann"}


def test_openkes_numbers_stand_for_its_ids(tmp_path):
    write(tmp_path, "train2id.txt", "2", "0 1 0", "2 1 1")
    write(tmp_path, "test2id.txt", "1", "0 2 1")
    assert graph(kg.read(tmp_path)) == ["0 0 1", "2 1 1"]
    write(tmp_path, "entity2id.txt", "3", "New York~0", "b~1", "c~2")
    write(tmp_path, "relation2id.txt", "2", "r~0", "s~1")
    assert graph(kg.read(tmp_path)) == ["New York r b", "c s b"]


@pytest.mark.parametrize("separator", ["~", ","])
def test_two_stray_quotes_swallow_no_facts(tmp_path, separator):
    lines = ('a~r~"Help', "b~r~c", 'd~r~9"', "e~r~f")
    path = write(tmp_path, "facts.txt", *(line.replace("~", separator) for line in lines))
    assert graph(kg.read(kg=path)) == ['a r "Help', "b r c", 'd r 9"', "e r f"]


def test_a_first_fact_of_a_rare_relation_is_no_header(tmp_path):
    others = [f"p{letter}~knows~q{letter}" for letter in "abcdefghijkl"]
    assert len(graph(kg.read(kg=write(tmp_path, "a.txt", "eve~born_in~oslo", *others)))) == 13


def test_a_first_row_that_could_be_either_is_settled_by_one_flag(tmp_path):
    path = write(tmp_path, "a.tsv", "drug~effect~protein", "d1~binds~p1", "d2~binds~p2")
    assert len(graph(kg.read(kg=path, **advice("no head column", kg=path)[-1]))) == 3
    assert len(graph(kg.read(kg=path, header="yes"))) == 2


@pytest.mark.parametrize("order", ["{h}~{t}~{r}", "{r}~{h}~{t}"])
def test_relations_in_another_column_are_asked_about(tmp_path, order):
    lines = [order.format(h=f"e{n}", r="rs"[n % 2], t=f"e{(7 * n + 1) % 30}") for n in range(30)]
    path = write(tmp_path, "a.txt", *lines)
    dataset = kg.read(kg=path, **advice("its order seems to be", kg=path)[0])
    assert dataset.relations.ids == ["r", "s"] and "e0 r e1" in graph(dataset)


def test_four_columns_of_numbers_can_be_facts_with_times(tmp_path):
    write(tmp_path, "train.txt", *(f"{n}~{n % 3}~{(7 * n + 1) % 40}~{n // 5}" for n in range(40)))
    dataset = kg.read(tmp_path)
    assert dataset.task.both_ends and dataset.task.timed and len(dataset.relations) == 3
    assert not kg.read(tmp_path, timestamp_column="none").task.timed


def test_numbers_that_could_be_either_are_settled_by_one_flag(tmp_path):
    write(tmp_path, "train.txt", *(f"{n}~{n % 3}~{100 + n}~{n // 5}" for n in range(40)))
    advice("holds=interactions or facts", kg.read, tmp_path)
    assert len(kg.read(tmp_path, holds="facts").relations) == 3
    assert len(kg.read(tmp_path, holds="interactions", rating_column="none").items) == 3


@pytest.mark.parametrize(
    "lines",
    [
        ("head~relation~tail~label", "a~r~x~1", "b~r~x~0", "b~r~y~1"),
        ("subject~predicate~object~negated", "a~r~x~", "b~r~x~True", "b~r~y~False"),
        ("subject~predicate~object~qualifier", "a~r~x~mild", "b~r~x~NOT", "b~r~y~"),
        ("a~r~x~1", "b~r~x~-1", "b~r~y~1"),
        ("head~relation~tail~label", "b~r~x~false", "a~r~x~true", "b~r~x~true", "b~r~y~"),
    ],
)
def test_a_denied_fact_stays_out_of_the_graph(tmp_path, lines):
    dataset = kg.read(kg=write(tmp_path, "a.tsv", *lines))
    assert graph(dataset) == ["a r x", "b r y"] and closed(dataset) == ["b r x"]


def test_a_label_is_truth_only_where_it_says_true_or_false(tmp_path):
    header = "head~relation~tail~label"
    assert graph(kg.read(kg=write(tmp_path, "a.tsv", header, "a~r~x~from a book"))) == ["a r x"]
    graded = write(tmp_path, "b.tsv", header, "a~r~x~1", "a~r~y~0.3")
    assert len(graph(kg.read(kg=graded, **advice("row 2: '0.3'", kg=graded)[0]))) == 2


@pytest.mark.parametrize("role", ["kg", "valid", "test"])
def test_a_denial_in_any_table_closes_the_fact(tmp_path, role):
    train = write(tmp_path, "a.tsv", "a~r~x", "a~r~y")
    dataset = kg.read(train=train, **{role: write(tmp_path, "b.tsv", "a~r~x~false")})
    assert graph(dataset) == ["a r y"] and closed(dataset) == ["a r x"]


def test_an_update_can_deny_a_fact_and_state_it_again(tmp_path):
    dataset = kg.read(kg=write(tmp_path, "a.tsv", "a~r~x", "a~r~y"))
    denied = update_dataset(dataset, kg=write(tmp_path, "b.tsv", "a~r~x~false", "a~new~x~false"))
    assert graph(denied) == ["a r y"] and closed(denied) == ["a r x"]
    again = update_dataset(denied, kg=write(tmp_path, "c.tsv", "a~r~x"))
    assert graph(again) == graph(dataset) and not closed(again)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.ttl", (PREFIXES, ":a :r :b, :c ; :s :d .")),
        ("a.nq", ("<e:a> <e:r> <e:b> <e:g> .", "<e:a> <e:r> <e:c> .", "<e:a> <e:s> <e:d> _:g .")),
        (
            "a.rdf",
            (
                '<!DOCTYPE r [<!ENTITY e "e:">]>',
                '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="e:">',
                '<r:Description r:about="&e;a"><r r:resource="e:b"/><r r:resource="e:c"/>',
                '<s r:resource="e:d"/></r:Description></r:RDF>',
            ),
        ),
    ],
)
def test_each_syntax_of_rdf_gives_its_facts(tmp_path, name, lines):
    dataset = kg.read(kg=write(tmp_path, name, *lines))
    assert graph(dataset) == ["e:a e:r e:b", "e:a e:r e:c", "e:a e:s e:d"]


def test_nameless_nodes_get_the_same_ids_each_time(tmp_path):
    path = write(tmp_path, "a.ttl", PREFIXES, ":a :r [ :s :b ], [ :s :c ] .")
    assert (
        graph(kg.read(kg=path)) == graph(kg.read(kg=path)) and len(kg.read(kg=path).entities) == 5
    )


@pytest.mark.parametrize(
    ("language", "name"), [("en", "Norway"), ("de", "Norwegen"), ("ja", "Norway")]
)
def test_a_label_follows_the_language(tmp_path, language, name):
    labels = ':no rdfs:label "Norvège"@fr, "Norway"@en-GB, "Norwegen"@de, "挪威"@zh ; :by :se .'
    assert names(kg.read(kg=write(tmp_path, "a.ttl", PREFIXES, labels), language=language)) == {
        "e:no": name
    }


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.ttl", (PREFIXES, ':a :r :b ; :size 7 ; rdfs:label "A"@en . :b :size 7.0 .')),
        (
            "a.tsv",
            ("node1~label~node2", "e:a~e:r~e:b", "e:a~e:size~7", "e:b~e:size~+7", 'e:a~label~"A"'),
        ),
        (
            "b.tsv",
            (
                "e:a~e:r~e:b",
                'e:a~e:size~"7"^^xsd:int',
                'e:b~e:size~"7"^^xsd:int',
                'e:a~rdfs:label~"A"@en',
            ),
        ),
    ],
)
def test_a_literal_is_an_attribute_and_no_candidate(tmp_path, name, lines):
    save_dataset(kg.read(kg=write(tmp_path, name, *lines)), tmp_path)
    dataset = load_dataset(tmp_path)
    assert graph(dataset) == ["e:a e:r e:b", "e:a e:size e:size=7", "e:b e:size e:size=7"]
    assert dataset.candidates.ids == ["e:a", "e:b"] and names(dataset)["e:a"] == "A"
    assert [dataset.relations.id(row) for row in dataset.task.targets] == ["e:r"]


def test_values_stay_behind_the_candidates_through_an_update(tmp_path):
    dataset = kg.read(kg=write(tmp_path, "a.ttl", PREFIXES, ':a :r :b, "x" . :b :r "x" .'))
    new = update_dataset(dataset, kg=write(tmp_path, "b.ttl", PREFIXES, ':z :r :a, "x" .'))
    assert new.candidates.ids == ["e:a", "e:b", "e:z"] and new.num_candidates == 3
    assert "e:z e:r (value) e:r (value)=x" in graph(new)


def test_beside_interactions_literals_describe_items_and_denials_join_nothing(tmp_path):
    facts = write(tmp_path, "a.ttl", PREFIXES, ':x :size "big" . :y :size "big" .')
    denials = write(tmp_path, "b.tsv", "e:x~sequel~e:y~false")
    dataset = kg.read(
        interactions={"user": ["a", "b"], "item": ["e:x", "e:y"]}, kg=[facts, denials]
    )
    assert graph(dataset)[2:] == ["e:x e:size e:size=big", "e:y e:size e:size=big"]
    assert says(dataset, "reaches 2 of 2") and not says(dataset, "Warning")


def test_a_model_never_answers_with_a_value_or_a_denied_fact(tmp_path):
    facts = language_facts()
    person, _, language = next(fact for fact in facts if fact[1] == "speaks")
    lines = [f"{head}~{relation}~{tail}~true" for head, relation, tail in facts]
    lines += [f'person{n}~age~"{n % 7}"^^xsd:int~true' for n in range(300)]
    path = write(tmp_path, "a.tsv", *lines, f"{person}~speaks~{language}~false")
    dataset = kg.read(kg=path, target="speaks")
    asked = draw_round(
        dataset, hiding_like_validation(dataset, 0.5), np.random.default_rng(0)
    ).questions
    assert max(asked.heads.max(), asked.answers.max()) < dataset.num_candidates < dataset.num_nodes
    model = kg.train(dataset, SMALL, verbose=False)
    tails = model.complete(person, "speaks", k=10_000)["answer"]
    assert set(tails) == set(dataset.candidates) - {language}
    assert person not in model.complete(relation="speaks", tail=language, k=10_000)["answer"]
    assert model.score([(person, "speaks", language)])["probability"] == [0]
    assert model.evaluate()["mrr"] > 0.5
    with pytest.raises(kg.InputError, match="gives attributes"):
        model.complete(person, "age")
