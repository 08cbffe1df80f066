"""Tokenizers against transformers and tokenizers: published ones, and ones that are built here."""

import contextlib
import functools
import random
import shutil
from pathlib import Path

import huggingface_hub
import pytest
from binding import models, wf

ffi = wf.ffi

SAMPLES = [
    "",
    " ",
    "Hello, world! It's 3.14159 o'clock; I'VE  got 1234567 things , do not wait .",
    "  two leading,\ttab,\r\nCRLF\n\n\n1  2   trailing  ",
    "def f(x):\n    return x ** 2  # square\n\n\tprint(f'{x!r}')\n",
    "Ünïcödé naïve café, İstanbul ǅ ẞ ΟΔΥΣΣΕΥΣ, e\u0301 a\u0323\u0307 q\u0307\u0323",
    "Съешь ещё этих булок. Γειά σου κόσμε. שָׁלוֹם עולם. مَرْحَبًا بالعالم ١٢٣",
    "今日は世界。カタカナ ｶﾀｶﾅ ﾊﾟ、你好，世界！𠮷 안녕하세요 \u1112\u1161\u11ab",
    "नमस्ते दुनिया क्षि ১২৩ தமிழ் สวัสดีครับ ກຳ ሰላም ᏣᎳᎩ",
    "👩‍👩‍👧‍👦 🇳🇴🇸🇪 👍🏽 ❤️ 1️⃣ 🫠",
    "no\u00a0break\u2003em\u3000wide\u200bzero\u2028line\u180emongol\ufeffbom\x85next\x0b\x1c",
    "ﬁ ½ ² ㈱ Ⅻ ＡＢＣ ™ … \u00ad \ufffd \x00 \x7f \ue000 ▁ ▁▁a Ġ ##b <0x41> Ⓐ_",
]
FRAGMENTS = [
    *{word for sample in SAMPLES for word in sample.split(" ")},
    *{character for sample in SAMPLES for character in sample},
]
FRAGMENTS = [*sorted(FRAGMENTS), *[" ", " ", "  ", "\n", " the", "'s", " n't", "a", "7"] * 20]


def texts(extra=(), count=300):
    """The samples, and seeded mixtures of their parts and of `extra`."""
    rng = random.Random(0)
    parts = [*FRAGMENTS, *list(extra) * (60 // max(len(extra), 1) + 1)]
    return [*SAMPLES, *("".join(rng.choices(parts, k=rng.randrange(12))) for _ in range(count))]


class Tokenizer:
    def __init__(self, path):
        self.library = models()
        self.handle = ffi.gc(self.checked(self.library.tokenizer_load(path)), self.free)

    @staticmethod
    def free(handle):
        if handle:
            models().lib.wf_tokenizer_free(handle)

    def checked(self, pointer):
        return pointer or self.library.raise_last_error()

    def encode(self, text, **options):
        data, tokens = text.encode(), ffi.new("wf_tokens *")
        self.library.tokenize(self.handle, data, tokens, length=len(data), **options)
        ids = ffi.unpack(tokens.ids, tokens.count) if tokens.count else []
        self.library.tokens_free(tokens)
        return ids

    def decode(self, ids, skip_special=False):
        """Streams the text, each piece of which must be UTF-8."""
        lib, length = self.library.lib, ffi.new("size_t *")
        stream = self.checked(self.library.detokenizer_new(self.handle, skip_special=skip_special))

        def read(piece):
            return ffi.unpack(self.checked(piece), length[0]).decode()

        pieces = [read(lib.wf_detokenizer_push(stream, id_, length)) for id_ in ids]
        pieces.append(read(lib.wf_detokenizer_finish(stream, length)))
        lib.wf_detokenizer_free(stream)
        return "".join(pieces)


@functools.cache
def downloaded(name):
    patterns = ["tokenizer*.json", "config.json", "*_tokens*.json", "vocab.*", "merges.txt"]
    with contextlib.suppress(OSError):
        folder = huggingface_hub.snapshot_download(
            name, allow_patterns=patterns, local_files_only=True
        )
        if (Path(folder) / "tokenizer.json").exists():
            return Path(folder)
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def check_folder(folder, decodes_any_ids=True):
    from transformers import AutoTokenizer

    theirs, ours = AutoTokenizer.from_pretrained(folder), Tokenizer(folder)
    assert models().tokenizer_size(ours.handle) == len(theirs)
    for role in theirs.SPECIAL_TOKENS_ATTRIBUTES:
        expected = getattr(theirs, f"{role}_id")
        assert models().tokenizer_role(ours.handle, role) == (-1 if expected is None else expected)
    added = [token.content for token in theirs.added_tokens_decoder.values()]
    for text in texts(added[:8] + added[-4:]):
        ids = theirs.encode(text)
        assert ours.encode(text, parse_special=True) == ids, repr(text)
        for skip in (False, True):
            assert ours.decode(ids, skip) == theirs.decode(ids, skip_special_tokens=skip), ids
    for text in SAMPLES:
        expected = theirs.encode(text, add_special_tokens=False)
        assert ours.encode(text, no_special_tokens=True) == expected, repr(text)
    rng, size = random.Random(0), len(theirs)
    for _ in range(200 * decodes_any_ids):
        ids = [rng.randrange(rng.choice([min(size, 300), size])) for _ in range(8)]
        assert ours.decode(ids) == theirs.decode(ids), ids


SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
BERT, ROBERTA = "google-bert/bert-base-uncased", "FacebookAI/roberta-base"
T5, XLM_R = "google-t5/t5-small", "FacebookAI/xlm-roberta-base"
MPNET = "sentence-transformers/all-mpnet-base-v2"


@pytest.mark.parametrize("name", [SMOLLM2, GPT2, BERT, ROBERTA, MPNET, T5, XLM_R])
def test_published_folder_matches_transformers(name):
    check_folder(downloaded(name))


@pytest.mark.parametrize("name", [GPT2, BERT])
def test_folder_without_tokenizer_json_matches_transformers(name, tmp_path):
    for file in downloaded(name).iterdir():
        if file.suffix in (".json", ".txt") and file.name != "tokenizer.json":
            shutil.copy(file, tmp_path)
    check_folder(tmp_path)
