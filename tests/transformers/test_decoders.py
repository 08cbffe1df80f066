"""Each architecture and rope scaling gives transformers' logits in float32, however it is run."""

import copy
import itertools
import json

import numpy as np
import pytest
import torch
import transformers
from running import Model, assert_close, concatenate, edited_copy, expected, some_ids, wf
from safetensors.torch import load_file, save_file
from tiny_models import CASES, WRAPPERS

# The sliding windows are 9 long, the rope scalings change at 24, and a delta net's chunk is 64.
CHUNKS = [5, 1, 16, 1, 1, 1, 1, 70, 1, 2, 170, 1, 1]


def expected_by_chunk(name, model, ids, chunks):
    ends = list(itertools.accumulate(chunks))
    parts = [slice(end - count, end) for count, end in zip(chunks, ends, strict=True)]
    if name == "dynamic":
        # Cached keys keep the base that they were turned by.
        expected(model, [0])
        cache = transformers.DynamicCache(config=model.config)
        return [expected(model, ids[part], cache=cache) for part in parts]
    if name == "longrope":
        return [expected(model, ids[: part.stop])[:, part] for part in parts]
    whole = expected(model, ids[: ends[-1]])
    return [whole[:, part] for part in parts]


@pytest.mark.parametrize("name", [*CASES, *WRAPPERS])
def test_prefill(tiny, name):
    model, folder = tiny(name)
    lm, ids = Model(folder), some_ids(2, 150)
    expected(model, [0])
    wanted = expected(model, ids)
    assert_close(lm(ids), wanted)
    assert_close(lm(ids, last=3), wanted[:, -3:])
    if name in CASES:
        assert lm.info.parameter_count == model.num_parameters()


@pytest.mark.parametrize("name", CASES)
def test_chunks_and_decoding(tiny, name):
    model, folder = tiny(name)
    lm, ids = Model(folder), some_ids(sum(CHUNKS))
    cache, parts = lm.cache(), np.split(ids, np.cumsum(CHUNKS)[:-1])
    for part, wanted in zip(parts, expected_by_chunk(name, model, ids, CHUNKS), strict=True):
        assert_close(lm(part, cache=cache), wanted)


@pytest.mark.parametrize("name", CASES)
def test_rows_of_unequal_length(tiny, name):
    model, folder = tiny(name)
    lm, lengths, steps = Model(folder), [22, 3, 253], [1, 1, 1, 4, 1]
    rows = [some_ids(length + sum(steps)) for length in lengths]
    caches = [lm.cache() for _ in rows]
    for ids, length, cache in zip(rows, lengths, caches, strict=True):
        lm(ids[:length], cache=cache, last=1)
    cache, tails = concatenate(caches), np.stack([ids[-sum(steps) :] for ids in rows])
    got = [lm(part, cache=cache) for part in np.split(tails, np.cumsum(steps)[:-1], axis=1)]
    for row, (ids, length) in enumerate(zip(rows, lengths, strict=True)):
        wanted = expected_by_chunk(name, model, ids, [length, *steps])[1:]
        assert_close(np.concatenate(got, 1)[[row]], np.concatenate(wanted, 1))


def test_longrope_goes_back_to_its_short_periods(tiny):
    model, folder = tiny("longrope")
    lm, ids = Model(folder), some_ids(40)
    cache = lm.cache()
    lm(ids, cache=cache)
    wf.lm_cache_trim(cache, 30)
    assert_close(lm(ids[10:15], cache=cache), expected(model, ids[:15])[:, 10:])


def test_a_delta_net_stays_accurate_when_a_token_repeats(tiny):
    model, folder = tiny("qwen3_5")
    assert_close(Model(folder)([7] * 130), expected(model, [7] * 130))


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen3_moe", "lfm2", "qwen3_5", "gpt2"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bits_lose_about_as_much_as_in_transformers(tiny, name, dtype):
    model, folder = tiny(name)
    lm, ids = Model(folder, dtype=wf.lib.wf_dtype_from_name(dtype.encode())), some_ids(15, 12)
    cache = lm.cache(rows=len(ids))
    got = np.concatenate([lm(ids[:, :-1], cache=cache), lm(ids[:, -1:], cache=cache)], 1)
    wide = expected(model, ids)
    theirs = expected(copy.deepcopy(model).to(getattr(torch, dtype)), ids)
    # The median, since rounding now and then flips a choice of experts, or the sign of a head.
    ours, theirs = (np.median(np.linalg.norm(each - wide, axis=-1)) for each in (got, theirs))
    assert ours < 1.5 * theirs
    assert lm.info.weight_bytes < 2.01 * lm.info.parameter_count


@pytest.mark.parametrize("name", ["linear", "llama3", "yarn", "longrope", "gemma3"])
def test_the_older_form_of_the_settings(tiny, name, tmp_path):
    model, folder = tiny(name)
    scaling = json.loads((folder / "config.json").read_text())["rope_parameters"]
    older = {"torch_dtype": "float32"}
    if name == "gemma3":
        older["rope_local_base_freq"] = scaling["sliding_attention"]["rope_theta"]
        scaling = scaling["full_attention"]
    older |= {
        key: scaling.pop(key) for key in ["rope_theta", "partial_rotary_factor"] if key in scaling
    }
    scaling["type"] = scaling.pop("rope_type")
    newer = ["rope_parameters", "layer_types", "dtype"]
    edited = edited_copy(folder, tmp_path / "older", newer, rope_scaling=scaling, **older)
    assert_close(Model(edited)(some_ids(40)), expected(model, some_ids(40)))


def test_shards(tiny, tmp_path):
    model, _ = tiny("llama")
    model.save_pretrained(tmp_path, max_shard_size="60KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 3
    assert_close(Model(tmp_path)(some_ids(9)), expected(model, some_ids(9)))


def with_weights(folder, target, weights):
    save_file(weights, edited_copy(folder, target) / "model.safetensors")
    return target


def test_older_names_of_weights(tiny, tmp_path):
    model, folder = tiny("gpt2")
    weights = {"h.0.attn.bias": torch.ones(1, 1, 4, 4)}
    for key, weight in load_file(folder / "model.safetensors").items():
        older = key.replace("weight", "gamma").replace("bias", "beta") if "ln_" in key else key
        weights[older.removeprefix("transformer.")] = weight
    lm = Model(with_weights(folder, tmp_path / "older", weights))
    assert_close(lm(some_ids(9)), expected(model, some_ids(9)))


def test_a_head_that_differs_is_used_though_the_settings_tie_it(tiny, tmp_path):
    model, folder = tiny("llama")
    lm = Model(edited_copy(folder, tmp_path / "tied", tie_word_embeddings=True))
    assert_close(lm(some_ids(9)), expected(model, some_ids(9)))


def test_a_copy_of_tied_embeddings_is_not_loaded(tiny, tmp_path):
    model, folder = tiny("qwen3")
    weights = {key: weight.clone() for key, weight in model.state_dict().items()}
    assert "lm_head.weight" in weights
    lm = Model(with_weights(folder, tmp_path / "both", weights))
    assert lm.info.parameter_count == model.num_parameters()


def test_both_layouts_of_experts(tiny, tmp_path):
    model, folder = tiny("qwen3_moe")
    assert "model.layers.0.mlp.experts.11.up_proj.weight" in load_file(folder / "model.safetensors")
    weights = model.state_dict()
    assert "model.layers.0.mlp.experts.gate_up_proj" in weights
    lm = Model(with_weights(folder, tmp_path / "fused", weights))
    assert_close(lm(some_ids(9)), expected(model, some_ids(9)))
