"""PyTorch as a contestant. contestant.py describes the protocol."""

import dataclasses
import os
import sys
import time
from pathlib import Path

import tensor_files
import torch
from rows import ROWS
from workload import Workload


def captured(workload: Workload) -> Workload:
    """The same work as the replay of a CUDA graph."""
    fixed = tuple(tensor.clone() for tensor in workload.batches[0])
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), workload.mode():
        for _ in range(3):  # libraries choose their kernels and the optimizer makes its state
            workload.step(*fixed)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side), workload.mode():
        output = workload.step(*fixed)
    workload.reset()

    def replay(*batch: torch.Tensor) -> torch.Tensor:
        if len(workload.batches) > 1:
            for destination, source in zip(fixed, batch, strict=True):
                destination.copy_(source)
        graph.replay()
        return output

    return dataclasses.replace(workload, step=replay)


class TorchContestant:
    def __init__(self, row: str, device: str, folder: Path) -> None:
        self.row, self.device, self.folder = ROWS[row], device, folder
        inputs = tensor_files.load(folder / "inputs.safetensors")
        self.inputs = {name: tensor.to(device) for name, tensor in inputs.items()}
        self.variants = {variant.name: variant for variant in self.row.variants(device)}
        self.workloads: dict[str, Workload] = {}

    def run(self, workload: Workload, steps: int) -> torch.Tensor:
        output = workload.run(steps)
        if self.device == "cuda":
            torch.cuda.synchronize()
        return output

    def describe(self) -> str:
        on_gpu = self.device == "cuda"
        where = torch.cuda.get_device_name() if on_gpu else torch.backends.cpu.get_cpu_capability()
        return f"PyTorch {torch.__version__} on {where}"

    def check(self, steps: str, name: str) -> str:
        workload = self.row.make_workload(self.inputs, self.variants[name])
        if self.variants[name].graph:
            workload = captured(workload)
        self.workloads[name] = workload
        results = {"output": self.run(workload, int(steps))} | workload.state()
        tensor_files.save(self.folder / f"{name}.safetensors", results)
        return "ok"

    def time(self, steps: str, name: str) -> str:
        start = time.perf_counter()
        self.run(self.workloads[name], int(steps))
        return repr(time.perf_counter() - start)


def main() -> None:
    # Libraries print, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False

    contestant = TorchContestant(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    for line in sys.stdin:
        request, *arguments = line.split()
        try:
            answer = getattr(contestant, request)(*arguments)
        except Exception as error:  # one variant may fail where the others work
            answer = f"error {type(error).__name__}: " + str(error).strip().partition("\n")[0]
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
