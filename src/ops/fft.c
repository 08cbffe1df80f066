// The fft primitive, and how the lengths that its kernel lacks are reduced to those that it has.
#include "ops/fft.h"

#include <inttypes.h>
#include <math.h>

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_fft_attributes *transform = call->attributes;
  if (call->input_count != 1 || call->attribute_size != sizeof *transform ||
      transform->length < 1 || !wf_fft_is_smooth(transform->length) ||
      (transform->is_real && transform->length % 2)) {
    return wf_fail(WF_VALUE_ERROR, "[fft] the kernel has no such transform");
  }
  bool from_real = transform->is_real && !transform->is_inverse;
  bool to_real = transform->is_real && transform->is_inverse;
  int64_t length = transform->length, half = length / 2 + 1;
  wf_array a = call->inputs[0];
  if (a->dtype != (from_real ? WF_FLOAT32 : WF_COMPLEX64) || a->ndim == 0 ||
      a->shape[a->ndim - 1] != (to_real ? half : length)) {
    return wf_fail(WF_VALUE_ERROR, "[fft] %s %s does not suit a transform of length %" PRId64,
                   wf_dtype_name(a->dtype), WF_INTS_TEXT(wf_shape(a)), length);
  }
  *result = wf_type_of(a);
  result->dtype = to_real ? WF_FLOAT32 : WF_COMPLEX64;
  result->shape[a->ndim - 1] = from_real ? half : length;
  return WF_OK;
}

// Multiplies by `weight` those terms of half a spectrum that stand for their conjugates too, and
// makes the others real.
static wf_array weigh_pairs(wf_array spectrum, int64_t length, double weight) {
  wf_array k = wf_iota(length / 2 + 1, WF_INT64);
  wf_array is_pair = wf_logical_and(wf_greater(k, 0), wf_less(k, (length + 1) / 2));
  return wf_make_complex(wf_mul(wf_real(spectrum), wf_where(is_pair, weight, 1.0)),
                         wf_where(is_pair, wf_mul(wf_imag(spectrum), weight), 0.0));
}

// The adjoint is the transform in the other direction, but for the terms that a real inverse
// counts twice.
static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  wf_fft_attributes adjoint = *(const wf_fft_attributes *)node->attributes;
  adjoint.is_inverse = !adjoint.is_inverse;
  if (!adjoint.is_real) return wf_fft_rows(cotangent, adjoint);
  if (adjoint.is_inverse) return wf_fft_rows(weigh_pairs(cotangent, adjoint.length, 0.5), adjoint);
  return weigh_pairs(wf_fft_rows(cotangent, adjoint), adjoint.length, 2);
}

const wf_primitive wf_fft_primitive = {.name = "fft",
                                       .role = WF_ROLE_KERNEL,
                                       .kernel = WF_KERNEL_FFT,
                                       .dense = true,
                                       .batches = true,
                                       .infer = infer,
                                       .vjp = vjp};

static wf_array run_kernel(wf_array a, wf_fft_attributes transform) {
  a = wf_contiguous(a);
  return wf_apply(&wf_fft_primitive, &transform, sizeof transform, &a, 1);
}

wf_array wf_fit_axis(wf_array a, int axis, int64_t length) {
  WF_PROPAGATE(a);
  if (axis < 0) axis += a->ndim;
  if (length == a->shape[axis]) return a;
  if (length < a->shape[axis]) return wf_narrow(a, axis, 0, length);
  wf_type padding = wf_type_of(a);
  padding.shape[axis] = length - a->shape[axis];
  return wf_concatenate(WF_ARRAYS(a, wf_zeros(wf_type_shape(&padding), a->dtype)), axis);
}

// exp(sign pi i k^2 / length). The square is reduced as an integer, so the angle stays accurate.
static wf_array chirp(wf_array k, int64_t length, int sign) {
  wf_array steps = wf_sub(wf_remainder(wf_add(wf_square(k), length), 2 * length), length);
  wf_array angle = wf_mul(wf_astype(steps, WF_FLOAT32), sign * M_PI / (double)length);
  return wf_make_complex(wf_cos(angle), wf_sin(angle));
}

// The first of 4, 5, 6, 8, 10, 12, 16, ... that is at least `least`.
static int64_t fast_length(int64_t least) {
  int64_t unit = 1;
  while (6 * unit < least) unit *= 2;
  return unit * (4 * unit >= least ? 4 : 5 * unit >= least ? 5 : 6);
}

// Bluestein's algorithm. Since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution with a
// chirp, which transforms of any greater length can compute.
static wf_array convolve_with_chirp(wf_array a, wf_fft_attributes transform) {
  int64_t length = transform.length;
  if (length > INT32_MAX) {
    return wf_error_array(WF_UNSUPPORTED_ERROR,
                          "[fft] a length of 2^31 or more must have no prime factor above %d",
                          WF_FFT_LARGEST_PRIME);
  }
  int sign = transform.is_inverse ? 1 : -1;
  int64_t padded = fast_length(2 * length - 1);
  wf_fft_attributes forward = {.length = padded, .scale = 1};
  wf_fft_attributes back = {padded, transform.scale / (float)padded, .is_inverse = true};
  wf_array place = wf_iota(padded, WF_INT64), distance = wf_minimum(place, wf_sub(padded, place));
  wf_array filter = wf_where(wf_less(distance, length), chirp(distance, length, -sign), 0);
  wf_array twist = chirp(wf_iota(length, WF_INT64), length, sign);
  wf_array spectrum = run_kernel(wf_fit_axis(wf_mul(a, twist), -1, padded), forward);
  wf_array convolved = run_kernel(wf_mul(spectrum, run_kernel(filter, forward)), back);
  return wf_mul(wf_fit_axis(convolved, -1, length), twist);
}

static wf_array complex_rows(wf_array a, wf_fft_attributes transform) {
  transform.is_real = false;
  return wf_fft_is_smooth(transform.length) ? run_kernel(a, transform)
                                            : convolve_with_chirp(a, transform);
}

wf_array wf_fft_rows(wf_array a, wf_fft_attributes transform) {
  int64_t length = transform.length;
  if (!transform.is_real) return complex_rows(a, transform);
  if (length % 2 == 0 && wf_fft_is_smooth(length)) return run_kernel(a, transform);
  if (transform.is_inverse) {
    return wf_real(complex_rows(wf_fit_axis(weigh_pairs(a, length, 2), -1, length), transform));
  }
  wf_array spectrum = complex_rows(wf_astype(a, WF_COMPLEX64), transform);
  return weigh_pairs(wf_fit_axis(spectrum, -1, length / 2 + 1), length, 1);
}
