"""One turn: `embedding_contestant.py NAME TEXTS WORDS THREADS LIBRARY` prints one JSON object.

NAME is weft, whole, or how many sorted texts ONNX Runtime reads at a time. What is timed goes from
strings to unit vectors, with the model loaded and warm.
"""

import ctypes
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Embed = Callable[[list[str]], np.ndarray]

WIDTH, MAX_TOKENS, TRIALS = 384, 256, 3
WORDS = """the a river city bank of and people built over museum in winter light was their
measured quickly harbour engineers between thousand, stone. because weaving underestimated"""


def some_texts(count: int, most_words: int) -> list[str]:
    draw = random.Random(0)
    lengths = [draw.randint(1, most_words) for _ in range(count)]
    return [" ".join(draw.choices(WORDS.split(), k=length)) for length in lengths]


def weft(path: str) -> Embed:
    library, pointer, size = ctypes.CDLL(path), ctypes.c_void_p, ctypes.c_size_t
    library.wf_embedder_load.restype = library.wf_embed.restype = pointer
    library.wf_last_error.restype = ctypes.c_char_p
    embedder = pointer(library.wf_embedder_load(b"sentence-transformers/all-MiniLM-L6-v2", None))
    float32 = library.wf_dtype_from_name(b"float32")

    def embed(texts: list[str]) -> np.ndarray:
        strings = (ctypes.c_char_p * len(texts))(*map(str.encode, texts))
        array = pointer(library.wf_embed(embedder, strings, size(len(texts)), None))
        vectors = np.empty((len(texts), WIDTH), np.float32)
        if library.wf_read(array, pointer(vectors.ctypes.data), size(vectors.size), float32):
            sys.exit(library.wf_last_error().decode())
        return vectors

    return embed


def onnx_runtime(group: int, threads: int, answer: dict[str, Any]) -> Embed:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name, options = "Xenova/all-MiniLM-L6-v2", onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)

    def embed(texts: list[str]) -> np.ndarray:
        rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        answer["tokens"] = sum(map(len, rows))
        order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for start in range(0, len(order), group):
            chosen = order[start : start + group]
            ids, mask = np.zeros((2, len(chosen), len(rows[chosen[0]])), np.int64)
            for place, index in enumerate(chosen):
                ids[place, : len(rows[index])], mask[place, : len(rows[index])] = rows[index], 1
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            states = session.run(None, inputs)[0]
            vectors[chosen] = np.einsum("bpw,bp->bw", states, mask.astype(np.float32))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


def main() -> None:
    name, count, words, threads, library = sys.argv[1:]
    texts, times = some_texts(int(count), int(words)), []
    answer: dict[str, Any] = {}
    if name == "weft":
        embed = weft(library)
    else:
        embed = onnx_runtime(len(texts) if name == "whole" else int(name), int(threads), answer)
    answer["vectors"] = embed(texts).tolist()
    for _ in range(TRIALS):
        start = time.perf_counter()
        embed(texts)
        times.append(time.perf_counter() - start)
    print(json.dumps(answer | {"milliseconds": 1000 * statistics.median(times)}))


if __name__ == "__main__":
    main()
