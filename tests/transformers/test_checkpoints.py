"""Real checkpoints give transformers' greedy ids. One that cannot be downloaded is skipped."""

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from running import Model, assert_close, expected

PROMPT = "The three largest rivers of Europe, in order of their length, are"


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_greedy_ids(name):
    try:
        files = ["*config.json", "tokenizer.json", "model.safetensors"]
        folder = snapshot_download(name, allow_patterns=files)
    except OSError as error:
        pytest.skip(f"{name}: {error}")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ids = transformers.AutoTokenizer.from_pretrained(folder).encode(PROMPT)
    lm = Model(folder, dtype=np.float32)
    chosen = lm.greedy(ids, 24)
    wanted = expected(model, ids + chosen[:-1])
    assert chosen == wanted[0, len(ids) - 1 :].argmax(-1).tolist()
    assert_close(lm(ids + chosen[:-1]), wanted)
    assert lm.info.parameter_count == model.num_parameters()
    assert lm.info.end_tokens[0] == model.generation_config.eos_token_id
