"""A row on the peers' side: its inputs, its work in PyTorch and elsewhere, and its cases."""

import importlib
import importlib.util
import itertools
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import rows
import torch
from cases import Case, Size
from tensor_files import Tensors
from workload import Variant, Workload

MakeInputs = Callable[[Size, torch.dtype], Tensors]
MakePeer = Callable[[Tensors, Size], Workload]
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 1e-2}
LIKE_EAGER = None  # a tolerance: the errors must be about those of eager PyTorch in the same dtype


@dataclass(frozen=True)
class Row:
    name: str  # as in BENCH_ROW
    make_inputs: MakeInputs  # a name with a dot is a parameter's; torch's default device is set
    make_workload: Callable[[Tensors, Variant, Size], Workload]
    cases: tuple[Case, ...]
    # By dtype, the most error that any result may have; see referee.errors_of.
    tolerances: dict[str, float | None] = field(default_factory=lambda: {**TOLERANCES})
    choices: tuple[str, ...] = ()  # the fields of Variant that matter to this row alone
    # What bounds it: "copy" of its inputs and outputs, "read" of its inputs, "flops", or nothing.
    limit: str = ""
    flops: Callable[..., float] | None = None  # from the size's numbers
    peers: dict[str, MakePeer] = field(default_factory=dict)  # on the CPU, by their modules' names
    compiles: bool = True  # False where torch.compile has nothing to add to one library call
    cold: bool = False  # times the first step of a new process, with empty caches of kernels

    def variants(self, device: str) -> list[Variant]:
        flags = ["compiled"] if self.compiles else []
        flags += ["graph"] if device == "cuda" and not self.cold else []
        flags += self.choices
        settings = itertools.product([False, True], repeat=len(flags))
        return [Variant(**dict(zip(flags, setting, strict=True))) for setting in settings]

    def installed_peers(self, case: Case) -> list[str]:
        if case.device != "cpu" or case.dtype == "bfloat16":  # which NumPy cannot hold
            return []
        return [name for name in self.peers if importlib.util.find_spec(name)]


def normal(shapes: Callable[..., dict[str, Size]]) -> MakeInputs:
    """Normal random inputs. `shapes` gives their names and shapes from the size's numbers."""
    return lambda size, dtype: {
        name: torch.randn(shape).to(dtype) for name, shape in shapes(*size).items()
    }


def array_peer(name: str, function: Callable[..., Any]) -> MakePeer:
    def make(inputs: Tensors, size: Size) -> Workload:
        module = importlib.import_module("mlx.core" if name == "mlx" else name)
        arrays = tuple(tensor.numpy() for tensor in inputs.values())
        if name != "mlx":
            return Workload(lambda *given: function(module, *given), [arrays])

        def evaluated(*given: object) -> object:
            output = function(module, *given)
            module.eval(output)
            return output

        return Workload(evaluated, [tuple(map(module.array, arrays))])

    return make


ONE_ARRAY = normal(lambda *size: {"x": size})


def array_row(
    name: str,
    function: Callable[..., Any],
    *cases: Case,
    make_inputs: MakeInputs = ONE_ARRAY,
    numpy: Callable[..., Any] | None = None,
    scipy: Callable[..., Any] | None = None,
    mlx: Callable[..., Any] | None = None,
    **fields: Any,  # noqa: ANN401 (Row's other fields)
) -> Row:
    """A row that calls `function` on its inputs, in order. A peer's also gets its module first."""

    def make_workload(inputs: Tensors, variant: Variant, size: Size) -> Workload:
        return Workload(variant.compile(function), [tuple(inputs.values())])

    given = {"numpy": numpy, "scipy": scipy, "mlx": mlx}
    peers = {module: array_peer(module, work) for module, work in given.items() if work}
    return Row(name, make_inputs, make_workload, cases, peers=peers, **fields)


def find_rows() -> tuple[dict[str, Row], list[str]]:
    """The rows of every file in rows/, and why any file could not be read."""
    found: dict[str, Row] = {}
    failures = []
    for topic in pkgutil.iter_modules(rows.__path__):
        try:
            module = importlib.import_module(f"rows.{topic.name}")
            found |= {row.name: row for row in getattr(module, "ROWS", [])}
        except Exception as error:  # the other topics can still run
            failures.append(f"rows/{topic.name}.py: {type(error).__name__}: {error}")
    return found, failures
