"""Reads and writes the safetensors files that contestants exchange.

The safetensors package would do, but a GPU machine with no network may have only PyTorch.
"""

import ctypes
import json
from pathlib import Path

import torch

Tensors = dict[str, torch.Tensor]

DTYPES = {"F32": torch.float32, "BF16": torch.bfloat16, "F16": torch.float16}
DTYPES |= {"I32": torch.int32, "I64": torch.int64, "U8": torch.uint8}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def save(path: Path, tensors: Tensors) -> None:
    header = {}
    data = bytearray()
    # Widest elements first keeps every tensor aligned.
    for name in sorted(tensors, key=lambda name: -tensors[name].element_size()):
        tensor = tensors[name].detach().cpu().contiguous()
        span = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        data += ctypes.string_at(tensor.data_ptr(), tensor.nbytes)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def load(path: Path) -> Tensors:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = bytearray(file.read())
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        flat = torch.frombuffer(data[start:end], dtype=DTYPES[entry["dtype"]])
        tensors[name] = flat.reshape(entry["shape"]).clone()
    return tensors
