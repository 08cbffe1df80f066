// Arrays made from a rule. They are lazy like any other, and row-major once evaluated.
#ifndef WEFT_CREATE_H
#define WEFT_CREATE_H

#include <weft/array.h>

// `value`, a number or an array, broadcast to `shape` and cast to `dtype`. With WF_NO_DTYPE it
// keeps its own. An integer number that an integer dtype cannot hold is a value error.
WF_API wf_array wf_full(wf_ints shape, wf_array value, wf_dtype dtype);

// Zeros or ones. WF_NO_DTYPE means float32.
WF_API wf_array wf_zeros(wf_ints shape, wf_dtype dtype);
WF_API wf_array wf_ones(wf_ints shape, wf_dtype dtype);

// The same, with the shape and dtype of `a`, which is not evaluated.
WF_API wf_array wf_full_like(wf_array a, wf_array value);
WF_API wf_array wf_zeros_like(wf_array a);
WF_API wf_array wf_ones_like(wf_array a);

// start, start + step, ... up to but not including `stop`, in an integer or real float dtype;
// WF_NO_DTYPE means float32. For integers the first two values are truncated and set the step, as
// in NumPy. A step of 0, or a bound that is not finite, is a value error.
WF_API wf_array wf_arange(double start, double stop, double step, wf_dtype dtype);

#ifdef WF_SUGAR
#define wf_full(shape, value, dtype) (wf_full)(shape, WF_OPERAND(value), dtype)
#define wf_full_like(a, value) (wf_full_like)(a, WF_OPERAND(value))
#endif

#endif
