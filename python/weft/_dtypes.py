"""The types of elements. The extension reads BY_NAME as it starts, so this cannot import it."""

from __future__ import annotations

import enum

__all__ = [
    "Dtype",
    "DtypeCategory",
    "bfloat16",
    "bool_",
    "complex64",
    "complexfloating",
    "float16",
    "float32",
    "float64",
    "floating",
    "generic",
    "inexact",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer",
    "number",
    "signedinteger",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unsignedinteger",
]  # fmt: skip


class DtypeCategory(enum.Enum):
    """A family of dtypes, for issubdtype."""

    complexfloating = 0
    floating = 1
    inexact = 2
    signedinteger = 3
    unsignedinteger = 4
    integer = 5
    number = 6
    generic = 7


complexfloating = DtypeCategory.complexfloating
floating = DtypeCategory.floating
inexact = DtypeCategory.inexact
signedinteger = DtypeCategory.signedinteger
unsignedinteger = DtypeCategory.unsignedinteger
integer = DtypeCategory.integer
number = DtypeCategory.number
generic = DtypeCategory.generic

BY_NAME: dict[str, Dtype] = {}


class Dtype:
    """The type of an array's elements. There is one object for each."""

    __slots__ = ("_category", "_name", "_size")

    def __init__(self, name: str, size: int, category: DtypeCategory) -> None:
        self._name, self._size, self._category = name, size, category
        BY_NAME.setdefault(name, self)

    @property
    def size(self) -> int:
        """The bytes of one element."""
        return self._size

    def __repr__(self) -> str:
        # Programs take this text apart, so it is MLX's.
        return f"mlx.core.{self._name}"

    def __reduce__(self) -> str:
        return "bool_" if self._name == "bool" else self._name


bool_ = Dtype("bool", 1, generic)
uint8 = Dtype("uint8", 1, unsignedinteger)
uint16 = Dtype("uint16", 2, unsignedinteger)
uint32 = Dtype("uint32", 4, unsignedinteger)
uint64 = Dtype("uint64", 8, unsignedinteger)
int8 = Dtype("int8", 1, signedinteger)
int16 = Dtype("int16", 2, signedinteger)
int32 = Dtype("int32", 4, signedinteger)
int64 = Dtype("int64", 8, signedinteger)
float16 = Dtype("float16", 2, floating)
float32 = Dtype("float32", 4, floating)
float64 = Dtype("float64", 8, floating)
bfloat16 = Dtype("bfloat16", 2, floating)
complex64 = Dtype("complex64", 8, complexfloating)
