"""Quantised weights, in the modes "affine", "mxfp4", "mxfp8" and "nvfp4"."""

from __future__ import annotations

from weft._dtypes import Dtype, bfloat16
from weft._native import array
from weft.core._declare import StreamOrDevice, native

__all__ = [
    "dequantize", "from_fp8", "gather_qmm", "gather_qqmm", "qqmm", "quantize", "quantized_matmul",
    "to_fp8",
]  # fmt: skip


@native
def quantize(
    w: array,
    /,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "affine",
    *,
    global_scale: array | None = None,
    stream: StreamOrDevice = None,
) -> list[array]:
    """Quantises the last axis, giving the codes, the scales and, if affine, the biases."""


@native
def dequantize(
    w: array,
    /,
    scales: array,
    biases: array | None = None,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "affine",
    global_scale: array | None = None,
    dtype: Dtype | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The array that the results of quantize stand for."""


@native
def quantized_matmul(
    x: array,
    w: array,
    /,
    scales: array,
    biases: array | None = None,
    transpose: bool = True,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "affine",
    *,
    stream: StreamOrDevice = None,
) -> array:
    """x @ w.T, or x @ w, for a quantised `w`."""


@native
def gather_qmm(
    x: array,
    w: array,
    /,
    scales: array,
    biases: array | None = None,
    lhs_indices: array | None = None,
    rhs_indices: array | None = None,
    transpose: bool = True,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "affine",
    global_scale: array | None = None,
    *,
    sorted_indices: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """quantized_matmul between the matrices that indices pick."""


@native
def qqmm(
    x: array,
    w: array,
    scales: array | None = None,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "nvfp4",
    global_scale_x: array | None = None,
    global_scale_w: array | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """x @ w.T with `x` rounded to the mode, and `w` too unless it has scales."""


@native
def gather_qqmm(
    x: array,
    w: array,
    /,
    scales: array | None = None,
    lhs_indices: array | None = None,
    rhs_indices: array | None = None,
    group_size: int | None = None,
    bits: int | None = None,
    mode: str = "nvfp4",
    global_scale_x: array | None = None,
    global_scale_w: array | None = None,
    *,
    sorted_indices: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """qqmm between the matrices that indices pick."""


@native
def to_fp8(x: array, *, stream: StreamOrDevice = None) -> array:
    """Floats as the uint8 bits of E4M3 numbers."""


@native
def from_fp8(x: array, dtype: Dtype | None = bfloat16, *, stream: StreamOrDevice = None) -> array:
    """The E4M3 numbers whose bits are the uint8 `x`."""
