"""Arrays from other libraries, with or without a copy."""

from __future__ import annotations

from typing import Any

from weft._dtypes import Dtype, bfloat16, complex64, float32, float64
from weft._native import array
from weft.core._declare import DLPackCompatible, StreamOrDevice, native
from weft.core._transforms import eval

__all__ = ["asarray", "from_dlpack"]

DLPACK_VERSION = (1, 0)


@native
def _from_capsule(capsule: object) -> array: ...
@native
def _own_copy(a: array, stream: StreamOrDevice = None) -> array: ...


def _shared(x: DLPackCompatible) -> array:
    try:
        capsule = x.__dlpack__(max_version=DLPACK_VERSION)
    except TypeError:
        capsule = x.__dlpack__()
    return _from_capsule(capsule)


def _usual_dtype(a: array) -> Dtype:
    return float32 if a.dtype is float64 else a.dtype


def _copy_now(shared: array, dtype: Dtype | None) -> array:
    """A copy that later changes to the producer's memory cannot reach."""
    copy = _own_copy(shared.astype(dtype or _usual_dtype(shared)))
    eval(copy)
    return copy


def _copy_numpy(x: Any) -> array:
    """For the dtypes that NumPy's buffers cannot bring."""
    if x.dtype.name == "bfloat16":
        return array(x.view("uint16")).view(bfloat16)
    if x.dtype.kind not in "biufc":
        raise ValueError(f"an array cannot be made from NumPy's dtype {x.dtype}")
    wide = {"c": complex64._name, "f": "float64" if x.itemsize > 8 else x.dtype.name}
    plain = x.astype(wide.get(x.dtype.kind, x.dtype.name))
    return array(plain, float64 if plain.dtype.name == "float64" else None)


def copy_foreign(request: tuple[Any, Dtype | None]) -> array | None:
    """The extension asks this of what has no buffer that it can read. None if it is no array."""
    x, dtype = request
    kind = type(x)
    if kind.__module__ == "numpy" and hasattr(x, "dtype"):
        copy = _copy_numpy(x)
        return copy.astype(dtype or _usual_dtype(copy))
    if hasattr(kind, "__mlx_array__"):
        return array(x.__mlx_array__(), dtype)
    if hasattr(kind, "__dlpack__"):
        return _copy_now(_shared(x), dtype)
    return array(x.__array__(), dtype) if hasattr(kind, "__array__") else None


def asarray(a: Any, dtype: Dtype | None = None, *, copy: bool | None = None) -> array:
    """`a` as an array that shares its memory if it can, and if `copy` is not true.

    Memory that is shared must not change. With copy=False, what would need a copy is a ValueError.
    """
    shared = a if isinstance(a, array) else None
    if shared is None and not copy and hasattr(a, "__dlpack__"):
        try:
            shared = _shared(a)
        except (BufferError, ValueError):
            if copy is not None:
                raise ValueError("[asarray] this memory cannot be shared") from None
    if (
        shared is not None
        and not copy
        and shared.dtype is (dtype or (a.dtype if shared is a else _usual_dtype(shared)))
    ):
        return array(shared)
    if copy is not None and not copy:
        raise ValueError("[asarray] this needs a copy, but copy is False")
    return array(a, dtype)


def from_dlpack(x: DLPackCompatible, /, *, copy: bool | None = None) -> array:
    """asarray, for an object that has DLPack's methods and its memory on the host."""
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"{type(x).__name__} has no __dlpack__")
    return asarray(x, copy=copy)
