// Each quantised format, as the vectors of float32 that its bits stand for.
//
// A row is read in chunks of 32 elements. Callers pass the mode, the bits and a vector's place in
// its chunk as constants, so each format becomes straight code in which the vectors share loads.
#pragma once

#include <math.h>

#include "backend/cpu/quant/weights.h"
#include "backend/cpu/simd.h"

enum { CHUNK = 32, MOST_SCALES = WF_LONGEST_STRETCH / 16 + 2 * 16 };

// A stretch of one row. Where scales are packed or have a dtype of their own, they are widened for
// the whole stretch at once.
typedef struct stretch {
  const uint8_t *data, *byte_scales;  // from the start of the row
  int group_shift;
  int64_t first_group;  // which the next two start at
  const float *scales, *biases;
} stretch;

WF_INLINE u32v bytes_at(const uint8_t *bytes) { return u32v_from_u8(u8v_load(bytes)); }
WF_INLINE f32v floats(u32v codes) { return f32v_from_i32v((i32v)codes); }
WF_INLINE f32v signed_floats(u32v bytes) { return f32v_from_i32v((i32v)(bytes << 24) >> 24); }

WF_INLINE uint32_t word_at(const uint8_t *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

WF_INLINE f32v half_at(const uint8_t *bytes) {
  uint16_t bits;
  memcpy(&bits, bytes, sizeof bits);
  return f32v_from_f16(bits - (u16v){0});
}

// The next two read only the low four bits of each code. Sixteen lanes hold every value that a code
// can have, so the arithmetic is done on that table, once for the vectors of a chunk.

WF_INLINE f32v look_up(const float table[16], u32v codes, f32v scale) {
#if WF_LANES == 16
  return (f32v)u32v_permute((u32v)(f32v_load(table) * scale), (i32v)codes);
#elif WF_LANES == 8
  i32v low = (i32v)u32v_permute(u32v_load(table), (i32v)codes);
  i32v high = (i32v)u32v_permute(u32v_load(table + 8), (i32v)codes);
  return (f32v)i32v_select((i32v)(codes << 28) >> 31, high, low) * scale;
#else
  codes &= 15;
  return (f32v){table[codes[0]], table[codes[1]], table[codes[2]], table[codes[3]]} * scale;
#endif
}

// (code - zero) * scale + bias
WF_INLINE f32v linear_nibbles(u32v codes, uint32_t zero, f32v scale, f32v bias) {
#if WF_LANES == 16
  f32v table = f32v_fma(floats((u32v)i32v_iota() - zero), scale, bias);
  return (f32v)u32v_permute((u32v)table, (i32v)codes);
#else
  return f32v_fma(floats((codes & 15) - zero), scale, bias);
#endif
}

// From a stream of `length` codes, each of which comes below bits that mean nothing.
WF_INLINE u32v stream_codes(const uint8_t *stream, int length, int bits, int at) {
  if (bits == 8) return bytes_at(stream + at);
#if WF_LANES == 4
  (void)length;
  uint32_t window = 0;
  int first = at * bits;
  memcpy(&window, stream + first / 8, (size_t)(first % 8 + 4 * bits + 7) / 8);
  return (u32v){window, window >> bits, window >> 2 * bits, window >> 3 * bits} >> first % 8;
#else
  u32v words = u32v_load_partial(stream, length * bits / 32);
  u32v places = (u32v)(i32v_iota() + at) * (uint32_t)bits;
  u32v low = u32v_permute(words, (i32v)(places >> 5)) >> (places & 31);
  if (32 % bits == 0) return low;
  return low | u32v_permute(words, (i32v)(places >> 5) + 1) << 1 << (31 - (places & 31));
#endif
}

// GGUF keeps elements i and i + 16 in one byte.
WF_INLINE u32v split_nibbles(const uint8_t *bytes, int at) {
  return bytes_at(bytes + at % 16) >> at / 16 * 4;
}

// The same, with a fifth bit for each from the word before them.
WF_INLINE u32v five_bit_codes(const uint8_t *bytes, int at) {
  u32v is_high = (u32v)((word_at(bytes) & u32v_splat(1) << (u32v)(i32v_iota() + at)) != 0);
  return (split_nibbles(bytes + 4, at) & 15) | (is_high & 16);
}

WF_INLINE f32v from_e4m3(u32v bytes) {
  i32v code = (i32v)bytes & 0x7f;
  i32v subnormal = (i32v)(f32v_from_i32v(code) * 0x1p-9F), normal = (code << 20) + (120 << 23);
  i32v magnitude = i32v_select(code < 8, subnormal, normal) | ((code == 0x7f) & 0x7fc00000);
  return (f32v)((u32v)magnitude | (bytes & 0x80) << 24);
}

// 2^(exponent - 127), from -1 to 254.
WF_INLINE f32v power_of_two(int exponent) {
  return (f32v)u32v_splat(exponent > 0 ? (uint32_t)exponent << 23 : 0x200000U << (exponent + 1));
}

WF_INLINE f32v from_e8m0(uint8_t byte) {
  return byte == 255 ? f32v_splat(NAN) : power_of_two(byte);
}

// The groups' scales of a GGUF block of 256, which are small integers times the block's.

WF_INLINE bool has_packed_scales(int mode) {
  return (mode >= WF_QUANT_Q2_K && mode <= WF_QUANT_Q6_K) || mode == WF_QUANT_IQ4_XS;
}

WF_INLINE int packed_group_shift(int mode) {
  return mode == WF_QUANT_Q2_K || mode == WF_QUANT_Q3_K || mode == WF_QUANT_Q6_K ? 4 : 5;
}

// Sixteen signed bytes, each less `zero` and times `factor`.
WF_INLINE void widen_bytes(float *target, const void *bytes, float zero, f32v factor) {
  WF_UNROLL for (int i = 0; i < 16; i += WF_LANES) {
    f32v_store(target + i, (signed_floats(bytes_at((const uint8_t *)bytes + i)) - zero) * factor);
  }
}

// Writes sixteen of each, even if the block has eight groups.
WF_INLINE void unpack_scales(int mode, const uint8_t *block, float *scales, float *biases) {
  typedef uint32_t words __attribute__((vector_size(16)));
  const uint32_t low_4 = 0x0f0f0f0f, low_6 = 0x3f3f3f3f, next_2 = 0x30303030;
  if (mode == WF_QUANT_Q2_K) {
    words packed;
    memcpy(&packed, block, sizeof packed);
    words low = packed & low_4, high = packed >> 4 & low_4;
    widen_bytes(scales, &low, 0, half_at(block + 80));
    widen_bytes(biases, &high, 0, -half_at(block + 82));
  } else if (mode == WF_QUANT_Q3_K) {
    uint32_t a = word_at(block + 96), b = word_at(block + 100), c = word_at(block + 104);
    words all =
        ((words){a, b, a >> 4, b >> 4} & low_4) | ((words){c << 4, c << 2, c, c >> 2} & next_2);
    widen_bytes(scales, &all, 32, half_at(block + 108));
  } else if (mode == WF_QUANT_Q6_K) {
    widen_bytes(scales, block + 192, 0, half_at(block + 208));
  } else if (mode == WF_QUANT_IQ4_XS) {
    uint32_t high = word_at(block) >> 16, low = word_at(block + 4);
    float factor = half_at(block)[0];
    WF_UNROLL for (int i = 0; i < 8; i++) {
      scales[i] = factor * (float)((int)((low >> 4 * i & 15) | (high >> 2 * i & 3) << 4) - 32);
    }
  } else {
    uint32_t a = word_at(block + 4), b = word_at(block + 8), c = word_at(block + 12);
    words steps = {a & low_6, (c & low_4) | (a >> 2 & next_2)};
    words minima = {b & low_6, (c >> 4 & low_4) | (b >> 2 & next_2)};
    widen_bytes(scales, &steps, 0, half_at(block));
    widen_bytes(biases, &minima, 0, -half_at(block + 2));
  }
}

static const float e2m1_values[16] = {0,     0.5F,  1,  1.5F,  2,  3,  4,  6,
                                      -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
static const float doubled_e2m1_values[16] = {0, 1,  2,  3,  4,  6,  8,  12,
                                              0, -1, -2, -3, -4, -6, -8, -12};
static const float iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};

WF_INLINE f32v decode_mlx(int mode, int bits, const stretch *row, int64_t chunk, int at) {
  const uint8_t *bytes = row->data + chunk * 4 * bits;
  if (mode == WF_QUANT_NVFP4) {
    // A row may end half way through a chunk, so each half is read as a stream of its own.
    f32v scale = f32v_splat(row->scales[2 * chunk + at / 16 - row->first_group]);
    return look_up(e2m1_values, stream_codes(bytes + at / 16 * 8, 16, 4, at % 16), scale);
  }
  u32v codes = stream_codes(bytes, CHUNK, bits, at);
  if (mode == WF_QUANT_MXFP8) return from_e4m3(codes) * from_e8m0(row->byte_scales[chunk]);
  if (mode == WF_QUANT_MXFP4)
    return look_up(e2m1_values, codes, from_e8m0(row->byte_scales[chunk]));
  int64_t group = (chunk >> (row->group_shift - 5)) - row->first_group;
  f32v scale = f32v_splat(row->scales[group]), bias = f32v_splat(row->biases[group]);
  if (bits == 4) return linear_nibbles(codes, 0, scale, bias);
  return f32v_fma(floats(codes & ((1U << bits) - 1)), scale, bias);
}

WF_INLINE f32v decode_small_block(int mode, const uint8_t *data, int64_t chunk, int at) {
  const uint8_t *block;
  switch (mode) {
  case WF_QUANT_Q4_0:
    block = data + 18 * chunk;
    return linear_nibbles(split_nibbles(block + 2, at), 8, half_at(block), f32v_splat(-0.0F));
  case WF_QUANT_Q4_1:
    block = data + 20 * chunk;
    return linear_nibbles(split_nibbles(block + 4, at), 0, half_at(block), half_at(block + 2));
  case WF_QUANT_Q5_0:
    block = data + 22 * chunk;
    return floats(five_bit_codes(block + 2, at) - 16) * half_at(block);
  case WF_QUANT_Q5_1:
    block = data + 24 * chunk;
    return f32v_fma(floats(five_bit_codes(block + 4, at)), half_at(block), half_at(block + 2));
  case WF_QUANT_Q8_0:
    block = data + 34 * chunk;
    return signed_floats(bytes_at(block + 2 + at)) * half_at(block);
  case WF_QUANT_IQ4_NL:
    block = data + 18 * chunk;
    return look_up(iq4_values, split_nibbles(block + 2, at), half_at(block));
  default:
    block = data + 17 * chunk;
    return look_up(doubled_e2m1_values, split_nibbles(block + 1, at), power_of_two(block[0] - 1));
  }
}

// Field `part` of a block's runs of 32 bytes, in which each byte has fields of `width` bits.
WF_INLINE u32v fields(const uint8_t *bytes, unsigned width, unsigned part) {
  unsigned per_byte = 8 / width;
  return bytes_at(bytes + part / per_byte * 32) >> part % per_byte * width & ((1U << width) - 1);
}

WF_INLINE f32v decode_large_block(int mode, const stretch *row, int64_t chunk, int at) {
  unsigned part = chunk & 7;
  int64_t group = (packed_group_shift(mode) == 4 ? 2 * chunk + at / 16 : chunk) - row->first_group;
  f32v scale = f32v_splat(row->scales[group]);
  const uint8_t *bytes;
  u32v codes;
  switch (mode) {
  case WF_QUANT_Q2_K:
    codes = fields(row->data + 84 * (chunk >> 3) + 16 + at, 2, part);
    return f32v_fma(floats(codes), scale, f32v_splat(row->biases[group]));
  case WF_QUANT_Q3_K:
    bytes = row->data + 110 * (chunk >> 3) + at;
    return floats((fields(bytes + 32, 2, part) | fields(bytes, 1, part) << 2) - 4) * scale;
  case WF_QUANT_Q4_K:
    codes = bytes_at(row->data + 144 * (chunk >> 3) + 16 + part / 2 * 32 + at) >> part % 2 * 4;
    return linear_nibbles(codes, 0, scale, f32v_splat(row->biases[group]));
  case WF_QUANT_Q5_K:
    bytes = row->data + 176 * (chunk >> 3) + at;
    codes = fields(bytes + 48, 4, part) | fields(bytes + 16, 1, part) << 4;
    return f32v_fma(floats(codes), scale, f32v_splat(row->biases[group]));
  case WF_QUANT_Q6_K:
    // The low nibbles of two runs come before the high ones of either.
    bytes = row->data + 210 * (chunk >> 3) + at;
    codes = fields(bytes, 4, (part & 4) | (part & 1) << 1 | (part & 2) >> 1);
    return floats((codes | fields(bytes + 128, 2, part) << 4) - 32) * scale;
  default:
    bytes = row->data + 136 * (chunk >> 3) + 8 + 16 * part;
    return look_up(iq4_values, split_nibbles(bytes, at), scale);
  }
}

// The elements from 32 * chunk + at of a row.
WF_INLINE f32v decode(int mode, int bits, const stretch *row, int64_t chunk, int at) {
  if (mode < WF_QUANT_Q4_0) return decode_mlx(mode, bits, row, chunk, at);
  if (has_packed_scales(mode)) return decode_large_block(mode, row, chunk, at);
  return decode_small_block(mode, row->data, chunk, at);
}
