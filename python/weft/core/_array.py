"""The methods of array that are ops, or that need no speed. Importing this adds them."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from weft._dtypes import BY_NAME, inexact, uint8
from weft._errors import DtypeError
from weft._native import array
from weft.core import _reduce, _shape  # noqa: F401 (their functions become methods)
from weft.core._declare import Operand, add_method, native
from weft.core._exchange import DLPACK_VERSION
from weft.core._math import negative, reciprocal
from weft.core._printing import text_of
from weft.core._types import issubdtype

__all__ = ["ArrayAt", "ArrayIterator", "ArrayLike"]

_HOST = (1, 0)  # as a DLPack device
_OPS = """
    abs all any argmax argmin cos cummax cummin cumprod cumsum diag diagonal exp flatten log
    log10 log1p log2 logcumsumexp logsumexp max mean min moveaxis prod reciprocal round rsqrt sin
    split sqrt square squeeze std sum swapaxes var view
"""


@native
def _index_update(a: array, index: object, values: Operand, op: str) -> array: ...
@native
def _to_capsule(a: array, versioned: bool, copy: bool | None) -> object: ...


class ArrayAt:
    """a.at[index].add(value) is `a` with the value added there, once for each time it is named."""

    def __init__(self, a: array, index: object = ...) -> None:
        self._array, self._index = a, index

    def __getitem__(self, indices: object) -> ArrayAt:
        return ArrayAt(self._array, indices)

    def add(self, value: Operand) -> array:
        """Adds the value."""
        return _index_update(self._array, self._index, value, "add")

    def subtract(self, value: Operand) -> array:
        """Subtracts the value."""
        return self.add(negative(array(value, self._array.dtype)))

    def multiply(self, value: Operand) -> array:
        """Multiplies by the value."""
        return _index_update(self._array, self._index, value, "multiply")

    def divide(self, value: Operand) -> array:
        """Multiplies by the reciprocal of the value, so the array must hold floats."""
        if not issubdtype(self._array.dtype, inexact):
            raise DtypeError(f"[at.divide] needs floats, not {self._array.dtype._name}")
        return self.multiply(reciprocal(array(value, self._array.dtype)))

    def maximum(self, value: Operand) -> array:
        """Keeps the greater of the element and the value."""
        return _index_update(self._array, self._index, value, "maximum")

    def minimum(self, value: Operand) -> array:
        """Keeps the lesser of the element and the value."""
        return _index_update(self._array, self._index, value, "minimum")


class ArrayIterator:
    """The slices of an array along its first axis."""

    def __init__(self, a: array) -> None:
        self._rows = map(array(a).__getitem__, range(len(a)))

    def __iter__(self) -> ArrayIterator:
        return self

    def __next__(self) -> array:
        return next(self._rows)


class ArrayLike:
    """Wraps an object that has the method __mlx_array__, which any op takes as an operand."""

    def __init__(self, source: Any, /) -> None:
        self._source = source

    def __mlx_array__(self) -> array:
        return array(self._source)


class _Methods:
    __repr__ = text_of

    def __iter__(self: Any) -> ArrayIterator:
        return ArrayIterator(self)

    def __complex__(self: Any) -> complex:
        return complex(self.item())

    def __bytes__(self: Any) -> bytes:
        return memoryview(self).tobytes()

    def __format__(self: Any, spec: str) -> str:
        if spec and self.ndim:
            raise TypeError(f"the format {spec!r} needs an array with no axes")
        return format(self.item(), spec) if spec else str(self)

    def __copy__(self: Any) -> array:
        return array(self)

    def __deepcopy__(self: Any, memo: object) -> array:
        return array(self)

    def __getstate__(self: Any) -> tuple[bytes, str, tuple[int, ...]]:
        return bytes(self), self.dtype._name, self.shape

    def __setstate__(self: Any, state: tuple[bytes, str, tuple[int, ...]]) -> None:
        data, name, shape = state
        array.__init__(self, array(data, uint8).view(BY_NAME[name]).reshape(shape))

    def __reduce__(self: Any) -> tuple[Any, ...]:
        # Under weft.mlx the name of array itself would lead to MLX's class.
        return _blank_array, () if type(self) is array else (type(self),), self.__getstate__()

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        return sys.modules["numpy"].array(memoryview(self), dtype, copy=copy)

    def __array_namespace__(self: Any, api_version: str | None = None) -> ModuleType:
        namespace = sys.modules["weft.core"]
        if api_version not in (None, namespace.__array_api_version__):
            raise ValueError(f"version {api_version} of the array API is not supported")
        return namespace

    def __dlpack__(
        self: Any,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != _HOST:
            raise BufferError("an array is lent only in the host's memory")
        return _to_capsule(self, max_version is not None and max_version >= DLPACK_VERSION, copy)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return _HOST


def _blank_array(kind: type[array] = array) -> array:
    return array.__new__(kind)


def _repr_either_array(self: reprlib.Repr, x: Any, level: int) -> str:
    return (
        self.repr_instance(x, level) if isinstance(x, array) else _repr_other_array(self, x, level)
    )


for _name in _OPS.split():
    add_method(_name, _name)
add_method("astype", "astype_method")
add_method("conj", "conjugate")
add_method("reshape", "reshape_spread")
add_method("transpose", "transpose_spread")
_added = {name: method for name, method in vars(_Methods).items() if callable(method)}
for _name, _method in (_added | {"at": property(ArrayAt)}).items():
    setattr(array, _name, _method)

# reprlib, which debuggers and pytest use, takes any type called "array" for array.array.
_repr_other_array: Callable[..., str] = reprlib.Repr.repr_array
reprlib.Repr.repr_array = _repr_either_array  # type: ignore[method-assign]
