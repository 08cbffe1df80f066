"""Tiny configurations for the architectures of mlx-lm. Each takes the settings that it knows."""

import importlib.util
import re
from pathlib import Path


def architectures():
    """The names of the installed mlx-lm's modules that have a Model. It imports none of them."""
    folder = Path(importlib.util.find_spec("mlx_lm").origin).parent / "models"
    has_model = re.compile(r"^class Model\b", re.MULTILINE).search
    return sorted(path.stem for path in folder.glob("*.py") if has_model(path.read_text()))


def each(value, names):
    return dict.fromkeys(names.split(), value)


VOCABULARY = 96
WINDOWS = ["sliding_attention", "full_attention"] * 2

# Any field of these names gets this value, whatever its default.
COMMON = {
    **each(VOCABULARY, "vocab_size num_vocab embedding_size vocab_size_per_layer_input"),
    **each(128, "hidden_size hidden_dim d_model n_embd model_dim block_dim"),
    **each(4, "num_hidden_layers num_layers n_layer n_layers num_transformer_layers"),
    **each(4, "num_attention_heads num_heads n_head n_heads swa_num_attention_heads"),
    **each(2, "num_key_value_heads num_kv_heads n_kv_heads swa_num_key_value_heads"),
    **each(32, "head_dim v_head_dim swa_head_dim swa_v_head_dim hidden_size_per_head"),
    **each(96, "intermediate_size intermediate_size_mlp ffn_hidden_size ff_intermediate_size"),
    **each(96, "n_inner mlp_hidden_size block_ff_dim dense_intermediate_size"),
    **each(256, "max_position_embeddings n_positions n_ctx block_size model_max_length"),
    **each(8, "sliding_window sliding_window_size attention_window_size attention_chunk_size"),
    **each(2, "sliding_window_pattern full_attention_interval layer_group_size"),
    # Mixtures of experts.
    **each(8, "num_experts num_local_experts n_routed_experts moe_num_experts"),
    **each(2, "num_experts_per_tok num_experts_per_token moe_topk moe_top_k moe_k"),
    **each(32, "moe_intermediate_size expert_ffn_hidden_size moe_hidden_size share_expert_dim"),
    **each(32, "shared_expert_intermediate_size shared_intermediate_size"),
    **each(32, "moe_shared_expert_intermediate_size"),
    **each(1, "n_shared_experts num_shared_experts first_k_dense_replace num_dense_layers"),
    "n_group": 2,
    "topk_group": 1,
    # Latent and sparse attention.
    **each(32, "kv_lora_rank q_lora_rank qk_nope_head_dim index_head_dim"),
    **each(16, "qk_rope_head_dim rotary_dim"),
    "index_n_heads": 8,
    "index_topk": 12,
    # State spaces and linear attention, at sizes that their Metal kernels take.
    **each(32, "linear_key_head_dim linear_value_head_dim mamba_head_dim mamba_d_head"),
    **each(32, "mamba_d_state ssm_state_size state_size"),
    **each(4, "linear_num_value_heads mamba_num_heads conv_kernel mamba_d_conv"),
    **each(4, "linear_conv_kernel_dim"),
    **each(2, "linear_num_key_heads n_groups mamba_n_groups"),
    "mamba_n_heads": 8,
}

# These go only to fields that have no default.
REQUIRED = {
    **each(1e-5, "rms_norm_eps layer_norm_eps layer_norm_epsilon layernorm_epsilon norm_eps"),
    **each(1e4, "rope_theta rope_local_base_freq swa_rope_theta rotary_emb_base"),
    **each(1.5, "routed_scaling_factor embedding_multiplier logits_scaling scale_depth scale_emb"),
    **each(0.5, "partial_rotary_factor rotary_pct attention_multiplier residual_multiplier"),
    **each(20.0, "final_logit_softcapping logits_soft_cap gegelu_limit"),
    **each(1, "decoder_sparse_step moe_layer_freq num_shared_expert"),
    **each(2, "interleave_moe_layer_step zero_expert_num mamba_expand num_attention_groups"),
    **each(16, "time_step_rank a_low_rank_dim v_low_rank_dim gate_low_rank_dim decay_low_rank_dim"),
    "post_norm_eps": 1e-5,
    "output_multiplier": 0.5,
    "dim_model_base": 64,
    "conv_L_cache": 3,
    "layer_types": WINDOWS,
    "mlp_only_layers": [0],
    "rope_scaling": None,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4},
    "scoring_func": "sigmoid",
    "topk_method": "noaux_tc",
    "hidden_act": "silu",
}

YARN = {"type": "yarn", "factor": 4, "original_max_position_embeddings": 64}
YARN |= {"mscale": 1, "mscale_all_dim": 1, "beta_fast": 32, "beta_slow": 1}
SCALED = YARN | {"rope_theta": 1e4, "llama_4_scaling_beta": 0.1}
DELTA = {"kda_layers": [1, 3], "full_attn_layers": [2, 4], "num_heads": 4, "head_dim": 32}
DELTA |= {"short_conv_kernel_size": 4}
ROPES = {kind: {"rope_theta": 1e4, "partial_rotary_factor": 0.5} for kind in WINDOWS}
UNGROUPED = {"num_key_value_heads": 4}

# What an architecture needs beyond those. `text` is the architecture of its `text_config`.
SPECIAL = {
    "afm7": {"num_kv_reuse_layers": 2},
    "baichuan_m1": {"sliding_window_layers": [0, 2], "conv_window": 2},
    "bailing_hybrid": {"group_norm_size": 2},
    "bailing_moe_linear": {"group_norm_size": 2},
    "dbrx": {
        "ffn_config": {"ffn_hidden_size": 32, "moe_num_experts": 8, "moe_top_k": 2},
        "attn_config": {"kv_n_heads": 2, "clip_qkv": 2, "rope_theta": 1e4},
    },
    "deepseek_v2": {"rope_scaling": YARN, "topk_method": "group_limited_greedy"},
    "deepseek_v3": {"rope_scaling": YARN},
    "deepseek_v41": {
        "o_groups": 2,
        "o_lora_rank": 32,
        "compress_ratios": [0, 2, 2, 1],
        "kv_source_layer_ids": [1, 3],
        "index_source_layer_ids": [1, 3],
    },
    "exaone4": {"sliding_window_pattern": "LG"},
    "exaone_moe": {"is_moe_layer": [False, True, True, True]},
    "falcon_h1": {"mamba_d_ssm": 256},
    "gear": {"layer_types": ["conv_mixer", *WINDOWS[:3]]},
    "gemma3": {"text": "gemma3_text"},
    "gemma3n": {
        "num_kv_shared_layers": 2,
        "activation_sparsity_pattern": [0.5, 0, 0, 0],
        "hidden_size_per_layer_input": 32,
        "altup_num_inputs": 2,
        "altup_coef_clip": 2.0,
        "altup_active_idx": 0,
        "laurel_rank": 32,
    },
    "gemma4": {"text": "gemma4_text"},
    "gemma4_text": {
        "num_kv_shared_layers": 2,
        "global_head_dim": 64,
        "hidden_size_per_layer_input": 32,
        "enable_moe_block": True,
        "top_k_experts": 2,
    },
    "gpt2": UNGROUPED,
    "gpt_bigcode": {"num_key_value_heads": 1},
    "gpt_neox": UNGROUPED,
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2, "mamba_conv_bias": True},
    "hunyuan": {
        "cla_share_factor": 2,
        "rope_scaling": {"type": "dynamic", "alpha": 2, "factor": 1},
    },
    "iquestloopcoder": {"loop_window_size": 8},
    "jamba": {
        **each(2, "attn_layer_period expert_layer_period"),
        **each(1, "attn_layer_offset expert_layer_offset"),
    },
    "kimi_k25": {"text": "deepseek_v3"},
    "kimi_k3": {"linear_attn_config": DELTA, "attn_res_block_size": 2},
    "kimi_linear": {"linear_attn_config": DELTA},
    "laguna": {"layer_types": WINDOWS},
    "lfm2": {"block_multiple_of": 32, "block_ffn_dim_multiplier": 1, "full_attn_idxs": [1, 3]},
    "lfm2-vl": {"text": "lfm2"},
    "lfm2_moe": {"full_attn_idxs": [1, 3]},
    "llama4": {"num_experts_per_tok": 1},
    "llama4_text": {"no_rope_layers": [1, 0, 1, 0], "tie_word_embeddings": False},
    "longcat_flash": {"attention_method": "MLA", "zero_expert_type": "identity"},
    "mamba2": {"time_step_limit": (0.001, 100.0), "intermediate_size": 128},
    "mellum": {"rope_parameters": ROPES},
    "mimo_v2_flash": {"hybrid_layer_pattern": [0, 1, 0, 1], "moe_layer_freq": [0, 1, 1, 1]},
    "minicpm3": UNGROUPED | {"rope_scaling": {"original_max_position_embeddings": 64}},
    "minimax_m3_vl": {"index_block_size": 4, "index_topk_blocks": 3, "index_n_heads": 2},
    "ministral3": {
        "rope_parameters": SCALED,
        "layer_types": WINDOWS,
    },
    "mistral3": {"text": "llama"},
    "mistral4": {"rope_parameters": SCALED},
    "muse_spark": {"layer_rope_theta": [1e4, 0] * 2, "num_shared_experts": 0},
    "nemotron-nas": {
        "block_configs": [
            {"attention": {"n_heads_in_group": 2}, "ffn": {"ffn_mult": 1.0}},
            {"attention": {"no_op": True}, "ffn": {"replace_with_linear": True}},
        ]
        * 2
    },
    "nemotron_h": {"hybrid_override_pattern": "M*E-", "routed_scaling_factor": 1.5},
    "openelm": {
        "num_kv_heads": [2] * 4,
        "num_query_heads": [4] * 4,
        "ffn_multipliers": [0.5, 1, 1.5, 2],
        "ffn_dim_divisor": 32,
    },
    "olmo_hybrid": {"layer_types": ["linear_attention", "full_attention"] * 2},
    "phi3small": {"dense_attention_every_n_layers": 2, "vocab_size": 100352},
    "phimoe": {
        "rope_scaling": {
            **each([1.5] * 16, "short_factor long_factor"),
            **each(1.2, "short_mscale long_mscale"),
        }
    },
    "pixtral": {"text": "llama"},
    "plamo": {"n_shared_head": 2},
    "qwen": UNGROUPED | {"kv_channels": 32, "intermediate_size": 192},
    "qwen2_vl": {"text": "qwen2"},
    "qwen3": {"rope_theta": 1e4},
    "qwen3_5_moe": {"text": "qwen3_5"},
    "qwen3_moe": {"rope_theta": 1e4},
    "qwen3_vl": {"text": "qwen3"},
    "qwen3_vl_moe": {"text": "qwen3_moe"},
    "recurrent_gemma": {
        "conv1d_width": 4,
        "block_types": ["recurrent", "attention"],
        "num_key_value_heads": 1,
    },
    "seed_oss": {"tie_word_embeddings": False},
    "spark2_5": {"rope_parameters": ROPES},
    "step3p5": {"layer_types": WINDOWS},
}

UNRUNNABLE = {
    "bitnet": "it has only Metal kernels, which MLX cannot run on a CPU",
    "muse_spark": "the same",
    "olmo": "it needs the package ai2-olmo",
    "prism_hadamard_qwen35": "it is built from a checkpoint's manifest",
}

UNTRAINABLE = {
    "deepseek_v41": "MLX refuses the gradient of its indices",
    "recurrent_gemma": "its model leaves out Module.__init__",
}

# These have kernels of their own, which they use if Metal is there.
METAL_KERNELS = [
    "bailing_moe_v3",
    "deepseek_v41",
    "falcon_h1",
    "granitemoehybrid",
    "kimi_k3",
    "kimi_linear",
    "mamba2",
    "nemotron_h",
    "olmo_hybrid",
    "plamo2",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_next",
    "rwkv7",
]
