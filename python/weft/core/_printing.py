"""Arrays as text."""

from __future__ import annotations

import operator

from weft._native import array
from weft.core._declare import native

__all__ = ["PrintOptions", "get_printoptions", "printoptions", "set_printoptions"]

_precision = -1


@native
def _format_array(a: array, decimals: int | None) -> str: ...


def text_of(a: array) -> str:
    """What repr gives."""
    text = _format_array(a, _precision if _precision >= 0 else None)
    return text.replace("true", "True").replace("false", "False")


class PrintOptions:
    """How arrays print: with so many places after the point or, for -1, six digits in all."""

    __slots__ = ("precision",)

    def __init__(self, precision: int = -1) -> None:
        self.precision = precision


def get_printoptions() -> PrintOptions:
    """A copy of the options in force."""
    return PrintOptions(_precision)


def set_printoptions(precision: int = -1) -> None:
    """Sets them for all threads."""
    global _precision
    _precision = operator.index(precision)


class _PrintOptionsContext:
    def __init__(self, options: PrintOptions) -> None:
        self._options = options
        self._earlier: list[int] = []

    def __enter__(self) -> _PrintOptionsContext:
        self._earlier.append(_precision)
        set_printoptions(self._options.precision)
        return self

    def __exit__(self, *args: object) -> None:
        set_printoptions(self._earlier.pop())


def printoptions(precision: int = -1) -> _PrintOptionsContext:
    """A context that sets them until it ends."""
    return _PrintOptionsContext(PrintOptions(precision))
