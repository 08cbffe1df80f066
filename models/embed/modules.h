// What follows the transformer in a sentence-transformers folder: pooling, and then dense layers
// and normalisation.
#pragma once

#include "embed/backbone.h"

enum { WF_MAX_POOLINGS = 6, WF_MAX_STAGES = 8 };

// A Dense module or, with no layer, a Normalize one.
typedef struct wf_stage {
  wf_loader loader;
  wf_linear layer;
  wf_activation activation;
} wf_stage;

// Starts as {0}.
typedef struct wf_modules {
  wf_pooling poolings[WF_MAX_POOLINGS];  // their results are joined
  int64_t pooling_count;
  bool skips_prompt;
  wf_stage stages[WF_MAX_STAGES];
  int64_t stage_count;
  int64_t dense_width;  // of the last dense layer's result, or 0
  int64_t kept_width;   // the folder's truncate_dim, or 0
} wf_modules;

// Failures give only their cause.
wf_status wf_modules_load(wf_modules *modules, wf_backbone *backbone);
void wf_modules_free(wf_modules *modules);

// How a call uses them.
typedef struct wf_module_choices {
  wf_pooling pooling;
  wf_vector_length length;
  int64_t dimensions;
  int64_t prompt_tokens;  // at the start of each text
} wf_module_choices;

// Checks the choices, and gives the width of a vector; 0 on failure.
int64_t wf_modules_width(const wf_modules *modules, int64_t state_width,
                         const wf_module_choices *choices);

// The float32 vectors (count, width) of `states` (count, longest, state_width), whose rows have
// those `lengths` (count).
wf_array wf_modules_apply(const wf_modules *modules, const wf_module_choices *choices,
                          wf_array states, wf_array lengths);

// Each row over its length. Zeros stay zeros.
wf_array wf_unit_vectors(wf_array x);
