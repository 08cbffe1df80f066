"""Times Weft's tokenizers against the `tokenizers` package, on one thread.

Usage: tokenizer_speed.py FOLDER...   Each is a Hugging Face folder, or a name on the hub.
The text is this project's manual and headers. Each time is the best of three.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]


class Tokens(ctypes.Structure):
    _fields_ = (("ids", ctypes.POINTER(ctypes.c_int32)), ("count", ctypes.c_size_t))


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare(library: ctypes.CDLL, model: str, text: str) -> str:
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(model).backend_tokenizer
    theirs.no_truncation()
    theirs.encode_special_tokens = True

    def load() -> ctypes.c_void_p:
        return ctypes.c_void_p(library.wf_tokenizer_load(model.encode(), None))

    ours, data, tokens = load(), text.encode(), Tokens()
    if library.wf_tokenize(ours, data, ctypes.byref(tokens), None):
        sys.exit(library.wf_last_error().decode())
    if tokens.ids[: tokens.count] != theirs.encode(text).ids:
        sys.exit(f"{model}: the ids differ")
    loading = best_seconds(lambda: library.wf_tokenizer_free(load()))
    weft = best_seconds(lambda: library.wf_tokenize(ours, data, ctypes.byref(tokens), None))
    # This call is the package's quickest, since it tracks no offsets.
    peer = best_seconds(lambda: theirs.encode_batch_fast([text]))
    library.wf_tokens_free(ctypes.byref(tokens))
    library.wf_tokenizer_free(ours)
    size = len(data) / 1e6
    return f"| {model} | {loading * 1e3:.0f} ms | {size / weft:.1f} MB/s | {size / peer:.1f} MB/s |"


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    library = ctypes.CDLL(str(ROOT / os.environ.get("BUILD", "build") / "lib/libweft-models.so"))
    library.wf_tokenizer_load.restype = ctypes.c_void_p
    library.wf_last_error.restype = ctypes.c_char_p
    files = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("include/weft/*.h")])
    # Without the spellings of special tokens, some of which the package lets its model find.
    text = "".join(file.read_text() for file in files).replace("s>", "s >").replace("k>", "k >")
    print("| Tokenizer | Load | Weft | tokenizers |\n|---|---|---|---|")
    for model in sys.argv[1:]:
        print(compare(library, model, text), flush=True)


if __name__ == "__main__":
    main()
