// The scalar ops on integer vectors. Anything that may overflow is done unsigned, where it wraps.
#include "backend/cpu/pipeline/stage.h"

// The ops without vector instructions. Operands are extended to 64 bits.

static uint64_t floored_quotient(uint64_t a, uint64_t b, bool is_signed) {
  if (b == 0) return 0;
  if (!is_signed) return a / b;
  int64_t x = (int64_t)a, y = (int64_t)b;
  return y == -1 ? -a : (uint64_t)(x / y - (x % y != 0 && (x < 0) != (y < 0)));
}

static uint64_t floored_remainder(uint64_t a, uint64_t b, bool is_signed) {
  return b == 0 ? 0 : a - floored_quotient(a, b, is_signed) * b;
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

// These serve all four classes, in terms of the operands `a` and `b`.
#define SAME(x) ((__typeof__(a))(x))
#define UNSIGNED(x) _Generic(a, i32v : (u32v)(x), i64v : (u64v)(x), default : SAME(x))
#define IS_SIGNED _Generic(a, i32v : true, i64v : true, default : false)
#define BITS (8 * (int)sizeof a[0])
#define SELECT(mask, x, y) ((SAME(mask) & SAME(x)) | (~SAME(mask) & SAME(y)))
#define NEGATIVE (a < SAME((u32v){0}))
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
  X(floor_divide, LOOP,   EACH(floored_quotient))                                    \
  X(remainder,    LOOP,   EACH(floored_remainder))                                   \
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
