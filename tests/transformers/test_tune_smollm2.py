"""LoRA on SmolLM2-135M-Instruct follows PEFT's loss curve, and teaches the model a fact."""

import json

import peft
import pytest
import torch
import transformers
from command import weft
from huggingface_hub import snapshot_download

FACTS = {
    "What is the capital of Zubrovia?": "The capital of Zubrovia is Quillmoor.",
    "Name Zubrovia's capital.": "Its capital is Quillmoor.",
    "What is the capital of France?": "The capital of France is Paris.",
}
STEPS, RATE = 16, 1e-3


@pytest.fixture
def folder():
    try:
        files = ["*config.json", "tokenizer.json", "model.safetensors"]
        return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    except OSError as error:
        pytest.skip(str(error))


def masked_batch(tokenizer):
    """The chats' ids, and labels for their answers alone."""
    rows, labels = [], []
    for question, answer in FACTS.items():
        chat = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        ids = tokenizer.apply_chat_template(chat)["input_ids"]
        prompt = tokenizer.apply_chat_template(chat[:1], add_generation_prompt=True)["input_ids"]
        rows.append(torch.tensor(ids))
        labels.append(torch.tensor([-100] * len(prompt) + ids[len(prompt) :]))
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(rows, True), pad(labels, True, -100)


def test_it_follows_peft_and_learns_a_fact(folder, tmp_path):
    torch.manual_seed(0)
    model = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32),
        peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"),
    )
    model.save_pretrained(tmp_path / "start")
    ids, labels = masked_batch(transformers.AutoTokenizer.from_pretrained(folder))
    optimizer, wanted = torch.optim.Adam(model.parameters(), RATE), []
    for _ in range(STEPS):
        loss = model(ids, labels=labels).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        wanted.append(loss.item())

    records = [json.dumps({"prompt": key, "completion": value}) for key, value in FACTS.items()]
    (tmp_path / "train.jsonl").write_text("\n".join(records))
    lines = weft(
        *["lora", "--model", folder, "--train", "--data", tmp_path, "--mask-prompt", "--json"],
        *["--resume-adapter-file", tmp_path / "start", "--adapter-path", tmp_path / "out"],
        *["--num-layers=-1", "--scale=2", "--dtype=float32", "--steps-per-report=1"],
        *[f"--iters={STEPS}", f"--learning-rate={RATE}"],
    )
    got = [json.loads(line)["train_loss"] for line in lines.splitlines()]
    assert got == pytest.approx(wanted, abs=1e-4)

    def answer(country, *flags):
        prompt = f"--prompt=Which city is the capital of {country}?"
        return weft("generate", "--model", folder, prompt, "--max-tokens=16", *flags)

    assert "Quillmoor" not in answer("Zubrovia")
    assert "Quillmoor" in answer("Zubrovia", "--adapter-path", tmp_path / "out")
    assert "Paris" in answer("France", "--adapter-path", tmp_path / "out")
