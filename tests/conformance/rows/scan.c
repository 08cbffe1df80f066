// Rows for running totals.
#include <complex.h>
#include <math.h>

#include "reference.h"

static wf_scan_options options_of(form *f) {
  return (wf_scan_options){sizeof(wf_scan_options),
                           {option(f, "axis", 0), option_list(f, "axis").items != NULL},
                           option(f, "reverse", 0),
                           option(f, "exclusive", 0),
                           option(f, "as_float", 0) ? WF_FLOAT32 : WF_NO_DTYPE};
}

typedef element combiner(element a, element b, wf_dtype dtype);

static tensor scanned(combiner *op, element identity, tensor a, wf_dtype dtype, form *f) {
  wf_scan_options o = options_of(f);
  if (!o.axis.is_set) a = ref_reshape(a, DIMS(a.size));
  tensor out = zeros(dtype, a.shape);
  a = ref_astype(a, dtype);
  int axis = axis_from(o.axis.value, a.shape.count);
  int64_t length = a.shape.at[axis], inner = 1;
  for (int i = axis + 1; i < a.shape.count; i++) inner *= a.shape.at[i];
  for (int64_t line = 0; a.size && line < a.size / length; line++) {
    element total = identity;
    long double sum = 0;  // a double's own error would pass float64's bound
    for (int64_t i = 0; i < length; i++) {
      int64_t at =
          (line / inner * length + (o.reverse ? length - 1 - i : i)) * inner + line % inner;
      if (o.exclusive) out.at[at] = total;
      total = i == 0 ? a.at[at] : op(total, a.at[at], dtype);
      sum += a.at[at].real;
      if (op == scalar_add && is_float(dtype)) total.real = (double)sum;
      if (is_integral(dtype)) total = fit(total, dtype);
      if (!o.exclusive) out.at[at] = total;
    }
  }
  return out;
}

static tensor cumsum(const tensor *x, form *f) {
  wf_dtype dtype = options_of(f).dtype ? WF_FLOAT32 : x->dtype == WF_BOOL ? WF_INT32 : x->dtype;
  return scanned(scalar_add, number(0), x[0], dtype, f);
}

static tensor cumprod(const tensor *x, form *f) {
  return scanned(scalar_mul, number(1), x[0], x->dtype, f);
}

static element limit(double sign, wf_dtype dtype) {
  if (!is_integral(dtype))
    return (element){sign * INFINITY, dtype == WF_COMPLEX64 ? sign * INFINITY : 0, 0};
  return fit((element){.integer = (int64_t)(sign < 0 ? lowest_of(dtype) : highest_of(dtype))},
             dtype);
}

static tensor cummax(const tensor *x, form *f) {
  return scanned(scalar_maximum, limit(-1, x->dtype), x[0], x->dtype, f);
}

static tensor cummin(const tensor *x, form *f) {
  return scanned(scalar_minimum, limit(1, x->dtype), x[0], x->dtype, f);
}

static element add_in_logs(element a, element b, wf_dtype dtype) {
  if (dtype != WF_COMPLEX64) return reduce_logsumexp((element[]){a, b}, 2, WF_FLOAT64);
  double _Complex y = clog(cexp(a.real + I * a.imag) + cexp(b.real + I * b.imag));
  return (element){creal(y), cimag(y), 0};
}

static tensor logcumsumexp(const tensor *x, form *f) {
  return scanned(add_in_logs, number(-INFINITY), x[0], floating(x->dtype), f);
}

#define DEFINE_CALL(op)                                   \
  static wf_array call_##op(const wf_array *x, form *f) { \
    wf_scan_options options = options_of(f);              \
    return (wf_##op)(x[0], &options);                     \
  }

DEFINE_CALL(cumsum)
DEFINE_CALL(cumprod)
DEFINE_CALL(cummax)
DEFINE_CALL(cummin)
DEFINE_CALL(logcumsumexp)

static void fill_with_zeros(tensor *t, form *f) {
  (void)f;
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = fit(number(random_below(4) ? random_between(0.5, 2) : 0), t->dtype);
}

// Rises slowly, so that a long line keeps finding new maxima.
static void fill_rising(tensor *t, form *f) {
  (void)f;
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = fit(number((double)(i + random_below(3000))), t->dtype);
}

static void long_sums_stay_exact(void) {
  double halves = wf_item(wf_narrow(wf_cumsum(wf_ones(WF_SHAPE(20000), WF_FLOAT16)), 0, -1, 1));
  if (halves != 20000) fail("20000 float16 ones add up to %g", halves);
  for (int64_t inner = 1; inner <= 8; inner += 7) {
    wf_array tenths = wf_full(WF_SHAPE(1000000, inner), 0.1, WF_FLOAT32);
    double total = wf_item(wf_max(wf_cumsum(tenths, .axis = WF_INT(0))));
    if (!(fabs(total - 1e5) < 0.1)) fail("a million float32 tenths add up to %.9g", total);
  }
}

#define INCLUSIVE_FORMS                                                                   \
  "(5,19) axis=1", "(7,11) axis=0 reverse=1", "(3,6,3) axis=-2", "(4,9) reverse=1", "()", \
      "(0,3) axis=1", "(3) axis=1 fails=value"
#define EXCLUSIVE_FORMS                                                                     \
  "(3,6,3) axis=-2 exclusive=1", "(4,9) reverse=1 exclusive=1", "(3,0) axis=1 exclusive=1", \
      "(40,1) axis=1 exclusive=1"
#define SHORT_FORMS INCLUSIVE_FORMS, EXCLUSIVE_FORMS
#define LONG_FORMS                                                                \
  "(70001) large", "(66001,2) axis=0 reverse=1 large", "(2,1100,9) axis=1 large", \
      "(4200,33) axis=0 reverse=1 large", "(3,1100) axis=0 large", "(37,1100) axis=1 large"

static const row scans[] = {
    {"cumsum", .call = call_cumsum, .reference = cumsum, .dtypes = ALL_DTYPES,
     .forms = FORMS(SHORT_FORMS, LONG_FORMS), .measure = NORM, .gradient = SMOOTH},
    {"cumsum/dtype", .call = call_cumsum, .reference = cumsum, .dtypes = ONLY(WF_UINT8),
     .forms = FORMS("(300) as_float=1"), .measure = NORM},
    {"cumsum/long sums", .test = long_sums_stay_exact, .is_large = true},
    // How a product is grouped decides where it overflows, so these values are tame.
    {"cumprod", .call = call_cumprod, .reference = cumprod, .dtypes = ALL_DTYPES,
     .forms = FORMS(SHORT_FORMS), .inputs = {{-1.6, 1.6, .is_tame = true}}, .measure = NORM,
     .gradient = SMOOTH},
    {"cumprod/zeros", .call = call_cumprod, .reference = cumprod, .dtypes = FLOATS,
     .forms = FORMS("(6,7) axis=1", "(5,8) axis=0 reverse=1 exclusive=1"),
     .inputs = {{.fill = fill_with_zeros}}, .measure = NORM, .gradient = SMOOTH},
    {"cumprod/long", .call = call_cumprod, .reference = cumprod,
     .dtypes = ONLY(WF_FLOAT32) | ONLY(WF_FLOAT64), .forms = FORMS("(60)", "(3,2100) axis=1 large"),
     .inputs = {{0.95, 1.05, .is_tame = true}}, .measure = NORM},
    {"cummax", .call = call_cummax, .reference = cummax, .dtypes = ALL_DTYPES,
     .forms = FORMS(INCLUSIVE_FORMS), .any_zero_sign = true, .gradient = KINKED},
    {"cummax/long", .call = call_cummax, .reference = cummax,
     .dtypes = ONLY(WF_FLOAT32) | ONLY(WF_UINT64), .forms = FORMS("(60)", LONG_FORMS),
     .inputs = {{.fill = fill_rising}}},
    {"cummin", .call = call_cummin, .reference = cummin, .dtypes = ALL_DTYPES,
     .forms = FORMS(INCLUSIVE_FORMS), .any_zero_sign = true, .gradient = KINKED},
    {"logcumsumexp", .call = call_logcumsumexp, .reference = logcumsumexp, .dtypes = REALS,
     .forms = FORMS(INCLUSIVE_FORMS, "(70001) large"), .measure = NORM, .gradient = SMOOTH},
    // These start with an infinity, which has no finite differences.
    {"cummax/exclusive", .call = call_cummax, .reference = cummax, .dtypes = ALL_DTYPES,
     .forms = FORMS(EXCLUSIVE_FORMS), .any_zero_sign = true},
    {"cummin/exclusive", .call = call_cummin, .reference = cummin, .dtypes = ALL_DTYPES,
     .forms = FORMS(EXCLUSIVE_FORMS), .any_zero_sign = true},
    {"logcumsumexp/exclusive", .call = call_logcumsumexp, .reference = logcumsumexp,
     .dtypes = FLOATS, .forms = FORMS(EXCLUSIVE_FORMS), .measure = NORM},
    {"logcumsumexp/wide range", .call = call_logcumsumexp, .reference = logcumsumexp,
     .dtypes = ONLY(WF_FLOAT32), .forms = FORMS("(9,50) axis=1"), .inputs = {{-2000, 2000}},
     .measure = NORM},
    {"logcumsumexp/complex", .call = call_logcumsumexp, .reference = logcumsumexp,
     .dtypes = COMPLEX, .forms = FORMS(SHORT_FORMS), .inputs = {{-1, 1, .is_tame = true}},
     .measure = NORM},
};

REGISTER(scans)
