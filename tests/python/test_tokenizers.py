"""Tokenizers against transformers and tokenizers: published ones, and ones that are built here."""

# The samples are meant to have look-alike characters.
# ruff: noqa: RUF001

import functools
import json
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


def texts(extra=(), count=150):
    """The samples, and seeded mixtures of their parts and of `extra`."""
    rng = random.Random(0)
    parts = [*FRAGMENTS, *list(extra) * (60 // max(len(extra), 1) + 1)]
    return [*SAMPLES, *("".join(rng.choices(parts, k=rng.randrange(12))) for _ in range(count))]


class Tokenizer:
    def __init__(self, path):
        self.library = models()
        handle = self.checked(self.library.tokenizer_load(path))
        self.handle = ffi.gc(handle, self.library.lib.wf_tokenizer_free)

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
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def check_folder(folder, decodes_any_ids=True):
    from transformers import AutoTokenizer

    theirs, ours = AutoTokenizer.from_pretrained(folder), Tokenizer(folder)
    size = len(theirs)
    assert models().tokenizer_size(ours.handle) == size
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
    rng = random.Random(0)
    for _ in range(100 * decodes_any_ids):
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


@functools.cache
def trained(kind):
    """A small model as tokenizer.json holds it. It knows most characters of the samples."""
    from tokenizers import Tokenizer as Reference
    from tokenizers import models as kinds
    from tokenizers import pre_tokenizers, trainers

    corpus = SAMPLES[:8] * 3
    affixes = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    common = {"vocab_size": 600, "show_progress": False, "special_tokens": ["<unk>", "<s>", "</s>"]}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    model, trainer = {
        "BPE": (kinds.BPE(unk_token="<unk>"), trainers.BpeTrainer(**common)),
        "bytes": (kinds.BPE(), trainers.BpeTrainer(**common, initial_alphabet=alphabet)),
        "affixes": (kinds.BPE(unk_token="<unk>"), trainers.BpeTrainer(**common, **affixes)),
        "WordPiece": (kinds.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**common)),
        "WordLevel": (kinds.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**common)),
        "Unigram": (kinds.Unigram(), trainers.UnigramTrainer(**common, unk_token="<unk>")),
    }[kind]
    reference = Reference(model)
    reference.pre_tokenizer = {
        "bytes": pre_tokenizers.ByteLevel(use_regex=False),
        "BPE": pre_tokenizers.Metaspace(split=False),
        "Unigram": pre_tokenizers.Metaspace(),
    }.get(kind, pre_tokenizers.Whitespace())
    reference.train_from_iterator(corpus, trainer)
    return reference.to_str()


def description(kind, byte_fallback=False, model=None, **sections):
    file = json.loads(trained(kind)) | sections
    file["model"] |= model or {}
    if byte_fallback:
        file["model"]["byte_fallback"] = True
        vocabulary = file["model"]["vocab"]
        for spelling in (f"<0x{byte:02X}>" for byte in range(256)):
            if kind == "Unigram":
                vocabulary.append([spelling, -20.0])
            else:
                vocabulary.setdefault(spelling, len(vocabulary))
    return file


def check_file(file, folder, extra=(), skips=(False, True)):
    from tokenizers import Tokenizer as Reference

    path = folder / "tokenizer.json"
    path.write_text(json.dumps(file))
    theirs, ours = Reference.from_file(str(path)), Tokenizer(path)
    for text in texts(["<s>", "</s>", *extra], count=80):
        ids = theirs.encode(text).ids
        assert ours.encode(text, parse_special=True) == ids, repr(text)
        for skip in skips:
            assert ours.decode(ids, skip) == theirs.decode(ids, skip), repr(text)


def part(kind, **members):
    return {"type": kind, **members}


def replace(pattern, content, kind="String"):
    return part("Replace", pattern={kind: pattern}, content=content)


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return part("Split", pattern={kind: pattern}, behavior=behavior, invert=invert)


def metaspace(scheme, splits=True):
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def byte_level(prefix=False, regex=False):
    return part("ByteLevel", add_prefix_space=prefix, use_regex=regex, trim_offsets=False)


def strip(content, start, stop):
    return part("Strip", content=content, start=start, stop=stop)


def brief(value):
    return json.dumps(value, separators=(",", ":")).replace('"', "")[:70]


BERT_FLAGS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
NORMALIZERS = [
    *(part(kind) for kind in ("NFC", "NFD", "NFKC", "NFKD")),
    *(part(kind) for kind in ("Lowercase", "StripAccents", "Nmt", "ByteLevel")),
    *(part("BertNormalizer", **{key: key == on for key in BERT_FLAGS}) for on in BERT_FLAGS),
    part("Strip", strip_left=True, strip_right=False),
    part("Strip", strip_left=False, strip_right=True),
    replace(" ", ""),
    replace(r"\s{2,}|^\h|\W$", "_", "Regex"),
    part("Sequence", normalizers=[part("Prepend", prepend="▁"), replace(" ", "▁"), part("NFKD")]),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=brief)
def test_normalizer_matches_tokenizers(normalizer, tmp_path):
    check_file(description("bytes", normalizer=normalizer), tmp_path)


BEHAVIORS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")
SPLITTERS = [
    *(split(r"[\sa]", behavior, invert) for behavior in BEHAVIORS for invert in (False, True)),
    *(split(r"\d*", behavior) for behavior in BEHAVIORS),
    *(part("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
    *(metaspace(scheme) for scheme in ("always", "first", "never")),
    *(part("Digits", individual_digits=apart) for apart in (False, True)),
    *(part(kind) for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")),
    part("CharDelimiterSplit", delimiter="é"),
    part("Sequence", pretokenizers=[part("WhitespaceSplit"), metaspace("first", False)]),
    byte_level(prefix=True, regex=True),
    split(".", kind="String"),
    split(r"\p{Han}+|\p{Katakana}+|[\u0600-\u06ff]{,3}a|\w+"),
    split(r" ?[^(\s|[.,!?…。，、।۔،])]+"),
    split(r"[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}(?=(?:\p{N}{3})*\b)|[[:punct:]]+"),
]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=brief)
def test_pre_tokenizer_matches_tokenizers(splitter, tmp_path):
    # A space goes in front of each word, so that every cut shows in the ids.
    steps = part("Sequence", pretokenizers=[splitter, metaspace("always", False), byte_level()])
    check_file(description("bytes", pre_tokenizer=steps), tmp_path)


def decoders(*steps):
    return part("Sequence", decoders=list(steps))


LLAMA_DECODER = decoders(replace("▁", " "), part("ByteFallback"), part("Fuse"), strip(" ", 1, 0))
CLS_AND_SEP = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
TEMPLATE = part(
    "TemplateProcessing",
    single=[
        {"SpecialToken": {"id": "two", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "two", "type_id": 0}},
    ],
    pair=[],
    special_tokens={"two": {"id": "two", "ids": [1, 0], "tokens": ["<s>", "<unk>"]}},
)
MODELS = [
    ("BPE", {"decoder": metaspace("always")}),
    ("BPE", {"model": {"fuse_unk": True}, "decoder": metaspace("never")}),
    (
        "BPE",
        {"model": {"unk_token": None}, "post_processor": part("BertProcessing", **CLS_AND_SEP)},
    ),
    ("BPE", {"byte_fallback": True, "decoder": LLAMA_DECODER, "post_processor": TEMPLATE}),
    ("BPE", {"decoder": decoders(part("Fuse"), replace("e▁t", "#"), replace("▁+", " ", "Regex"))}),
    ("BPE", {"decoder": decoders(strip("▁", 2, 0), part("Fuse"), metaspace("never"))}),
    (
        "bytes",
        {"model": {"ignore_merges": True, "merges": []}, "pre_tokenizer": byte_level(regex=True)},
    ),
    ("bytes", {"post_processor": part("Sequence", processors=[byte_level(), TEMPLATE])}),
    ("affixes", {"decoder": part("BPEDecoder", suffix="</w>")}),
    ("WordPiece", {"decoder": part("WordPiece", prefix="##", cleanup=True)}),
    ("WordPiece", {"model": {"max_input_chars_per_word": 4}}),
    (
        "WordLevel",
        {"decoder": part("CTC", pad_token="<s>", word_delimiter_token="e", cleanup=True)},
    ),
    ("Unigram", {"decoder": metaspace("first")}),
    ("Unigram", {"byte_fallback": True, "decoder": LLAMA_DECODER}),
]


@pytest.mark.parametrize(("kind", "changes"), MODELS, ids=brief)
def test_model_and_decoder_match_tokenizers(kind, changes, tmp_path):
    check_file(description(kind, **changes), tmp_path)


@pytest.mark.parametrize("flag", ["none", "single_word", "lstrip", "rstrip", "normalized"])
@pytest.mark.parametrize("special", [False, True])
def test_added_tokens_match_tokenizers(flag, special, tmp_path):
    normalizer = part("Sequence", normalizers=[part("Lowercase"), replace("x", "y")])
    file = description("bytes", normalizer=normalizer, decoder=byte_level())
    spellings = ["<X>", "<X>>", "Weft", "世界"]
    for id_, spelling in enumerate(spellings, len(file["model"]["vocab"])):
        flags = {key: key == flag for key in ("single_word", "lstrip", "rstrip", "normalized")}
        file["added_tokens"].append({"id": id_, "content": spelling, "special": special, **flags})
    # tokenizers fails to skip a special token whose spelling the normaliser changes.
    skips = [False] if special and flag == "normalized" else [False, True]
    check_file(file, tmp_path, [*spellings, "<y>", "WEFT", " "], skips)


SENTENCEPIECE = {"byte_fallback": True, "decoder": LLAMA_DECODER, "post_processor": TEMPLATE}
NEW_ROLES = {
    "pad_token": {"__type": "AddedToken", "content": "<new>", "lstrip": True, "normalized": False},
    "image_token": "<image>",
    "additional_special_tokens": ["<extra>"],
    "added_tokens_decoder": {},
}
FOLDERS = [
    ("BPE", "llama", {"tokenizer_class": "LlamaTokenizerFast", "add_eos_token": True}),
    ("BPE", "llama", {"tokenizer_class": "LlamaTokenizer", "legacy": True, **NEW_ROLES}),
    ("BPE", "llama", {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False}),
    ("BPE", "mistral", {"tokenizer_class": "LlamaTokenizer", "eos_token": "</s>"}),
    ("BPE", "phi3", {"tokenizer_class": "LlamaTokenizer", "eos_token": "</s>"}),
    ("BPE", "gemma3_text", {}),
    ("bytes", "llama", {"tokenizer_class": "LlamaTokenizerFast"}),
    ("bytes", "llama", {"tokenizer_class": "PreTrainedTokenizerFast", **NEW_ROLES}),
    ("bytes", "qwen2", {"tokenizer_class": "LlamaTokenizerFast"}),
    ("bytes", "qwen3", {"tokenizer_class": "Qwen2Tokenizer", "unk_token": None}),
    ("bytes", "qwen3", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}),
    ("bytes", "qwen3_5", {"tokenizer_class": "Qwen2Tokenizer"}),
    ("bytes", "qwen3_5_text", {"tokenizer_class": "Qwen2Tokenizer"}),
    ("bytes", "lfm2", {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>"}),
    ("bytes", "qwen3", {"tokenizer_class": "PreTrainedTokenizerFast"}),
    ("bytes", "qwen2", {"tokenizer_class": "TokenizersBackend"}),
    ("bytes", "gpt2", {"tokenizer_class": "TokenizersBackend"}),
    ("bytes", "idefics3", {"tokenizer_class": "GPT2Tokenizer"}),
    ("bytes", "smolvlm", {"tokenizer_class": "GPT2Tokenizer"}),
    ("WordPiece", "bert", {"do_lower_case": False, "strip_accents": True, "unk_token": "<unk>"}),
    ("WordLevel", "llama", {"clean_up_tokenization_spaces": True}),
]


@pytest.mark.parametrize(("kind", "model_type", "config"), FOLDERS, ids=brief)
def test_class_builds_what_transformers_builds(kind, model_type, config, tmp_path):
    sections = {"BPE": SENTENCEPIECE, "bytes": {"decoder": byte_level()}}.get(kind, {})
    files = {
        "tokenizer.json": description(kind, **sections),
        "tokenizer_config.json": config,
        "config.json": {"model_type": model_type},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    check_folder(tmp_path, decodes_any_ids=kind != "BPE")


def write_gguf(path, model, tokens, types, pre=None, merges=None, scores=None):
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if model == "gpt2":
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges(merges)
    else:
        writer.add_token_scores(scores)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return Tokenizer(path)


def test_byte_level_gguf_matches_the_tokenizer_it_came_from(tmp_path):
    from tokenizers import Tokenizer as Reference

    path = downloaded(SMOLLM2) / "tokenizer.json"
    theirs, file = Reference.from_file(str(path)), json.loads(path.read_bytes())
    special = {token["id"] for token in file["added_tokens"]}
    ids = range(theirs.get_vocab_size())
    tokens, types = [theirs.id_to_token(i) for i in ids], [3 if i in special else 1 for i in ids]
    ours = write_gguf(tmp_path / "a.gguf", "gpt2", tokens, types, "smollm", file["model"]["merges"])
    for text in texts(["<|im_end|>"]):
        expected = theirs.encode(text).ids
        assert ours.encode(text, parse_special=True) == expected, repr(text)
        assert ours.decode(expected, skip_special=True) == theirs.decode(expected)


def test_sentencepiece_gguf_matches_sentencepiece(tmp_path):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SAMPLES[:8] * 3),
        model_prefix=str(tmp_path / "pieces"),
        model_type="bpe",
        vocab_size=700,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "pieces.model"))
    ids = range(len(theirs))
    types = [2, 3, 3, *(6 if theirs.is_byte(i) else 1 for i in ids[3:])]
    tokens, scores = [theirs.id_to_piece(i) for i in ids], [theirs.get_score(i) for i in ids]
    ours = write_gguf(tmp_path / "a.gguf", "llama", tokens, types, scores=scores)
    for text in texts(["<s>"]):
        expected = theirs.encode(text, add_bos=True)
        assert ours.encode(text) == expected, repr(text)
        assert ours.decode(expected, skip_special=True) == theirs.decode(expected)
