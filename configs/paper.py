"""The paper's parts alone: no path score, and no mix. docs/model.md says where it departs."""

from ml_collections import ConfigDict

from kg_gcnr_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.paths.enabled = False
    config.mix.enabled = False
    config.checks.patience = config.checks.per_phase  # Much of the gain comes as the rate falls.
    embedding = config.embedding
    embedding.width = 100
    embedding.layers = 1
    embedding.layer_weight = 1 / 3
    embedding.hops = 2
    embedding.epsilon = 1.0
    embedding.prune_share = 0.02
    embedding.batch_size = 1024
    embedding.learning_rate = 0.003
    embedding.time_share = 1.5
    return config
