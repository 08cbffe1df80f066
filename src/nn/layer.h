// What layers share: their checks and their parameters.
#pragma once

#include <weft/params.h>

// One call of a layer.
typedef struct wf_layer {
  const char *op;
  wf_params *params;
  const char *name;
  wf_array x;  // its input, whose dtype the parameters are cast to
} wf_layer;

// Checks that the layer has a name, and that x is floats with at least `ndim` axes. `takes` is the
// shape in a message, such as "(..., inputs)".
wf_status wf_check_layer(const wf_layer *layer, int ndim, const char *takes);

// Checks that an option that counts something is above 0.
wf_status wf_check_count(const wf_layer *layer, const char *option, int64_t count);

// A parameter that starts uniform within +-1 / sqrt(fan_in), or as a constant.
wf_array wf_uniform_parameter(const wf_layer *layer, const char *name, wf_ints shape,
                              double fan_in);
wf_array wf_constant_parameter(const wf_layer *layer, const char *name, wf_ints shape,
                               double value);

// How a layer's weight and bias start: as above, unless the caller gave an initializer.
typedef struct wf_start {
  double fan_in;
  wf_initializer initializer;
  void *context;
} wf_start;

wf_array wf_layer_weight(const wf_layer *layer, wf_ints shape, wf_start start);

// y plus a bias along its last axis.
wf_array wf_add_bias(const wf_layer *layer, wf_array y, wf_start start);

// Integers as indices, of which a negative one is out of range rather than counted from the end.
wf_array wf_strict_indices(const char *op, wf_array indices);
