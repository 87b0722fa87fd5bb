"""A first model in seconds: all but the encoder and the path score, which are slow to train."""

from ml_collections import ConfigDict

from kg_gcnr_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.paths.enabled = False
    config.embedding.layers = config.embedding.hops = 0
    config.embedding.transformer = False
    config.embedding.learning_rate = 0.0
    config.pretrain.steps = 1500
    config.checks.per_phase = 1
    config.mix.questions = 1024
    return config
