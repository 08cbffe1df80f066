"""Embedding and reranking against sentence-transformers, on real and on random weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from command import weft
from huggingface_hub import snapshot_download
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin has about 3.7 million inhabitants.",
    "",
    "  Größe, café, 東京 и Москва 🙂  ",
    "A river runs through it, and then through another town. " * 60,
    "Short.",
    "The Museum Island is famous for its five museums, which were built over a century.",
]
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
}
# The checkpoint whose tokenizer each architecture borrows.
TOKENIZERS = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert": "sentence-transformers/all-MiniLM-L6-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "qwen3": "openai-community/gpt2",
    "lfm2": "openai-community/gpt2",
}
ENCODERS = list(TOKENIZERS)[:5]


def downloaded(name, *more):
    try:
        files = ["*.json", "*.txt", *more]
        return snapshot_download(name, allow_patterns=files, ignore_patterns="onnx/*")
    except OSError as error:
        pytest.skip(f"{name}: {error}")


def embed(folder, *flags):
    return json.loads(weft("embed", "--model", folder, "--json", *flags, *TEXTS))


def scores(folder, query, *flags):
    answer = json.loads(weft("rerank", "--model", folder, "--json", "-q", query, *flags, *TEXTS))
    return [result["score"] for result in sorted(answer["results"], key=lambda r: r["index"])]


def assert_near(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4)


def save_tiny(kind, auto_class, folder, **settings):
    tokenizer = transformers.AutoTokenizer.from_pretrained(downloaded(TOKENIZERS[kind]))
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.model_max_length = 200
    settings |= SIZES | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    if kind == "distilbert":
        settings["hidden_dim"] = settings.pop("intermediate_size")
    if kind not in ENCODERS:
        settings |= {"num_key_value_heads": 1, "head_dim": 16, "full_attn_idxs": [1]}
    torch.manual_seed(0)
    model = auto_class.from_config(transformers.AutoConfig.for_model(kind, **settings))
    for name, weight in model.named_parameters():
        weight.data.normal_(float(weight.ndim == 1 and name.endswith("weight")), 0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_real_embedders(name):
    folder = downloaded(name, "model.safetensors")
    answer = embed(folder)
    assert_near(answer["embeddings"], SentenceTransformer(folder).encode(TEXTS, batch_size=1))
    assert answer["truncated"] == [3]


def test_a_real_cross_encoder():
    folder = downloaded("cross-encoder/ms-marco-MiniLM-L6-v2", "model.safetensors")
    wanted = CrossEncoder(folder).predict([(QUERY, text) for text in TEXTS], batch_size=1)
    assert_near(scores(folder, QUERY), wanted)


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_a_plain_folder(kind, tmp_path):
    auto = transformers.AutoModelForCausalLM if kind == "lfm2" else transformers.AutoModel
    folder = save_tiny(kind, auto, tmp_path)
    wanted = SentenceTransformer(folder).encode(TEXTS, prompt="Find: ")
    assert_near(embed(folder, "--prompt", "Find: ")["embeddings"], wanted)


@pytest.mark.parametrize("kind", ENCODERS)
def test_tiny_cross_encoders_cut_the_longer_text_first(kind, tmp_path):
    auto = transformers.AutoModelForSequenceClassification
    folder = save_tiny(kind, auto, tmp_path, num_labels=1)
    for limit in [200, 15, 16]:
        wanted = CrossEncoder(folder, max_length=limit).predict([(QUERY, text) for text in TEXTS])
        assert_near(scores(folder, QUERY, "--max-tokens", str(limit)), wanted)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_the_folders_own_modules_and_prompts(kind, tmp_path):
    plain, folder = save_tiny(kind, transformers.AutoModel, tmp_path / "plain"), tmp_path / "whole"
    chain = [
        modules.Transformer(plain, max_seq_length=24, do_lower_case=True),
        modules.Pooling(32, modules.Pooling.POOLING_MODES, include_prompt=False),
        modules.Dense(6 * 32, 20),
        modules.Dense(20, 16, bias=False, activation_function=None),
        modules.Normalize(),
    ]
    prompts = {"query": "Ask this: ", "document": "Text: "}
    model = SentenceTransformer(modules=chain, prompts=prompts, default_prompt_name="document")
    model.save(str(folder), create_model_card=False)
    model = SentenceTransformer(str(folder))
    assert_near(embed(folder)["embeddings"], model.encode(TEXTS))
    wanted = model.encode(TEXTS, prompt_name="query", truncate_dim=5, normalize_embeddings=True)
    assert_near(embed(folder, "--prompt-name", "query", "--dimensions", "5")["embeddings"], wanted)

    cosines = model.similarity(model.encode_query(QUERY), model.encode_document(TEXTS))[0].numpy()
    found = embed(folder, "--query", QUERY, "--top-k", "3")["results"]
    assert [result["index"] for result in found] == np.argsort(-cosines)[:3].tolist()
    assert_near([result["score"] for result in found], np.sort(cosines)[::-1][:3])
