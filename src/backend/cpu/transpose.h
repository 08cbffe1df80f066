// Transposing a matrix of elements of any size.
#pragma once

#include "backend/cpu/kernel.h"
#include "backend/cpu/lanes.h"

#define wf_transpose_block WF_ISA_NAME(wf_transpose_block)
#define wf_interleave_words WF_ISA_NAME(wf_interleave_words)

// target[row][column] = source[column][row]. Strides are in bytes, between the contiguous lines of
// each. It is not blocked, so the matrix should fit in the cache.
void wf_transpose_block(char *target, int64_t target_stride, const char *source,
                        int64_t source_stride, int64_t rows, int64_t columns, int element_size);

// Lines of words that are to become the columns of a packed matrix.
typedef struct wf_lines {
  const int64_t *starts;  // in bytes
  int64_t count, length;  // at least 2, and at least WF_LANES
} wf_lines;

// Makes `matrices` of those, one after another, from sources that are `step` bytes apart.
void wf_interleave_words(char *target, const char *source, int64_t step, int64_t matrices,
                         const wf_lines *lines);

// Four words from every fourth line. Loading them into place spares the shuffles across a vector.
WF_INLINE u32v load_quads(const char *source, int64_t stride) {
#if defined(WF_ISA_AVX512)
  __m512 quads = _mm512_castps128_ps512(_mm_loadu_ps((const float *)source));
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps((const float *)(source + 4 * stride)), 1);
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps((const float *)(source + 8 * stride)), 2);
  return (u32v)_mm512_insertf32x4(quads, _mm_loadu_ps((const float *)(source + 12 * stride)), 3);
#elif defined(WF_ISA_AVX2)
  return (u32v)_mm256_loadu2_m128((const float *)(source + 4 * stride), (const float *)source);
#else
  (void)stride;
  return u32v_load(source);
#endif
}

// Four words from each of WF_LANES lines, as four vectors with a line in each lane.
WF_INLINE void load_four_columns(u32v columns[4], const char *source, int64_t stride) {
  WF_UNROLL for (int i = 0; i < 4; i++) columns[i] = load_quads(source + i * stride, stride);
  transpose_quads(columns);
}
