"""Trees: lists, tuples and dictionaries, nested to any depth, with arrays among their leaves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from weft._native import array, hole
from weft.core._declare import native


@native
def _arrays_in(tree: object) -> list[array]:
    """The arrays of a tree, in order."""


arrays_in = _arrays_in

# Stands in a tree for an array that should not be kept alive. The extension knows it too.
HOLE = hole


@native
def _filled(
    tree: object, leaves: Iterable[Any], in_place: bool = False, complaint: str | None = None
) -> Any:
    """A copy of a tree with other leaves in place of its arrays, or of its holes.

    With a complaint, the tree may have no other leaves.
    """


filled = _filled


def with_holes(tree: Any) -> Any:
    """A copy of a tree without its arrays."""
    return filled(tree, repeat(HOLE))


def fill(tree: Any, arrays: Iterable[array]) -> Any:
    """Puts other arrays into a tree's own lists and dictionaries, and gives it with new tuples."""
    return filled(tree, arrays, True)


def restore(tree: Any, stand_ins: Sequence[array], originals: Sequence[array]) -> None:
    """Undoes fill, except where something else has been put since."""
    original_of = dict(zip(map(id, stand_ins), originals, strict=True))
    found = arrays_in(tree)
    fill(tree, map(original_of.get, map(id, found), found))


def only_arrays(tree: Any, complaint: str) -> tuple[list[array], Any]:
    """The arrays of a tree that may have no other leaves, and a copy of it with holes."""
    return arrays_in(tree), filled(tree, repeat(HOLE), False, complaint)


def in_order_of(model: Any, tree: Any) -> Any:
    """A tree with its dictionaries in the order of a model's, wherever the two are alike."""
    if isinstance(tree, dict) and isinstance(model, dict) and tree.keys() == model.keys():
        return {key: in_order_of(item, tree[key]) for key, item in model.items()}
    if not isinstance(tree, list | tuple):
        return tree
    models = model if isinstance(model, list | tuple) else [model]
    return list(map(in_order_of, models, tree)) if len(models) == len(tree) else tree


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
