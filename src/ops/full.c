// Arrays filled with a value. They are maps, not broadcasts, so that they are stored row-major.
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

wf_array(wf_full_like)(wf_array a, wf_array value) {
  WF_PROPAGATE(a);
  return fill("full_like", wf_shape(a), value, a->dtype);
}

wf_array wf_zeros_like(wf_array a) {
  WF_PROPAGATE(a);
  return wf_zeros(wf_shape(a), a->dtype);
}

wf_array wf_ones_like(wf_array a) {
  WF_PROPAGATE(a);
  return wf_ones(wf_shape(a), a->dtype);
}
