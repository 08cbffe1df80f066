// The layers that neural networks spend their time in, each as one or a few kernels.
//
// They take real floats; anything else is a type error, and a shape that does not fit is a value
// error. Sums of 16-bit floats are kept in float32.
#ifndef WEFT_FAST_H
#define WEFT_FAST_H

#include <weft/array.h>

typedef struct wf_normalize_options {
  size_t size;
  wf_array weight, bias;  // each (features), or NULL for none
  wf_optional_float eps;  // not negative; default: 1e-5
} wf_normalize_options;

// x / sqrt(mean(x^2) + eps) * weight + bias, along the last axis of x (..., features). The three
// are promoted to one dtype, and the quotient is rounded to it before the weight is applied.
WF_API wf_array wf_rms_norm(wf_array x, const wf_normalize_options *options);

// The same for x - mean(x).
WF_API wf_array wf_layer_norm(wf_array x, const wf_normalize_options *options);

typedef struct wf_cross_entropy_options {
  size_t size;
  double label_smoothing;  // the share of the target, from 0 to 1, that is spread over all classes
} wf_cross_entropy_options;

// Each example's -log(softmax(logits)[label]), for logits (..., classes) and integer labels (...).
// The result has the labels' shape, and is float32, or float64 for float64 logits.
// A logit of -infinity rules its class out. A label that is negative or too large is an index
// error when the result is evaluated.
WF_API wf_array wf_cross_entropy(wf_array logits, wf_array labels,
                                 const wf_cross_entropy_options *options);

typedef struct wf_rope_options {
  size_t size;
  int64_t dims;             // how many leading features are turned, an even number; default: all
  bool traditional;         // pairs feature 2i with 2i + 1, and not i with i + dims / 2
  double base;              // default: 10000
  wf_array freqs;           // in place of a base: (dims / 2) divisors; infinity leaves a pair alone
  wf_optional_float scale;  // of the positions; default: 1
  int64_t offset;           // the first position
  wf_array offsets;         // integers added to it: one, or one for each index of x's first axis
} wf_rope_options;

// Rotary position embedding of x (..., positions, features), in its shape and dtype. Pair i at
// index t is turned by the angle (offset + t) * scale / base^(2i / dims), or with freqs[i] as the
// divisor. Angles are found in about double precision, so far positions lose nothing in float32.
// Changing the offsets reuses the plan of an eval.
WF_API wf_array wf_rope(wf_array x, const wf_rope_options *options);

// A query's position counts so that the last query stands at the last key. All the limits that are
// given apply together.
typedef struct wf_attention_options {
  size_t size;
  wf_optional_float scale;  // of the dot products; default: 1 / sqrt(width)
  bool causal;              // a query sees no key after its position
  int64_t window;           // it sees only keys that are fewer positions away; default: all

  // Broadcasts to (..., heads, queries, keys). A bool mask is true for the keys that are seen; a
  // float one is added to the scores, and hides a key with -infinity.
  wf_array mask;

  // Floats that broadcast to (..., heads): the score of one more key, whose value is zero.
  wf_array sinks;

  // Integers that broadcast to (...), and are clamped to [0, keys]: each example has only that many
  // keys, and the rest are never read. A cache can so fill up while its shape, and the plan, stay.
  wf_array key_lengths;
} wf_attention_options;

// softmax(scale * queries keys^T + mask) values, for queries (..., heads, queries, width), keys
// (..., key_heads, keys, width) and values (..., key_heads, keys, value_width), which are promoted
// to one dtype. The result is (..., heads, queries, value_width). Each run of heads / key_heads
// heads shares a key head. A query that sees no key gives zeros, and has no gradient. A NaN or an
// infinity in a key or value that is hidden, but within the length, may still spoil a result.
//
// Views, such as a part of a cache, are read where they lie. The matrix of scores is never stored
// for the result or its vjp. It is for the gradient of a mask, for a jvp, for higher derivatives,
// and on a GPU if width + value_width > 2048. Past some 100,000 keys, the relative error in float32
// can exceed 1e-5.
WF_API wf_array wf_scaled_dot_product_attention(wf_array queries, wf_array keys, wf_array values,
                                                const wf_attention_options *options);

typedef struct wf_gated_delta_options {
  size_t size;
  wf_array initial_state;  // default: zeros
  wf_array mask;  // (batch, positions); where it is false, the state stays and the result is 0
  wf_array *final_state;  // where to put it; an error array on failure
} wf_gated_delta_options;

// The gated delta rule (Yang, Kautz and Hatamizadeh, 2024). At each position, a head's state S
// (value_width, width) decays and is then corrected towards giving the value for the key:
//
//     S = S * decay;   S = S + strength * (value - S key) key^T;   result = S query
//
// Queries and keys are (batch, positions, key_heads, width), and values (batch, positions, heads,
// value_width), as is the result, which has the queries' dtype. Each run of heads / key_heads heads
// shares a key head. Strengths are (batch, positions, heads), as are decays, unless they have one
// more axis of `width`. The state is (batch, heads, value_width, width), in float32 or, for float64
// queries, in that. The graph has a few ops for each position.
WF_API wf_array wf_gated_delta(wf_array queries, wf_array keys, wf_array values, wf_array decays,
                               wf_array strengths, const wf_gated_delta_options *options);

#ifdef WF_SUGAR
#define wf_gated_delta(...) WF_GATED_DELTA(__VA_ARGS__, )
#define WF_GATED_DELTA(queries, keys, values, decays, strengths, ...) \
  (wf_gated_delta)(queries, keys, values, decays, strengths,          \
                   WF_OPTIONS(wf_gated_delta_options, __VA_ARGS__))
#define wf_rope(...) WF_CALL_1(wf_rope, wf_rope_options, __VA_ARGS__, )
#define wf_scaled_dot_product_attention(...) \
  WF_CALL_3(wf_scaled_dot_product_attention, wf_attention_options, __VA_ARGS__, )
#define wf_rms_norm(...) WF_CALL_1(wf_rms_norm, wf_normalize_options, __VA_ARGS__, )
#define wf_layer_norm(...) WF_CALL_1(wf_layer_norm, wf_normalize_options, __VA_ARGS__, )
#define wf_cross_entropy(...) WF_CALL_2(wf_cross_entropy, wf_cross_entropy_options, __VA_ARGS__, )
#endif

#endif
