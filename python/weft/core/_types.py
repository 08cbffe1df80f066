"""Questions about dtypes: their families, their limits and how they combine."""

from __future__ import annotations

import functools
import math

from weft._dtypes import Dtype, DtypeCategory, bfloat16, bool_, complex64, float16, float32, float64
from weft._native import array
from weft.core._declare import native

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "issubdtype", "result_type"]

_PARENTS = {
    DtypeCategory.complexfloating: DtypeCategory.inexact,
    DtypeCategory.floating: DtypeCategory.inexact,
    DtypeCategory.signedinteger: DtypeCategory.integer,
    DtypeCategory.unsignedinteger: DtypeCategory.integer,
    DtypeCategory.inexact: DtypeCategory.number,
    DtypeCategory.integer: DtypeCategory.number,
    DtypeCategory.number: DtypeCategory.generic,
}
_KINDS: dict[str, Dtype | DtypeCategory] = {
    "bool": bool_,
    "signed integer": DtypeCategory.signedinteger,
    "unsigned integer": DtypeCategory.unsignedinteger,
    "integral": DtypeCategory.integer,
    "real floating": DtypeCategory.floating,
    "complex floating": DtypeCategory.complexfloating,
    "numeric": DtypeCategory.number,
}
# The bits of each float's fraction, and its greatest exponent.
_LAYOUTS = {float16: (10, 15), bfloat16: (7, 127), float32: (23, 127), float64: (52, 1023)}


@native
def _promote(a: Dtype, b: Dtype) -> Dtype:
    """The dtype of an op on both."""


def _dtype_of(value: array | Dtype) -> Dtype:
    if not isinstance(value, array | Dtype):
        raise TypeError(f"{value!r} is neither an array nor a Dtype")
    return value.dtype if isinstance(value, array) else value


def issubdtype(arg1: Dtype | DtypeCategory, arg2: Dtype | DtypeCategory) -> bool:
    """Whether the first is the second, or belongs to it."""
    if not isinstance(arg1, Dtype | DtypeCategory) or not isinstance(arg2, Dtype | DtypeCategory):
        raise ValueError(f"[issubdtype] needs dtypes or categories, not {arg1!r} and {arg2!r}")
    parent = arg1._category if isinstance(arg1, Dtype) else _PARENTS.get(arg1)
    return arg1 is arg2 or (parent is not None and issubdtype(parent, arg2))


def isdtype(dtype: Dtype, kind: Dtype | str | tuple[Dtype | str, ...]) -> bool:
    """Whether a dtype is of one of the array API's kinds, such as "real floating"."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, str) and kind not in _KINDS:
        raise ValueError(f"[isdtype] the kind {kind!r} is none of {', '.join(_KINDS)}")
    return issubdtype(dtype, _KINDS[kind] if isinstance(kind, str) else kind)


def result_type(*arrays_and_dtypes: array | Dtype) -> Dtype:
    """The dtype that all of these promote to."""
    if not arrays_and_dtypes or not all(
        isinstance(one, array | Dtype) for one in arrays_and_dtypes
    ):
        raise ValueError("[result_type] needs one or more arrays or dtypes")
    return functools.reduce(_promote, map(_dtype_of, arrays_and_dtypes))


def can_cast(from_: array | Dtype, to: Dtype) -> bool:
    """Whether promotion takes the first to the second."""
    return result_type(from_, to) is to


class finfo:
    """The limits of a float dtype, or of the parts of complex64."""

    __slots__ = ("bits", "dtype", "eps", "max", "min", "smallest_normal")

    def __init__(self, dtype: Dtype | array, /) -> None:
        self.dtype = float32 if _dtype_of(dtype) is complex64 else _dtype_of(dtype)
        if self.dtype not in _LAYOUTS:
            raise ValueError(f"[finfo] {self.dtype._name} is no float")
        fraction, exponent = _LAYOUTS[self.dtype]
        self.bits = 8 * self.dtype.size
        self.eps = math.ldexp(1, -fraction)
        self.max = math.ldexp(2 - self.eps, exponent)
        self.min = -self.max
        self.smallest_normal = math.ldexp(1, 1 - exponent)

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype._name})"


class iinfo:
    """The limits of an integer dtype."""

    __slots__ = ("bits", "dtype", "max", "min")

    def __init__(self, dtype: Dtype | array, /) -> None:
        self.dtype = _dtype_of(dtype)
        if not issubdtype(self.dtype, DtypeCategory.integer):
            raise ValueError(f"[iinfo] {self.dtype._name} is no integer")
        self.bits = 8 * self.dtype.size
        is_signed = issubdtype(self.dtype, DtypeCategory.signedinteger)
        self.min = -(1 << (self.bits - 1)) if is_signed else 0
        self.max = self.min + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype._name})"
