// Rows for attention. A form's inputs are queries, keys and values, and then whichever of a mask,
// sinks and key lengths its row has.
#include <math.h>

#include "reference.h"

typedef struct extras {
  int mask, sinks, lengths;  // their places among the inputs, or 0
} extras;

static wf_array attend(const wf_array *x, form *f, extras has) {
  int64_t percent = option(f, "percent", 0), filled = option(f, "filled", 0);
  wf_array keys = filled ? wf_narrow(x[1], -2, 0, filled) : x[1];
  wf_array values = filled ? wf_narrow(x[2], -2, 0, filled) : x[2];
  return wf_scaled_dot_product_attention(
      x[0], keys, values, .scale = {(double)percent / 100, percent != 0},
      .causal = option(f, "causal", 0), .window = option(f, "window", 0),
      .mask = has.mask ? x[has.mask] : NULL, .sinks = has.sinks ? x[has.sinks] : NULL,
      .key_lengths = has.lengths ? x[has.lengths] : NULL);
}

static int64_t from_end(const tensor *t, int axis) { return t->shape.at[t->shape.count + axis]; }

static double extra_at(const tensor *t, dims index, int dropped_axes) {
  index.count -= dropped_axes;
  return element_at(t, &index)->real;
}

// One query's results. `index` is that of its first score.
static void attend_once(const tensor *x, form *f, extras has, dims index, int64_t query,
                        element *out) {
  int last = index.count - 1;
  int64_t width = from_end(&x[0], -1), value_width = from_end(&x[2], -1),
          keys = from_end(&x[1], -2);
  int64_t key_head = query / from_end(&x[0], -2) / (from_end(&x[0], -3) / from_end(&x[1], -3));
  int64_t length = option(f, "filled", keys), window = option(f, "window", 0),
          percent = option(f, "percent", 0);
  if (has.lengths) length = (int64_t)fmin(extra_at(&x[has.lengths], index, 3), (double)keys);
  int64_t position = index.at[last - 1] + length - from_end(&x[0], -2);
  bool causal = option(f, "causal", 0);
  double scale = percent ? (double)percent / 100 : 1 / sqrt((double)width);
  double sink = has.sinks ? extra_at(&x[has.sinks], index, 2) : -INFINITY, peak = sink;
  double *scores = allocate((size_t)keys + 1, sizeof *scores);
  for (int64_t j = 0; j < length; j++) {
    index.at[last] = j;
    double bias = has.mask ? extra_at(&x[has.mask], index, 0) : 0, dot = 0;
    if (has.mask && x[has.mask].dtype == WF_BOOL) bias = bias != 0 ? 0 : -INFINITY;
    if ((causal && j > position) || (window && fabs((double)(position - j)) >= (double)window)) {
      bias = -INFINITY;
    }
    for (int64_t d = 0; bias > -INFINITY && d < width; d++) {
      dot += x[0].at[query * width + d].real * x[1].at[(key_head * keys + j) * width + d].real;
    }
    scores[j] = dot * scale + bias;
    peak = fmax(peak, scores[j]);
  }
  if (peak == -INFINITY) return;
  double total = exp(sink - peak);
  for (int64_t j = 0; j < length; j++) total += scores[j] = exp(scores[j] - peak);
  for (int64_t j = 0; j < length; j++) {
    const element *value = x[2].at + (key_head * keys + j) * value_width;
    for (int64_t d = 0; d < value_width; d++) out[d].real += scores[j] / total * value[d].real;
  }
}

static tensor attention(const tensor *x, form *f, extras has) {
  dims rows = x[0].shape, shape = rows;
  int64_t value_width = shape.at[shape.count - 1] = from_end(&x[2], -1);
  rows.at[rows.count - 1] = 1;
  tensor out = zeros(promoted(x[0].dtype, promoted(x[1].dtype, x[2].dtype)), shape);
  FOR_EACH_INDEX(index, place, rows) {
    size_t mark = memory_mark();
    attend_once(x, f, has, index, place, out.at + place * value_width);
    free_since(mark);
  }
  return out;
}

static const extras plain = {0}, masked = {.mask = 3}, drained = {.sinks = 3},
                    limited = {.lengths = 3};

static wf_array call_plain(const wf_array *x, form *f) { return attend(x, f, plain); }
static wf_array call_masked(const wf_array *x, form *f) { return attend(x, f, masked); }
static wf_array call_drained(const wf_array *x, form *f) { return attend(x, f, drained); }
static wf_array call_limited(const wf_array *x, form *f) { return attend(x, f, limited); }
static tensor expect_plain(const tensor *x, form *f) { return attention(x, f, plain); }
static tensor expect_masked(const tensor *x, form *f) { return attention(x, f, masked); }
static tensor expect_drained(const tensor *x, form *f) { return attention(x, f, drained); }
static tensor expect_limited(const tensor *x, form *f) { return attention(x, f, limited); }

// Finite differences reach no large shapes, so this row calls the vjp itself. Its fourth input is
// the cotangent.

static void plain_function(const wf_array *x, wf_array *y, void *f) { y[0] = call_plain(x, f); }

static void call_gradients(const wf_array *x, wf_array *gradients, form *f) {
  wf_array y;
  wf_vjp(plain_function, f, x, 3, &x[3], &y, 1, gradients);
}

// For one key head. The weights are the result that the identity gives as values.
static void expect_gradients(const tensor *x, tensor *y, form *f) {
  int64_t keys = from_end(&x[1], -2), rows = x[0].size / from_end(&x[0], -1);
  tensor identity = zeros(f->dtype, DIMS(1, keys, keys));
  for (int64_t j = 0; j < keys; j++) identity.at[j * keys + j] = number(1);
  tensor weights = attention((tensor[]){x[0], x[1], identity}, f, plain);
  weights = ref_reshape(weights, DIMS(1, rows, keys));
  tensor queries = ref_reshape(x[0], DIMS(1, rows, from_end(&x[0], -1)));
  tensor cotangent = ref_reshape(x[3], DIMS(1, rows, from_end(&x[3], -1)));
  tensor slopes = ref_matmul(cotangent, ref_swapaxes(x[2], 1, 2));
  for (int64_t i = 0; i < rows * keys; i += keys) {
    double drift = 0, scale = 1 / sqrt((double)from_end(&x[0], -1));
    for (int64_t j = i; j < i + keys; j++) drift += weights.at[j].real * slopes.at[j].real;
    for (int64_t j = i; j < i + keys; j++) {
      slopes.at[j] = number(scale * weights.at[j].real * (slopes.at[j].real - drift));
    }
  }
  y[0] = ref_reshape(ref_matmul(slopes, x[1]), x[0].shape);
  y[1] = ref_matmul(ref_swapaxes(slopes, 1, 2), queries);
  y[2] = ref_matmul(ref_swapaxes(weights, 1, 2), cotangent);
}

// Masks hide some keys, and all those of the second row.
static bool is_hidden(const tensor *t, int64_t i) {
  return random_below(4) == 0 || (t->shape.count > 1 && i / from_end(t, -1) == 1);
}

static void fill_flags(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number(!is_hidden(t, i));
}

static void fill_biases(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) {
    t->at[i] = fit(number(is_hidden(t, i) ? -INFINITY : random_between(-2, 2)), t->dtype);
  }
}

static void fill_lengths(tensor *t, form *f) {
  int64_t keys = f->shapes[1].at[f->shapes[1].count - 2];
  const int64_t lengths[] = {keys - random_below(keys / 2), keys / 3, -1, keys + 5};
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)lengths[i % COUNT(lengths)]);
}

// Hidden keys are skipped in tiles, so where a NaN in one reaches is left open.
#define TAME \
  { .is_tame = true }
#define DISTINCT \
  { .is_tame = true, .is_distinct = true }
#define NAME "scaled_dot_product_attention"
#define ATTENTION(kind)                                                               \
  .call = call_##kind, .reference = expect_##kind, .dtypes = FLOATS, .measure = NORM, \
  .gradient = SMOOTH

static const row attentions[] = {
    {NAME, ATTENTION(plain), .refuses = INTEGRAL | COMPLEX, .inputs = {TAME, TAME, TAME},
     .forms = FORMS(
         "(2,4,5,7) (2,2,9,7) (2,2,9,19)", "(1,1,7) (1,1,7) (1,1,19) percent=-30",
         "(2,0,7) (2,3,7) (2,3,4)", "(2,3,7) (2,0,7) (2,0,4)", "(0,2,3,7) (0,2,3,7) (0,2,3,7)",
         "(3,7) (3,7) (3,7) fails=value", "(3,2,7) (2,2,7) (2,2,7) fails=value",
         "(2,2,7) (2,2,6) (2,2,7) fails=value", "(2,2,7) (2,3,7) (2,2,7) fails=value",
         "(2,1,2,7) (1,1,2,7) (1,1,2,7) fails=value",
         "(1,2,7) (1,2,7) (1,2,7) window=-1 fails=value", "(2,70,64) (1,211,64) (1,211,80) large")},
    {NAME "/causal and windows", ATTENTION(plain), .inputs = {TAME, TAME, TAME},
     .forms = FORMS("(3,9,7) (1,9,7) (1,9,19) causal=1", "(2,3,7) (2,11,7) (2,11,19) causal=1",
                    "(1,11,7) (1,5,7) (1,5,19) causal=1", "(2,9,7) (1,11,7) (1,11,19) window=3",
                    "(2,9,7) (1,11,7) (1,11,19) causal=1 window=4",
                    "(3,131,7) (1,203,7) (1,203,19) causal=1 large",
                    "(24,131,7) (12,120,7) (12,120,9) causal=1 window=70 large",
                    "(2,300,7) (2,300,7) (2,300,19) causal=1 window=150 large")},
    {NAME "/gradients", .call_many = call_gradients, .reference_many = expect_gradients,
     .output_count = 3, .dtypes = FLOATS, .measure = NORM,
     // With equal keys or values a gradient is zero, and has no relative error.
     .inputs = {TAME, DISTINCT, DISTINCT, TAME},
     .forms = FORMS("(2,9,7) (1,11,7) (1,11,19) (2,9,19) causal=1",
                    "(2,70,7) (1,211,7) (1,211,19) (2,70,19) large",
                    "(2,70,72) (1,99,72) (1,99,8) (2,70,8) causal=1 large",
                    "(1,40,256) (1,45,256) (1,45,256) (1,40,256) large",
                    "(1,263,7) (1,230,7) (1,230,19) (1,263,19) causal=1 window=100 large")},
    {NAME "/decoding", ATTENTION(plain), .inputs = {TAME, TAME, TAME},
     .forms = FORMS(
         "(2,4,1,7) (2,2,13,7) (2,2,13,19) causal=1", "(6,1,64) (2,777,64) (2,777,80) large",
         "(2,2,7) (2,901,7) (2,901,19) causal=1 window=300 large",
         "(7,1,128) (1,300,128) (1,300,128) large", "(4,2,40) (1,129,40) (1,129,64) causal=1 large",
         "(67,2,1,7) (67,2,400,7) (67,2,400,3) large")},
    {NAME "/the filled part of a cache", ATTENTION(plain), .inputs = {TAME, TAME, TAME},
     .forms = FORMS("(2,4,1,7) (2,2,13,7) (2,2,13,19) filled=6",
                    "(2,3,7) (1,13,7) (1,13,19) filled=9 causal=1 window=4",
                    "(6,1,64) (2,768,64) (2,768,64) filled=515 large")},
    {NAME "/decoding in vectors", .call = call_limited, .reference = expect_limited,
     .dtypes = FLOATS, .inputs = {TAME, TAME, TAME, {.dtype = WF_INT32, .fill = fill_lengths}},
     .measure = NORM,
     .forms = FORMS("(4,4,1,16) (4,2,21,16) (4,2,21,24) (4)",
                    "(8,1,128) (2,1100,128) (2,1100,128) () large",
                    "(67,8,1,16) (67,2,21,16) (67,2,21,16) (67) large",
                    "(45,3,1,16) (45,1,530,16) (45,1,530,16) (45) large",
                    "(4,3,3,40) (4,1,700,40) (4,1,700,8) (4) causal=1 window=400 large")},
    {NAME "/prefill", .call = call_limited, .reference = expect_limited, .dtypes = HALVES,
     .inputs = {TAME, TAME, TAME, {.dtype = WF_INT32, .fill = fill_lengths}}, .measure = NORM,
     .forms = FORMS("(2,3,8) (1,9,8) (1,9,8) () causal=1",
                    "(2,128,64) (1,300,64) (1,300,64) () causal=1 large")},
    {NAME "/in squares", .call = call_plain, .reference = expect_plain, .dtypes = HALVES,
     .measure = NORM, .inputs = {TAME, TAME, TAME},
     .forms = FORMS("(2,19,24) (1,37,24) (1,37,8) causal=1",
                    "(1,70,16) (1,41,16) (1,41,40) causal=1 large",
                    "(2,4,67,128) (2,2,203,128) (2,2,203,128) causal=1 window=90 large")},
    {NAME "/masked in squares", .call = call_masked, .reference = expect_masked, .dtypes = HALVES,
     .measure = NORM, .inputs = {TAME, TAME, TAME, {.dtype = WF_BOOL, .fill = fill_flags}},
     .forms = FORMS("(2,19,16) (1,37,16) (1,37,16) (19,37)")},
    {NAME "/does not overflow", .call = call_plain, .reference = expect_plain, .dtypes = FLOATS,
     .forms = FORMS("(1,9,7) (1,5,7) (1,5,19) percent=100"),
     .inputs = {{4, 4.25, .is_tame = true}, {4, 4.25, .is_tame = true}, TAME}, .measure = NORM,
     .looser = {4, .dtypes = ONLY(WF_FLOAT32), .because = "scores near 120 round by 4e-6"}},
    {NAME "/bool mask", ATTENTION(masked),
     .inputs = {TAME, TAME, TAME, {.dtype = WF_BOOL, .fill = fill_flags}},
     .forms = FORMS("(2,4,5,7) (2,2,9,7) (2,2,9,19) (5,9)",
                    "(3,2,1,7) (3,2,19,7) (3,2,19,19) (3,1,1,19)",
                    "(2,5,7) (2,9,7) (2,9,19) (4,9) fails=value",
                    "(2,70,7) (1,211,7) (1,211,19) (2,70,211) causal=1 large")},
    {NAME "/additive mask", ATTENTION(masked), .inputs = {TAME, TAME, TAME, {.fill = fill_biases}},
     .forms = FORMS("(2,4,5,7) (2,2,9,7) (2,2,9,19) (4,5,9) causal=1",
                    "(2,1,7) (2,9,7) (2,9,19) (9)", "(4,1,7) (2,600,7) (2,600,19) (4,1,600) large",
                    "(4,1,64) (2,600,64) (2,600,64) (4,1,600) large")},
    {NAME "/sinks", ATTENTION(drained), .inputs = {TAME, TAME, TAME, TAME},
     .forms = FORMS("(2,4,5,7) (2,2,9,7) (2,2,9,19) (4)", "(1,11,7) (1,5,7) (1,5,19) (1) causal=1",
                    "(2,5,7) (2,9,7) (2,9,19) (3) fails=value")},
    {NAME "/key lengths", ATTENTION(limited),
     .inputs = {TAME, TAME, TAME, {.dtype = WF_INT32, .fill = fill_lengths}},
     .forms = FORMS("(4,2,5,7) (4,1,9,7) (4,1,9,19) (4) causal=1", "(2,1,7) (2,9,7) (2,9,19) ()",
                    "(4,2,1,7) (4,1,600,7) (4,1,600,19) (4) large")},
};

REGISTER(attentions)
