// The arithmetic of scans, on blocks of doubles or int64.
#include "backend/cpu/order/scan_ops.h"

#include "backend/cpu/maths64.h"

WF_INLINE i64v float_sum(i64v a, i64v b) { return (i64v)((f64v)a + (f64v)b); }
WF_INLINE i64v float_prod(i64v a, i64v b) { return (i64v)((f64v)a * (f64v)b); }
WF_INLINE i64v float_max(i64v a, i64v b) {
  return i64v_select(((f64v)a > (f64v)b) | ((f64v)a != (f64v)a), a, b);
}
WF_INLINE i64v float_min(i64v a, i64v b) {
  return i64v_select(((f64v)a < (f64v)b) | ((f64v)a != (f64v)a), a, b);
}
WF_INLINE i64v integer_sum(i64v a, i64v b) { return (i64v)((u64v)a + (u64v)b); }
WF_INLINE i64v integer_prod(i64v a, i64v b) { return (i64v)((u64v)a * (u64v)b); }
WF_INLINE i64v integer_max(i64v a, i64v b) { return i64v_select(a > b, a, b); }
WF_INLINE i64v integer_min(i64v a, i64v b) { return i64v_select(a < b, a, b); }

// -|a - b|, which is 0 for equal infinities too.
WF_INLINE f64v gap_between(i64v a, i64v b) {
  return (f64v)(((i64v)((f64v)a - (f64v)b) | INT64_MIN) & ((f64v)a != (f64v)b));
}

// Only the small correction is taken in float32, so its errors do not build up.
static i64v float32_logaddexp(i64v a, i64v b) {
  f32v correction = f32v_log1p(f32v_exp(f32v_narrow(gap_between(a, b), f64v_splat(0))));
  return (i64v)((f64v)float_max(a, b) + f32v_widen(correction).low);
}

static i64v float64_logaddexp(i64v a, i64v b) { return (i64v)f64v_logaddexp((f64v)a, (f64v)b); }

typedef i64v combiner(i64v a, i64v b);

WF_INLINE i64v accumulate_lanes(combiner *op, i64v v) {
  WF_UNROLL for (int round = 0; round < __builtin_ctz(WF_LANES_64); round++) {
    i32v source = i32v_iota() - (2 << round);
    i64v earlier = (i64v)u32v_permute((u32v)v, source & (WF_LANES - 1));
    v = i64v_select((i64v)(source >= 0), op(earlier, v), v);
  }
  return v;
}

WF_INLINE i64v last_lane(i64v v) {
  return (i64v)u32v_permute((u32v)v, (i32v_iota() & 1) + (WF_LANES - 2));
}

#define DEFINE_SCAN(op)                                                                       \
  static void accumulate_##op(i64v *block, int64_t count) {                                   \
    i64v total = block[0] = accumulate_lanes(op, block[0]);                                   \
    for (int64_t i = 1; i < count; i++) {                                                     \
      total = block[i] = op(last_lane(total), accumulate_lanes(op, block[i]));                \
    }                                                                                         \
  }                                                                                           \
  static void combine_##op(i64v *target, const i64v *before, int64_t step, const i64v *after, \
                           int64_t count) {                                                   \
    for (int64_t i = 0; i < count; i++) target[i] = op(before[i * step], after[i]);           \
  }

DEFINE_SCAN(float_sum)
DEFINE_SCAN(float_prod)
DEFINE_SCAN(float_max)
DEFINE_SCAN(float_min)
DEFINE_SCAN(float32_logaddexp)
DEFINE_SCAN(float64_logaddexp)
DEFINE_SCAN(integer_sum)
DEFINE_SCAN(integer_prod)
DEFINE_SCAN(integer_max)
DEFINE_SCAN(integer_min)

#define OPS(op) ((wf_scan_ops){accumulate_##op, combine_##op})

wf_scan_ops wf_scan_ops_for(wf_scan_op op, wf_dtype dtype) {
  bool is_float = wf_dtype_is_float(dtype);
  switch (op) {
  case WF_SCAN_SUM: return is_float ? OPS(float_sum) : OPS(integer_sum);
  case WF_SCAN_PROD: return is_float ? OPS(float_prod) : OPS(integer_prod);
  case WF_SCAN_MAX: return is_float ? OPS(float_max) : OPS(integer_max);
  case WF_SCAN_MIN: return is_float ? OPS(float_min) : OPS(integer_min);
  default: return dtype == WF_FLOAT32 ? OPS(float32_logaddexp) : OPS(float64_logaddexp);
  }
}
