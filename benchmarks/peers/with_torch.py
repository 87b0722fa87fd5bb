"""Eq. 1, forward and backward, in PyTorch Geometric and with sparse CSR products. Prints JSON.

with_torch.py FILE, where the .npz file holds the inputs and our results.
"""

import json
import statistics
import sys
import time
import warnings

import numpy as np
import torch
from torch_geometric.nn import SimpleConv


def main(path: str) -> dict:
    given = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    inputs = [given[name].requires_grad_() for name in ("nodes", "own", "others")]
    edges, size = given["edges"].long(), len(given["nodes"])
    shares = 1 / torch.bincount(edges[1], minlength=size)[edges[1]]
    matrix, transposed = (
        torch.sparse_coo_tensor(ends, shares, (size, size)).coalesce().to_sparse_csr()
        for ends in (edges.flip(0), edges)
    )

    class Product(torch.autograd.Function):
        """With the transpose made beforehand, as on our side."""

        forward = staticmethod(lambda _, nodes: matrix @ nodes)
        backward = staticmethod(lambda _, cotangent: transposed @ cotangent)

    means = {
        "PyTorch Geometric": lambda nodes: SimpleConv("mean")(nodes, edges),
        "PyTorch Geometric, sparse": lambda nodes: SimpleConv("sum")(nodes, matrix),
        "torch sparse CSR": Product.apply,
    }

    def seconds(mean, mean_first: bool) -> float:
        start, (nodes, own, others) = time.perf_counter(), inputs
        term = mean(nodes) @ others if mean_first else mean(nodes @ others)
        output = torch.tanh(nodes @ own + term)
        gradient, *_ = torch.autograd.grad(output, inputs, given["cotangent"])
        spent = time.perf_counter() - start
        torch.testing.assert_close(gradient, given["gradient"], atol=1e-2, rtol=1e-3)
        return spent

    def steady_seconds(*way) -> float:
        return statistics.median([seconds(*way) for _ in range(12)][3:])

    return {n: min(steady_seconds(m, first) for first in (True, False)) for n, m in means.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(main(sys.argv[1])))
