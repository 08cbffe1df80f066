// Evenly spaced points, the windows that are sampled at them, and grids of coordinates.
#include <inttypes.h>
#include <math.h>

#include "core/outputs.h"
#include "ops/ops.h"

static wf_array count_to(int64_t count) {
  return wf_iota(count, count <= INT32_MAX ? WF_INT32 : WF_INT64);
}

wf_array(wf_linspace)(double start, double stop, int64_t count,
                      const wf_linspace_options *options) {
  wf_linspace_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_FLOAT32;
  bool is_float = wf_dtype_is_float(dtype);
  if (!is_float && !wf_dtype_is_integer(dtype)) {
    return wf_refuse_dtype("linspace", "an integer or real float dtype", dtype);
  }
  if (count < 0 || !isfinite(stop - start)) {
    return wf_error_array(WF_VALUE_ERROR, "[linspace] cannot put %" PRId64 " points from %g to %g",
                          count, start, stop);
  }
  int64_t steps = given.no_endpoint || count <= 1 ? count : count - 1;
  // A lone step is never taken, and may be too long for the dtype.
  double step = steps > 1 ? (stop - start) / (double)steps : 0;
  // Floats count from the nearer end, so both are exact. Integers follow NumPy's arithmetic, since
  // its last bit decides a floor.
  wf_dtype work = is_float ? wf_wide_dtype(dtype) : WF_FLOAT64;
  WF_SCOPE;
  wf_array index = count_to(count);
  wf_array rising = wf_add(wf_mul(wf_astype(index, work), step), start);
  wf_array falling = wf_sub(stop, wf_mul(wf_astype(wf_sub(steps, index), work), step));
  wf_array points =
      wf_where(wf_less(index, is_float ? steps / 2 + steps % 2 : steps), rising, falling);
  return wf_escape(wf_astype(is_float ? points : wf_floor(points), dtype));
}

// A window is a function of the triangle that rises from 0 at its ends to 1 in its middle.
static wf_array sample_window(const char *op, int64_t length, wf_array (*curve)(wf_array rise)) {
  if (length < 0) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the length %" PRId64 " is negative", op, length);
  }
  if (length <= 1) return wf_ones(WF_SHAPE(length), WF_FLOAT32);
  WF_SCOPE;
  wf_array index = count_to(length), from_end = wf_minimum(index, wf_sub(length - 1, index));
  return wf_escape(curve(wf_div(from_end, (double)(length - 1) / 2)));
}

// The sums of cosines are written in sin^2, in which nothing cancels near the ends.
static wf_array hann(wf_array rise) { return wf_square(wf_sin(wf_mul(rise, acos(0)))); }

static wf_array hamming(wf_array rise) { return wf_add(0.08, wf_mul(0.92, hann(rise))); }

static wf_array blackman(wf_array rise) {
  wf_array bell = hann(rise);
  return wf_mul(bell, wf_add(0.36, wf_mul(0.64, bell)));
}

wf_array wf_bartlett(int64_t length) { return sample_window("bartlett", length, wf_positive); }

wf_array wf_blackman(int64_t length) { return sample_window("blackman", length, blackman); }

wf_array wf_hamming(int64_t length) { return sample_window("hamming", length, hamming); }

wf_array wf_hanning(int64_t length) { return sample_window("hanning", length, hann); }

static wf_status make_grids(const wf_array *arrays, size_t count, wf_array *grids,
                            const wf_meshgrid_options *given) {
  if (count && (!arrays || !grids)) return wf_fail(WF_VALUE_ERROR, "[meshgrid] a list is NULL");
  if (count > WF_MAX_NDIM) {
    return wf_fail(WF_VALUE_ERROR, "[meshgrid] takes at most %d arrays, not %zu", WF_MAX_NDIM,
                   count);
  }
  for (size_t i = 0; i < count; i++) {
    size_t own_axis = given->matrix_indexing || count == 1 || i > 1 ? i : 1 - i;
    int64_t shape[WF_MAX_NDIM];
    for (size_t axis = 0; axis < count; axis++) shape[axis] = axis == own_axis ? -1 : 1;
    grids[i] = wf_reshape(arrays[i], (wf_ints){shape, count});
  }
  return given->sparse ? WF_OK : wf_broadcast_arrays(grids, count, grids);
}

wf_status(wf_meshgrid)(const wf_array *arrays, size_t count, wf_array *grids,
                       const wf_meshgrid_options *options) {
  wf_meshgrid_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_scope scope = wf_scope_open();
  return wf_close_with(&scope, make_grids(arrays, count, grids, &given), grids, count);
}
