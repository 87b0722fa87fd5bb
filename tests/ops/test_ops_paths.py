import functools
import itertools

import jax
import jraph
import numpy as np

from kg_gcnr_jax import ops

RNG = np.random.default_rng(0)
RELATIONS = RNG.normal(size=(3, 4)).astype(np.float32)
GRAPH = jraph.GraphsTuple(
    nodes=RNG.normal(size=(7, 4)).astype(np.float32),
    edges=RNG.integers(3, size=20),
    senders=RNG.integers(7, size=20),
    receivers=RNG.integers(6, size=20),
    globals=None,
    n_node=np.array([7]),
    n_edge=np.array([20]),
)


def with_jraph(graph, relations):
    network = jraph.GraphNetwork(
        update_edge_fn=lambda edges, sent, *_: sent * relations[edges],
        update_node_fn=lambda _nodes, _sent, received, _globals: received,
    )
    return network(graph).nodes


def test_messages_and_their_gradients_equal_those_of_jraph():
    def results(function):
        def total(nodes, relations):
            received = function(GRAPH._replace(nodes=nodes), relations)
            return (received**2).sum(), received

        return jax.jit(jax.grad(total, (0, 1), has_aux=True))(GRAPH.nodes, RELATIONS)

    close = functools.partial(np.testing.assert_allclose, atol=1e-4)
    jax.tree.map(close, results(ops.pass_messages), results(with_jraph))


def test_two_passes_sum_over_the_paths_of_two_steps():
    start, expected = np.zeros((2, 7, 4), np.float32)
    start[0] = 1
    edges = list(zip(GRAPH.senders, GRAPH.edges, GRAPH.receivers, strict=True))
    for (head, first, middle), (sender, second, end) in itertools.product(edges, edges):
        expected[end] += (head == 0 and middle == sender) * RELATIONS[first] * RELATIONS[second]
    once = ops.pass_messages(GRAPH._replace(nodes=start), RELATIONS)
    twice = ops.pass_messages(GRAPH._replace(nodes=once), RELATIONS)
    assert expected.any()
    np.testing.assert_allclose(twice, expected, atol=1e-5)


def test_in_degrees_count_the_receivers():
    assert ops.in_degrees(GRAPH).tolist() == np.bincount(GRAPH.receivers, minlength=7).tolist()
