"""Discrete Fourier transforms. `norm` is "backward", "ortho" or "forward", as in NumPy."""

from __future__ import annotations

from collections.abc import Sequence

from weft._dtypes import complex64
from weft._native import array
from weft.core._create import ones
from weft.core._declare import Ints, StreamOrDevice, native
from weft.core._shape import matrix_transpose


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


@native
def _stft_by_frame(
    x: array,
    n_fft: int,
    hop_length: int | None,
    window: array,
    center: bool,
    pad_mode: str,
    norm: str,
    onesided: bool,
    stream: StreamOrDevice,
) -> array: ...
@native
def _istft_by_frame(
    x: array,
    n_fft: int,
    hop_length: int | None,
    window: array,
    center: bool,
    norm: str,
    onesided: bool,
    length: int | None,
    stream: StreamOrDevice,
) -> array: ...


def stft(
    x: array,
    n_fft: int = 2048,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: array | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    norm: str = "backward",
    onesided: bool | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The short-time transform of (..., samples), as (..., frequencies, frames).

    By default frames are n_fft // 4 apart, the window is `win_length` ones, and only a real
    signal's transform is one-sided.
    """
    window = ones(win_length or n_fft, stream=stream) if window is None else window
    onesided = x.dtype is not complex64 if onesided is None else onesided
    frames = _stft_by_frame(x, n_fft, hop_length, window, center, pad_mode, norm, onesided, stream)
    return matrix_transpose(frames, stream=stream)


def istft(
    stft_matrix: array,
    n_fft: int | None = None,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: array | None = None,
    center: bool = True,
    norm: str = "backward",
    onesided: bool | None = None,
    length: int | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The real signal whose stft is nearest, cut or padded to `length`."""
    frames = matrix_transpose(stft_matrix, stream=stream)
    onesided = onesided is None or onesided
    if n_fft is None:
        n_fft = 2 * (frames.shape[-1] - 1) if onesided else frames.shape[-1]
    window = ones(win_length or n_fft, stream=stream) if window is None else window
    return _istft_by_frame(
        frames, n_fft, hop_length, window, center, norm, onesided, length, stream
    )
