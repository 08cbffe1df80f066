// Rows for composite maths, comparisons, moments, assignments and the arrays made from a rule.
#include <complex.h>
#include <math.h>

#include "reference.h"

static const long double PI = 3.14159265358979323846264338327950288L;

static wf_optional_int optional(form *f, const char *name) {
  return (wf_optional_int){option(f, name, 0), option_list(f, name).items != NULL};
}

// An option that the form gives in quarters.
static wf_optional_float quarters(form *f, const char *name, double otherwise) {
  wf_optional_int given = optional(f, name);
  return (wf_optional_float){given.is_set ? (double)given.value / 4 : otherwise, given.is_set};
}

static long double degrees(long double a) { return a * 180 / PI; }
static long double radians(long double a) { return a * PI / 180; }
static double complex complex_degrees(double complex a) { return a * (double)degrees(1); }
static double complex complex_radians(double complex a) { return a * (double)radians(1); }
static element positive(element a, element b, wf_dtype dtype) { return a; }

static bool is_posinf(element a, element b, wf_dtype dtype) {
  return a.real == INFINITY && a.imag == 0;
}

static bool is_neginf(element a, element b, wf_dtype dtype) {
  return a.real == -INFINITY && a.imag == 0;
}

static bool is_true(element a) { return a.real != 0 || a.imag != 0; }
static bool differ_in_truth(element a, element b, wf_dtype dtype) {
  return is_true(a) != is_true(b);
}

static void call_divmod(const wf_array *x, wf_array *y, form *f) { wf_divmod(x[0], x[1], y); }

static void divmod(const tensor *x, tensor *y, form *f) {
  y[0] = zeros(x->dtype, broadcast_shapes(x[0].shape, x[1].shape));
  y[1] = zeros(x->dtype, y[0].shape);
  FOR_EACH_INDEX(index, place, y->shape) {
    double a = element_at(&x[0], &index)->real, b = element_at(&x[1], &index)->real;
    y[0].at[place] = number(b == 0 ? 0 : floor(a / b));
    y[1].at[place] = number(b == 0 ? 0 : a - b * floor(a / b));
  }
}

static wf_array call_add_n(const wf_array *x, form *f) { return wf_add_n(x, f->input_count); }

static tensor add_n(const tensor *x, form *f) {
  tensor total = x[0];
  for (int i = 1; i < f->input_count; i++)
    total = mapped(&(scalar_reference){.generic = scalar_add}, total, x[i]);
  return total;
}

static wf_array call_nan_to_num(const wf_array *x, form *f) {
  return wf_nan_to_num(x[0], .nan = quarters(f, "nan", 0).value, .posinf = quarters(f, "posinf", 0),
                       .neginf = quarters(f, "neginf", 0));
}

static double finite_part(double part, wf_dtype dtype, form *f) {
  double limit = largest_float(dtype == WF_COMPLEX64 ? WF_FLOAT32 : dtype);
  if (isinf(part)) return quarters(f, part > 0 ? "posinf" : "neginf", copysign(limit, part)).value;
  return isnan(part) ? quarters(f, "nan", 0).value : part;
}

static tensor nan_to_num(const tensor *x, form *f) {
  if (is_integral(x->dtype)) return x[0];
  tensor out = zeros(x->dtype, x->shape);
  for (int64_t i = 0; i < out.size; i++) {
    out.at[i].real = finite_part(x->at[i].real, x->dtype, f);
    out.at[i].imag = finite_part(x->at[i].imag, x->dtype, f);
  }
  return out;
}

static void call_comparisons(const wf_array *x, wf_array *y, form *f) {
  const wf_close_options *options =
      WF_OPTIONS(wf_close_options, .rtol = quarters(f, "rtol", 0), .atol = quarters(f, "atol", 0),
                 .equal_nan = option(f, "equal_nan", 0));
  wf_array other = x[f->input_count - 1];
  y[0] = (wf_isclose)(x[0], other, options);
  y[1] = (wf_allclose)(x[0], other, options);
  y[2] = wf_array_equal(x[0], other, .equal_nan = options->equal_nan);
}

static bool is_near(element a, element b, wf_dtype dtype, form *f) {
  if (!isfinite(a.real + a.imag) || !isfinite(b.real + b.imag)) return false;
  wide gap = is_integral(dtype) ? integer_of(a, dtype) - integer_of(b, dtype) : 0;
  double distance = gap ? fabs((double)gap) : hypot(a.real - b.real, a.imag - b.imag);
  return distance <=
         quarters(f, "atol", 1e-8).value + quarters(f, "rtol", 1e-5).value * hypot(b.real, b.imag);
}

static void comparisons(const tensor *x, tensor *y, form *f) {
  const tensor *other = &x[f->input_count - 1];
  y[0] = zeros(WF_BOOL, broadcast_shapes(x->shape, other->shape));
  bool all_close = true, all_equal = same_dims(x->shape, other->shape);
  FOR_EACH_INDEX(index, place, y->shape) {
    element a = *element_at(x, &index), b = *element_at(other, &index);
    bool is_equal =
        is_integral(x->dtype) ? a.integer == b.integer : a.real == b.real && a.imag == b.imag;
    is_equal |= option(f, "equal_nan", 0) && element_is_nan(a) && element_is_nan(b);
    bool is_close = is_equal || is_near(a, b, x->dtype, f);
    y[0].at[place] = number(is_close);
    all_close &= is_close;
    all_equal &= is_equal;
  }
  y[1] = constant(all_close, WF_BOOL);
  y[2] = constant(all_equal, WF_BOOL);
}

#define REDUCE_OPTIONS(f) .axes = option_list(f, "axes"), .keepdims = option(f, "keepdims", 0)

static void call_counts(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_count_nonzero(x[0], REDUCE_OPTIONS(f));
  y[1] = wf_number_of_elements(x[0], .axes = option_list(f, "axes"));
  y[2] = wf_number_of_elements(x[0], .axes = option_list(f, "axes"), .inverted = true,
                               .dtype = WF_FLOAT32);
}

static void counts(const tensor *x, tensor *y, form *f) {
  y[0] = ref_sum(ref_astype(x[0], WF_BOOL), option_list(f, "axes"), option(f, "keepdims", 0));
  y[1] = constant((double)option(f, "count", 0), WF_INT32);
  y[2] = constant((double)y[0].size, WF_FLOAT32);
}

static void call_moments(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_var(x[0], REDUCE_OPTIONS(f), .ddof = (double)option(f, "ddof", 0));
  y[1] = wf_std(x[0], REDUCE_OPTIONS(f), .ddof = (double)option(f, "ddof", 0));
}

static element squared_gaps(const element *values, int64_t count, wf_dtype dtype) {
  element total = reduce_sum(values, count, dtype);
  double sum = 0;
  for (int64_t i = 0; i < count; i++) {
    sum += pow(values[i].real - total.real / (double)count, 2) +
           pow(values[i].imag - total.imag / (double)count, 2);
  }
  return (element){.real = sum};
}

static void moments(const tensor *x, tensor *y, form *f) {
  tensor a = is_integral(x->dtype) ? ref_astype(x[0], WF_FLOAT32) : x[0];
  y[0] = reduced(squared_gaps, a.dtype, a, option_list(f, "axes"), option(f, "keepdims", 0));
  if (a.dtype == WF_COMPLEX64) y[0].dtype = WF_FLOAT32;
  y[1] = zeros(y->dtype, y->shape);
  for (int64_t i = 0; i < y->size; i++) {
    y[0].at[i].real /= fmax((double)a.size / (double)y->size - (double)option(f, "ddof", 0), 0);
    y[1].at[i].real = sqrt(y[0].at[i].real);
  }
}

static wf_array call_diff(const wf_array *x, form *f) {
  return wf_diff(x[0], .order = optional(f, "order"), .axis = optional(f, "axis"));
}

static tensor diff(const tensor *x, form *f) {
  scalar_reference step = {.generic = scalar_sub};
  if (x->dtype == WF_BOOL) step = (scalar_reference){.predicate = differ_in_truth};
  int axis = axis_from(option(f, "axis", -1), x->shape.count);
  tensor out = x[0];
  for (int64_t i = 0; i < option(f, "order", 1) && out.shape.at[axis] > 0; i++) {
    slice later = narrowed(out.shape, axis, 1, out.shape.at[axis] - 1);
    slice earlier = narrowed(out.shape, axis, 0, out.shape.at[axis] - 1);
    out = mapped(&step, ref_slice(out, &later), ref_slice(out, &earlier));
  }
  return out;
}

// The inputs are the destination, the source and alpha.
static void call_assignments(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_assign(x[0], x[1]);
  y[1] = wf_scaled_cast(x[0], x[2], x[1]);
  y[2] = wf_scaled_add(x[0], x[2], x[1]);
}

static void assignments(const tensor *x, tensor *y, form *f) {
  y[0] = ref_broadcast(ref_astype(x[1], x->dtype), x->shape);
  y[1] = ref_mul(ref_astype(x[2], x->dtype), y[0]);
  y[2] = ref_add(x[0], y[1]);
}

static void call_patterns(const wf_array *x, wf_array *y, form *f) {
  const wf_eye_options *options = WF_OPTIONS(wf_eye_options, .columns = optional(f, "columns"),
                                             .offset = option(f, "offset", 0), .dtype = f->dtype);
  y[0] = (wf_eye)(option(f, "rows", 0), options);
  y[1] = (wf_tri)(option(f, "rows", 0), options);
  y[2] = wf_identity(option(f, "rows", 0), f->dtype);
}

static void patterns(const tensor *x, tensor *y, form *f) {
  int64_t rows = option(f, "rows", 0), offset = option(f, "offset", 0);
  y[0] = zeros(f->dtype, DIMS(rows, option(f, "columns", rows)));
  y[1] = zeros(f->dtype, y->shape);
  y[2] = zeros(f->dtype, DIMS(rows, rows));
  FOR_EACH_INDEX(index, place, y->shape) {
    y[0].at[place] = number(index.at[1] - index.at[0] == offset);
    y[1].at[place] = number(index.at[1] - index.at[0] <= offset);
  }
  for (int64_t i = 0; i < rows; i++) y[2].at[i * rows + i] = number(1);
}

static wf_array call_linspace(const wf_array *x, form *f) {
  return wf_linspace((double)option(f, "start", 0), (double)option(f, "stop", 0),
                     option(f, "count", 0), .no_endpoint = option(f, "open", 0), .dtype = f->dtype);
}

static tensor linspace(const tensor *x, form *f) {
  tensor out = zeros(f->dtype, DIMS(option(f, "count", 0)));
  double start = (double)option(f, "start", 0), stop = (double)option(f, "stop", 0);
  int64_t steps = out.size - !option(f, "open", 0);
  for (int64_t i = 0; i < out.size; i++) {
    double value = i == 0       ? start
                   : i == steps ? stop
                                : start + (double)i * ((stop - start) / (double)steps);
    out.at[i] = number(is_integral(f->dtype) ? floor(value) : value);
  }
  return out;
}

static void call_windows(const wf_array *x, wf_array *y, form *f) {
  wf_array (*const windows[])(int64_t) = {wf_bartlett, wf_blackman, wf_hamming, wf_hanning};
  for (int i = 0; i < COUNT(windows); i++) y[i] = windows[i](option(f, "length", 0));
}

static void windows(const tensor *x, tensor *y, form *f) {
  int64_t length = option(f, "length", 0);
  for (int i = 0; i < 4; i++) y[i] = zeros(WF_FLOAT32, DIMS(length));
  for (int64_t i = 0; i < length; i++) {
    double t = length > 1 ? (double)i / (double)(length - 1) : 0.5, angle = 2 * (double)PI * t;
    y[0].at[i].real = 1 - fabs(2 * t - 1);
    y[1].at[i].real = 0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle);
    y[2].at[i].real = 0.54 - 0.46 * cos(angle);
    y[3].at[i].real = 0.5 - 0.5 * cos(angle);
  }
}

static void call_meshgrid(const wf_array *x, wf_array *y, form *f) {
  wf_meshgrid(x, 3, y, .sparse = option(f, "sparse", 0), .matrix_indexing = option(f, "ij", 0));
}

static void meshgrid(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < 3; i++) {
    dims shape = DIMS(1, 1, 1);
    shape.at[i] = x[i].size;
    y[i] = ref_reshape(x[i], shape);
    if (!option(f, "sparse", 0)) y[i] = ref_broadcast(y[i], DIMS(x[0].size, x[1].size, x[2].size));
    if (!option(f, "ij", 0)) y[i] = ref_swapaxes(y[i], 0, 1);
  }
}

#define FEW_FORMS FORMS("(7,67)", "()", "(3,0)")
#define ASSIGNMENTS \
  .call_many = call_assignments, .reference_many = assignments, .output_count = 3, .dtypes = REALS

static const row formulas[] = {
    {"degrees", .unary = wf_degrees, .scalar = {.real = degrees, .complex1 = complex_degrees},
     .dtypes = ALL_DTYPES, .forms = FEW_FORMS, .measure = ULP, .gradient = SMOOTH},
    {"radians", .unary = wf_radians, .scalar = {.real = radians, .complex1 = complex_radians},
     .dtypes = ALL_DTYPES, .forms = FEW_FORMS, .measure = ULP, .gradient = SMOOTH},
    {"positive", .unary = wf_positive, .scalar = {.generic = positive}, .dtypes = ALL_DTYPES,
     .forms = FEW_FORMS, .gradient = SMOOTH},
    {"isposinf", .unary = wf_isposinf, .scalar = {.predicate = is_posinf}, .dtypes = ALL_DTYPES,
     .forms = FEW_FORMS},
    {"isneginf", .unary = wf_isneginf, .scalar = {.predicate = is_neginf}, .dtypes = ALL_DTYPES,
     .forms = FEW_FORMS},
    {"logical_xor", .binary = wf_logical_xor, .scalar = {.predicate = differ_in_truth},
     .dtypes = ALL_DTYPES,
     .forms = FORMS("(7,67) (7,67)", "() (3)", "(0) number", "(2) (3) fails=value")},
    {"divmod", .call_many = call_divmod, .reference_many = divmod, .output_count = 2,
     .dtypes = INTEGERS, .refuses = COMPLEX,
     .inputs = {{-99, 99, .is_tame = true}, {-5, 5, .is_tame = true}},
     .forms = FORMS("(7,19) (19)", "() ()", "(0) (1)", "(2) (3) fails=value")},
    {"add_n", .call = call_add_n, .reference = add_n, .dtypes = ALL_DTYPES, .measure = NORM,
     .forms = FORMS("(5,9) (9) (5,1) () (5,9)", "(3)", "(0) (1)", "(2) (2) (3) fails=value"),
     .gradient = SMOOTH},
    {"nan_to_num", .call = call_nan_to_num, .reference = nan_to_num, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,5)", "(4) nan=3 posinf=0 neginf=-9", "()", "(0)"), .gradient = SMOOTH},
    {"isclose", "allclose array_equal", .call_many = call_comparisons,
     .reference_many = comparisons, .output_count = 3, .dtypes = ALL_DTYPES,
     .inputs = {{.has_ties = true}, {.has_ties = true}},
     .forms =
         FORMS("(5,9) (5,9) rtol=1 atol=3", "(4,1) (5) rtol=0 atol=4", "(3,5)", "(3,5) equal_nan=1",
               "() ()", "(0) (0)", "(2) (3) fails=value", "(2) (2) atol=-1 fails=value")},
    {"count_nonzero", "number_of_elements", .call_many = call_counts, .reference_many = counts,
     .output_count = 3, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,4,5) axes=(0,-1) keepdims=1 count=15", "(7,19) count=133", "() count=1",
                    "(0,3) axes=0 count=0", "(3) axes=1 fails=value")},
    {"var", "std", .call_many = call_moments, .reference_many = moments, .output_count = 2,
     .dtypes = ALL_DTYPES, .inputs = {{-9, 9, .is_distinct = true}}, .measure = NORM,
     .gradient = SMOOTH,
     .forms = FORMS("(5,3,9) axes=(0,-1) keepdims=1 ddof=1", "(7,19)", "(0,3) axes=1",
                    "(3) axes=1 fails=value", "(263,257) axes=0 large")},
    {"var/of few elements", .call_many = call_moments, .reference_many = moments, .output_count = 2,
     .dtypes = FLOATS, .measure = NORM, .forms = FORMS("()", "(0,3) axes=0", "(1) ddof=5")},
    {"diff", .call = call_diff, .reference = diff, .dtypes = ALL_DTYPES, .measure = NORM,
     .forms = FORMS("(5,19)", "(9,7) order=3 axis=0", "(3) order=0", "(2,3) order=7", "(0)",
                    "() fails=value", "(3) order=-1 fails=value"),
     .gradient = SMOOTH},
    {"assign", "scaled_cast scaled_add", ASSIGNMENTS, .gradient = SMOOTH,
     .forms = FORMS("(5,19) (19) number", "(3,4) (3,4) (3,1)", "() () ()", "(0,2) number number",
                    "(3) (2,3) () fails=value")},
    {"assign/from float32", ASSIGNMENTS, .forms = FORMS("(5,19) (5,1) ()"),
     .inputs = {{0}, {-300, 300, WF_FLOAT32}, {-3, 3, WF_FLOAT32}}},
    {"assign/from int16", ASSIGNMENTS, .forms = FORMS("(5,19) (19) ()"),
     .inputs = {{0}, {.dtype = WF_INT16}}},
    {"eye", "tri identity", .call_many = call_patterns, .reference_many = patterns,
     .output_count = 3, .dtypes = ALL_DTYPES,
     .forms =
         FORMS("rows=5 columns=19 offset=2", "rows=4", "rows=6 columns=3 offset=-2", "rows=0",
               "rows=2 columns=0", "rows=2 offset=9223372036854775807", "rows=-1 fails=value")},
    {"linspace", .call = call_linspace, .reference = linspace, .dtypes = INTEGERS | FLOATS,
     .refuses = ONLY(WF_BOOL) | COMPLEX, .measure = ULP,
     .forms =
         FORMS("start=1 stop=90 count=50", "start=100 stop=3 count=7 open=1", "count=0",
               "start=2 stop=5 count=1", "start=2 stop=5 count=1 open=1", "count=-1 fails=value")},
    {"bartlett", "blackman hamming hanning", .call_many = call_windows, .reference_many = windows,
     .output_count = 4, .dtypes = ONLY(WF_FLOAT32), .measure = NORM,
     .forms = FORMS("length=400", "length=7", "length=1", "length=0", "length=-1 fails=value")},
    {"meshgrid", .call_many = call_meshgrid, .reference_many = meshgrid, .output_count = 3,
     .dtypes = ALL_DTYPES, .gradient = SMOOTH,
     .forms = FORMS("(3) (4) (5)", "(2,2) () (3) ij=1", "(3) (0) (2) sparse=1")},
};

REGISTER(formulas)
