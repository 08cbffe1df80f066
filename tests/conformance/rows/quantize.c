// Rows for converting to and from quantised formats.
#include <math.h>
#include <string.h>

#include "reference/quantized.h"

static int part_count(const format *how) {
  return how->mode == WF_QUANT_AFFINE ? 3 : how->bytes ? 1 : 2;
}

static wf_array global_scale_of(form *f) {
  return option(f, "global", 0) ? wf_scalar((double)option(f, "global", 0), WF_FLOAT32) : NULL;
}

static void call_quantize(const wf_array *x, wf_array *y, form *f) {
  format how = format_of(f);
  wf_quantized w = wf_quantize(x[0], .mode = how.mode, .bits = how.bits, .group_size = how.group,
                               .global_scale = global_scale_of(f));
  const wf_array parts[] = {w.data, w.scales, w.biases};
  for (int i = 0; i < part_count(&how); i++) y[i] = wf_failed(w.data) ? w.data : parts[i];
}

static void quantize(const tensor *x, tensor *y, form *f) {
  format how = format_of(f);
  tensor parts[3];
  ref_quantize(&how, x[0], (float)option(f, "global", 0), parts);
  memcpy(y, parts, (size_t)part_count(&how) * sizeof *y);
}

// Each run of 128 is of one kind: zeros, a constant, of one sign, full of ties, or of some size.
static void fill_weights(tensor *t, form *f) {
  int64_t kind = 0;
  double size = 1;
  for (int64_t i = 0; i < t->size; i++) {
    if (i % 128 == 0) kind = random_below(9), size = exp2(random_between(-12, 12));
    const double values[] = {0, size, random_between(3, 4), (double)(random_below(49) - 24) / 4};
    t->at[i] = number(kind < COUNT(values) ? values[kind] : size * random_between(-1, 1));
  }
}

static wf_array call_dequantize(const wf_array *x, form *f) {
  format how = format_of(f);
  wf_quantized w = quantized_of(&how, x);
  w.global_scale = global_scale_of(f);
  return wf_dequantize(w, .dtype = option(f, "cast", 0) ? f->dtype : WF_NO_DTYPE);
}

static tensor dequantize(const tensor *x, form *f) {
  format how = format_of(f);
  tensor w = ref_dequantize(&how, x);
  float factor = (float)option(f, "global", 2688) / 2688;
  for (int64_t i = 0; i < w.size; i++) w.at[i].real *= factor;
  if (option(f, "cast", 0)) w.dtype = f->dtype;
  return w;
}

static tensor to_fp8(const tensor *x, form *f) {
  tensor codes = zeros(WF_UINT8, x[0].shape);
  for (int64_t i = 0; i < codes.size; i++)
    codes.at[i] = number(nearest_e4m3(fit(x[0].at[i], WF_FLOAT32).real));
  return codes;
}

static wf_array call_from_fp8(const wf_array *x, form *f) { return wf_from_fp8(x[0], f->dtype); }

static tensor from_fp8(const tensor *x, form *f) {
  tensor values = zeros(f->dtype, x[0].shape);
  for (int64_t i = 0; i < values.size; i++) values.at[i].real = e4m3_value((int)x[0].at[i].integer);
  return values;
}

static void fill_every_byte(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)(i % 256));
}

#define QUANTIZE                                                            \
  .call_many = call_quantize, .reference_many = quantize, .dtypes = FLOATS, \
  .refuses = INTEGRAL | COMPLEX, .inputs = {{.fill = fill_weights}}
#define DEQUANTIZE .call = call_dequantize, .reference = dequantize, .dtypes = FLOATS
#define WORDS \
  { .dtype = WF_UINT32, .fill = fill_data }

static const row conversions[] = {
    {"quantize/affine", QUANTIZE, .output_count = 3,
     .forms =
         FORMS("(5,128)", "(3,96) bits=2 group=32", "(2,2,128) bits=3 group=128", "(192) bits=5",
               "(7,64) bits=6 group=32", "(3,256) bits=8", "(0,64)", "(3,0)", "(131,512) large",
               "(3,96) fails=value", "() fails=value", "(3,64) bits=7 fails=value",
               "(3,64) group=16 fails=value", "(3,64) global=2 fails=value")},
    {"quantize/floats", QUANTIZE, .output_count = 2,
     .forms = FORMS("(9,96) mxfp4=1", "(9,96) mxfp8=1", "(19,48) nvfp4=1",
                    "(19,48) nvfp4=1 global=5000", "(0,32) mxfp4=1", "(3,48) mxfp8=1 fails=value")},
    {"quantize/gguf", QUANTIZE, .output_count = 1,
     .forms = FORMS("(9,96) Q4_0=1", "(9,96) Q8_0=1", "(0,32) Q4_0=1", "(2,0) Q8_0=1")},

    {"dequantize/affine", DEQUANTIZE, .refuses = INTEGRAL | COMPLEX,
     .forms = FORMS("(5,16) (5,2) (5,2)", "(3,6) (3,3) (3,3) bits=2 group=32",
                    "(2,2,12) (2,2,1) (2,2,1) bits=3 group=128", "(30) (3) (3) bits=5",
                    "(7,12) (7,2) (7,2) bits=6 group=32", "(3,64) (3,4) (3,4) bits=8",
                    "(0,8) (0,1) (0,1)", "(301,72) (301,9) (301,9) large",
                    "(5,16) (5,1) (5,1) fails=value", "(5,16) (5,2) (2) fails=value",
                    "(5,15) (5,2) (5,2) fails=value"),
     .inputs = {WORDS}, .measure = NORM, .gradient = SMOOTH},
    {"dequantize/floats", DEQUANTIZE,
     .forms =
         FORMS("(5,12) (5,3) mxfp4=1 cast=1", "(5,24) (5,3) mxfp8=1 cast=1", "(5,6) (5,3) nvfp4=1",
               "(5,6) (5,3) nvfp4=1 global=77 cast=1", "(5,12) (5,2) mxfp4=1 fails=value"),
     .inputs = {WORDS, {.dtype = WF_UINT8, .fill = fill_byte_scales}}},
    {"dequantize/gguf", DEQUANTIZE,
     .forms = FORMS("(3,54) Q4_0=1 cast=1", "(3,40) Q4_1=1", "(3,44) Q5_0=1", "(3,48) Q5_1=1",
                    "(68) Q8_0=1", "(2,84) Q2_K=1", "(2,110) Q3_K=1", "(2,144) Q4_K=1",
                    "(2,176) Q5_K=1", "(2,210) Q6_K=1", "(3,36) IQ4_NL=1", "(2,136) IQ4_XS=1",
                    "(3,51) MXFP4=1", "(101,630) Q6_K=1 large", "(3,50) Q4_0=1 fails=value"),
     .inputs = {{.dtype = WF_UINT8, .fill = fill_data, .is_distinct = true}},
     .any_zero_sign = true},

    {"to_fp8", .unary = wf_to_fp8, .reference = to_fp8, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX, .forms = FORMS("(7,67)", "()", "(0)"), .inputs = {{-500, 500}}},
    {"from_fp8", .call = call_from_fp8, .reference = from_fp8, .dtypes = FLOATS,
     .refuses = INTEGRAL | COMPLEX, .forms = FORMS("(7,67)", "()", "(0)"),
     .inputs = {{.dtype = WF_UINT8, .fill = fill_every_byte}}},
};

REGISTER(conversions)
