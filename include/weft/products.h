// Products of vectors and tensors, and the Hadamard transform.
//
// Operands of any dtypes are promoted. Where a product sums, bool and small integers widen as in
// wf_sum, and 16-bit floats are summed in float32. Lengths that do not fit are a value error.
#ifndef WEFT_PRODUCTS_H
#define WEFT_PRODUCTS_H

#include <weft/array.h>

// Einstein summation over 1 to 64 operands, as in NumPy: "bij,bjk->bik". A letter names an axis,
// "..." stands for the axes that have none, and spaces are ignored. A letter that the result lacks
// is summed over; one repeated within an operand takes its diagonal. Between operands, length 1
// broadcasts. Without "->", the result has the "..." and then the letters that occur once, in ASCII
// order. Operands are multiplied in pairs, each time the pair that shrinks the most.
WF_API wf_array wf_einsum(const char *subscripts, const wf_array *operands, size_t count);

// The order in which wf_einsum would multiply, as count - 1 pairs. The operands are numbered from
// 0, and each product takes the next number. Nothing is evaluated.
WF_API wf_status wf_einsum_order(const char *subscripts, const wf_array *operands, size_t count,
                                 int (*pairs)[2]);

typedef struct wf_tensordot_options {
  size_t size;
  wf_optional_int count;   // pairs the last `count` axes of `a` with the first of `b`; default: 2
  wf_ints a_axes, b_axes;  // in place of `count`: the axes to pair, one by one
} wf_tensordot_options;

// Sums products over pairs of axes. The result has the other axes of `a`, then those of `b`.
WF_API wf_array wf_tensordot(wf_array a, wf_array b, const wf_tensordot_options *options);

// wf_tensordot over the last axis of each; a * b if either is 0-d.
WF_API wf_array wf_inner(wf_array a, wf_array b);

// Every element of `a` times every element of `b`: shape (size of a, size of b).
WF_API wf_array wf_outer(wf_array a, wf_array b);

// The Kronecker product: blocks of b's shape, each `b` times one element of `a`. The shorter shape
// is extended with leading ones.
WF_API wf_array wf_kron(wf_array a, wf_array b);

typedef struct wf_vecdot_options {
  size_t size;
  wf_optional_int axis;  // of each operand; default: -1
} wf_vecdot_options;

// The sum of conjugate(a) * b along an axis, which has one length in both. The others broadcast.
WF_API wf_array wf_vecdot(wf_array a, wf_array b, const wf_vecdot_options *options);

typedef struct wf_addmm_options {
  size_t size;
  wf_optional_float alpha, beta;  // default: 1
} wf_addmm_options;

// alpha * matmul(a, b) + beta * c, in a float dtype or complex64. `c` broadcasts to the product's
// shape. With a beta of 0 its values are not read, so its NaNs do not spread.
WF_API wf_array wf_addmm(wf_array c, wf_array a, wf_array b, const wf_addmm_options *options);

typedef struct wf_hadamard_options {
  size_t size;
  wf_optional_float scale;  // default: 1 / sqrt(n), which makes the transform orthonormal
} wf_hadamard_options;

// The Walsh-Hadamard transform of the last axis, times a scale. That axis has length n = m * 2^k,
// with m one of 1, 12, 20 and 28. The matrix is the Kronecker product of MLX's of order m and
// Sylvester's of order 2^k. Bool and integers give float32.
WF_API wf_array wf_hadamard_transform(wf_array a, const wf_hadamard_options *options);

#ifdef WF_SUGAR
#define wf_tensordot(...) WF_CALL_2(wf_tensordot, wf_tensordot_options, __VA_ARGS__, )
#define wf_vecdot(...) WF_CALL_2(wf_vecdot, wf_vecdot_options, __VA_ARGS__, )
#define wf_addmm(...) WF_CALL_3(wf_addmm, wf_addmm_options, __VA_ARGS__, )
#define wf_hadamard_transform(...) \
  WF_CALL_1(wf_hadamard_transform, wf_hadamard_options, __VA_ARGS__, )
#endif

#endif
