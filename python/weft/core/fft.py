"""Discrete Fourier transforms. `norm` is "backward", "ortho" or "forward", as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence

from weft._native import array
from weft.core._declare import Ints, StreamOrDevice, native


@native
def fft(
    a: array,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """The transform along an axis, which is cut or padded to `n` points."""


@native
def ifft(
    a: array,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """The inverse of fft."""


@native
def rfft(
    a: array,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """The first n // 2 + 1 results of fft, for real numbers."""


@native
def irfft(
    a: array,
    n: int | None = None,
    axis: int = -1,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """The inverse of rfft, which gives `n` real numbers."""


@native
def fft2(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """fft along two axes, of lengths `s`."""


@native
def ifft2(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """ifft along two axes, of lengths `s`."""


@native
def rfft2(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """rfft along two axes, of lengths `s`."""


@native
def irfft2(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """irfft along two axes, of lengths `s`."""


@native
def fftn(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """fft along several axes, of lengths `s`; by default, along all."""


@native
def ifftn(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """ifft along several axes, of lengths `s`; by default, along all."""


@native
def rfftn(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """rfft along several axes, of lengths `s`; by default, along all."""


@native
def irfftn(
    a: array,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str = "backward",
    stream: StreamOrDevice = None,
) -> array:
    """irfft along several axes, of lengths `s`; by default, along all."""


@native
def fftshift(a: array, axes: Ints | None = None, stream: StreamOrDevice = None) -> array:
    """Moves frequency 0 to the middle of each axis."""


@native
def ifftshift(a: array, axes: Ints | None = None, stream: StreamOrDevice = None) -> array:
    """The inverse of fftshift."""


@native
def fftfreq(n: int, d: float = 1.0, stream: StreamOrDevice = None) -> array:
    """The frequency of each result of fft, for samples that are `d` apart."""


@native
def rfftfreq(n: int, d: float = 1.0, stream: StreamOrDevice = None) -> array:
    """The same for rfft."""
