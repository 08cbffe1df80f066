"""Times mlx-lm's own decoding loop, on whatever `mlx.core` is, and prints JSON.

Usage: mlx_lm_contestant.py FOLDER PROMPT_TOKENS GENERATION_TOKENS
"""

import json
import sys
import time
from pathlib import Path

import mlx.core as mx
from mlx_lm.generate import generate_step
from mlx_lm.utils import load_model


def main(folder: Path, prompt_tokens: int, generation_tokens: int) -> None:
    model, _ = load_model(folder)
    # The model goes on with this cycle so surely that rounding cannot change its tokens.
    prompt = mx.array([1000 + i % 5 for i in range(prompt_tokens)])
    steps = generate_step(prompt, model, max_tokens=generation_tokens)
    ids, times = zip(*[(token, time.perf_counter()) for token, _ in steps], strict=True)
    speed = (len(ids) - 1) / (times[-1] - times[0])
    print(json.dumps({"ids": ids, "generation_tokens_per_second": speed}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
