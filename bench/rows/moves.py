"""Ops that only move elements, or not even that."""

import torch
from cases import Bar, Size, ahead, cpu, cuda, within
from row import Row, array_row, normal
from tensor_files import Tensors
from workload import Variant, Workload

NO_COPY = Bar(most_bytes=2**20)
SQUARE = (1024, 1024)


def reshape(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    return Workload(torch.reshape, [(inputs["x"], size)])


def table_and_indices(size: Size, dtype: torch.dtype) -> Tensors:
    length, count = size
    return {"x": torch.randn(length).to(dtype), "indices": torch.randint(length, (count,))}


ROWS = [
    Row(
        "reshape",
        normal(lambda rows, columns: {"x": (rows * columns,)}),
        reshape,
        (cpu(SQUARE, NO_COPY, ahead(1), odd=(1021, 1031), large=(10240, 1024)),),
        compiles=False,
    ),
    array_row(
        "transpose-view",
        torch.t,
        cpu(SQUARE, NO_COPY, ahead(1, "pytorch"), odd=(1021, 1031), large=(10240, 1024)),
        compiles=False,
        mlx=lambda mx, x: x.T,
    ),
    array_row(
        "transpose",
        lambda x: x.t().contiguous(),
        cpu(SQUARE, ahead(1.5), ahead(3), odd=(1021, 1031), skinny=(349525, 3), large=(4096, 4096)),
        cuda((8192, 8192), within(1.3), within(1.05), odd=(8191, 8195), skinny=(2**24, 3)),
        limit="copy",
        numpy=lambda np, x: np.ascontiguousarray(x.T),
    ),
    array_row(
        "concatenate",
        lambda *parts: torch.cat(parts),
        cpu((256, 1024), ahead(0.9), ahead(1.1), odd=(255, 1031), large=(2560, 1024)),
        make_inputs=normal(lambda *size: dict.fromkeys("abcd", size)),
        limit="copy",
        numpy=lambda np, *parts: np.concatenate(parts),
    ),
    array_row(
        "take",
        torch.take,
        cpu((2**16, 2**20), ahead(1), ahead(2), odd=(65521, 1048573), large=(655360, 10 * 2**20)),
        make_inputs=table_and_indices,
        limit="copy",
        numpy=lambda np, x, indices: x.take(indices),
    ),
]
