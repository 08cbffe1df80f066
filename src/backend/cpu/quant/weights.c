// The loops over quantised rows, each compiled for every format.
#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/quant/formats.h"

enum { CHUNK_VECTORS = CHUNK / WF_LANES, CHAINS = 2 };

typedef struct work {
  wf_quant_tile tile;
  const float *a;
  int64_t a_stride, a_rows;
  float *target;
  int64_t target_stride;
} work;

typedef struct widened {
  float scales[MOST_SCALES], biases[MOST_SCALES];
} widened;

WF_INLINE void widen_floats(wf_dtype dtype, widened *wide, const wf_quant_rows *weights,
                            int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i += WF_LANES) {
    f32v_store(wide->scales + i, load_some_as_real(dtype, weights->parts[1], first + i, count - i));
    f32v_store(wide->biases + i, load_some_as_real(dtype, weights->parts[2], first + i, count - i));
  }
}

static __attribute__((noinline)) void widen_affine(widened *wide, const wf_quant_rows *weights,
                                                   int64_t first, int64_t count) {
  FOR_STORED_DTYPE(weights->scale_dtype, widen_floats, wide, weights, first, count);
}

WF_INLINE stretch open_row(int mode, const wf_quant_tile *tile, int64_t index, widened *wide) {
  const wf_quant_rows *weights = tile->weights;
  int64_t groups_before = (tile->row + index) * weights->groups_per_row;
  int64_t last = tile->start + tile->length - 1;
  stretch row = {.data = (const uint8_t *)weights->parts[0] + groups_before * weights->group_bytes,
                 .scales = wide->scales,
                 .biases = wide->biases};
  if (mode == WF_QUANT_AFFINE) {
    row.group_shift = __builtin_ctz((unsigned)weights->format.group_size);
    row.first_group = tile->start >> row.group_shift;
    widen_affine(wide, weights, groups_before + row.first_group,
                 (last >> row.group_shift) + 1 - row.first_group);
  } else if (has_packed_scales(mode)) {
    const int groups = 256 >> packed_group_shift(mode);
    row.first_group = (tile->start >> 8) * groups;
    for (int64_t block = tile->start >> 8, i = 0; block <= last >> 8; block++, i += groups) {
      unpack_scales(mode, row.data + block * weights->group_bytes, wide->scales + i,
                    wide->biases + i);
    }
  } else if (mode == WF_QUANT_NVFP4) {
    row.first_group = tile->start / 16;
    const uint8_t *bytes = (const uint8_t *)weights->parts[1] + groups_before + row.first_group;
    for (int64_t i = 0, count = tile->length / 16; i < count; i += WF_LANES) {
      u8v some =
          i + WF_LANES <= count ? u8v_load(bytes + i) : u8v_load_partial(bytes + i, count - i);
      f32v_store(wide->scales + i, from_e4m3(u32v_from_u8(some)));
    }
  } else if (mode < WF_QUANT_Q4_0) {
    row.byte_scales = (const uint8_t *)weights->parts[1] + groups_before;
  }
  return row;
}

typedef struct sums {
  f32v of[WF_DOT_ROWS][CHAINS];
} sums;

// Stores the first `vectors` of a chunk if `dots` is 0, and else multiplies that many rows by them.
WF_INLINE void use_chunk(int mode, int bits, int dots, const stretch *row, int64_t chunk,
                         int vectors, float *target, const float *const *a, int64_t k, sums *sum) {
  f32v values[CHUNK_VECTORS];
  WF_UNROLL for (int v = 0; v < vectors; v++) {
    values[v] = decode(mode, bits, row, chunk, v * WF_LANES);
  }
  WF_UNROLL for (int v = 0; v < vectors; v++) {
    if (dots == 0) f32v_store(target + k + v * WF_LANES, values[v]);
    WF_UNROLL for (int i = 0; i < dots; i++) {
      f32v *chain = &sum->of[i][v % CHAINS];
      *chain = f32v_fma(values[v], f32v_load(a[i] + k + v * WF_LANES), *chain);
    }
  }
}

WF_INLINE void use_rows(int mode, int bits, int dots, const work *job) {
  const float *a[WF_DOT_ROWS];
  WF_UNROLL for (int i = 0; i < dots; i++) {
    a[i] = job->a + wf_min64(i, job->a_rows - 1) * job->a_stride;
  }
  const int64_t length = job->tile.length;
  widened wide;
  for (int64_t j = 0; j < job->tile.rows; j++) {
    const stretch row = open_row(mode, &job->tile, j, &wide);
    float *target = job->target + (dots ? j : j * job->target_stride);
    sums sum = {0};
    int64_t k = 0, chunk = job->tile.start / CHUNK;
    // With a whole block unrolled, the places of its fields are constants. One row of x leaves the
    // decoding nothing to hide behind, so there that is worth the code.
    const bool by_blocks = has_packed_scales(mode) && dots == 1 && WF_LANES > 4;
    for (; by_blocks && chunk % 8 == 0 && k + 8 * CHUNK <= length; k += 8 * CHUNK, chunk += 8) {
      WF_UNROLL for (int part = 0; part < 8; part++) {
        use_chunk(mode, bits, dots, &row, (chunk & -8) + part, CHUNK_VECTORS, target, a,
                  k + part * CHUNK, &sum);
      }
    }
    for (; k + CHUNK <= length; k += CHUNK, chunk++) {
      use_chunk(mode, bits, dots, &row, chunk, CHUNK_VECTORS, target, a, k, &sum);
    }
    if (mode == WF_QUANT_NVFP4 && k < length) {
      use_chunk(mode, bits, dots, &row, chunk, CHUNK_VECTORS / 2, target, a, k, &sum);
    }
    WF_UNROLL for (int i = 0; i < dots; i++) {
      if (i < job->a_rows) target[i * job->target_stride] += f32v_sum(sum.of[i][0] + sum.of[i][1]);
    }
  }
}

WF_INLINE void use_affine_rows(int dots, const work *job) {
  switch (job->tile.weights->format.bits) {
  case 2: use_rows(WF_QUANT_AFFINE, 2, dots, job); break;
  case 3: use_rows(WF_QUANT_AFFINE, 3, dots, job); break;
  case 4: use_rows(WF_QUANT_AFFINE, 4, dots, job); break;
  case 5: use_rows(WF_QUANT_AFFINE, 5, dots, job); break;
  case 6: use_rows(WF_QUANT_AFFINE, 6, dots, job); break;
  default: use_rows(WF_QUANT_AFFINE, 8, dots, job);
  }
}

WF_INLINE void use_tile(int dots, const work *job) {
  switch ((wf_quant_mode)job->tile.weights->format.mode) {
  case WF_QUANT_AFFINE: use_affine_rows(dots, job); break;
  case WF_QUANT_MXFP4: use_rows(WF_QUANT_MXFP4, 4, dots, job); break;
  case WF_QUANT_MXFP8: use_rows(WF_QUANT_MXFP8, 8, dots, job); break;
  case WF_QUANT_NVFP4: use_rows(WF_QUANT_NVFP4, 4, dots, job); break;
  case WF_QUANT_Q4_0: use_rows(WF_QUANT_Q4_0, 4, dots, job); break;
  case WF_QUANT_Q4_1: use_rows(WF_QUANT_Q4_1, 4, dots, job); break;
  case WF_QUANT_Q5_0: use_rows(WF_QUANT_Q5_0, 5, dots, job); break;
  case WF_QUANT_Q5_1: use_rows(WF_QUANT_Q5_1, 5, dots, job); break;
  case WF_QUANT_Q8_0: use_rows(WF_QUANT_Q8_0, 8, dots, job); break;
  case WF_QUANT_Q2_K: use_rows(WF_QUANT_Q2_K, 2, dots, job); break;
  case WF_QUANT_Q3_K: use_rows(WF_QUANT_Q3_K, 3, dots, job); break;
  case WF_QUANT_Q4_K: use_rows(WF_QUANT_Q4_K, 4, dots, job); break;
  case WF_QUANT_Q5_K: use_rows(WF_QUANT_Q5_K, 5, dots, job); break;
  case WF_QUANT_Q6_K: use_rows(WF_QUANT_Q6_K, 6, dots, job); break;
  case WF_QUANT_IQ4_NL: use_rows(WF_QUANT_IQ4_NL, 4, dots, job); break;
  case WF_QUANT_IQ4_XS: use_rows(WF_QUANT_IQ4_XS, 4, dots, job); break;
  case WF_QUANT_GGUF_MXFP4: use_rows(WF_QUANT_GGUF_MXFP4, 4, dots, job); break;
  }
}

void wf_decode_tile(const wf_quant_tile *tile, float *target, int64_t stride) {
  use_tile(0, &(work){.tile = *tile, .target = target, .target_stride = stride});
}

static __attribute__((noinline)) void dot_one(const work *job) { use_tile(1, job); }
static __attribute__((noinline)) void dot_several(const work *job) { use_tile(WF_DOT_ROWS, job); }

void wf_dot_tile(const wf_quant_tile *tile, const float *a, int64_t a_stride, int64_t count,
                 float *c, int64_t c_stride) {
  for (int64_t i = 0; i < count; i += WF_DOT_ROWS) {
    const work job = {*tile, a + i * a_stride, a_stride, count - i, c + i * c_stride, c_stride};
    (job.a_rows == 1 ? dot_one : dot_several)(&job);
  }
}
