"""Makes a case's inputs and its reference results, and judges the contestants' by them."""

import math
from pathlib import Path
from typing import Any

import tensor_files
import torch
from cases import Size
from row import Row
from tensor_files import Tensors
from workload import Variant, Workload

SAMPLE_SIZE = 2**20  # as in main.c


def sample(x: torch.Tensor) -> torch.Tensor:
    """Evenly spaced elements of a large tensor, which spare the time to move it all."""
    if x.numel() > SAMPLE_SIZE:
        x = x.reshape(-1)[:: x.numel() // SAMPLE_SIZE | 1]
    return x.detach().contiguous().to("cpu", copy=True)


def as_tensor(output: Any) -> torch.Tensor:  # noqa: ANN401 (any peer's array)
    if isinstance(output, torch.Tensor):
        return output
    import numpy

    return torch.from_numpy(numpy.array(output))


def results_of(workload: Workload, steps: int) -> Tensors:
    outputs = {f"output{i}": as_tensor(x) for i, x in enumerate(workload.run(steps))}
    return outputs | workload.state()


def widened(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(x).double() if x.is_complex() else x.double()


def distance(results: Tensors, reference: Tensors, inputs: Tensors) -> float:
    """The largest relative error of any result, in norm, or infinity for a wrong size or a NaN.

    A result that updates an input is judged by its change, which is far smaller than itself.
    Shapes may differ in how their axes are split, since a peer's view cannot always merge them.
    """
    worst = 0.0
    for name, expected in reference.items():
        got = results.get(name)
        if got is None or got.numel() != expected.numel():
            return math.inf
        got = got.reshape(expected.shape)
        change = widened(expected) - (widened(inputs[name]) if name in inputs else 0)
        error = float((widened(got) - widened(expected)).norm() / change.norm().clamp(min=1e-30))
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst


class Referee:
    def __init__(self, row: Row, dtype: str, size: Size, device: str, steps: int) -> None:
        """Writes the inputs, and takes the steps in plain PyTorch in the next wider dtype."""
        torch.manual_seed(0)
        with torch.device(device):
            made = row.make_inputs(size, getattr(torch, dtype))
        self.inputs = {name: x.detach().contiguous().to(device) for name, x in made.items()}
        tensor_files.save(Path("inputs.safetensors"), self.inputs)

        wider = torch.float64 if dtype == "float32" else torch.float32
        wide = {
            name: x.to(wider if x.is_floating_point() else x.dtype, copy=True)
            for name, x in self.inputs.items()
        }
        workload = row.make_workload(wide, Variant(), size)
        repeats = len(workload.batches) == 1 and not workload.state()
        results = results_of(workload, 1 if repeats else steps)
        self.reference = {name: sample(x) for name, x in results.items()}
        self.before = {name: sample(x) for name, x in self.inputs.items() if name in results}
        self.counts = {name: x.numel() for name, x in results.items() if name not in self.inputs}

    def traffic(self) -> dict[str, int]:
        """The bytes of the inputs, and of the outputs as eager PyTorch wrote them."""
        typical = tensor_files.load(Path("eager.safetensors"))
        written = sum(count * typical[name].element_size() for name, count in self.counts.items())
        return {"read": sum(x.nbytes for x in self.inputs.values()), "written": written}

    def judge(self, name: str) -> float:
        results = tensor_files.load(Path(f"{name}.safetensors"))
        error = distance(results, self.reference, self.before)
        if error < math.inf and Path("eager.safetensors").exists():
            for key, typical in tensor_files.load(Path("eager.safetensors")).items():
                if typical.is_floating_point() and results[key].dtype != typical.dtype:
                    raise TypeError(f"{key} is {results[key].dtype}, not {typical.dtype}")
        return error
