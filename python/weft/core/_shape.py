"""Rearranging, cutting, joining and picking. Results are views wherever strides can be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft._dtypes import Dtype
from weft._native import array
from weft.core._declare import Ints, Operand, StreamOrDevice, as_lists, native

__all__ = [
    "as_strided", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "concatenate", "contiguous", "depends", "diag", "diagonal", "expand_dims",
    "flatten", "flip", "matrix_transpose", "moveaxis", "pad", "put_along_axis", "repeat", "reshape",
    "roll", "slice", "slice_update", "split", "squeeze", "stack", "swapaxes", "take",
    "take_along_axis", "tile", "trace", "transpose", "tril", "triu", "unflatten", "unstack", "view",
]  # fmt: skip


@native
def reshape(a: array, /, shape: Sequence[int], *, stream: StreamOrDevice = None) -> array:
    """The same elements in another shape, of which one length may be -1."""


@native
def _reshape_spread(a: array, /, *shape: Ints, stream: StreamOrDevice = None) -> array:
    """The same elements in another shape, given as one sequence or as several integers."""


@native
def flatten(
    a: array, /, start_axis: int = 0, end_axis: int = -1, *, stream: StreamOrDevice = None
) -> array:
    """Merges a run of axes, with both its ends, into one."""


@native
def unflatten(
    a: array, /, axis: int, shape: Sequence[int], *, stream: StreamOrDevice = None
) -> array:
    """Replaces one axis by those of `shape`."""


@native
def squeeze(a: array, /, axis: Ints | None = None, *, stream: StreamOrDevice = None) -> array:
    """Drops axes of length 1; by default, all of them."""


@native
def expand_dims(a: array, /, axis: Ints, *, stream: StreamOrDevice = None) -> array:
    """Adds axes of length 1, at these places in the result."""


@native
def transpose(
    a: array, /, axes: Sequence[int] | None = None, *, stream: StreamOrDevice = None
) -> array:
    """Axis i of the result is axes[i]. By default the axes are reversed."""


@native
def _transpose_spread(a: array, /, *axes: Ints, stream: StreamOrDevice = None) -> array:
    """Reorders the axes, given as one sequence or as several integers, or else reverses them."""


@native
def matrix_transpose(a: array, /, *, stream: StreamOrDevice = None) -> array:
    """Exchanges the last two axes."""


@native
def swapaxes(a: array, /, axis1: int, axis2: int, *, stream: StreamOrDevice = None) -> array:
    """Exchanges two axes."""


@native
def moveaxis(a: array, /, source: int, destination: int, *, stream: StreamOrDevice = None) -> array:
    """Moves one axis. The rest keep their order."""


@native
def flip(a: array, /, axis: Ints | None = None, *, stream: StreamOrDevice = None) -> array:
    """Reverses the elements along some axes; by default, along all."""


@native
def roll(
    a: array, /, shift: Ints, axis: Ints | None = None, *, stream: StreamOrDevice = None
) -> array:
    """Moves elements towards higher indices, and brings those that leave back at the start."""


@native
def broadcast_to(a: Operand, /, shape: Sequence[int], *, stream: StreamOrDevice = None) -> array:
    """Repeats `a` along new leading axes, and along its axes of length 1."""


@native
def broadcast_arrays(*arrays: array, stream: StreamOrDevice = None) -> tuple[array, ...]:
    """Each array in the shape that they have together."""


@native
def atleast_1d(*arys: array, stream: StreamOrDevice = None) -> Any:
    """Each array with at least one axis: a list, unless there is just one."""


@native
def atleast_2d(*arys: array, stream: StreamOrDevice = None) -> Any:
    """Each array with at least two axes: a list, unless there is just one."""


@native
def atleast_3d(*arys: array, stream: StreamOrDevice = None) -> Any:
    """Each array with at least three axes: a list, unless there is just one."""


@native
def repeat(
    array: array, repeats: int, axis: int | None = None, *, stream: StreamOrDevice = None
) -> array:
    """Each element, so many times in a row."""


@native
def tile(a: array, reps: Ints, /, *, stream: StreamOrDevice = None) -> array:
    """The whole array, reps[i] times along axis i."""


@native
def concatenate(
    arrays: Sequence[array], axis: int | None = 0, *, stream: StreamOrDevice = None
) -> array:
    """Joins arrays along an axis or, with None, end to end as flat ones."""


@native
def stack(arrays: Sequence[array], axis: int | None = 0, *, stream: StreamOrDevice = None) -> array:
    """Joins arrays of one shape along a new axis."""


@native
def split(
    a: array, /, indices_or_sections: Ints, axis: int = 0, *, stream: StreamOrDevice = None
) -> list[array]:
    """Cuts an axis into so many equal parts, or at the places in a sequence."""


@native
def unstack(x: array, /, *, axis: int = 0, stream: StreamOrDevice = None) -> tuple[array, ...]:
    """The slices along an axis, without that axis."""


@native
def tril(x: array, k: int = 0, *, stream: StreamOrDevice = None) -> array:
    """The matrices with zeros above diagonal `k`."""


@native
def triu(x: array, k: int = 0, *, stream: StreamOrDevice = None) -> array:
    """The matrices with zeros below diagonal `k`."""


@native
def diag(a: array, /, k: int = 0, *, stream: StreamOrDevice = None) -> array:
    """Diagonal `k` of a matrix, or the matrix that has a vector as that diagonal."""


@native
def diagonal(
    a: array, offset: int = 0, axis1: int = 0, axis2: int = 1, stream: StreamOrDevice = None
) -> array:
    """A diagonal of each matrix in two axes, as the last axis."""


@native
def trace(
    a: array,
    /,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Dtype | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The sum of that diagonal."""


@native
def view(a: Operand, dtype: Dtype, *, stream: StreamOrDevice = None) -> array:
    """The same bytes as elements of `dtype`. The last axis changes length to fit."""


@native
def as_strided(
    a: array,
    /,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    offset: int = 0,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The array whose element at an index is number offset + index . strides of the flat `a`."""


@native
def contiguous(
    a: array, /, allow_col_major: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """`a`, laid out row by row. It is copied only if it must be."""


@native
def take(
    a: array, /, indices: Operand, axis: int | None = None, *, stream: StreamOrDevice = None
) -> array:
    """The slices at `indices`, whose shape takes the place of the axis."""


@native
def take_along_axis(
    a: array, /, indices: array, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> array:
    """out[.., j, ..] = a[.., indices[.., j, ..], ..]."""


@native
def put_along_axis(
    a: array,
    /,
    indices: array,
    values: Operand,
    axis: int | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """`a`, with out[.., indices[.., j, ..], ..] = values[.., j, ..]."""


@native
def slice(
    a: array,
    start_indices: array,
    axes: Sequence[int],
    slice_size: Sequence[int],
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The block of shape `slice_size` whose start along `axes` is an array."""


@native
def slice_update(
    a: array,
    update: array,
    start_indices: array,
    axes: Sequence[int],
    *,
    stream: StreamOrDevice = None,
) -> array:
    """`a` with such a block replaced."""


@native
def _pad_ends(
    a: array, before: Ints, after: Ints, mode: str, value: Operand | None, stream: StreamOrDevice
) -> array:
    """pad, with the widths for each end apart."""


@native
def _copy_after(a: array, dependencies: Sequence[array]) -> array:
    """A copy whose eval also computes the dependencies."""


def pad(
    a: array,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: str = "constant",
    constant_values: Operand = 0,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Extends every axis by one width, by (before, after), or by such a pair for each axis.

    The mode is "constant", "edge", "reflect" or "symmetric".
    """
    widths = as_lists(pad_width)
    widths = widths if isinstance(widths, Sequence) else [widths]
    pairs = [widths] if widths and not isinstance(widths[0], Sequence) else widths
    if any(len(pair) not in (1, 2) for pair in pairs):
        raise TypeError(f"pad() needs widths as (before, after), not {pad_width!r}")
    value = constant_values if mode == "constant" else None
    return _pad_ends(
        a, [pair[0] for pair in pairs], [pair[-1] for pair in pairs], mode, value, stream
    )


def depends(inputs: array | Sequence[array], dependencies: array | Sequence[array]) -> Any:
    """`inputs`, as an array or a list whose eval also computes `dependencies`."""
    others = [dependencies] if isinstance(dependencies, array) else dependencies
    if isinstance(inputs, array):
        return _copy_after(inputs, others)
    return [_copy_after(a, others) for a in inputs]


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that arrays of these shapes have together."""
    if not shapes:
        raise ValueError("[broadcast_shapes] needs at least one shape")
    return broadcast_arrays(*(broadcast_to(False, shape) for shape in shapes))[0].shape
