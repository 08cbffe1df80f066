"""One row's race: starts the contestants, checks that they agree, and times them in turns."""

import contextlib
import math
import os
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import tensor_files
import torch
from contestant import Contestant, ContestantError
from rows import Row
from tensor_files import Tensors
from workload import Variant

CHECK_STEPS = 3  # momentum takes part from the second
WEFT = "weft"
# By default glibc hands large blocks back to the system, and PyTorch pays page faults in each step.
PEER_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@dataclass(frozen=True)
class Settings:
    program: Path
    device: str
    threads: int
    rounds: int
    turn_seconds: float
    compile_seconds: float

    def environment(self) -> dict[str, str]:
        environment = dict(os.environ, NVIDIA_TF32_OVERRIDE="0", TORCHINDUCTOR_FREEZING="1")
        environment["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # several processes compile at once
        environment.pop("OPENBLAS_CORETYPE", None)  # it can halve OpenBLAS's speed
        for name in ["WEFT_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]:
            environment[name] = str(self.threads)
        return environment


@dataclass
class Entry:
    """One variant of one contestant, and what was measured of it."""

    name: str
    contestant: Contestant
    variant: Variant | None = None  # None is Weft
    description: str = ""
    failure: str = ""
    error: float = 0  # how far its results are from the reference's
    milliseconds: list[float] = field(default_factory=list)  # for a step, in each round

    def median(self) -> float:
        return statistics.median(self.milliseconds)

    def spread(self) -> float:
        """The interquartile range over the median."""
        low, median, high = statistics.quantiles(self.milliseconds, method="inclusive")
        return (high - low) / median

    def time(self, steps: int) -> float:
        return float(self.contestant.ask(f"time {steps} {self.name}")) / steps


def distance(results: Tensors, reference: Tensors, inputs: Tensors) -> float:
    """The largest relative error of any result, in norm, or infinity for a wrong shape or a NaN.

    A result that updates an input is judged by its change, which is far smaller than itself.
    """
    worst = 0.0
    for name, expected in reference.items():
        got = results.get(name)
        if got is None or got.shape != expected.shape:
            return math.inf
        change = expected.double() - (inputs[name].double() if name in inputs else 0)
        error = float((got.double() - expected.double()).norm() / change.norm().clamp(min=1e-30))
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst


def in_float64(row: Row, inputs: Tensors) -> Tensors:
    """The row's results in plain PyTorch, on the same inputs, with no rounding to speak of."""
    wide = {name: x.double() if x.is_floating_point() else x for name, x in inputs.items()}
    workload = row.make_workload(wide, Variant())
    return {"output": workload.run(CHECK_STEPS)} | workload.state()


class Race:
    def __init__(
        self, row: Row, dtype: str, settings: Settings, folder: Path, stack: contextlib.ExitStack
    ) -> None:
        """Starts the processes, which end when `stack` closes."""
        self.row, self.dtype, self.settings, self.folder = row, dtype, settings, folder
        torch.manual_seed(0)
        self.inputs = row.make_inputs(getattr(torch, dtype))
        tensor_files.save(folder / "inputs.safetensors", self.inputs)

        def start(program: list[str], tuning: dict[str, str]) -> Contestant:
            command = [*program, row.name, settings.device, str(folder)]
            return stack.enter_context(Contestant(command, settings.environment() | tuning))

        peer = [sys.executable, str(Path(__file__).with_name("torch_contestant.py"))]
        self.entries = [Entry(WEFT, start([str(settings.program)], {}))]
        # Variants share a process unless they need different compiled code.
        processes: dict[tuple[bool, bool], Contestant] = {}
        for variant in row.variants(settings.device):
            if variant.compiled and not settings.compile_seconds:
                continue
            key = (variant.compiled, variant.compiled and variant.channels_last)
            if key not in processes:
                processes[key] = start(peer, PEER_ENVIRONMENT)
            self.entries.append(Entry(variant.name, processes[key], variant))

    def compilers(self) -> list[list[Entry]]:
        """The entries that must compile, by process."""
        groups: dict[Contestant, list[Entry]] = {}
        for entry in self.entries:
            if entry.variant and entry.variant.compiled:
                groups.setdefault(entry.contestant, []).append(entry)
        return list(groups.values())

    def prepare(self, entries: list[Entry], seconds: float) -> None:
        """Has each entry that has not yet done so take its first steps and write its results."""
        deadline = time.monotonic() + seconds
        for entry in entries:
            if entry.description or entry.failure:
                continue
            try:
                for request in [f"check {CHECK_STEPS} {entry.name}", "describe"]:
                    answer = entry.contestant.ask(request, deadline - time.monotonic())
                entry.description = answer
            except ContestantError as error:
                entry.failure = str(error)

    def running(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.failure]

    def check(self) -> None:
        """Drops each entry whose results are too far from float64's, or not in PyTorch's dtypes."""
        self.prepare(self.entries, 600)
        plain = next(entry for entry in self.entries if entry.variant == Variant())
        if plain.failure:
            for entry in self.running():
                entry.failure = "there is no result to check it against"
            return
        typical = tensor_files.load(self.folder / f"{plain.name}.safetensors")
        reference = in_float64(self.row, self.inputs)
        tolerance = self.row.tolerances[self.dtype]
        for entry in self.running():
            results = tensor_files.load(self.folder / f"{entry.name}.safetensors")
            entry.error = distance(results, reference, self.inputs)
            if entry.error > tolerance:
                entry.failure = f"its results are off by {entry.error:.2g}, past {tolerance:.2g}"
            elif any(results[name].dtype != x.dtype for name, x in typical.items()):
                entry.failure = "its results have another dtype"

    def take_turn(self, entry: Entry, steps: int) -> int:
        """Times `steps` steps, or warms up if that is 0. Returns the steps for the next turn."""
        if steps:
            entry.time(max(steps // 8, 1))  # the others have emptied its caches
            entry.milliseconds.append(1000 * entry.time(steps))
            return steps
        steps = 2
        entry.time(steps)
        while (seconds := entry.time(steps)) * steps < self.settings.turn_seconds / 2:
            steps *= 2
        return max(round(self.settings.turn_seconds / seconds), 1)

    def measure(self) -> None:
        steps: dict[str, int] = {}
        for first in range(1 + self.settings.rounds):
            # Each round starts with another entry, so that none always has the same place.
            for entry in self.running()[first:] + self.running()[:first]:
                try:
                    steps[entry.name] = self.take_turn(entry, steps.get(entry.name, 0))
                except ContestantError as error:
                    entry.failure = str(error)
