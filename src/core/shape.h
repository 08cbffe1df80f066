// Arithmetic on shapes, axes and strides. `op` begins the message of any failure.
#pragma once

#include "core/node.h"

static inline wf_ints wf_type_shape(const wf_type *type) {
  return (wf_ints){type->shape, (size_t)type->ndim};
}

bool wf_ints_equal(wf_ints a, wf_ints b);

// The number of elements of a type. Fails if its bytes, not counting axes of length 0, would not
// fit in 62 bits, which leaves room for stride arithmetic.
wf_status wf_checked_size(const char *op, const wf_type *type, int64_t *size);

// Widens the shape of `type` so that `shape` broadcasts to it too.
wf_status wf_broadcast_into(const char *op, wf_type *type, wf_ints shape);

// Turns an axis that may count from the end into one in [0, ndim).
wf_status wf_resolve_axis(const char *op, int64_t axis, int ndim, int *resolved);

// Turns a list of axes, each at most once, into a bit mask. An unset list means all of them.
wf_status wf_resolve_axes(const char *op, wf_ints axes, int ndim, uint32_t *mask);

void wf_dense_strides(int ndim, const int64_t *shape, int64_t *strides);

// Whether the strides are row-major, on every axis where that makes a difference.
bool wf_is_dense(int ndim, const int64_t *shape, const int64_t *strides);
