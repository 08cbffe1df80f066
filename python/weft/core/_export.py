"""Functions in files of Weft's format, and pictures of graphs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from weft._errors import UnsupportedError
from weft._native import array
from weft.core._compile import _call_compiled, _new_traces
from weft.core._declare import native
from weft.core._trees import arrays_in, only_arrays

__all__ = ["FunctionExporter", "export_function", "export_to_dot", "exporter", "import_function"]

_Path = str | os.PathLike[str]
_Names = tuple[str, ...]


@native
def _add_signature(
    traces: object,
    function: Callable[[list[array]], list[array] | None],
    inputs: Sequence[array],
    names: _Names,
    output_count: int,
    shapeless: bool,
) -> None: ...
@native
def _save_traces(path: bytes, traces: object, metadata: str | None) -> None: ...
@native
def _load_traces(path: bytes) -> object: ...
@native
def _metadata_of(traces: object) -> str: ...
@native
def _call_loaded(traces: object, inputs: Sequence[array], names: _Names) -> list[array]: ...
@native
def _format_graph(outputs: Sequence[array], named: dict[str, array]) -> str: ...


def _inputs_of(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[array], _Names]:
    """The arrays of a call and their names. It may give them as a tuple, a dictionary, or both."""
    if args and isinstance(args[-1], dict) and not kwargs:
        args, kwargs = args[:-1], args[-1]
    if len(args) == 1 and isinstance(args[0], tuple | list):
        args = args[0]
    inputs = [*args, *(kwargs[name] for name in sorted(kwargs))]
    if not all(isinstance(a, array) for a in inputs):
        raise ValueError("the arguments of an exported function must be arrays")
    return inputs, ("",) * len(args) + tuple(sorted(kwargs))


class FunctionExporter:
    """Each call traces a function on its arguments, and adds that signature to a file."""

    def __init__(
        self, file: _Path, fun: Callable[..., Any], shapeless: bool, metadata: str | None
    ) -> None:
        self._path, self._fun, self._shapeless, self._metadata = (
            os.fsencode(file),
            fun,
            shapeless,
            metadata,
        )
        self._traces: object = _new_traces()

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        if self._traces is None:
            raise RuntimeError("the exporter is closed")
        inputs, names = _inputs_of(args, kwargs)
        positional = names.count("")

        def flat(stand_ins: list[array]) -> list[array]:
            named = dict(zip(names[positional:], stand_ins[positional:], strict=True))
            result = self._fun(*stand_ins[:positional], **named)
            return only_arrays(result, "[export] the results hold only arrays")[0]

        def probe(stand_ins: list[array]) -> list[array] | None:
            # It is tried at other lengths, and failing at some is no fault of its own.
            try:
                return flat(stand_ins)
            except Exception:
                return None

        count = len(_call_compiled(_new_traces(), flat, inputs))
        _add_signature(
            self._traces, probe if self._shapeless else flat, inputs, names, count, self._shapeless
        )
        _save_traces(self._path, self._traces, self._metadata)

    def close(self) -> None:
        """Refuses further calls. The file is whole after each."""
        self._traces = None

    def __enter__(self) -> FunctionExporter:
        return self

    def __exit__(
        self, exc_type: object = None, exc_value: object = None, traceback: object = None
    ) -> None:
        self.close()


def exporter(
    file: _Path, fun: Callable[..., Any], *, shapeless: bool = False, metadata: str | None = None
) -> FunctionExporter:
    """A context in which several signatures of a function go to one file."""
    return FunctionExporter(file, fun, shapeless, metadata)


def export_function(
    file_or_callback: _Path,
    fun: Callable[..., Any],
    *args: Any,
    shapeless: bool = False,
    metadata: str | None = None,
    **kwargs: array,
) -> None:
    """Saves a function for arguments like these. If `shapeless`, their lengths may vary."""
    if callable(file_or_callback):
        raise UnsupportedError(
            "[export_function] a callback would need MLX's primitives; give a path"
        )
    FunctionExporter(file_or_callback, fun, shapeless, metadata)(*args, **kwargs)


def import_function(file: _Path, return_metadata: bool = False) -> Any:
    """A saved function, which gives a list of arrays; or that and the file's metadata."""
    traces = _load_traces(os.fsencode(file))

    def imported(*args: Any, **kwargs: array) -> list[array]:
        return _call_loaded(traces, *_inputs_of(args, kwargs))

    return (imported, _metadata_of(traces)) if return_metadata else imported


def export_to_dot(file: _Path | IO[str], *args: object, **kwargs: array) -> None:
    """Writes the graph behind some trees in Graphviz's language. Keywords label their arrays."""
    text = _format_graph(arrays_in((args, kwargs)), kwargs)
    if isinstance(file, str | os.PathLike):
        Path(file).write_text(text, encoding="utf-8")
    else:
        file.write(text)
