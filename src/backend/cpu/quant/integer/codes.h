// Each quantised format, as bytes that an integer product can take.
//
// A lane stands for a row of weights. Words of the rows are transposed into lanes as they are
// loaded, so a format's bits are picked apart for all those rows at once, scales too, and no sum
// ever crosses lanes. Callers pass the mode and the bits as constants.
#pragma once

#include <math.h>

#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/parts.h"
#include "backend/cpu/quant/rounded.h"
#include "backend/cpu/simd/bytes.h"

enum { STEPS = WF_ROUNDED_LENGTH / 4 };

// WF_LANES rows of weights.
typedef struct lane_rows {
  const uint8_t *data, *scales, *biases;  // of the first
  int64_t offsets[WF_LANES];              // from there to each, in the data
  int64_t scale_offsets[WF_LANES];        // and in the other parts
  int64_t count;                          // the lanes past this repeat the last row
  wf_dtype scale_dtype;
  int chunks_per_group_shift;
} lane_rows;

// 32 weights of each row, which stand for codes * scale + bias. A word has four codes. The second
// scale and bias are those of the last 16, in a format with groups of that size.
typedef struct chunk {
  u32v codes[STEPS];
  f32v scales[2], biases[2];
} chunk;

WF_INLINE int groups_per_chunk(int mode) {
  return mode == WF_QUANT_Q2_K || mode == WF_QUANT_Q3_K || mode == WF_QUANT_Q6_K ? 2 : 1;
}

WF_INLINE int chunks_per_block(int mode) {
  return (mode >= WF_QUANT_Q2_K && mode <= WF_QUANT_Q6_K) || mode == WF_QUANT_IQ4_XS ? 8 : 1;
}

// The width of a format's codes once they are looked up in any table.
WF_INLINE int code_bits(int mode, int bits) {
  if (mode == WF_QUANT_IQ4_NL || mode == WF_QUANT_IQ4_XS) return 8;
  return mode == WF_QUANT_MXFP4 || mode == WF_QUANT_GGUF_MXFP4 ? 5 : bits;
}

// Sixteen bytes of each row.
typedef struct words {
  u32v at[4];
} words;

WF_INLINE words words_at(const lane_rows *rows, int64_t byte) {
  words result;
  WF_UNROLL for (int i = 0; i < 4; i++) {
    result.at[i] = load_parts(rows->data + byte, rows->offsets + i);
  }
  transpose_parts(result.at);
  return result;
}

// An element of `size` bytes from each row.
WF_INLINE u32v gather(const uint8_t *start, const int64_t *offsets, size_t size) {
  u32v result = {0};
  WF_UNROLL for (int lane = 0; lane < WF_LANES; lane++) {
    uint32_t element = 0;
    memcpy(&element, start + offsets[lane], size);
    result[lane] = element;
  }
  return result;
}

WF_INLINE u16v gather_halves(const uint8_t *start, const int64_t *offsets) {
  u16v result = {0};
  WF_UNROLL for (int lane = 0; lane < WF_LANES; lane++) {
    uint16_t element;
    memcpy(&element, start + offsets[lane], sizeof element);
    result[lane] = element;
  }
  return result;
}

WF_INLINE f32v half_at(const lane_rows *rows, int64_t byte) {
  return f32v_from_f16(gather_halves(rows->data + byte, rows->offsets));
}

WF_INLINE f32v floats(u32v integers) { return f32v_from_i32v((i32v)integers); }

// `width` bits from bit `first` of one byte of each row.
WF_INLINE u32v bits_of(const words *from, unsigned byte, unsigned first, unsigned width) {
  return from->at[byte / 4] >> (byte % 4 * 8 + first) & ((1U << width) - 1);
}

// The same of every byte of a word, moved to bit `place`.
WF_INLINE u32v field(u32v word, unsigned first, unsigned width, unsigned place) {
  u32v moved = first >= place ? word >> (first - place) : word << (place - first);
  return moved & (((1U << width) - 1) << place) * 0x01010101;
}

// Adds to the codes a field from each of 32 bytes.
WF_INLINE void add_fields(chunk *w, const lane_rows *rows, int64_t byte, unsigned first,
                          unsigned width, unsigned place) {
  WF_UNROLL for (int half = 0; half < 2; half++) {
    words run = words_at(rows, byte + 16 * half);
    WF_UNROLL for (int i = 0; i < 4; i++) {
      w->codes[4 * half + i] |= field(run.at[i], first, width, place);
    }
  }
}

// GGUF keeps elements i and i + 16 in one byte, and MLX keeps neighbours there.
WF_INLINE void set_nibbles(chunk *w, const lane_rows *rows, int64_t byte, bool are_neighbours) {
  words run = words_at(rows, byte);
  WF_UNROLL for (int i = 0; i < 4; i++) {
    w->codes[are_neighbours ? 2 * i : i] = field(run.at[i], 0, 4, 0);
    w->codes[are_neighbours ? 2 * i + 1 : i + 4] = field(run.at[i], 4, 4, 0);
  }
}

WF_INLINE void add_fifth_bits(chunk *w, const lane_rows *rows, int64_t byte) {
  u32v bits = words_at(rows, byte).at[0], own_word = (u32v)(i32v_iota() & 3) * 0x04040404;
  WF_UNROLL for (unsigned i = 0; i < STEPS; i++) {
    bytev copies = (bytev)shuffle_bytes(bits, own_word + i / 2 * 0x01010101);
    bytev wanted = (bytev)u32v_splat(0x08040201U << i % 2 * 4);
    w->codes[i] |= (u32v)((copies & wanted) == wanted) & 0x10101010;
  }
}

// From MLX's stream of codes that are `bits` wide.
WF_INLINE void set_streamed_codes(chunk *w, const lane_rows *rows, int64_t byte, int bits) {
  u32v stream[STEPS] = {0};
  WF_UNROLL for (int i = 0; i < bits; i++) {
    stream[i] = i < 4 && bits > 4 ? words_at(rows, byte).at[i]
                                  : gather(rows->data + byte + 4 * i, rows->offsets, 4);
  }
  const uint32_t two = (1U << 2 * bits) - 1, one_in_each_half = ((1U << bits) - 1) * 0x10001;
  WF_UNROLL for (int i = 0; i < STEPS; i++) {
    int word = 4 * i * bits / 32, first = 4 * i * bits % 32;
    u32v four = stream[word] >> first;
    if (first + 4 * bits > 32) four |= stream[word + 1] << (32 - first);
    u32v pairs = (four & two) | (four << (16 - 2 * bits) & two << 16);
    w->codes[i] = (pairs & one_in_each_half) | (pairs << (8 - bits) & one_in_each_half << 8);
  }
}

// The codes stand for scale * (code - zero).
WF_INLINE void set_scale(chunk *w, int group, f32v scale, float zero) {
  w->scales[group] = scale;
  w->biases[group] = scale * -zero;
}

// Gives codes of 8 bits the signedness that products take.
WF_INLINE void recentre(chunk *w, bool are_unsigned) {
  if (are_unsigned == WF_BYTE_CODES_ARE_UNSIGNED) return;
  WF_UNROLL for (int i = 0; i < STEPS; i++) w->codes[i] ^= 0x80808080;
  w->biases[0] += w->scales[0] * (are_unsigned ? 128.0F : -128.0F);
}

WF_INLINE void look_up(chunk *w, const int8_t table[16], int offset) {
  bytev entries = {0};
  WF_UNROLL for (int i = 0; i < 16; i++) {
    WF_UNROLL for (int part = 0; part < WF_SIMD_BYTES; part += 16) {
      entries[part + i] = (uint8_t)(table[i] + offset);
    }
  }
  WF_UNROLL for (int i = 0; i < STEPS; i++) w->codes[i] = shuffle_bytes((u32v)entries, w->codes[i]);
}

WF_INLINE void finish_iq4(chunk *w, f32v scale) {
  static const int8_t values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
  const int zero = WF_BYTE_CODES_ARE_UNSIGNED ? 128 : 0;
  look_up(w, values, zero);
  set_scale(w, 0, scale, (float)zero);
}

// E2M1 codes times 2^(exponent - 127).
WF_INLINE void finish_mxfp4(chunk *w, u32v exponents) {
  static const int8_t doubled[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  look_up(w, doubled, 12);
  i32v subnormal = ((i32v)exponents + 1) << 21, normal = ((i32v)exponents - 1) * (1 << 23);
  set_scale(w, 0, (f32v)i32v_select((i32v)exponents < 2, subnormal, normal), 12);
}

WF_INLINE f32v affine_part(const lane_rows *rows, const uint8_t *part, int64_t group) {
  if (rows->scale_dtype == WF_FLOAT32)
    return (f32v)gather(part + 4 * group, rows->scale_offsets, 4);
  return widen_halves(rows->scale_dtype, gather_halves(part + 2 * group, rows->scale_offsets));
}

// A group's first chunk loads its scale and bias. The spare bias keeps that as it was loaded.
WF_INLINE void decode_affine(int bits, chunk *w, const lane_rows *rows, int64_t index) {
  int64_t group = index >> rows->chunks_per_group_shift;
  if (index == group << rows->chunks_per_group_shift) {
    w->scales[0] = affine_part(rows, rows->scales, group);
    w->biases[0] = w->biases[1] = affine_part(rows, rows->biases, group);
  }
  if (bits == 4) {
    set_nibbles(w, rows, 16 * index, true);
  } else if (bits == 8) {
    add_fields(w, rows, 32 * index, 0, 8, 0);
    w->biases[0] = w->biases[1];
    recentre(w, true);
  } else {
    set_streamed_codes(w, rows, 4 * bits * index, bits);
  }
}

WF_INLINE void decode_small_block(int mode, chunk *w, const lane_rows *rows, int64_t index) {
  switch (mode) {
  case WF_QUANT_MXFP4: {
    u32v exponents = gather(rows->scales + index, rows->scale_offsets, 1);
    set_nibbles(w, rows, 16 * index, true);
    finish_mxfp4(w, exponents);
    w->scales[0] = f32v_select(exponents == 255, f32v_splat(NAN), w->scales[0]);
    break;
  }
  case WF_QUANT_Q4_0:
    set_nibbles(w, rows, 18 * index + 2, false);
    set_scale(w, 0, half_at(rows, 18 * index), 8);
    break;
  case WF_QUANT_Q4_1:
    set_nibbles(w, rows, 20 * index + 4, false);
    w->scales[0] = half_at(rows, 20 * index);
    w->biases[0] = half_at(rows, 20 * index + 2);
    break;
  case WF_QUANT_Q5_0:
    set_nibbles(w, rows, 22 * index + 6, false);
    add_fifth_bits(w, rows, 22 * index + 2);
    set_scale(w, 0, half_at(rows, 22 * index), 16);
    break;
  case WF_QUANT_Q5_1:
    set_nibbles(w, rows, 24 * index + 8, false);
    add_fifth_bits(w, rows, 24 * index + 4);
    w->scales[0] = half_at(rows, 24 * index);
    w->biases[0] = half_at(rows, 24 * index + 2);
    break;
  case WF_QUANT_Q8_0:
    add_fields(w, rows, 34 * index + 2, 0, 8, 0);
    set_scale(w, 0, half_at(rows, 34 * index), 0);
    recentre(w, false);
    break;
  case WF_QUANT_IQ4_NL:
    set_nibbles(w, rows, 18 * index + 2, false);
    finish_iq4(w, half_at(rows, 18 * index));
    break;
  default:
    set_nibbles(w, rows, 17 * index + 1, false);
    finish_mxfp4(w, words_at(rows, 17 * index).at[0] & 255);
  }
}

// The next five decode chunk `part` of the block of 256 that begins at byte `block`.

WF_INLINE void decode_q2_k(chunk *w, const lane_rows *rows, int64_t block, unsigned part) {
  add_fields(w, rows, block + 16 + part / 4 * 32, part % 4 * 2, 2, 0);
  words packed = words_at(rows, block);
  WF_UNROLL for (int i = 0; i < 2; i++) {
    w->scales[i] = half_at(rows, block + 80) * floats(bits_of(&packed, 2 * part + i, 0, 4));
    w->biases[i] = -half_at(rows, block + 82) * floats(bits_of(&packed, 2 * part + i, 4, 4));
  }
}

WF_INLINE void decode_q3_k(chunk *w, const lane_rows *rows, int64_t block, unsigned part) {
  add_fields(w, rows, block + 32 + part / 4 * 32, part % 4 * 2, 2, 0);
  add_fields(w, rows, block, part, 1, 2);
  words packed = words_at(rows, block + 92);  // the scales are its last 12 bytes
  WF_UNROLL for (int i = 0; i < 2; i++) {
    unsigned group = 2 * part + i;
    u32v scale = bits_of(&packed, 4 + group % 8, group / 8 * 4, 4) |
                 bits_of(&packed, 12 + group % 4, group / 4 * 2, 2) << 4;
    set_scale(w, i, half_at(rows, block + 108) * floats(scale - 32), 4);
  }
}

// Of Q4_K and Q5_K: the steps are from byte 4 of the block, and the minima from byte 8.
WF_INLINE f32v six_bits(const words *head, unsigned start, unsigned part) {
  if (part < 4) return floats(bits_of(head, start + part, 0, 6));
  return floats(bits_of(head, 8 + part, start - 4, 4) | bits_of(head, start + part - 4, 6, 2) << 4);
}

WF_INLINE void decode_q4_k(int bits, chunk *w, const lane_rows *rows, int64_t block,
                           unsigned part) {
  add_fields(w, rows, block + (bits == 5 ? 48 : 16) + part / 2 * 32, part % 2 * 4, 4, 0);
  if (bits == 5) add_fields(w, rows, block + 16, part, 1, 4);
  words head = words_at(rows, block);
  w->scales[0] = f32v_from_f16(u32v_to_u16(head.at[0])) * six_bits(&head, 4, part);
  w->biases[0] = -f32v_from_f16(u32v_to_u16(head.at[0] >> 16)) * six_bits(&head, 8, part);
}

WF_INLINE void decode_q6_k(chunk *w, const lane_rows *rows, int64_t block, unsigned part) {
  add_fields(w, rows, block + part / 4 * 64 + part % 2 * 32, part % 4 / 2 * 4, 4, 0);
  add_fields(w, rows, block + 128 + part / 4 * 32, part % 4 * 2, 2, 4);
  u32v four = words_at(rows, block + 192).at[part / 2];
  WF_UNROLL for (unsigned i = 0; i < 2; i++) {
    i32v scale = (i32v)(four << (24 - 8 * (part % 2 * 2 + i))) >> 24;
    set_scale(w, (int)i, half_at(rows, block + 208) * f32v_from_i32v(scale), 32);
  }
}

WF_INLINE void decode_iq4_xs(chunk *w, const lane_rows *rows, int64_t block, unsigned part) {
  set_nibbles(w, rows, block + 8 + 16 * part, false);
  words head = words_at(rows, block);
  u32v scale = (head.at[1] >> 4 * part & 15) | (head.at[0] >> (16 + 2 * part) & 3) << 4;
  finish_iq4(w, f32v_from_f16(u32v_to_u16(head.at[0])) * floats(scale - 32));
}

// Chunk `part` of block `block`. The chunks of a row are decoded into `w` in order.
WF_INLINE void decode(int mode, int bits, chunk *w, const lane_rows *rows, int64_t block,
                      unsigned part) {
  WF_UNROLL for (int i = 0; i < STEPS; i++) w->codes[i] = (u32v){0};
  switch (mode) {
  case WF_QUANT_AFFINE: decode_affine(bits, w, rows, block); break;
  case WF_QUANT_Q2_K: decode_q2_k(w, rows, 84 * block, part); break;
  case WF_QUANT_Q3_K: decode_q3_k(w, rows, 110 * block, part); break;
  case WF_QUANT_Q4_K: decode_q4_k(4, w, rows, 144 * block, part); break;
  case WF_QUANT_Q5_K: decode_q4_k(5, w, rows, 176 * block, part); break;
  case WF_QUANT_Q6_K: decode_q6_k(w, rows, 210 * block, part); break;
  case WF_QUANT_IQ4_XS: decode_iq4_xs(w, rows, 136 * block, part); break;
  default: decode_small_block(mode, w, rows, block);
  }
}
