// The scalar ops on float32 and float64 vectors.

// Interleaves the eight vectors of a stage, whose chains are too long for the processor to overlap.
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off", "no-math-errno")
#endif

#include "backend/cpu/maths64.h"
#include "backend/cpu/pipeline/stage.h"

static double floored_remainder(double a, double b) {
  double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Dividing first could round up to a whole number, and then disagree with the remainder.
static double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  double rest = fmod(a, b), quotient = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  if (quotient == 0) return copysign(0, a / b);
  double whole = floor(quotient);
  return quotient - whole > 0.5 ? whole + 1 : whole;
}

// For float32 operands with a quotient below 2^24, float64 has room to make these exact.
WF_INLINE f64v small_quotient(f64v a, f64v b) { return f64v_floor(a / b); }
WF_INLINE f64v small_remainder(f64v a, f64v b) {
  return f64v_copysign(a - small_quotient(a, b) * b, b);
}

WF_INLINE f32v f32v_divide(f64v (*small)(f64v, f64v), double (*any)(double, double), f32v a,
                           f32v b) {
  i32v is_small = (f32v_abs(a) * 0x1p-24F < f32v_abs(b)) & (f32v_abs(b) < INFINITY);
  return f32v_patch_pair(f32v_pair_in_double(small, a, b), ~is_small, any, a, b);
}

static double logaddexp(double a, double b) {
  if (a == b) return a + M_LN2;
  return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

WF_INLINE f32v f32v_logaddexp(f32v a, f32v b) {
  f32v greater = f32v_larger(a, b), gain = f32v_log1p(f32v_exp(-f32v_abs(a - b)));
  f32v result = greater + gain;
  // Where the gain is most of the result, rounding a - b matters and the sum may cancel.
  i32v accurate = (f32v_abs(result) >= 4 * gain) | (greater == 0);
  return f32v_patch_pair(result, ~accurate, logaddexp, a, b);
}

WF_INLINE bool is_moderate(const u32v tile[WF_TILE_VECTORS]) {
  f32v greatest = {0};
  WF_UNROLL for (int i = 0; i < WF_TILE_VECTORS; i++) {
    greatest = f32v_larger(f32v_abs((f32v)tile[i]), greatest);
  }
  return !mask_any(greatest > WF_MODERATE);
}

// As WF_UNARY, for f32v_FUNCTION. A tile of moderate values takes the shorter moderate_FUNCTION.
#define WF_GUARDED(name, type, function)                                                     \
  WF_STAGE(name##_any, v[i] = (u32v)f32v_##function((type)v[i]))                             \
  WF_STAGE(name##_moderate, v[i] = (u32v)moderate_##function((type)v[i]))                    \
  static const wf_stage *name##_on_a(WF_STAGE_PARAMETERS) {                                  \
    const u32v v[] = {v0, v1, v2, v3, v4, v5, v6, v7};                                       \
    if (is_moderate(v)) return name##_moderate(stage, tile, v0, v1, v2, v3, v4, v5, v6, v7); \
    return name##_any(stage, tile, v0, v1, v2, v3, v4, v5, v6, v7);                          \
  }                                                                                          \
  static const wf_lane_op name = {.on_operand = {name##_on_a}};

// One row for each op: its name, the kind of stage for float32, and its value in float32 and in
// float64.
// clang-format off
#define OPS(X)                                                                                    \
  X(neg,     UNARY, -a,                         -a)                                               \
  X(abs,     UNARY, f32v_abs(a),                (i64v)a & INT64_MAX)                              \
  X(sqrt,    UNARY, f32v_sqrt(a),               f64v_sqrt(a))                                     \
  X(rsqrt,   UNARY, 1 / f32v_sqrt(a),           1 / f64v_sqrt(a))                                 \
  X(relu,    UNARY, f32v_larger((f32v){0}, a),  (i64v)a & ~(a < 0))                               \
  X(floor,   LOOP,  f32v_floor(a),              f64v_floor(a))                                    \
  X(ceil,    LOOP,  f32v_ceil(a),               f64v_ceil(a))                                     \
  X(trunc,   LOOP,  f32v_trunc(a),              f64v_trunc(a))                                    \
  X(rint,    LOOP,  f32v_rint(a),               f64v_rint(a))                                     \
  X(exp,     GUARDED, exp,                      f64v_exp(a))                                      \
  X(expm1,   LOOP,  f32v_expm1(a),              f64v_expm1(a))                                    \
  X(log,     LOOP,  f32v_log(a),                f64v_log(a))                                      \
  X(log2,    LOOP,  f32v_log2(a),               f64v_log2(a))                                     \
  X(log10,   LOOP,  f32v_log10(a),              f64v_log10(a))                                    \
  X(log1p,   LOOP,  f32v_log1p(a),              f64v_log1p(a))                                    \
  X(sin,     LOOP,  f32v_sin(a),                f64v_sin(a))                                      \
  X(cos,     LOOP,  f32v_cos(a),                f64v_cos(a))                                      \
  X(tan,     LOOP,  f32v_tan(a),                f64v_tan(a))                                      \
  X(arcsin,  LOOP,  f32v_in_double(f64v_asin, a), f64v_asin(a))                                   \
  X(arccos,  LOOP,  f32v_in_double(f64v_acos, a), f64v_acos(a))                                   \
  X(arctan,  LOOP,  f32v_in_double(f64v_atan, a), f64v_atan(a))                                   \
  X(sinh,    LOOP,  f32v_sinh(a),               f64v_sinh(a))                                     \
  X(cosh,    LOOP,  f32v_cosh(a),               f64v_cosh(a))                                     \
  X(tanh,    UNARY, f32v_tanh(a),               f64v_tanh(a))                                     \
  X(arcsinh, LOOP,  f32v_in_double(f64v_asinh, a), f64v_asinh(a))                                 \
  X(arccosh, LOOP,  f32v_in_double(f64v_acosh, a), f64v_acosh(a))                                 \
  X(arctanh, LOOP,  f32v_arctanh(a),            f64v_atanh(a))                                    \
  X(erf,     UNARY, f32v_erf(a),                f64v_erf(a))                                      \
  X(erfinv,  LOOP,  f32v_erfinv(a),             f64v_erfinv(a))                                   \
  X(sigmoid, GUARDED, sigmoid,                  f64v_sigmoid(a))                                  \
  X(sign, LOOP,                                                                                   \
    f32v_select(a != a, a, f32v_from_i32v((a < 0) - (a > 0))),                                    \
    f64v_select(a != a, a, __builtin_convertvector((a < 0) - (a > 0), f64v)))                     \
                                                                                                  \
  X(add,        BINARY, a + b,                  a + b)                                            \
  X(sub,        BINARY, a - b,                  a - b)                                            \
  X(mul,        BINARY, a * b,                  a * b)                                            \
  X(div,        BINARY, a / b,                  a / b)                                            \
  X(equal,      BINARY, (a == b) & 1,           (a == b) & 1)                                     \
  X(not_equal,  BINARY, (a != b) & 1,           (a != b) & 1)                                     \
  X(less,       BINARY, (a < b) & 1,            (a < b) & 1)                                      \
  X(less_equal, BINARY, (a <= b) & 1,           (a <= b) & 1)                                     \
  X(power,      LOOP,   f32v_pow(a, b),         f64v_pow(a, b))                                   \
  X(logaddexp,  LOOP,   f32v_logaddexp(a, b),   f64v_logaddexp(a, b))                             \
  X(arctan2, LOOP, f32v_pair_in_double(f64v_atan2, a, b), f64v_atan2(a, b))                       \
  X(maximum, BINARY,                                                                              \
    f32v_select(a != a, a, f32v_larger(a, b)),  f64v_select((a > b) | (a != a), a, b))            \
  X(minimum, BINARY,                                                                              \
    f32v_select(a != a, a, f32v_smaller(a, b)), f64v_select((a < b) | (a != a), a, b))            \
  X(floor_divide, LOOP,                                                                           \
    f32v_divide(small_quotient, floored_quotient, a, b), f64v_each_pair(floored_quotient, a, b))  \
  X(remainder, LOOP,                                                                              \
    f32v_divide(small_remainder, floored_remainder, a, b), f64v_each_pair(floored_remainder, a, b))
// clang-format on

#define DEFINE(name, kind, in_float32, in_float64) \
  WF_##kind(name##_f32, f32v, in_float32) WF_LOOP(name##_f64, f64v, in_float64)
#define ENTRY(name, ...) \
  [WF_OP_NAMED_##name] = {[WF_CLASS_F32] = &name##_f32, [WF_CLASS_F64] = &name##_f64},

OPS(DEFINE)

const wf_lane_op *const wf_float_ops[WF_OP_COUNT][WF_CLASS_COUNT] = {OPS(ENTRY)};
