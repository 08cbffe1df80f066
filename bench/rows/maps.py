"""Element-wise work, written in plain ops."""

from types import ModuleType
from typing import Any

import torch
from cases import Bar, Size, ahead, cpu, cuda, within
from row import Row, array_row
from tensor_files import Tensors
from workload import Variant, Workload


def gelu(library: ModuleType, x: Any) -> Any:  # noqa: ANN401 (any peer's array)
    cubic = x + x * x * x * 0.044715
    return x * 0.5 * (library.tanh(cubic * 0.7978845608) + 1)


def bytes_and_row(size: Size, dtype: torch.dtype) -> Tensors:
    return {"x": torch.randint(256, size, dtype=torch.uint8), "y": torch.randn(size[1]).to(dtype)}


def one_hot(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    # functional.one_hot gives int64, which would take a second pass to convert.
    def step(labels: torch.Tensor) -> torch.Tensor:
        return torch.zeros(size, device=labels.device).scatter_(1, labels[:, None], 1.0)

    return Workload(variant.compile(step), [(inputs["labels"],)])


ROWS = [
    array_row(
        "gelu",
        lambda x: gelu(torch, x),
        cpu((2**24,), within(1.5), within(1.1), odd=(2**24 - 3,), large=(10 * 2**24,)),
        cuda((2**26,), within(1.15), within(1.03), odd=(2**26 - 3,), large=(10 * 2**26,)),
        limit="copy",
        numpy=gelu,
        mlx=gelu,
    ),
    # The array is small, since the time includes sending it to the card.
    array_row(
        "gelu-first-call",
        lambda x: gelu(torch, x),
        cuda((2**20,), Bar(most_ms=500), Bar(most_ms=150)),
        cold=True,
    ),
    array_row(
        "scaled-add",
        lambda x, y: torch.add(y, x, alpha=0.5),
        cpu(
            (1024, 1024),
            ahead(1),
            ahead(2),
            odd=(1021, 1031),
            skinny=(349525, 3),
            large=(10240, 1024),
        ),
        make_inputs=bytes_and_row,
        limit="copy",
    ),
    Row(
        "one-hot",
        lambda size, dtype: {"labels": torch.randint(size[1], size[:1])},
        one_hot,
        (
            cpu(
                (1024, 1000),
                ahead(1),
                ahead(2),
                odd=(1021, 1031),
                skinny=(102400, 10),
                large=(10240, 1000),
            ),
        ),
        limit="copy",
    ),
]
