// Rows for small programs that the planner fuses. Their maps are ones that IEEE 754 rounds
// correctly, and the references round after each, so the results of maps must match in every bit.
#include "reference.h"

// More ops and scalars than one fused group holds. The scalars change from run to run.
static double addend(form *f, int i) { return (i * 7 + f->run) % 5; }

static wf_array call_chain(const wf_array *x, form *f) {
  wf_array value = x[0];
  for (int i = 0; i < option(f, "length", 0); i++)
    value = wf_sub(wf_scalar(addend(f, i), f->dtype), wf_add(wf_mul(value, x[1]), x[0]));
  return value;
}

static tensor chain(const tensor *x, form *f) {
  tensor value = x[0];
  for (int i = 0; i < option(f, "length", 0); i++)
    value = ref_sub(constant(addend(f, i), f->dtype), ref_add(ref_mul(value, x[1]), x[0]));
  return value;
}

static wf_array call_total(const wf_array *x, form *f) {
  wf_array total = x[0];
  for (int i = 1; i < f->input_count; i++) total = wf_add(total, x[i]);
  return total;
}

static tensor total(const tensor *x, form *f) {
  tensor sum = x[0];
  for (int i = 1; i < f->input_count; i++) sum = ref_add(sum, x[i]);
  return sum;
}

// Many values are alive at once, since all are made before any is used.
enum { WIDTH = 20 };

static wf_array call_wide(const wf_array *x, form *f) {
  wf_array terms[WIDTH] = {x[0]}, result = x[1];
  for (int i = 1; i < WIDTH; i++) terms[i] = wf_add(terms[i - 1], x[1]);
  for (int i = WIDTH - 1; i >= 0; i--) result = wf_sub(terms[i], result);
  return result;
}

static tensor wide_program(const tensor *x, form *f) {
  tensor terms[WIDTH] = {x[0]}, result = x[1];
  for (int i = 1; i < WIDTH; i++) terms[i] = ref_add(terms[i - 1], x[1]);
  for (int i = WIDTH - 1; i >= 0; i--) result = ref_sub(terms[i], result);
  return result;
}

enum { STAGES = 11 };

static void call_stages(const wf_array *x, wf_array *y, form *f) {
  for (int i = 0; i < STAGES; i++) y[i] = (i % 2 ? wf_mul : wf_add)(i ? y[i - 1] : x[0], x[i % 2]);
}

static void stages(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < STAGES; i++)
    y[i] = (i % 2 ? ref_mul : ref_add)(i ? y[i - 1] : x[0], x[i % 2]);
}

static wf_array call_third(const wf_array *x, form *f) {
  return wf_add(wf_mul(wf_mul(x[0], x[0]), 1.0 / 3), x[1]);
}

static tensor third(const tensor *x, form *f) {
  return ref_add(ref_mul(ref_mul(x[0], x[0]), constant(1.0 / 3, f->dtype)), x[1]);
}

static wf_array call_casts(const wf_array *x, form *f) {
  wf_array narrow = wf_mul(wf_astype(x[0], WF_INT8), wf_astype(x[1], WF_UINT8));
  wf_array coarse = wf_add(wf_astype(x[0], WF_BFLOAT16), wf_astype(x[1], WF_FLOAT16));
  return wf_where(wf_less(narrow, coarse), wf_astype(coarse, WF_INT64), narrow);
}

static tensor casts(const tensor *x, form *f) {
  tensor narrow = ref_mul(ref_astype(x[0], WF_INT8), ref_astype(x[1], WF_UINT8));
  tensor coarse = ref_add(ref_astype(x[0], WF_BFLOAT16), ref_astype(x[1], WF_FLOAT16));
  return ref_where(ref_less(narrow, coarse), ref_astype(coarse, WF_INT64), narrow);
}

// The slice's offset counts elements of the input, whose size is not that of the sliced array's.
static wf_array call_sliced_cast(const wf_array *x, form *f) {
  return wf_neg(wf_narrow(wf_astype(x[0], WF_FLOAT32), 0, 1 + f->run, 3));
}

static tensor sliced_cast(const tensor *x, form *f) {
  slice part = narrowed(x->shape, 0, 1 + f->run, 3);
  return ref_mul(ref_slice(ref_astype(x[0], WF_FLOAT32), &part), constant(-1, WF_FLOAT32));
}

// One square array, read in three orders, so that it cannot be overwritten as it is read.
static wf_array call_mirrors(const wf_array *x, form *f) {
  wf_array product = wf_mul(x[0], x[1]), reversed = wf_slice(product, .step = WF_INTS(-1));
  wf_array sum = wf_add(wf_sub(product, wf_transpose(x[0])), reversed);
  return wf_add(wf_flatten(wf_transpose(sum)), wf_flatten(x[0]));
}

static tensor mirrors(const tensor *x, form *f) {
  tensor product = ref_mul(x[0], x[1]);
  slice upward = whole_slice(product.shape);
  upward.start.at[0] = product.shape.at[0] - 1;
  upward.step.at[0] = -1;
  tensor sum = ref_add(ref_sub(product, ref_swapaxes(x[0], 0, 1)), ref_slice(product, &upward));
  return ref_reshape(ref_add(ref_swapaxes(sum, 0, 1), x[0]), DIMS(-1));
}

static wf_array call_around_sum(const wf_array *x, form *f) {
  wf_array sum = wf_sum(wf_mul(wf_relu(x[0]), x[1]), .axes = option_list(f, "axes"));
  return wf_add(wf_mul(sum, x[2]), x[2]);
}

static tensor around_sum(const tensor *x, form *f) {
  tensor sum = ref_sum(ref_mul(ref_relu(x[0]), x[1]), option_list(f, "axes"), false);
  return ref_add(ref_mul(rounded(sum), x[2]), x[2]);
}

// The map before the reduction is also a result, and is used again after it.
static void call_centred(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_add(x[0], x[1]);
  y[1] = wf_max(y[0], .axes = option_list(f, "axes"), .keepdims = true);
  y[2] = wf_sub(y[0], y[1]);
  y[3] = wf_argmax(wf_mul(x[0], x[1]), .axis = WF_INT(option(f, "axes", 0)));
}

static void centred(const tensor *x, tensor *y, form *f) {
  y[0] = ref_add(x[0], x[1]);
  y[1] = ref_max(y[0], option_list(f, "axes"), true);
  y[2] = ref_sub(y[0], y[1]);
  y[3] = reduced(reduce_argmax, WF_UINT32, ref_mul(x[0], x[1]), option_list(f, "axes"), false);
}

// Large enough, these steps take turns on bands of rows. `then` adds a use of an intermediate that
// no band can serve: 1 reads it across the rows, and 2 reads its last row first. One can serve 3,
// which transposes within each row.
static wf_array call_banded(const wf_array *x, form *f) {
  int64_t axis = option(f, "axis", -1);
  wf_array product = wf_mul(x[0], x[1]);
  wf_array below = wf_sub(product, wf_max(product, .axes = WF_AXES(axis), .keepdims = true));
  wf_array scaled = wf_mul(below, wf_neg(wf_min(below, .axes = WF_AXES(axis), .keepdims = true)));
  if (option(f, "then", 0) == 1) return wf_add(scaled, wf_min(below, .axes = WF_AXES(0)));
  if (option(f, "then", 0) == 3) return wf_add(scaled, wf_swapaxes(below, 1, 2));
  return option(f, "then", 0) ? wf_add(scaled, wf_slice(below, .step = WF_INTS(-1))) : scaled;
}

static tensor least(tensor t, int64_t axis) {
  tensor minus_one = constant(-1, t.dtype);
  return ref_mul(ref_max(ref_mul(t, minus_one), WF_AXES(axis), true), minus_one);
}

static tensor banded(const tensor *x, form *f) {
  int64_t axis = option(f, "axis", -1);
  tensor product = ref_mul(x[0], x[1]);
  tensor below = ref_sub(product, ref_max(product, WF_AXES(axis), true));
  tensor scaled = ref_mul(below, ref_mul(least(below, axis), constant(-1, below.dtype)));
  if (option(f, "then", 0) == 1) return ref_add(scaled, least(below, 0));
  if (option(f, "then", 0) == 3) return ref_add(scaled, ref_swapaxes(below, 1, 2));
  slice upward = whole_slice(below.shape);
  upward.start.at[0] = below.shape.at[0] - 1;
  upward.step.at[0] = -1;
  return option(f, "then", 0) ? ref_add(scaled, ref_slice(below, &upward)) : scaled;
}

static wf_array call_joined(const wf_array *x, form *f) {
  wf_array sum = wf_add(x[0], x[1]);
  wf_array parts[] = {sum, x[0], wf_mul(sum, x[1]), sum};
  wf_array joined = wf_concatenate(parts, COUNT(parts), (int)option(f, "axis", 0));
  return wf_add(joined, joined);
}

static tensor joined(const tensor *x, form *f) {
  tensor sum = ref_add(x[0], x[1]), parts[] = {sum, x[0], ref_mul(sum, x[1]), sum};
  tensor whole = ref_concatenate(parts, COUNT(parts), (int)option(f, "axis", 0));
  return ref_add(whole, whole);
}

// Updates an array from a part of itself, which may overlap, then reads it at both ages.
static void call_shifted(const wf_array *x, wf_array *y, form *f) {
  int axis = (int)option(f, "axis", 0);
  int64_t length = option(f, "length", 0);
  int64_t from = option(f, "from", 0) + f->run, to = option(f, "to", 0) + f->run;
  wf_array update = wf_add(wf_narrow(x[0], axis, from, length), x[1]);
  y[0] = wf_narrow_update(x[0], update, axis, to);
  y[1] = wf_add(option(f, "old", 0) ? x[0] : y[0], x[1]);
}

static void shifted(const tensor *x, tensor *y, form *f) {
  int axis = (int)option(f, "axis", 0);
  slice to = narrowed(x->shape, axis, f->run, option(f, "length", 0)), from = to;
  from.start.at[axis] += option(f, "from", 0);
  to.start.at[axis] += option(f, "to", 0);
  y[0] = ref_slice_update(x[0], ref_add(ref_slice(x[0], &from), x[1]), &to);
  y[1] = ref_add(option(f, "old", 0) ? x[0] : y[0], x[1]);
}

#define NUMBERS (FLOATS | ONLY(WF_INT32) | ONLY(WF_INT64) | ONLY(WF_INT8) | ONLY(WF_UINT16))
#define EIGHT "(3,19) (19) (3,1) (3,19) (3,19) () (3,19) (3,19) "

static const row programs[] = {
    {"fused/chain", .call = call_chain, .reference = chain, .dtypes = NUMBERS,
     .forms = FORMS("(3,37) (37) length=3", "(3,37) (37) length=70", "() () length=70",
                    "(263,257) (257) length=4 large"),
     .inputs = {{0}, {-1, 1}}, .gradient = SMOOTH},
    {"fused/many inputs", .call = call_total, .reference = total, .dtypes = NUMBERS,
     .forms = FORMS(EIGHT EIGHT EIGHT EIGHT, EIGHT EIGHT EIGHT)},
    {"fused/many live values", .call = call_wide, .reference = wide_program, .dtypes = NUMBERS,
     .forms = FORMS("(7,67) (7,67)", "(40013) number large")},
    {"fused/many results", .call_many = call_stages, .reference_many = stages,
     .output_count = STAGES, .dtypes = NUMBERS,
     .forms = FORMS("(7,67) (7,67)", "(19) (3,1)", "(19) number", "(131,257) (257) large")},
    {"fused/no contraction", .call = call_third, .reference = third, .dtypes = FLOATS,
     .forms = FORMS("(7,67) (7,67)", "(263,257) (263,257) large"), .gradient = SMOOTH},
    {"fused/casts", .call = call_casts, .reference = casts, .dtypes = REALS,
     .forms = FORMS("(7,67) (7,67)", "(263,257) (257) large"),
     .inputs = {{-300, 300}, {-300, 300}}},
    {"fused/cast through a slice", .call = call_sliced_cast, .reference = sliced_cast,
     .dtypes = REALS, .forms = FORMS("(7,19)")},
    {"fused/through views", .call = call_mirrors, .reference = mirrors, .dtypes = NUMBERS,
     .forms = FORMS("(19,19) (19,19)", "(4,4) (4)", "(1,1) number", "(257,257) (257,1) large"),
     .gradient = SMOOTH},
    {"fused/around a sum", .call = call_around_sum, .reference = around_sum, .dtypes = NUMBERS,
     .forms =
         FORMS("(37,19) (19) (37) axes=1", "(19,37) (19,1) number axes=0", "(5,7) (5,7) ()",
               "(3,5,4) (4) (2,5) axes=(0,2)", "(40,0) () (40) axes=1", "(300007) () number large",
               "(20011,6) (6) (6) axes=0 large", "(263,517) (517) (263) axes=1 large"),
     .inputs = {{-1, 1}, {0.1, 1}, {-1, 1}}, .measure = NORM, .gradient = KINKED},
    {"fused/around a maximum", .call_many = call_centred, .reference_many = centred,
     .output_count = 4, .dtypes = NUMBERS,
     .forms = FORMS("(37,19) (19) axes=1", "(19,37) (19,37) axes=0", "(131) number axes=0",
                    "(3,20011) (3,1) axes=1 large"),
     .any_zero_sign = true},
    {"fused/in bands", .call = call_banded, .reference = banded, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(7,19) (19)", "(1031,521) (521) large", "(9,6007,10) (9,6007,1) large",
                    "(1031,521) (1031,521) then=1 large", "(1031,521) number then=2 large",
                    "(131,241,19) (19) axis=1 large", "(131,67,67) (67) then=3 large"),
     .inputs = {{-2, 2, .is_tame = true}, {-2, 2, .is_tame = true}}, .any_zero_sign = true},
    // Axes too short for a vector are read and written through tables.
    {"fused/short rows", .call = call_total, .reference = total, .dtypes = NUMBERS,
     .forms = FORMS("(1409,3) (1409,1)", "(11,1,3) (131,3) (11,131,1) large",
                    "(4099,7) (7) (4099,1) large", "(41,5,1,2) (41,1,13,2) (5,13,1) large")},
    {"fused/into concatenate", .call = call_joined, .reference = joined, .dtypes = NUMBERS,
     .forms = FORMS("(5,19) (19) axis=1", "(5,19) (5,19)", "(0,3) () axis=1",
                    "(131,129) (129) axis=1 large", "(2053,3) (3) axis=1 large"),
     .gradient = SMOOTH},
    {"fused/into slice_update", .call_many = call_shifted, .reference_many = shifted,
     .output_count = 2, .dtypes = NUMBERS,
     .forms = FORMS("(5,40) (5,1) axis=1 length=30 from=1", "(9,19) (19) length=4",
                    "(9,19) (19) length=4 old=1", "(300) number to=9 length=200",
                    "(9,19) number length=2 from=3 old=1", "(100003) () length=90001 to=5 large"),
     .gradient = SMOOTH},
};

REGISTER(programs)
