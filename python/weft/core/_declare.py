"""Declaring the functions whose bodies are in C.

A declaration is all that type checkers, help() and the extension's argument parser know of a
function. Its annotations choose each argument's conversion, and any other passes the object on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, cast

from weft import _native
from weft._native import array

if TYPE_CHECKING:
    from weft.core._devices import Device, DeviceType, Stream, ThreadLocalStream


class DLPackCompatible(Protocol):
    """Another library's array."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...


class ArrayConvertible(Protocol):
    """What NumPy makes an array of, such as its own scalars."""

    def __array__(self, /) -> Any: ...


Operand: TypeAlias = array | complex | DLPackCompatible | ArrayConvertible
Ints: TypeAlias = int | Sequence[int]
StreamOrDevice: TypeAlias = "Stream | ThreadLocalStream | Device | DeviceType | None"

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The numbers of argument_kind in native/binding.h.
_KINDS = {
    "array": 1,
    "Operand": 2,
    "Sequence[array]": 3,
    "int": 4,
    "Ints": 5,
    "Sequence[int]": 5,
    "bool": 6,
    "float": 7,
    "Dtype": 8,
    "str": 9,
    "bytes": 9,
    "StreamOrDevice": 10,
}
# What the bodies of a module begin with, where its names are those of other functions.
_PREFIXES = {"weft.core.random": "random_"}
_HAS_STAR = 0x04  # in a code object's flags

# For each body, the signature without its first parameter, and the docstring.
_method_texts: dict[str, tuple[str, str]] = {}


def _bind(body: str, declared: Any) -> Any:
    # The inspect module would take longer to import than all of this takes to run.
    code = declared.__code__
    positional, is_variadic = code.co_argcount, bool(code.co_flags & _HAS_STAR)
    names = list(code.co_varnames[: positional + code.co_kwonlyargcount + is_variadic])
    if is_variadic:
        names.insert(positional, names.pop())
    usual = dict(zip(names[:positional][::-1], (declared.__defaults__ or ())[::-1], strict=False))
    usual |= declared.__kwdefaults__ or {}

    parameters, shown = [], []
    for at, name in enumerate(names):
        annotation = declared.__annotations__[name]
        is_star = is_variadic and at == positional
        bare = "Sequence[array]" if is_star and annotation == "array" else annotation
        kind = _KINDS.get(bare.removesuffix(" | None"), 0)
        takes_none = annotation.endswith(("| None", "StreamOrDevice"))
        parameters.append(
            (name, annotation, kind, takes_none, *([usual[name]] if name in usual else []))
        )
        # A builtin's signature can hold only literals, and for a dtype None means the default.
        default = usual.get(name) if kind != _KINDS["Dtype"] else None
        shown += ["*"] * (at == positional and not is_star)
        shown += ["*" * is_star + name + (f"={default!r}" if name in usual else "")]
        shown += ["/"] * (at + 1 == code.co_posonlyargcount)

    text = "\n".join(line.removeprefix("    ") for line in (declared.__doc__ or "").splitlines())
    _method_texts[body] = ", ".join(part for part in shown[1:] if part != "/"), text
    home = declared.__module__
    if declared.__name__[0] != "_" and home.startswith("weft.core._"):
        home = "weft.core"
    return _native.bind_function(
        body,
        declared.__name__,
        home,
        f"{declared.__name__}({', '.join(shown)})\n--\n\n{text}",
        tuple(parameters),
        code.co_posonlyargcount,
        positional,
        is_variadic,
    )


def native(declared: _Function) -> _Function:
    """Replaces a declaration by the function in C that has its name, less a leading underscore."""
    body = _PREFIXES.get(declared.__module__, "") + declared.__name__.removeprefix("_")
    return cast(_Function, _bind(body, declared))


def add_method(name: str, body: str) -> None:
    """Makes a declared function a method of array, which is its first argument."""
    signature, text = _method_texts[body]
    documentation = f"{name}($self, /, {signature})\n--\n\n{text}"
    setattr(array, name, _native.bind_method(body, name, documentation))


def as_lists(numbers: object) -> Any:
    """Python's own numbers and lists in place of an array, which is no Sequence."""
    return numbers.tolist() if hasattr(numbers, "tolist") else numbers
