// The arange primitive, which counts from zero, and the ranges that are scaled from it.
#include <float.h>
#include <math.h>

#include "ops/ops.h"

typedef struct counter {
  int64_t count, dtype;
} counter;

static wf_status infer(const wf_call *call, wf_type *result) {
  const counter *attributes = call->attributes;
  *result = (wf_type){(wf_dtype)attributes->dtype, 1, {attributes->count}};
  return WF_OK;
}

static bool check(const wf_call *call) {
  const counter *how = call->attributes;
  return wf_call_has(call, 0, sizeof *how) &&
         (how->dtype == WF_INT64 || (how->dtype == WF_INT32 && how->count <= INT32_MAX));
}

const wf_primitive wf_arange_primitive = {.name = "arange",
                                          .role = WF_ROLE_KERNEL,
                                          .kernel = WF_KERNEL_ARANGE,
                                          .check = check,
                                          .infer = infer};

wf_array wf_iota(int64_t count, wf_dtype dtype) {
  counter attributes = {count, dtype};
  return wf_apply(&wf_arange_primitive, &attributes, sizeof attributes, NULL, 0);
}

// The whole part of a finite number, modulo 2^64.
static uint64_t wrap(double value) {
  uint64_t magnitude = (uint64_t)fmod(fabs(value), 0x1p64);
  return value < 0 ? -magnitude : magnitude;
}

// Wrapping arithmetic gives the same low bits at any width, so 32 bits do where the result has no
// more.
static wf_array integer_range(double start, double step, int64_t count, wf_dtype dtype) {
  uint64_t first = wrap(start), increment = wrap(step);
  bool is_whole = start == trunc(start) && step == trunc(step);
  if (!is_whole && count > 1) increment = wrap(start + step) - first;
  wf_dtype work = wf_dtype_size(dtype) <= 4 && count <= INT32_MAX ? WF_INT32 : WF_INT64;
  wf_array range = wf_iota(count, work);
  if (increment != 1) range = wf_mul(range, wf_integer_constant((int64_t)increment, work));
  return first ? wf_add(range, wf_integer_constant((int64_t)first, work)) : range;
}

static wf_array scaled_count(double start, double step, int64_t count, wf_dtype dtype) {
  wf_array range = wf_iota(count, count <= INT32_MAX ? WF_INT32 : WF_INT64);
  return wf_add(wf_mul(wf_astype(range, wf_wide_dtype(dtype)), count > 1 ? step : 0), start);
}

static wf_array float_range(double start, double step, int64_t count, wf_dtype dtype) {
  // The ends may fit where the distance between them does not.
  if (dtype != WF_FLOAT64 && fabs(step) * (double)(count - 1) > FLT_MAX) {
    return wf_mul(scaled_count(start / 2, step / 2, count, dtype), 2);
  }
  return scaled_count(start, step, count, dtype);
}

wf_array wf_arange(double start, double stop, double step, wf_dtype dtype) {
  if (dtype == WF_NO_DTYPE) dtype = WF_FLOAT32;
  bool is_float = wf_dtype_is_float(dtype);
  if (!is_float && !wf_dtype_is_integer(dtype)) {
    return wf_refuse_dtype("arange", "an integer or real float dtype", dtype);
  }
  double steps = ceil((stop - start) / step);
  if (!isfinite(start) || !isfinite(stop) || !isfinite(step) || step == 0 || steps > 0x1p62) {
    return wf_error_array(WF_VALUE_ERROR, "[arange] cannot count from %g to %g in steps of %g",
                          start, stop, step);
  }
  int64_t count = steps > 0 ? (int64_t)steps : 0;
  WF_SCOPE;
  wf_array range = (is_float ? float_range : integer_range)(start, step, count, dtype);
  return wf_escape(wf_astype(range, dtype));
}
