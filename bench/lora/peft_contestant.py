"""PEFT's side of the race: it prepares the start that both share, or takes timed steps from it.

Usage: peft_contestant.py prepare FOLDER SHAPE ROWS TOKENS
       peft_contestant.py FORM FOLDER DEVICE DTYPE THREADS STEPS RATE CHECKPOINTING
"""

import json
import sys
import time
from pathlib import Path

import peft
import torch
import transformers
from huggingface_hub import snapshot_download

LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
TINY = LLAMA_1B | {"vocab_size": 512, "hidden_size": 256, "intermediate_size": 256}


def prepare(folder: Path, shape: str, rows: int, tokens: int) -> None:
    """Leaves a model, adapters of rank 8 on every linear layer, and one batch of random ids."""
    torch.manual_seed(0)
    if shape == "smollm2":
        files = ["*config.json", "model.safetensors"]
        found = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
        (folder / "model").symlink_to(found)
        model = transformers.AutoModelForCausalLM.from_pretrained(found)
    else:
        config = transformers.AutoConfig.for_model(
            "llama", **(TINY if shape == "tiny" else LLAMA_1B)
        )
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
            model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model.save_pretrained(folder / "model")
    ids = torch.randint(model.config.vocab_size, (rows, tokens + 1)).tolist()
    (folder / "train.jsonl").write_text(
        "".join(json.dumps({"input_ids": row}) + "\n" for row in ids)
    )
    settings = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    peft.get_peft_model(model, settings).save_pretrained(str(folder / "start"))


def compete(
    form: str, folder: Path, device: str, dtype: str, steps: int, rate: float, checkpoints: bool
) -> None:
    """Takes `steps` to warm up, and as many that are timed."""
    base = transformers.AutoModelForCausalLM.from_pretrained(
        folder / "model", dtype=getattr(torch, dtype)
    )
    if checkpoints:
        base.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.PeftModel.from_pretrained(
        base, folder / "start", is_trainable=True, autocast_adapter_dtype=form == "usual"
    ).to(device)
    model.train()
    optimizer = torch.optim.Adam(
        [p for p in model.parameters() if p.requires_grad], rate, fused=True
    )
    forward = torch.compile(model) if form == "compiled" else model
    lines = (folder / "train.jsonl").read_text().splitlines()
    ids = torch.tensor([json.loads(line)["input_ids"] for line in lines], device=device)
    inputs, targets = ids[:, :-1].contiguous(), ids[:, 1:].contiguous()
    losses = []
    for _ in range(2):
        start, total = time.perf_counter(), torch.zeros((), device=device)
        for _ in range(steps):
            loss = forward(inputs, labels=targets, shift_labels=targets, use_cache=False).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total += loss.detach()
        losses.append(total.item() / steps)
    seconds = (time.perf_counter() - start) / steps
    peak = torch.cuda.max_memory_allocated() if device == "cuda" else 0
    print(json.dumps({"losses": losses, "milliseconds": 1000 * seconds, "peak_bytes": peak}))


def main(request: str, folder: str, *words: str) -> None:
    if request == "prepare":
        prepare(Path(folder), words[0], int(words[1]), int(words[2]))
        return
    device, dtype, threads, steps, rate, checkpoints = words
    torch.set_num_threads(int(threads))
    compete(request, Path(folder), device, dtype, int(steps), float(rate), checkpoints == "True")


if __name__ == "__main__":
    main(*sys.argv[1:])
