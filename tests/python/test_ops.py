"""Ops with axes, orders and subscripts give what NumPy gives, on random arrays and options."""

import numpy as np
import pytest
from binding import wf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

DTYPES = ["bool", "uint8", "int16", "int32", "uint64", "float16", "float32", "float64"]
BOUNDS = {"float32": 1e-5, "complex64": 1e-5, "float64": 1e-12}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def any_array(draw, min_dims=1, min_side=0):
    shapes = arrays.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=7)
    return draw(arrays.arrays(st.sampled_from(DTYPES), shapes))


def normal(draw, shape, dtype=None):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = dtype or draw(st.sampled_from(["float32", "float64"]))
    imaginary = 1j * random.normal(size=shape) if dtype == "complex64" else 0
    return np.asarray(random.normal(size=shape) + imaginary).astype(dtype)


def any_axis(draw, x):
    return draw(st.integers(-x.ndim, x.ndim - 1))


# Each of these draws a call, and gives Weft's result and NumPy's. The first kind are exact.


def sort(draw):
    x = any_array(draw)
    axis = any_axis(draw, x)
    return wf.sort(x, axis=axis), np.sort(x, axis)


def argsort(draw):
    x = any_array(draw)
    axis = any_axis(draw, x)
    return wf.argsort(x, axis=axis), np.argsort(x, axis, kind="stable")


def argmax(draw):
    x = any_array(draw, min_side=1)
    axis = any_axis(draw, x)
    return wf.argmax(x, axis=axis), np.argmax(x, axis)


def searchsorted(draw):
    x, right = any_array(draw), draw(st.booleans())
    row = np.sort(x.ravel()[::2])
    side = "right" if right else "left"
    return wf.searchsorted(row, x, right=right), np.searchsorted(row, x, side)


def cummax(draw):
    x = any_array(draw)
    axis = any_axis(draw, x)
    return wf.cummax(x, axis=axis), np.maximum.accumulate(x, axis)


def unique(draw):
    x = any_array(draw)
    return wf.unique(x), np.unique(x)


def masked_select(draw):
    x = any_array(draw)
    mask = draw(arrays.arrays(bool, x.shape[: draw(st.integers(1, x.ndim))]))
    return wf.masked_select(x, mask), x[mask]


def pad(draw):
    x = any_array(draw, min_side=1)
    mode = draw(st.sampled_from(["constant", "edge", "reflect", "symmetric"]))
    widths = draw(arrays.arrays(int, (x.ndim, 2), elements=st.integers(0, 9)))
    code = getattr(wf.lib, f"WF_PAD_{mode.upper()}")
    return wf.pad(x, before=widths[:, 0], after=widths[:, 1], mode=code), np.pad(x, widths, mode)


def roll(draw):
    x, shift = any_array(draw), draw(st.integers(-20, 20))
    axis = any_axis(draw, x)
    return wf.roll(x, shift, axes=axis), np.roll(x, shift, axis)


def tile(draw):
    x, repeats = any_array(draw, 0), tuple(draw(st.lists(st.integers(0, 3), max_size=4)))
    return wf.tile(x, repeats), np.tile(x, repeats)


def diagonal(draw):
    x, offset = any_array(draw, 2), draw(st.integers(-8, 8))
    axes = draw(st.permutations(range(x.ndim)))[:2]
    return wf.diagonal(x, offset=offset, axes=axes), np.diagonal(x, offset, *axes)


EXACT = [
    sort,
    argsort,
    argmax,
    searchsorted,
    cummax,
    unique,
    masked_select,
    pad,
    roll,
    tile,
    diagonal,
]


def wide(x):
    return x.astype(np.result_type(x, np.float64))


def cumsum(draw):
    x = np.abs(normal(draw, draw(arrays.array_shapes(max_side=40))))
    axis = any_axis(draw, x)
    return wf.cumsum(x, axis=axis), np.cumsum(wide(x), axis)


def variance(draw):
    x = normal(draw, draw(arrays.array_shapes(min_side=8, max_side=20)))
    axes = draw(arrays.valid_tuple_axes(x.ndim, min_size=1))
    return wf.var(x, axes=axes, ddof=1), np.var(wide(x), axes, ddof=1)


def median(draw):
    x = np.abs(normal(draw, draw(arrays.array_shapes(max_side=9))))
    axes = draw(arrays.valid_tuple_axes(x.ndim, min_size=1))
    return wf.median(x, axes=axes), np.median(wide(x), axes)


def einsum(draw):
    lengths = {label: draw(st.integers(1, 4)) for label in "abcde"}
    terms = draw(st.lists(st.text("abcde", max_size=4), min_size=1, max_size=4))
    labels = draw(st.permutations(sorted(set("".join(terms)))))
    subscripts = ",".join(terms) + "->" + "".join(labels[: draw(st.integers(0, len(labels)))])
    shapes = [[lengths[label] for label in term] for term in terms]
    x = [np.abs(normal(draw, shape, "float32")) for shape in shapes]
    return wf.einsum(subscripts, x), np.einsum(subscripts, *map(wide, x))


def fourier(draw):
    op = draw(st.sampled_from(["fft", "ifft", "rfft", "irfft"]))
    x = normal(draw, (3, draw(st.integers(8, 700))), "float32" if op == "rfft" else "complex64")
    length = draw(st.integers(8, 700))
    return getattr(wf, op)(x, length=length), getattr(np.fft, op)(wide(x), length)


def solve(draw):
    side = draw(st.integers(1, 30))
    a = normal(draw, (2, side, side))
    a += np.eye(side, dtype=a.dtype) * (side + 8)  # well conditioned
    b = normal(draw, (2, side, 3), a.dtype.name)
    return wf.linalg_solve(a, b), np.linalg.solve(wide(a), wide(b))


def singular_values(draw):
    a = normal(draw, (2, draw(st.integers(1, 20)), draw(st.integers(1, 20))))
    return wf.linalg_svdvals(a), np.linalg.svdvals(wide(a))


ROUNDED = [cumsum, variance, median, einsum, fourier, solve, singular_values]


@pytest.mark.parametrize("call", EXACT + ROUNDED, ids=lambda call: call.__name__)
@settings(max_examples=60)
@given(data=st.data())
def test_op(call, data):
    result, expected = call(data.draw)
    actual = wf.numpy(result)
    assert actual.shape == np.shape(expected)
    if call in EXACT:
        np.testing.assert_array_equal(actual, expected)
    else:
        error = np.linalg.norm((actual - expected).ravel())
        assert error <= BOUNDS[actual.dtype.name] * np.linalg.norm(np.ravel(expected))
