// The public Fourier transforms, taken one axis at a time, and the helpers for their frequencies.
#include <inttypes.h>
#include <math.h>

#include "ops/fft.h"

enum { COMPLEX = 0, INVERSE = 1, REAL = 2 };

// The axes of a call, and the number of points along each.
typedef struct extent {
  int count;
  int axes[WF_MAX_NDIM];
  int64_t lengths[WF_MAX_NDIM];
} extent;

static wf_status check_length(const char *op, int64_t length) {
  if (length >= 1) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the length must be at least 1, not %" PRId64, op, length);
}

static wf_status find_extent(const char *op, int kind, wf_array a, wf_ints axes, wf_ints lengths,
                             extent *found) {
  if (a->ndim == 0) return wf_fail(WF_VALUE_ERROR, "[%s] a 0-d array has no axis to transform", op);
  uint32_t mask;
  wf_status status = wf_resolve_axes(op, axes, a->ndim, &mask);
  if (status) return status;
  size_t count = axes.items ? axes.count : (size_t)a->ndim;
  if (lengths.items && (axes.items ? lengths.count != count : lengths.count > count)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %zu lengths for %zu axes", op, lengths.count, count);
  }
  found->count = (int)(lengths.items ? lengths.count : count);
  for (int i = 0; i < found->count && !status; i++) {
    int axis = axes.items ? (int)axes.items[i] : i - found->count;
    found->axes[i] = axis < 0 ? axis + a->ndim : axis;
    int64_t present = a->shape[found->axes[i]];
    bool is_halved = kind == (REAL | INVERSE) && i == found->count - 1;
    found->lengths[i] = lengths.items ? lengths.items[i] : is_halved ? 2 * (present - 1) : present;
    status = check_length(op, found->lengths[i]);
  }
  return status;
}

static wf_array transform_axis(wf_array a, int kind, int axis, int64_t length, wf_fft_norm norm) {
  bool is_divided = norm == (kind & INVERSE ? WF_FFT_BACKWARD : WF_FFT_FORWARD);
  double divisor = norm == WF_FFT_ORTHO ? sqrt((double)length) : is_divided ? (double)length : 1;
  wf_fft_attributes transform = {length, (float)(1 / divisor), (kind & INVERSE) != 0,
                                 (kind & REAL) != 0};
  a = wf_astype(wf_swapaxes(a, axis, -1), kind == REAL ? WF_FLOAT32 : WF_COMPLEX64);
  a = wf_fit_axis(a, -1, kind == (REAL | INVERSE) ? length / 2 + 1 : length);
  return wf_swapaxes(wf_fft_rows(a, transform), axis, -1);
}

static wf_array transform(const char *op, int kind, wf_array a, const wf_fftn_options *options) {
  WF_PROPAGATE(a);
  wf_fftn_options given;
  wf_copy_options(&given, sizeof given, options);
  if ((unsigned)given.norm > WF_FFT_FORWARD) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] %d is no norm", op, (int)given.norm);
  }
  extent over = {0};
  if (find_extent(op, kind, a, given.axes, given.lengths, &over)) return wf_last_error_array();
  if (over.count == 0) return wf_unchanged(a);
  WF_SCOPE;
  // The real axis comes first on the way to a spectrum, and last on the way back.
  for (int step = 0, last = over.count - 1; step <= last; step++) {
    int i = kind == (REAL | INVERSE) ? step : last - step;
    a = transform_axis(a, i == last ? kind : kind & INVERSE, over.axes[i], over.lengths[i],
                       given.norm);
  }
  return wf_escape(a);
}

static wf_array transform_1d(const char *op, int kind, wf_array a, const wf_fft_options *options) {
  wf_fft_options given;
  wf_copy_options(&given, sizeof given, options);
  return transform(
      op, kind, a,
      WF_OPTIONS(wf_fftn_options, .lengths = {given.length ? &given.length : NULL, 1},
                 .axes = WF_AXES(given.axis.is_set ? given.axis.value : -1), .norm = given.norm));
}

static wf_array transform_2d(const char *op, int kind, wf_array a, const wf_fftn_options *options) {
  wf_fftn_options given;
  wf_copy_options(&given, sizeof given, options);
  return transform(
      op, kind, a,
      WF_OPTIONS(wf_fftn_options, .lengths = given.lengths,
                 .axes = given.axes.items ? given.axes : WF_AXES(-2, -1), .norm = given.norm));
}

wf_array(wf_fft)(wf_array a, const wf_fft_options *options) {
  return transform_1d("fft", COMPLEX, a, options);
}

wf_array(wf_ifft)(wf_array a, const wf_fft_options *options) {
  return transform_1d("ifft", COMPLEX | INVERSE, a, options);
}

wf_array(wf_rfft)(wf_array a, const wf_fft_options *options) {
  return transform_1d("rfft", REAL, a, options);
}

wf_array(wf_irfft)(wf_array a, const wf_fft_options *options) {
  return transform_1d("irfft", REAL | INVERSE, a, options);
}

wf_array(wf_fft2)(wf_array a, const wf_fftn_options *options) {
  return transform_2d("fft2", COMPLEX, a, options);
}

wf_array(wf_ifft2)(wf_array a, const wf_fftn_options *options) {
  return transform_2d("ifft2", COMPLEX | INVERSE, a, options);
}

wf_array(wf_rfft2)(wf_array a, const wf_fftn_options *options) {
  return transform_2d("rfft2", REAL, a, options);
}

wf_array(wf_irfft2)(wf_array a, const wf_fftn_options *options) {
  return transform_2d("irfft2", REAL | INVERSE, a, options);
}

wf_array(wf_fftn)(wf_array a, const wf_fftn_options *options) {
  return transform("fftn", COMPLEX, a, options);
}

wf_array(wf_ifftn)(wf_array a, const wf_fftn_options *options) {
  return transform("ifftn", COMPLEX | INVERSE, a, options);
}

wf_array(wf_rfftn)(wf_array a, const wf_fftn_options *options) {
  return transform("rfftn", REAL, a, options);
}

wf_array(wf_irfftn)(wf_array a, const wf_fftn_options *options) {
  return transform("irfftn", REAL | INVERSE, a, options);
}

static wf_array shift(const char *op, bool is_inverse, wf_array a, const wf_axes_options *options) {
  WF_PROPAGATE(a);
  wf_axes_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t mask;
  if (wf_resolve_axes(op, given.axes, a->ndim, &mask)) return wf_last_error_array();
  WF_SCOPE;
  wf_array out = wf_unchanged(a);
  for (int axis = 0; axis < a->ndim; axis++) {
    int64_t length = a->shape[axis], cut = (length + !is_inverse) / 2;
    if (!(mask >> axis & 1) || length < 2) continue;
    wf_array head = wf_narrow(out, axis, 0, cut), tail = wf_narrow(out, axis, cut, length - cut);
    out = wf_concatenate(WF_ARRAYS(tail, head), axis);
  }
  return wf_escape(out);
}

wf_array(wf_fftshift)(wf_array a, const wf_axes_options *options) {
  return shift("fftshift", false, a, options);
}

wf_array(wf_ifftshift)(wf_array a, const wf_axes_options *options) {
  return shift("ifftshift", true, a, options);
}

static wf_array frequencies(const char *op, bool is_real, int64_t length, double spacing) {
  if (check_length(op, length)) return wf_last_error_array();
  if (spacing == 0) return wf_error_array(WF_VALUE_ERROR, "[%s] the spacing must not be 0", op);
  WF_SCOPE;
  wf_array k = wf_iota(is_real ? length / 2 + 1 : length, WF_INT64);
  if (!is_real) k = wf_where(wf_less(k, length - length / 2), k, wf_sub(k, length));
  return wf_escape(wf_div(wf_astype(k, WF_FLOAT32), (double)length * spacing));
}

wf_array wf_fftfreq(int64_t length, double spacing) {
  return frequencies("fftfreq", false, length, spacing);
}

wf_array wf_rfftfreq(int64_t length, double spacing) {
  return frequencies("rfftfreq", true, length, spacing);
}
