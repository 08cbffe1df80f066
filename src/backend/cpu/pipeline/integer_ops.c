// The scalar ops on integer vectors. Anything that may overflow is done unsigned, where it wraps.
#include "backend/cpu/maths64.h"
#include "backend/cpu/pipeline/stage.h"

// The ops without vector instructions. Operands are extended to 64 bits.

static uint64_t floored_quotient(uint64_t a, uint64_t b, bool is_signed) {
  if (b == 0) return 0;
  if (!is_signed) return a / b;
  int64_t x = (int64_t)a, y = (int64_t)b;
  return y == -1 ? -a : (uint64_t)(x / y - (x % y != 0 && (x < 0) != (y < 0)));
}

static uint64_t power(uint64_t base, uint64_t exponent, bool is_signed) {
  if (is_signed && (int64_t)exponent < 0) {
    return base != 1 && base != UINT64_MAX ? 0 : exponent & 1 ? base : 1;
  }
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// A quotient of integers below 2^51 is never rounded up to a whole number in double precision.
// Adding WF_ROUNDER_64 leaves such an integer in the low bits, which converts it both ways.
WF_INLINE u64v small_quotient(u64v a, u64v b) {
  u64v rounder = (u64v)f64v_splat(WF_ROUNDER_64);
  f64v ratio = ((f64v)(a + rounder) - WF_ROUNDER_64) / ((f64v)(b + rounder) - WF_ROUNDER_64);
  return ((u64v)(f64v_floor(ratio) + WF_ROUNDER_64) - rounder) & (u64v)(b != 0);
}

WF_INLINE u32v quotient_32(u32v a, u32v b, bool is_signed) {
  typedef int64_t i64wide __attribute__((vector_size(2 * WF_SIMD_BYTES)));
  union {
    i64wide whole;
    u64v halves[2];
  } x, y;
  x.whole =
      is_signed ? __builtin_convertvector((i32v)a, i64wide) : __builtin_convertvector(a, i64wide);
  y.whole =
      is_signed ? __builtin_convertvector((i32v)b, i64wide) : __builtin_convertvector(b, i64wide);
  return u32v_shuffle((u32v)small_quotient(x.halves[0], y.halves[0]),
                      (u32v)small_quotient(x.halves[1], y.halves[1]), i32v_iota() * 2);
}

WF_INLINE u64v quotient_64(u64v a, u64v b, bool is_signed) {
  uint64_t bias = is_signed ? UINT64_C(1) << 49 : 0;
  if (!mask_any((i32v)(((a + bias) | (b + bias)) >> 50 != 0))) return small_quotient(a, b);
  for (int lane = 0; lane < WF_LANES_64; lane++)
    a[lane] = floored_quotient(a[lane], b[lane], is_signed);
  return a;
}

// These serve all four classes, in terms of the operands `a` and `b`.
#define SAME(x) ((__typeof__(a))(x))
#define UNSIGNED(x) _Generic(a, i32v : (u32v)(x), i64v : (u64v)(x), default : SAME(x))
#define IS_SIGNED _Generic(a, i32v : true, i64v : true, default : false)
#define BITS (8 * (int)sizeof a[0])
#define SELECT(mask, x, y) ((SAME(mask) & SAME(x)) | (~SAME(mask) & SAME(y)))
#define NEGATIVE (a < SAME((u32v){0}))
#define QUOTIENT                                                 \
  UNSIGNED(BITS == 32 ? quotient_32((u32v)a, (u32v)b, IS_SIGNED) \
                      : (u32v)quotient_64((u64v)a, (u64v)b, IS_SIGNED))
#define EACH(function)                                                     \
  ({                                                                       \
    for (size_t lane = 0; lane < sizeof a / sizeof a[0]; lane++) {         \
      a[lane] = function((uint64_t)a[lane], (uint64_t)b[lane], IS_SIGNED); \
    }                                                                      \
    a;                                                                     \
  })

// One row for each op: its name, the kind of stage for 32-bit lanes (stage.h), and its value.
// clang-format off
#define OPS(X)                                                                       \
  X(neg,          LOOP,   -UNSIGNED(a))                                              \
  X(abs,          LOOP,   SELECT(NEGATIVE, -UNSIGNED(a), a))                         \
  X(sign,         LOOP,   NEGATIVE - (a > 0))                                        \
  X(relu,         LOOP,   a & ~SAME(NEGATIVE))                                       \
  X(add,          BINARY, UNSIGNED(a) + UNSIGNED(b))                                 \
  X(sub,          BINARY, UNSIGNED(a) - UNSIGNED(b))                                 \
  X(mul,          LOOP,   UNSIGNED(a) * UNSIGNED(b))                                 \
  X(floor_divide, LOOP,   QUOTIENT)                                                  \
  X(remainder,    LOOP,   UNSIGNED(b != 0) & (UNSIGNED(a) - QUOTIENT * UNSIGNED(b))) \
  X(power,        LOOP,   EACH(power))                                               \
  X(maximum,      LOOP,   SELECT(a > b, a, b))                                       \
  X(minimum,      LOOP,   SELECT(a < b, a, b))                                       \
  X(equal,        BINARY, (a == b) & 1)                                              \
  X(not_equal,    BINARY, (a != b) & 1)                                              \
  X(less,         BINARY, (a < b) & 1)                                               \
  X(less_equal,   BINARY, (a <= b) & 1)                                              \
  X(bitwise_and,  BINARY, a & b)                                                     \
  X(bitwise_or,   BINARY, a | b)                                                     \
  X(bitwise_xor,  BINARY, a ^ b)                                                     \
  X(left_shift,   LOOP,                                                              \
    SAME(UNSIGNED(b) < BITS) & SAME(UNSIGNED(a) << (UNSIGNED(b) & (BITS - 1))))      \
  X(right_shift,  LOOP,   SELECT(UNSIGNED(b) < BITS, a >> (b & (BITS - 1)), NEGATIVE))
// clang-format on

#define DEFINE(name, kind, value)                                       \
  WF_##kind(name##_i32, i32v, value) WF_##kind(name##_u32, u32v, value) \
      WF_LOOP(name##_i64, i64v, value) WF_LOOP(name##_u64, u64v, value)
#define ENTRY(name, ...)                                \
  [WF_OP_NAMED_##name] = {[WF_CLASS_I32] = &name##_i32, \
                          [WF_CLASS_U32] = &name##_u32, \
                          [WF_CLASS_I64] = &name##_i64, \
                          [WF_CLASS_U64] = &name##_u64},

OPS(DEFINE)

const wf_lane_op *const wf_integer_ops[WF_OP_COUNT][WF_CLASS_COUNT] = {OPS(ENTRY)};
