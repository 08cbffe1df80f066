// What a language model is made of. Every architecture is this one decoder, configured.
#pragma once

#include <weft/models/cache.h>

#include "common/loader.h"
#include "lm/rotary.h"

// How a layer mixes positions. The two kinds of attention come first, and index arrays.
typedef enum wf_mixer {
  WF_FULL_ATTENTION,
  WF_SLIDING_ATTENTION,
  WF_SHORT_CONV,
  WF_DELTA_NET
} wf_mixer;

enum { WF_ATTENTION_KINDS = 2 };

// Queries, keys and values come from three layers, or from the one that is `fused`.
typedef struct wf_lm_attention {
  wf_linear query, key, value, fused, output;
  wf_norm query_norm, key_norm;
  double scale;
} wf_lm_attention;

// A depthwise convolution over the latest positions.
typedef struct wf_causal_conv {
  wf_array taps;  // (channels, width, 1)
  wf_array bias;  // may be NULL
} wf_causal_conv;

typedef struct wf_short_conv {
  wf_linear input, output;
  wf_causal_conv conv;
} wf_short_conv;

typedef struct wf_delta_net {
  wf_linear input, gate, strength, step, output;
  wf_causal_conv conv;
  wf_array step_bias, decay_rate;  // float32 (value heads); the rates are negative
  wf_norm norm;
} wf_delta_net;

// With a router, the others are stacks of experts. `up` may hold the gate too, before itself.
typedef struct wf_feed_forward {
  wf_linear router, gate, up, down;
} wf_feed_forward;

// A norm that an architecture lacks is empty, and does nothing.
typedef struct wf_lm_layer {
  wf_mixer mixer;
  bool has_experts;
  wf_norm before_mixer, after_mixer, before_feed, after_feed;
  union {
    wf_lm_attention attention;
    wf_short_conv short_conv;
    wf_delta_net delta_net;
  };
  wf_feed_forward feed;
} wf_lm_layer;

// What an architecture has beyond Llama's design, whatever its config.json says.
typedef struct wf_lm_traits {
  bool head_norms;         // on each head of the queries and keys
  bool norms_after;        // on what the mixer and the feed-forward layer give
  bool norms_from_one;     // a folder stores a norm's weight less 1
  bool layer_norms;        // in place of RMS norms
  bool fused_attention;    // one matrix for queries, keys and values
  bool fused_gate;         // one matrix for the gate and the way up
  bool no_gate;            // a plain two-layer perceptron
  bool gated_attention;    // each query comes with a gate for its head's result
  bool query_bias;         // on keys and values too, but not on the output
  bool learned_positions;  // in place of rotary ones
  bool scaled_embeddings;  // by the root of the width
  bool transposed;         // a folder stores a layer's matrices as (inputs, outputs)
  bool needs_range;        // its activations overflow float16
} wf_lm_traits;

enum { WF_MAX_END_TOKENS = 32 };

struct wf_lm {
  const struct wf_architecture *architecture;
  wf_lm_traits traits;
  wf_lm_info info;
  bool has_tower;        // its folder also holds one that models/vision can run
  wf_dtype cache_dtype;  // of keys and values
  int32_t end_tokens[WF_MAX_END_TOKENS];

  int64_t width, feed_width, layer_count;
  int64_t head_count, key_head_count, head_width;
  int64_t window;  // of sliding attention
  int64_t conv_width;
  struct {
    int64_t count, used, width;
    bool normalizes;  // the shares of those that are used add up to 1
  } experts;
  struct {
    int64_t key_head_count, head_count, key_width, value_width;
    bool is_tiled;  // head i uses key head i % key_head_count, as in GGUF
  } delta;
  double eps, logit_cap;
  bool attention_bias, feed_bias, conv_bias, is_tied, lacks_head;
  wf_activation activation;
  wf_rotary rotary[WF_ATTENTION_KINDS];

  wf_linear embedding, positions, head;
  wf_lm_layer *layers;
  wf_norm final_norm;

  struct wf_module *modules;  // NULL until adapters or tuning need them
  size_t module_count;

  wf_loader loader;
  bool is_gguf;
  double norm_offset;  // what its file has taken from the weights of norms
  const char *prefix;  // of the weights' names, apart from the head's
  wf_arena arena;      // holds the layers and the settings
  wf_json config;      // all of config.json
  wf_tokenizer *tokenizer;
  wf_problem tokenizer_problem;
};

// The channels that a delta net convolves: queries, keys and values.
static inline int64_t wf_delta_channels(const wf_lm *lm) {
  return 2 * lm->delta.key_head_count * lm->delta.key_width +
         lm->delta.head_count * lm->delta.value_width;
}

// The model at a resolved `path`, with its weights checked but still lazy and with no tokenizer.
wf_lm *wf_lm_open(const char *path, const wf_lm_load_options *options);
