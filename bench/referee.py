"""Makes a case's inputs and its reference results, and judges the contestants' by them."""

import math
import statistics
from pathlib import Path
from typing import Any

import tensor_files
import torch
from cases import Size
from row import TOLERANCES, Row
from tensor_files import Tensors
from workload import Variant, Workload

SAMPLE_SIZE = 2**20  # as in main.c
# How many times eager PyTorch's error is still like it. One small result's varies by chance.
FACTOR_FOR_EACH, FACTOR_FOR_MEAN = 2.5, 1.3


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


def errors_of(results: Tensors, reference: Tensors, inputs: Tensors) -> dict[str, float]:
    """Each result's relative error, in norm, or infinity for a wrong size or a NaN.

    A result that updates an input is judged by its change, which is far smaller than itself.
    Shapes may differ in how their axes are split, since a peer's view cannot always merge them.
    """
    errors = dict.fromkeys(reference, math.inf)
    for name, expected in reference.items():
        got = results.get(name)
        if got is None or got.numel() != expected.numel():
            continue
        got = got.reshape(expected.shape)
        change = widened(expected) - (widened(inputs[name]) if name in inputs else 0)
        error = float((widened(got) - widened(expected)).norm() / change.norm().clamp(min=1e-30))
        errors[name] = math.inf if math.isnan(error) else error
    return errors


class WrongResultError(Exception):
    pass


def hold(title: str, error: float, most: float) -> None:
    if error > most or math.isinf(error):
        raise WrongResultError(f"{title} is off by {error:.2g}, past {most:.2g}")


def hold_like_eager(errors: dict[str, float], eager: dict[str, float], rounding: float) -> None:
    """An error of at most `rounding` always passes."""
    mean, eager_mean = statistics.fmean(errors.values()), statistics.fmean(eager.values())
    # A short vector's error comes from a few signs that Adam flips, so eager's may be low by luck:
    # held to that alone, compiled PyTorch fails.
    for name, error in errors.items():
        hold(name, error, max(FACTOR_FOR_EACH * max(eager[name], eager_mean), rounding))
    hold("the mean result", mean, max(FACTOR_FOR_MEAN * eager_mean, rounding))


class Referee:
    def __init__(self, row: Row, dtype: str, size: Size, device: str, steps: int) -> None:
        """Writes the inputs, and takes the steps in plain PyTorch in the next wider dtype."""
        self.dtype, self.tolerance = dtype, row.tolerances[dtype]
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
        """The largest error of an entry's results. Raises if they are wrong."""
        results = tensor_files.load(Path(f"{name}.safetensors"))
        errors = errors_of(results, self.reference, self.before)
        eager_file = Path("eager.safetensors")
        eager = tensor_files.load(eager_file) if eager_file.exists() else {}
        if self.tolerance is not None:
            for key, error in errors.items():
                hold(key, error, self.tolerance)
        elif eager:
            eager_errors = errors_of(eager, self.reference, self.before)
            hold_like_eager(errors, eager_errors, TOLERANCES[self.dtype])
        else:
            raise WrongResultError("eager PyTorch gave no results to compare them with")
        for key, typical in eager.items():
            if typical.is_floating_point() and results[key].dtype != typical.dtype:
                raise WrongResultError(f"{key} is {results[key].dtype}, not {typical.dtype}")
        return max(errors.values())
