"""What PyTorch's side of a row provides, and the ways in which PyTorch may run it."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
from tensor_files import Tensors


@dataclass(frozen=True)
class Variant:
    compiled: bool = False  # by torch.compile
    graph: bool = False  # captured by hand as a CUDA graph
    channels_last: bool = False
    fused: bool = False  # the optimizer's fused form, not its foreach form

    @property
    def is_eager(self) -> bool:
        return not (self.compiled or self.graph)

    @property
    def name(self) -> str:
        flags = [flag for flag, on in asdict(self).items() if on]
        return "+".join(["eager", *flags] if self.is_eager else flags)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return torch.compile(function, dynamic=False) if self.compiled else function


@dataclass
class Workload:
    step: Callable[..., Any]  # from one batch to the row's output, or a tuple of them
    batches: list[tuple[Any, ...]]  # steps take these in turn
    mode: Callable[[], contextlib.AbstractContextManager[Any]] = torch.inference_mode
    reset: Callable[[], None] = lambda: None  # undoes all steps, in place
    state: Callable[[], Tensors] = dict  # the inputs that steps have changed, in Weft's layout
    captured_bytes: int = (
        0  # the peak of a graph's step, which takes its memory when it is captured
    )

    def run(self, steps: int) -> tuple[Any, ...]:
        """Takes at least one step, and returns the last one's outputs."""
        step, batches = self.step, self.batches
        with self.mode():
            for index in range(steps):
                output = None  # its memory is free for the next
                output = step(*batches[index % len(batches)])
        return tuple(output) if isinstance(output, tuple | list) else (output,)
