"""A wrong shape is an error that names it, and never a broadcast into a wrong result."""

import jraph
import numpy as np
import pytest

from kg_gcnr_jax import ops


def ones(*shape):
    return np.ones(shape, np.float32)


def ids(*shape):
    return np.zeros(shape, np.int32)


def graph(nodes, senders=2):
    sizes = (np.array([3]), np.array([2]))
    return jraph.GraphsTuple(nodes, None, ids(2), ids(senders), None, *sizes)


SETS = ops.InterestSets(ids(2, 4), ids(2, 4), ids(2, 4), ids(2, 4) == 0)
LABELLED = ["softmax_cross_entropy", "binary_cross_entropy", "auc", "accuracy"]
AT_K = ["precision_at_k", "recall_at_k", "f1_at_k", "ndcg_at_k"]
WRONG = {
    "access_probability": lambda op: op(ones(3, 2), ones(3, 2), ones(3, 1)),
    "batch_propagate_interests": lambda op: op(ones(2, 3), ones(5, 1), ones(1, 3), SETS),
    "combine_layers": lambda op: op(ones(2, 3, 4), ones(2, 4)),
    "complex_product": lambda op: op(ones(4), ones(2)),
    "eip_prune": lambda op: op(ones(3, 1), 0.5),
    "eip_scores": lambda op: op(ones(2, 1), ones(3, 4)),
    "eip_top_k": lambda op: op(ones(2, 1), ones(3, 4), 1),
    "filtered_rank": lambda op: op(ones(3, 3), ids(3, 1)),
    "graph_convolution": lambda op: op(graph(ones(3, 2)), ones(2, 2), ones(2, 1)),
    "hits_at_k": lambda op: op(ones(3), 1, where=ids(3, 1) == 0),
    "interest_vector": lambda op: op(ones(1), ones(3, 2)),
    "masked_softmax": lambda op: op(ones(3), where=ids(3, 1) == 0),
    "mean_reciprocal_rank": lambda op: op(ones(3), where=ids(3, 1) == 0),
    "neighbour_mean": lambda op: op(graph(ones(3))),
    "prepare_graph": lambda op: op(graph(None, senders=1)),
    "propagate_interests": lambda op: op(ones(3), ones(5, 3), ones(1, 3), SETS, ones(2, 1)),
    "relevance_probabilities": lambda op: op(ones(3), ones(4, 3), ones(1, 3), ids(1)),
    "sum_interests": lambda op: op(ones(3)),
    "time_weight": lambda op: op(ones(3), ones(3, 1), 0, 1.0),
    "update_nodes": lambda op: op(ones(3, 2), ones(1, 2), ones(2, 2), ones(2, 2)),
}


@pytest.mark.parametrize("name", LABELLED + AT_K)
@pytest.mark.parametrize("labels", [ids(3), ids(3, 1)])
def test_the_numbers_of_answers_are_not_taken_for_labels(name, labels):
    with pytest.raises(ValueError, match=rf"{name} takes labels of shape \[\*query, item\]"):
        getattr(ops, name)(ones(3, 3), labels, **{"k": 1} if name in AT_K else {})


@pytest.mark.parametrize("name", WRONG)
def test_a_shape_that_would_broadcast_is_refused(name):
    with pytest.raises(ValueError, match=r"takes \w+ of shape"):
        WRONG[name](getattr(ops, name))


def test_one_mask_can_serve_every_query():
    losses = ops.softmax_cross_entropy(ones(2, 3), ones(2, 3), where=np.arange(3) < 2)
    np.testing.assert_allclose(losses, np.log([2, 2]), rtol=1e-6)
