// Conversions between dtypes, and between complex numbers and their parts.
#include "ops/map.h"

static wf_array convert(wf_scalar_op op, wf_array a, wf_dtype dtype) {
  WF_PROPAGATE(a);
  wf_type type = wf_type_of(a);
  type.dtype = dtype;
  return wf_convert_map(op, a, &type);
}

wf_array wf_astype(wf_array a, wf_dtype dtype) {
  WF_PROPAGATE(a);
  if (!wf_dtype_size(dtype)) {
    return wf_error_array(WF_TYPE_ERROR, "[astype] %d is no dtype", (int)dtype);
  }
  if (a->weak) return wf_constant(((const wf_constant_attributes *)a->attributes)->number, dtype);
  if (a->dtype == dtype) return wf_unchanged(a);
  if (a->dtype != WF_COMPLEX64 && dtype != WF_COMPLEX64) return convert(WF_OP_CAST, a, dtype);
  WF_SCOPE;
  if (dtype == WF_COMPLEX64) return wf_escape(wf_make_complex(a, 0.0));
  return wf_escape(dtype == WF_BOOL ? wf_not_equal(a, 0) : wf_astype(wf_real(a), dtype));
}

wf_array wf_astype_slope(wf_point p) { return p.d; }

wf_array wf_bitcast(wf_array a, wf_dtype dtype) { return convert(WF_OP_BITCAST, a, dtype); }
WF_NO_SLOPE(bitcast);

// A complex number varies as the pair of its parts. So the next three slopes pick a part of a
// complex `d`, and put a real `d` in its place.
static wf_array exchange_part(wf_array d, bool imaginary) {
  if (d->dtype == WF_COMPLEX64) return imaginary ? wf_imag(d) : wf_real(d);
  return imaginary ? wf_make_complex(0.0, d) : wf_make_complex(d, 0.0);
}

wf_array(wf_make_complex)(wf_array real, wf_array imag) {
  WF_PROPAGATE(real, imag);
  if (real->dtype == WF_COMPLEX64 || imag->dtype == WF_COMPLEX64) {
    return wf_refuse_dtype("make_complex", "real numbers", WF_COMPLEX64);
  }
  return wf_map_in(WF_FLOAT32, WF_OP_COMPLEX, real, imag);
}

wf_array wf_make_complex_slope(wf_point p) { return exchange_part(p.d, p.input == 1); }

wf_array wf_real(wf_array a) {
  WF_PROPAGATE(a);
  return a->dtype == WF_COMPLEX64 ? wf_map(WF_OP_REAL, &a) : wf_unchanged(a);
}

wf_array wf_real_slope(wf_point p) { return exchange_part(p.d, false); }

wf_array wf_imag(wf_array a) {
  WF_PROPAGATE(a);
  return a->dtype == WF_COMPLEX64 ? wf_map(WF_OP_IMAG, &a) : wf_zeros_like(a);
}

wf_array wf_imag_slope(wf_point p) { return exchange_part(p.d, true); }

wf_array wf_conjugate(wf_array a) {
  WF_PROPAGATE(a);
  if (a->dtype != WF_COMPLEX64) return wf_unchanged(a);
  WF_SCOPE;
  return wf_escape(wf_make_complex(wf_real(a), wf_neg(wf_imag(a))));
}
