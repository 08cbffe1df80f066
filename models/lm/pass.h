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
} wf_pass;

// The logits (rows, last, vocabulary) of int32 `tokens` (rows, count).
wf_array wf_decode(const wf_pass *pass, wf_array tokens, int64_t last);

// The recurrent mixers, for the layer with that index.
wf_array wf_mix_by_short_conv(const wf_pass *pass, int64_t index, wf_array x);
wf_array wf_mix_by_delta_net(const wf_pass *pass, int64_t index, wf_array x);
