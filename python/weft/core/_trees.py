"""Trees: lists, tuples and dictionaries, nested to any depth, with arrays among their leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from weft._native import array
from weft.core._declare import native


@native
def _arrays_in(tree: object) -> list[array]:
    """The arrays of a tree, in order."""


arrays_in = _arrays_in

# Stands in a tree for an array that should not be kept alive.
HOLE = object()


def _tuple_like(model: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def map_leaves(tree: Any, function: Callable[[Any], Any]) -> Any:
    """A copy of a tree, with each leaf replaced by what the function gives for it."""
    if isinstance(tree, dict):
        return {key: map_leaves(item, function) for key, item in dict.items(tree)}
    if not isinstance(tree, (list, tuple)):
        return function(tree)
    items = [map_leaves(item, function) for item in tree]
    return items if isinstance(tree, list) else _tuple_like(tree, items)


def with_holes(tree: Any) -> Any:
    """A copy of a tree without its arrays."""
    return map_leaves(tree, lambda leaf: HOLE if isinstance(leaf, array) else leaf)


def filled(tree: Any, arrays: Iterable[Any]) -> Any:
    """A copy of a tree with other things in place of its arrays, or of its holes."""
    source = iter(arrays)
    return map_leaves(
        tree, lambda leaf: next(source) if leaf is HOLE or isinstance(leaf, array) else leaf
    )


def _update(tree: Any, function: Callable[[array], array]) -> Any:
    if isinstance(tree, array):
        return function(tree)
    if isinstance(tree, dict):
        for key, item in dict.items(tree):
            dict.__setitem__(tree, key, _update(item, function))
    elif isinstance(tree, list):
        tree[:] = [_update(item, function) for item in tree]
    elif isinstance(tree, tuple) and arrays_in(tree):
        return _tuple_like(tree, [_update(item, function) for item in tree])
    return tree


def fill(tree: Any, arrays: Iterable[array]) -> Any:
    """Puts other arrays into a tree's own lists and dictionaries, and gives it with new tuples."""
    source = iter(arrays)
    return _update(tree, lambda _: next(source))


def restore(tree: Any, stand_ins: Sequence[array], originals: Sequence[array]) -> None:
    """Undoes fill, except where something else has been put since."""
    original_of = dict(zip(map(id, stand_ins), originals, strict=True))
    _update(tree, lambda a: original_of.get(id(a), a))


def only_arrays(tree: Any, complaint: str) -> tuple[list[array], Any]:
    """The arrays of a tree that may have no other leaves, and a copy of it with holes."""

    def check(leaf: object) -> object:
        if not isinstance(leaf, array):
            raise ValueError(f"{complaint}, not {type(leaf).__name__}")
        return HOLE

    return arrays_in(tree), map_leaves(tree, check)


def spread_over(tree: Any, prefix: Any) -> list[Any]:
    """For each array of a tree, the leaf above it in a tree that may end sooner."""
    if not isinstance(prefix, dict | list | tuple):
        return [prefix] * len(arrays_in(tree))
    if isinstance(prefix, dict) and isinstance(tree, dict) and prefix.keys() == tree.keys():
        pairs = [(item, prefix[key]) for key, item in tree.items()]
    elif (
        isinstance(prefix, list | tuple)
        and isinstance(tree, list | tuple)
        and len(prefix) == len(tree)
    ):
        pairs = list(zip(tree, prefix, strict=True))
    else:
        raise ValueError(f"the axes {prefix!r} do not have the structure of their arrays")
    return [leaf for pair in pairs for leaf in spread_over(*pair)]
