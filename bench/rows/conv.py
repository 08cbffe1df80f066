"""Convolutions with a 3x3 window. A size is (batch, height, width, inputs, outputs); a depthwise
one has no outputs. Files hold Weft's layouts, which PyTorch calls channels-last."""

import torch
from cases import Size, ahead, cpu, cuda
from row import Row, normal
from tensor_files import Tensors
from torch.nn import functional
from workload import Variant, Workload


def conv(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return functional.conv2d(x, w, padding=1, groups=x.shape[1] // w.shape[1]).permute(0, 2, 3, 1)


def workload(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    layout = torch.channels_last if variant.channels_last else torch.contiguous_format
    operands = (inputs[name].permute(0, 3, 1, 2) for name in "xw")
    return Workload(conv, [tuple(x.contiguous(memory_format=layout) for x in operands)])


ROWS = [
    Row(
        "conv",
        normal(lambda n, h, w, c, o: {"x": (n, h, w, c), "w": (o, 3, 3, c)}),
        workload,
        (
            cpu(
                (8, 56, 56, 64, 64),
                ahead(0.8),
                ahead(1.2),
                odd=(7, 55, 57, 61, 67),
                skinny=(1, 7, 7, 512, 512),
                large=(80, 56, 56, 64, 64),
            ),
            cuda((128, 56, 56, 64, 64), None, None),
            cuda((128, 56, 56, 64, 64), None, None, "bfloat16"),
        ),
        choices=("channels_last",),
        limit="flops",  # of the direct method, so Winograd's can pass it
        flops=lambda n, h, w, c, o: 18 * n * h * w * c * o,
        compiles=False,
    ),
    Row(
        "conv-depthwise",
        normal(lambda n, h, w, c: {"x": (n, h, w, c), "w": (c, 3, 3, 1)}),
        workload,
        (
            cpu((8, 56, 56, 128), None, None, odd=(7, 55, 57, 131), large=(80, 56, 56, 128)),
            cuda((128, 56, 56, 128), None, None),
        ),
        choices=("channels_last",),
        limit="copy",
        compiles=False,
    ),
]
