// Layers that work element by element: dropout and PReLU.
#include <weft/weft.h>

#include "nn/floats.h"
#include "nn/layer.h"
#include "nn/options.h"

// One draw serves all places along the `rank` axes before the last.
static wf_array dropout(const char *op, const wf_params *params, wf_array x, double rate,
                        int rank) {
  if (wf_check(x)) return wf_last_error_array();
  if (!params) return wf_error_array(WF_VALUE_ERROR, "[%s] the parameters are NULL", op);
  if (!wf_dtype_is_float(wf_dtype_of(x))) {
    return wf_error_array(WF_TYPE_ERROR, "[%s] takes floats, not %s", op,
                          wf_dtype_name(wf_dtype_of(x)));
  }
  if (!(rate >= 0 && rate < 1)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the rate %g is not in [0, 1)", op, rate);
  }
  int ndim = wf_ndim(x);
  if (rank && ndim != rank + 1 && ndim != rank + 2) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] takes %d or %d axes, not %s", op, rank + 1,
                          rank + 2, WF_INTS_TEXT(wf_shape(x)));
  }
  if (rate == 0 || !wf_params_is_training(params)) return wf_autorelease(wf_retain(x));
  WF_SCOPE;
  int64_t shape[WF_MAX_NDIM];
  for (int i = 0; i < ndim; i++) shape[i] = i >= ndim - 1 - rank && i < ndim - 1 ? 1 : wf_dim(x, i);
  wf_array is_kept = wf_random_bernoulli(1 - rate, .shape = {shape, (size_t)ndim});
  return wf_escape(wf_where(is_kept, wf_rounded_like(wf_mul(wf_widened(x), 1 / (1 - rate)), x), 0));
}

wf_array wf_nn_dropout(const wf_params *params, wf_array x, double rate) {
  return dropout("dropout", params, x, rate, 0);
}

wf_array wf_nn_dropout1d(const wf_params *params, wf_array x, double rate) {
  return dropout("dropout1d", params, x, rate, 1);
}

wf_array wf_nn_dropout2d(const wf_params *params, wf_array x, double rate) {
  return dropout("dropout2d", params, x, rate, 2);
}

wf_array wf_nn_dropout3d(const wf_params *params, wf_array x, double rate) {
  return dropout("dropout3d", params, x, rate, 3);
}

wf_array(wf_nn_prelu)(wf_params *params, const char *name, wf_array x,
                      const wf_nn_prelu_options *options) {
  wf_nn_prelu_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {"prelu", params, name, x};
  if (wf_check_layer(&layer, 1, "(..., C)")) return wf_last_error_array();
  WF_SCOPE;
  wf_ints shape = WF_SHAPE(given.per_channel ? wf_dim(x, -1) : 1);
  return wf_escape(
      wf_prelu(x, wf_constant_parameter(&layer, "weight", shape, wf_float_or(given.slope, 0.25))));
}
