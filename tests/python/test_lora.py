"""`weft lora` on a tiny model: its reports, its settings, and going on after a kill."""

import json
import math
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import WEFT, weft
from safetensors.numpy import load_file, save_file

WIDTH = 32


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "vocab_size": WIDTH}
    config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 2} | sizes
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"] + [
        f"mlp.{x}_proj" for x in ["gate", "up", "down"]
    ]
    matrices = ["embed_tokens", "lm_head", *[f"layers.0.{name}" for name in matrices]]
    norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
    weights = {name: random.normal(0, 0.2, (WIDTH, WIDTH)) for name in matrices}
    weights |= {name: np.ones(WIDTH) for name in norms}
    save_file({f"{name}.weight": np.float32(a) for name, a in weights.items()}, "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(config))
    for part in ["train", "valid", "test"]:
        rows = [[(start + i) % WIDTH for i in range(random.integers(3, 40))] for start in range(11)]
        (tmp_path / f"{part}.jsonl").write_text(
            "\n".join(json.dumps({"input_ids": row}) for row in rows)
        )
    return ["lora", "--model", ".", "--data", ".", "--json", "--learning-rate", "0.002"]


def reports(*words):
    return [json.loads(line) for line in weft(*words).splitlines()]


def test_it_validates_trains_and_tests(command, tmp_path):
    got = reports(
        *command, "--train", "--test", "--iters=25", "--steps-per-eval=20", "--save-every=20"
    )
    assert [line["iteration"] for line in got if "train_loss" in line] == [10, 20, 25]
    validations = {line["iteration"]: line["val_loss"] for line in got if "val_loss" in line}
    assert list(validations) == [0, 20, 25] and validations[25] < validations[0] / 2
    assert got[-1]["test_perplexity"] == pytest.approx(math.exp(got[-1]["test_loss"]))
    assert (tmp_path / "adapters" / "0000020_adapters.safetensors").exists()
    assert reports(*command, "--test") == got[-1:]
    assert reports(*command, "--test", "--adapter-path=")[0]["test_loss"] > 3


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_ends_with_the_same_bits(command, stop, tmp_path):
    run = [
        *command,
        "--train",
        "--device=cpu",
        "--iters=150",
        "--save-every=7",
        "--dropout=0.1",
        "--resume",
    ]
    run += ["--grad-accumulation-steps=3", "--lr-schedule=cosine_decay", "--steps-per-report=1"]
    weft(*run, "--adapter-path=whole")
    for lines in [1, 8, 13, 21]:
        with subprocess.Popen([WEFT, *run], stdout=subprocess.PIPE) as process:
            for _ in range(lines):
                process.stdout.readline()
            process.send_signal(stop)
            process.communicate()
    weft(*run)
    whole, broken = (tmp_path / name / "adapters.safetensors" for name in ["whole", "adapters"])
    assert whole.read_bytes() == broken.read_bytes()
    assert "differ in their examples" in weft(*run, "--max-seq-length=9", status=1)


def launched(ranks, *words):
    launch = Path(__file__).parents[1] / "distributed" / "launch.sh"
    done = subprocess.run([launch, str(ranks), WEFT, *words], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


# Of 11 examples, the last batch has 3, which leaves one of four ranks without any. The first run
# stops between two updates.
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs openmpi-bin")
@pytest.mark.parametrize("ranks", [pytest.param(2, marks=pytest.mark.slow), 4])
def test_several_processes_learn_what_one_does(command, ranks, tmp_path):
    run = [*command, "--train", "--device=cpu", "--resume", "--grad-accumulation-steps=2"]
    run += ["--optimizer=sgd", "--steps-per-report=1"]
    alone = reports(*run, "--iters=5", "--adapter-path=alone")
    alone += reports(*run, "--iters=12", "--adapter-path=alone")
    together = launched(ranks, *run, "--iters=5") + launched(ranks, *run, "--iters=12")
    for key in ["iteration", "train_loss", "val_loss", "trained_tokens"]:
        wanted = [line.get(key, 0) for line in alone]
        assert [line.get(key, 0) for line in together] == pytest.approx(wanted, rel=1e-5)
    one, many = (load_file(tmp_path / x / "adapters.safetensors") for x in ["alone", "adapters"])
    for name, weight in one.items():
        np.testing.assert_allclose(many[name], weight, atol=1e-6)


def test_a_file_of_settings_means_its_flags(command, tmp_path):
    (tmp_path / "settings.yaml").write_text(
        "train: true  # a comment\niters: 99\nresume_adapter_file: null\noptimizer: adamw\n"
        "optimizer_config:\n  adamw: {betas: [0.5, 0.9]}\n  sgd: {nesterov: true}\n"
        "lora_parameters:\n  keys:\n  - self_attn.q_proj\n  - 'mlp.up_proj'\n"
        "  rank: 2\n  scale: 3.0\n"
        "lr_schedule: {name: linear_schedule, warmup: 2, arguments: [1e-2, 2e-3, 4]}\n"
    )
    got = reports(
        *command, "-c", "settings.yaml", "--iters=8", "--steps-per-report=1", "--val-batches=0"
    )
    assert [line["learning_rate"] * 1e3 for line in got] == pytest.approx([0, 5, 10, 8, 6, 4, 2, 2])
    saved = json.loads((tmp_path / "adapters" / "adapter_config.json").read_text())[
        "lora_parameters"
    ]
    keys = ["model.layers.0.self_attn.q_proj", "model.layers.0.mlp.up_proj"]
    assert saved == {"rank": 2, "scale": 3.0, "dropout": 0.0, "keys": keys}


@pytest.mark.parametrize("name", ["adamw", "muon", "sgd", "adafactor"])
def test_each_optimizer_learns(command, name):
    got = reports(*command, "--train", "--iters=9", "--optimizer", name, "--fine-tune-type=dora")
    assert got[-1]["val_loss"] < got[0]["val_loss"] - 0.1


@pytest.mark.parametrize(
    "flags, settings, message",
    [
        ("--data=nowhere", "", "a folder with train.jsonl"),
        ("--adapter-path=config.json/inside", "", "cannot save in"),
        ("--learning-rate=1e6 --optimizer=sgd --weight-decay=1e6", "", "lower the learning rate"),
        ("--iters=3 --grad-accumulation-steps=4", "", "too few for one update"),
        ("--lr-schedule=step_decay --lr-arguments=1,2", "", "takes 3 numbers"),
        ("--resume-adapter-file=model.safetensors", "", "would not be tuned"),
        ("", "seed: 1\nlora_parameters: {alpha: 2}", "line 2: the setting 'lora_parameters.alpha'"),
        ("", "seed: [1", "settings.yaml: line 2"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(command, flags, settings, message, tmp_path):
    (tmp_path / "settings.yaml").write_text(settings)
    assert message in weft(*command, "--train", "-c", "settings.yaml", *flags.split(), status=1)
    assert not (tmp_path / "adapters").exists()
