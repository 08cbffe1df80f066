// The inside of a wf_params, which optimizers update.
#pragma once

#include <weft/params.h>

struct wf_params {
  wf_dict *values;
  wf_params_options options;
  bool complete;  // a file gave the whole model, so layers may create nothing

  // While a gradient is being taken: what layers get in place of the first `traced_count` values.
  const wf_array *traced;
  size_t traced_count;
};

// Whether `a` has exactly this shape.
bool wf_has_shape(wf_array a, wf_ints shape);
