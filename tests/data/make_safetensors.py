"""Writes reference.safetensors with the safetensors package, for unit/safetensors_test.c."""

from pathlib import Path

import torch
from safetensors.torch import save_file

NUMBERS = "uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 bfloat16"
BYTE_FLOATS = "e4m3fn e5m2 e4m3fnuz e5m2fnuz e8m0fnu"

counting = torch.arange(6).reshape(2, 3)
tensors = {name: counting.to(getattr(torch, name), copy=True) for name in NUMBERS.split()}
tensors["bool"] = counting % 2 == 1
tensors["complex64"] = torch.tensor([1 + 2j, -3.5j])
tensors["empty"] = torch.zeros(0, 4)
tensors['"scalar"\n\u00e9\U0001f9f5'] = torch.tensor(2.5)
for name in BYTE_FLOATS.split():
    tensors[name] = torch.arange(256).to(torch.uint8).view(getattr(torch, f"float8_{name}"))
    tensors[f"{name} widened"] = tensors[name].to(torch.bfloat16)
save_file(tensors, Path(__file__).with_name("reference.safetensors"), metadata={"format": "pt"})
