"""Random numbers with MLX's bits. Without a key, an op draws one from its thread's state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import SupportsIndex

from weft._dtypes import Dtype, float32, int32
from weft._native import array
from weft.core._declare import Operand, StreamOrDevice, native


@native
def seed(seed: SupportsIndex) -> None:
    """Sets this thread's state, so that what is drawn next repeats from run to run."""


@native
def key(seed: SupportsIndex) -> array:
    """The key for a seed."""


@native
def split(key: array, num: int = 2, stream: StreamOrDevice = None) -> array:
    """`num` independent keys from one."""


@native
def uniform(
    low: Operand = 0,
    high: Operand = 1,
    shape: Sequence[int] = (),
    dtype: Dtype | None = float32,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Floats that are uniform in [low, high)."""


@native
def randint(
    low: Operand,
    high: Operand,
    shape: Sequence[int] = (),
    dtype: Dtype | None = int32,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Integers that are uniform in [low, high)."""


@native
def normal(
    shape: Sequence[int] = (),
    dtype: Dtype | None = float32,
    loc: Operand | None = None,
    scale: Operand | None = None,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Normally distributed numbers, by default of mean 0 and standard deviation 1."""


@native
def truncated_normal(
    lower: Operand,
    upper: Operand,
    shape: Sequence[int] | None = None,
    dtype: Dtype | None = float32,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Standard normal numbers, kept between the bounds."""


@native
def multivariate_normal(
    mean: array,
    cov: array,
    shape: Sequence[int] = (),
    dtype: Dtype | None = float32,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Normal vectors with a mean (..., N) and a covariance (..., N, N)."""


@native
def gumbel(
    shape: Sequence[int] = (),
    dtype: Dtype | None = float32,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Numbers with the distribution function exp(-exp(-x))."""


@native
def laplace(
    shape: Sequence[int] = (),
    dtype: Dtype | None = float32,
    loc: float = 0.0,
    scale: float = 1.0,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Numbers with the density exp(-|x - loc| / scale) / (2 * scale)."""


@native
def bernoulli(
    p: Operand = 0.5,
    shape: Sequence[int] | None = None,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Bools that are true with probability `p`."""


@native
def categorical(
    logits: array,
    axis: int = -1,
    shape: Sequence[int] | None = None,
    num_samples: int | None = None,
    key: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Classes, each with the probability that a softmax of the logits gives it."""


@native
def permutation(
    x: int | array, axis: int = 0, key: array | None = None, stream: StreamOrDevice = None
) -> array:
    """The slices of an array in a random order, or else the numbers below `x`."""


@native
def _get_state() -> array:
    """This thread's state."""


@native
def _set_state(key: array) -> None:
    """Replaces it."""


class _RandomState:
    """The calling thread's state, as a list of one key.

    A compiled function draws new keys at each call, whether or not this is among its inputs.
    """

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> array:
        return [_get_state()][index]

    def __setitem__(self, index: int, key: array) -> None:
        self[index]
        _set_state(key)

    def __iter__(self) -> Iterator[array]:
        yield self[0]


state = _RandomState()
