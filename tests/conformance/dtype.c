// What the references know of dtypes: ranges, promotion, rounding and conversion.
#include <float.h>
#include <math.h>

#include "tensor.h"

static const struct {
  int width;
  bool is_signed;
  double epsilon, least_normal, largest;  // for floats; epsilon is the gap above 1
} formats[] = {
    [WF_BOOL] = {.width = 8},
    [WF_UINT8] = {.width = 8},
    [WF_UINT16] = {.width = 16},
    [WF_UINT32] = {.width = 32},
    [WF_UINT64] = {.width = 64},
    [WF_INT8] = {.width = 8, .is_signed = true},
    [WF_INT16] = {.width = 16, .is_signed = true},
    [WF_INT32] = {.width = 32, .is_signed = true},
    [WF_INT64] = {.width = 64, .is_signed = true},
    [WF_FLOAT16] = {16, true, 0x1p-10, 0x1p-14, 65504},
    [WF_BFLOAT16] = {16, true, 0x1p-7, FLT_MIN, 0x1.fep127},
    [WF_FLOAT32] = {32, true, FLT_EPSILON, FLT_MIN, FLT_MAX},
    [WF_FLOAT64] = {64, true, DBL_EPSILON, DBL_MIN, DBL_MAX},
    [WF_COMPLEX64] = {64, true, FLT_EPSILON, FLT_MIN, FLT_MAX},
};

static bool rounding = true;

bool is_integral(wf_dtype dtype) { return formats[dtype].epsilon == 0; }
bool is_float(wf_dtype dtype) { return !is_integral(dtype) && dtype != WF_COMPLEX64; }
bool is_signed(wf_dtype dtype) { return formats[dtype].is_signed; }
int width_of(wf_dtype dtype) { return formats[dtype].width; }
wf_dtype floating(wf_dtype dtype) { return is_integral(dtype) ? WF_FLOAT32 : dtype; }
void set_rounding(bool enabled) { rounding = enabled; }

wide lowest_of(wf_dtype dtype) { return is_signed(dtype) ? -highest_of(dtype) - 1 : 0; }

wide highest_of(wf_dtype dtype) {
  return dtype == WF_BOOL ? 1 : ((wide)1 << (width_of(dtype) - is_signed(dtype))) - 1;
}

double largest_float(wf_dtype dtype) { return formats[dtype].largest; }

wf_dtype promoted(wf_dtype a, wf_dtype b) {
  if (a == b) return a;
  if (a == WF_COMPLEX64 || b == WF_COMPLEX64) return WF_COMPLEX64;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_float(a)) return a == WF_FLOAT64 || b == WF_FLOAT64 ? WF_FLOAT64 : WF_FLOAT32;
  static const wf_dtype by_width[] = {WF_UINT8,  WF_INT8,  WF_UINT16, WF_INT16,
                                      WF_UINT32, WF_INT32, WF_UINT64, WF_INT64};
  for (int i = 0; i < COUNT(by_width); i++) {
    wide low = lowest_of(by_width[i]), high = highest_of(by_width[i]);
    if (low <= lowest_of(a) && low <= lowest_of(b) && high >= highest_of(a) &&
        high >= highest_of(b))
      return by_width[i];
  }
  return WF_FLOAT32;
}

double ulp_at(double value, wf_dtype dtype) {
  union {
    double value;
    uint64_t bits;
  } power = {value};
  power.bits &= UINT64_C(0x7ff) << 52;  // the exponent alone
  double least = formats[dtype].least_normal;
  return (power.value < least ? least : power.value) * formats[dtype].epsilon;
}

static double round_float(double value, wf_dtype dtype) {
  if (!rounding || dtype == WF_FLOAT64 || !isfinite(value)) return value;
  if (dtype == WF_FLOAT32 || dtype == WF_COMPLEX64) return (float)value;
  double ulp = ulp_at(value, dtype), nearest = rint(value / ulp) * ulp;
  return fabs(nearest) > largest_float(dtype) ? copysign(INFINITY, value) : nearest;
}

element number(double value) {
  return (element){.real = value, .integer = fabs(value) < 0x1p63 ? (int64_t)value : 0};
}

wide integer_of(element e, wf_dtype dtype) {
  return dtype == WF_UINT64 ? (wide)(uint64_t)e.integer : e.integer;
}

element element_add(element a, element b) {
  uint64_t sum = (uint64_t)a.integer + (uint64_t)b.integer;
  return (element){a.real + b.real, a.imag + b.imag, (int64_t)sum};
}

element element_neg(element a) {
  return (element){-a.real, -a.imag, (int64_t) - (uint64_t)a.integer};
}

element element_mul(element a, element b) {
  element product = {a.real * b.real, 0, (int64_t)((uint64_t)a.integer * (uint64_t)b.integer)};
  if (a.imag != 0 || b.imag != 0) {
    product.real -= a.imag * b.imag;
    product.imag = a.real * b.imag + a.imag * b.real;
  }
  return product;
}

bool element_is_nan(element e) { return isnan(e.real) || isnan(e.imag); }

bool element_less(element a, element b, wf_dtype dtype) {
  if (is_integral(dtype)) return integer_of(a, dtype) < integer_of(b, dtype);
  return a.real < b.real || (a.real == b.real && a.imag < b.imag);
}

element fit(element e, wf_dtype dtype) {
  if (!is_integral(dtype)) {
    double imag = dtype == WF_COMPLEX64 ? round_float(e.imag, dtype) : 0;
    return (element){.real = round_float(e.real, dtype), .imag = imag};
  }
  int spare = 64 - width_of(dtype);
  uint64_t top = (uint64_t)e.integer << spare;
  int64_t value = is_signed(dtype) ? (int64_t)top >> spare : (int64_t)(top >> spare);
  if (dtype == WF_BOOL) value = e.integer != 0;
  return (element){dtype == WF_UINT64 ? (double)(uint64_t)value : (double)value, 0, value};
}

static int64_t saturate(double value, wf_dtype dtype) {
  if (isnan(value)) return 0;
  if (value <= (double)lowest_of(dtype)) return (int64_t)lowest_of(dtype);
  if (value >= (double)highest_of(dtype)) return (int64_t)highest_of(dtype);
  return (int64_t)(wide)value;
}

element convert(element e, wf_dtype from, wf_dtype to) {
  if (to == WF_BOOL) {
    e.integer = e.real != 0 || e.imag != 0;
  } else if (is_integral(to)) {
    if (!is_integral(from)) e.integer = saturate(e.real, to);
  } else if (to != WF_FLOAT64) {
    // Halves are reached through float32, and an integer reaches that in one rounding.
    if (from == WF_UINT64) e.real = (float)(uint64_t)e.integer;
    if (from == WF_INT64) e.real = (float)e.integer;
    e.real = round_float(e.real, WF_FLOAT32);
  }
  return fit(e, to);
}
