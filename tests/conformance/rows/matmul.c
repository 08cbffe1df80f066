// Rows for matrix products.
#include "reference.h"

static wf_array call_matmul(const wf_array *x, form *f) { return wf_matmul(x[0], x[1]); }
static tensor matmul(const tensor *x, form *f) { return ref_matmul(x[0], x[1]); }

// A dense layer: x times the transpose of a weight, then a bias and ReLU, with both stages kept.
static void call_dense(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_add(wf_matmul(x[0], wf_transpose(x[1])), x[2]);
  y[1] = wf_relu(y[0]);
}

static void dense(const tensor *x, tensor *y, form *f) {
  y[0] = ref_add(rounded(ref_matmul(x[0], ref_swapaxes(x[1], 0, 1))), x[2]);
  y[1] = ref_relu(y[0]);
}

static wf_array call_activated(const wf_array *x, form *f) {
  return wf_relu(wf_add(wf_matmul(x[0], x[1]), x[2]));
}

static tensor activated(const tensor *x, form *f) {
  return ref_relu(ref_add(rounded(ref_matmul(x[0], x[1])), x[2]));
}

// The epilogue reads an operand of the product, which its result must not overwrite.
static wf_array call_residual(const wf_array *x, form *f) {
  return wf_add(wf_mul(wf_matmul(x[0], x[1]), x[2]), x[0]);
}

static tensor residual(const tensor *x, form *f) {
  return ref_add(ref_mul(rounded(ref_matmul(x[0], x[1])), x[2]), x[0]);
}

// The epilogue sees the product with its axes split, and stores it too for a later reader.
static void call_split(const wf_array *x, wf_array *y, form *f) {
  wf_array product = wf_matmul(x[0], x[1]);
  y[0] = wf_add(wf_reshape(product, option_list(f, "shape")), x[2]);
  y[1] = wf_matmul(product, wf_transpose(x[1]));
}

static void split(const tensor *x, tensor *y, form *f) {
  tensor product = rounded(ref_matmul(x[0], x[1]));
  y[0] = ref_add(ref_reshape(product, dims_of(option_list(f, "shape"))), x[2]);
  y[1] = ref_matmul(product, ref_swapaxes(x[1], 0, 1));
}

// On whole numbers the product is exact, so a result that skipped its rounding would show.
static void call_converted(const wf_array *x, wf_array *y, form *f) {
  wf_array product = wf_matmul(x[0], x[1]);
  y[0] = wf_astype(product, WF_INT32);
  y[1] = wf_less(product, 0);
  y[2] = wf_neg(wf_swapaxes(product, -1, -2));
}

static void converted(const tensor *x, tensor *y, form *f) {
  tensor product = rounded(ref_matmul(x[0], x[1])), zero = constant(0, f->dtype);
  y[0] = ref_astype(product, WF_INT32);
  y[1] = ref_less(product, zero);
  y[2] = ref_sub(zero, ref_swapaxes(product, -1, -2));
}

static void fill_whole(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)(random_below(41) - 20));
}

#define PRODUCT .call = call_matmul, .reference = matmul, .measure = NORM, .gradient = SMOOTH

static const row products[] = {
    {"matmul", PRODUCT, .dtypes = FLOATS | COMPLEX, .refuses = INTEGRAL,
     .forms = FORMS("(13,17) (17,19)", "(1,1) (1,1)", "(16,8) (8,32)", "(7,1) (1,9)", "(4,0) (0,5)",
                    "(0,3) (3,5)", "(4,3) (3,0)", "(2,3) (4,5) fails=value", "() (3) fails=value")},
    {"matmul/blocks", PRODUCT, .dtypes = FLOATS,
     .forms = FORMS("(29,9) (9,67)", "(128,128) (128,128) large", "(131,1100) (1100,70) large",
                    "(1201,40) (40,50) large", "(25,30) (30,4500) large",
                    "(263,270) (270,257) large", "(7,20011) (20011,6) large")},
    {"matmul/vectors", PRODUCT, .dtypes = FLOATS | COMPLEX,
     .forms = FORMS("(37,67) (67)", "(67) (67,37)", "(131) (131)", "(1,67) (67,37)",
                    "(37,67) (67,1)", "(5) (3,5,4)", "(3,4,5) (5)", "(0) (0)",
                    "(301,1031) (1031) large", "(1031) (1031,301) large", "(30011) (30011) large")},
    {"matmul/skinny", PRODUCT, .dtypes = FLOATS,
     .forms = FORMS("(2,35) (35,37)", "(37,35) (35,3)", "(4,515) (515,301) large",
                    "(8,515) (515,301) large", "(301,515) (515,2) large", "(100,84) (84,10) large",
                    "(3,4201) (4201,21) large", "(2,9) (9,4500) large")},
    {"matmul/batched", PRODUCT, .dtypes = FLOATS | COMPLEX,
     .forms = FORMS("(3,5,7) (3,7,9)", "(3,5,7) (7,9)", "(5,7) (3,7,9)", "(2,1,4,5) (3,5,6)",
                    "(2,3,1,9) (2,3,9,5)", "(0,4,5) (5,6)", "(2,4,0) (2,0,3)",
                    "(2,4,5) (3,5,6) fails=value", "(2,6,33,32) (2,1,32,65) large",
                    "(3001,3,4) (3001,4,3) large", "(3,13,2111) (3,2111,19) large")},
    {"matmul/promotes", .call = call_matmul, .reference = matmul, .dtypes = ALL_DTYPES,
     .forms = FORMS("(13,17) (17,19)"), .inputs = {{-9, 9}, {.dtype = WF_FLOAT32, .is_tame = true}},
     .measure = NORM},
    {"matmul/bias and relu", .call = call_activated, .reference = activated, .dtypes = FLOATS,
     .forms = FORMS("(13,17) (17,19) (19)", "(13,17) (17,19) (13,1)", "(9) (9,37) (37)",
                    "(37,9) (9) number", "(3,5,7) (3,7,9) (3,1,9)", "(8,0) (0,5) (5)",
                    "(5,7) (7,9) (2,5,9)", "(3,5,7) (7,9) (9)", "(131,1100) (1100,70) (70) large",
                    "(131,100) (100,270) (270) large", "(29,4101) (4101,35) (35) large"),
     .measure = NORM, .gradient = KINKED},
    {"matmul/dense layer", .call_many = call_dense, .reference_many = dense, .output_count = 2,
     .dtypes = FLOATS,
     .forms = FORMS("(13,17) (19,17) (19)", "(1,35) (37,35) (37)",
                    "(100,256) (128,256) (128) large", "(100,128) (84,128) (84) large"),
     .measure = NORM, .gradient = KINKED},
    {"matmul/decoding", .call_many = call_dense, .reference_many = dense, .output_count = 2,
     .dtypes = FLOATS,
     .forms = FORMS("(1,272) (33,272) (33)", "(1,4112) (37,4112) (37) large",
                    "(2,1024) (67,1024) (67) large", "(1,3,2064) (35,2064) (35) large"),
     .measure = NORM},
    {"matmul/in squares", .call = call_activated, .reference = activated, .dtypes = HALVES,
     .forms = FORMS("(24,40) (40,48) (48)", "(19,21) (21,23) (23)", "(2,9,72) (2,72,18) (18)",
                    "(136,104) (104,264) (264) large", "(40,2056) (2056,36) (36) large"),
     .measure = NORM},
    {"matmul/residual", .call = call_residual, .reference = residual, .dtypes = FLOATS,
     .forms = FORMS("(13,19) (19,19) number", "(1,37) (37,37) (37)", "(67,600) (600,600) () large"),
     .measure = NORM, .gradient = SMOOTH},
    {"matmul/split axes", .call_many = call_split, .reference_many = split, .output_count = 2,
     .dtypes = FLOATS,
     .forms = FORMS("(12,17) (17,20) (20) shape=(3,4,20)", "(12,17) (17,20) (5) shape=(12,4,5)",
                    "(12,17) (17,20) (3,1,4,1) shape=(3,4,4,5)", "(1,9) (9,37) (37) shape=(37)",
                    "(512,300) (300,512) (64) shape=(2,256,8,64) large"),
     .measure = NORM, .gradient = SMOOTH},
    {"matmul/converted", .call_many = call_converted, .reference_many = converted,
     .output_count = 3, .dtypes = FLOATS, .forms = FORMS("(13,67) (67,19)", "(2,5,40) (40,9)"),
     .inputs = {{.fill = fill_whole}, {.fill = fill_whole}}, .any_zero_sign = true},
    // A processor that multiplies bfloat16 itself takes it in squares of 32, a layer at a time.
    {"matmul/squares", .call = call_matmul, .reference = matmul, .dtypes = ONLY(WF_BFLOAT16),
     .forms = FORMS("(33,65) (65,49)", "(5,17) (17,16)", "(2,1,37,31) (3,31,33)", "(64,32) (32,96)",
                    "(37,4131) (4131,35) large", "(67,1201) (1201,531) large",
                    "(1061,20) (20,1061) large"),
     .inputs = {{.fill = fill_whole}, {.fill = fill_whole}}, .any_zero_sign = true},
    {"matmul/squares with bias and relu", .call = call_activated, .reference = activated,
     .dtypes = ONLY(WF_BFLOAT16),
     .forms =
         FORMS("(33,65) (65,49) (49)", "(33,65) (65,49) (33,1)", "(67,1101) (1101,99) (99) large"),
     .measure = NORM},
};

REGISTER(products)
