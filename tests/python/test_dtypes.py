"""Result dtypes are MLX's, for every dtype and every pair of them."""

import itertools

import mlx.core as mx
import numpy as np
import pytest
from binding import WeftError, numpy_dtype, wf

DTYPES = [
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64"),
]
MLX_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
}
UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh ceil conjugate cos cosh erf erfinv exp
    expm1 floor imag isfinite isinf isnan log log10 log1p log2 logical_not neg real reciprocal round
    rsqrt sigmoid sign sin sinh sqrt square tan tanh bitwise_invert trunc
    all any argmax argmin max mean min prod sum logsumexp var std median count_nonzero softmax
    cumsum cumprod cummax cummin logcumsumexp sort argsort trace diag tril diff flip degrees radians
    positive nan_to_num isposinf isneginf hadamard_transform"""
BINARY = """add sub mul div power floor_divide remainder maximum minimum arctan2 logaddexp equal
    not_equal less less_equal greater greater_equal logical_and logical_or bitwise_and bitwise_or
    bitwise_xor left_shift right_shift matmul logical_xor isclose allclose array_equal inner
    outer kron vecdot tensordot"""

# Where Weft differs on purpose, the dtypes on which the two agree.
SHARED = {
    "floor_divide": DTYPES[:-1],  # complex numbers have no floor, so Weft refuses them
    "hadamard_transform": DTYPES[:-1],  # MLX drops the imaginary part
    "softmax": DTYPES[9:],  # MLX rounds the probabilities of integers to integers
}


def mlx_operand(kind):
    if not isinstance(kind, str):
        return kind
    return mx.ones((2, 2), getattr(mx, "bool_" if kind == "bool" else kind))


def weft_operand(kind):
    return np.ones((2, 2), numpy_dtype(kind)) if isinstance(kind, str) else kind


def differences(op, cases):
    """Where MLX gives a dtype and Weft another or none. Weft may take more than MLX does."""
    found = []
    for kinds in cases:
        try:
            result = getattr(mx, MLX_NAMES.get(op, op))(*map(mlx_operand, kinds))
        except (ValueError, TypeError, RuntimeError):
            continue
        expected = str(result.dtype).removeprefix("mlx.core.")
        try:
            dtype = wf.dtype_of(getattr(wf, op)(*map(weft_operand, kinds)))
            actual = wf.ffi.string(wf.dtype_name(dtype)).decode()
        except WeftError as error:
            actual = str(error)
        if actual != expected:
            found.append((kinds, expected, actual))
    return found


@pytest.mark.parametrize("op", UNARY.split())
def test_one_operand(op):
    assert differences(op, [(dtype,) for dtype in SHARED.get(op, DTYPES)]) == []


@pytest.mark.parametrize("op", BINARY.split())
def test_two_operands(op):
    dtypes = SHARED.get(op, DTYPES)
    assert differences(op, itertools.product(dtypes, dtypes)) == []


@pytest.mark.parametrize("op", ["add", "mul", "div", "maximum", "less", "power"])
def test_weak_scalars(op):
    assert differences(op, itertools.product(DTYPES, [True, 2, 0.5, 1j])) == []
