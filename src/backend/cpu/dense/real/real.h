// The type that the kernels of this folder compute in. The folder is compiled twice: in float32,
// which also serves float16 and bfloat16, and with WF_REAL_IS_DOUBLE in float64.
#pragma once

#include "backend/cpu/dense/work.h"
#include "backend/cpu/simd.h"

#ifdef WF_REAL_IS_DOUBLE
typedef double real;
typedef f64v realv;
typedef i64v maskv;
#define WF_REAL WF_FLOAT64
#define REAL_LANES WF_LANES_64
#define WF_REAL_NAME(name) WF_ISA_NAME(name##_f64)
#define REAL_WORD(word) f64v_##word
#else
typedef float real;
typedef f32v realv;
typedef i32v maskv;
#define WF_REAL WF_FLOAT32
#define REAL_LANES WF_LANES
#define WF_REAL_NAME(name) WF_ISA_NAME(name##_f32)
#define REAL_WORD(word) f32v_##word
#endif

#define realv_fma REAL_WORD(fma)
#define realv_splat REAL_WORD(splat)
#define realv_select REAL_WORD(select)
#define realv_sum REAL_WORD(sum)
#define realv_load REAL_WORD(load)
#define realv_load_partial REAL_WORD(load_partial)
#define realv_store REAL_WORD(store)
#define realv_store_partial REAL_WORD(store_partial)

#define REAL_BYTES ((int64_t)sizeof(real))

// Calls function(dtype, ...) with a constant dtype, so that each gets a loop of its own.
#ifdef WF_REAL_IS_DOUBLE
#define FOR_STORED_DTYPE(dtype, function, ...) ((void)(dtype), function(WF_FLOAT64, __VA_ARGS__))
#else
#define FOR_STORED_DTYPE(dtype, function, ...)                   \
  ((dtype) == WF_FLOAT32    ? function(WF_FLOAT32, __VA_ARGS__)  \
   : (dtype) == WF_BFLOAT16 ? function(WF_BFLOAT16, __VA_ARGS__) \
                            : function(WF_FLOAT16, __VA_ARGS__))
#endif

// An operand's elements are `real`, or else 16-bit floats.
WF_INLINE int64_t element_bytes(wf_dtype dtype) { return dtype == WF_REAL ? REAL_BYTES : 2; }

WF_INLINE const void *element_at(wf_dtype dtype, const void *elements, int64_t index) {
  return (const char *)elements + index * element_bytes(dtype);
}

WF_INLINE realv widen_halves(wf_dtype dtype, u16v bits) {
  return (realv)(dtype == WF_BFLOAT16 ? f32v_from_bf16(bits) : f32v_from_f16(bits));
}

WF_INLINE realv load_as_real(wf_dtype dtype, const void *elements, int64_t index) {
  const void *source = element_at(dtype, elements, index);
  return dtype == WF_REAL ? realv_load(source) : widen_halves(dtype, u16v_load(source));
}

// Reads at most `count` elements; the other lanes are zeros.
WF_INLINE realv load_some_as_real(wf_dtype dtype, const void *elements, int64_t index,
                                  int64_t count) {
  if (__builtin_expect(count >= REAL_LANES, 1)) return load_as_real(dtype, elements, index);
  const void *source = element_at(dtype, elements, index);
  return dtype == WF_REAL ? realv_load_partial(source, count)
                          : widen_halves(dtype, u16v_load_partial(source, count));
}

WF_INLINE void store_some(real *target, realv values, int64_t count) {
  if (count >= REAL_LANES) {
    realv_store(target, values);
  } else {
    realv_store_partial(target, values, count);
  }
}

WF_INLINE void add_run(real *sums, const real *more, int64_t count) {
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    realv sum = load_some_as_real(WF_REAL, sums, i, count - i);
    store_some(sums + i, sum + load_some_as_real(WF_REAL, more, i, count - i), count - i);
  }
}

// `count` rounded up to whole vectors.
WF_INLINE int64_t padded(int64_t count) { return (count + REAL_LANES - 1) & -(int64_t)REAL_LANES; }
