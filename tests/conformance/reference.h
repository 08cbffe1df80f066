// The references that several files of rows share, and that fused programs are composed of.
#pragma once

#include "row.h"

// reference/map.c

// A scalar op on broadcast and promoted operands, unrounded. A unary op ignores `b`.
tensor mapped(const scalar_reference *op, tensor a, tensor b);

element scalar_add(element a, element b, wf_dtype dtype);
element scalar_sub(element a, element b, wf_dtype dtype);
element scalar_mul(element a, element b, wf_dtype dtype);
element scalar_maximum(element a, element b, wf_dtype dtype);
element scalar_minimum(element a, element b, wf_dtype dtype);

// These round, as each op of a program does.
tensor ref_add(tensor a, tensor b);
tensor ref_sub(tensor a, tensor b);
tensor ref_mul(tensor a, tensor b);
tensor ref_maximum(tensor a, tensor b);
tensor ref_minimum(tensor a, tensor b);
tensor ref_less(tensor a, tensor b);
tensor ref_relu(tensor a);
tensor ref_where(tensor condition, tensor a, tensor b);
tensor ref_astype(tensor a, wf_dtype dtype);

// reference/shape.c

// Element i along an axis of the part is start + i * step of the whole.
typedef struct slice {
  dims shape, start, step;
} slice;

slice whole_slice(dims shape);
slice narrowed(dims shape, int axis, int64_t start, int64_t length);

tensor ref_reshape(tensor a, dims shape);
tensor ref_transpose(tensor a, dims axes);
tensor ref_swapaxes(tensor a, int first, int second);
tensor ref_broadcast(tensor a, dims shape);
tensor ref_slice(tensor a, const slice *part);
tensor ref_slice_update(tensor a, tensor update, const slice *part);
tensor ref_concatenate(const tensor *parts, int count, int axis);
tensor ref_take(tensor a, tensor indices, int axis);

// An index's place along an axis of that length.
int64_t place_of(element index, int64_t length);

// reference/reduce.c

// Gives one result from the `count` elements that are reduced to it.
typedef element (*reducer)(const element *values, int64_t count, wf_dtype dtype);

element reduce_sum(const element *values, int64_t count, wf_dtype dtype);
element reduce_max(const element *values, int64_t count, wf_dtype dtype);
element reduce_argmax(const element *values, int64_t count, wf_dtype dtype);
element reduce_logsumexp(const element *values, int64_t count, wf_dtype dtype);

// Unset `axes` are all of them. The result has `dtype`, and is unrounded.
tensor reduced(reducer op, wf_dtype dtype, tensor a, wf_ints axes, bool keepdims);

wf_dtype dtype_of_sum(wf_dtype dtype);
tensor ref_sum(tensor a, wf_ints axes, bool keepdims);
tensor ref_max(tensor a, wf_ints axes, bool keepdims);
tensor ref_log_softmax(tensor a, wf_ints axes);

// reference/product.c: all unrounded. Windows come from a form's options, which are stride,
// padding, dilation, and groups or window.

tensor ref_matmul(tensor a, tensor b);
tensor ref_conv(tensor x, tensor weight, form *f);
void ref_conv_gradients(tensor x, tensor weight, tensor cotangent, form *f, tensor gradients[2]);
tensor ref_max_pool(tensor x, form *f);
tensor ref_max_unpool(tensor x, tensor cotangent, form *f);
