// Judges a result against its reference, and names the worst element when it falls short.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "harness.h"

enum { TEXT_SIZE = 64 };

tolerance tolerance_of(const row *r, wf_dtype dtype) {
  if (r->looser.because && (r->looser.dtypes & ONLY(dtype)))
    return (tolerance){r->measure, r->any_zero_sign, r->looser.times, r->looser.floor};
  return (tolerance){.measure = r->measure, .any_zero_sign = r->any_zero_sign};
}

double norm_bound(wf_dtype dtype) {
  switch (dtype) {
  case WF_FLOAT64: return 1e-12;
  case WF_FLOAT16: return 2e-3;
  case WF_BFLOAT16: return 1e-2;
  default: return 1e-5;
  }
}

static const char *element_text(element e, wf_dtype dtype, char text[TEXT_SIZE]) {
  if (is_integral(dtype))
    snprintf(text, TEXT_SIZE, is_signed(dtype) ? "%" PRId64 : "%" PRIu64, e.integer);
  else if (dtype == WF_COMPLEX64)
    snprintf(text, TEXT_SIZE, "%.9g%+.9gi", e.real, e.imag);
  else
    snprintf(text, TEXT_SIZE, "%.*g", dtype == WF_FLOAT64 ? 17 : 9, e.real);
  return text;
}

static bool fail_at(const char *what, tensor got, tensor want, int64_t place, const char *detail) {
  char got_text[TEXT_SIZE], want_text[TEXT_SIZE];
  dims index = index_at(&got.shape, place);
  element wanted = is_integral(want.dtype) ? fit(want.at[place], want.dtype) : want.at[place];
  return fail("%s %s at %s is %s, not %s%s", what, wf_dtype_name(got.dtype),
              WF_INTS_TEXT(ints_of(&index)), element_text(got.at[place], got.dtype, got_text),
              element_text(wanted, want.dtype, want_text), detail);
}

static bool same_float(double a, double b, bool any_zero_sign) {
  if (isnan(a) || isnan(b)) return isnan(a) && isnan(b);
  return a == b && (any_zero_sign || !signbit(a) == !signbit(b));
}

static bool matches(element got, element want, wf_dtype dtype, bool any_zero_sign) {
  want = fit(want, dtype);
  if (is_integral(dtype)) return got.integer == want.integer;
  return same_float(got.real, want.real, any_zero_sign) &&
         same_float(got.imag, want.imag, any_zero_sign);
}

// Of two floats that do not match. An infinity in place of a finite value counts as the float after
// the largest, so that overflowing a little early or late is a small error.
static double ulp_error(double got, double want, double least, wf_dtype dtype) {
  if (isnan(got) || !isfinite(want) || (got == 0 && want == 0)) return INFINITY;
  double largest = largest_float(dtype),
         ulp = ulp_at(fmin(fmax(fabs(want), least), largest), dtype);
  if (isinf(got)) return fabs(copysign(largest, got) - want) / ulp + 1;
  return fabs(got - want) / ulp;
}

static bool compare_ulp(const char *what, tensor got, tensor want, tolerance allowed) {
  double bound = fmax(allowed.times, 1) * (width_of(got.dtype) == 16 ? 1 : 4), worst = 0;
  int64_t worst_place = 0;
  for (int64_t i = 0; i < got.size; i++) {
    if (matches(got.at[i], want.at[i], got.dtype, allowed.any_zero_sign)) continue;
    double error = ulp_error(got.at[i].real, want.at[i].real, allowed.floor, got.dtype);
    if (error > worst) worst = error, worst_place = i;
  }
  if (worst <= bound) return true;
  char detail[TEXT_SIZE];
  snprintf(detail, sizeof detail, " (%.3g ULP > %g)", worst, bound);
  return fail_at(what, got, want, worst_place, detail);
}

// NaN and infinity must match, and stay out of the norms.
static bool compare_norm(const char *what, tensor got, tensor want, tolerance allowed) {
  double errors = 0, values = 0, worst = 0;
  int64_t worst_place = 0;
  for (int64_t i = 0; i < got.size; i++) {
    element a = got.at[i], b = want.at[i];
    double value = b.real * b.real + b.imag * b.imag;
    if (isfinite(value)) values += value;
    if (matches(a, b, got.dtype, true)) continue;
    double error = (a.real - b.real) * (a.real - b.real) + (a.imag - b.imag) * (a.imag - b.imag);
    if (!isfinite(error)) return fail_at(what, got, want, i, "");
    errors += error;
    if (error > worst) worst = error, worst_place = i;
  }
  double bound = fmax(allowed.times, 1) * norm_bound(got.dtype);
  if (sqrt(errors) <= bound * sqrt(values)) return true;
  char detail[TEXT_SIZE];
  snprintf(detail, sizeof detail, " (relative norm %.3g > %g)", sqrt(errors / values), bound);
  return fail_at(what, got, want, worst_place, detail);
}

bool compare(const char *what, tensor got, tensor want, tolerance allowed) {
  if (allowed.measure == ULP && is_float(got.dtype)) return compare_ulp(what, got, want, allowed);
  // Complex maps are sums of products, in which one part may cancel.
  if (allowed.measure != EXACT && !is_integral(got.dtype))
    return compare_norm(what, got, want, allowed);
  for (int64_t i = 0; i < got.size; i++)
    if (!matches(got.at[i], want.at[i], got.dtype, allowed.any_zero_sign))
      return fail_at(what, got, want, i, "");
  return true;
}

bool read_result(const char *what, wf_array a, wf_dtype dtype, dims shape, tensor *got) {
  if (!from_array(a, got)) return fail("%s: %s", what, wf_last_error());
  if (got->dtype == dtype && same_dims(got->shape, shape)) return true;
  return fail("%s is %s %s, not %s %s", what, wf_dtype_name(got->dtype), WF_INTS_TEXT(wf_shape(a)),
              wf_dtype_name(dtype), WF_INTS_TEXT(ints_of(&shape)));
}

bool expect(const char *what, wf_array got, tensor want, tolerance allowed) {
  tensor values;
  return read_result(what, got, want.dtype, want.shape, &values) &&
         compare(what, values, want, allowed);
}

bool expect_failure(wf_array a, wf_status kind) {
  wf_status status = WF_EVAL(a);
  if (status == WF_OK) return fail("there is no error");
  if (status != kind || wf_error_kind(a) != kind)
    return fail("the error is of kind %d in eval and %d in the array, not %d: %s", status,
                wf_error_kind(a), kind, wf_last_error());
  return wf_error(a)[0] == '[' || fail("the message names no op: %s", wf_error(a));
}
