// The part of simd.h's vocabulary that 16-byte instruction sets, which have no masked loads, write
// alike.
#pragma once

WF_INLINE u32v u32v_from_u16(u16v a) { return __builtin_convertvector(a, u32v); }
WF_INLINE u32v u32v_from_u8(u8v a) { return u32v_from_u16(__builtin_convertvector(a, u16v)); }
WF_INLINE u16v u32v_to_u16(u32v a) { return __builtin_convertvector(a, u16v); }
WF_INLINE u8v u32v_to_u8(u32v a) { return __builtin_convertvector(u32v_to_u16(a), u8v); }

// Copies at most 16 bytes without a call.
WF_INLINE void copy_few_bytes(char *target, const char *source, size_t bytes) {
  WF_UNROLL for (size_t piece = 16; piece > 0; piece /= 2) {
    if (bytes & piece) {
      size_t at = piece == 16 ? 0 : bytes & 15 & ~(2 * piece - 1);
      memcpy(target + at, source + at, piece);
    }
  }
}
WF_INLINE u32v load_bytes(const void *source, size_t bytes) {
  u32v result = {0};
  copy_few_bytes((char *)&result, source, bytes);
  return result;
}
WF_INLINE void store_bytes(void *target, u32v a, size_t bytes) {
  copy_few_bytes(target, (const char *)&a, bytes);
}

WF_INLINE void u32v_stream(void *target, u32v a) { memcpy(target, &a, sizeof a); }
WF_INLINE void finish_streaming(void) {}

WF_INLINE u32v u32v_permute(u32v a, i32v index) {
  return (u32v){a[index[0]], a[index[1]], a[index[2]], a[index[3]]};
}
