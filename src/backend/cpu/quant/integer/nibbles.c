// One row times affine 4-bit weights, to the result's precision but with products of bytes.
//
// Each group of the row becomes integers of 23 bits, which are cut into three signed bytes; for a
// bfloat16 result, 15 bits and two bytes. A lane takes a word of eight codes, and the row is put in
// that order once, so no code crosses lanes.
#include <math.h>

#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/lanes.h"
#include "backend/cpu/quant/rounded.h"
#include "backend/cpu/simd/bytes.h"

#ifdef WF_HAS_BYTE_DOTS
#define dot_nibbles WF_ISA_NAME(wf_dot_nibbles_by_dots)
#else
#define dot_nibbles WF_ISA_NAME(wf_dot_nibbles_by_pairs)
#endif

enum { CODES = 8, SPAN = CODES * WF_LANES, DIGITS = 3, MOST_GROUPS = WF_LONGEST_STRETCH / 32 };
enum { ROWS = 4 };  // of weights at once, since each product waits for the one before it

// An element is its integer times its group's power of two, over this.
WF_INLINE float one_with(int digit_count) { return digit_count == DIGITS ? 0x1p21F : 0x1p13F; }

enum { EXPONENT = 0x7f800000 };  // a float's bits, which are all set unless it is finite

typedef struct fixed_row {
  u32v digits[WF_LONGEST_STRETCH / SPAN][DIGITS][2];  // of a word's even and of its odd elements
  float powers[MOST_GROUPS], sums[MOST_GROUPS];       // a sum is of integers, times the power
} fixed_row;

// Writes a group's integers, with a digit in each byte. False if its values are not all finite, or
// too small to be scaled.
static bool fix_group(uint32_t *integers, float *power, float *sum, const float *a, int size,
                      float one) {
  i32v peak = {0};
  for (int k = 0; k < size; k += WF_LANES) {
    i32v magnitude = (i32v)f32v_abs(f32v_load(a + k));
    peak = i32v_select(magnitude > peak, magnitude, peak);
  }
  WF_UNROLL for (int distance = WF_LANES / 2; distance > 0; distance /= 2) {
    i32v other = (i32v)u32v_swap((u32v)peak, distance);
    peak = i32v_select(other > peak, other, peak);
  }
  *power = peak[0] ? ((f32v)(peak & EXPONENT))[0] : 1;
  if (*power < 0x1p-100F || isinf(*power)) return false;
  const f32v rounder = f32v_splat(0x1.8p23F);  // leaves the nearest integer in a sum's low bits
  f32v gain = f32v_splat(one / *power), total = {0};
  for (int k = 0; k < size; k += WF_LANES) {
    f32v shifted = f32v_load(a + k) * gain + rounder;
    total += shifted - rounder;
    u32v_store(integers + k, ((u32v)shifted - (u32v)rounder + 0x808080) ^ 0x808080);
  }
  *sum = f32v_sum(total) * *power;
  return true;
}

// Puts the even elements before the odd ones.
WF_INLINE void unzip(u32v vectors[CODES]) {
  u32v halves[CODES];
  WF_UNROLL for (int i = 0; i < CODES; i++) {
    const u32v *pair = vectors + i % (CODES / 2) * 2;
    halves[i] = u32v_shuffle(pair[0], pair[1], i32v_iota() * 2 + i / (CODES / 2));
  }
  memcpy(vectors, halves, sizeof halves);
}

static void deal_span(u32v digits[DIGITS][2], const uint32_t *integers) {
  u32v dealt[CODES];  // vector i will have element i of each word
  memcpy(dealt, integers, sizeof dealt);
  WF_UNROLL for (int stride = CODES; stride > 1; stride /= 2) unzip(dealt);
  WF_UNROLL for (int digit = 0; digit < DIGITS; digit++) {
    digits[digit][0] = digits[digit][1] = (u32v){0};
    WF_UNROLL for (int i = 0; i < CODES; i++) {
      digits[digit][i % 2] |= (dealt[i] >> 8 * digit & 255) << i / 2 * 8;
    }
  }
}

static bool fix_row(fixed_row *row, const float *a, int64_t length, int group_size, float one) {
  uint32_t integers[WF_LONGEST_STRETCH];
  memset(integers + (length - 1) / SPAN * SPAN, 0, SPAN * sizeof *integers);
  memset(row->powers, 0, sizeof row->powers);
  memset(row->sums, 0, sizeof row->sums);
  for (int64_t k = 0, i = 0; k < length; k += group_size, i++) {
    if (!fix_group(integers + k, &row->powers[i], &row->sums[i], a + k, group_size, one))
      return false;
  }
  for (int64_t k = 0; k < length; k += SPAN) deal_span(row->digits[k / SPAN], integers + k);
  return true;
}

// ROWS rows of weights, on their way through WF_LANES groups.
typedef struct strip {
  const uint8_t *codes[ROWS];
  f32v scales[ROWS], totals[ROWS];
} strip;

// Adds the products of `count` words from each row. `groups` has each word's place in the scales.
WF_INLINE void add_span(strip *rows, int64_t byte, int64_t count, int64_t ahead, i32v groups,
                        const u32v digits[DIGITS][2], int digit_count) {
  u32v codes[ROWS][2], dots[ROWS] = {0};
  WF_UNROLL for (int i = 0; i < ROWS; i++) {
    const uint8_t *at = rows->codes[i] + byte;
    __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)ahead));
    u32v words = count == WF_LANES ? u32v_load(at) : u32v_load_partial(at, count);
    codes[i][0] = words & 0x0f0f0f0f;
    codes[i][1] = words >> 4 & 0x0f0f0f0f;
  }
  WF_UNROLL for (int digit = digit_count - 1; digit >= 0; digit--) {
    WF_UNROLL for (int i = 0; i < ROWS; i++) {
      tally sums = add_byte_products((tally){0}, codes[i][0], digits[digit][0], 4);
      sums = add_byte_products(sums, codes[i][1], digits[digit][1], 4);
      dots[i] = (dots[i] << 8) + (u32v)tally_total(sums);
    }
  }
  WF_UNROLL for (int i = 0; i < ROWS; i++) {
    f32v scale = (f32v)u32v_permute((u32v)rows->scales[i], groups);
    rows->totals[i] = f32v_fma(f32v_from_i32v((i32v)dots[i]), scale, rows->totals[i]);
  }
}

// Scales or biases. It also asks for those that lie `ahead` places on, maybe past the array.
WF_INLINE f32v load_part(wf_dtype dtype, const void *part, int64_t first, int64_t count,
                         int64_t ahead) {
  uintptr_t size = dtype == WF_FLOAT32 ? 4 : 2;
  __builtin_prefetch((const void *)((uintptr_t)part + (uintptr_t)(first + ahead) * size));
  return load_some_as_real(dtype, part, first, count);
}

// The sum of each vector, in a lane of its own.
WF_INLINE f32v sum_each(const f32v totals[ROWS]) {
  u32v turned[ROWS];
  WF_UNROLL for (int i = 0; i < ROWS; i++) turned[i] = (u32v)totals[i];
  transpose_quads(turned);
  f32v sums = ((f32v)turned[0] + (f32v)turned[1]) + ((f32v)turned[2] + (f32v)turned[3]);
  WF_UNROLL for (int distance = ROWS; distance < WF_LANES; distance *= 2) {
    sums += (f32v)u32v_swap((u32v)sums, distance);
  }
  return sums;
}

// The results for the tile's rows from `row` on. Past its end, they repeat the last.
WF_INLINE f32v dot_strip(wf_dtype dtype, const wf_quant_tile *tile, int64_t row, const fixed_row *a,
                         int digit_count) {
  const wf_quant_rows *weights = tile->weights;
  const int shift = __builtin_ctz((unsigned)weights->format.group_size);
  const int64_t count = tile->length >> shift, ahead = 2 * ROWS * weights->groups_per_row;
  int64_t firsts[ROWS];
  strip rows;
  WF_UNROLL for (int i = 0; i < ROWS; i++) {
    firsts[i] = (tile->row + wf_min64(row + i, tile->rows - 1)) * weights->groups_per_row +
                (tile->start >> shift);
    rows.codes[i] = (const uint8_t *)weights->parts[0] + (firsts[i] << (shift - 1));
    rows.totals[i] = (f32v){0};
  }
  for (int64_t group = 0; group < count; group += WF_LANES) {
    WF_UNROLL for (int i = 0; i < ROWS; i++) {
      f32v scales = load_part(dtype, weights->parts[1], firsts[i] + group, count - group, ahead);
      f32v biases = load_part(dtype, weights->parts[2], firsts[i] + group, count - group, ahead);
      rows.scales[i] = scales * f32v_load(a->powers + group);
      rows.totals[i] = f32v_fma(biases, f32v_load(a->sums + group), rows.totals[i]);
    }
    uint64_t k = (uint64_t)group << shift, end = (uint64_t)wf_min64(group + WF_LANES, count)
                                                 << shift;
    i32v places = i32v_iota() * CODES;
    for (; k + SPAN <= end; k += SPAN, places += SPAN) {
      add_span(&rows, k / 2, WF_LANES, ahead << (shift - 1), places >> shift, a->digits[k / SPAN],
               digit_count);
    }
    if (k == end) continue;
    add_span(&rows, k / 2, (end - k) / CODES, ahead << (shift - 1), places >> shift,
             a->digits[k / SPAN], digit_count);
  }
  return sum_each(rows.totals) * (1 / one_with(digit_count));
}

WF_INLINE void dot_rows(wf_dtype dtype, const wf_quant_tile *tile, const fixed_row *a,
                        int digit_count, float *c, int64_t *done) {
  for (int64_t row = 0; row < tile->rows; row += ROWS) {
    f32v results = dot_strip(dtype, tile, row, a, digit_count);
    if (mask_any(((i32v)results & EXPONENT) == EXPONENT)) return;
    *done = wf_min64(row + ROWS, tile->rows);
    for (int64_t i = row; i < *done; i++) c[i] += results[i - row];
  }
}

int64_t dot_nibbles(const wf_quant_tile *tile, const float *a, wf_dtype result_dtype, float *c) {
  const wf_quant_rows *weights = tile->weights;
  bool is_coarse = result_dtype == WF_BFLOAT16 && weights->scale_dtype == WF_BFLOAT16;
  fixed_row row;
  int64_t done = 0;
  if (!fix_row(&row, a, tile->length, weights->format.group_size, one_with(DIGITS - is_coarse)))
    return 0;
  if (is_coarse) {
    dot_rows(WF_BFLOAT16, tile, &row, DIGITS - 1, c, &done);
  } else {
    FOR_STORED_DTYPE(weights->scale_dtype, dot_rows, tile, &row, DIGITS, c, &done);
  }
  return done;
}
