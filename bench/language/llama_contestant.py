"""llama.cpp's side: `llama_contestant.py MODEL THREADS FLASH REQUEST...` prints one JSON object.

The request is `generate TEXT COUNT` or `bench PROMPT_TOKENS GENERATION_TOKENS`, and the answer has
the keys of that `weft` command. As in llama-bench, a timed token is not sampled.
"""

import itertools
import json
import random
import sys
import time

from llama_cpp import Llama


def generate(model: Llama, text: str, count: str) -> dict[str, list[int]]:
    tokens = model.generate(model.tokenize(text.encode()), temp=0, repeat_penalty=1)
    return {"ids": list(itertools.islice(tokens, int(count)))}


def bench(model: Llama, prompt_count: str, generation_count: str) -> dict[str, float]:
    draw = random.Random(0)
    prompt, later = (
        draw.choices(range(model.n_vocab()), k=int(count))
        for count in [prompt_count, generation_count]
    )
    for _ in range(2):  # the first warms up
        model.reset()
        start = time.perf_counter()
        model.eval(prompt)
        middle = time.perf_counter()
        for token in later:
            model.eval([token])
        end = time.perf_counter()
    return {
        "prompt_tokens_per_second": len(prompt) / (middle - start),
        "generation_tokens_per_second": len(later) / (end - middle),
    }


def main() -> None:
    path, threads, flash, request, first, second = sys.argv[1:]
    model = Llama(
        path,
        n_ctx=int(first) + int(second) if request == "bench" else 512,
        n_threads=int(threads),
        n_threads_batch=int(threads),
        flash_attn=flash == "flash",
        verbose=False,
    )
    print(json.dumps((bench if request == "bench" else generate)(model, first, second)))


if __name__ == "__main__":
    main()
