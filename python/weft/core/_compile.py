"""Compiled functions, which are traced once for each kind of call and then replayed."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from weft._native import array
from weft.core._declare import native
from weft.core._transforms import named_after
from weft.core._trees import HOLE, arrays_in, fill, filled, restore, with_holes

__all__ = ["compile", "disable_compile", "enable_compile"]

_P = ParamSpec("_P")
_R = TypeVar("_R")

_CAPACITY = 64  # traces of one function
_is_enabled = not os.environ.get("MLX_DISABLE_COMPILE")


@native
def _new_traces() -> object: ...
@native
def _call_compiled(
    traces: object, function: Callable[[list[array]], list[array]], inputs: Sequence[array]
) -> list[array]: ...
@native
def _survey_call(args: object, kwargs: object, state: object) -> tuple[list[array], object]:
    """The arrays of a call, and a key that has all else that its trace depends on."""


class _Trace:
    """A function's graph for one kind of call."""

    def __init__(self) -> None:
        self.graph = _new_traces()
        self.result: Any = None  # with holes
        self.result_count = 0


class _Compiled:
    # A class, since a function would be bound as a method where MLX's result is not.

    def __init__(self, fun: Callable[..., Any], inputs: object, outputs: object) -> None:
        named_after(fun)(self)
        self._fun, self._inputs, self._outputs = fun, inputs, outputs
        self._traces: dict[object, _Trace] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _is_enabled:
            return self._fun(*args, **kwargs)
        inputs, key = _survey_call(args, kwargs, self._inputs)
        trace = self._traces.get(key) or self._add_trace(key)
        outputs = _call_compiled(
            trace.graph, lambda stand_ins: self._run(trace, args, kwargs, stand_ins), inputs
        )
        if self._outputs is not None:
            fill(self._outputs, outputs[trace.result_count :])
        return outputs[0] if trace.result is HOLE else filled(trace.result, outputs)

    def _add_trace(self, key: object) -> _Trace:
        for oldest in list(self._traces)[: 1 - _CAPACITY]:
            self._traces.pop(oldest, None)  # another thread may have been quicker
        return self._traces.setdefault(key, _Trace())

    def _run(
        self, trace: _Trace, args: object, kwargs: object, stand_ins: list[array]
    ) -> list[array]:
        state = arrays_in(self._inputs)
        state_stand_ins = stand_ins[len(stand_ins) - len(state) :]
        positional, named = filled((args, kwargs), stand_ins)
        fill(self._inputs, state_stand_ins)
        try:
            result = self._fun(*positional, **named)
            trace.result, trace.result_count = with_holes(result), len(arrays_in(result))
            return arrays_in((result, self._outputs))
        finally:
            restore(self._inputs, state_stand_ins, state)

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "<locals>")
        return name if "<" not in name else (_Compiled, (self._fun, self._inputs, self._outputs))


def compile(
    fun: Callable[_P, _R], inputs: object = None, outputs: object = None, shapeless: bool = False
) -> Callable[_P, _R]:
    """A function that runs fun once for each kind of call, and afterwards rebuilds its graph.

    Arrays that fun captures are constants, unless they are in the tree `inputs`. Those that it
    changes must be in the tree `outputs`. Every eval is fused anyway, so this saves only the time
    spent in Python, and even a `shapeless` function is traced for each shape.
    """
    return _Compiled(fun, inputs, outputs)


def disable_compile() -> None:
    """Makes compiled functions run their Python at every call."""
    global _is_enabled
    _is_enabled = False


def enable_compile() -> None:
    """Undoes disable_compile, and the environment variable MLX_DISABLE_COMPILE."""
    global _is_enabled
    _is_enabled = True
