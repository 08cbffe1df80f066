// The transformer encoder that text, speech and vision models share: blocks of attention and a
// feed-forward layer, each with a layer norm before it or after.
#pragma once

#include "common/loader.h"

// Writes `prefix`, a dot unless that is empty, and `name`. Returns `whole`.
const char *wf_module_name(char whole[WF_NAME_SIZE], const char *prefix, const char *name);

typedef struct wf_attention_names {
  const char *query, *key, *value, *output;
} wf_attention_names;

// Which projections have no bias.
typedef enum wf_attention_biases {
  WF_ALL_BIASES,
  WF_NO_KEY_BIAS,
  WF_ONLY_OUTPUT_BIAS,
} wf_attention_biases;

// Attention with several heads, whose four matrices are square.
typedef struct wf_attention {
  wf_linear query, key, value, output;
  int64_t head_count;
} wf_attention;

// The modules are `prefix` joined to each of `names`.
wf_attention wf_attention_load(wf_loader *loader, const char *prefix,
                               const wf_attention_names *names, int64_t width, int64_t head_count,
                               wf_attention_biases biases);

// A projection of x (batch, positions, width), as (batch, heads, positions, width / heads).
wf_array wf_attention_heads(const wf_attention *attention, const wf_linear *projection, wf_array x);

// Attends, with heads as wf_attention_heads gives them, and projects the result to (batch, queries,
// width). `visible` may be NULL, and otherwise has its size set.
wf_array wf_attention_mix(const wf_attention *attention, wf_array queries, wf_array keys,
                          wf_array values, const wf_attention_options *visible);

// Both steps, with the queries from `x` and the keys and values from `source`, which may be `x`.
wf_array wf_attention_apply(const wf_attention *attention, wf_array x, wf_array source,
                            const wf_attention_options *visible);

// The modules of one block, after its prefix and number.
typedef struct wf_encoder_names {
  wf_attention_names attention;
  const char *attention_norm, *up, *down, *feed_norm;
} wf_encoder_names;

typedef struct wf_encoder_settings {
  int64_t block_count, width, head_count, feed_width;
  wf_activation activation;
  double eps;
  bool norm_first;  // x + f(norm(x)) as in ViT, and not norm(x + f(x)) as in BERT
  wf_attention_biases biases;
} wf_encoder_settings;

// The activation that a setting names; one that Weft lacks is noted in the problem.
wf_activation wf_config_activation(const wf_config *config, const char *key, const char *otherwise);

// Reads num_hidden_layers, hidden_size, num_attention_heads, intermediate_size, hidden_act and
// layer_norm_eps. `usual` has the defaults, with 0 for a size that must be there.
wf_encoder_settings wf_encoder_configure(const wf_config *config, wf_encoder_settings usual);

typedef struct wf_encoder_block {
  wf_attention attention;
  wf_linear up, down;
  wf_norm attention_norm, feed_norm;
} wf_encoder_block;

// Starts as {0}. It borrows its arrays from the loader.
typedef struct wf_encoder {
  wf_encoder_settings settings;
  WF_VECTOR(wf_encoder_block) blocks;
} wf_encoder;

// Block i's modules are "PREFIX.i.NAME". A failure is noted in the loader's problem.
void wf_encoder_load(wf_encoder *encoder, wf_loader *loader, const char *prefix,
                     const wf_encoder_names *names, wf_encoder_settings settings);
void wf_encoder_free(wf_encoder *encoder);

// All the blocks, on x (batch, positions, width). `visible` may be NULL; its `key_lengths` hide
// padding, and its `mask` hides keys or adds a bias to their scores. A norm before the first block
// or after the last is the model's to apply.
wf_array wf_encoder_apply(const wf_encoder *encoder, wf_array x,
                          const wf_attention_options *visible);

// Sequences that lie end to end, as runs of those that have one length.
typedef struct wf_packing {
  const struct wf_run { int64_t count, length; } * runs;
  size_t run_count;
} wf_packing;

// The same on x (tokens, width), with no padding. `visible` is not NULL. Its `mask`, if any, is
// (heads, longest, longest), of which each run takes its first rows and columns.
wf_array wf_encoder_apply_packed(const wf_encoder *encoder, wf_array x, const wf_packing *packing,
                                 const wf_attention_options *visible);
