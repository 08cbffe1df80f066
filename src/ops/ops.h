// What every file of ops uses: the public ops, and helpers for checking and converting operands.
//
// An op checks its arguments first. If it then builds more than one node, it opens a scope and
// returns through wf_escape, since a node that the caller's scope holds cannot give up its memory.
// Any op may run out of memory, so code looks into an array only after WF_PROPAGATE. That
// returns without escaping, so it may not follow WF_SCOPE in one function.
#pragma once

#include <weft/weft.h>

#include "core/attributes.h"
#include "core/constant.h"
#include "core/shape.h"

// `a` as the result of an op that has nothing to do: owned by the current scope, and not weak.
wf_array wf_unchanged(wf_array a);

// `a` as an operand of `dtype`, which may be `a` itself. Unlike wf_astype, it refuses a weak
// integer that does not fit.
wf_array wf_convert(const char *op, wf_array a, wf_dtype dtype);

// The type error for a dtype that `op` does not take; `wanted` says what it does take.
wf_array wf_refuse_dtype(const char *op, const char *wanted, wf_dtype dtype);

// As wf_first_failure, and an error too if the arrays do not broadcast together.
wf_array wf_broadcast_failure(const char *op, const wf_array *arrays, size_t count);

#define WF_CHECK_OPERANDS(op, ...)                                          \
  do {                                                                      \
    wf_array wf_failure = wf_broadcast_failure(op, WF_ARRAYS(__VA_ARGS__)); \
    if (wf_failure) return wf_failure;                                      \
  } while (0)

// Fails unless `a` broadcasts to exactly `shape`.
wf_status wf_check_broadcast(const char *op, wf_array a, wf_ints shape);

// wf_broadcast_to, with messages that begin with `op`.
wf_array wf_broadcast_for(const char *op, wf_array a, wf_ints shape);

static inline wf_array wf_zero(wf_dtype dtype) { return wf_integer_constant(0, dtype); }

static inline bool wf_is_inexact(wf_dtype dtype) {
  return wf_dtype_is_float(dtype) || dtype == WF_COMPLEX64;
}

// The dtype of a mean or an exponential of `dtype`.
static inline wf_dtype wf_inexact_dtype(wf_dtype dtype) {
  return wf_is_inexact(dtype) ? dtype : WF_FLOAT32;
}

// The dtype of at least 32 bits in which `dtype` is accumulated.
wf_dtype wf_wide_dtype(wf_dtype dtype);

// `a` in the inexact dtype of at least 32 bits that a composite op computes in.
wf_array wf_as_wide_float(wf_array a);

// How many elements a reduction over the mask `axes` takes into each result.
int64_t wf_count_along(wf_array a, uint32_t axes);

// The axes of `a` before its last two.
static inline wf_ints wf_leading_axes(wf_array a) {
  return (wf_ints){a->shape, a->ndim > 2 ? (size_t)a->ndim - 2 : 0};
}

static inline wf_array wf_transposed(wf_array a) { return wf_swapaxes(a, -1, -2); }

// Vectors as matrices of one row or one column.
static inline wf_array wf_as_row(wf_array v) { return wf_expand_dims(v, WF_AXES(-2)); }
static inline wf_array wf_as_column(wf_array v) { return wf_expand_dims(v, WF_AXES(-1)); }

// Attributes that are a shape. Only the axes in use are stored in a node.
typedef struct wf_shape_attributes {
  int64_t ndim;
  int64_t shape[WF_MAX_NDIM];
} wf_shape_attributes;

// Applies a primitive with such attributes to `a`; `shape` has been checked.
wf_array wf_apply_with_shape(const wf_primitive *primitive, wf_array a, wf_ints shape);

// Its `infer`: that shape, in the dtype of the input.
wf_status wf_infer_given_shape(const wf_call *call, wf_type *result);

// For a `check`: whether a call has that many inputs and bytes of attributes.
static inline bool wf_call_has(const wf_call *call, int input_count, size_t attribute_size) {
  return call->input_count == input_count && call->attribute_size == attribute_size;
}

// Whether the call has one input, and attributes that from `offset` on are a shape that an array of
// its dtype can have. If so, sets `type` to that.
bool wf_has_given_shape(const wf_call *call, size_t offset, wf_type *type);

// The `check` of a primitive with one input and no attributes.
bool wf_check_unary(const wf_call *call);

// Makes `map` step along the same axes as the whole.
void wf_identity_map(int ndim, wf_index_map *map);

// The rules of a primitive that keeps its first input's type, places or cotangent.
wf_status wf_infer_first_type(const wf_call *call, wf_type *result);
bool wf_same_places(wf_array node, int input, wf_index_map *map);
wf_array wf_pass_cotangent(wf_array node, wf_array cotangent, int input);

// For vmap rules: a type with a first axis of `length` added, for which there is room.
wf_type wf_batched_type(wf_array a, int64_t length);

// `length` examples that are all `a`, along a new first axis.
wf_array wf_repeat_example(wf_array a, int64_t length);

// An input with the examples along its first axis, whether or not it is mapped.
wf_array wf_batched_input(const wf_batch *batch, int input);

// An input as an operand that broadcasts to the node's shape with the examples in front.
wf_array wf_aligned_input(const wf_batch *batch, int input);

// 0, 1, ... count - 1, as int32 or int64.
wf_array wf_iota(int64_t count, wf_dtype dtype);
