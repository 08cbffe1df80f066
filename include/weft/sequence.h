// Layers for sequences (..., positions, features): recurrent ones, attention, transformer blocks
// and encodings of position. The rules of nn.h hold here too. wf_rope is in fast.h.
#ifndef WEFT_SEQUENCE_H
#define WEFT_SEQUENCE_H

#include <weft/activation.h>
#include <weft/nn.h>

typedef struct wf_nn_recurrent_options {
  size_t size;
  int64_t features;  // of the hidden state; required
  bool no_bias;
  bool reverse;              // runs from the last position to the first
  wf_activation activation;  // only for wf_nn_rnn; default: wf_tanh

  // The state (..., features) to start from; default: zeros. Only an LSTM has a cell.
  wf_array hidden, cell;

  // Where to put the state that it ends with, if anywhere. On failure, that is the error array.
  wf_array *last_hidden, *last_cell;
} wf_nn_recurrent_options;

// The hidden state at each position, of which there is at least one. First values are uniform
// within +-1 / sqrt(features). The parameters are:
//   RNN   Wxh, Whh and bias
//   GRU   Wx, Wh and b, with the gates in the order reset, update, new; and bhn, inside the reset
//   LSTM  Wx, Wh and bias, in the order input, forget, cell, output
WF_API wf_array wf_nn_rnn(wf_params *params, const char *name, wf_array x,
                          const wf_nn_recurrent_options *options);
WF_API wf_array wf_nn_gru(wf_params *params, const char *name, wf_array x,
                          const wf_nn_recurrent_options *options);
WF_API wf_array wf_nn_lstm(wf_params *params, const char *name, wf_array x,
                           const wf_nn_recurrent_options *options);

typedef struct wf_nn_attention_options {
  size_t size;
  int64_t heads;        // required
  int64_t key_heads;    // divides `heads`; default: as many
  int64_t features;     // of the result; default: the input's
  int64_t width;        // of a head's queries and keys; default: features / heads
  int64_t value_width;  // default: the same
  bool bias;            // in the four linear layers

  wf_array keys;    // what the keys are made from; default: the input
  wf_array values;  // default: the same as the keys

  bool causal;                  // as in wf_scaled_dot_product_attention
  wf_array mask;                // likewise; wf_alibi gives one
  const wf_rope_options *rope;  // turns queries and keys; default: none
} wf_nn_attention_options;

// Multi-head attention, with the linear layers query_proj, key_proj, value_proj and out_proj.
WF_API wf_array wf_nn_attention(wf_params *params, const char *name, wf_array x,
                                const wf_nn_attention_options *options);

typedef struct wf_nn_transformer_options {
  size_t size;
  int64_t heads;             // required
  int64_t key_heads;         // default: as many
  int64_t hidden;            // features inside the feed-forward part; default: 4 times the input's
  wf_activation activation;  // default: wf_relu
  double dropout;            // after each attention, and after the activation
  bool norm_last;            // normalises each residual sum, and not the input of each branch

  bool causal;  // these three are for self-attention
  wf_array mask;
  const wf_rope_options *rope;

  wf_array memory;  // an encoder's result, which a second attention then looks at
  wf_array memory_mask;

  bool recompute;  // in the gradient, as wf_checkpoint does, to save memory
} wf_nn_transformer_options;

// One block, which keeps x's shape: MLX's TransformerEncoderLayer (attention, linear1, linear2,
// ln1, ln2) or, given a memory, its TransformerDecoderLayer (self_attention, cross_attention, ln3
// too).
WF_API wf_array wf_nn_transformer_block(wf_params *params, const char *name, wf_array x,
                                        const wf_nn_transformer_options *options);

// So many blocks, "<name>.layers.0" and on, and then the layer norm "<name>.ln".
WF_API wf_array wf_nn_transformer(wf_params *params, const char *name, wf_array x, int64_t blocks,
                                  const wf_nn_transformer_options *options);

typedef struct wf_sinusoidal_options {
  size_t size;
  double min_frequency;     // default: 0.0001
  double max_frequency;     // default: 1
  wf_optional_float scale;  // of the result; default: sqrt(2 / features)
  bool cos_first;
  bool full_turns;  // frequencies count turns, not radians
} wf_sinusoidal_options;

// For real positions (...), the sines and then the cosines at features / 2 frequencies, which fall
// geometrically: (..., features), in float32 at least.
WF_API wf_array wf_sinusoidal(wf_array positions, int64_t features,
                              const wf_sinusoidal_options *options);

// ALiBi as a float32 attention mask (heads, queries, keys): minus the distance, times a slope for
// each head. The last query stands at the last key.
WF_API wf_array wf_alibi(int64_t heads, int64_t queries, int64_t keys);

#ifdef WF_SUGAR
#define wf_nn_rnn(...) WF_CALL_3(wf_nn_rnn, wf_nn_recurrent_options, __VA_ARGS__, )
#define wf_nn_gru(...) WF_CALL_3(wf_nn_gru, wf_nn_recurrent_options, __VA_ARGS__, )
#define wf_nn_lstm(...) WF_CALL_3(wf_nn_lstm, wf_nn_recurrent_options, __VA_ARGS__, )
#define wf_nn_attention(...) WF_CALL_3(wf_nn_attention, wf_nn_attention_options, __VA_ARGS__, )
#define wf_nn_transformer_block(...) \
  WF_CALL_3(wf_nn_transformer_block, wf_nn_transformer_options, __VA_ARGS__, )
#define wf_nn_transformer(...) \
  WF_CALL_4(wf_nn_transformer, wf_nn_transformer_options, __VA_ARGS__, )
#define wf_sinusoidal(...) WF_CALL_2(wf_sinusoidal, wf_sinusoidal_options, __VA_ARGS__, )
#endif

#endif
