// The small float formats E4M3 and E2M1, in arithmetic on the bits of float32.
#include <math.h>

#include "ops/map.h"
#include "ops/quantized.h"

// The code of the nearest magnitude in a format that has no infinity.
static wf_array encode_magnitude(wf_array a, int mantissa_bits, int bias, double largest) {
  int dropped = 23 - mantissa_bits;
  wf_array magnitude = wf_abs(a);
  magnitude = wf_where(wf_less(magnitude, largest), magnitude, largest);
  wf_array bits = wf_bitcast(magnitude, WF_UINT32);
  wf_array odd = wf_bitwise_and(wf_right_shift(bits, dropped), 1);
  wf_array rounded = wf_right_shift(wf_add(wf_add(bits, odd), (1 << (dropped - 1)) - 1), dropped);
  wf_array normal = wf_sub(rounded, (127 - bias) << mantissa_bits);
  wf_array subnormal = wf_round(wf_mul(magnitude, ldexp(1, bias - 1 + mantissa_bits)));
  return wf_where(wf_less(magnitude, ldexp(1, 1 - bias)), wf_astype(subnormal, WF_UINT32), normal);
}

// MLX gives -0 no sign in this format, and keeps it in the next.
wf_array wf_encode_e2m1(wf_array a) {
  wf_array sign = wf_left_shift(wf_astype(wf_less(a, 0), WF_UINT32), 3);
  return wf_bitwise_or(encode_magnitude(a, 1, 1, 6), sign);
}

wf_array wf_encode_e4m3(wf_array a) {
  WF_PROPAGATE(a);
  wf_array sign = wf_bitwise_and(wf_right_shift(wf_bitcast(a, WF_UINT32), 24), 0x80);
  return wf_where(wf_isnan(a), 0x7f, wf_bitwise_or(encode_magnitude(a, 3, 7, 448), sign));
}

wf_array wf_to_fp8(wf_array a) {
  WF_PROPAGATE(a);
  if (!wf_dtype_is_float(a->dtype)) return wf_refuse_dtype("to_fp8", "real floats", a->dtype);
  WF_SCOPE;
  return wf_escape(wf_astype(wf_encode_e4m3(wf_astype(a, WF_FLOAT32)), WF_UINT8));
}

wf_array wf_from_fp8(wf_array a, wf_dtype dtype) {
  WF_PROPAGATE(a);
  if (!dtype) dtype = WF_BFLOAT16;
  if (a->dtype != WF_UINT8) return wf_refuse_dtype("from_fp8", "uint8", a->dtype);
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype("from_fp8", "a real float dtype", dtype);
  WF_SCOPE;
  wf_array bits = wf_astype(a, WF_UINT32), code = wf_bitwise_and(bits, 0x7f);
  wf_array normal = wf_add(wf_left_shift(code, 20), (127 - 7) << 23);
  wf_array subnormal = wf_bitcast(wf_mul(wf_astype(code, WF_FLOAT32), 0x1p-9), WF_UINT32);
  wf_array magnitude = wf_where(wf_less(code, 8), subnormal, normal);
  magnitude = wf_where(wf_equal(code, 0x7f), 0x7fc00000, magnitude);
  wf_array value = wf_bitwise_or(magnitude, wf_left_shift(wf_bitwise_and(bits, 0x80), 24));
  return wf_escape(wf_astype(wf_bitcast(value, WF_FLOAT32), dtype));
}
