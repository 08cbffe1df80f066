// Rows for comparisons, logic, bit ops and selection.
#include <math.h>

#include "reference.h"

static bool equal(element a, element b, wf_dtype dtype) {
  return is_integral(dtype) ? a.integer == b.integer : a.real == b.real && a.imag == b.imag;
}

static bool not_equal(element a, element b, wf_dtype dtype) { return !equal(a, b, dtype); }
static bool greater(element a, element b, wf_dtype dtype) { return element_less(b, a, dtype); }

static bool less_equal(element a, element b, wf_dtype dtype) {
  return element_less(a, b, dtype) || equal(a, b, dtype);
}

static bool greater_equal(element a, element b, wf_dtype dtype) { return less_equal(b, a, dtype); }
static bool is_nan(element a, element b, wf_dtype dtype) { return element_is_nan(a); }
static bool is_inf(element a, element b, wf_dtype dtype) { return isinf(a.real) || isinf(a.imag); }

static bool is_finite(element a, element b, wf_dtype dtype) {
  return isfinite(a.real) && isfinite(a.imag);
}

static bool is_true(element a) { return a.real != 0 || a.imag != 0; }
static bool logical_not(element a, element b, wf_dtype dtype) { return !is_true(a); }
static bool logical_and(element a, element b, wf_dtype dtype) { return is_true(a) && is_true(b); }
static bool logical_or(element a, element b, wf_dtype dtype) { return is_true(a) || is_true(b); }

static wide bitwise_invert(wide a, wide b, wf_dtype dtype) { return dtype == WF_BOOL ? !a : ~a; }
static wide bitwise_and(wide a, wide b, wf_dtype dtype) { return a & b; }
static wide bitwise_or(wide a, wide b, wf_dtype dtype) { return a | b; }
static wide bitwise_xor(wide a, wide b, wf_dtype dtype) { return a ^ b; }

static wide left_shift(wide a, wide b, wf_dtype dtype) {
  return b < 0 || b >= width_of(dtype) ? 0 : (uint64_t)a << (int)b;
}

static wide right_shift(wide a, wide b, wf_dtype dtype) {
  return a >> (b < 0 || b >= width_of(dtype) ? 64 : (int)b);
}

static tensor shifted(wide (*shift)(wide, wide, wf_dtype), const tensor *x) {
  tensor a = ref_astype(x[0], promoted(x[0].dtype, x[0].dtype == WF_BOOL ? WF_UINT8 : WF_BOOL));
  return mapped(&(scalar_reference){.integer = shift}, a, x[1]);
}

static tensor shifted_left(const tensor *x, form *f) { return shifted(left_shift, x); }
static tensor shifted_right(const tensor *x, form *f) { return shifted(right_shift, x); }

static wf_array call_where(const wf_array *x, form *f) { return wf_where(x[0], x[1], x[2]); }
static tensor where(const tensor *x, form *f) { return ref_where(x[0], x[1], x[2]); }

#define TEST(op, of) \
  { #op, .unary = wf_##op, .scalar.predicate = of, .dtypes = ALL_DTYPES }
#define RELATION(op, of) \
  { #op, .binary = wf_##op, .scalar.predicate = of, .dtypes = ALL_DTYPES }
#define ON_BITS .dtypes = INTEGRAL, .refuses = FLOATS | COMPLEX

static const row logic[] = {
    RELATION(equal, equal),
    RELATION(not_equal, not_equal),
    RELATION(less, element_less),
    RELATION(less_equal, less_equal),
    RELATION(greater, greater),
    RELATION(greater_equal, greater_equal),
    RELATION(logical_and, logical_and),
    RELATION(logical_or, logical_or),
    TEST(logical_not, logical_not),
    TEST(isnan, is_nan),
    TEST(isinf, is_inf),
    TEST(isfinite, is_finite),
    {"bitwise_invert", .unary = wf_bitwise_invert, .scalar.integer = bitwise_invert, ON_BITS},
    {"bitwise_and", .binary = wf_bitwise_and, .scalar.integer = bitwise_and, ON_BITS},
    {"bitwise_or", .binary = wf_bitwise_or, .scalar.integer = bitwise_or, ON_BITS},
    {"bitwise_xor", .binary = wf_bitwise_xor, .scalar.integer = bitwise_xor, ON_BITS},
    {"left_shift", .binary = wf_left_shift, .reference = shifted_left, ON_BITS,
     .inputs = {{-100, 100}, {-2, 66}}},
    {"right_shift", .binary = wf_right_shift, .reference = shifted_right, ON_BITS,
     .inputs = {{-1e9, 1e9}, {-2, 34}}},
    {"where", .call = call_where, .reference = where, .dtypes = ALL_DTYPES,
     .forms = FORMS("(7,67) (7,67) (7,67)", "() () ()", "(0) () (1)", "(5,1) (3) (2,1,1)",
                    "(19) number (19)", "(19) (19) number", "(3) (4) (3) fails=value",
                    "(263,257) (263,257) (257) large"),
     .inputs = {{.dtype = WF_BOOL}}, .gradient = SMOOTH},
    {"where/any condition", .call = call_where, .reference = where, .dtypes = ALL_DTYPES,
     .forms = FORMS("(7,67) (7,67) (67)"),
     .inputs = {{-1, 1}, {.dtype = WF_INT16}, {.dtype = WF_FLOAT32}}},
};

REGISTER(logic)
