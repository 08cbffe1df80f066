// Rows for products with quantised weights.
#include "reference/quantized.h"

static tensor product(tensor x, tensor w, const tensor *lhs, const tensor *rhs, form *f) {
  w.dtype = x.dtype;
  if (!option(f, "no_transpose", 0)) w = ref_swapaxes(w, w.shape.count - 2, w.shape.count - 1);
  return ref_matmul(ref_pick(x, lhs), ref_pick(w, rhs));
}

// The inputs are x and then the parts.
static wf_array call_qmm(const wf_array *x, form *f) {
  format how = format_of(f);
  wf_quantized w = quantized_of(&how, x + 1);
  if (option(f, "global", 0)) w.global_scale = wf_scalar(21, WF_FLOAT32);
  wf_array y = wf_quantized_matmul(x[0], w, .no_transpose = option(f, "no_transpose", 0));
  return option(f, "negated", 0) ? wf_neg(y) : y;
}

static tensor qmm(const tensor *x, form *f) {
  format how = format_of(f);
  tensor y = product(x[0], ref_dequantize(&how, x + 1), NULL, NULL, f);
  double factor = option(f, "global", 0) ? 21.0 / (6 * 448) : option(f, "negated", 0) ? -1 : 1;
  for (int64_t i = 0; i < y.size; i++) y.at[i].real *= factor;
  return y;
}

// The inputs are the data, both indices, x, and then any scales and biases.
static wf_array call_gather_qmm(const wf_array *x, form *f) {
  format how = format_of(f);
  const wf_array parts[] = {x[0], how.bytes ? NULL : x[4], how.bytes ? NULL : x[5]};
  return wf_gather_qmm(x[3], quantized_of(&how, parts), .rhs_indices = x[2],
                       .lhs_indices = option(f, "no_lhs", 0) ? NULL : x[1],
                       .no_transpose = option(f, "no_transpose", 0));
}

static tensor gather_qmm(const tensor *x, form *f) {
  format how = format_of(f);
  tensor w = ref_dequantize(&how, how.bytes ? x : (tensor[]){x[0], x[4], x[5]});
  return product(x[3], w, option(f, "no_lhs", 0) ? NULL : &x[1], &x[2], f);
}

// Every form has at least three matrices on each side.
static void fill_picks(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)random_below(3));
  if (option(f, "bad", 0)) t->at[0] = number((double)option(f, "bad", 0));
}

// The inputs are x, plain weights, and for a gathered product the indices of the weights.
static wf_array call_qqmm(const wf_array *x, form *f) {
  wf_quantized w = {.mode = format_of(f).mode, .data = x[1]};
  wf_array global_scale = option(f, "global", 0) ? wf_scalar(21, WF_FLOAT32) : NULL;
  if (option(f, "packed", 0)) w = wf_quantize(x[1], .mode = w.mode);
  if (f->input_count == 2) return wf_qqmm(x[0], w, .global_scale = global_scale);
  return wf_gather_qqmm(x[0], w, .rhs_indices = x[2], .global_scale = global_scale);
}

static tensor requantized(const format *how, tensor a, float global_scale) {
  tensor parts[3];
  ref_quantize(how, a, global_scale, parts);
  tensor values = ref_dequantize(how, parts);
  for (int64_t i = 0; global_scale != 0 && i < values.size; i++)
    values.at[i].real *= global_scale / (6 * 448);
  values.dtype = a.dtype;
  return values;
}

static tensor qqmm(const tensor *x, form *f) {
  format how = format_of(f);
  tensor left = requantized(&how, x[0], option(f, "global", 0) ? 21 : 0);
  return product(left, requantized(&how, x[1], 0), NULL, f->input_count == 3 ? &x[2] : NULL, f);
}

#define PRODUCT .dtypes = FLOATS, .measure = NORM, .gradient = SMOOTH
#define QMM .call = call_qmm, .reference = qmm, PRODUCT
#define GATHER_QMM .call = call_gather_qmm, .reference = gather_qmm, PRODUCT
#define WORDS \
  { .dtype = WF_UINT32, .fill = fill_data }
#define BYTES \
  { .dtype = WF_UINT8, .fill = fill_data, .is_distinct = true }
#define PICKS \
  { .dtype = WF_INT32, .fill = fill_picks }

static const row products[] = {
    {"quantized_matmul/affine", QMM, .refuses = INTEGRAL | COMPLEX,
     .forms = FORMS("(3,64) (13,8) (13,1) (13,1)", "(128) (35,16) (35,2) (35,2) negated=1",
                    "(13,32) (5,4) (5,1) (5,1) group=32", "(2,5) (5,8) (5,1) (5,1) no_transpose=1",
                    "(2,2,32) (2,9,4) (2,9,1) (2,9,1) group=32",
                    "(2,1,2,32) (3,3,4) (3,3,1) (3,3,1) group=32", "(0,64) (3,8) (3,1) (3,1)",
                    "(2,0) (3,0) (3,0) (3,0)", "(2,64) (0,8) (0,1) (0,1)",
                    "(2,32) (3,8) (3,1) (3,1) fails=value", "(64) (8) (1) (1) fails=value",
                    "(2,2,64) (3,3,8) (3,3,1) (3,3,1) fails=value",
                    "(1,96) (37,6) (37,3) (37,3) bits=2 group=32 large",
                    "(5,256) (37,24) (37,2) (37,2) bits=3 group=128 large",
                    "(1,192) (37,30) (37,3) (37,3) bits=5 large",
                    "(2,3,192) (37,36) (37,3) (37,3) bits=6 large",
                    "(1,4224) (37,1056) (37,66) (37,66) bits=8 large",
                    "(29,576) (261,72) (261,9) (261,9) negated=1 large",
                    "(531,32) (33,4) (33,1) (33,1) group=32 large",
                    "(3,301) (301,48) (301,3) (301,3) group=128 no_transpose=1 large",
                    "(13,531) (531,48) (531,3) (531,3) group=128 no_transpose=1 large"),
     .inputs = {{0}, WORDS, {-0.1, 0.1}, {-0.5, 0.5}}},
    {"quantized_matmul/floats", QMM,
     .forms =
         FORMS("(3,48) (13,6) (13,3) nvfp4=1", "(1,48) (37,6) (37,3) nvfp4=1 global=1",
               "(2,7) (7,6) (7,3) nvfp4=1 no_transpose=1", "(1,96) (37,12) (37,3) mxfp4=1 large",
               "(2,96) (37,24) (37,3) mxfp8=1 large", "(15,528) (37,66) (37,33) nvfp4=1 large"),
     .inputs = {{0}, WORDS, {.dtype = WF_UINT8, .fill = fill_byte_scales}}},
    {"quantized_matmul/gguf", QMM,
     .forms =
         FORMS("(3,64) (13,36) Q4_0=1", "(1,96) (37,60) Q4_1=1 large",
               "(2,96) (37,66) Q5_0=1 large", "(1,96) (37,72) Q5_1=1 large",
               "(1,576) (301,612) Q8_0=1 large", "(1,512) (37,168) Q2_K=1 large",
               "(5,512) (37,220) Q3_K=1 large", "(1,4352) (37,2448) Q4_K=1 large",
               "(13,768) (37,528) Q5_K=1 large", "(9,512) (37,420) Q6_K=1 large",
               "(1,512) (37,352) Q5_K=1 large", "(1,512) (37,272) IQ4_XS=1 large",
               "(1,96) (37,54) IQ4_NL=1 large", "(3,70) (70,272) IQ4_XS=1 no_transpose=1 large",
               "(9,70) (70,420) Q6_K=1 no_transpose=1 large", "(1,96) (37,51) MXFP4=1 large"),
     .inputs = {{0}, BYTES}},
    {"gather_qmm/affine", GATHER_QMM,
     .forms = FORMS("(3,5,4) (2,1) (2,3) (3,2,32) (3,5,1) (3,5,1) group=32",
                    "(3,7,4) () (4,2) (4,1,1,32) (3,7,1) (3,7,1) group=32 no_lhs=1",
                    "(3,5,4) (4) (4) (3,1,5) (3,5,1) (3,5,1) group=32 no_transpose=1",
                    "(3,5,4) (0) (0) (3,2,32) (3,5,1) (3,5,1) group=32",
                    "(3,5,8) (2) (2) (3,2,64) (3,5,1) (3,5,1) bad=3 fails=index",
                    "(3,5,8) (2) (3) (3,2,64) (3,5,1) (3,5,1) fails=value",
                    "(4,70,16) () (45,2) (45,1,1,128) (4,70,2) (4,70,2) no_lhs=1 large"),
     .inputs = {WORDS, PICKS, PICKS, {-0.5, 0.5}}},
    {"gather_qmm/gguf", GATHER_QMM,
     .forms =
         FORMS("(3,9,34) (4) (4) (3,1,32) Q8_0=1", "(3,21,144) (5) (5) (3,11,256) Q4_K=1 large"),
     .inputs = {BYTES, PICKS, PICKS, {0}}},
    {"qqmm", .covers = "gather_qqmm", .call = call_qqmm, .reference = qqmm, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX,
     .forms = FORMS("(5,32) (9,32) nvfp4=1 packed=1", "(5,32) (9,32) mxfp8=1",
                    "(5,32) (9,32) nvfp4=1 global=1", "(2,32) (3,9,32) (4) mxfp4=1 packed=1",
                    "(2,32) (3,9,32) (4) nvfp4=1", "(5,64) (9,64) fails=value",
                    "(5,32) (9,64) nvfp4=1 fails=value"),
     .inputs = {{.is_tame = true}, {.is_tame = true}, PICKS}, .measure = NORM},
};

REGISTER(products)
