"""Sorting, searching and the Fourier transform, along rows."""

import os

import torch
from cases import Size, ahead, cpu
from row import array_row
from tensor_files import Tensors

THREADS = int(os.environ.get("OMP_NUM_THREADS", "1"))  # the driver sets it


def sorted_and_values(size: Size, dtype: torch.dtype) -> Tensors:
    length, count = size
    return {
        "sorted": torch.randn(length).to(dtype).sort()[0],
        "values": torch.randn(count).to(dtype),
    }


ROWS = [
    array_row(
        "sort",
        lambda x: x.sort()[0],
        cpu(
            (1024, 1024),
            ahead(1, "pytorch"),
            ahead(1, "numpy"),
            odd=(1021, 1031),
            skinny=(104857, 10),
            large=(1024, 10240),
        ),
        compiles=False,
        numpy=lambda np, x: np.sort(x),
    ),
    array_row(
        "searchsorted",
        torch.searchsorted,
        cpu(
            (2**16, 2**18),
            ahead(1),
            ahead(2),
            odd=(65521, 262139),
            skinny=(10, 2**18),
            large=(655360, 10 * 2**18),
        ),
        make_inputs=sorted_and_values,
        compiles=False,
        numpy=lambda np, ordered, values: np.searchsorted(ordered, values),
    ),
    array_row(
        "rfft",
        torch.fft.rfft,
        cpu(
            (1024, 1024),
            ahead(0.8),
            ahead(1.5),
            odd=(1021, 1000),
            skinny=(65536, 16),
            large=(1024, 10240),
        ),
        compiles=False,
        limit="copy",
        numpy=lambda np, x: np.fft.rfft(x),
        scipy=lambda scipy, x: scipy.fft.rfft(x, workers=THREADS),
    ),
]
