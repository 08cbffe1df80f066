"""Windows over images, apart from convolution. A size is (images, height, width, channels, window).

PyTorch gets the layout that it prefers, made before the clock starts. Its results are seen in
Weft's order through views.
"""

import contextlib
from collections.abc import Callable

import torch
from cases import Size, ahead, cpu
from row import MakeInputs, Row, normal
from tensor_files import Tensors
from torch import Tensor
from torch.nn import functional
from workload import Variant, Workload

POOL_STRIDE = 2


def planes(x: Tensor, channels_last: bool = False) -> Tensor:
    x = x.permute(0, 3, 1, 2)
    return x if channels_last else x.contiguous()


def im2col(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    window = size[4]

    def by_views(x: Tensor) -> Tensor:
        return x.unfold(1, window, 1).unfold(2, window, 1).reshape(-1, size[3] * window**2)

    def by_unfold(x: Tensor) -> Tensor:
        return functional.unfold(x, window).transpose(1, 2)

    if variant.channels_last:
        return Workload(variant.compile(by_views), [(inputs["x"],)])
    return Workload(variant.compile(by_unfold), [(planes(inputs["x"]),)])


def col2im(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    def step(columns: Tensor) -> Tensor:
        return functional.fold(columns, size[1:3], size[4]).permute(0, 2, 3, 1)

    columns = inputs["columns"].unflatten(0, (size[0], -1)).transpose(1, 2).contiguous()
    return Workload(variant.compile(step), [(columns,)])


def max_pool(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    def step(x: Tensor) -> Tensor:
        return functional.max_pool2d(x, size[4], POOL_STRIDE).permute(0, 2, 3, 1)

    return Workload(variant.compile(step), [(planes(inputs["x"], variant.channels_last),)])


def max_pool_and_gradient(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    pool = variant.compile(lambda x: functional.max_pool2d(x, size[4], POOL_STRIDE))

    def step(x: Tensor, cotangent: Tensor) -> tuple[Tensor, Tensor]:
        y = pool(x)
        (gradient,) = torch.autograd.grad(y, x, cotangent)
        return y.permute(0, 2, 3, 1), gradient.permute(0, 2, 3, 1)

    x, cotangent = (planes(tensor, variant.channels_last) for tensor in inputs.values())
    return Workload(step, [(x.detach().requires_grad_(), cotangent)], contextlib.nullcontext)


def column_shapes(n: int, height: int, width: int, channels: int, window: int) -> dict[str, Size]:
    return {"columns": (n * (height - window + 1) * (width - window + 1), channels * window**2)}


def pooled_shapes(n: int, height: int, width: int, channels: int, window: int) -> dict[str, Size]:
    pooled = ((side - window) // POOL_STRIDE + 1 for side in (height, width))
    return {"x": (n, height, width, channels), "cotangent": (n, *pooled, channels)}


def window_row(
    name: str,
    make_inputs: MakeInputs,
    make_workload: Callable[[Tensors, Variant, Size], Workload],
    size: Size,
    choices: tuple[str, ...] = ("channels_last",),
) -> Row:
    neighbours = {
        "odd": (size[0] - 1, 31, 29, 19, 3),
        "skinny": (100, 28, 28, 1, 5 if size[4] == 3 else 2),
        "large": (10 * size[0], *size[1:]),
    }
    case = cpu(size, ahead(1), ahead(2), "float32", **neighbours)
    return Row(name, make_inputs, make_workload, (case,), choices=choices, limit="copy")


IMAGES = normal(lambda *size: {"x": size[:4]})
PATCHES, POOLS = (8, 56, 56, 16, 3), (8, 56, 56, 64, 2)
ROWS = [
    window_row("im2col", IMAGES, im2col, PATCHES),
    window_row("col2im", normal(column_shapes), col2im, PATCHES, choices=()),
    window_row("max-pool", IMAGES, max_pool, POOLS),
    window_row("max-pool-grad", normal(pooled_shapes), max_pool_and_gradient, POOLS),
]
