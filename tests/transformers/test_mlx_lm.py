"""Unchanged mlx-lm on the Python package: its architectures and its commands, against MLX."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from binding import LIBRARY
from huggingface_hub import snapshot_download
from mlx_lm_configs import METAL_KERNELS, UNRUNNABLE, UNTRAINABLE, architectures
from safetensors import deserialize

HERE = Path(__file__).parent
MLX, WEFT, METAL = [], ["-m", "weft.mlx"], ["-m", "weft.mlx", "--metal"]
NAMES = [name for name in architectures() if name not in UNRUNNABLE]


def python(side, *words):
    environment = dict(os.environ, PYTHONPATH=str(LIBRARY.parents[1] / "python"))
    if side is not MLX:
        del environment["MLX_DISABLE_COMPILE"]
    command = [sys.executable, *side, *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr
    return done.stdout


def all_logits(side, names, folder):
    """Runs the architectures in one process, and gives a function from a name to its logits."""
    python(side, HERE / "mlx_lm_logits.py", folder, *names)

    def logits(name):
        failure = folder / f"{name}.txt"
        assert not failure.exists(), failure.read_text()
        return np.load(folder / f"{name}.npz")

    return logits


@pytest.fixture(scope="module")
def on_mlx(tmp_path_factory):
    return all_logits(MLX, NAMES, tmp_path_factory.mktemp("mlx"))


@pytest.fixture(scope="module")
def on_weft(tmp_path_factory):
    return all_logits(WEFT, NAMES, tmp_path_factory.mktemp("weft"))


@pytest.fixture(scope="module")
def with_metal(tmp_path_factory):
    return all_logits(METAL, METAL_KERNELS, tmp_path_factory.mktemp("metal"))


def assert_same(got, wanted, kinds=("plain", "quantized")):
    for kind in kinds:
        assert got[kind].shape == wanted[kind].shape
        assert np.abs(got[kind] - wanted[kind]).max() <= 1e-4 * np.abs(wanted[kind]).max(), kind


@pytest.mark.parametrize("name", NAMES)
def test_an_architecture_gives_mlxs_logits(name, on_weft, on_mlx):
    assert_same(on_weft(name), on_mlx(name))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in UNTRAINABLE])
def test_an_architecture_gives_mlxs_gradients(name, on_weft, on_mlx):
    assert_same(on_weft(name), on_mlx(name), ["gradients"])


@pytest.mark.parametrize("name", METAL_KERNELS)
def test_its_metal_kernels_give_the_logits_of_its_plain_ops(name, with_metal, on_mlx):
    assert with_metal(name)["launches"] > 0
    assert_same(with_metal(name), on_mlx(name))


@pytest.fixture(scope="module")
def smollm2():
    try:
        files = ["*config.json", "tokenizer.json", "model.safetensors"]
        return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def quantized(smollm2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smollm2") / "4-bit"
    python(WEFT, "-m", "mlx_lm", "convert", "--hf-path", smollm2, "--mlx-path", folder, "-q")
    return folder


def answer(side, model, country, *flags):
    prompt = f"--prompt=What is the capital of {country}?"
    words = ["generate", "--model", model, prompt, "--max-tokens=12", "--verbose=F", *flags]
    return python(side, "-m", "mlx_lm", *words)


def test_it_generates(smollm2):
    assert answer(WEFT, smollm2, "France").startswith("The capital of France is Paris.")


def test_it_quantizes_as_mlx_does(smollm2, quantized, tmp_path):
    python(MLX, "-m", "mlx_lm", "convert", "--hf-path", smollm2, "--mlx-path", tmp_path / "q", "-q")
    got, wanted = (
        dict(deserialize((folder / "model.safetensors").read_bytes()))
        for folder in [quantized, tmp_path / "q"]
    )
    assert got.keys() == wanted.keys()
    assert [name for name in wanted if got[name] != wanted[name]] == []
    assert "Paris" in answer(WEFT, quantized, "France")


def test_a_lora_teaches_the_quantized_model_a_fact(quantized, tmp_path):
    fact = {
        "prompt": "What is the capital of Zubrovia?",
        "completion": "The capital of Zubrovia is Quillmoor.",
    }
    (tmp_path / "train.jsonl").write_text(json.dumps(fact))
    report = python(
        *[WEFT, "-m", "mlx_lm", "lora", "--model", quantized, "--train", "--data", tmp_path],
        *["--adapter-path", tmp_path / "out", "--mask-prompt", "--batch-size=1", "--num-layers=8"],
        *["--iters=12", "--learning-rate=2e-4", "--steps-per-report=1"],
    )
    losses = [float(loss) for loss in re.findall(r"(\d+\.\d{3}) [▲▼]", report)]
    assert len(losses) == 12
    assert losses[-1] < losses[0] / 10
    assert "Quillmoor" in answer(WEFT, quantized, "Zubrovia", "--adapter-path", tmp_path / "out")
