"""Sums, and the ops that are built around them: as one call, and written out."""

from cases import Bar, Case, ahead, cpu, cuda, within
from row import array_row, normal
from torch import Tensor
from torch.nn import functional


def on_cpu(must: Bar, goal: Bar) -> Case:
    return cpu(
        (4096, 4096), must, goal, odd=(4093, 4099), skinny=(1677721, 10), large=(4096, 40960)
    )


def on_cuda(must: Bar | None, goal: Bar | None) -> Case:
    return cuda(
        (8192, 8192), must, goal, odd=(8191, 8195), skinny=(6710886, 10), large=(8192, 81920)
    )


def plain_softmax(x: Tensor) -> Tensor:
    weights = (x - x.amax(1, keepdim=True)).exp()
    return weights / weights.sum(1, keepdim=True)


def plain_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x = x - x.mean(1, keepdim=True)
    return x * (x.square().mean(1, keepdim=True) + 1e-5).rsqrt() * weight + bias


NEAR_COPY = on_cpu(within(2), within(1.3))
NORM_INPUTS = normal(lambda *size: {"x": size, "weight": size[1:], "bias": size[1:]})
ROWS = [
    array_row(
        "sum-axis-0",
        lambda x: x.sum(0),
        on_cpu(ahead(1), within(1.05)),
        on_cuda(ahead(0.95), ahead(1.15)),
        limit="read",
        numpy=lambda np, x: x.sum(0),
        mlx=lambda mx, x: x.sum(0),
    ),
    array_row(
        "sum-axis-1",
        lambda x: x.sum(1),
        on_cpu(ahead(1), within(1.05)),
        on_cuda(None, None),
        limit="read",
        numpy=lambda np, x: x.sum(1),
        mlx=lambda mx, x: x.sum(1),
    ),
    array_row(
        "softmax",
        lambda x: x.softmax(1),
        NEAR_COPY,
        on_cuda(within(1.3), within(1.05)),
        limit="copy",
    ),
    array_row("softmax-plain", plain_softmax, NEAR_COPY, on_cuda(None, None), limit="copy"),
    array_row(
        "layer-norm",
        lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
        NEAR_COPY,
        on_cuda(None, None),
        make_inputs=NORM_INPUTS,
        limit="copy",
    ),
    array_row(
        "layer-norm-plain",
        plain_layer_norm,
        NEAR_COPY,
        on_cuda(None, None),
        make_inputs=NORM_INPUTS,
        limit="copy",
    ),
]
