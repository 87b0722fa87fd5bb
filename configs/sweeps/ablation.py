"""The default model without each of its parts. The last two need a background graph."""


def get_sweep() -> dict:
    return {
        "points": {
            "whole": {},
            "no pre-training": {"pretrain.enabled": False},
            "no convolution": {"embedding.layers": 0},
            "no interests": {"embedding.hops": 0},
            "no time weight": {"embedding.time_weight": False},
            "no transformer": {"embedding.transformer": False},
            "no path score": {"paths.enabled": False},
            "no embedding score": {"embedding.enabled": False},
            "no graph": {"data.background": "dropped"},
            "scrambled graph": {"data.background": "scrambled"},
        }
    }
