"""Reads and writes the safetensors files that contestants exchange.

The safetensors package would do, but a GPU machine with no network may have only PyTorch.
"""

import ctypes
import itertools
import json
from pathlib import Path

import torch

Tensors = dict[str, torch.Tensor]

DTYPES = {"F64": torch.float64, "F32": torch.float32, "BF16": torch.bfloat16, "F16": torch.float16}
DTYPES |= {"I64": torch.int64, "I32": torch.int32, "I16": torch.int16, "I8": torch.int8}
DTYPES |= {"U32": torch.uint32, "U8": torch.uint8, "BOOL": torch.bool, "C64": torch.complex64}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def memory_of(tensor: torch.Tensor) -> memoryview:
    """The bytes of a contiguous tensor on the CPU, which must outlive them."""
    return memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))


def save(path: Path, tensors: Tensors) -> None:
    # Widest elements first keeps every tensor aligned. The header keeps the order that was given.
    stored = sorted(tensors, key=lambda name: -tensors[name].element_size())
    ends = itertools.accumulate(tensors[name].nbytes for name in stored)
    end_of = dict(zip(stored, ends, strict=True))
    header = {
        name: {
            "dtype": NAMES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [end_of[name] - tensor.nbytes, end_of[name]],
        }
        for name, tensor in tensors.items()
    }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.unlink(missing_ok=True)  # Weft may still have the old file mapped
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in stored:
            tensor = tensors[name].detach().contiguous().cpu()
            file.write(memory_of(tensor))


def load(path: Path) -> Tensors:
    tensors = {}
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        start = file.tell()
        for name, entry in header.items():
            tensors[name] = torch.empty(entry["shape"], dtype=DTYPES[entry["dtype"]], device="cpu")
            file.seek(start + entry["data_offsets"][0])
            file.readinto(memory_of(tensors[name]))
    return tensors
