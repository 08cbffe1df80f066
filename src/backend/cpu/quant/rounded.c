// Rounding activations to 8 bits, and choosing the loops that multiply them.
#include "backend/cpu/quant/rounded.h"

#include <stdatomic.h>

#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/lanes.h"

#if defined(WF_ISA_AVX2)
#include <cpuid.h>
#elif defined(WF_ISA_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum { VECTORS = WF_ROUNDED_LENGTH / WF_LANES };

// Magnitudes are compared as integers, which puts NaN above all others.
WF_INLINE f32v larger_magnitude(f32v a, f32v b) { return f32v_select((i32v)a > (i32v)b, a, b); }

// In every lane. It is never so small that 127 over it would overflow.
WF_INLINE f32v greatest_magnitude(const f32v values[VECTORS]) {
  f32v peak = f32v_splat(0x1p-120F);
  WF_UNROLL for (int v = 0; v < VECTORS; v++) peak = larger_magnitude(f32v_abs(values[v]), peak);
  WF_UNROLL for (int distance = WF_LANES / 2; distance > 0; distance /= 2) {
    peak = larger_magnitude((f32v)u32v_swap((u32v)peak, distance), peak);
  }
  return peak;
}

WF_INLINE uint64_t trade_bits(uint64_t word, uint64_t lower, int distance) {
  uint64_t difference = (word ^ word >> distance) & lower;
  return word ^ difference ^ difference << distance;
}

WF_INLINE void put_evens_first(wf_rounded *chunk) {
  WF_UNROLL for (int at = 0; at < WF_ROUNDED_LENGTH; at += 8) {
    uint64_t eight;
    memcpy(&eight, chunk->codes + at, sizeof eight);
    eight = trade_bits(trade_bits(eight, 0x0000ff000000ff00, 8), 0x00000000ffff0000, 16);
    memcpy(chunk->codes + at, &eight, sizeof eight);
  }
}

// An infinity times its zero gain is NaN, which reaches the results through the sums.
WF_INLINE void round_chunk(wf_dtype dtype, wf_rounded *chunk, const void *row, int64_t start) {
  const float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  f32v values[VECTORS], sums[2] = {0};
  WF_UNROLL for (int v = 0; v < VECTORS; v++) {
    values[v] = load_as_real(dtype, row, start + v * WF_LANES);
  }
  float peak = greatest_magnitude(values)[0], gain = 127 / peak;
  WF_UNROLL for (int v = 0; v < VECTORS; v++) {
    f32v shifted = values[v] * gain + rounder;
    u8v_store(chunk->codes + v * WF_LANES, u32v_to_u8((u32v)shifted));
    sums[2 * v / VECTORS] += shifted - rounder;
  }
  chunk->scale = peak * (1.0F / 127);
  WF_UNROLL for (int half = 0; half < 2; half++) chunk->half_sums[half] = f32v_sum(sums[half]);
  chunk->sum = chunk->half_sums[0] + chunk->half_sums[1];
}

WF_INLINE void round_chunks(wf_dtype dtype, wf_rounded *target, int64_t stride, bool pairs,
                            const void *row, int64_t length) {
  for (int64_t start = 0; start < length; start += WF_ROUNDED_LENGTH, target += stride) {
    round_chunk(dtype, target, row, start);
    if (pairs) put_evens_first(target);
  }
}

void wf_round_row(wf_rounded *target, int64_t stride, wf_quant_format format, wf_dtype dtype,
                  const void *row, int64_t length) {
  bool pairs = wf_pairs_neighbours(format.mode, format.bits);
  FOR_STORED_DTYPE(dtype, round_chunks, target, stride, pairs, row, length);
}

#ifdef WF_ISA_BASELINE
wf_rounded_product wf_find_rounded_product(wf_quant_format format) {
  (void)format;
  return NULL;
}

int64_t wf_dot_nibbles(const wf_quant_tile *tile, const float *a, wf_dtype result_dtype, float *c) {
  (void)tile, (void)a, (void)result_dtype, (void)c;
  return 0;
}
#else
static bool ask_for_byte_dots(void) {
#if defined(WF_ISA_AVX512)
  return __builtin_cpu_supports("avx512vnni");
#elif defined(WF_ISA_AVX2)
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
#elif defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

// Under a hypervisor, asking the processor takes many microseconds.
static bool has_byte_dots(void) {
  static atomic_int answer = -1;
  if (answer < 0) answer = ask_for_byte_dots();
  return answer;
}

wf_rounded_product wf_find_rounded_product(wf_quant_format format) {
  // The first has no integer codes, and the second has rows that end inside a chunk.
  if (format.mode == WF_QUANT_MXFP8 || format.mode == WF_QUANT_NVFP4) return NULL;
  return has_byte_dots() ? WF_ISA_NAME(wf_multiply_by_dots) : WF_ISA_NAME(wf_multiply_by_pairs);
}

int64_t wf_dot_nibbles(const wf_quant_tile *tile, const float *a, wf_dtype result_dtype, float *c) {
  if (tile->weights->format.mode != WF_QUANT_AFFINE || tile->weights->format.bits != 4) return 0;
  return has_byte_dots() ? WF_ISA_NAME(wf_dot_nibbles_by_dots)(tile, a, result_dtype, c)
                         : WF_ISA_NAME(wf_dot_nibbles_by_pairs)(tile, a, result_dtype, c);
}
#endif
