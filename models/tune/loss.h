// The loss of a language model on a batch.
#pragma once

#include "tune/batch.h"

typedef struct wf_loss_mode {
  bool learns;      // a gradient will be taken
  bool recomputes;  // and is to compute each block again
  double boost;     // multiplies that gradient, but not the value
} wf_loss_mode;

// The sum of each target's -log p times its weight, as float32.
wf_array wf_batch_loss(const wf_lm *lm, const wf_array batch[WF_BATCH_ARRAYS], wf_loss_mode mode);

// `a`, with its gradient multiplied by `factor`.
wf_array wf_scale_gradient(wf_array a, double factor);
