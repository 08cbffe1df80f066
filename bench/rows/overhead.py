"""Work so small that its time is the host's cost for each op."""

import torch
from cases import Size, ahead, cpu
from row import Row, normal
from tensor_files import Tensors
from workload import Variant, Workload


def small_adds(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    def step(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        for _ in range(size[0]):
            x = x + y
        return x

    return Workload(step, [(inputs["x"], inputs["y"])])


ROWS = [
    # torch.compile would run the loop once, ahead of time, and leave none of that cost to compare.
    Row(
        "small-adds",
        normal(lambda count, length: {"x": (length,), "y": (length,)}),
        small_adds,
        (cpu((1000, 16), ahead(2, "eager"), ahead(5, "eager"), odd=(997, 13), large=(10000, 16)),),
        tolerances={"float32": 2e-4},  # ten thousand roundings, which lean the same way
        compiles=False,
    ),
]
