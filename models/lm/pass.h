// One pass of some tokens through the decoder, and the layers that mix their positions.
//
// Between layers, activations are (rows * count, width), which spares each product two reshapes.
#pragma once

#include "lm/model.h"

typedef struct wf_pass {
  const wf_lm *lm;
  wf_lm_cache *cache;  // may be NULL
  int64_t rows, count;
  wf_turns turns[WF_ATTENTION_KINDS];
  bool recomputes;      // a gradient keeps only each block's input
  wf_array embeddings;  // (rows, count, width), read in place of negative tokens; may be NULL
} wf_pass;

// What the last block gives, (rows * last, width), for integer `tokens` (rows, count).
wf_array wf_decode(const wf_pass *pass, wf_array tokens, int64_t last);

// The same for every position, with no cache and no check of the tokens.
wf_array wf_lm_states(const wf_lm *lm, wf_array tokens, bool recomputes);

// The logits (positions, vocabulary) of any rows of those states.
wf_array wf_lm_logits(const wf_lm *lm, wf_array states);

// The recurrent mixers, for the layer with that index.
wf_array wf_mix_by_short_conv(const wf_pass *pass, int64_t index, wf_array x);
wf_array wf_mix_by_delta_net(const wf_pass *pass, int64_t index, wf_array x);
