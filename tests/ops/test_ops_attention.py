import jax
import numpy as np

from kg_gcnr_jax import ops


def test_attention_to_a_history_equals_jaxs_own_for_each_question(full_precision):
    rng = np.random.default_rng(0)
    queries, own, edges, weights = (
        rng.normal(size=shape).astype("f4")
        for shape in [(5, 2, 4), (2, 5, 3, 2, 4), (2, 6, 2, 4), (2, 5, 6)]
    )
    visible = np.tri(5, 6, -1, dtype=bool)
    found = ops.attend_to_history(queries, *own, *edges, visible=visible, log_weights=weights)
    for question, seen in enumerate(visible):
        keys, values = np.concatenate([own[:, question], edges[:, seen]], axis=1)
        bias = np.pad(weights[:, question, seen], ((0, 0), (3, 0)))[:, None]
        wanted = jax.nn.dot_product_attention(queries[question, None], keys, values, bias)
        np.testing.assert_allclose(found[question], wanted[0], atol=1e-5)
