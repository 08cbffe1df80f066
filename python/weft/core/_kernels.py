"""Kernels of your own, in Metal Shading Language and in CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from weft._dtypes import Dtype
from weft._errors import UnsupportedError
from weft._native import array
from weft.core._create import zeros
from weft.core._declare import Operand, StreamOrDevice, native

_Template = Sequence[tuple[str, bool | int | Dtype]]


@native
def _new_kernel(
    language: str,
    name: str,
    input_names: tuple[str, ...],
    output_names: tuple[str, ...],
    source: str,
    header: str,
    strided: bool,
    atomic_outputs: bool = False,
    shared_memory: int = 0,
) -> object: ...
@native
def _launch(
    kernel: object,
    inputs: Sequence[array],
    models: Sequence[array],
    grid: Sequence[int],
    threadgroup: Sequence[int],
    template: _Template,
    init_value: float | None,
    verbose: bool,
    stream: StreamOrDevice,
) -> list[array]: ...


class _Kernel:
    def __init__(self, compiled: object) -> None:
        self._compiled = compiled

    def __call__(
        self,
        *,
        inputs: Sequence[Operand],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[Dtype],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: _Template | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: StreamOrDevice = None,
    ) -> list[array]:
        """Launches so many threads, in groups. `init_value` fills the outputs first."""
        if len(output_shapes) != len(output_dtypes):
            raise ValueError(
                f"there are {len(output_shapes)} output shapes, but {len(output_dtypes)} dtypes"
            )
        given = [a if isinstance(a, array) else array(a) for a in inputs]
        models = list(map(zeros, output_shapes, output_dtypes))
        arguments = tuple((name, value) for name, value in template or ())
        return _launch(
            self._compiled, given, models, grid, threadgroup, arguments, init_value, verbose, stream
        )

    def __deepcopy__(self, memo: object) -> _Kernel:
        return self


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: object = None,
) -> _Kernel:
    """A kernel from the body of a Metal function. It runs on the CPU and on CUDA.

    `compile_options` are for Apple's compiler, and have no effect.
    """
    return _Kernel(
        _new_kernel(
            "metal",
            name,
            tuple(input_names),
            tuple(output_names),
            source,
            header,
            not ensure_row_contiguous,
            atomic_outputs=atomic_outputs,
        )
    )


def cuda_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    shared_memory: int = 0,
) -> _Kernel:
    """A kernel from the body of a CUDA function, which needs a CUDA device."""
    return _Kernel(
        _new_kernel(
            "cuda",
            name,
            tuple(input_names),
            tuple(output_names),
            source,
            header,
            not ensure_row_contiguous,
            shared_memory=shared_memory,
        )
    )


def precompiled_cuda_kernel(
    *,
    name: str,
    compiled_source: bytes,
    inputs: Sequence[Operand],
    output_shapes: Sequence[Sequence[int]],
    output_dtypes: Sequence[Dtype],
    scalars: Sequence[object],
    grid: Sequence[int],
    threadgroup: Sequence[int],
    shared_memory: int = 0,
    init_value: float | None = None,
    ensure_row_contiguous: bool = False,
    stream: StreamOrDevice = None,
) -> NoReturn:
    """Weft loads no PTX or cubin, so this raises."""
    raise UnsupportedError(
        f"[precompiled_cuda_kernel] give the source of {name} to cuda_kernel instead"
    )
