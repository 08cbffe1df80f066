// The Walsh-Hadamard transform. Its matrix is a Kronecker product of small ones, and each of those
// is one matmul along its own factor of the axis.
#include <math.h>

#include "base/util.h"
#include "ops/ops.h"

enum { LARGEST_FACTOR = 32 };

// Williamson's construction of order 4n: a 4 by 4 array of four circulant blocks, with signs.
static bool williamson_is_negative(const char *const first_rows[4], int n, int row, int column) {
  static const char *const block_signs[] = {"++++", "-+-+", "-++-", "--++"};
  const char *block = first_rows[row / n ^ column / n];
  return block[(column % n - row % n + n) % n] != block_signs[row / n][column / n];
}

// An entry of the matrix that multiplies a row vector. Hadamard matrices of one order differ, and
// models are trained with these.
static bool is_negative(int order, int row, int column) {
  static const char *const twelve[] = {"+-++++++++++", "--+-+-+-+-+-", "+++-++----++",
                                       "+---+--+-++-", "+++++-++----", "+-+---+--+-+",
                                       "++--+++-++--", "+--++---+--+", "++----+++-++",
                                       "+--+-++---+-", "++++----+++-", "+-+--+-++---"};
  static const char *const twenty[] = {"+----", "-++++", "--++-", "-+--+"};
  static const char *const twenty_eight[] = {"+------", "--++++-", "-+-++-+", "-++--++"};
  switch (order) {
  case 12: return twelve[row][column] == '-';
  case 20: return williamson_is_negative(twenty, 5, row, column);
  case 28: return williamson_is_negative(twenty_eight, 7, row, column);
  default: return __builtin_parity((unsigned)(row & column));
  }
}

static wf_array hadamard_matrix(int order, wf_dtype dtype) {
  float signs[LARGEST_FACTOR * LARGEST_FACTOR];
  size_t count = 0;
  for (int row = 0; row < order; row++) {
    for (int column = 0; column < order; column++)
      signs[count++] = is_negative(order, row, column) ? -1 : 1;
  }
  return wf_astype(wf_from_data(signs, count, WF_FLOAT32, WF_SHAPE(order, order)), dtype);
}

// Transforms the factor of the last axis whose neighbours are `stride` apart.
static wf_array transform_factor(wf_array a, int order, int64_t stride) {
  WF_PROPAGATE(a);
  wf_array matrix = hadamard_matrix(order, a->dtype);
  if (stride == 1) return wf_matmul(wf_reshape(a, WF_SHAPE(-1, order)), matrix);
  return wf_matmul(wf_transpose(matrix), wf_reshape(a, WF_SHAPE(-1, order, stride)));
}

static wf_array transform(wf_array a, int base, int64_t power, double scale) {
  WF_PROPAGATE(a);
  wf_array result = wf_as_wide_float(a);
  for (int64_t stride = 1; stride < power;) {
    int order = (int)wf_min64(power / stride, LARGEST_FACTOR);
    result = transform_factor(result, order, stride);
    stride *= order;
  }
  if (base > 1) result = transform_factor(result, base, power);
  return wf_reshape(wf_astype(wf_mul(result, scale), wf_inexact_dtype(a->dtype)), wf_shape(a));
}

wf_array(wf_hadamard_transform)(wf_array a, const wf_hadamard_options *options) {
  WF_PROPAGATE(a);
  wf_hadamard_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t length = a->ndim ? a->shape[a->ndim - 1] : 0, odd_part = length;
  while (odd_part && odd_part % 2 == 0) odd_part /= 2;
  int64_t base = odd_part == 1 ? 1 : 4 * odd_part;
  if (base == 0 || base > 28 || length % base) {
    return wf_error_array(
        WF_VALUE_ERROR,
        "[hadamard_transform] the last axis must be 1, 12, 20 or 28 times a power "
        "of 2, but the shape is %s",
        WF_INTS_TEXT(wf_shape(a)));
  }
  double scale = given.scale.is_set ? given.scale.value : 1 / sqrt((double)length);
  int64_t power = length / base;
  WF_SCOPE;
  if (a->dtype != WF_COMPLEX64) return wf_escape(transform(a, (int)base, power, scale));
  return wf_escape(wf_make_complex(transform(wf_real(a), (int)base, power, scale),
                                   transform(wf_imag(a), (int)base, power, scale)));
}
