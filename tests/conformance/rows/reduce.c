// Rows for reductions and softmax.
#include <complex.h>
#include <math.h>

#include "reference.h"

static element reduce_prod(const element *values, int64_t count, wf_dtype dtype) {
  element product = number(1);
  for (int64_t i = 0; i < count; i++) product = element_mul(product, values[i]);
  return product;
}

static element reduce_mean(const element *values, int64_t count, wf_dtype dtype) {
  element total = reduce_sum(values, count, dtype);
  double imag = dtype == WF_COMPLEX64 ? total.imag / (double)count : 0;
  return (element){.real = total.real / (double)count, .imag = imag};
}

static element reduce_argmin(const element *values, int64_t count, wf_dtype dtype) {
  int64_t best = 0;
  for (int64_t i = 1; i < count && !element_is_nan(values[best]); i++)
    if (element_is_nan(values[i]) || element_less(values[i], values[best], dtype)) best = i;
  return number((double)best);
}

static element reduce_min(const element *values, int64_t count, wf_dtype dtype) {
  return values[reduce_argmin(values, count, dtype).integer];
}

static int64_t count_true(const element *values, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i++) total += values[i].real != 0 || values[i].imag != 0;
  return total;
}

static element reduce_all(const element *values, int64_t count, wf_dtype dtype) {
  return number(count_true(values, count) == count);
}

static element reduce_any(const element *values, int64_t count, wf_dtype dtype) {
  return number(count_true(values, count) > 0);
}

// Defines call_<op> and expected_<op>.
#define REDUCTION(op, result_dtype)                                                             \
  static wf_array call_##op(const wf_array *x, form *f) {                                       \
    return wf_##op(x[0], .axes = option_list(f, "axes"), .keepdims = option(f, "keepdims", 0)); \
  }                                                                                             \
  static tensor expected_##op(const tensor *x, form *f) {                                       \
    return reduced(reduce_##op, result_dtype, *x, option_list(f, "axes"),                       \
                   option(f, "keepdims", 0));                                                   \
  }

REDUCTION(sum, dtype_of_sum(x->dtype))
REDUCTION(prod, dtype_of_sum(x->dtype))
REDUCTION(mean, floating(x->dtype))
REDUCTION(max, x->dtype)
REDUCTION(min, x->dtype)
REDUCTION(all, WF_BOOL)
REDUCTION(any, WF_BOOL)
REDUCTION(logsumexp, floating(x->dtype))

static void call_arg_reductions(const wf_array *x, wf_array *y, form *f) {
  wf_optional_int axis = {option(f, "axis", 0), option_list(f, "axis").items != NULL};
  y[0] = wf_argmax(x[0], .axis = axis, .keepdims = option(f, "keepdims", 0));
  y[1] = wf_argmin(x[0], .axis = axis, .keepdims = option(f, "keepdims", 0));
}

static void arg_reductions(const tensor *x, tensor *y, form *f) {
  y[0] = reduced(reduce_argmax, WF_UINT32, *x, option_list(f, "axis"), option(f, "keepdims", 0));
  y[1] = reduced(reduce_argmin, WF_UINT32, *x, option_list(f, "axis"), option(f, "keepdims", 0));
}

static wf_array call_softmax(const wf_array *x, form *f) {
  return wf_softmax(x[0], .axes = option_list(f, "axes"));
}

static wf_array call_log_softmax(const wf_array *x, form *f) {
  return wf_log_softmax(x[0], .axes = option_list(f, "axes"));
}

static tensor log_softmax(const tensor *x, form *f) {
  return ref_log_softmax(x[0], option_list(f, "axes"));
}

static tensor softmax(const tensor *x, form *f) {
  tensor out = log_softmax(x, f);
  for (int64_t i = 0; i < out.size; i++) out.at[i].real = exp(out.at[i].real);
  return out;
}

static void call_complex_softmax(const wf_array *x, wf_array *y, form *f) {
  y[0] = call_softmax(x, f);
  y[1] = call_log_softmax(x, f);
  y[2] = wf_logsumexp(x[0], .axes = option_list(f, "axes"), .keepdims = true);
}

static void complex_softmax(const tensor *x, tensor *y, form *f) {
  static const scalar_reference exponential = {.complex1 = cexp}, logarithm = {.complex1 = clog};
  tensor total = ref_sum(mapped(&exponential, x[0], x[0]), option_list(f, "axes"), true);
  y[2] = mapped(&logarithm, total, total);
  y[1] = mapped(&(scalar_reference){.generic = scalar_sub}, x[0], y[2]);
  y[0] = mapped(&exponential, y[1], y[1]);
}

// One element in about a line's worth differs from the rest, so that both answers occur.
static void fill_rarely(tensor *t, form *f, double usual, double rare) {
  int64_t period = 1 + random_below(2 * t->size + 1) / (f->run % 2 ? 1 : 8);
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number(random_below(period) ? usual : rare);
}

static void fill_mostly_true(tensor *t, form *f) {
  fill_rarely(t, f, is_integral(t->dtype) ? 2 : f->run % 2 ? NAN : 0.25, 0);
}

static void fill_mostly_false(tensor *t, form *f) {
  fill_rarely(t, f, -0.0, is_integral(t->dtype) ? 2 : f->run % 2 ? NAN : 0.25);
}

#define SMALL_FORMS                                                                      \
  "(37,19) axes=1", "(19,37) axes=0 keepdims=1", "(131)", "(5,4,7) axes=1",              \
      "(3,5,4,2) axes=(0,-2)", "(3,5,4,2) axes=(3,1) keepdims=1", "(4,5) keepdims=1",    \
      "(4,5) axes=()", "()", "(5,1) axes=1", "(0,3) axes=1", "(2,3) axes=2 fails=value", \
      "(2,3) axes=(1,-1) fails=value"

// Whole arrays, long and short rows, and long and short columns.
#define LARGE_FORMS                                                                               \
  "(300007) large", "(3,40009) axes=1 large", "(20011,5) axes=1 large", "(40009,3) axes=0 large", \
      "(5,20011) axes=0 large", "(263,517) axes=0 large", "(131,1031) axes=1 large",              \
      "(33,9,67,6) axes=(0,2) large", "(1031,61) axes=1 large"

#define SUM_FORMS FORMS(SMALL_FORMS, "(0)", "(3,0) axes=1", LARGE_FORMS)
#define EXTREME_FORMS FORMS(SMALL_FORMS, "(3,0) axes=1 fails=value", LARGE_FORMS)
#define LOGIC_FORMS FORMS(SMALL_FORMS, "(3,0) axes=1", "(300007) large", "(263,517) axes=0 large")
#define SOFTMAX_FORMS                                                                           \
  FORMS("(37,10) axes=-1", "(19,7) axes=0", "(4,5)", "(3,4,5) axes=(0,2)", "(0,3) axes=1",      \
        "(2,3) axes=2 fails=value", "(3,32003) axes=1 large", "(9001,10) axes=1 large",         \
        "(3,136) axes=1", "(67,2056) axes=1 large", "(2,40008) axes=1 large", "(19,64) axes=1", \
        "(5,67) axes=1")

static const row reductions[] = {
    // The range keeps float16 sums finite.
    {"sum", .call = call_sum, .reference = expected_sum, .dtypes = FLOATS | COMPLEX,
     .forms = SUM_FORMS, .inputs = {{-0.1, 0.2}}, .measure = NORM, .gradient = SMOOTH},
    // The CPU reads several such rows side by side, in chunks of which the last is short.
    {"sum/many long rows", .call = call_sum, .reference = expected_sum, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(7,131) axes=1", "(163,4105) axes=1 large"), .inputs = {{-0.1, 0.2}},
     .measure = NORM},
    {"sum/integers", .call = call_sum, .reference = expected_sum, .dtypes = INTEGRAL,
     .forms = SUM_FORMS},
    {"prod", .call = call_prod, .reference = expected_prod, .dtypes = FLOATS,
     .forms =
         FORMS(SMALL_FORMS, "(3,0) axes=1", "(9001,13) axes=1 large", "(13,9001) axes=0 large"),
     .inputs = {{0.9, 1.1}}, .measure = NORM, .gradient = SMOOTH},
    {"prod/complex", .call = call_prod, .reference = expected_prod, .dtypes = COMPLEX,
     .forms = FORMS(SMALL_FORMS, "(3,0) axes=1"), .inputs = {{-1.2, 1.2}}, .measure = NORM},
    {"prod/integers", .call = call_prod, .reference = expected_prod, .dtypes = INTEGRAL,
     .forms = FORMS(SMALL_FORMS, "(3,0) axes=1", "(9001,13) axes=1 large"), .inputs = {{1, 3}}},
    {"mean", .call = call_mean, .reference = expected_mean, .dtypes = ALL_DTYPES,
     .forms = SUM_FORMS, .inputs = {{-50, 100}}, .measure = NORM, .gradient = SMOOTH},
    {"max", .call = call_max, .reference = expected_max, .dtypes = REALS, .forms = EXTREME_FORMS,
     .inputs = {{-100, 50}}, .any_zero_sign = true, .gradient = KINKED},
    {"min", .call = call_min, .reference = expected_min, .dtypes = REALS, .forms = EXTREME_FORMS,
     .inputs = {{-50, 100}}, .any_zero_sign = true, .gradient = KINKED},
    {"max/complex", .call = call_max, .reference = expected_max, .dtypes = COMPLEX,
     .forms = FORMS(SMALL_FORMS), .inputs = {{.is_tame = true, .has_ties = true}}},
    {"min/complex", .call = call_min, .reference = expected_min, .dtypes = COMPLEX,
     .forms = FORMS(SMALL_FORMS), .inputs = {{.is_tame = true, .has_ties = true}}},
    {"all", .call = call_all, .reference = expected_all, .dtypes = ALL_DTYPES, .forms = LOGIC_FORMS,
     .inputs = {{.fill = fill_mostly_true}}},
    {"any", .call = call_any, .reference = expected_any, .dtypes = ALL_DTYPES, .forms = LOGIC_FORMS,
     .inputs = {{.fill = fill_mostly_false}}},
    {"logsumexp", .call = call_logsumexp, .reference = expected_logsumexp, .dtypes = REALS,
     .forms = FORMS(SMALL_FORMS, "(3,0) axes=1", "(3,40009) axes=1 large"), .inputs = {{-3, 3}},
     .measure = NORM, .gradient = SMOOTH},
    {"logsumexp/does not overflow", .call = call_logsumexp, .reference = expected_logsumexp,
     .dtypes = FLOATS, .forms = FORMS("(37,19) axes=1"), .inputs = {{-3000, 3000}},
     .measure = NORM},
    {"argmax", "argmin", .call_many = call_arg_reductions, .reference_many = arg_reductions,
     .output_count = 2, .dtypes = ALL_DTYPES,
     .forms = FORMS("(37,19) axis=1", "(19,37) axis=0 keepdims=1", "(131)", "(5,4,7) axis=-2",
                    "(4,5) keepdims=1", "(9,7)", "()", "(5,1) axis=1", "(0,3) axis=1",
                    "(3,0) axis=1 fails=value", "(2,3) axis=2 fails=value", "(300007) large",
                    "(3,40009) axis=1 large", "(20011,5) axis=1 large", "(40009,3) axis=0 large",
                    "(263,517) axis=0 large"),
     .inputs = {{-100, 100, .has_ties = true}}},
    {"softmax", .call = call_softmax, .reference = softmax, .dtypes = REALS, .forms = SOFTMAX_FORMS,
     .inputs = {{-3, 3}}, .measure = NORM, .gradient = SMOOTH},
    {"softmax/complex", "log_softmax logsumexp", .call_many = call_complex_softmax,
     .reference_many = complex_softmax, .output_count = 3, .dtypes = COMPLEX,
     .forms = FORMS("(37,10) axes=-1", "(4,5)"), .inputs = {{-1.5, 1.5}}, .measure = NORM},
    {"softmax/does not overflow", .call = call_softmax, .reference = softmax, .dtypes = FLOATS,
     .forms = FORMS("(37,19) axes=1"), .inputs = {{2990, 3000}}, .measure = NORM},
    {"log_softmax", .call = call_log_softmax, .reference = log_softmax, .dtypes = REALS,
     .forms = SOFTMAX_FORMS, .inputs = {{-3, 3}}, .measure = NORM, .gradient = SMOOTH},
    {"log_softmax/does not overflow", .call = call_log_softmax, .reference = log_softmax,
     .dtypes = FLOATS, .forms = FORMS("(37,19) axes=1"), .inputs = {{2990, 3000}}, .measure = NORM},
};

REGISTER(reductions)
