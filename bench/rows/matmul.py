"""The product of two matrices. A size is (rows, depth, columns)."""

import torch
from cases import ahead, cpu, cuda
from row import array_row, normal

ROWS = [
    array_row(
        "matmul",
        torch.matmul,
        cpu((1024, 1024, 1024), ahead(0.9), ahead(1.05), odd=(1023, 1025, 1021)),
        cpu((1024, 1024, 1024), ahead(0.8), ahead(1.05), "bfloat16"),
        cuda((8192, 8192, 8192), ahead(0.97), ahead(1)),
        cuda((8192, 8192, 8192), ahead(0.97), ahead(1), "bfloat16"),
        make_inputs=normal(lambda m, k, n: {"a": (m, k), "b": (k, n)}),
        limit="flops",
        flops=lambda m, k, n: 2 * m * k * n,
        numpy=lambda np, a, b: a @ b,
    ),
]
