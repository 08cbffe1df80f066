// The map primitive, which carries any scalar op, and the promotion of its operands.
#include "ops/map.h"

#include <string.h>

// A conversion also says what it gives. Only the axes in use are stored in a node.
typedef struct conversion {
  wf_map_attributes map;
  int32_t dtype;
  wf_shape_attributes to;
} conversion;

static wf_dtype result_dtype(wf_scalar_op op, const wf_array *operands) {
  switch (op) {
  case WF_OP_WHERE: return operands[1]->dtype;
  case WF_OP_COMPLEX: return WF_COMPLEX64;
  case WF_OP_REAL:
  case WF_OP_IMAG: return WF_FLOAT32;
  default: return wf_scalar_ops[op].rule == WF_RULE_COMPARE ? WF_BOOL : operands[0]->dtype;
  }
}

static wf_status infer(const wf_call *call, wf_type *result) {
  wf_scalar_op op = (wf_scalar_op)((const wf_map_attributes *)call->attributes)->op;
  if (wf_scalar_ops[op].rule == WF_RULE_CONVERT) {
    const conversion *attributes = call->attributes;
    result->dtype = (wf_dtype)attributes->dtype;
    result->ndim = (int)attributes->to.ndim;
    memcpy(result->shape, attributes->to.shape, (size_t)result->ndim * sizeof(int64_t));
    return WF_OK;
  }
  *result = wf_type_of(call->inputs[0]);
  result->dtype = result_dtype(op, call->inputs);
  for (int i = 1; i < call->input_count; i++) {
    wf_status status = wf_broadcast_into(wf_scalar_ops[op].name, result, wf_shape(call->inputs[i]));
    if (status) return status;
  }
  return WF_OK;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  static wf_array (*const slopes[WF_OP_COUNT])(wf_point) = {
#define WF_SCALAR_OP(id, name, ...) wf_##name##_slope,
#include "core/scalar_ops.def"
#undef WF_SCALAR_OP
  };
  int op = ((const wf_map_attributes *)node->attributes)->op;
  wf_point point = {.a = node->inputs[0], .y = node, .input = input, .d = cotangent};
  if (node->input_count > 1) point.b = node->inputs[1];
  if (node->input_count > 2) point.c = node->inputs[2];

  // These slopes take several ops, which in 16 bits would each round, and could overflow.
  bool is_formula = wf_scalar_ops[op].rule == WF_RULE_FLOAT || op == WF_OP_POWER;
  if (is_formula && wf_dtype_size(node->dtype) == 2) {
    point.a = wf_as_wide_float(point.a);
    point.b = point.b ? wf_as_wide_float(point.b) : NULL;
    point.y = wf_as_wide_float(point.y);
    point.d = wf_as_wide_float(point.d);
  }
  return slopes[op](point);
}

static wf_array vmap(const wf_batch *batch) {
  wf_scalar_op op = (wf_scalar_op)((const wf_map_attributes *)batch->node->attributes)->op;
  wf_array operands[3] = {0};
  for (int i = 0; i < batch->node->input_count; i++) operands[i] = wf_aligned_input(batch, i);
  if (wf_scalar_ops[op].rule != WF_RULE_CONVERT) return wf_map(op, operands);
  wf_type type = wf_batched_type(batch->node, batch->length);
  return wf_convert_map(op, operands[0], &type);
}

// Whether back ends run `op` on `dtype`.
static bool is_native(wf_scalar_op op, wf_dtype dtype) {
  switch (wf_scalar_ops[op].rule) {
  case WF_RULE_FLOAT: return wf_dtype_is_float(dtype);
  case WF_RULE_INTEGER: return dtype == WF_BOOL || wf_dtype_is_integer(dtype);
  default: return dtype != WF_COMPLEX64;
  }
}

static bool check_conversion(wf_scalar_op op, const wf_call *call) {
  wf_type type;
  if (!wf_has_given_shape(call, offsetof(conversion, to), &type) ||
      wf_check_broadcast("astype", call->inputs[0], wf_type_shape(&type))) {
    return false;
  }
  wf_dtype from = type.dtype, to = (wf_dtype)((const conversion *)call->attributes)->dtype;
  if (op == WF_OP_CAST) return (from == WF_COMPLEX64) == (to == WF_COMPLEX64);
  return from != WF_BOOL && to != WF_BOOL && wf_dtype_size(from) == wf_dtype_size(to);
}

static bool check(const wf_call *call) {
  const wf_map_attributes *how = call->attributes;
  if (call->attribute_size < sizeof *how || how->op < 0 || how->op >= WF_OP_COUNT) return false;
  wf_scalar_op op = (wf_scalar_op)how->op;
  if (wf_scalar_ops[op].rule == WF_RULE_CONVERT) return check_conversion(op, call);
  if (!wf_call_has(call, wf_scalar_ops[op].arity, sizeof(wf_map_attributes))) return false;
  wf_dtype dtype = call->inputs[call->input_count - 1]->dtype;
  for (int i = op == WF_OP_WHERE; i < call->input_count; i++) {
    if (call->inputs[i]->dtype != dtype) return false;
  }
  switch (op) {
  case WF_OP_WHERE: return call->inputs[0]->dtype == WF_BOOL;
  case WF_OP_COMPLEX: return dtype == WF_FLOAT32;
  case WF_OP_REAL:
  case WF_OP_IMAG: return dtype == WF_COMPLEX64;
  case WF_OP_CHECK_INDEX: return dtype == WF_INT64;
  case WF_OP_COMMIT: return true;
  default: return is_native(op, dtype);
  }
}

const wf_primitive wf_map_primitive = {.name = "map",
                                       .role = WF_ROLE_MAP,
                                       .kernel = WF_KERNEL_MAP,
                                       .check = check,
                                       .infer = infer,
                                       .vjp = vjp,
                                       .vmap = vmap};

wf_array wf_map(wf_scalar_op op, const wf_array *operands) {
  wf_map_attributes attributes = {.op = (int32_t)op};
  return wf_apply(&wf_map_primitive, &attributes, sizeof attributes, operands,
                  wf_scalar_ops[op].arity);
}

wf_array wf_convert_map(wf_scalar_op op, wf_array a, const wf_type *type) {
  conversion attributes = {.map.op = (int32_t)op, .dtype = type->dtype, .to.ndim = type->ndim};
  size_t shape_bytes = (size_t)type->ndim * sizeof(int64_t);
  memcpy(attributes.to.shape, type->shape, shape_bytes);
  return wf_apply(&wf_map_primitive, &attributes, offsetof(conversion, to.shape) + shape_bytes, &a,
                  1);
}

wf_array wf_map_in(wf_dtype dtype, wf_scalar_op op, wf_array a, wf_array b) {
  const wf_scalar_info *info = &wf_scalar_ops[op];
  if (b) WF_CHECK_OPERANDS(info->name, a, b);
  if (info->rule == WF_RULE_INTEGER && !is_native(op, dtype)) {
    return wf_refuse_dtype(info->name, "integers or bool", dtype);
  }
  WF_SCOPE;
  const wf_array operands[] = {wf_convert(info->name, a, dtype),
                               b ? wf_convert(info->name, b, dtype) : NULL};
  return wf_escape(dtype == WF_COMPLEX64 ? wf_complex_map(op, operands) : wf_map(op, operands));
}

static wf_dtype operand_dtype(wf_scalar_op op, wf_dtype given) {
  return wf_scalar_ops[op].rule == WF_RULE_FLOAT ? wf_inexact_dtype(given) : given;
}

wf_array wf_unary(wf_scalar_op op, wf_array a) {
  if (a && is_native(op, a->dtype)) return wf_map(op, &a);
  WF_PROPAGATE(a);
  return wf_map_in(operand_dtype(op, a->dtype), op, a, NULL);
}

wf_array wf_binary(wf_scalar_op op, wf_array a, wf_array b) {
  const wf_array operands[] = {a, b};
  if (a && b && a->dtype == b->dtype && is_native(op, a->dtype)) return wf_map(op, operands);
  WF_PROPAGATE(a, b);
  return wf_map_in(operand_dtype(op, wf_common_dtype(operands, 2)), op, a, b);
}
