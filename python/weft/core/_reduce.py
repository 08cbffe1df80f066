"""Reductions, running totals and sorting. An axis of None means the whole array."""

from __future__ import annotations

from typing import Any

from weft._dtypes import Dtype
from weft._native import array
from weft.core._declare import Ints, Operand, StreamOrDevice, native

__all__ = [
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "count_nonzero", "cummax",
    "cummin", "cumprod", "cumsum", "diff", "logcumsumexp", "logsumexp", "max", "mean", "median",
    "min", "minmax", "partition", "prod", "searchsorted", "softmax", "sort", "std", "sum", "topk",
    "unique", "var",
]  # fmt: skip


@native
def all(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """Whether no element is zero."""


@native
def any(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """Whether some element is not zero."""


@native
def sum(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The sum. 16-bit floats are summed in float32, and rounded once."""


@native
def prod(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The product."""


@native
def min(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The least element, or NaN if there is one."""


@native
def max(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The greatest element, or NaN if there is one."""


@native
def mean(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The mean."""


@native
def median(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The middle element, or the mean of the middle two."""


@native
def logsumexp(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """log(sum(exp(a))), without overflow."""


@native
def var(
    a: array,
    /,
    axis: Ints | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    *,
    correction: float | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The variance, whose divisor is the count less `ddof`, or less `correction`."""


@native
def std(
    a: array,
    /,
    axis: Ints | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    *,
    correction: float | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The square root of var."""


@native
def argmin(
    a: array, /, axis: int | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The index of the first least element."""


@native
def argmax(
    a: array, /, axis: int | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> array:
    """The index of the first greatest element."""


@native
def cumsum(
    a: array,
    /,
    axis: int | None = None,
    *,
    reverse: bool = False,
    inclusive: bool = True,
    dtype: Dtype | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The running sum."""


@native
def cumprod(
    a: array,
    /,
    axis: int | None = None,
    *,
    reverse: bool = False,
    inclusive: bool = True,
    dtype: Dtype | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The running product."""


@native
def cummax(
    a: array,
    /,
    axis: int | None = None,
    *,
    reverse: bool = False,
    inclusive: bool = True,
    stream: StreamOrDevice = None,
) -> array:
    """The greatest element so far."""


@native
def cummin(
    a: array,
    /,
    axis: int | None = None,
    *,
    reverse: bool = False,
    inclusive: bool = True,
    stream: StreamOrDevice = None,
) -> array:
    """The least element so far."""


@native
def logcumsumexp(
    a: array,
    /,
    axis: int | None = None,
    *,
    reverse: bool = False,
    inclusive: bool = True,
    stream: StreamOrDevice = None,
) -> array:
    """log(cumsum(exp(a))), without overflow."""


@native
def count_nonzero(
    a: array, /, axis: Ints | None = None, *, keepdims: bool = False, stream: StreamOrDevice = None
) -> array:
    """How many elements are not zero."""


@native
def softmax(
    a: array, /, axis: Ints | None = None, *, precise: bool = False, stream: StreamOrDevice = None
) -> array:
    """exp(a) / sum(exp(a)). It is computed in float32 or wider, whatever `precise` says."""


@native
def diff(a: array, /, n: int = 1, axis: int = -1, *, stream: StreamOrDevice = None) -> array:
    """Each element less the one before it, `n` times over."""


@native
def sort(a: array, /, axis: int | None = -1, *, stream: StreamOrDevice = None) -> array:
    """The elements in rising order, with NaN last."""


@native
def argsort(a: array, /, axis: int | None = -1, *, stream: StreamOrDevice = None) -> array:
    """The indices that sort `a`. Equal elements keep their order."""


@native
def partition(
    a: array, /, kth: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> array:
    """`a` with place `kth` sorted: nothing before it is greater, and nothing after it less."""


@native
def argpartition(
    a: array, /, kth: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> array:
    """The indices that partition takes."""


@native
def topk(a: array, /, k: int, axis: int | None = -1, *, stream: StreamOrDevice = None) -> array:
    """The `k` greatest elements."""


@native
def searchsorted(
    sorted_sequence: array, values: Operand, /, side: str = "left", *, stream: StreamOrDevice = None
) -> array:
    """Where each value would be inserted, to the "left" or the "right" of equal elements."""


@native
def unique(
    a: array,
    /,
    size: int,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    fill_value: Operand | None = None,
    *,
    stream: StreamOrDevice = None,
) -> Any:
    """The `size` least distinct elements, filled up with `fill_value` or else the least.

    With any of the flags it gives a tuple, which adds where each first occurs, which of them each
    element is, and how often each occurs.
    """


def minmax(
    a: array, /, axis: Ints | None = None, keepdims: bool = False, *, stream: StreamOrDevice = None
) -> tuple[array, array]:
    """The results of min and of max."""
    return min(a, axis, keepdims, stream=stream), max(a, axis, keepdims, stream=stream)
