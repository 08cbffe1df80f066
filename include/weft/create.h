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

typedef struct wf_like_options {
  size_t size;
  wf_dtype dtype;  // default: that of `a`
} wf_like_options;

// The same, with the shape of `a`, which is not evaluated.
WF_API wf_array wf_full_like(wf_array a, wf_array value, const wf_like_options *options);
WF_API wf_array wf_zeros_like(wf_array a, const wf_like_options *options);
WF_API wf_array wf_ones_like(wf_array a, const wf_like_options *options);

// start, start + step, ... up to but not including `stop`, in an integer or real float dtype;
// WF_NO_DTYPE means float32. For integers the first two values are truncated and set the step, as
// in NumPy. A step of 0, or a bound that is not finite, is a value error.
WF_API wf_array wf_arange(double start, double stop, double step, wf_dtype dtype);

typedef struct wf_linspace_options {
  size_t size;
  bool no_endpoint;  // ends one step before `stop`
  wf_dtype dtype;    // an integer, for which values are floored, or real float; default: float32
} wf_linspace_options;

// `count` evenly spaced numbers from `start` to `stop`, which must be finite.
WF_API wf_array wf_linspace(double start, double stop, int64_t count,
                            const wf_linspace_options *options);

typedef struct wf_eye_options {
  size_t size;
  wf_optional_int columns;  // default: as many as rows
  int64_t offset;           // of the diagonal: above the main one if positive, below it if negative
  wf_dtype dtype;           // default: float32
} wf_eye_options;

// A matrix of zeros with ones on a diagonal (eye), or on and below it (tri).
WF_API wf_array wf_eye(int64_t rows, const wf_eye_options *options);
WF_API wf_array wf_tri(int64_t rows, const wf_eye_options *options);

// The identity matrix. WF_NO_DTYPE means float32.
WF_API wf_array wf_identity(int64_t rows, wf_dtype dtype);

// NumPy's symmetric windows of `length` points, in float32.
WF_API wf_array wf_bartlett(int64_t length);
WF_API wf_array wf_blackman(int64_t length);
WF_API wf_array wf_hamming(int64_t length);
WF_API wf_array wf_hanning(int64_t length);

typedef struct wf_meshgrid_options {
  size_t size;
  bool sparse;           // leaves each grid with length 1 on the axes of the others
  bool matrix_indexing;  // NumPy's "ij"; the default, "xy", exchanges the first two axes
} wf_meshgrid_options;

// Coordinate grids of rank `count`: grids[i] is a view with the elements of arrays[i] along axis
// i, repeated along the rest. On failure each grid is the error array.
WF_API wf_status wf_meshgrid(const wf_array *arrays, size_t count, wf_array *grids,
                             const wf_meshgrid_options *options);

#ifdef WF_SUGAR
#define wf_full(shape, value, dtype) (wf_full)(shape, WF_OPERAND(value), dtype)
#define wf_full_like(...) WF_FULL_LIKE(__VA_ARGS__, )
#define WF_FULL_LIKE(a, value, ...) \
  WF_CALL_2(wf_full_like, wf_like_options, a, WF_OPERAND(value), __VA_ARGS__)
#define wf_zeros_like(...) WF_CALL_1(wf_zeros_like, wf_like_options, __VA_ARGS__, )
#define wf_ones_like(...) WF_CALL_1(wf_ones_like, wf_like_options, __VA_ARGS__, )
#define wf_linspace(...) WF_CALL_3(wf_linspace, wf_linspace_options, __VA_ARGS__, )
#define wf_eye(...) WF_CALL_1(wf_eye, wf_eye_options, __VA_ARGS__, )
#define wf_tri(...) WF_CALL_1(wf_tri, wf_eye_options, __VA_ARGS__, )
#define wf_meshgrid(...) WF_CALL_3(wf_meshgrid, wf_meshgrid_options, __VA_ARGS__, )
#endif

#endif
