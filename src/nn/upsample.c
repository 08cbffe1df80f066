// Resizing, one axis at a time: each new place is a weighted sum of a few old ones, its taps.
#include <math.h>
#include <weft/weft.h>

#include "nn/floats.h"

// Keys's cubic filter at a distance of at least 0.
static wf_array cubic(wf_array d, double a) {
  wf_array near = wf_add(wf_mul(wf_sub(wf_mul(d, a + 2), a + 3), wf_square(d)), 1);
  wf_array far = wf_mul(wf_mul(wf_sub(d, 1), wf_square(wf_sub(d, 2))), a);
  return wf_where(wf_less_equal(d, 1), near, wf_where(wf_less(d, 2), far, 0));
}

// Where the new places lie among the old: a whole part and a fraction, each (length, 1). Integers
// keep both exact on any device.
static void locate(int64_t old, int64_t length, bool align_corners, wf_dtype dtype, wf_array *whole,
                   wf_array *fraction) {
  wf_array i = wf_reshape(wf_arange(0, (double)length, 1, WF_INT64), WF_SHAPE(length, 1));
  wf_array above = align_corners ? wf_mul(i, old - 1) : wf_add(wf_mul(i, 2 * old), old - length);
  int64_t below = !align_corners ? 2 * length : length > 1 ? length - 1 : 1;
  *whole = wf_floor_divide(above, below);
  *fraction = wf_div(wf_astype(wf_remainder(above, below), dtype), (double)below);
}

static wf_array interpolate(wf_array x, int axis, int64_t length,
                            const wf_upsample_options *options) {
  int64_t old = wf_dim(x, axis);
  wf_dtype dtype = wf_dtype_of(x);
  bool is_cubic = options->mode == WF_UPSAMPLE_CUBIC;
  double stretch = options->antialias ? fmax((double)old / (double)length, 1) : 1;
  double reach = ceil(stretch * (is_cubic ? 2 : 1));
  wf_array whole, fraction, offsets = wf_arange(1 - reach, 1 + reach, 1, WF_INT64);
  locate(old, length, options->align_corners, dtype, &whole, &fraction);

  wf_array taps = wf_add(whole, offsets), inside = wf_clip(taps, 0, old - 1);
  wf_array d = wf_div(wf_abs(wf_sub(wf_astype(offsets, dtype), fraction)), stretch);
  wf_array weights = is_cubic ? cubic(d, options->antialias ? -0.5 : -0.75) : wf_relu(wf_sub(1, d));
  if (options->antialias) {  // taps past the edge are left out, where otherwise they repeat it
    weights = wf_where(wf_equal(taps, inside), weights, 0);
    weights = wf_div(weights, wf_sum(weights, .axes = WF_AXES(1), .keepdims = true));
  }
  for (int i = axis + 1; i < wf_ndim(x); i++) weights = wf_expand_dims(weights, WF_AXES(-1));
  return wf_sum(wf_mul(wf_take(x, inside, .axis = WF_INT(axis)), weights),
                .axes = WF_AXES(axis + 1));
}

static wf_array nearest(wf_array x, int axis, int64_t length) {
  int64_t old = wf_dim(x, axis);
  if (length % old == 0) return wf_repeat(x, length / old, .axis = WF_INT(axis));
  wf_array places = wf_floor_divide(wf_mul(wf_arange(0, (double)length, 1, WF_INT64), old), length);
  return wf_take(x, places, .axis = WF_INT(axis));
}

static wf_status check_options(wf_array x, const wf_upsample_options *options) {
  if (wf_check(x)) return wf_last_status();
  const char *fault = NULL;
  if (wf_ndim(x) < 3) {
    fault = "takes (N, spatial..., C)";
  } else if (options->lengths.items
                 ? options->scale != 0 || options->lengths.count != (size_t)wf_ndim(x) - 2
                 : !(options->scale > 0)) {
    fault = "needs either a .scale above 0, or .lengths for each spatial axis";
  } else if ((unsigned)options->mode > WF_UPSAMPLE_CUBIC) {
    fault = "has no such mode";
  } else if ((options->mode == WF_UPSAMPLE_NEAREST) + options->align_corners + options->antialias >
             1) {
    fault = "takes only one of the nearest mode, .align_corners and .antialias";
  }
  if (fault)
    return wf_fail(WF_VALUE_ERROR, "[upsample] %s; x is %s", fault, WF_INTS_TEXT(wf_shape(x)));
  if (options->mode == WF_UPSAMPLE_NEAREST || wf_dtype_is_float(wf_dtype_of(x))) return WF_OK;
  return wf_fail(WF_TYPE_ERROR, "[upsample] interpolates floats, not %s",
                 wf_dtype_name(wf_dtype_of(x)));
}

wf_array(wf_upsample)(wf_array x, const wf_upsample_options *options) {
  wf_upsample_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_options(x, &given)) return wf_last_error_array();
  WF_SCOPE;
  bool is_nearest = given.mode == WF_UPSAMPLE_NEAREST;
  wf_array y = is_nearest ? x : wf_widened(x);
  for (int axis = 1; axis < wf_ndim(x) - 1 && !wf_failed(y); axis++) {
    double old = (double)wf_dim(x, axis);
    double length =
        given.lengths.items ? (double)given.lengths.items[axis - 1] : floor(old * given.scale);
    if (fmin(old, length) < 1 || fmax(old, length) > INT32_MAX) {
      y = wf_error_array(WF_VALUE_ERROR, "[upsample] cannot turn a length of %.0f into %.0f", old,
                         length);
    } else if (length != old) {
      y = is_nearest ? nearest(y, axis, (int64_t)length)
                     : interpolate(y, axis, (int64_t)length, &given);
    }
  }
  return wf_escape(wf_rounded_like(y, x));
}
