"""Arrays in npy, npz, safetensors and GGUF files, by path or through a file object."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import IO, Any

from weft._native import array
from weft.core._declare import StreamOrDevice, native
from weft.core._devices import cpu
from weft.core._exchange import _own_copy
from weft.core._transforms import eval

__all__ = ["load", "save", "save_gguf", "save_safetensors", "savez", "savez_compressed"]

_File = str | os.PathLike[str] | IO[bytes]
_FORMATS = ("npy", "npz", "safetensors", "gguf")


@native
def _read_file(file: bytes | IO[bytes], format: str) -> tuple[dict[str, array], dict[str, Any]]: ...
@native
def _write_file(
    file: bytes | IO[bytes], format: str, named: object, metadata: object, compress: bool
) -> None: ...


def _target(file: _File, method: str, extension: str = "") -> bytes | IO[bytes]:
    if isinstance(file, str | os.PathLike):
        return os.fsencode(file).removesuffix(extension.encode()) + extension.encode()
    if not hasattr(file, method):
        raise ValueError(f"{file!r} is neither a path nor a binary file that can {method}")
    return file


def load(
    file: _File,
    /,
    format: str | None = None,
    return_metadata: bool = False,
    *,
    stream: StreamOrDevice = None,
) -> Any:
    """The array of an npy file, or a dictionary of those in any other.

    By default the format is the extension. With `return_metadata` it gives (arrays, metadata).
    """
    source = _target(file, "read")
    if format is None:
        name = source if isinstance(source, bytes) else getattr(source, "name", "")
        format = os.fsdecode(name).rpartition(".")[2] if isinstance(name, str | bytes) else ""
    if format not in _FORMATS:
        raise ValueError(f"[load] the format of {file!r} must be one of {', '.join(_FORMATS)}")
    if return_metadata and format in ("npy", "npz"):
        raise ValueError(f"[load] an {format} file has no metadata")
    named, metadata = _read_file(source, format)
    if format in ("npy", "npz") and isinstance(source, bytes):
        # A large file is mapped, and NumPy saves by writing over the old one.
        named = {name: _own_copy(a, cpu) for name, a in named.items()}
        eval(named)
    return named["arr_0"] if format == "npy" else (named, metadata) if return_metadata else named


def _save(
    file: _File,
    format: str,
    named: Mapping[str, array],
    metadata: Mapping[str, Any] | None = None,
    compress: bool = False,
) -> None:
    _write_file(
        _target(file, "write", f".{format}"), format, dict(named), dict(metadata or {}), compress
    )


def save(file: _File, arr: array) -> None:
    """Writes one array as npy. Each saver adds its extension to a path that lacks it."""
    _save(file, "npy", {"arr_0": arr})


def _all_named(args: tuple[array, ...], kwargs: dict[str, array]) -> dict[str, array]:
    numbered = {f"arr_{at}": a for at, a in enumerate(args)}
    if clashes := numbered.keys() & kwargs.keys():
        raise ValueError(f"[savez] {min(clashes)} is also the name of a positional array")
    return kwargs | numbered


def savez(file: _File, *args: array, **kwargs: array) -> None:
    """Writes arrays as npz. Positional ones are called arr_0, arr_1 and so on."""
    _save(file, "npz", _all_named(args, kwargs))


def savez_compressed(file: _File, *args: array, **kwargs: array) -> None:
    """The same, deflated."""
    _save(file, "npz", _all_named(args, kwargs), compress=True)


def save_safetensors(
    file: _File, arrays: Mapping[str, array], metadata: Mapping[str, str] | None = None
) -> None:
    """Writes arrays and text metadata as safetensors."""
    if not all(isinstance(text, str) for text in (metadata or {}).values()):
        raise ValueError("[save_safetensors] metadata must be strings")
    _save(file, "safetensors", arrays, metadata)


def save_gguf(
    file: _File,
    arrays: Mapping[str, array],
    metadata: Mapping[str, array | str | list[str]] | None = None,
) -> None:
    """Writes arrays and metadata as GGUF."""
    _save(file, "gguf", arrays, metadata)
