// Arrays filled with a value or with another array. They are maps, not broadcasts, so that they are
// stored row-major.
#include "ops/map.h"

static wf_array fill(const char *op, wf_ints shape, wf_array value, wf_dtype dtype) {
  WF_PROPAGATE(value);
  wf_type type;
  if (wf_make_type(op, dtype, shape, &type) || wf_check_broadcast(op, value, shape)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  return wf_escape(wf_convert_map(WF_OP_CAST, wf_convert(op, value, dtype), &type));
}

static wf_array fill_with_integer(const char *op, wf_ints shape, int64_t value, wf_dtype dtype) {
  wf_type type;
  if (wf_make_type(op, dtype ? dtype : WF_FLOAT32, shape, &type)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(wf_convert_map(WF_OP_CAST, wf_integer_constant(value, type.dtype), &type));
}

wf_array(wf_full)(wf_ints shape, wf_array value, wf_dtype dtype) {
  return fill("full", shape, value, dtype ? dtype : wf_dtype_of(value));
}

wf_array wf_zeros(wf_ints shape, wf_dtype dtype) {
  return fill_with_integer("zeros", shape, 0, dtype);
}

wf_array wf_ones(wf_ints shape, wf_dtype dtype) {
  return fill_with_integer("ones", shape, 1, dtype);
}

static wf_dtype dtype_like(wf_array a, const wf_like_options *options) {
  wf_like_options given;
  wf_copy_options(&given, sizeof given, options);
  return given.dtype ? given.dtype : a->dtype;
}

wf_array(wf_full_like)(wf_array a, wf_array value, const wf_like_options *options) {
  WF_PROPAGATE(a);
  return fill("full_like", wf_shape(a), value, dtype_like(a, options));
}

wf_array(wf_zeros_like)(wf_array a, const wf_like_options *options) {
  WF_PROPAGATE(a);
  return fill_with_integer("zeros_like", wf_shape(a), 0, dtype_like(a, options));
}

wf_array(wf_ones_like)(wf_array a, const wf_like_options *options) {
  WF_PROPAGATE(a);
  return fill_with_integer("ones_like", wf_shape(a), 1, dtype_like(a, options));
}

wf_array wf_copy(wf_array a) { return fill("copy", wf_shape(a), a, wf_dtype_of(a)); }

wf_array(wf_assign)(wf_array destination, wf_array source) {
  WF_PROPAGATE(destination);
  return fill("assign", wf_shape(destination), source, destination->dtype);
}

static wf_array scaled(const char *op, wf_array destination, wf_array alpha, wf_array source) {
  WF_PROPAGATE(destination, alpha, source);
  wf_ints shape = wf_shape(destination);
  if (wf_check_broadcast(op, alpha, shape)) return wf_last_error_array();
  return wf_mul(wf_convert(op, alpha, destination->dtype),
                fill(op, shape, source, destination->dtype));
}

wf_array(wf_scaled_cast)(wf_array destination, wf_array alpha, wf_array source) {
  WF_SCOPE;
  return wf_escape(scaled("scaled_cast", destination, alpha, source));
}

wf_array(wf_scaled_add)(wf_array destination, wf_array alpha, wf_array source) {
  WF_SCOPE;
  return wf_escape(wf_add(destination, scaled("scaled_add", destination, alpha, source)));
}
