// The scalar ops on float32 and float64 vectors.

// Interleaves the eight vectors of a stage, whose chains are too long for the processor to overlap.
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off", "no-math-errno")
#endif

#include "backend/cpu/maths.h"
#include "backend/cpu/pipeline/stage.h"

WF_INLINE f64v f64v_each(double (*function)(double), f64v x) {
  for (int i = 0; i < WF_LANES_64; i++) x[i] = function(x[i]);
  return x;
}

WF_INLINE f64v f64v_each_pair(double (*function)(double, double), f64v x, f64v y) {
  for (int i = 0; i < WF_LANES_64; i++) x[i] = function(x[i], y[i]);
  return x;
}

static double sigmoid(double x) {
  double small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// Halley's method, from an estimate that is good to two digits.
static double erfinv(double x) {
  double target = fabs(x);
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  if (target < 1e-9) return x / M_2_SQRTPI;
  double w = -log1p(-target * target), middle = 4.33 - w / 2;
  double y = target < 0.1 ? target / M_2_SQRTPI : sqrt(sqrt(middle * middle + 6.8 * w) - middle);
  for (int i = 0; i < 3; i++) {
    double error = target < 0.5 ? erf(y) - target : (1 - target) - erfc(y);
    y -= error / (M_2_SQRTPI * exp(-y * y) + y * error);
  }
  return copysign(y, x);
}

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

// One row for each op: its name, the kind of stage for float32 (stage.h), and its value in float32
// and in float64.
// clang-format off
#define OPS(X)                                                                                    \
  X(neg,     UNARY, -a,                         -a)                                               \
  X(abs,     UNARY, f32v_abs(a),                (i64v)a & INT64_MAX)                              \
  X(sqrt,    UNARY, f32v_sqrt(a),               f64v_sqrt(a))                                     \
  X(rsqrt,   UNARY, 1 / f32v_sqrt(a),           1 / f64v_sqrt(a))                                 \
  X(relu,    UNARY, f32v_larger((f32v){0}, a),  (i64v)a & ~(a < 0))                               \
  X(floor,   LOOP,  f32v_floor(a),              f64v_each(floor, a))                              \
  X(ceil,    LOOP,  f32v_ceil(a),               f64v_each(ceil, a))                               \
  X(trunc,   LOOP,  f32v_trunc(a),              f64v_each(trunc, a))                              \
  X(rint,    LOOP,  f32v_rint(a),               f64v_each(rint, a))                               \
  X(exp,     UNARY, f32v_exp(a),                f64v_each(exp, a))                                \
  X(expm1,   LOOP,  f32v_expm1(a),              f64v_each(expm1, a))                              \
  X(log,     LOOP,  f32v_log(a),                f64v_each(log, a))                                \
  X(log2,    LOOP,  f32v_log2(a),               f64v_each(log2, a))                               \
  X(log10,   LOOP,  f32v_log10(a),              f64v_each(log10, a))                              \
  X(log1p,   LOOP,  f32v_log1p(a),              f64v_each(log1p, a))                              \
  X(sin,     LOOP,  f32v_sin(a),                f64v_each(sin, a))                                \
  X(cos,     LOOP,  f32v_cos(a),                f64v_each(cos, a))                                \
  X(tan,     LOOP,  f32v_tan(a),                f64v_each(tan, a))                                \
  X(arcsin,  LOOP,  f32v_each(asin, a),         f64v_each(asin, a))                               \
  X(arccos,  LOOP,  f32v_each(acos, a),         f64v_each(acos, a))                               \
  X(arctan,  LOOP,  f32v_each(atan, a),         f64v_each(atan, a))                               \
  X(sinh,    LOOP,  f32v_sinh(a),               f64v_each(sinh, a))                               \
  X(cosh,    LOOP,  f32v_cosh(a),               f64v_each(cosh, a))                               \
  X(tanh,    UNARY, f32v_tanh(a),               f64v_each(tanh, a))                               \
  X(arcsinh, LOOP,  f32v_each(asinh, a),        f64v_each(asinh, a))                              \
  X(arccosh, LOOP,  f32v_each(acosh, a),        f64v_each(acosh, a))                              \
  X(arctanh, LOOP,  f32v_arctanh(a),            f64v_each(atanh, a))                              \
  X(erf,     UNARY, f32v_erf(a),                f64v_each(erf, a))                                \
  X(erfinv,  LOOP,  f32v_erfinv(a),             f64v_each(erfinv, a))                             \
  X(sigmoid, UNARY, f32v_sigmoid(a),            f64v_each(sigmoid, a))                            \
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
  X(power,      LOOP,   f32v_pow(a, b),         f64v_each_pair(pow, a, b))                        \
  X(logaddexp,  LOOP,   f32v_logaddexp(a, b),   f64v_each_pair(logaddexp, a, b))                  \
  X(arctan2, LOOP, f32v_each_pair(atan2, a, b), f64v_each_pair(atan2, a, b))                      \
  X(maximum, BINARY,                                                                              \
    f32v_select(a != a, a, f32v_larger(a, b)),  f64v_select((a > b) | (a != a), a, b))            \
  X(minimum, BINARY,                                                                              \
    f32v_select(a != a, a, f32v_smaller(a, b)), f64v_select((a < b) | (a != a), a, b))            \
  X(floor_divide, LOOP,                                                                           \
    f32v_each_pair(floored_quotient, a, b),     f64v_each_pair(floored_quotient, a, b))           \
  X(remainder, LOOP,                                                                              \
    f32v_each_pair(floored_remainder, a, b),    f64v_each_pair(floored_remainder, a, b))
// clang-format on

#define DEFINE(name, kind, in_float32, in_float64) \
  WF_##kind(name##_f32, f32v, in_float32) WF_LOOP(name##_f64, f64v, in_float64)
#define ENTRY(name, ...) \
  [WF_OP_NAMED_##name] = {[WF_CLASS_F32] = &name##_f32, [WF_CLASS_F64] = &name##_f64},

OPS(DEFINE)

const wf_lane_op *const wf_float_ops[WF_OP_COUNT][WF_CLASS_COUNT] = {OPS(ENTRY)};
