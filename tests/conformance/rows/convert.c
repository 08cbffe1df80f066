// Rows for casts, promotion, the parts of complex numbers, and arrays made from a rule.
#include <math.h>

#include "reference.h"

enum { DTYPE_COUNT = WF_COMPLEX64 };

static void call_astype(const wf_array *x, wf_array *y, form *f) {
  for (int i = 0; i < DTYPE_COUNT; i++) y[i] = wf_astype(x[0], (wf_dtype)(i + 1));
}

static void astype(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < DTYPE_COUNT; i++)
    y[i] = x->dtype == (wf_dtype)(i + 1) ? x[0] : ref_astype(x[0], (wf_dtype)(i + 1));
}

static wf_array call_widen(const wf_array *x, form *f) { return wf_astype(x[0], WF_FLOAT32); }
static tensor widen(const tensor *x, form *f) { return ref_astype(x[0], WF_FLOAT32); }

static void call_add_each(const wf_array *x, wf_array *y, form *f) {
  call_astype(x + 1, y, f);
  for (int i = 0; i < DTYPE_COUNT; i++) y[i] = wf_add(x[0], y[i]);
}

static void add_each(const tensor *x, tensor *y, form *f) {
  astype(x + 1, y, f);
  for (int i = 0; i < DTYPE_COUNT; i++) y[i] = ref_add(x[0], y[i]);
}

static tensor real_part(const tensor *x, form *f) {
  return x->dtype == WF_COMPLEX64 ? ref_astype(x[0], WF_FLOAT32) : x[0];
}

static tensor imaginary_part(const tensor *x, form *f) {
  tensor out = zeros(x->dtype == WF_COMPLEX64 ? WF_FLOAT32 : x->dtype, x->shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i].real = x->at[i].imag;
  return out;
}

static element conjugate(element a, element b, wf_dtype dtype) {
  return (element){a.real, -a.imag, a.integer};
}

static element pair(element a, element b, wf_dtype dtype) { return (element){a.real, b.real, 0}; }

static tensor make_complex(const tensor *x, form *f) {
  return mapped(&(scalar_reference){.generic = pair}, ref_astype(x[0], WF_COMPLEX64), x[1]);
}

static wf_array call_full(const wf_array *x, form *f) {
  return wf_full(option_list(f, "shape"), x[0], f->dtype);
}

static tensor full(const tensor *x, form *f) {
  return ref_broadcast(x[0], dims_of(option_list(f, "shape")));
}

static void call_constants(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_zeros(wf_shape(x[0]), f->dtype);
  y[1] = wf_ones(wf_shape(x[0]), f->dtype);
  y[2] = wf_zeros_like(x[0]);
  y[3] = wf_ones_like(x[0]);
  y[4] = wf_full_like(x[0], x[1]);
  y[5] = wf_scalar(f->run, f->dtype);
}

static void constants(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < 4; i++) y[i] = ref_broadcast(constant(i % 2, f->dtype), x->shape);
  y[4] = ref_broadcast(x[1], x->shape);
  y[5] = constant(f->run, f->dtype);
}

// Bound `i` of start, stop and step, in units of 1 / over. The range moves from run to run.
static double bound(form *f, int i) {
  double value = (double)option_at(f, "range", i, 0) / (double)option(f, "over", 1);
  return i < 2 ? value + f->run : value;
}

static wf_array call_arange(const wf_array *x, form *f) {
  return wf_arange(bound(f, 0), bound(f, 1), bound(f, 2), f->dtype);
}

static tensor arange(const tensor *x, form *f) {
  double start = bound(f, 0), step = bound(f, 2);
  tensor out = zeros(f->dtype, DIMS((int64_t)fmax(0, ceil((bound(f, 1) - start) / step))));
  if (is_integral(f->dtype)) {
    step = trunc(start + step) - trunc(start);
    start = trunc(start);
  }
  for (int64_t i = 0; i < out.size; i++) out.at[i] = number(start + (double)i * step);
  return out;
}

static const row conversions[] = {
    {"astype", .call_many = call_astype, .reference_many = astype, .output_count = DTYPE_COUNT,
     .dtypes = ALL_DTYPES, .forms = FORMS("(7,67)", "()", "(0)", "(40013) large"),
     .inputs = {{-300, 300}}},
    {"astype/to float32", .call = call_widen, .reference = widen,
     .dtypes = FLOATS & ~ONLY(WF_FLOAT64), .forms = FORMS("(7,67)"), .gradient = SMOOTH},
    {"add/promotes", .call_many = call_add_each, .reference_many = add_each,
     .output_count = DTYPE_COUNT, .dtypes = ALL_DTYPES, .forms = FORMS("(7,19) (19)"),
     .inputs = {{-100, 100, .is_tame = true}, {-100, 100, WF_INT32, .is_tame = true}}},
    {"real", .unary = wf_real, .reference = real_part, .dtypes = ALL_DTYPES, .gradient = SMOOTH},
    {"imag", .unary = wf_imag, .reference = imaginary_part, .dtypes = ALL_DTYPES},
    {"conjugate", .unary = wf_conjugate, .scalar.generic = conjugate, .dtypes = ALL_DTYPES},
    {"make_complex", .binary = wf_make_complex, .reference = make_complex,
     .dtypes = ONLY(WF_FLOAT32) | HALVES},
    {"full", .call = call_full, .reference = full, .dtypes = ALL_DTYPES,
     .forms = FORMS("(5) shape=(3,5)", "number shape=(7,67)", "() shape=()", "number shape=(2,0)",
                    "(4) shape=(3,5) fails=value", "number shape=(2,-1) fails=value",
                    "number shape=(263,257) large"),
     .gradient = SMOOTH},
    {"zeros", "ones zeros_like ones_like full_like scalar", .call_many = call_constants,
     .reference_many = constants, .output_count = 6, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,5) number", "() ()", "(0,2) number")},
    {"arange", .call = call_arange, .reference = arange, .dtypes = INTEGERS | FLOATS,
     .refuses = ONLY(WF_BOOL) | COMPLEX,
     .forms = FORMS("range=(0,100,1)", "range=(5,5,1)", "range=(5,2,1)", "range=(90,3,-7)",
                    "range=(2,90,10) over=4", "range=(0,9,0) fails=value"),
     .measure = ULP},
    {"arange/long", .call = call_arange, .reference = arange,
     .dtypes = ONLY(WF_INT32) | ONLY(WF_INT64) | FLOATS,
     .forms = FORMS("range=(-500,5000,1)", "range=(0,60000,1) large"), .measure = ULP},
};

REGISTER(conversions)
