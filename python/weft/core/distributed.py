"""Collective ops among several processes."""

from __future__ import annotations

from weft._native import array
from weft.core._declare import StreamOrDevice


class Group:
    """Processes that take part in collectives together."""

    def rank(self) -> int:
        """This process's number in the group."""
        return 0

    def size(self) -> int:
        """How many processes it has."""
        return 1


def is_available(backend: str = "any") -> bool:
    """Whether processes can talk to each other."""
    return False


def init(strict: bool = False, backend: str = "any") -> Group:
    """The group of all processes."""
    if strict:
        raise RuntimeError("[distributed] there is no back end")
    return Group()


def all_sum(x: array, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """The sum of every member's array."""
    return array(x)
