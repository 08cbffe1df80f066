// The inside of a wf_params, which optimizers update.
#pragma once

#include <weft/params.h>

enum { WF_NAME_SIZE = 1024 };

// The metadata that marks a file as a checkpoint, and holds its version.
#define WF_CHECKPOINT_KEY "weft.checkpoint"

typedef struct wf_freezing {
  struct wf_freezing *earlier;
  bool is_frozen;
  char pattern[];
} wf_freezing;

struct wf_params {
  wf_dict *values;
  wf_dict *states;    // has the names of the values that layers have declared to be state
  wf_dict *advanced;  // the next values that the latest loss gave to state
  wf_freezing *freezing;
  wf_params_options options;
  wf_params_mode mode;
  bool complete;  // a file gave the whole model, so layers may create nothing

  // While a gradient is being taken: what layers get in place of the first `traced_count` values.
  const wf_array *traced;
  size_t traced_count;
};

// Whether `a` has exactly this shape.
bool wf_has_shape(wf_array a, wf_ints shape);

// Writes "layer.name", or just the name if `layer` is NULL or empty.
wf_status wf_join_names(const char *layer, const char *name, char joined[WF_NAME_SIZE]);

// Whether `name` matches a pattern of the kind that wf_params_freeze takes.
bool wf_name_matches(const char *name, const char *pattern);

bool wf_params_is_frozen(const wf_params *params, const char *name);

// The value that layers see at a position.
wf_array wf_params_at(const wf_params *params, size_t position);

// The values that `params` would have after loading these, in a new dictionary; NULL on failure.
wf_dict *wf_params_merged(const wf_params *params, const wf_dict *loaded, bool partial);
