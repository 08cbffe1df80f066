"""Writes quantized.safetensors with MLX and the gguf package, for unit/quantize_test.c.

An argument gives the number of rows, for a larger comparison than the one that is kept.
"""

import sys
from pathlib import Path

import gguf
import mlx.core as mx
import numpy as np

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 2
MLX_FORMATS = [
    *(("affine", 2, 32), ("affine", 3, 64), ("affine", 4, 64), ("affine", 5, 128)),
    *(("affine", 6, 32), ("affine", 8, 128), ("mxfp4", 4, 32), ("mxfp8", 8, 32), ("nvfp4", 4, 16)),
]
GGUF_TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"

random = np.random.default_rng(0)
weights = (random.normal(size=(ROWS, 128)) * 2 ** random.uniform(-6, 6, (ROWS, 1))).astype("f4")
weights[0, :32] = 0
tensors = {"float32": mx.array(weights), "bfloat16": mx.array(weights).astype(mx.bfloat16)}

for mode, bits, group in MLX_FORMATS:
    for dtype in "float32", "bfloat16":
        parts = mx.quantize(tensors[dtype], group, bits, mode)
        for name, part in zip(("data", "scales", "biases"), parts, strict=False):
            tensors[f"{mode} {bits} {dtype} {name}"] = part
        if dtype == "float32":
            values = mx.dequantize(*parts, group_size=group, bits=bits, mode=mode, dtype=mx.float32)
            tensors[f"{mode} {bits} values"] = values

peak = tensors["global scale"] = mx.abs(tensors["float32"]).max()
parts = mx.quantize(tensors["float32"], mode="nvfp4", global_scale=peak)
tensors["global data"], tensors["global scales"] = parts[0], parts[1]
tensors["global values"] = mx.dequantize(*parts, mode="nvfp4", global_scale=peak, dtype=mx.float32)

for name in GGUF_TYPES.split():
    kind = gguf.GGMLQuantizationType[name]
    blocks = random.integers(0, 256, (2 * ROWS, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    with np.errstate(all="ignore"):
        blocks = blocks[np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)][:ROWS]
    tensors[f"{name} data"] = mx.array(blocks)
    tensors[f"{name} values"] = mx.array(gguf.dequantize(blocks, kind))
    if name in ("Q4_0", "Q8_0"):
        tensors[f"{name} quantized"] = mx.array(gguf.quantize(weights, kind))
    tensors[f"{name} type"] = mx.array([kind.value, *gguf.GGML_QUANT_SIZES[kind]])

mx.save_safetensors(str(Path(__file__).with_name("quantized.safetensors")), tensors)
