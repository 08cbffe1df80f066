// Rows for products with quantised weights.
#include <math.h>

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
  wf_array y = wf_quantized_matmul(x[0], w, .no_transpose = option(f, "no_transpose", 0),
                                   .round_activations = option(f, "rounds", 0));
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
                       .no_transpose = option(f, "no_transpose", 0),
                       .round_activations = option(f, "rounds", 0));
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

// Each 32 neighbours are 8-bit integers, one of them 127 or -127, times a power of two. Rounding
// leaves those as they are, so every device must give the exact product.
static void fill_rounded(tensor *t, form *f) {
  (void)f;
  for (int64_t first = 0; first < t->size; first += 32) {
    int exponent = (int)random_below(4) - 10;
    int64_t peak = random_below(32), largest = random_below(2) ? 127 : -127;
    for (int64_t i = 0; i < 32; i++) {
      int64_t code = i == peak ? largest : random_below(255) - 127;
      t->at[first + i] = number(ldexp((double)code, exponent));
    }
  }
}

// The product with an identity matrix shows what became of each activation. Row 1 has a chunk of
// zeros, and row 2 a number that is not finite.
static void rounding_keeps_its_bound(void) {
  enum { ROWS = 4, LENGTH = 256 };
  float x[ROWS][LENGTH], y[ROWS][LENGTH], peaks[ROWS][LENGTH / 32] = {0};
  for (int i = 0; i < ROWS; i++) {
    for (int j = 0, exponent = 0; j < LENGTH; j++) {
      if (j % 32 == 0) exponent = (int)random_below(200) - 100;
      x[i][j] = i == 1 && j < 32 ? 0 : (float)ldexp(random_between(-1, 1), exponent);
      peaks[i][j / 32] = fmaxf(peaks[i][j / 32], fabsf(x[i][j]));
    }
  }
  int spoiled = (int)random_below(LENGTH);
  x[2][spoiled] = (const float[]){NAN, INFINITY, -INFINITY}[random_below(3)];
  uint8_t blocks[LENGTH][LENGTH / 32][34] = {0};
  for (int j = 0; j < LENGTH; j++) {
    blocks[j][j / 32][1] = 0x3c;  // a scale of 1
    blocks[j][j / 32][2 + j % 32] = 1;
  }
  wf_quantized identity = {
      .mode = WF_QUANT_Q8_0,
      .data = wf_from_data(blocks, sizeof blocks, WF_UINT8, WF_SHAPE(LENGTH, sizeof *blocks))};
  const size_t count = sizeof x / sizeof(float);
  wf_array given = wf_from_data(x, count, WF_FLOAT32, WF_SHAPE(ROWS, LENGTH));
  wf_array product = wf_quantized_matmul(given, identity, .round_activations = true);
  if (wf_read(product, y, count, WF_FLOAT32)) fail("%s", wf_last_error());
  if (isfinite(y[2][spoiled])) fail("%g became %g", x[2][spoiled], y[2][spoiled]);
  for (int i = 0; i < ROWS; i += i == 1 ? 2 : 1) {
    for (int j = 0; j < LENGTH; j++) {
      double bound = peaks[i][j / 32] * (1.0 / 254 + 1e-6);
      if (!(fabs((double)y[i][j] - x[i][j]) <= bound)) fail("%g became %g", x[i][j], y[i][j]);
    }
  }
}

// The greatest and the least codes times the greatest activations, which a narrow sum cannot hold.
static void extreme_codes_do_not_overflow(void) {
  static const int widths[] = {2, 3, 4, 5, 6, 8};
  for (int i = 0; i < 8 * COUNT(widths); i++) {
    int bits = widths[i / 8], rows = i & 1 ? 1 : 5, sign = i & 2 ? 1 : -1, is_greatest = i >> 2 & 1;
    wf_array data = wf_zeros(WF_SHAPE(9, 2 * (int64_t)bits), WF_UINT32);
    wf_array ones = wf_ones(WF_SHAPE(9, 1), WF_FLOAT32);
    wf_quantized w = {.bits = bits,
                      .data = is_greatest ? wf_add(data, UINT32_MAX) : data,
                      .scales = ones,
                      .biases = ones};
    wf_array x = wf_mul(wf_ones(WF_SHAPE(rows, 64), WF_FLOAT32), 127 * sign);
    wf_array y = wf_quantized_matmul(x, w, .round_activations = true);
    double expected = 64.0 * 127 * sign * (is_greatest ? 1 << bits : 1);
    double error = wf_item(wf_max(wf_abs(wf_sub(y, expected))));
    if (!(error <= 1e-6 * fabs(expected))) fail("%d bits: %g is off by %g", bits, expected, error);
  }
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

#define ROUNDED \
  { .fill = fill_rounded, .is_distinct = true }
// No gradient, since finite differences would move x off the values that rounding keeps.
#define ROUNDED_QMM .call = call_qmm, .reference = qmm, .dtypes = FLOATS, .measure = NORM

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
    {"quantized_matmul/rounded affine", ROUNDED_QMM,
     .forms = FORMS("(2,64) (19,8) (19,1) (19,1) rounds=1",
                    "(1,256) (37,16) (37,8) (37,8) bits=2 group=32 rounds=1 large",
                    "(5,256) (37,16) (37,8) (37,8) bits=2 group=32 rounds=1 large",
                    "(1,256) (37,24) (37,2) (37,2) bits=3 group=128 rounds=1 large",
                    "(5,256) (37,24) (37,2) (37,2) bits=3 group=128 rounds=1 large",
                    "(1,256) (37,32) (37,4) (37,4) bits=4 group=64 rounds=1 large",
                    "(5,256) (37,32) (37,4) (37,4) bits=4 group=64 rounds=1 large",
                    "(1,256) (37,40) (37,4) (37,4) bits=5 group=64 rounds=1 large",
                    "(5,256) (37,40) (37,4) (37,4) bits=5 group=64 rounds=1 large",
                    "(1,256) (37,48) (37,8) (37,8) bits=6 group=32 rounds=1 large",
                    "(5,256) (37,48) (37,8) (37,8) bits=6 group=32 rounds=1 large",
                    "(1,256) (37,64) (37,2) (37,2) bits=8 group=128 rounds=1 large",
                    "(5,256) (37,64) (37,2) (37,2) bits=8 group=128 rounds=1 large"),
     .inputs = {ROUNDED, WORDS, {-0.1, 0.1, .is_tame = true}, {-0.5, 0.5, .is_tame = true}}},
    {"quantized_matmul/rounded floats", ROUNDED_QMM,
     .forms = FORMS("(3,96) (37,12) (37,3) mxfp4=1 rounds=1",
                    "(1,96) (37,12) (37,3) mxfp4=1 rounds=1 large",
                    "(2,96) (37,24) (37,3) mxfp8=1 rounds=1 large"),
     .inputs = {ROUNDED, WORDS, {.dtype = WF_UINT8, .fill = fill_byte_scales}}},
    {"quantized_matmul/rounded gguf", ROUNDED_QMM,
     .forms =
         FORMS("(3,64) (13,36) Q4_0=1 rounds=1 negated=1", "(1,96) (37,54) Q4_0=1 rounds=1 large",
               "(7,96) (37,54) Q4_0=1 rounds=1 large", "(1,96) (37,60) Q4_1=1 rounds=1 large",
               "(7,96) (37,60) Q4_1=1 rounds=1 large", "(1,96) (37,66) Q5_0=1 rounds=1 large",
               "(7,96) (37,66) Q5_0=1 rounds=1 large", "(1,96) (37,72) Q5_1=1 rounds=1 large",
               "(7,96) (37,72) Q5_1=1 rounds=1 large", "(1,96) (37,102) Q8_0=1 rounds=1 large",
               "(7,96) (37,102) Q8_0=1 rounds=1 large", "(1,512) (37,168) Q2_K=1 rounds=1 large",
               "(7,512) (37,168) Q2_K=1 rounds=1 large", "(1,512) (37,220) Q3_K=1 rounds=1 large",
               "(7,512) (37,220) Q3_K=1 rounds=1 large", "(1,512) (37,288) Q4_K=1 rounds=1 large",
               "(7,512) (37,288) Q4_K=1 rounds=1 large", "(1,512) (37,352) Q5_K=1 rounds=1 large",
               "(7,512) (37,352) Q5_K=1 rounds=1 large", "(1,512) (37,420) Q6_K=1 rounds=1 large",
               "(7,512) (37,420) Q6_K=1 rounds=1 large", "(1,96) (37,54) IQ4_NL=1 rounds=1 large",
               "(7,96) (37,54) IQ4_NL=1 rounds=1 large", "(1,512) (37,272) IQ4_XS=1 rounds=1 large",
               "(7,512) (37,272) IQ4_XS=1 rounds=1 large", "(1,96) (37,51) MXFP4=1 rounds=1 large",
               "(7,96) (37,51) MXFP4=1 rounds=1 large", "(1,576) (2101,324) Q4_0=1 rounds=1 large",
               "(261,64) (261,68) Q8_0=1 rounds=1 negated=1 large",
               "(1,8448) (37,4752) Q4_K=1 rounds=1 large",
               "(2,32) (32,34) Q8_0=1 rounds=1 no_transpose=1 large"),
     .inputs = {ROUNDED, BYTES}},
    {"quantized_matmul/rounded decoding affine", ROUNDED_QMM,
     .forms = FORMS("(1,256) (5,32) (5,4) (5,4) rounds=1",
                    "(3,288) (19,72) (19,9) (19,9) bits=8 group=32 rounds=1 large",
                    "(1,4224) (131,528) (131,33) (131,33) group=128 rounds=1 large"),
     .inputs = {ROUNDED, WORDS, {-0.1, 0.1, .is_tame = true}, {-0.5, 0.5, .is_tame = true}}},
    {"quantized_matmul/rounded decoding gguf", ROUNDED_QMM,
     .forms =
         FORMS("(1,256) (5,144) Q4_K=1 rounds=1", "(2,320) (37,340) Q8_0=1 rounds=1 large",
               "(1,576) (37,324) Q4_0=1 rounds=1 large", "(2,512) (37,420) Q6_K=1 rounds=1 large"),
     .inputs = {ROUNDED, BYTES}},
    {"quantized_matmul/rounded within its bound", .test = rounding_keeps_its_bound, .repeats = 12},
    {"quantized_matmul/rounded extremes", .test = extreme_codes_do_not_overflow},
    {"gather_qmm/rounded", .call = call_gather_qmm, .reference = gather_qmm, .dtypes = FLOATS,
     .measure = NORM,
     .forms = FORMS("(3,9,34) (4) (4) (3,1,32) Q8_0=1 rounds=1",
                    "(3,21,144) (45) (45) (3,11,256) Q4_K=1 rounds=1 large"),
     .inputs = {BYTES, PICKS, PICKS, ROUNDED}},
    {"quantized_matmul/decoding affine", QMM,
     .forms = FORMS(
         "(1,256) (5,32) (5,4) (5,4)", "(1,4224) (37,528) (37,33) (37,33) group=128 large",
         "(1,608) (37,76) (37,19) (37,19) group=32 large", "(1,576) (301,72) (301,9) (301,9) large",
         "(2,2080) (37,260) (37,65) (37,65) group=32 large",
         "(7,288) (19,72) (19,9) (19,9) bits=8 group=32 large"),
     .inputs = {{0}, WORDS, {-0.1, 0.1}, {-0.5, 0.5}}},
    {"quantized_matmul/decoding gguf", QMM,
     .forms = FORMS("(1,256) (5,144) Q4_K=1", "(1,4160) (37,2340) Q4_0=1 large",
                    "(3,320) (37,340) Q8_0=1 large", "(1,4608) (37,3780) Q6_K=1 large",
                    "(2,512) (37,420) Q6_K=1 large", "(5,768) (37,432) Q4_K=1 large"),
     .inputs = {{0}, BYTES}},
    {"quantized_matmul/in squares", .call = call_qmm, .reference = qmm, .dtypes = HALVES,
     .measure = NORM,
     .forms = FORMS("(11,96) (37,12) (37,3) (37,3) group=32",
                    "(70,576) (136,144) (136,9) (136,9) bits=8 negated=1 large",
                    "(21,43) (43,16) (43,2) (43,2) no_transpose=1 large"),
     .inputs = {{0}, WORDS, {-0.1, 0.1}, {-0.5, 0.5}}},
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
         FORMS("(3,9,34) (4) (4) (3,1,32) Q8_0=1", "(3,21,144) (5) (5) (3,11,256) Q4_K=1 large",
               "(3,21,144) (5) (5) (3,1,256) Q4_K=1 large"),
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
