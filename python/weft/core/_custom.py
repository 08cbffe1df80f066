"""Functions with derivative and vmap rules of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from weft._native import array
from weft.core._create import zeros_like
from weft.core._declare import native
from weft.core._shape import broadcast_to, moveaxis
from weft.core._transforms import named_after
from weft.core._trees import arrays_in, filled, in_order_of, spread_over, with_holes

__all__ = ["custom_function"]

_Rule = TypeVar("_Rule", bound=Callable[..., Any])


@native
def _attach_rules(
    inputs: Sequence[array],
    outputs: Sequence[array],
    rules: _Call,
    vjp: bool,
    jvp: bool,
    vmap: bool,
) -> list[array]: ...


@dataclass
class _Call:
    """The rules of one call, over lists. A graph holds it, so its trees have holes."""

    rules: dict[str, Callable[..., Any]]
    args: Any
    kwargs: Any
    result: Any

    def _arguments(self, leaves: Sequence[Any]) -> tuple[Any, dict[str, Any]]:
        args, kwargs = filled((self.args, self.kwargs), leaves)
        return args[0] if len(args) == 1 else args, kwargs

    def vjp(
        self, inputs: list[array], outputs: list[array], cotangents: list[array]
    ) -> list[array]:
        primals, kwargs = self._arguments(inputs)
        found = self.rules["vjp"](
            primals, filled(self.result, cotangents), filled(self.result, outputs), **kwargs
        )
        if isinstance(found, tuple | list) and len(found) == len(self.args) > 1:
            pairs = zip(found, primals, strict=True)
            found = [
                [*map(zeros_like, arrays_in(primal))] if one is None else one
                for one, primal in pairs
            ]
        return arrays_in(in_order_of(primals, found)) + [zeros_like(a) for a in arrays_in(kwargs)]

    def jvp(self, inputs: list[array], _: list[array], tangents: list[array]) -> list[array]:
        primals, kwargs = self._arguments(inputs)
        found = self.rules["jvp"](primals, self._arguments(tangents)[0], **kwargs)
        return arrays_in(in_order_of(self.result, found))

    def vmap(self, inputs: list[array], _: list[array], mapped: bytes) -> list[array]:
        primals, kwargs = self._arguments(inputs)
        in_axes = self._arguments([0 if is_mapped else None for is_mapped in mapped])[0]
        found = self.rules["vmap"](primals, in_axes, **kwargs)
        if not isinstance(found, tuple) or len(found) != 2:
            raise ValueError("[custom_function] a vmap rule must give (outputs, their axes)")
        outputs, count = in_order_of(self.result, found[0]), len(inputs[mapped.index(1)])
        return [
            broadcast_to(a, (count, *a.shape)) if axis is None else moveaxis(a, axis, 0)
            for a, axis in zip(arrays_in(outputs), spread_over(outputs, found[1]), strict=True)
        ]


class custom_function:
    """Decorates a function, whose methods vjp, jvp and vmap then decorate its rules.

    A transform with no rule sees through the function. In a rule, the primals are the tuple of
    positional arguments, or the one that there is. Keyword arguments are passed on.
    """

    def __init__(self, f: Callable[..., Any]) -> None:
        named_after(f)(self)
        self._function = f
        self._rules: dict[str, Callable[..., Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs = arrays_in((args, kwargs))
        result = self._function(*args, **kwargs)
        outputs = arrays_in(result)
        if not self._rules or not outputs:
            return result
        call = _Call(dict(self._rules), *with_holes((args, kwargs, result)))
        has = [name in self._rules for name in ("vjp", "jvp", "vmap")]
        return filled(result, _attach_rules(inputs, outputs, call, *has))

    def vjp(self, f: _Rule) -> _Rule:
        """Sets the rule (primals, cotangents, outputs) -> a gradient for each primal."""
        self._rules["vjp"] = f
        return f

    def jvp(self, f: _Rule) -> _Rule:
        """Sets the rule (primals, tangents) -> a tangent for each output."""
        self._rules["jvp"] = f
        return f

    def vmap(self, f: _Rule) -> _Rule:
        """Sets the rule (inputs, their axes) -> (outputs, their axes)."""
        self._rules["vmap"] = f
        return f
