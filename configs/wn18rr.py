"""For a sparse graph with long paths, such as WN18RR, and 10 minutes or more."""

from ml_collections import ConfigDict

from kg_gcnr_jax.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.minutes = 10.0
    config.paths.layers = 7
    config.paths.walk_steps = 8
    config.paths.hidden_share = 0.03
    return config
