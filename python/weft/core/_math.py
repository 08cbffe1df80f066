"""Ops that work element by element. Operands broadcast, and numbers are weakly typed."""

from __future__ import annotations

from weft._dtypes import Dtype
from weft._native import array
from weft.core._declare import Operand, StreamOrDevice, native

__all__ = [
    "abs",
    "add",
    "allclose",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "array_equal",
    "astype",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "ceil",
    "clip",
    "conjugate",
    "cos",
    "cosh",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "erf",
    "erfinv",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "imag",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "nan_to_num",
    "negative",
    "not_equal",
    "positive",
    "power",
    "radians",
    "real",
    "reciprocal",
    "remainder",
    "right_shift",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "stop_gradient",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]  # fmt: skip


@native
def abs(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The magnitude of each element."""


@native
def sign(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """a / |a|, which is 0 at 0."""


@native
def positive(a: array, /, *, stream: StreamOrDevice = None) -> array:
    """+a."""


@native
def negative(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """-a."""


@native
def trunc(a: array, /, *, stream: StreamOrDevice = None) -> array:
    """Rounds towards zero."""


@native
def floor(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Rounds down."""


@native
def ceil(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Rounds up."""


@native
def square(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """a * a."""


@native
def sqrt(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The square root."""


@native
def rsqrt(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """1 / sqrt(a)."""


@native
def reciprocal(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """1 / a."""


@native
def logical_not(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is zero."""


@native
def exp(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """e to the power of a."""


@native
def expm1(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """exp(a) - 1, accurate near zero."""


@native
def log(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The natural logarithm."""


@native
def log2(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The logarithm to base 2."""


@native
def log10(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The logarithm to base 10."""


@native
def log1p(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """log(1 + a), accurate near zero."""


@native
def erf(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The error function."""


@native
def erfinv(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of erf."""


@native
def sigmoid(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """1 / (1 + exp(-a))."""


@native
def sin(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The sine."""


@native
def cos(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The cosine."""


@native
def tan(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The tangent."""


@native
def arcsin(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of sin."""


@native
def arccos(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of cos."""


@native
def arctan(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of tan."""


@native
def sinh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The hyperbolic sine."""


@native
def cosh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The hyperbolic cosine."""


@native
def tanh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The hyperbolic tangent."""


@native
def arcsinh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of sinh."""


@native
def arccosh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of cosh."""


@native
def arctanh(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The inverse of tanh."""


@native
def degrees(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Radians as degrees."""


@native
def radians(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Degrees as radians."""


@native
def real(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The real parts."""


@native
def imag(a: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The imaginary parts."""


@native
def stop_gradient(a: array, /, *, stream: StreamOrDevice = None) -> array:
    """`a` as a constant, through which no gradient flows."""


@native
def isnan(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is NaN."""


@native
def isinf(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is an infinity."""


@native
def isfinite(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is neither NaN nor an infinity."""


@native
def isposinf(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is the positive infinity."""


@native
def isneginf(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """Whether each element is the negative infinity."""


@native
def conjugate(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """The complex conjugate."""


@native
def bitwise_invert(a: Operand, *, stream: StreamOrDevice = None) -> array:
    """~a."""


@native
def add(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a + b."""


@native
def subtract(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a - b."""


@native
def multiply(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a * b."""


@native
def divide(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a / b, which is a float for integers too."""


@native
def floor_divide(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a // b."""


@native
def remainder(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a % b, which has the sign of b."""


@native
def equal(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a == b."""


@native
def not_equal(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a != b."""


@native
def less(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a < b."""


@native
def less_equal(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a <= b."""


@native
def greater(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a > b."""


@native
def greater_equal(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a >= b."""


@native
def bitwise_and(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a & b."""


@native
def bitwise_or(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a | b."""


@native
def bitwise_xor(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a ^ b."""


@native
def left_shift(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a << b."""


@native
def right_shift(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> array:
    """a >> b."""


@native
def power(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """a ** b."""


@native
def minimum(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The lesser of a and b, or NaN if either is."""


@native
def maximum(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The greater of a and b, or NaN if either is."""


@native
def logical_and(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Whether both are not zero."""


@native
def logical_or(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Whether either is not zero."""


@native
def logical_xor(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """Whether exactly one is not zero."""


@native
def logaddexp(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """log(exp(a) + exp(b)), without overflow."""


@native
def arctan2(a: Operand, b: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """The angle of the point (b, a)."""


@native
def divmod(a: Operand, b: Operand, *, stream: StreamOrDevice = None) -> list[array]:
    """a // b and a % b."""


@native
def astype(a: array, /, dtype: Dtype, *, stream: StreamOrDevice = None) -> array:
    """The elements as `dtype`. A float becomes an integer by truncating, and saturates."""


@native
def _astype_method(a: array, /, dtype: Dtype, stream: StreamOrDevice = None) -> array:
    """The elements as `dtype`."""


@native
def round(a: Operand, /, decimals: int = 0, *, stream: StreamOrDevice = None) -> array:
    """Rounds to so many places after the point, with ties to even."""


@native
def clip(
    a: array, /, a_min: Operand | None, a_max: Operand | None, *, stream: StreamOrDevice = None
) -> array:
    """Keeps each element between the bounds, of which one may be None."""


@native
def where(condition: Operand, x: Operand, y: Operand, /, *, stream: StreamOrDevice = None) -> array:
    """`x` where the condition is not zero, and `y` elsewhere."""


@native
def nan_to_num(
    a: Operand,
    nan: float = 0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """Replaces NaN and the infinities, those by default with the dtype's extremes."""


@native
def isclose(
    a: array,
    b: array,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    *,
    equal_nan: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """Whether |a - b| <= atol + rtol * |b|, element by element."""


@native
def allclose(
    a: array,
    b: array,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    *,
    equal_nan: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """Whether isclose holds everywhere."""


@native
def array_equal(
    a: Operand, b: Operand, *, equal_nan: bool = False, stream: StreamOrDevice = None
) -> array:
    """Whether the two have one shape and hold the same numbers."""
