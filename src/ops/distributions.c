// Distributions, as maps over random words.
#include <inttypes.h>
#include <math.h>

#include "ops/random.h"

// The greatest float below 1.
static double below_one(wf_dtype dtype) {
  switch (dtype) {
  case WF_BFLOAT16: return 1 - 0x1p-8;
  case WF_FLOAT16: return 1 - 0x1p-11;
  case WF_FLOAT32: return 1 - 0x1p-24;
  default: return 1 - 0x1p-53;
  }
}

// 64 random bits for each element, in the low halves of two uint64 arrays.
typedef struct word_pair {
  wf_array high, low;
} word_pair;

// The high words are those of a 32-bit draw, so that a wider draw only refines it.
static word_pair draw_pair(const char *op, wf_array key, wf_ints shape) {
  wf_array second_key = wf_random_words(op, key, WF_SHAPE(2));
  return (word_pair){wf_astype(wf_random_words(op, key, shape), WF_UINT64),
                     wf_astype(wf_random_words(op, second_key, shape), WF_UINT64)};
}

wf_array wf_unit_uniform(const char *op, wf_array key, wf_ints shape, wf_dtype dtype) {
  if (dtype == WF_FLOAT64) {
    word_pair words = draw_pair(op, key, shape);
    wf_array bits = wf_bitwise_or(wf_left_shift(words.high, 21), wf_right_shift(words.low, 11));
    return wf_mul(wf_astype(bits, dtype), 0x1p-53);
  }
  // In float32, dividing by 2^32 - 1 is multiplying by 2^-32.
  wf_array fraction = wf_mul(wf_random_words(op, key, shape), 0x1p-32);
  return wf_astype(wf_minimum(fraction, below_one(dtype)), dtype);
}

wf_status wf_check_parameter(const char *op, wf_array parameter, wf_ints shape) {
  if (parameter->dtype == WF_COMPLEX64) {
    return wf_fail(WF_TYPE_ERROR, "[%s] takes real numbers, not complex64", op);
  }
  wf_type type;
  wf_status status = wf_make_type(op, parameter->dtype, shape, &type);
  return status ? status : wf_check_broadcast(op, parameter, shape);
}

wf_status wf_read_float_options(const char *op, const wf_random_options *options,
                                wf_random_options *given) {
  wf_copy_options(given, sizeof *given, options);
  if (!given->dtype) given->dtype = WF_FLOAT32;
  if (wf_dtype_is_float(given->dtype)) return WF_OK;
  WF_SCOPE;
  return wf_check(wf_refuse_dtype(op, "a real float dtype", given->dtype));
}

wf_array(wf_random_uniform)(wf_array low, wf_array high, wf_ints shape,
                            const wf_random_options *options) {
  const char *op = "random_uniform";
  WF_PROPAGATE(low, high);
  wf_random_options given;
  if (wf_read_float_options(op, options, &given) || wf_check_parameter(op, low, shape) ||
      wf_check_parameter(op, high, shape)) {
    return wf_last_error_array();
  }
  wf_dtype dtype = given.dtype;
  WF_SCOPE;
  wf_array fraction = wf_unit_uniform(op, wf_key_or_next(op, given.key), shape, dtype);
  low = wf_astype(low, dtype);
  high = wf_astype(high, dtype);
  // A range too wide for the dtype is covered in two halves.
  wf_array range = wf_sub(high, low),
           half = wf_mul(wf_sub(wf_mul(high, 0.5), wf_mul(low, 0.5)), fraction);
  return wf_escape(wf_where(wf_isinf(range), wf_add(wf_add(low, half), half),
                            wf_add(wf_mul(range, fraction), low)));
}

// Uniform in (-1, 1).
static wf_array signed_uniform(const char *op, wf_array key, wf_ints shape, wf_dtype dtype) {
  return wf_sub(wf_mul(wf_unit_uniform(op, key, shape, dtype), 2.0), below_one(dtype));
}

// Normal, with variance 1/2.
static wf_array inverse_erf_draw(wf_array key, wf_ints shape, wf_dtype dtype) {
  return wf_erfinv(signed_uniform("random_normal", key, shape, dtype));
}

static wf_array complex_normal(wf_array key, const wf_type *type, double loc, double scale) {
  int64_t count;
  if (wf_checked_size("random_normal", type, &count)) return wf_last_error_array();
  wf_array pairs = wf_mul(inverse_erf_draw(key, WF_SHAPE(count, 2), WF_FLOAT32), scale);
  wf_array z = wf_make_complex(wf_add(wf_narrow(pairs, 1, 0, 1), loc), wf_narrow(pairs, 1, 1, 1));
  return wf_reshape(z, wf_type_shape(type));
}

wf_array(wf_random_normal)(wf_ints shape, const wf_normal_options *options) {
  const char *op = "random_normal";
  wf_normal_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_FLOAT32;
  if (!wf_is_inexact(dtype)) return wf_refuse_dtype(op, "a float dtype or complex64", dtype);
  wf_type type;
  if (wf_make_type(op, dtype, shape, &type)) return wf_last_error_array();
  double scale = given.scale.is_set ? given.scale.value : 1;
  WF_SCOPE;
  wf_array key = wf_key_or_next(op, given.key);
  if (dtype == WF_COMPLEX64) return wf_escape(complex_normal(key, &type, given.loc, scale));
  wf_array x = wf_mul(inverse_erf_draw(key, shape, wf_wide_dtype(dtype)), M_SQRT2 * scale);
  return wf_escape(wf_astype(given.loc != 0 ? wf_add(x, given.loc) : x, dtype));
}

wf_array(wf_random_normal_broadcast)(wf_array loc, wf_array scale, wf_ints shape,
                                     const wf_random_options *options) {
  const char *op = "random_normal";
  WF_PROPAGATE(loc, scale);
  wf_random_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_FLOAT32;
  if (!wf_is_inexact(dtype)) return wf_refuse_dtype(op, "a float dtype or complex64", dtype);
  wf_type type;
  wf_status (*check)(const char *, wf_array, wf_ints) =
      dtype == WF_COMPLEX64 ? wf_check_broadcast : wf_check_parameter;
  if (wf_make_type(op, dtype, shape, &type) || check(op, loc, shape) || check(op, scale, shape)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_dtype work = wf_wide_dtype(dtype);
  wf_array x = wf_random_normal(shape, .dtype = work, .key = given.key);
  x = wf_add(wf_mul(x, wf_astype(scale, work)), wf_astype(loc, work));
  return wf_escape(wf_astype(x, dtype));
}

wf_array(wf_random_laplace)(wf_ints shape, const wf_normal_options *options) {
  const char *op = "random_laplace";
  wf_normal_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_FLOAT32;
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype(op, "a real float dtype", dtype);
  WF_SCOPE;
  wf_array u = signed_uniform(op, wf_key_or_next(op, given.key), shape, wf_wide_dtype(dtype));
  wf_array x = wf_mul(wf_sign(u), wf_log1p(wf_neg(wf_abs(u))));
  x = wf_add(wf_mul(x, given.scale.is_set ? given.scale.value : 1), given.loc);
  return wf_escape(wf_astype(x, dtype));
}

// A draw of 0 counts as half of the next one, which keeps the result finite.
wf_array wf_gumbel_draw(const char *op, wf_array key, wf_ints shape, wf_dtype dtype) {
  double least = dtype == WF_FLOAT64 ? 0x1p-54 : 0x1p-33;
  return wf_neg(wf_log(wf_neg(wf_log(wf_maximum(wf_unit_uniform(op, key, shape, dtype), least)))));
}

wf_array(wf_random_gumbel)(wf_ints shape, const wf_random_options *options) {
  const char *op = "random_gumbel";
  wf_random_options given;
  if (wf_read_float_options(op, options, &given)) return wf_last_error_array();
  WF_SCOPE;
  wf_array x = wf_gumbel_draw(op, wf_key_or_next(op, given.key), shape, wf_wide_dtype(given.dtype));
  return wf_escape(wf_astype(x, given.dtype));
}

wf_array(wf_random_bernoulli)(wf_array p, const wf_bernoulli_options *options) {
  const char *op = "random_bernoulli";
  WF_PROPAGATE(p);
  wf_bernoulli_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!wf_dtype_is_float(p->dtype)) return wf_refuse_dtype(op, "a real float", p->dtype);
  wf_ints shape = given.shape.items ? given.shape : wf_shape(p);
  if (wf_check_parameter(op, p, shape)) return wf_last_error_array();
  WF_SCOPE;
  wf_array key = wf_key_or_next(op, given.key);
  return wf_escape(wf_less(wf_unit_uniform(op, key, shape, wf_wide_dtype(p->dtype)), p));
}

// floor(width * fraction / 2^64), by long multiplication in 32-bit digits.
static wf_array scale_fraction(word_pair fraction, wf_array width) {
  wf_array high = wf_right_shift(width, 32), low = wf_bitwise_and(width, UINT32_MAX);
  wf_array carry = wf_right_shift(wf_mul(fraction.low, low), 32);
  wf_array first = wf_add(wf_mul(fraction.high, low), carry);
  wf_array second = wf_add(wf_mul(fraction.low, high), wf_bitwise_and(first, UINT32_MAX));
  return wf_add(wf_mul(fraction.high, high),
                wf_add(wf_right_shift(first, 32), wf_right_shift(second, 32)));
}

// Fails if `bound` is a C integer that, less `margin`, is outside a `dtype` of under 64 bits.
static wf_status check_bound(wf_array bound, int margin, wf_dtype dtype) {
  if (!bound->weak || !wf_dtype_is_integer(bound->dtype) || wf_dtype_size(dtype) == 8) return WF_OK;
  int64_t value = ((const wf_constant_attributes *)bound->attributes)->number.integer;
  if (value > 0) value -= margin;
  wf_bits bits = wf_number_bits((wf_number){WF_INT64, .integer = value}, dtype);
  if (wf_load_number(&bits, dtype).integer == value) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[random_randint] the range reaches %" PRId64 ", which does not fit in %s", value,
                 wf_dtype_name(dtype));
}

wf_array(wf_random_randint)(wf_array low, wf_array high, wf_ints shape,
                            const wf_random_options *options) {
  const char *op = "random_randint";
  WF_PROPAGATE(low, high);
  wf_random_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = given.dtype ? given.dtype : WF_INT32;
  if (dtype != WF_BOOL && !wf_dtype_is_integer(dtype)) {
    return wf_refuse_dtype(op, "an integer dtype or bool", dtype);
  }
  if (wf_check_parameter(op, low, shape) || wf_check_parameter(op, high, shape) ||
      check_bound(low, 0, dtype) || check_bound(high, 1, dtype)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_dtype work = dtype == WF_UINT64 ? WF_UINT64 : WF_INT64;
  low = wf_convert(op, low, work);
  wf_array width = wf_astype(wf_sub(wf_maximum(wf_convert(op, high, work), low), low), WF_UINT64);
  wf_array offset = scale_fraction(draw_pair(op, wf_key_or_next(op, given.key), shape), width);
  return wf_escape(wf_astype(wf_add(low, wf_astype(offset, work)), dtype));
}
