"""The paper's section 4.3.1. The first hop is the history."""


def get_sweep() -> dict:
    return {"config": "paper", "grid": {"embedding.hops": [1, 2, 3, 4]}}
