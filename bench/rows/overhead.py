"""Work so small that its time is the host's cost for each op."""

from typing import Any

from cases import Size, ahead, cpu
from row import Row, normal
from tensor_files import Tensors
from workload import Variant, Workload


def add_often(count: int, x: Any, y: Any) -> Any:  # noqa: ANN401 (any peer's array)
    for _ in range(count):
        x = x + y
    return x


def in_pytorch(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    return Workload(add_often, [(size[0], inputs["x"], inputs["y"])])


def in_numpy(inputs: Tensors, size: Size) -> Workload:
    return Workload(add_often, [(size[0], inputs["x"].numpy(), inputs["y"].numpy())])


ROWS = [
    # torch.compile would run the loop once, ahead of time, and leave none of that cost to compare.
    Row(
        "small-adds",
        normal(lambda count, length: {"x": (length,), "y": (length,)}),
        in_pytorch,
        (cpu((1000, 16), ahead(2), ahead(5), odd=(997, 13), large=(10000, 16)),),
        tolerances={"float32": 2e-4},  # ten thousand roundings, which lean the same way
        peers={"numpy": in_numpy},
        compiles=False,
    ),
]
