"""The peers, as contestants, and the referee. contestant.py describes the protocol."""

import ctypes
import dataclasses
import gc
import importlib.metadata
import itertools
import json
import os
import sys
import time
from pathlib import Path

import tensor_files
import torch
from referee import Referee, results_of, sample
from row import find_rows
from tensor_files import Tensors
from workload import Workload


def captured(workload: Workload) -> Workload:
    """The same work as the replay of a CUDA graph."""
    fixed = tuple(x.detach().clone().requires_grad_(x.requires_grad) for x in workload.batches[0])
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), workload.mode():
        for _ in range(3):  # libraries choose their kernels and the optimizer makes its state
            workload.step(*fixed)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side), workload.mode():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        output = workload.step(*fixed)
    peak = torch.cuda.max_memory_allocated() - before
    workload.reset()

    def replay(*batch: torch.Tensor) -> object:
        if len(workload.batches) > 1:
            for destination, source in zip(fixed, batch, strict=True):
                destination.copy_(source)
        graph.replay()
        return output

    return dataclasses.replace(workload, step=replay, captured_bytes=peak)


def gpu_limit(kind: str, amount: int, dtype: torch.dtype) -> tuple[Workload, float]:
    """Work at the card's limit, and how many of its steps make up `amount` bytes or operations."""
    if kind == "flops":
        side = 4096
        a, b, product = torch.randn(3, side, side, device="cuda").to(dtype).unbind()
        return Workload(lambda: torch.matmul(a, b, out=product), [()]), amount / (2 * side**3)
    source = torch.rand(max(amount // 4, 1), device="cuda")
    if kind == "read":
        return Workload(source.sum, [()]), 1
    destination = torch.empty_like(source)
    return Workload(lambda: destination.copy_(source), [()]), 1


class PythonContestant:
    """Each public method answers the request of its name."""

    def __init__(self, device: str) -> None:
        self.device, self.on_gpu = device, device == "cuda"
        self.rows, self.unreadable = find_rows()
        self.inputs: Tensors = {}
        self.workloads: dict[str, Workload] = {}
        self.referee: Referee | None = None
        self.limit_steps = 1.0
        self.memory_at_trim = 0

    def _wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def _begin(self, row: str, dtype: str, size: tuple[str, ...]) -> None:
        self.inputs, self.workloads, self.referee = {}, {}, None
        if "torch._dynamo" in sys.modules:
            torch.compiler.reset()
        self.trim()
        self.row, self.dtype, self.size = self.rows[row], dtype, tuple(map(int, size))

    def _workload(self, name: str) -> Workload:
        if name in self.workloads:
            return self.workloads[name]
        if name in self.row.peers:
            workload = self.row.peers[name](self.inputs, self.size)
        else:
            variant = next(v for v in self.row.variants(self.device) if v.name == name)
            if variant.compiled:  # each variant compiles the same function anew
                importlib.import_module("torch._dynamo").config.recompile_limit = 64
            workload = self.row.make_workload(self.inputs, variant, self.size)
            workload = captured(workload) if variant.graph else workload
        self.workloads[name] = workload
        return workload

    def cases(self) -> str:
        listed = [
            dataclasses.asdict(case)
            | {"row": row.name, "limit": row.limit, "cold": row.cold}
            | {"peers": row.installed_peers(case)}
            | {"flops": row.flops(*case.size) if row.flops else None}
            | {"variants": [variant.name for variant in row.variants(self.device)]}
            for row in self.rows.values()
            for main in row.cases
            for case in main.with_neighbours()
            if case.device == self.device
        ]
        return json.dumps({"cases": listed, "unreadable": self.unreadable})

    def make(self, steps: str, row: str, dtype: str, *size: str) -> str:
        self._begin(row, dtype, size)
        self.referee = Referee(self.row, dtype, self.size, self.device, int(steps))
        self.inputs = self.referee.inputs
        return "ok"

    def judge(self, name: str) -> str:
        assert self.referee, "the referee has ended"
        return repr(self.referee.judge(name))

    def traffic(self) -> str:
        assert self.referee, "the referee has ended"
        return json.dumps(self.referee.traffic())

    def load(self, row: str, dtype: str, *size: str) -> str:
        self._begin(row, dtype, size)
        inputs = tensor_files.load(Path("inputs.safetensors"))
        self.inputs = {name: tensor.to(self.device) for name, tensor in inputs.items()}
        return "ok"

    def describe(self, name: str) -> str:
        if name in self.row.peers:
            return f"{name} {importlib.metadata.version(name)}"
        cpu = torch.backends.cpu.get_cpu_capability()
        return (
            f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if self.on_gpu else cpu}"
        )

    def check(self, steps: str, name: str) -> str:
        results = results_of(self._workload(name), int(steps))
        tensor_files.save(Path(f"{name}.safetensors"), {k: sample(x) for k, x in results.items()})
        return "ok"

    def limit(self, kind: str, amount: str) -> str:
        limit = gpu_limit(kind, int(amount), getattr(torch, self.dtype))
        self.workloads["limit"], self.limit_steps = limit
        self.workloads["limit"].run(1)  # libraries load their kernels
        self._wait()
        return "ok"

    def time(self, steps: str, name: str) -> str:
        wanted = int(steps) * (self.limit_steps if name == "limit" else 1)
        taken = max(round(wanted), 1)
        self._wait()
        start = time.perf_counter()
        self._workload(name).run(taken)
        self._wait()
        return repr((time.perf_counter() - start) * wanted / taken)

    def trim(self) -> str:
        gc.collect()
        if self.on_gpu:
            torch.rand(1, device="cuda")  # this fails if a broken capture has spoiled the process
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            self.memory_at_trim = torch.cuda.memory_allocated()
        elif hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
            if "mlx.core" in sys.modules:
                sys.modules["mlx.core"].clear_cache()
            libc.malloc_trim(0)
        return "ok"

    def captured(self, name: str) -> str:
        return str(self._workload(name).captured_bytes)

    def peak(self) -> str:
        return str(torch.cuda.max_memory_allocated() - self.memory_at_trim)

    def tally(self, steps: str, name: str) -> str:
        with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
            self._workload(name).run(int(steps))
        changes = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
        changes.sort(key=lambda event: event.start_ns())
        return str(max(itertools.accumulate((event.nbytes() for event in changes), initial=0)))


def main() -> None:
    # Libraries print, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False

    contestant = PythonContestant(sys.argv[1])
    gc.freeze()  # so that a collection does not walk all of PyTorch
    for line in sys.stdin:
        request, *arguments = line.split()
        try:
            answer = getattr(contestant, request)(*arguments)
        except Exception as error:  # one variant may fail where the others work
            answer = f"error {type(error).__name__}: " + str(error).strip().partition("\n")[0]
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
