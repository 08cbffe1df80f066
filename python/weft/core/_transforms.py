"""Evaluating trees of arrays, and derivatives, vmap and checkpoints of functions over trees."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from weft._native import array
from weft.core._declare import Ints, as_lists, native
from weft.core._trees import arrays_in, fill, filled, only_arrays, restore, spread_over

__all__ = ["async_eval", "checkpoint", "eval", "grad", "jvp", "value_and_grad", "vjp", "vmap"]

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Flat = Callable[[list[array]], Sequence[array]]
_Lists = tuple[list[array], list[array]]

_UNMAPPED = -(2**63)


@native
def _evaluate(tree: object, waits: bool) -> None: ...
@native
def _gradients_of(function: _Flat, inputs: Sequence[array]) -> list[array]: ...
@native
def _pull_back(function: _Flat, inputs: Sequence[array], cotangents: Sequence[array]) -> _Lists: ...
@native
def _push_forward(
    function: _Flat, inputs: Sequence[array], tangents: Sequence[array]
) -> _Lists: ...
@native
def _call_checkpointed(function: _Flat, inputs: Sequence[array]) -> list[array]: ...
@native
def _call_mapped(
    function: _Flat, inputs: Sequence[array], in_axes: Ints, get_out_axes: Callable[[], Ints]
) -> list[array]: ...


def eval(*args: object) -> None:
    """Computes the arrays in some trees as one fused program, while other threads run."""
    _evaluate(args, True)


def async_eval(*args: object) -> None:
    """Starts the same work, and returns."""
    _evaluate(args, False)


def named_after(fun: Callable[..., Any]) -> Callable[[_R], _R]:
    """Gives a wrapper the function's name and docstring, but not a callable object's attributes."""
    if not callable(fun):
        raise TypeError(f"{type(fun).__name__} is not callable")
    decorator: Any = functools.wraps(fun, updated=())
    return decorator  # type: ignore[no-any-return]


def _over_lists(fun: Callable[..., Any]) -> _Flat:
    def flat(inputs: list[array]) -> Any:
        outputs = fun(*inputs)
        if not isinstance(outputs, array | Sequence):
            raise TypeError(f"the function must give an array or a list of them, not {outputs!r}")
        return [outputs] if isinstance(outputs, array) else outputs

    return flat


def vjp(fun: Callable[..., Any], primals: Sequence[array], cotangents: Sequence[array]) -> _Lists:
    """The outputs of fun(*primals), and their cotangents pulled back to each primal."""
    return _pull_back(_over_lists(fun), primals, cotangents)


def jvp(fun: Callable[..., Any], primals: Sequence[array], tangents: Sequence[array]) -> _Lists:
    """The outputs of fun(*primals), and the tangents pushed forward to each."""
    return _push_forward(_over_lists(fun), primals, tangents)


def _choose_arguments(
    argnums: Ints | None, argnames: str | Sequence[str]
) -> tuple[list[int], list[str]]:
    names = [argnames] if isinstance(argnames, str) else list(dict.fromkeys(argnames))
    if argnums is None:
        argnums = [] if names else [0]
    given = as_lists(argnums)
    numbers = sorted(map(operator.index, given if isinstance(given, Sequence) else [given]))
    if not numbers and not names:
        raise ValueError("[grad] no argument is chosen")
    if len(set(numbers)) < len(numbers) or min(numbers, default=0) < 0:
        raise ValueError(f"[grad] argnums must be distinct and not negative, unlike {numbers}")
    return numbers, names


def value_and_grad(
    fun: Callable[_P, _R], argnums: Ints | None = None, argnames: str | Sequence[str] = ()
) -> Callable[_P, tuple[_R, Any]]:
    """A function that gives fun's result, and the gradient of the scalar that it is or begins with.

    A gradient has the structure of its argument, by default the first. Several argnums give a
    tuple, and argnames give (that or None, a dictionary).
    """
    numbers, names = _choose_arguments(argnums, argnames)

    @named_after(fun)
    def with_gradients(*args: Any, **kwargs: Any) -> tuple[_R, Any]:
        if max(numbers, default=-1) >= len(args) or not kwargs.keys() >= set(names):
            raise ValueError(f"[grad] the call lacks one of the arguments {[*numbers, *names]}")
        chosen = [args[number] for number in numbers], {name: kwargs[name] for name in names}
        inputs, layout = only_arrays(chosen, "[grad] an argument with a gradient holds only arrays")
        results = []

        def flat(stand_ins: list[array]) -> list[array]:
            # Filling the caller's own containers keeps a model a model.
            positional, named = fill(chosen, stand_ins)
            given: Any = dict(enumerate(args)) | dict(zip(numbers, positional, strict=True))
            try:
                results.append(fun(*given.values(), **(kwargs | named)))
            finally:
                restore(chosen, stand_ins, inputs)
            first = results[0][0] if isinstance(results[0], tuple) and results[0] else results[0]
            if not isinstance(first, array) or first.ndim:
                raise ValueError(
                    "[grad] the function must give a scalar array, or a tuple that begins with one"
                )
            return [first]

        positional, named = filled(layout, _gradients_of(flat, inputs))
        found = positional[0] if len(positional) == 1 else tuple(positional) or None
        return results.pop(), ((found, named) if names else found)

    return with_gradients


def grad(
    fun: Callable[_P, Any], argnums: Ints | None = None, argnames: str | Sequence[str] = ()
) -> Callable[_P, Any]:
    """A function that gives the gradients of value_and_grad alone, for one that gives a scalar."""
    with_gradients = value_and_grad(fun, argnums, argnames)

    @named_after(fun)
    def gradients(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        value, found = with_gradients(*args, **kwargs)
        if not isinstance(value, array):
            raise ValueError(
                "[grad] the function must give one scalar array; value_and_grad takes more"
            )
        return found

    return gradients


def _axes_for(tree: Any, axes: Any, is_alone: bool) -> list[int | None]:
    """One axis for each array. A lone argument or result may have its axes in a tuple of one."""
    if is_alone and isinstance(axes, tuple) and len(axes) == 1:
        axes = axes[0]
    found = spread_over(tree, axes)
    if not all(axis is None or isinstance(axis, int) for axis in found):
        raise ValueError(f"[vmap] an axis is an int or None, unlike one in {axes!r}")
    return found


def vmap(fun: Callable[_P, _R], in_axes: object = 0, out_axes: object = 0) -> Callable[_P, _R]:
    """A function that applies fun to each example along some axes of its arguments, all at once.

    The axes are ints, None for what all examples share, or trees of those.
    """

    @named_after(fun)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise TypeError("a function from vmap takes no keyword arguments")
        inputs, layout = only_arrays(args, "[vmap] the arguments hold only arrays")
        axes = _axes_for(args[0] if len(args) == 1 else args, in_axes, len(args) == 1)
        places = [at for at, axis in enumerate(axes) if axis is not None]
        results = []

        def flat(stand_ins: list[array]) -> list[array]:
            given = dict(enumerate(inputs)) | dict(zip(places, stand_ins, strict=True))
            results.append(fun(*filled(layout, given.values())))  # type: ignore[call-arg]
            return only_arrays(results[0], "[vmap] the results hold only arrays")[0]

        def get_out_axes() -> list[int]:
            found = _axes_for(results[0], out_axes, isinstance(results[0], array))
            return [_UNMAPPED if axis is None else axis for axis in found]

        mapped_axes = [axis for axis in axes if axis is not None]
        outputs = _call_mapped(flat, [inputs[at] for at in places], mapped_axes, get_out_axes)
        return filled(results.pop(), outputs)

    return mapped


def checkpoint(fun: Callable[_P, _R]) -> Callable[_P, _R]:
    """fun, but a gradient through it recomputes the intermediate results, which are not kept."""

    @named_after(fun)
    def checkpointed(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        results = []

        def flat(stand_ins: list[array]) -> list[array]:
            positional, named = filled((args, kwargs), stand_ins)
            results.append(fun(*positional, **named))
            return arrays_in(results[0])

        outputs = _call_checkpointed(flat, arrays_in((args, kwargs)))
        return filled(results.pop(), outputs)

    return checkpointed
