// The loops that multiply rounded activations by quantised weights, which they read where they lie.
//
// A chunk of weights is decoded into registers, and every row of activations then passes by it. So
// one row and many rows take the same path, and nothing is packed or kept.
#include "backend/cpu/prefetch.h"
#include "backend/cpu/quant/integer/codes.h"

#ifdef WF_HAS_BYTE_DOTS
#define multiply_rounded WF_ISA_NAME(wf_multiply_by_dots)
enum { ROWS_AT_ONCE = WF_REGISTERS / 8 };  // each product waits for the one before it in its row
#else
#define multiply_rounded WF_ISA_NAME(wf_multiply_by_pairs)
enum { ROWS_AT_ONCE = 1 };
#endif

enum { CHUNKS_AT_ONCE = WF_REGISTERS / 16 };

// How far past the rows that come next their data is asked for. With none, the last of those rows
// would be asked for just as it is needed.
enum { LEAD_BYTES = 4096 };

// What multiply_chunks is compiled for.
typedef struct tile {
  int bits, groups;  // of the codes, and in a chunk
  int rows, chunks;
} tile;

// Adds to `dots` the products of `count` words of codes, which is at most a tally's capacity.
WF_INLINE void add_steps(tile shape, i32v dots[][CHUNKS_AT_ONCE], const chunk *w,
                         const wf_rounded *a, int first, int count) {
  tally tallies[ROWS_AT_ONCE][CHUNKS_AT_ONCE] = {0};
  WF_UNROLL for (int step = first; step < first + count; step++) {
    WF_UNROLL for (int i = 0; i < shape.rows; i++) {
      u32v factors = u32v_repeat(a[i].codes + 4 * step, 4);
      WF_UNROLL for (int j = 0; j < shape.chunks; j++) {
        tallies[i][j] = add_byte_products(tallies[i][j], w[j].codes[step], factors, shape.bits);
      }
    }
  }
  WF_UNROLL for (int i = 0; i < shape.rows; i++) {
    WF_UNROLL for (int j = 0; j < shape.chunks; j++) dots[i][j] += tally_total(tallies[i][j]);
  }
}

// sums[i][j] += a[i] . w[j]
WF_INLINE void multiply_chunks(tile shape, f32v sums[][CHUNKS_AT_ONCE], const chunk *w,
                               const wf_rounded *a) {
  // A lone row has no other work to do while it waits for a long chain of sums.
  const int steps = STEPS / shape.groups, longest = shape.rows * shape.chunks == 1 ? 4 : steps;
  const int run = (int)wf_min64(longest, tally_capacity(shape.bits));
  f32v totals[ROWS_AT_ONCE][CHUNKS_AT_ONCE];
  WF_UNROLL for (int group = 0; group < shape.groups; group++) {
    i32v dots[ROWS_AT_ONCE][CHUNKS_AT_ONCE] = {0};
    WF_UNROLL for (int step = 0; step < steps; step += run) {
      add_steps(shape, dots, w, a, group * steps + step, run);
    }
    WF_UNROLL for (int i = 0; i < shape.rows; i++) {
      f32v sum = f32v_splat(shape.groups == 1 ? a[i].sum : a[i].half_sums[group]);
      WF_UNROLL for (int j = 0; j < shape.chunks; j++) {
        f32v total = group ? f32v_fma(sum, w[j].biases[1], totals[i][j]) : sum * w[j].biases[0];
        totals[i][j] = f32v_fma(f32v_from_i32v(dots[i][j]), w[j].scales[group], total);
      }
    }
  }
  WF_UNROLL for (int i = 0; i < shape.rows; i++) {
    WF_UNROLL for (int j = 0; j < shape.chunks; j++) {
      sums[i][j] = f32v_fma(totals[i][j], f32v_splat(a[i].scale), sums[i][j]);
    }
  }
}

static __attribute__((noinline)) void space_rows(lane_rows *rows, const wf_quant_rows *weights,
                                                 int64_t count) {
  for (int lane = 0; lane < WF_LANES; lane++) {
    int64_t groups = wf_min64(lane, count - 1) * weights->groups_per_row;
    rows->offsets[lane] = groups * weights->group_bytes;
    rows->scale_offsets[lane] = groups * weights->scale_size;
  }
  rows->count = count;
  rows->scale_dtype = weights->scale_dtype;
  rows->chunks_per_group_shift = __builtin_ctz((unsigned)weights->format.group_size) - 5;
}

// Moves `rows`, whose count starts as 0, to the weights for the results from `column` on.
WF_INLINE void open_rows(int mode, lane_rows *rows, const wf_rounded_work *work, int64_t column) {
  const wf_quant_rows *weights = work->weights;
  column = wf_min64(column, work->columns - 1);
  int64_t count = wf_min64(work->columns - column, WF_LANES);
  if (count != rows->count) space_rows(rows, weights, count);
  int64_t groups = (work->first + column) * weights->groups_per_row;
  int64_t scale_bytes = groups * weights->scale_size;
  rows->data = (const uint8_t *)weights->parts[0] + groups * weights->group_bytes;
  if (mode < WF_QUANT_Q4_0) rows->scales = (const uint8_t *)weights->parts[1] + scale_bytes;
  if (mode == WF_QUANT_AFFINE) rows->biases = (const uint8_t *)weights->parts[2] + scale_bytes;
}

static int64_t chunk_count(const wf_quant_rows *weights) {
  return weights->groups_per_row * weights->format.group_size / WF_ROUNDED_LENGTH;
}

// A processor cannot foresee reads that hop between short rows. So each chunk asks for its share of
// the rows that come next, in the order of their addresses, which may lie past the array.
typedef struct lookahead {
  uintptr_t next[WF_MAX_QUANT_PARTS];
  uintptr_t data_step, scale_step;
} lookahead;

// Asks at once for all that comes before the first such share.
static lookahead look_ahead(const wf_rounded_work *work, int64_t width) {
  const wf_quant_rows *weights = work->weights;
  int64_t groups = (work->first + width) * weights->groups_per_row;
  int64_t elements = width * WF_ROUNDED_LENGTH, group_size = weights->format.group_size;
  int64_t start = work->first * weights->groups_per_row * weights->group_bytes;
  int64_t end = groups * weights->group_bytes + LEAD_BYTES;
  for (int64_t at = start; at < end; at += WF_CACHE_LINE) {
    __builtin_prefetch((const void *)((uintptr_t)weights->parts[0] + (uintptr_t)at));
  }
  return (lookahead){{(uintptr_t)weights->parts[0] + (uintptr_t)end,
                      (uintptr_t)weights->parts[1] + (uintptr_t)(groups * weights->scale_size),
                      (uintptr_t)weights->parts[2] + (uintptr_t)(groups * weights->scale_size)},
                     (uintptr_t)(elements * weights->group_bytes / group_size),
                     (uintptr_t)(elements * weights->scale_size / group_size)};
}

WF_INLINE void fetch_ahead(int mode, int bits, int width, lookahead *ahead) {
  WF_UNROLL for (int at = 0; at < width * 4 * (bits + 1); at += WF_CACHE_LINE) {
    __builtin_prefetch((const void *)(ahead->next[0] + (uintptr_t)at));
  }
  ahead->next[0] += ahead->data_step;
  WF_UNROLL for (int i = 1; i < wf_quant_part_count((wf_quant_format){.mode = mode}); i++) {
    __builtin_prefetch((const void *)ahead->next[i]);
    ahead->next[i] += ahead->scale_step;
  }
}

// With a block unrolled, the places of its fields are constants, and its chunks share loads.
WF_INLINE void multiply_one_row(int mode, int bits, const wf_rounded_work *work) {
  const tile shape = {code_bits(mode, bits), groups_per_chunk(mode), 1, 1};
  const int64_t blocks = chunk_count(work->weights) / chunks_per_block(mode);
  lookahead ahead = look_ahead(work, WF_LANES);
  lane_rows rows = {0};
  for (int64_t column = 0; column < work->columns; column += WF_LANES) {
    open_rows(mode, &rows, work, column);
    const wf_rounded *a = work->a;
    f32v sums[1][CHUNKS_AT_ONCE] = {0};
    chunk w = {0};
    for (int64_t block = 0; block < blocks; block++) {
      // Else gcc keeps the offsets in vector registers, and each load waits for the vector units.
      __asm__("" : "+m"(rows.offsets));
      WF_UNROLL for (int part = 0; part < chunks_per_block(mode); part++) {
        fetch_ahead(mode, bits, WF_LANES, &ahead);
        decode(mode, bits, &w, &rows, block, (unsigned)part);
        multiply_chunks(shape, sums, &w, a++);
      }
    }
    f32v_store(work->c + column, sums[0][0]);
  }
}

WF_INLINE void pass_rows(int bits, int groups, f32v sums[][CHUNKS_AT_ONCE], const chunk *decoded,
                         const wf_rounded *a, int64_t count) {
  chunk w[CHUNKS_AT_ONCE];
  WF_UNROLL for (int j = 0; j < CHUNKS_AT_ONCE; j++) {
    WF_UNROLL for (int i = 0; i < STEPS; i++) w[j].codes[i] = decoded[j].codes[i];
    WF_UNROLL for (int i = 0; i < groups; i++) {
      w[j].scales[i] = decoded[j].scales[i];
      w[j].biases[i] = decoded[j].biases[i];
    }
  }
  int64_t i = 0;
  for (; ROWS_AT_ONCE > 1 && i + ROWS_AT_ONCE <= count; i += ROWS_AT_ONCE) {
    multiply_chunks((tile){bits, groups, ROWS_AT_ONCE, CHUNKS_AT_ONCE}, sums + i, w, a + i);
  }
  for (; i < count; i++)
    multiply_chunks((tile){bits, groups, 1, CHUNKS_AT_ONCE}, sums + i, w, a + i);
}

// Formats whose codes can be summed alike share a loop.
static __attribute__((noinline)) void pass_rows_of(int bits, int groups,
                                                   f32v sums[][CHUNKS_AT_ONCE], const chunk *w,
                                                   const wf_rounded *a, int64_t count) {
  if (tally_capacity(bits) >= STEPS / groups) {
    groups == 1 ? pass_rows(4, 1, sums, w, a, count) : pass_rows(4, 2, sums, w, a, count);
  } else if (bits == 6) {
    groups == 1 ? pass_rows(6, 1, sums, w, a, count) : pass_rows(6, 2, sums, w, a, count);
  } else {
    bits == 5 ? pass_rows(5, 1, sums, w, a, count) : pass_rows(8, 1, sums, w, a, count);
  }
}

WF_INLINE void multiply_rows(int mode, int bits, const wf_rounded_work *work) {
  enum { WIDTH = CHUNKS_AT_ONCE * WF_LANES };
  const int64_t chunks = chunk_count(work->weights), count = work->count;
  lookahead ahead = look_ahead(work, WIDTH);
  f32v sums[WF_MOST_ROUNDED_ROWS][CHUNKS_AT_ONCE];
  lane_rows rows[CHUNKS_AT_ONCE] = {0};
  chunk w[CHUNKS_AT_ONCE] = {0};
  for (int64_t column = 0; column < work->columns; column += WIDTH) {
    for (int j = 0; j < CHUNKS_AT_ONCE; j++) open_rows(mode, &rows[j], work, column + j * WF_LANES);
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t k = 0; k < chunks; k++) {
      fetch_ahead(mode, bits, WIDTH, &ahead);
      for (int j = 0; j < CHUNKS_AT_ONCE; j++) {
        decode(mode, bits, &w[j], &rows[j], k / chunks_per_block(mode),
               (unsigned)k % (unsigned)chunks_per_block(mode));
      }
      pass_rows_of(code_bits(mode, bits), groups_per_chunk(mode), sums, w, work->a + k * count,
                   count);
    }
    for (int64_t i = 0; i < count; i++) {
      memcpy(work->c + i * work->c_stride + column, sums[i], sizeof *sums);
    }
  }
}

// The mode and the bits of each format.
// clang-format off
#define FORMATS(X)                                                                          \
  X(AFFINE, 2) X(AFFINE, 3) X(AFFINE, 4) X(AFFINE, 5) X(AFFINE, 6) X(AFFINE, 8) X(MXFP4, 4) \
  X(Q4_0, 4) X(Q4_1, 4) X(Q5_0, 5) X(Q5_1, 5) X(Q8_0, 8) X(Q2_K, 2) X(Q3_K, 3) X(Q4_K, 4)   \
  X(Q5_K, 5) X(Q6_K, 6) X(IQ4_NL, 4) X(IQ4_XS, 4) X(GGUF_MXFP4, 4)
// clang-format on

// A function for each, so that one format's registers are not allotted with another's.
#define DEFINE(mode, bits)                                            \
  static void multiply_##mode##_##bits(const wf_rounded_work *work) { \
    work->count == 1 ? multiply_one_row(WF_QUANT_##mode, bits, work)  \
                     : multiply_rows(WF_QUANT_##mode, bits, work);    \
  }
#define ENTRY(mode, bits) [WF_QUANT_##mode][bits] = multiply_##mode##_##bits,

FORMATS(DEFINE)

void multiply_rounded(const wf_rounded_work *work) {
  static const wf_rounded_product products[][8 + 1] = {FORMATS(ENTRY)};
  products[work->weights->format.mode][work->weights->format.bits](work);
}
