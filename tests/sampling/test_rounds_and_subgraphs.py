import jax
import jraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import as_table, film_tables

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.task import COMPLETING, Task
from kg_gcnr_jax.graph.graph import build_graph
from kg_gcnr_jax.graph.overlay import with_new_user
from kg_gcnr_jax.sampling.for_training.rounds import Hiding, draw_round
from kg_gcnr_jax.sampling.interests import sample_queries
from kg_gcnr_jax.sampling.subgraphs import SubgraphShape, cut_subgraphs
from kg_gcnr_jax.training.choices import hiding_like_validation

RELATIONS = 3
BASIS = np.eye(2 * RELATIONS, dtype=np.float32)


def random_graph(seed, nodes, edges):
    rng = np.random.default_rng(seed)
    rows = np.unique(rng.integers([nodes, RELATIONS, nodes], size=(edges, 3)), axis=0)
    facts = {(h, r, t) for h, r, t in rows.tolist()}
    facts |= {(t, r + RELATIONS, h) for h, r, t in facts}
    return build_graph(Edges.of(*rows.T), nodes, BASIS, COMPLETING), facts


def cut(graph, heads, relations, shape):
    candidates = np.arange(graph.spare_node + 1) < graph.spare_node
    novelty = np.ones(2 * RELATIONS, np.float32)
    return cut_subgraphs(graph, np.array(heads), np.array(relations), candidates, novelty, shape)


def steps_of(subgraph):
    rows, real = subgraph.nodes.rows, slice(subgraph.n_edge[0])
    columns = (rows[subgraph.senders[real]], subgraph.edges[real], rows[subgraph.receivers[real]])
    return list(zip(*(column.tolist() for column in columns), strict=True))


def one(subgraphs, index=0):
    return jax.tree.map(lambda x: x[index], subgraphs)


@settings(max_examples=60)
@given(st.integers(0, 999), st.integers(2, 60), st.integers(0, 400), st.integers(1, 40))
def test_a_subgraph_holds_only_true_edges_whatever_its_batch(seed, nodes, edges, room):
    graph, facts = random_graph(seed, nodes, edges)
    shape = SubgraphShape(nodes=8 + room // 4, edges=room, layers=3, walk_steps=3, walk_edges=room)
    questions = [(0, 0), (1, 0), (graph.spare_node, 4), (0, 5)]
    batch = cut(graph, *zip(*questions, strict=True), shape)
    for index, (head, relation) in enumerate(questions):
        subgraph = one(batch, index)
        kept = subgraph.nodes.rows[: subgraph.n_node[0]].tolist()
        assert kept[0] == head and len(set(kept)) == len(kept) < shape.nodes
        assert set(steps_of(subgraph)) <= facts
        offered = subgraph.nodes.rows[subgraph.nodes.answerable].tolist()
        assert not any((head, relation, node) in facts for node in offered)
        alone = one(cut(graph, [head], [relation], shape))
        jax.tree.map(np.testing.assert_array_equal, alone, subgraph)


def test_with_room_to_spare_the_walk_and_the_subgraph_are_exact():
    graph, facts = random_graph(0, 20, 60)
    subgraph = one(cut(graph, [0], [1], SubgraphShape(64, 256, 3, 3, 256)))
    step, mass = np.zeros((21, 21)), np.eye(21)[0]
    for sender, _, receiver in facts:
        step[sender, receiver] += 1 / graph.degrees[sender]
    rows = subgraph.nodes.rows[: subgraph.n_node[0]]
    for hop in range(3):
        mass = mass @ step * (np.arange(21) != 0)
        np.testing.assert_allclose(subgraph.nodes.walks[: len(rows), 4 * hop], mass[rows], 1e-5)
    among = {(s, r, t) for s, r, t in facts if s in rows and t in rows and t != 0}
    assert sorted(steps_of(subgraph)) == sorted(among)
    assert jraph.get_node_padding_mask(subgraph._replace(nodes=subgraph.nodes.rows)).sum() == len(
        rows
    )


def test_interest_sets_are_chains_of_true_edges():
    graph, facts = random_graph(1, 30, 90)
    queries = sample_queries(
        graph, np.arange(31), np.zeros(31), hops=3, triples=4, num_candidates=31
    )
    assert queries.set_mask[:, 2].any() and not queries.set_mask[graph.spare_node].any()
    for query, hop, slot in np.argwhere(queries.set_mask):
        start = queries.set_tails[query, hop - 1, slot] if hop else query
        edge = (start, queries.set_relations[query, hop, slot], queries.set_tails[query, hop, slot])
        assert edge in facts


def test_a_history_is_ordered_and_aged_by_time():
    edges = Edges.of(0, [0, 0, 0, 0, 1], [1, 2, 3, 4, 5], [10, 50, 40, 40, np.nan])
    graph = build_graph(edges, 6, BASIS, Task("user", "item", timed=True))
    own = graph.list_of(0)
    assert own.neighbours.tolist() == [5, 2, 3, 4, 1]
    assert own.ages.tolist() == [0, 0, 0.25, 0.25, 1]
    assert own.lags.tolist() == [0, 0, 1, 1, 3]


def test_a_new_user_leaves_the_graph_that_it_joins_unchanged():
    graph, _ = random_graph(2, 10, 30)
    before = jax.tree.map(np.copy, graph)
    joined = with_new_user(graph, np.array([0, 0]), np.array([3, 4]), BASIS)
    assert joined.answers(graph.spare_node, 0).tolist() == [3, 4]
    jax.tree.map(np.testing.assert_array_equal, graph, before)


def asked_pairs(round_):
    questions = round_.questions
    return set(zip(questions.heads[questions.owners], questions.answers, strict=True))


def test_a_round_never_shows_what_it_asks_and_makes_some_cold_start():
    dataset, cold_users, cold_items = kg.read(**film_tables()), 0, 0
    for seed in range(20):
        round_ = draw_round(
            dataset, hiding_like_validation(dataset, 0.2), np.random.default_rng(seed)
        )
        shown = dataset.train[round_.visible & dataset.is_target(dataset.train)]
        assert not asked_pairs(round_) & set(zip(shown.heads, shown.tails, strict=True))
        assert round_.visible[~dataset.is_target(dataset.train)].all()
        cold_users += np.sum(~np.isin(round_.questions.heads, shown.heads))
        cold_items += np.sum(~np.isin(round_.questions.answers, shown.tails))
    assert cold_users > 20 and cold_items > 20


@pytest.mark.parametrize("one_cutoff", [False, True])
def test_with_timestamps_a_round_asks_for_later_rows_and_shows_earlier_ones(one_cutoff):
    table = film_tables()["interactions"]
    times = 1_000_000_000 + np.random.default_rng(0).permutation(len(table["user"]))
    dataset = kg.read(interactions=table | {"timestamp": times})
    hiding = Hiding(0.2, False, 0.0, 0.0, one_cutoff)
    train, later = dataset.train, []
    for seed in range(5):
        round_ = draw_round(dataset, hiding, np.random.default_rng(seed))
        for user, item in asked_pairs(round_):
            own = train.heads == user
            shown = train.times[own & round_.visible]
            later.append(train.times[own & (train.tails == item)][0] > shown.max(initial=0))
    assert np.mean(later) > 0.9  # The rest are the few histories thinned to teach cold start.
    assert hiding_like_validation(dataset, 0.2).one_cutoff


@pytest.mark.parametrize("linked", [False, True])
def test_validation_decides_whether_a_hidden_fact_takes_its_twin_along(linked):
    pairs = [(f"a{n}", f"b{n}") for n in range(100)]
    train = [(a, relation, b) for a, b in pairs[20:] for relation in ("likes", "knows")]
    train += [(a, "knows", b) for a, b in pairs[:20] if linked]
    valid = [(a, "likes", b) for a, b in pairs[:20]]
    dataset = kg.read(train=as_table(train), valid=as_table(valid))
    round_ = draw_round(dataset, hiding_like_validation(dataset, 0.2), np.random.default_rng(0))
    shown = dataset.train[round_.visible]
    assert bool(asked_pairs(round_) & set(zip(shown.heads, shown.tails, strict=True))) == linked
