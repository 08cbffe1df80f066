// Quantised formats, read and written one bit at a time.
#include "reference/quantized.h"

#include <math.h>

static const format formats[] = {
    {"mxfp4", WF_QUANT_MXFP4, 4, 32, 0, {-1, -1}},
    {"mxfp8", WF_QUANT_MXFP8, 8, 32, 0, {-1, -1}},
    {"nvfp4", WF_QUANT_NVFP4, 4, 16, 0, {-1, -1}},
    {"Q4_0", WF_QUANT_Q4_0, 4, 32, 18, {0, -1}},
    {"Q4_1", WF_QUANT_Q4_1, 4, 32, 20, {0, 2}},
    {"Q5_0", WF_QUANT_Q5_0, 5, 32, 22, {0, -1}},
    {"Q5_1", WF_QUANT_Q5_1, 5, 32, 24, {0, 2}},
    {"Q8_0", WF_QUANT_Q8_0, 8, 32, 34, {0, -1}},
    {"Q2_K", WF_QUANT_Q2_K, 2, 256, 84, {80, 82}},
    {"Q3_K", WF_QUANT_Q3_K, 3, 256, 110, {108, -1}},
    {"Q4_K", WF_QUANT_Q4_K, 4, 256, 144, {0, 2}},
    {"Q5_K", WF_QUANT_Q5_K, 5, 256, 176, {0, 2}},
    {"Q6_K", WF_QUANT_Q6_K, 6, 256, 210, {208, -1}},
    {"IQ4_NL", WF_QUANT_IQ4_NL, 4, 32, 18, {0, -1}},
    {"IQ4_XS", WF_QUANT_IQ4_XS, 4, 256, 136, {0, -1}},
    {"MXFP4", WF_QUANT_GGUF_MXFP4, 4, 32, 17, {-1, -1}},
};

format format_of(form *f) {
  for (int i = 0; i < COUNT(formats); i++)
    if (option(f, formats[i].name, 0)) return formats[i];
  int bits = (int)option(f, "bits", 4), group = (int)option(f, "group", 64);
  return (format){"affine", WF_QUANT_AFFINE, bits, group, 0, {-1, -1}};
}

wf_quantized quantized_of(const format *how, const wf_array *parts) {
  wf_quantized w = {.mode = how->mode, .data = parts[0], .scales = how->bytes ? NULL : parts[1]};
  if (how->mode != WF_QUANT_AFFINE) return w;
  w.bits = how->bits;
  w.group_size = how->group;
  w.biases = parts[2];
  return w;
}

// `count` bits from bit `first` of integers that are `width` bits wide.
static int bits_at(const element *items, int width, int64_t first, int count) {
  int value = 0;
  for (int i = 0; i < count; i++)
    value |= (int)(items[(first + i) / width].integer >> (first + i) % width & 1) << i;
  return value;
}

static void put_bits(element *items, int width, int64_t first, int count, int value) {
  for (int i = 0; i < count; i++)
    items[(first + i) / width].integer |= (int64_t)((unsigned)value >> i & 1)
                                          << (first + i) % width;
}

static int field(const element *block, int byte, int bit, int count) {
  return bits_at(block, 8, 8 * byte + bit, count);
}

// A finite float with a sign above its exponent and mantissa.
static double small_float(int code, int exponent_bits, int mantissa_bits) {
  int mantissa = code & ((1 << mantissa_bits) - 1), bias = (1 << (exponent_bits - 1)) - 1;
  int exponent = code >> mantissa_bits & ((1 << exponent_bits) - 1);
  double magnitude = exponent ? ldexp((1 << mantissa_bits) + mantissa, exponent) : 2 * mantissa;
  magnitude = ldexp(magnitude, -bias - mantissa_bits);
  return code >> (exponent_bits + mantissa_bits) ? -magnitude : magnitude;
}

static int nearest_magnitude(double value, int exponent_bits, int mantissa_bits, int largest) {
  int code = 0;
  for (; code < largest; code++) {
    double middle = (small_float(code, exponent_bits, mantissa_bits) +
                     small_float(code + 1, exponent_bits, mantissa_bits)) /
                    2;
    if (fabs(value) < middle || (fabs(value) == middle && code % 2 == 0)) break;
  }
  return code;
}

double e4m3_value(int code) { return (code & 127) == 127 ? NAN : small_float(code, 4, 3); }

int nearest_e4m3(double value) {
  return isnan(value) ? 127 : nearest_magnitude(value, 4, 3, 126) + (signbit(value) ? 128 : 0);
}

static double half(const element *block, int byte) {
  return small_float(field(block, byte, 0, 16), 5, 10);
}

static int nibble(const element *block, int byte, int i) {
  return field(block, byte + i % 16, i / 16 * 4, 4);
}

static int signed_byte(int byte) { return byte < 128 ? byte : byte - 256; }

// Of Q4_K and Q5_K: the step, or the minimum, of the 32 elements `j`.
static int six_bits(const element *block, int j, bool is_minimum) {
  int start = is_minimum ? 8 : 4;
  if (j < 4) return field(block, start + j, 0, 6);
  return field(block, 8 + j, is_minimum ? 4 : 0, 4) + 16 * field(block, start + j - 4, 6, 2);
}

static double gguf_value(const format *how, const element *b, int i) {
  static const int curve[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  double d = how->halves[0] < 0 ? 0 : half(b, how->halves[0]);
  double m = how->halves[1] < 0 ? 0 : half(b, how->halves[1]);
  int j = i / 32, l = i % 32, g = i / 16, q;
  switch (how->mode) {
  case WF_QUANT_Q4_0: return d * (nibble(b, 2, i) - 8);
  case WF_QUANT_Q4_1: return d * nibble(b, 4, i) + m;
  case WF_QUANT_Q5_0: return d * (nibble(b, 6, i) + 16 * field(b, 2, i, 1) - 16);
  case WF_QUANT_Q5_1: return d * (nibble(b, 8, i) + 16 * field(b, 4, i, 1)) + m;
  case WF_QUANT_Q8_0: return d * signed_byte(field(b, 2 + i, 0, 8));
  case WF_QUANT_Q2_K:
    q = field(b, 16 + j / 4 * 32 + l, j % 4 * 2, 2);
    return d * field(b, g, 0, 4) * q - m * field(b, g, 4, 4);
  case WF_QUANT_Q3_K:
    q = field(b, 32 + j / 4 * 32 + l, j % 4 * 2, 2) - (field(b, l, j, 1) ? 0 : 4);
    d *= field(b, 96 + g % 8, g / 8 * 4, 4) + 16 * field(b, 104 + g % 4, g / 4 * 2, 2) - 32;
    return d * q;
  case WF_QUANT_Q4_K:
    q = field(b, 16 + j / 2 * 32 + l, j % 2 * 4, 4);
    return d * six_bits(b, j, false) * q - m * six_bits(b, j, true);
  case WF_QUANT_Q5_K:
    q = field(b, 48 + j / 2 * 32 + l, j % 2 * 4, 4) + 16 * field(b, 16 + l, j, 1);
    return d * six_bits(b, j, false) * q - m * six_bits(b, j, true);
  case WF_QUANT_Q6_K:
    q = field(b, i / 128 * 64 + i % 64, i % 128 / 64 * 4, 4) +
        16 * field(b, 128 + i / 128 * 32 + l, j % 4 * 2, 2);
    return d * signed_byte(field(b, 192 + g, 0, 8)) * (q - 32);
  case WF_QUANT_IQ4_NL: return d * curve[nibble(b, 2, i)];
  case WF_QUANT_IQ4_XS:
    d *= field(b, 4, 4 * j, 4) + 16 * field(b, 2, 2 * j, 2) - 32;
    return d * curve[nibble(b, 8 + 16 * j, l)];
  default: return ldexp(small_float(nibble(b, 1, i), 2, 1), field(b, 0, 0, 8) - 127);
  }
}

static double mlx_value(const format *how, const tensor *parts, int64_t place) {
  int code = bits_at(parts[0].at, 32, place * how->bits, how->bits);
  element scale = parts[1].at[place / how->group];
  switch (how->mode) {
  case WF_QUANT_AFFINE: return code * scale.real + parts[2].at[place / how->group].real;
  case WF_QUANT_MXFP4: return ldexp(small_float(code, 2, 1), (int)scale.integer - 127);
  case WF_QUANT_MXFP8: return ldexp(e4m3_value(code), (int)scale.integer - 127);
  default: return small_float(code, 2, 1) * e4m3_value((int)scale.integer);
  }
}

tensor ref_dequantize(const format *how, const tensor *parts) {
  dims shape = parts[0].shape;
  int64_t *last = &shape.at[shape.count - 1];
  *last = how->bytes ? *last / how->bytes * how->group : *last * 32 / how->bits;
  wf_dtype dtype = how->bytes ? WF_FLOAT32 : WF_BFLOAT16;
  tensor w = zeros(how->mode == WF_QUANT_AFFINE ? parts[1].dtype : dtype, shape);
  // GGUF defines its values as float32, which a difference of two products may not fit.
  for (int64_t i = 0; i < w.size; i++) {
    w.at[i].real = how->bytes ? (float)gguf_value(how, parts[0].at + i / how->group * how->bytes,
                                                  (int)(i % how->group))
                              : mlx_value(how, parts, i);
  }
  return w;
}

// One group of values, and where its codes go.
typedef struct group {
  float values[128], low, high, peak;  // the peak is the first of the greatest magnitude
  element *data;
  int width;  // of an element of the data, in bits
} group;

static void write_affine(const format *how, const group *g, element *scale_at, element *bias_at) {
  float top = (float)((1 << how->bits) - 1), scale = fmaxf((g->high - g->low) / top, 1e-7F);
  bool starts_low = fabsf(g->low) > fabsf(g->high);
  float edge = starts_low ? g->low : g->high, bias = 0;
  if (!starts_low) scale = -scale;
  float steps = rintf(edge / scale);
  if (steps != 0) scale = edge / steps, bias = edge;
  for (int i = 0; i < how->group; i++) {
    float code = fminf(fmaxf(rintf((g->values[i] - bias) / scale), 0), top);
    put_bits(g->data, g->width, (int64_t)i * how->bits, how->bits, (int)code);
  }
  scale_at->real = scale;
  bias_at->real = bias;
}

static void write_floats(const format *how, const group *g, float global_scale, element *scale_at) {
  float needed = fabsf(g->peak) / (how->bits == 4 ? 6.0F : 448.0F), scale;
  int code = 0;
  if (how->mode == WF_QUANT_NVFP4) {
    float gain = global_scale != 0 ? 6 * 448 / global_scale : 1;
    code = nearest_e4m3(needed * gain);
    scale = (float)e4m3_value(code) / gain;
  } else {
    while (ldexp(1, code - 127) < needed) code++;
    scale = ldexpf(1, code - 127);
  }
  *scale_at = number(code);
  for (int i = 0; i < how->group; i++) {
    float value = scale != 0 ? g->values[i] / scale : 0;
    code =
        how->bits == 8 ? nearest_e4m3(value) : nearest_magnitude(value, 2, 1, 7) + 8 * (value < 0);
    put_bits(g->data, g->width, (int64_t)i * how->bits, how->bits, code);
  }
}

static void write_gguf(const format *how, const group *g) {
  float scale = how->bits == 4 ? g->peak / -8 : fabsf(g->peak) / 127;
  float inverse = scale != 0 ? 1 / scale : 0;
  double magnitude = fabs(fit(number(scale), WF_FLOAT16).real);
  int code = 0;
  for (int bit = 1 << 14; bit; bit /= 2)
    if (small_float(code + bit, 5, 10) <= magnitude) code += bit;
  put_bits(g->data, 8, 0, 16, code + (signbit(scale) ? 0x8000 : 0));
  for (int i = 0; i < 32; i++) {
    float scaled = g->values[i] * inverse;
    if (how->bits == 8)
      put_bits(g->data, 8, 16 + 8 * i, 8, (int)roundf(scaled));
    else
      put_bits(g->data, 8, 16 + i % 16 * 8 + i / 16 * 4, 4, (int)fminf(scaled + 8.5F, 15));
  }
}

void ref_quantize(const format *how, tensor w, float global_scale, tensor *parts) {
  int length = how->bytes ? how->bytes : how->group * how->bits / 32;
  dims shape = w.shape;
  shape.at[shape.count - 1] /= how->group;
  parts[1] = zeros(how->mode == WF_QUANT_AFFINE ? w.dtype : WF_UINT8, shape);
  parts[2] = zeros(w.dtype, shape);
  shape.at[shape.count - 1] *= length;
  parts[0] = zeros(how->bytes ? WF_UINT8 : WF_UINT32, shape);
  for (int64_t n = 0; n < parts[1].size; n++) {
    group g = {.data = parts[0].at + n * length, .width = how->bytes ? 8 : 32};
    for (int i = 0; i < how->group; i++) {
      float value = g.values[i] = (float)w.at[n * how->group + i].real;
      if (i == 0 || value < g.low) g.low = value;
      if (i == 0 || value > g.high) g.high = value;
      if (i == 0 || fabsf(value) > fabsf(g.peak)) g.peak = value;
    }
    if (how->bytes)
      write_gguf(how, &g);
    else if (how->mode == WF_QUANT_AFFINE)
      write_affine(how, &g, &parts[1].at[n], &parts[2].at[n]);
    else
      write_floats(how, &g, global_scale, &parts[1].at[n]);
  }
}

void fill_data(tensor *t, form *f) {
  format how = format_of(f);
  for (int64_t i = 0; i < t->size; i++) {
    uint32_t bits = (uint32_t)random_bits() >> (how.bytes ? 24 : 0);
    for (int shift = 0; how.mode == WF_QUANT_MXFP8 && shift < 32; shift += 8)
      if ((bits >> shift & 127) == 127) bits ^= 1U << shift;
    int byte = how.bytes ? (int)(i % how.bytes) : -2;
    // The high byte of a float16 keeps its sign, and gets an exponent from -15 to -8.
    if (byte > 0 && (byte == how.halves[0] + 1 || byte == how.halves[1] + 1)) bits &= 0x9f;
    if (byte == 0 && how.mode == WF_QUANT_GGUF_MXFP4) bits = 120 + bits % 8;
    t->at[i] = number(bits);
  }
}

void fill_byte_scales(tensor *t, form *f) {
  bool is_e4m3 = format_of(f).mode == WF_QUANT_NVFP4;
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = number((double)(is_e4m3 ? random_below(64) : 118 + random_below(6)));
}

tensor ref_pick(tensor a, const tensor *indices) {
  if (!indices) return a;
  int last = a.shape.count - 1;
  int64_t count = 1;
  for (int axis = 0; axis < last - 1; axis++) count *= a.shape.at[axis];
  return ref_take(ref_reshape(a, DIMS(count, a.shape.at[last - 1], a.shape.at[last])), *indices, 0);
}
