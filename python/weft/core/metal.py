"""Weft has no Metal device, but runs Metal kernels on the CPU and on CUDA."""

from __future__ import annotations

from typing import NoReturn

from weft._errors import UnsupportedError
from weft.core._devices import device_info as _device_info
from weft.core._devices import gpu as _gpu
from weft.core._memory import clear_cache as clear_cache
from weft.core._memory import get_active_memory as get_active_memory
from weft.core._memory import get_cache_memory as get_cache_memory
from weft.core._memory import get_peak_memory as get_peak_memory
from weft.core._memory import reset_peak_memory as reset_peak_memory
from weft.core._memory import set_cache_limit as set_cache_limit
from weft.core._memory import set_memory_limit as set_memory_limit
from weft.core._memory import set_wired_limit as set_wired_limit

_claimed = False


def is_available() -> bool:
    """False, unless weft.mlx was asked to let programs use their Metal kernels."""
    return _claimed


def is_nax_available() -> bool:
    """Whether Apple's neural accelerators are there, which they never are."""
    return False


def device_info() -> dict[str, str]:
    """What is known of the device that stands for Metal's, if one does."""
    return _device_info(_gpu) if _claimed else {}


def start_capture(path: str) -> NoReturn:
    """There is no Metal debugger to capture for, so this raises."""
    raise UnsupportedError("[metal.start_capture] set WEFT_TRACE=file.json to get a trace")


def stop_capture() -> None:
    """Does nothing, since no capture can have started."""
