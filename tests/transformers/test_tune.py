"""Fine-tuning follows PEFT's and PyTorch's loss curves, and adapters go to and from mlx-lm."""

import copy
import json

import mlx.core as mx
import numpy as np
import peft
import pytest
import torch
from command import weft
from mlx.utils import tree_flatten, tree_map
from mlx_lm.tuner.utils import linear_to_lora_layers, load_adapters
from mlx_lm.utils import load_model
from running import Model, assert_close, expected, some_ids, wf
from test_convert import IDS, in_mlx, in_weft
from test_gguf import ARCHITECTURES, write

NAMES = [
    *["llama-biased", "mistral", "qwen2", "qwen3", "qwen3_moe", "phi3", "gemma3-capped"],
    *["lfm2-biased", "qwen3_5", "gpt2"],
]
MLX_NAMES = ["llama", "qwen2", "qwen3", "qwen3_moe", "phi3", "gemma3", "lfm2", "qwen3_5", "gpt2"]
ROWS = [some_ids(length).tolist() for length in [70, 23, 5]]
STEPS = 4


def tune(model, folder, *flags, rate=2e-3):
    """The loss at each step of `weft lora`, which saves in folder/out."""
    data = folder / "train.jsonl"
    data.write_text("".join(json.dumps({"input_ids": row}) + "\n" for row in ROWS))
    common = [
        "--model",
        model,
        "--data",
        data,
        "--adapter-path",
        folder / "out",
        "--train",
        "--json",
    ]
    pace = [f"--iters={STEPS}", "--steps-per-report=1", f"--learning-rate={rate}"]
    lines = weft("lora", *common, *pace, "--num-layers=-1", *flags).splitlines()
    return [json.loads(line)["train_loss"] for line in lines]


def torch_losses(model, optimizer):
    labels = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, ROWS)), True, -100)
    losses = []
    for _ in range(STEPS):
        loss = model(labels.clamp(min=0), labels=labels).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def with_peft(model, folder, **settings):
    """Adapters of random values, which are also saved in `folder`."""
    settings = {"r": 4, "lora_alpha": 6, "target_modules": "all-linear"} | settings
    if model.config.model_type == "qwen3_moe":
        settings["target_modules"] = r".*self_attn\..*_proj"
    adapted = peft.get_peft_model(copy.deepcopy(model), peft.LoraConfig(**settings)).eval()
    torch.manual_seed(1)
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.data += 0.05 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return adapted


def adapted_logits(model, adapters):
    return Model(model, dtype=np.float32, adapter_path=str(adapters))(IDS)


@pytest.mark.parametrize("name, kind", [*[(name, "lora") for name in NAMES], ("qwen2", "dora")])
def test_the_loss_follows_peft(tiny, name, kind, tmp_path):
    model, folder = tiny(name)
    adapted = with_peft(model, tmp_path / "start", use_dora=kind == "dora")
    flags = ["--resume-adapter-file", tmp_path / "start", "--rank=4", "--scale=1.5"]
    if name == "qwen3_moe":
        flags += ["--keys=q_proj,k_proj,v_proj,o_proj"]
    got = tune(folder, tmp_path, *flags, "--fine-tune-type", kind)
    wanted = torch_losses(adapted, torch.optim.Adam(adapted.parameters(), 2e-3))
    assert got == pytest.approx(wanted, rel=1e-4) and got[-1] < got[0] - 0.1


@pytest.mark.parametrize("name", NAMES)
def test_full_tuning_follows_pytorch(tiny, name, tmp_path):
    model, folder = copy.deepcopy(tiny(name)[0]), tiny(name)[1]
    flags = ["--fine-tune-type=full", "--optimizer=sgd", "--momentum=0.5", "--grad-checkpoint"]
    got = tune(folder, tmp_path, *flags, rate=0.02)
    inner = [
        weight for key, weight in model.named_parameters() if ".layers." in key or ".h." in key
    ]
    assert got == pytest.approx(torch_losses(model, torch.optim.SGD(inner, 0.02, 0.5)), rel=1e-4)
    wf.lm_convert(folder, tmp_path / "fused", adapter_path=str(tmp_path / "out"))
    assert_close(in_weft(tmp_path / "fused"), expected(model, IDS), 1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {"up_proj": 20}},
        {"target_modules": ["embed_tokens", "q_proj"]},
        {"target_modules": ["lm_head"]},
        {"target_modules": ["k_proj"], "modules_to_save": ["lm_head", "input_layernorm"]},
    ],
)
def test_peft_s_variants_load_and_fuse(tiny, settings, tmp_path):
    model, folder = tiny("qwen3")
    wanted = expected(with_peft(model, tmp_path / "theirs", **settings), IDS)
    assert_close(adapted_logits(folder, tmp_path / "theirs"), wanted)
    weft("fuse", "--model", folder, "--adapter-path", tmp_path / "theirs", "-o", tmp_path / "fused")
    assert_close(in_weft(tmp_path / "fused"), wanted)


@pytest.mark.parametrize(
    "name, flags",
    [
        *[(name, f"--fine-tune-type={kind}") for name in MLX_NAMES for kind in ["lora", "full"]],
        ("qwen2", "--fine-tune-type=dora --num-layers=1"),
        ("qwen3", "--keys=model.embed_tokens,v_proj --num-layers=1"),
    ],
)
def test_mlx_lm_loads_what_was_tuned(tiny, name, flags, tmp_path):
    model, folder = tiny(name)
    tune(folder, tmp_path, *flags.split())
    wf.lm_convert(folder, tmp_path / "mlx")
    got = adapted_logits(folder, tmp_path / "out")
    assert_close(
        got, in_mlx(load_adapters(load_model(tmp_path / "mlx")[0], tmp_path / "out")), 1e-3
    )
    assert np.abs(got - expected(model, IDS)).max() > 0.1


@pytest.mark.parametrize("name, kind", [("qwen3_moe", "lora"), ("llama", "dora")])
def test_mlx_lm_s_adapters_load_on_quantised_weights(tiny, name, kind, tmp_path):
    wf.lm_convert(tiny(name)[1], packed := tmp_path / "packed", quantize=True, bits=8)
    theirs, settings = load_model(packed)[0], {"rank": 3, "scale": 5.0, "dropout": 0.0}
    theirs.freeze()
    linear_to_lora_layers(theirs, 1, settings, use_dora=kind == "dora")
    theirs.update(
        tree_map(lambda a: a + 0.05 * mx.random.normal(a.shape), theirs.trainable_parameters())
    )
    mx.save_safetensors(
        tmp_path / "adapters.safetensors", dict(tree_flatten(theirs.trainable_parameters()))
    )
    config = {"fine_tune_type": kind, "num_layers": 1, "lora_parameters": settings}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    assert_close(adapted_logits(packed, tmp_path), in_mlx(theirs), 1e-3)
    for flags, tolerance in [([], 0.05), (["--dequantize"], 1e-3)]:
        fused = tmp_path / f"fused{len(flags)}"
        weft("fuse", "--model", packed, "--adapter-path", tmp_path, "-o", fused, *flags)
        assert_close(in_mlx(load_model(fused)[0]), in_mlx(theirs), tolerance)


@pytest.mark.parametrize("name", ["llama", "qwen3_5", "gemma3"])
@pytest.mark.parametrize("kind", ["dora", "full"])
def test_a_gguf_file_learns_the_same_adapters_as_its_folder(tiny, name, kind, tmp_path):
    model, folder = tiny(name)
    file = write(tmp_path / "model.gguf", ARCHITECTURES[name], model)
    flags = ["--fine-tune-type", kind, "--optimizer=sgd"]
    assert tune(folder, tmp_path, *flags) == pytest.approx(tune(file, tmp_path, *flags), rel=1e-4)
    assert_close(adapted_logits(folder, tmp_path / "out"), adapted_logits(file, tmp_path / "out"))
