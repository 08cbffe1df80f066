// References for quantised formats, which a form names as in "Q4_K=1" or "bits=3 group=32".
#pragma once

#include "reference.h"

typedef struct format {
  const char *name;
  wf_quant_mode mode;
  int bits, group;
  int bytes;      // of a GGUF block
  int halves[2];  // the bytes at which that has its float16 numbers, or -1
} format;

format format_of(form *f);

// The data, scales and biases that a format has, as the library takes them.
wf_quantized quantized_of(const format *how, const wf_array *parts);

double e4m3_value(int code);
int nearest_e4m3(double value);

// Unrounded, in the default dtype.
tensor ref_dequantize(const format *how, const tensor *parts);

// Computes in float32, as the formats' authors do. A `global_scale` of 0 is none.
void ref_quantize(const format *how, tensor w, float global_scale, tensor *parts);

// Random codes and scales that stand for finite numbers of a moderate size.
void fill_data(tensor *t, form *f);
void fill_byte_scales(tensor *t, form *f);

// The matrices of `a` that `indices` pick, or all of `a` without them.
tensor ref_pick(tensor a, const tensor *indices);
