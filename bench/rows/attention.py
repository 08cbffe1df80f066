"""Causal attention. A size is (batch, heads, positions, width).

The backward row times the forward pass too, as a training step would.
"""

import torch
from cases import Size, ahead, cpu, cuda
from row import Row, array_row, normal
from tensor_files import Tensors
from torch.nn import functional
from workload import Variant, Workload


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def gradients(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    def step(*qkv: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(torch.autograd.grad(attend(*qkv), qkv, inputs["cotangent"]))

    leaves = tuple(inputs[name].detach().requires_grad_() for name in "qkv")
    return Workload(step, [leaves], torch.enable_grad)


NEIGHBOURS = {"odd": (1, 7, 1021, 72), "skinny": (1, 1, 2048, 64), "large": (1, 8, 3200, 64)}
ON_CUDA = cuda((4, 32, 4096, 128), ahead(0.95), ahead(1.05), "bfloat16", odd=(3, 31, 4001, 128))
ROWS = [
    array_row(
        "attention",
        attend,
        cpu((1, 8, 1024, 64), ahead(1.2), ahead(2), "float32", **NEIGHBOURS),
        ON_CUDA,
        make_inputs=normal(lambda *size: dict.fromkeys("qkv", size)),
        limit="flops",
        flops=lambda b, h, n, d: 2 * b * h * n * n * d,
        compiles=False,
    ),
    Row(
        "attention-backward",
        normal(lambda *size: dict.fromkeys(["q", "k", "v", "cotangent"], size)),
        gradients,
        (cpu((1, 8, 1024, 64), None, None, "float32", **NEIGHBOURS), ON_CUDA),
        limit="flops",
        flops=lambda b, h, n, d: 7 * b * h * n * n * d,
        compiles=False,
    ),
]
