import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params
from numpy.testing import assert_allclose, assert_array_equal

from kg_gcnr_jax import ops

neighbour_mean = jax.jit(ops.neighbour_mean)
convolution = jax.jit(ops.graph_convolution)
weight_edges = jax.jit(ops.weight_edges)
plain_and_prepared = pytest.mark.parametrize(
    "prepare", [lambda graph: graph, ops.prepare_graph], ids=["plain", "prepared"]
)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def graph_of(senders, receivers, num_nodes):
    return jraph.GraphsTuple(
        nodes=normal(num_nodes, 3),
        edges=np.arange(len(senders), dtype=np.int32),
        globals=None,
        senders=np.asarray(senders, np.int32),
        receivers=np.asarray(receivers, np.int32),
        n_node=np.array([num_nodes]),
        n_edge=np.array([len(senders)]),
    )


def random_graph(num_nodes=12, num_edges=50):
    """Has loops and repeated edges, and a last node with no neighbours."""
    ends = np.random.default_rng(1).integers(num_nodes - 1, size=(2, num_edges))
    return graph_of(*ends, num_nodes)


def star(num_nodes):
    leaves, hub = np.arange(1, num_nodes), np.zeros(num_nodes - 1)
    return graph_of(np.r_[leaves, hub], np.r_[hub, leaves], num_nodes)


def some_weights(graph):
    return np.maximum(normal(len(graph.senders), seed=2), 0)


@plain_and_prepared
def test_convolution_equals_equation_1_as_a_loop(prepare):
    graph, (own, shared) = random_graph(), normal(2, 3, 5, seed=3)
    expected = []
    for i, node in enumerate(graph.nodes):
        neighbours = graph.senders[graph.receivers == i]
        total = own.T @ node + sum(shared.T @ graph.nodes[j] / len(neighbours) for j in neighbours)
        expected.append(np.maximum(total, 0))
    assert_allclose(convolution(prepare(graph), own, shared).nodes, expected, atol=1e-5)


def test_layer_sum_equals_equation_2_as_a_loop():
    layers, weights = normal(3, 4, 2), normal(3, seed=1)
    expected = sum(weight * layer for weight, layer in zip(weights, layers, strict=True))
    assert_allclose(ops.combine_layers(layers, weights), expected, atol=1e-5)


@plain_and_prepared
def test_weights_give_a_weighted_mean(prepare):
    graph = graph_of([0, 1], [2, 2], 3)
    mean = neighbour_mean(weight_edges(prepare(graph), np.float32([1, 3])))
    assert_allclose(mean[2], 0.25 * graph.nodes[0] + 0.75 * graph.nodes[1], atol=1e-6)


@plain_and_prepared
def test_a_hidden_edge_is_as_good_as_absent(prepare):
    graph = random_graph()
    kept = (some_weights(graph) > 0) & (graph.senders != 0)
    without = graph_of(graph.senders[kept], graph.receivers[kept], 12)
    graph.nodes[0] = np.nan
    hidden = weight_edges(prepare(graph), kept)
    assert_allclose(neighbour_mean(hidden)[1:], neighbour_mean(without)[1:], atol=1e-6)


@plain_and_prepared
def test_new_weights_replace_the_old_and_keep_the_edge_features(prepare):
    graph = random_graph()
    restored = weight_edges(weight_edges(prepare(graph), some_weights(graph)), np.ones(50))
    assert_allclose(neighbour_mean(restored), neighbour_mean(graph), atol=1e-6)
    assert_array_equal(restored.edges.features, graph.edges)


def test_preparing_keeps_earlier_weights():
    graph = weight_edges(random_graph(), some_weights(random_graph()))
    assert_allclose(neighbour_mean(ops.prepare_graph(graph)), neighbour_mean(graph), atol=1e-6)


def test_hiding_edges_recompiles_nothing():
    traces = []

    @jax.jit
    def step(graph):
        traces.append(graph)
        return ops.neighbour_mean(graph)

    graph = ops.prepare_graph(random_graph())
    step(graph), step(weight_edges(graph, some_weights(graph)))
    assert len(traces) == 1


@jax.jit
@jax.value_and_grad
def objective_and_gradients(inputs, graph):
    nodes, weights = inputs
    mean = ops.neighbour_mean(ops.weight_edges(graph, weights)._replace(nodes=nodes))
    return jnp.sum(jnp.sin(mean + nodes))


@pytest.mark.parametrize("graph", [random_graph(), star(70)], ids=["random", "star"])
def test_a_prepared_graph_has_the_value_and_gradients_of_a_plain_one(graph):
    inputs = graph.nodes, some_weights(graph)
    expected = objective_and_gradients(inputs, graph)
    got = objective_and_gradients(inputs, ops.prepare_graph(graph._replace(nodes=None)))
    for ours, plain in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert_allclose(ours, plain, atol=1e-4, equal_nan=False)


def test_a_prepared_graph_can_be_vmapped_over_nodes_and_weights():
    graph = random_graph()
    prepared, batch = ops.prepare_graph(graph), (normal(2, 12, 3), np.maximum(normal(2, 50), 0))
    _, gradients = jax.vmap(objective_and_gradients, (0, None))(batch, prepared)
    _, expected = objective_and_gradients((batch[0][1], batch[1][1]), graph)
    assert_allclose(gradients[0][1], expected[0], atol=1e-4)
    assert_allclose(gradients[1][1], expected[1], atol=1e-4)


@plain_and_prepared
@pytest.mark.parametrize("graph", [graph_of([], [], 4), random_graph()], ids=["none", "hidden"])
def test_a_graph_with_no_edges_gives_zeros_and_finite_gradients(prepare, graph):
    graph, weights = prepare(graph), np.zeros(len(graph.senders), np.float32)
    assert_array_equal(neighbour_mean(weight_edges(graph, weights)), 0)
    _, (for_nodes, for_weights) = objective_and_gradients((graph.nodes, weights), graph)
    assert_allclose(for_nodes, np.cos(graph.nodes), atol=1e-6)
    assert_array_equal(for_weights, 0)


@plain_and_prepared
def test_senders_may_be_none(prepare):
    graph = graph_of([], [], 4)._replace(edges=None, senders=None, receivers=None)
    assert_array_equal(neighbour_mean(prepare(graph)), np.zeros((4, 3)))


@plain_and_prepared
def test_batching_and_padding_change_no_node(prepare, full_precision):
    graphs, weights = [random_graph(), star(5)], normal(2, 3, 5, seed=3)
    padded = jraph.pad_with_graphs(jraph.batch_np(graphs), n_node=24, n_edge=80, n_graph=4)
    expected = np.concatenate([convolution(graph, *weights).nodes for graph in graphs])
    assert_allclose(convolution(prepare(padded), *weights).nodes[:17], expected, atol=1e-5)


@plain_and_prepared
def test_half_precision_can_average_many_neighbours(prepare):
    mean = neighbour_mean(prepare(star(2000))._replace(nodes=np.ones((2000, 1), jnp.bfloat16)))
    assert mean.dtype == jnp.bfloat16
    assert_array_equal(np.asarray(mean, np.float32), 1)


def test_one_node_joined_to_everything_takes_space_linear_in_the_edges():
    graph = star(70_000)
    prepared = ops.prepare_graph(graph)
    assert prepared.edges.incoming.neighbours.size < 10 * len(graph.senders)
    assert_allclose(neighbour_mean(prepared), neighbour_mean(graph), atol=1e-5)


def scattered_rows(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive.name.startswith("scatter"):
            yield equation.invars[2].aval.shape[0]
        for inner in jaxprs_in_params(equation.params):
            yield from scattered_rows(inner)


def test_a_prepared_graph_scatters_no_edges_in_either_pass():
    def largest_scatter(graph):
        gradient = jax.grad(lambda nodes: ops.neighbour_mean(graph._replace(nodes=nodes)).sum())
        return max(scattered_rows(jax.make_jaxpr(gradient)(graph.nodes).jaxpr))

    graph = random_graph(20, 1000)
    assert largest_scatter(graph) == 1000
    assert largest_scatter(ops.prepare_graph(graph)) <= 1000 / 16


@pytest.mark.parametrize("node", [-1, 3])
def test_an_edge_to_a_missing_node_is_refused(node):
    with pytest.raises(ValueError, match=f"names node {node}"):
        ops.prepare_graph(graph_of([0], [node], 3))


def test_the_wrong_number_of_weights_is_refused():
    with pytest.raises(ValueError, match="one weight per edge"):
        ops.weight_edges(random_graph(), np.ones(49))


def test_a_graph_batched_after_it_was_prepared_is_refused():
    prepared = ops.prepare_graph(random_graph())
    with pytest.raises(ValueError, match="after batching and padding"):
        ops.neighbour_mean(jraph.batch_np([prepared, prepared]))


@pytest.mark.parametrize("prepare", [lambda graph: graph, ops.prepare_graph])
def test_an_overlay_gives_the_means_of_the_graph_with_its_changes_made(prepare):
    rng = np.random.default_rng(0)
    nodes, edges = rng.normal(size=(9, 3)).astype(np.float32), rng.integers(8, size=(2, 20))
    added, sizes = np.array([[8, 1, 0], [2, 8, 0]]), {"n_node": np.array([9]), "n_edge": None}

    def graph(edges):
        return jraph.GraphsTuple(nodes, None, edges[1], edges[0], None, **sizes)

    changes = (*np.hstack([added, edges[:, :12]]), np.float32([1, 1, 0] + [-1] * 12))
    expected = ops.neighbour_mean(graph(np.hstack([added[:, :2], edges[:, 12:]])))
    found = jax.jit(ops.neighbour_mean)(ops.overlay_edges(prepare(graph(edges)), *changes))
    np.testing.assert_allclose(found, expected, atol=1e-5)
