"""For `kg-gcnr demo`: the quick model and a small path score, which compile in seconds."""

from ml_collections import ConfigDict

from kg_gcnr_jax.configs import quick


def get_config() -> ConfigDict:
    config = quick.get_config()
    config.embedding.width = 32
    config.paths.enabled = True
    config.paths.width = 16
    config.paths.nodes = 128
    config.paths.steps = 250
    config.mix.questions = 512
    config.checks.questions = 256
    return config
