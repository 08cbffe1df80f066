"""How much memory arrays take on the GPU or, with none, on the CPU."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from weft.core._declare import native
from weft.core._devices import best_place
from weft.core._trees import arrays_in

__all__ = [
    "clear_cache", "get_active_memory", "get_array_buffer_size", "get_cache_memory",
    "get_memory_limit", "get_peak_memory", "reset_peak_memory", "set_cache_limit",
    "set_memory_limit", "set_wired_limit",
]  # fmt: skip

# MLX goes past its limits when it must, and Weft never goes past its own. A program that sets a
# low one would start to fail, so these are only remembered.
_advised = {"memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "wired": 0}


@native
def _memory_usage(device: Sequence[int]) -> tuple[int, int, int, int]:
    """The active, peak and cached bytes, and the limit on those that are cached."""


@native
def _limit_cache(device: Sequence[int], limit: int) -> None: ...
@native
def _reset_peak(device: Sequence[int]) -> None: ...
@native
def _clear_cache() -> None: ...


def get_active_memory() -> int:
    """The bytes that arrays and running evals hold."""
    return _memory_usage(best_place())[0]


def get_peak_memory() -> int:
    """The most bytes that were active since the start, or since reset_peak_memory."""
    return _memory_usage(best_place())[1]


def reset_peak_memory() -> None:
    """Starts to measure the peak anew."""
    _reset_peak(best_place())


def get_cache_memory() -> int:
    """The bytes that were freed, and are kept for reuse."""
    return _memory_usage(best_place())[2]


def set_cache_limit(limit: int) -> int:
    """Limits those bytes, and gives the earlier limit."""
    earlier = _memory_usage(best_place())[3]
    _limit_cache(best_place(), min(limit, sys.maxsize))
    return earlier


def clear_cache() -> None:
    """Gives cached memory back to the system."""
    _clear_cache()


def _advise(name: str, limit: int) -> int:
    if not isinstance(limit, int) or limit < 0:
        raise TypeError(f"a limit is a count of bytes, not {limit!r}")
    earlier, _advised[name] = _advised[name], limit
    return earlier


def get_memory_limit() -> int:
    """What set_memory_limit was last given; at first, the machine's memory."""
    return _advised["memory"]


def set_memory_limit(limit: int) -> int:
    """Remembers a limit, which has no effect, and gives the earlier one."""
    return _advise("memory", limit)


def set_wired_limit(limit: int) -> int:
    """Remembers a limit, which has no effect, and gives the earlier one."""
    return _advise("wired", limit)


def get_array_buffer_size(*args: object) -> int:
    """The bytes of the elements of the distinct arrays in some trees."""
    return sum(a.nbytes for a in set(arrays_in(args)))
