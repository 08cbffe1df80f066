"""Products of vectors, matrices and tensors, and convolutions over channels-last arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft._native import array
from weft.core._declare import Ints, StreamOrDevice, as_lists, native

__all__ = [
    "addmm", "block_masked_mm", "conv1d", "conv2d", "conv3d", "conv_general", "conv_transpose1d",
    "conv_transpose2d", "conv_transpose3d", "convolve", "einsum", "einsum_path", "gather_mm",
    "hadamard_transform", "inner", "kron", "matmul", "outer", "segmented_mm", "tensordot", "vecdot",
]  # fmt: skip


@native
def matmul(a: array, b: array, /, *, stream: StreamOrDevice = None) -> array:
    """a @ b. The leading axes broadcast."""


@native
def addmm(
    c: array,
    a: array,
    b: array,
    /,
    alpha: float = 1.0,
    beta: float = 1.0,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """alpha * (a @ b) + beta * c."""


@native
def inner(a: array, b: array, /, *, stream: StreamOrDevice = None) -> array:
    """The sum of products over the last axis of each."""


@native
def outer(a: array, b: array, /, *, stream: StreamOrDevice = None) -> array:
    """Every element of `a` times every element of `b`, as a matrix."""


@native
def kron(a: array, b: array, *, stream: StreamOrDevice = None) -> array:
    """The Kronecker product."""


@native
def vecdot(a: array, b: array, /, axis: int = -1, *, stream: StreamOrDevice = None) -> array:
    """The sum of conjugate(a) * b along an axis."""


@native
def einsum(subscripts: str, *operands: array, stream: StreamOrDevice = None) -> array:
    """Einstein summation, such as "bij,bjk->bik"."""


@native
def hadamard_transform(
    a: array, scale: float | None = None, *, stream: StreamOrDevice = None
) -> array:
    """The Walsh-Hadamard transform of the last axis, which by default is orthonormal."""


@native
def gather_mm(
    a: array,
    b: array,
    /,
    lhs_indices: array | None = None,
    rhs_indices: array | None = None,
    *,
    sorted_indices: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """Multiplies the matrices that indices pick, without copying them."""


@native
def segmented_mm(a: array, b: array, /, segments: array, *, stream: StreamOrDevice = None) -> array:
    """For each pair (start, stop) in `segments`, a[:, start:stop] @ b[start:stop]."""


@native
def block_masked_mm(
    a: array,
    b: array,
    /,
    block_size: int = 64,
    mask_out: array | None = None,
    mask_lhs: array | None = None,
    mask_rhs: array | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """a @ b, with square blocks of the result and of the operands masked."""


@native
def conv1d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Cross-correlates (N, L, C) with a weight (O, window..., C / groups)."""


@native
def conv2d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Cross-correlates (N, H, W, C) with a weight (O, window..., C / groups)."""


@native
def conv3d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Cross-correlates (N, D, H, W, C) with a weight (O, window..., C / groups)."""


@native
def conv_transpose1d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    output_padding: Ints = 0,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The adjoint of conv1d, with a weight (O, window..., C / groups)."""


@native
def conv_transpose2d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    output_padding: Ints = 0,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The adjoint of conv2d, with a weight (O, window..., C / groups)."""


@native
def conv_transpose3d(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    output_padding: Ints = 0,
    groups: int = 1,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The adjoint of conv3d, with a weight (O, window..., C / groups)."""


@native
def convolve(a: array, v: array, /, mode: str = "full", *, stream: StreamOrDevice = None) -> array:
    """NumPy's convolution of two vectors. The mode is "full", "same" or "valid"."""


@native
def _einsum_order(subscripts: str, operands: Sequence[array]) -> array:
    """Pairs of operands, in which each product takes the next number."""


def einsum_path(subscripts: str, *operands: array) -> tuple[list[tuple[int, ...]], str]:
    """The order in which einsum multiplies, and that as text.

    As in NumPy, each step takes the operands at its places from the list, and adds their product.
    """
    waiting = list(range(len(operands)))
    path = []
    for product, pair in enumerate(_einsum_order(subscripts, operands).tolist(), len(operands)):
        path.append(tuple(sorted(map(waiting.index, pair))))
        waiting = [number for number in waiting if number not in pair] + [product]
    path = path or [(0,)]
    return path, f"  Complete contraction:  {subscripts}\n                 Order:  {path}\n"


@native
def _contract(
    a: array,
    b: array,
    count: int | None,
    a_axes: Ints | None,
    b_axes: Ints | None,
    stream: StreamOrDevice,
) -> array:
    """tensordot, with either a count or two lists of axes."""


@native
def _correlate(
    input: array,
    weight: array,
    stride: Ints,
    padding: Ints,
    end_padding: Ints,
    dilation: Ints,
    input_dilation: Ints,
    groups: int,
    flip: bool,
    stream: StreamOrDevice,
) -> array:
    """conv_general, with the padding for each end apart."""


def tensordot(
    a: array, b: array, /, axes: int | Sequence[Ints] = 2, *, stream: StreamOrDevice = None
) -> array:
    """Sums products over the last `axes` axes of `a` and the first of `b`, or over two lists."""
    axes = as_lists(axes)
    if not isinstance(axes, Sequence):
        return _contract(a, b, axes, None, None, stream)
    if len(axes) != 2:
        raise ValueError(f"[tensordot] needs two lists of axes, not {len(axes)}")
    return _contract(a, b, None, axes[0], axes[1], stream)


def conv_general(
    input: array,
    weight: array,
    /,
    stride: Ints = 1,
    padding: Ints | tuple[Sequence[int], Sequence[int]] = 0,
    kernel_dilation: Ints = 1,
    input_dilation: Ints = 1,
    groups: int = 1,
    flip: bool = False,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Cross-correlates along 1 to 3 axes. `padding` may be two lists, one for each end."""
    ends: Any = padding
    if not (isinstance(ends, Sequence) and ends and isinstance(ends[0], Sequence)):
        ends = padding, padding
    before, after = ends
    return _correlate(
        input, weight, stride, before, after, kernel_dilation, input_dilation, groups, flip, stream
    )
