// Building maps, and the derivatives of the scalar ops that they carry.
#pragma once

#include "core/scalar.h"
#include "ops/ops.h"

// The map of `op` over operands that already have the dtypes it takes.
wf_array wf_map(wf_scalar_op op, const wf_array *operands);

// The map of CAST or BITCAST to the dtype of `type`, and to its shape, which `a` broadcasts to.
wf_array wf_convert_map(wf_scalar_op op, wf_array a, const wf_type *type);

// A public op: checks and promotes the operands by the op's type rule, then maps.
wf_array wf_unary(wf_scalar_op op, wf_array a);
wf_array wf_binary(wf_scalar_op op, wf_array a, wf_array b);

// The same for operands that go to a dtype of the caller's choice. `b` is NULL for a unary op.
wf_array wf_map_in(wf_dtype dtype, wf_scalar_op op, wf_array a, wf_array b);

// The bits of `a` as another dtype of its size; neither is bool.
wf_array wf_bitcast(wf_array a, wf_dtype dtype);

// `op` over complex64 operands, written in real ops; a type error if it has no such meaning.
wf_array wf_complex_map(wf_scalar_op op, const wf_array *operands);

// Where a slope is taken: y = op(a, b, c).
typedef struct wf_point {
  wf_array a, b, c, y;
  int input;   // which operand varies
  wf_array d;  // a cotangent of y, or a tangent of that operand
} wf_point;

// wf_<name>_slope gives d times the partial derivative, or NULL for zero. A map's Jacobian is
// diagonal, so the one rule serves both directions.
#define WF_SCALAR_OP(id, name, ...) wf_array wf_##name##_slope(wf_point p);
#include "core/scalar_ops.def"
#undef WF_SCALAR_OP

// Defines the slope of an op that is piecewise constant, or that gives no float.
#define WF_NO_SLOPE(name)                  \
  wf_array wf_##name##_slope(wf_point p) { \
    (void)p;                               \
    return NULL;                           \
  }                                        \
  wf_array wf_##name##_slope(wf_point p)
