"""The table of rows, on PyTorch's side. rows.c has the same names on Weft's."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import lenet
import torch
from tensor_files import Tensors
from workload import Variant, Workload


@dataclass(frozen=True)
class Row:
    name: str
    make_inputs: Callable[[torch.dtype], Tensors]
    make_workload: Callable[[Tensors, Variant], Workload]
    tolerances: dict[str, float]  # for each dtype that it runs in; see race.distance
    choices: tuple[str, ...] = ()  # the fields of Variant that matter to this row alone

    def variants(self, device: str) -> list[Variant]:
        flags = ["compiled", *(["graph"] if device == "cuda" else []), *self.choices]
        settings = itertools.product([False, True], repeat=len(flags))
        return [Variant(**dict(zip(flags, setting, strict=True))) for setting in settings]


def array_row(name: str, function: Callable[..., torch.Tensor], **shapes: tuple[int, ...]) -> Row:
    """A row that calls `function` on normal random inputs, which have these names and shapes."""

    def make_inputs(dtype: torch.dtype) -> Tensors:
        return {key: torch.randn(shape).to(dtype) for key, shape in shapes.items()}

    def make_workload(inputs: Tensors, variant: Variant) -> Workload:
        return Workload(variant.compile(function), [tuple(inputs[key] for key in shapes)])

    return Row(name, make_inputs, make_workload, {"float32": 1e-5, "bfloat16": 1e-2})


TABLE = [
    # A rounding that flips a ReLU or a pooling window moves gradients by far more than itself:
    # PyTorch's own bfloat16 updates lie up to 0.04 from its float32 ones.
    Row(
        "lenet-train",
        lenet.training_inputs,
        lenet.training,
        {"float32": 2e-3, "bfloat16": 0.1},
        choices=("channels_last", "fused"),
    ),
    Row(
        "lenet-infer",
        lenet.inference_inputs,
        lenet.inference,
        {"float32": 1e-5, "bfloat16": 1e-2},
        choices=("channels_last",),
    ),
    array_row("matmul-1024", torch.matmul, a=(1024, 1024), b=(1024, 1024)),
]
ROWS = {row.name: row for row in TABLE}
