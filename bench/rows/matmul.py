"""The product of two matrices, and `linear` with the second transposed.

A size is (rows, depth, columns).
"""

import torch
from cases import ahead, cpu, cuda
from row import array_row, normal

BARS = ahead(0.9), ahead(1.05)
PREFILL = {"skinny": (8, 576, 1536), "odd": (61, 1536, 576), "large": (512, 2048, 4096)}
ROWS = [
    array_row(
        "matmul",
        torch.matmul,
        cpu((1024, 1024, 1024), *BARS, odd=(1023, 1025, 1021), deep=(64, 65536, 64)),
        cpu((128, 128, 128), *BARS, odd=(127, 129, 131)),
        cpu((2047, 2047, 2047), *BARS),
        cpu((48, 4096, 4096), *BARS, odd=(47, 4099, 4093), skinny=(8, 4096, 4096)),
        cpu((1024, 1024, 1024), ahead(0.8), ahead(1.05), "bfloat16", odd=(1023, 1025, 1021)),
        cuda((8192, 8192, 8192), ahead(0.97), ahead(1), odd=(8191, 8195, 8189)),
        cuda((8192, 8192, 8192), ahead(0.97), ahead(1), "bfloat16", odd=(8191, 8195, 8189)),
        cuda((4096, 4096, 4096), None, None, "float16"),
        make_inputs=normal(lambda m, k, n: {"a": (m, k), "b": (k, n)}),
        limit="flops",
        flops=lambda m, k, n: 2 * m * k * n,
        numpy=lambda np, a, b: a @ b,
    ),
    array_row(
        "linear",
        lambda x, w: x @ w.T,
        cpu((512, 576, 1536), None, None, "float32", **PREFILL),
        cpu((512, 576, 1536), None, None, "bfloat16", **PREFILL),
        make_inputs=normal(lambda m, k, n: {"x": (m, k), "w": (n, k)}),
        limit="flops",
        flops=lambda m, k, n: 2 * m * k * n,
        numpy=lambda np, x, w: x @ w.T,
        compiles=False,
    ),
]
