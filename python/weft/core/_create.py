"""Arrays made from a rule."""

from __future__ import annotations

from weft._dtypes import Dtype, float32
from weft._native import array
from weft.core._declare import Ints, Operand, StreamOrDevice, native

__all__ = [
    "arange", "bartlett", "blackman", "eye", "full", "full_like", "hamming", "hanning", "identity",
    "linspace", "meshgrid", "ones", "ones_like", "tri", "zeros", "zeros_like",
]  # fmt: skip


@native
def zeros(shape: Ints, dtype: Dtype | None = float32, *, stream: StreamOrDevice = None) -> array:
    """An array of zeros."""


@native
def ones(shape: Ints, dtype: Dtype | None = float32, *, stream: StreamOrDevice = None) -> array:
    """An array of ones."""


@native
def full(
    shape: Ints, vals: Operand, dtype: Dtype | None = None, *, stream: StreamOrDevice = None
) -> array:
    """`vals`, broadcast to `shape`."""


@native
def zeros_like(a: array, /, dtype: Dtype | None = None, *, stream: StreamOrDevice = None) -> array:
    """Zeros in the shape of `a`, and by default in its dtype."""


@native
def ones_like(a: array, /, dtype: Dtype | None = None, *, stream: StreamOrDevice = None) -> array:
    """Ones in the shape of `a`, and by default in its dtype."""


@native
def full_like(
    a: array, vals: Operand, dtype: Dtype | None = None, *, stream: StreamOrDevice = None
) -> array:
    """`vals` in the shape of `a`, and by default in its dtype."""


@native
def arange(
    start: float | None = None,
    stop: float | None = None,
    step: float | None = None,
    dtype: Dtype | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """start, start + step, ... up to but not including `stop`. One bound alone is the stop."""


@native
def linspace(
    start: float,
    stop: float,
    num: int | None = 50,
    endpoint: bool = True,
    dtype: Dtype | None = float32,
    stream: StreamOrDevice = None,
) -> array:
    """`num` evenly spaced numbers."""


@native
def eye(
    n: int,
    m: int | None = None,
    k: int = 0,
    dtype: Dtype | None = float32,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """A matrix of `n` rows and `m` columns, with ones on diagonal `k`."""


@native
def tri(
    n: int,
    m: int | None = None,
    k: int = 0,
    dtype: Dtype | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """A matrix of `n` rows and `m` columns, with ones on and below diagonal `k`."""


@native
def identity(n: int, dtype: Dtype | None = float32, *, stream: StreamOrDevice = None) -> array:
    """The identity matrix."""


@native
def bartlett(M: int, *, stream: StreamOrDevice = None) -> array:
    """Bartlett's symmetric window of `M` points."""


@native
def blackman(M: int, *, stream: StreamOrDevice = None) -> array:
    """Blackman's symmetric window of `M` points."""


@native
def hamming(M: int, *, stream: StreamOrDevice = None) -> array:
    """Hamming's symmetric window of `M` points."""


@native
def hanning(M: int, *, stream: StreamOrDevice = None) -> array:
    """Hann's symmetric window of `M` points."""


@native
def meshgrid(
    *arrays: array,
    sparse: bool | None = False,
    indexing: str | None = "xy",
    stream: StreamOrDevice = None,
) -> tuple[array, ...]:
    """Coordinate grids. With "ij" grid i runs along axis i, and "xy" exchanges the first two."""
