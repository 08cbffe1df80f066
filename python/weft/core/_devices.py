"""MLX's devices and streams, and Weft's that they run on.

The GPU is the device that Weft picks. Where that is the CPU, work for the GPU runs there too.
"""

from __future__ import annotations

import enum
import functools
import os
import threading
from collections.abc import Sequence
from typing import Any

from weft.core._declare import StreamOrDevice, native

__all__ = [
    "Device", "DeviceType", "Stream", "StreamContext", "ThreadLocalStream", "clear_streams", "cpu",
    "default_device", "default_stream", "device_count", "device_info", "gpu", "is_available",
    "new_stream", "new_thread_local_stream", "set_default_device", "set_default_stream", "stream",
    "synchronize",
]  # fmt: skip

# A device is (kind, index) to the extension, and a stream is (kind, index, id).
_Place = tuple[int, ...]
_CPU, CUDA, _VULKAN = 1, 2, 3


@native
def _current_stream() -> _Place: ...
@native
def _own_stream(device: Sequence[int]) -> _Place: ...
@native
def _make_stream(device: Sequence[int]) -> _Place: ...
@native
def _use_stream(place: Sequence[int]) -> None: ...
@native
def _wait_for_stream(place: Sequence[int]) -> None: ...
@native
def _announce_default_device() -> None: ...
@native
def _count_devices(kind: int) -> int: ...
@native
def _describe_device(device: Sequence[int]) -> str: ...


@functools.cache
def best_place() -> _Place:
    """The device that Weft picks. Whatever changes a default asks for this first."""
    return _current_stream()[:2]


class DeviceType(enum.Enum):
    """The CPU or the GPU. It stands for the first device of its type."""

    cpu = 0
    gpu = 1

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Device) and other == self)

    def __hash__(self) -> int:
        return hash((self.value, 0))

    def __repr__(self) -> str:
        return str(self)

    def _place(self) -> _Place:
        return default_stream(self)._place()


cpu, gpu = DeviceType.cpu, DeviceType.gpu


class Device:
    """One of the devices that ops can run on."""

    def __init__(self, type: DeviceType, index: int = 0) -> None:
        if not isinstance(type, DeviceType) or not isinstance(index, int):
            raise TypeError(f"Device() needs a DeviceType and an int, not {type!r} and {index!r}")
        self._type, self._index = type, index

    @property
    def type(self) -> DeviceType:
        """Whether it is the CPU or a GPU."""
        return self._type

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DeviceType):
            return self._type is other and self._index == 0
        return isinstance(other, Device) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._type.value, self._index))

    def __repr__(self) -> str:
        return f"Device({self._type.name}, {self._index})"

    def _place(self) -> _Place:
        return default_stream(self)._place()

    def _runs_on(self) -> _Place:
        kind, first = best_place()
        if self._type is cpu or kind == _CPU:
            return _CPU, 0
        # The device that Weft picks and the first of its kind change places.
        return kind, {first: 0, 0: first}.get(self._index, self._index)


def _as_device(device: Device | DeviceType) -> Device:
    if not isinstance(device, Device | DeviceType):
        raise TypeError(f"{device!r} is not a device")
    return device if isinstance(device, Device) else Device(device)


class Stream:
    """A queue of work on a device. Any thread may use any stream."""

    def __init__(self, device: Device, place: _Place) -> None:
        self._device, self._at = device, place

    @property
    def device(self) -> Device:
        """Where its work runs."""
        return self._device

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._at)

    def __repr__(self) -> str:
        return f"Stream({self._device}, {self._at[2] - 1})"

    def _place(self) -> _Place:
        return self._at


class ThreadLocalStream:
    """Stands for another stream on each thread."""

    def __init__(self, device: Device) -> None:
        self._first = new_stream(device)
        self._streams = threading.local()
        self._streams.own = self._first

    @property
    def device(self) -> Device:
        """Where its work runs."""
        return self._first.device

    def __repr__(self) -> str:
        return f"ThreadLocal{self._first}"

    def _own(self) -> Stream:
        if not hasattr(self._streams, "own"):
            self._streams.own = new_stream(self.device)
        own: Stream = self._streams.own
        return own

    def _place(self) -> _Place:
        return self._own()._place()


class _ThreadDefaults(threading.local):
    def __init__(self) -> None:
        self.streams: dict[Device, Stream] = {}
        self.device: Device | None = None  # inside a StreamContext


_thread = _ThreadDefaults()
_default_device: Device | None = None


def default_device() -> Device:
    """The device that ops run on unless they are given a stream."""
    return _thread.device or _default_device or Device(cpu if best_place()[0] == _CPU else gpu)


def follow_default_device() -> None:
    """Sends this thread's ops to its default stream on the default device."""
    _use_stream(default_device()._place())


def set_default_device(device: Device | DeviceType) -> None:
    """Sets the default device of all threads or, inside a stream context, of that context."""
    global _default_device
    device = default_stream(device).device
    if _thread.device:
        _thread.device = device
    else:
        _default_device = device
    _announce_default_device()


def default_stream(device: Device | DeviceType) -> Stream:
    """This thread's default stream on a device."""
    device = _as_device(device)
    if device not in _thread.streams:
        _thread.streams[device] = Stream(device, _own_stream(device._runs_on()))
    return _thread.streams[device]


def _as_stream(stream: StreamOrDevice) -> Stream:
    if isinstance(stream, ThreadLocalStream):
        return stream._own()
    return stream if isinstance(stream, Stream) else default_stream(stream or default_device())


def set_default_stream(stream: Stream) -> None:
    """Makes a stream this thread's default on its device. The default device stays."""
    if not isinstance(stream, Stream | ThreadLocalStream):
        raise TypeError(f"{stream!r} is not a stream")
    _thread.streams[stream.device] = _as_stream(stream)
    follow_default_device()


def new_stream(device: Device | DeviceType) -> Stream:
    """A new stream on a device."""
    device = _as_device(device)
    return Stream(device, _make_stream(device._runs_on()))


def new_thread_local_stream(device: Device | DeviceType) -> ThreadLocalStream:
    """A new stream on a device for each thread that uses the result."""
    return ThreadLocalStream(_as_device(device))


def clear_streams() -> None:
    """Waits for this thread's default streams, and goes back to its first ones."""
    for own in _thread.streams.values():
        synchronize(own)
    _thread.streams.clear()
    follow_default_device()


def synchronize(stream: StreamOrDevice = None) -> None:
    """Waits for all the work that was started on a stream."""
    _wait_for_stream(_as_stream(stream)._place())


class StreamContext:
    """Inside its block, a stream and its device are this thread's defaults."""

    def __init__(self, s: Stream | ThreadLocalStream | Device | DeviceType) -> None:
        if not isinstance(s, Stream | ThreadLocalStream | Device | DeviceType):
            raise TypeError(f"{s!r} is neither a stream nor a device")
        self._stream = s
        self._earlier: list[tuple[Device | None, Stream]] = []

    def __enter__(self) -> None:
        chosen = _as_stream(self._stream)
        self._earlier.append((_thread.device, default_stream(chosen.device)))
        _thread.device = chosen.device
        set_default_stream(chosen)

    def __exit__(
        self, exc_type: object = None, exc_value: object = None, traceback: object = None
    ) -> None:
        _thread.device, earlier = self._earlier.pop()
        set_default_stream(earlier)


def stream(s: Stream | ThreadLocalStream | Device | DeviceType) -> StreamContext:
    """A context in which ops run on a stream or on a device."""
    return StreamContext(s)


def device_count(device_type: DeviceType) -> int:
    """How many devices of a type there are."""
    kind = best_place()[0]
    return 1 if Device(device_type).type is cpu else 0 if kind == _CPU else _count_devices(kind)


def is_available(device: Device | DeviceType) -> bool:
    """Whether a device is really there."""
    device = _as_device(device)
    return 0 <= device._index < device_count(device.type)


def device_info(d: Device | DeviceType | None = None) -> dict[str, Any]:
    """The name and the architecture of a device; by default, of the default one."""
    place = _as_device(d or default_device())._runs_on()
    architecture = {CUDA: "cuda", _VULKAN: "vulkan"}.get(place[0], os.uname().machine)
    return {"architecture": architecture, "device_name": _describe_device(place)}
