"""GGUF files, written by llama.cpp's conventions, give the logits of the models that they hold.

Where llama-cpp-python is installed, it checks that the files follow those conventions.
"""

import gguf
import numpy as np
import pytest
from running import Model, assert_close, expected, some_ids

ARCHITECTURES = {
    "llama": "llama",
    "linear": "llama",
    "llama3": "llama",
    "yarn": "qwen3",
    "longrope": "phi3",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3_moe": "qwen3moe",
    "phi3": "phi3",
    "gemma3": "gemma3",
    "lfm2": "lfm2",
    "qwen3_5": "qwen35",
    "gpt2": "gpt2",
}


def add_rope(writer, config, model):
    rope = config.rope_parameters
    if "sliding_attention" in rope:
        writer.add_rope_freq_base_swa(rope["sliding_attention"]["rope_theta"])
        rope = rope["full_attention"]
    width = 2 * len(next(b for key, b in model.named_buffers() if key.endswith("inv_freq")))
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(width)
    kind, rotary = rope["rope_type"], model.model.rotary_emb
    if "original_max_position_embeddings" in rope and kind != "llama3":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if kind in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
    elif kind == "llama3":
        plain = rope["rope_theta"] ** -(np.arange(0, width, 2) / width)
        writer.add_tensor("rope_freqs.weight", np.float32(plain / rotary.inv_freq.numpy()))
    elif kind == "longrope":
        writer.add_rope_scaling_attn_factors(rotary.attention_scaling)
        for side in ["long", "short"]:
            writer.add_tensor(f"rope_factors_{side}.weight", np.float32(rope[f"{side}_factor"]))


def add_own_settings(writer, config):
    if writer.arch in ("gemma3", "phi3"):
        writer.add_sliding_window(config.sliding_window or 0)
    elif writer.arch == "qwen3moe":
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)
    elif writer.arch == "lfm2":
        writer.add_shortconv_l_cache(config.conv_L_cache)
    elif writer.arch == "qwen35":
        writer.add_rope_dimension_sections([*config.rope_parameters["mrope_section"], 0])
        writer.add_full_attention_interval(config.layer_types.index("full_attention") + 1)
        writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
        writer.add_ssm_state_size(config.linear_key_head_dim)
        writer.add_ssm_group_count(config.linear_num_key_heads)
        writer.add_ssm_time_step_rank(config.linear_num_value_heads)
        writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def add_settings(writer, model):
    config = model.config
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if writer.arch == "gpt2":
        writer.add_feed_forward_length(4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    heads, width = config.num_key_value_heads, config.intermediate_size
    if writer.arch == "lfm2":
        heads = [0 if kind == "conv" else heads for kind in config.layer_types]
        width = model.model.layers[0].feed_forward.w1.out_features
    writer.add_head_count_kv(heads)
    writer.add_feed_forward_length(width)
    writer.add_layer_norm_rms_eps(getattr(config, "rms_norm_eps", None) or config.norm_eps)
    if hasattr(config, "head_dim"):
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
    add_rope(writer, config, model)
    add_own_settings(writer, config)


def regrouped(weight, *lengths):
    """The rows, taken as axes of these lengths and one more, with the last two given exchanged."""
    split = weight.reshape(*lengths, -1)
    return split.swapaxes(-2, -3).reshape(weight.shape)


def delta_net_weight(key, weight, config):
    """GGUF orders value heads by their place in a group, and then by key head."""
    groups = (
        config.linear_num_key_heads,
        config.linear_num_value_heads // config.linear_num_key_heads,
    )
    start = 2 * config.linear_num_key_heads * config.linear_key_head_dim
    if "qkv" in key or "conv1d" in key:
        return np.concatenate([weight[:start], regrouped(weight[start:], *groups)])
    if "out_proj" in key:
        return regrouped(weight.T, *groups).T
    if "norm" in key:
        return weight
    return regrouped(-np.exp(weight) if "A_log" in key else weight, *groups)


def stored_weight(architecture, key, weight, config):
    if architecture == "llama" and ("q_proj" in key or "k_proj" in key):
        return regrouped(weight, len(weight) // config.head_dim, 2, config.head_dim // 2)
    if "linear_attn" in key:
        return delta_net_weight(key, weight, config).squeeze()
    if architecture in ("gemma3", "qwen35") and key.endswith("norm.weight"):
        return weight + 1
    return weight.T if architecture == "gpt2" and ".h." in key else weight.squeeze()


def named_weights(architecture, model):
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(kind, model.config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        weight = stored_weight(architecture, key, parameter.detach().numpy(), model.config)
        parts = {key.replace("dt_bias", "dt_proj.bias"): weight}
        if key.endswith("experts.gate_up_proj"):
            keys = [key.replace("gate_up", part) + ".weight" for part in ["gate", "up"]]
            parts = dict(zip(keys, np.split(weight, 2, axis=1), strict=True))
        elif key.endswith("experts.down_proj"):
            parts = {key + ".weight": weight}
        for part, array in parts.items():
            yield names.get_name(part, [".weight", ".bias"]), np.ascontiguousarray(array)


def write(path, architecture, model, store=lambda weight: (weight, None)):
    writer = gguf.GGUFWriter(path, architecture)
    add_settings(writer, model)
    for name, weight in named_weights(architecture, model):
        is_matrix = weight.ndim > 1 and weight.shape[-1] % 32 == 0
        data, kind = store(weight) if is_matrix else (weight, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_float32(tiny, name, tmp_path):
    model, ids = tiny(name)[0], some_ids(40)
    lm = Model(write(tmp_path / "model.gguf", ARCHITECTURES[name], model))
    cache = lm.cache()
    got = np.concatenate([lm(ids[:-1], cache=cache), lm(ids[-1:], cache=cache)], 1)
    assert_close(got, expected(model, ids))


@pytest.mark.parametrize("name", ["llama", "qwen3", "qwen3_moe", "gpt2"])
def test_quantised_blocks_stay_so(tiny, name, tmp_path):
    model, ids, kind = tiny(name)[0], some_ids(20), gguf.GGMLQuantizationType.Q4_0

    def blocks(weight):
        return gguf.quantize(weight, kind), kind

    def rounded(weight):
        return gguf.dequantize(*blocks(weight)), None

    packed = write(tmp_path / "blocks.gguf", ARCHITECTURES[name], model, blocks)
    dense = Model(write(tmp_path / "dense.gguf", ARCHITECTURES[name], model, rounded))
    exact = Model(packed, dtype=np.float32)
    assert exact.info.weight_bytes < dense.info.weight_bytes / 5
    assert_close(exact(ids), dense(ids))
    assert np.linalg.norm(Model(packed)(ids) - dense(ids)) < 0.1 * np.linalg.norm(dense(ids))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_llama_cpp_reads_the_files_alike(tiny, name, tmp_path):
    llama_cpp = pytest.importorskip("llama_cpp")
    model, ids = tiny(name)[0], some_ids(40)
    path = write(tmp_path / "model.gguf", ARCHITECTURES[name], model)
    wide = {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}
    peer = llama_cpp.Llama(
        str(path), logits_all=True, n_threads=1, n_threads_batch=1, verbose=False, **wide
    )
    peer.eval(ids.tolist())
    # llama.cpp looks GELU up in a table of float16.
    assert_close(peer.scores[None, : len(ids)], expected(model, ids), 5e-3)
