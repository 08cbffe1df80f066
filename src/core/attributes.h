// The attributes of the primitives that back ends have kernels for, and what each kernel computes.
//
// Outputs are row-major. No kernel is run for an empty output, but an input may be empty. Only
// maps, gather and an assigning scatter meet complex64: ops split it into its parts for the rest.
// Sums of float16 and bfloat16 are kept in float32 and rounded once.
#pragma once

#include <weft/common.h>

// The map primitive: a scalar op (core/scalar.h). Back ends see it as a wf_program.
typedef struct wf_map_attributes {
  int32_t op;
} wf_map_attributes;

typedef enum wf_reduce_op {
  WF_REDUCE_SUM,
  WF_REDUCE_PROD,
  WF_REDUCE_MAX,  // NaN wins, here and in the next three
  WF_REDUCE_MIN,
  WF_REDUCE_ARGMAX,  // along one axis; the first of equals, as uint32
  WF_REDUCE_ARGMIN
} wf_reduce_op;

// Reduces a 32- or 64-bit real input; ops widen the others first, which fuses. The output has the
// input's dtype and its elements in the order of the axes that remain. Only sum and prod meet an
// empty axis. Long float sums go in blocks.
typedef struct wf_reduce_attributes {
  int32_t op;
  uint32_t axes;  // bit i is axis i
  int32_t keepdims;
} wf_reduce_attributes;

// Arange has no inputs and no attributes that a kernel needs: out[i] = i, as int32 or int64.

// Random bits: each key of a row-major uint32 input (..., 2) gives a row of the uint32 output
// (..., n), by Threefry-2x32 with 20 rounds. With h = ceil(n / 2), the counters (i, i + h) fill
// places i and i + h; a last counter with no partner pairs with 0.

// Gather: out[.., j, ..] = source[.., index[.., j, ..], ..] along `axis`. Source (input 0) and
// int64 index (input 1) have the output's rank and any strides; on the other axes each has the
// output's length, or 1 to broadcast. Indices are in range, and the source's axis is not empty.
typedef struct wf_gather_attributes {
  int32_t axis;
} wf_gather_attributes;

typedef enum wf_scatter_op {
  WF_SCATTER_ASSIGN,  // of several updates to one place, any one wins; on the CPU, the last
  WF_SCATTER_ADD,
  WF_SCATTER_PROD,
  WF_SCATTER_MAX,
  WF_SCATTER_MIN
} wf_scatter_op;

// Scatter, gather's adjoint: out[.., index[.., j, ..], ..] op= updates[.., j, ..]. The output
// starts as input 0. The int64 index (input 1) and the updates (input 2) have one shape, which is
// the output's off `axis`, and any strides. Only assignment meets types under 32 bits.
typedef struct wf_scatter_attributes {
  int32_t axis;
  int32_t op;
  int32_t is_distinct;  // no two updates meet, which only gradients care about
} wf_scatter_attributes;

// Matmul has no attributes: (..., M, K) times (..., K, N) gives (..., M, N). All three have one
// real float dtype and the same leading shape. Inputs have any strides, zero and negative too.

#define WF_MAX_SPATIAL 3

// A window that slides over the 1 to 3 spatial axes of a row-major, channels-last array. Along
// each, output place o and tap k meet input place o * stride + k * dilation - pad_low. Places
// outside the input are padding; how far they go at the end follows from the output's shape.
// Entries past `rank` are zero.
typedef struct wf_window {
  int64_t rank;
  int64_t size[WF_MAX_SPATIAL], stride[WF_MAX_SPATIAL], dilation[WF_MAX_SPATIAL];
  int64_t pad_low[WF_MAX_SPATIAL];  // may be negative
  int64_t input[WF_MAX_SPATIAL], output[WF_MAX_SPATIAL];
} wf_window;

// Three kernels over x (N, input..., C), w (O, size..., C / groups) and y (N, output..., O), all
// row-major and of one real float dtype. Conv, a cross-correlation with zero padding, takes (x, w)
// and gives y. Its adjoints take (y, w) and give x (input grad), or take (x, y) and give w (weight
// grad). The gradient of each is made of the other two.
typedef struct wf_conv_attributes {
  wf_window window;
  int64_t groups;
} wf_conv_attributes;

// Two kernels over a real x (N, input..., C), with a wf_window for attributes. Each window picks
// its first maximum of x in row-major order; NaN is the greatest, and padding is never picked.
// Every window holds an element. Max pool takes (x) and gives the picked elements, or (x, v) and
// gives the elements of v at those places. Max unpool takes (x, y) and gives x's shape: zeros,
// plus each element of y at its window's place. All share one dtype, a float except for (x) alone.

// Add patches has a wf_window with no padding. It takes row-major float32 or float64 patches
// (N, output..., C, size...) and gives (N, input..., C): zeros, plus each element at the place that
// its window's tap meets.
