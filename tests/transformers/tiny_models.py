"""Tiny models that transformers builds, with weights large enough for any mistake to show."""

import copy

import torch
import transformers

SIZES = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def rope(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, **settings}}


def longrope(pairs, original):
    return {"original_max_position_embeddings": original} | rope(
        "longrope",
        short_factor=[1 + i / 10 for i in range(pairs)],
        long_factor=[1.5 + i for i in range(pairs)],
        partial_rotary_factor=pairs / 8,
    )


ORIGINAL = {"factor": 4.0, "original_max_position_embeddings": 128}
SLIDING = {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}
EXPERTS = {"num_experts": 12, "num_experts_per_tok": 3, "moe_intermediate_size": 32, "head_dim": 16}
GEMMA = {
    "head_dim": 32,
    "query_pre_attn_scalar": 32,
    "sliding_window": 9,
    "num_hidden_layers": 6,
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 5000.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    },
}
QWEN3_5 = {
    "head_dim": 32,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "num_hidden_layers": 3,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
} | rope("default", partial_rotary_factor=0.25, mrope_section=[2, 1, 1])
LFM2 = {"layer_types": ["conv", "full_attention"], "block_multiple_of": 32} | rope("default")

# A case's name, its model_type and its settings.
CASES = {
    "llama": ("llama", rope("default")),
    "llama-biased": ("llama", {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"}),
    "linear": ("llama", rope("linear", factor=4.0) | {"tie_word_embeddings": True}),
    "dynamic": ("llama", rope("dynamic", factor=40.0) | {"max_position_embeddings": 24}),
    "llama3": ("llama", rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **ORIGINAL)),
    "yarn": ("qwen3", rope("yarn", **ORIGINAL) | {"head_dim": 32}),
    "yarn-scaled": (
        "llama",
        rope("yarn", mscale=2.0, mscale_all_dim=0.5, beta_fast=8, truncate=False, **ORIGINAL),
    ),
    "longrope": ("phi3", longrope(6, 24)),
    "mistral": ("mistral", {"sliding_window": 9, "head_dim": 24}),
    "qwen2": ("qwen2", rope("default")),
    "qwen2-sliding": ("qwen2", SLIDING),
    "qwen3": ("qwen3", {"head_dim": 32, "tie_word_embeddings": True}),
    "phi3": ("phi3", {}),
    "phi3-sliding": ("phi3", {"sliding_window": 9}),
    "gemma3": ("gemma3_text", GEMMA),
    "gemma3-capped": (
        "gemma3_text",
        {"head_dim": 16, "query_pre_attn_scalar": 7, "final_logit_softcapping": 2.0},
    ),
    "qwen3_moe": ("qwen3_moe", EXPERTS | {"norm_topk_prob": True}),
    "qwen3_moe-mixed": ("qwen3_moe", EXPERTS | {"mlp_only_layers": [0]}),
    "lfm2": ("lfm2", LFM2),
    "lfm2-biased": ("lfm2", LFM2 | {"conv_bias": True, "block_auto_adjust_ff_dim": False}),
    "qwen3_5": ("qwen3_5_text", QWEN3_5),
    "qwen3_5-narrow": (
        "qwen3_5_text",
        QWEN3_5 | {"linear_num_value_heads": 2, "linear_key_head_dim": 8},
    ),
    "gpt2": ("gpt2", {}),
    "gpt2-by-depth": ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "n_inner": 32}),
}

# Models that see too, whose text model has that case's settings.
VISION = {"hidden_size": 8, "intermediate_size": 8}
WRAPPERS = {
    "gemma3-vision": ("gemma3", VISION | {"num_hidden_layers": 1, "num_attention_heads": 1}),
    "qwen3_5-vision": ("qwen3_5", VISION | {"depth": 1, "num_heads": 1, "out_hidden_size": 64}),
}


def configuration(name):
    kind, settings = copy.deepcopy(CASES[name])
    sizes = dict(SIZES)
    if kind == "gpt2":
        del sizes["num_key_value_heads"], sizes["intermediate_size"]
    return transformers.AutoConfig.for_model(kind, **(sizes | settings))


def build(name):
    torch.manual_seed(0)
    if name in WRAPPERS:
        kind, vision = WRAPPERS[name]
        text = configuration(kind).to_dict()
        config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
        model = transformers.AutoModelForImageTextToText.from_config(config)
    else:
        model = transformers.AutoModelForCausalLM.from_config(configuration(name))
    for key, weight in model.named_parameters():
        if weight.ndim > 1:
            weight.data.normal_(0, 1.2 / weight.shape[-1] ** 0.5)
        elif key.endswith("A_log"):
            weight.data.uniform_(-5, 1)
        else:
            weight.data += torch.randn_like(weight) * 0.3
    return model.eval()
