// RMS and layer norm. The weight and the bias are maps, which become the kernel's epilogue.
#include "ops/rowwise.h"

// Checks a weight or a bias, which may be NULL, and promotes `dtype` with it.
static wf_status admit(const char *op, const char *name, wf_array x, wf_array a, wf_dtype *dtype) {
  if (!a) return WF_OK;
  if (wf_check(a)) return wf_last_status();
  *dtype = wf_promote_types(*dtype, a->dtype);
  if (a->ndim == 1 && a->size == wf_dim(x, -1)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] a %s of shape %s does not fit the last axis of shape %s", op,
                 name, WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(x)));
}

static wf_array normalize(const char *name, wf_rowwise_op op, wf_array x,
                          const wf_normalize_options *options) {
  wf_normalize_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_PROPAGATE(x);
  if (x->ndim == 0) return wf_error_array(WF_VALUE_ERROR, "[%s] needs at least one axis", name);
  wf_dtype dtype = x->dtype;
  if (admit(name, "weight", x, given.weight, &dtype) ||
      admit(name, "bias", x, given.bias, &dtype)) {
    return wf_last_error_array();
  }
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype(name, "real floats", dtype);
  double eps = given.eps.is_set ? given.eps.value : 1e-5;
  if (!(eps >= 0)) return wf_error_array(WF_VALUE_ERROR, "[%s] eps is %g, not >= 0", name, eps);

  WF_SCOPE;
  wf_array y = wf_rowwise((wf_rowwise_attributes){.op = op, .eps = eps}, wf_astype(x, dtype), NULL);
  if (given.weight) y = wf_mul(y, given.weight);
  return wf_escape(given.bias ? wf_add(y, given.bias) : y);
}

wf_array(wf_rms_norm)(wf_array x, const wf_normalize_options *options) {
  return normalize("rms_norm", WF_ROWWISE_RMS_NORM, x, options);
}

wf_array(wf_layer_norm)(wf_array x, const wf_normalize_options *options) {
  return normalize("layer_norm", WF_ROWWISE_LAYER_NORM, x, options);
}
