"""Named integer settings. They are kept for programs to read, and none of them changes Weft."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextvars import ContextVar

_updated: dict[str, int] = {}
_scoped: ContextVar[Mapping[str, int] | None] = ContextVar("scoped", default=None)


def update(name: str, value: int) -> None:
    """Sets a value for the whole process."""
    _updated[name] = value


def get(name: str, default_value: int) -> int:
    """The value from scoped_update, or else from update, or else from the environment."""
    for settings in (_scoped.get() or {}, _updated):
        if name in settings:
            return settings[name]
    return int(os.environ.get(name, default_value))


class ScopedUpdate:
    """Inside its block, some settings have other values on this thread."""

    def __init__(self, settings: Mapping[str, int]) -> None:
        self._settings = settings

    def __enter__(self) -> ScopedUpdate:
        self._token = _scoped.set({**(_scoped.get() or {}), **self._settings})
        return self

    def __exit__(self, *args: object) -> None:
        _scoped.reset(self._token)


def scoped_update(**configs: int) -> ScopedUpdate:
    """A context in which these settings have these values."""
    return ScopedUpdate(configs)
