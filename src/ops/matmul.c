// The matmul primitive, and the promotion and broadcasting that lead to it.
#include <inttypes.h>

#include "core/trace.h"
#include "ops/ops.h"

static wf_array multiply(wf_array a, wf_array b);

static wf_status infer(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  result->shape[result->ndim - 1] = call->inputs[1]->shape[result->ndim - 1];
  return WF_OK;
}

// Whether `a` is a view that walks down the columns of its input, as a layer's weight is.
static bool is_transposed(wf_array a) {
  wf_index_map map = {0};
  if (a->primitive->role != WF_ROLE_VIEW || !a->primitive->index_map) return false;
  // Only a traced node is sure to have kept the input that its rule looks at.
  return wf_trace_is_active(a->trace) && a->primitive->index_map(a, 0, &map) &&
         map.axis[a->ndim - 2] > map.axis[a->ndim - 1];
}

// The gradient of a transposed operand is computed transposed, in the layout of what it views.
static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  wf_array other = node->inputs[1 - input];
  if (is_transposed(node->inputs[input])) {
    wf_array flipped = wf_transposed(cotangent);
    return wf_transposed(input == 0 ? multiply(other, flipped) : multiply(flipped, other));
  }
  return input == 0 ? multiply(cotangent, wf_transposed(other))
                    : multiply(wf_transposed(other), cotangent);
}

// wf_matmul makes one tall product of examples that share their right operand.
static wf_array vmap(const wf_batch *batch) {
  return wf_matmul(batch->inputs[0], batch->inputs[1]);
}

static bool check(const wf_call *call) {
  if (!wf_call_has(call, 2, 0)) return false;
  wf_array a = call->inputs[0], b = call->inputs[1];
  if (a->ndim < 2 || b->ndim != a->ndim) return false;
  size_t leading = (size_t)a->ndim - 2;
  return wf_dtype_is_float(a->dtype) && b->dtype == a->dtype &&
         a->shape[leading + 1] == b->shape[leading] &&
         wf_ints_equal(wf_leading_axes(a), wf_leading_axes(b));
}

const wf_primitive wf_matmul_primitive = {.name = "matmul",
                                          .role = WF_ROLE_KERNEL,
                                          .kernel = WF_KERNEL_MATMUL,
                                          .check = check,
                                          .infer = infer,
                                          .vjp = vjp,
                                          .vmap = vmap};

// Kernels add up their blocks one after another, which is accurate only so far. A deeper product is
// a batch of shallower ones, and their sum; that also spreads a small result over many threads.
// Parts are shallow where their results take no more room than the operands.
enum { MAX_DEPTH = 1 << 17, SHALLOW_PART = 1 << 10, DEEP_PART = 1 << 14 };

// `matrices` with the first `parts` stretches of their inner `axis` as a new last batch axis.
static wf_array in_parts(wf_array matrices, int axis, int64_t parts, int64_t length) {
  wf_array whole = wf_narrow(matrices, axis, 0, parts * length);
  whole = wf_unflatten(whole, axis, WF_SHAPE(parts, length));
  return axis == -1 ? wf_swapaxes(whole, -2, -3) : whole;
}

static wf_array multiply_in_parts(wf_array a, wf_array b) {
  bool is_narrow = wf_dim(a, -2) <= SHALLOW_PART || wf_dim(b, -1) <= SHALLOW_PART;
  int64_t depth = wf_dim(a, -1), length = is_narrow ? SHALLOW_PART : DEEP_PART;
  int64_t parts = depth / length, rest = depth % length;
  wf_array products = multiply(in_parts(a, -1, parts, length), in_parts(b, -2, parts, length));
  wf_array total = wf_sum(products, .axes = WF_AXES(-3));
  if (!rest) return total;
  return wf_add(
      total, multiply(wf_narrow(a, -1, depth - rest, rest), wf_narrow(b, -2, depth - rest, rest)));
}

// For matrices of one dtype and one batch shape.
static wf_array multiply(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  bool is_deep = a->shape[a->ndim - 1] > MAX_DEPTH && a->ndim < WF_MAX_NDIM;
  if (is_deep && (a->dtype == WF_FLOAT32 || a->dtype == WF_FLOAT64)) return multiply_in_parts(a, b);
  if (a->dtype != WF_COMPLEX64)
    return wf_apply(&wf_matmul_primitive, NULL, 0, (wf_array[]){a, b}, 2);
  wf_array a_re = wf_real(a), a_im = wf_imag(a), b_re = wf_real(b), b_im = wf_imag(b);
  return wf_make_complex(wf_sub(multiply(a_re, b_re), multiply(a_im, b_im)),
                         wf_add(multiply(a_re, b_im), multiply(a_im, b_re)));
}

// Checks that the operands fit, and gives the shape that their leading axes broadcast to.
static wf_status find_batch(wf_array a, wf_array b, wf_type *batch) {
  *batch = wf_type_of(a);
  batch->ndim = a->ndim > 2 ? a->ndim - 2 : 0;
  if (a->ndim == 0 || b->ndim == 0) {
    return wf_fail(WF_VALUE_ERROR, "[matmul] shapes %s and %s: each needs at least one axis",
                   WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  int64_t columns = a->shape[a->ndim - 1], rows = b->shape[b->ndim > 1 ? b->ndim - 2 : 0];
  if (columns != rows) {
    return wf_fail(WF_VALUE_ERROR, "[matmul] shapes %s and %s: %" PRId64 " != %" PRId64,
                   WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)), columns, rows);
  }
  if (wf_broadcast_into("matmul", batch, wf_leading_axes(b))) {
    return wf_fail(WF_VALUE_ERROR, "[matmul] shapes %s and %s: the leading axes do not broadcast",
                   WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  return WF_OK;
}

static wf_array broadcast_batch(wf_array matrices, wf_type batch, int64_t rows, int64_t columns) {
  batch.shape[batch.ndim++] = rows;
  batch.shape[batch.ndim++] = columns;
  return wf_broadcast_for("matmul", matrices, wf_type_shape(&batch));
}

wf_array wf_matmul(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  wf_type batch;
  if (find_batch(a, b, &batch)) return wf_last_error_array();
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype);
  if (!wf_is_inexact(dtype)) return wf_refuse_dtype("matmul", "floats or complex64", dtype);

  int64_t rows = a->ndim > 1 ? a->shape[a->ndim - 2] : 1, depth = a->shape[a->ndim - 1];
  int64_t columns = b->ndim > 1 ? b->shape[b->ndim - 1] : 1;
  wf_type result = batch;
  if (a->ndim > 1) result.shape[result.ndim++] = rows;
  if (b->ndim > 1) result.shape[result.ndim++] = columns;

  WF_SCOPE;
  wf_array left = wf_convert("matmul", a, dtype), right = wf_convert("matmul", b, dtype);
  if (b->ndim <= 2) {
    // One tall product is faster than a batch, and b's gradient then needs no sum over it.
    for (int axis = 0; axis < batch.ndim; axis++) rows *= batch.shape[axis];
    left = wf_reshape(left, WF_SHAPE(rows, depth));
    right = wf_reshape(right, WF_SHAPE(depth, columns));
  } else {
    left = broadcast_batch(left, batch, rows, depth);
    right = broadcast_batch(right, batch, depth, columns);
  }
  return wf_escape(wf_reshape(multiply(left, right), wf_type_shape(&result)));
}
