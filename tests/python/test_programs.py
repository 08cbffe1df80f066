"""Random ops and random small programs give what NumPy gives."""

import numpy as np
import pytest
import scipy.special
from binding import wf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

INTEGERS = ["uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "float32", "float64"]


def in_numpy(names):
    return {name: getattr(np, name) for name in names.split()}


FLOAT_MAPS = in_numpy(
    """abs arccos arccosh arcsin arcsinh arctan arctanh ceil cos cosh exp expm1 floor log log10
    log1p log2 reciprocal round sign sin sinh sqrt square tan tanh trunc"""
) | {"erf": scipy.special.erf, "erfinv": scipy.special.erfinv, "neg": np.negative}
PAIR_MAPS = in_numpy("add maximum minimum floor_divide remainder less less_equal equal") | {
    "sub": np.subtract,
    "mul": np.multiply,
}
FLOAT_PAIR_MAPS = PAIR_MAPS | in_numpy("power arctan2") | {"div": np.divide}
INTEGER_PAIR_MAPS = PAIR_MAPS | in_numpy(
    "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def assert_within_ulp(actual, wide):
    """4 ULP of the float64 result, or 1 in float16."""
    expected = wide.astype(actual.dtype)
    assert actual.shape == expected.shape
    if actual.dtype == bool:
        np.testing.assert_array_equal(actual, expected)
        return
    spacing = np.spacing(np.minimum(np.abs(expected), np.finfo(actual.dtype).max / 2))
    bound = spacing.astype(np.float64) * (1 if actual.dtype == np.float16 else 4)
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    assert np.all(same | (np.abs(actual - wide) <= bound)), (actual, expected)


def operands(data, dtypes, count):
    dtype = data.draw(st.sampled_from(dtypes))
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=count, min_side=0))
    return [data.draw(arrays.arrays(dtype, shape)) for shape in shapes.input_shapes]


@pytest.mark.parametrize("op", FLOAT_MAPS | FLOAT_PAIR_MAPS)
@settings(max_examples=30)
@given(data=st.data())
def test_float_maps(op, data):
    x = operands(data, FLOATS, 1 if op in FLOAT_MAPS else 2)
    wide = (FLOAT_MAPS | FLOAT_PAIR_MAPS)[op](*(a.astype(np.float64) for a in x))
    assert_within_ulp(wf.numpy(getattr(wf, op)(*x)), np.asarray(wide))


@pytest.mark.parametrize("op", INTEGER_PAIR_MAPS)
@settings(max_examples=30)
@given(data=st.data())
def test_integer_maps(op, data):
    x = operands(data, INTEGERS, 2)
    expected = np.asarray(INTEGER_PAIR_MAPS[op](*x))
    np.testing.assert_array_equal(wf.numpy(getattr(wf, op)(*x)), expected, strict=True)


# A step of a program takes `draw`, one NumPy value and all earlier ones with their arrays. It gives
# a function of the value's array, and what NumPy makes of the value. Values are int32, which wraps
# alike on both sides, so every result is exact.


def any_axis(draw, x):
    return draw(st.integers(-x.ndim, x.ndim - 1))


def combine(draw, x, earlier):
    fitting = [pair for pair in earlier if broadcasts(pair[0].shape, x.shape)]
    other, array = draw(st.sampled_from(fitting))
    op = draw(st.sampled_from(["add", "sub", "mul", "maximum", "bitwise_xor", "floor_divide"]))
    return lambda a: getattr(wf, op)(a, array), INTEGER_PAIR_MAPS[op](x, other)


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(reversed(a), reversed(b), strict=False))


def select(draw, x, earlier):
    limit = draw(st.integers(-5, 5))
    return lambda a: wf.where(wf.less(a, limit), wf.neg(a), 3), np.where(x < limit, -x, 3)


def transpose(draw, x, earlier):
    axes = draw(st.permutations(range(x.ndim)))
    return lambda a: wf.transpose(a, axes=axes), x.transpose(axes)


def reshape(draw, x, earlier):
    rows = draw(st.sampled_from([n for n in range(1, 9) if x.size % n == 0]))
    shape = draw(st.sampled_from([(x.size,), (rows, x.size // rows), (x.size // rows, 1, rows)]))
    return lambda a: wf.reshape(a, shape), x.reshape(shape)


def cut(draw, x, earlier):
    axis = any_axis(draw, x)
    start, stop = draw(st.integers(-6, 6)), draw(st.integers(-6, 6))
    step = draw(st.sampled_from([-2, -1, 1, 2]))
    expected = np.moveaxis(np.moveaxis(x, axis, 0)[start:stop:step], 0, axis)
    return lambda a: wf.slice(a, start=start, stop=stop, step=step, axes=axis), expected


def reduce(draw, x, earlier):
    op = draw(st.sampled_from(["sum", "prod", "max", "min"] if x.size else ["sum", "prod"]))
    axes = draw(arrays.valid_tuple_axes(x.ndim))
    expected = getattr(np, op)(x, axis=axes, keepdims=True)
    return lambda a: getattr(wf, op)(a, axes=axes, keepdims=True), expected


def join(draw, x, earlier):
    axis = any_axis(draw, x)
    return lambda a: wf.concatenate([a, wf.add(a, 1)], axis), np.concatenate([x, x + 1], axis)


def take(draw, x, earlier):
    axis = any_axis(draw, x)
    length = x.shape[axis]
    places = draw(st.lists(st.integers(-length, length - 1), max_size=5)) if length else []
    indices = np.array(places, np.int32)
    return lambda a: wf.take(a, indices, axis=axis), np.take(x, indices, axis)


STEPS = [combine, combine, select, transpose, reshape, cut, reduce, join, take]


@settings(max_examples=400)
@given(data=st.data())
def test_programs(data):
    shapes = data.draw(st.lists(arrays.array_shapes(max_side=5), min_size=1, max_size=3))
    inputs = [
        data.draw(arrays.arrays("int32", shape, elements=st.integers(-9, 9))) for shape in shapes
    ]
    values = [(x, wf.array(x)) for x in inputs]
    for _ in range(data.draw(st.integers(1, 12))):
        x, array = values[-1] if data.draw(st.booleans()) else data.draw(st.sampled_from(values))
        function, expected = data.draw(st.sampled_from(STEPS))(data.draw, x, values)
        if expected.size <= 4096:
            values.append((expected.astype(np.int32), function(array)))
    for expected, array in reversed(values):
        np.testing.assert_array_equal(wf.numpy(array), expected, strict=True)
