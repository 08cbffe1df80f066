// Convolution and pooling over channels-last arrays: (N, spatial..., C).
//
// Each option of the window has two forms: one number for every spatial axis (.stride = 2), or its
// plural, a list with one per axis (.strides = WF_INTS(2, 1)). Setting both is a value error, and
// so is a window that is larger than the padded input. Along each axis the result has length (input
// + 2 * padding - dilation * (window - 1) - 1) / stride + 1.
//
// On the CPU, a large 3x3 convolution with stride 1 and its gradients use Winograd's method, except
// in float64. Its error is about 1e-6 of the result's norm, not of each element, so results that a
// direct sum would give exactly, such as zeros and whole numbers, may come out slightly off.
#ifndef WEFT_CONV_H
#define WEFT_CONV_H

#include <weft/array.h>

typedef struct wf_conv_options {
  size_t size;
  int64_t stride;    // default: 1
  int64_t padding;   // zeros at both ends
  int64_t dilation;  // the distance between taps; default: 1
  wf_ints strides, paddings, dilations;
  int64_t groups;  // divides C and O; default: 1
} wf_conv_options;

// Cross-correlates x (N, spatial..., C) with `weight` (O, window..., C / groups), giving
// (N, result..., O). They must promote to a real float. Sums of 16-bit floats are kept in float32.
WF_API wf_array wf_conv1d(wf_array x, wf_array weight, const wf_conv_options *options);
WF_API wf_array wf_conv2d(wf_array x, wf_array weight, const wf_conv_options *options);
WF_API wf_array wf_conv3d(wf_array x, wf_array weight, const wf_conv_options *options);

typedef struct wf_conv_general_options {
  size_t size;
  int64_t stride;
  int64_t padding;  // a negative one crops
  int64_t dilation;
  int64_t input_dilation;  // the distance that x's elements are spread to, with zeros; default: 1
  wf_ints strides, paddings, dilations, input_dilations;
  wf_ints end_paddings;  // for the far end of each axis, if that differs
  int64_t groups;
  bool flip;  // reverses the window, which gives a true convolution
} wf_conv_general_options;

// The same along 1 to 3 spatial axes, as many as x has, with more options.
WF_API wf_array wf_conv_general(wf_array x, wf_array weight,
                                const wf_conv_general_options *options);

typedef struct wf_conv_transpose_options {
  size_t size;
  int64_t stride;
  int64_t padding;  // places dropped from both ends of the result
  int64_t dilation;
  int64_t output_padding;  // places added at its far end
  wf_ints strides, paddings, dilations, output_paddings;
  int64_t groups;
} wf_conv_transpose_options;

// The adjoint of a convolution: place i of x and tap k add to place i * stride + k * dilation -
// padding. Dtypes and layouts are as above, so `weight` is (O, window..., C / groups). An axis gets
// length (input - 1) * stride + dilation * (window - 1) + 1 - 2 * padding + output_padding.
WF_API wf_array wf_conv_transpose1d(wf_array x, wf_array weight,
                                    const wf_conv_transpose_options *options);
WF_API wf_array wf_conv_transpose2d(wf_array x, wf_array weight,
                                    const wf_conv_transpose_options *options);
WF_API wf_array wf_conv_transpose3d(wf_array x, wf_array weight,
                                    const wf_conv_transpose_options *options);

// Which results wf_convolve gives, for vectors of lengths M >= N.
typedef enum wf_convolve_mode {
  WF_CONVOLVE_FULL = 0,  // M + N - 1: wherever they overlap
  WF_CONVOLVE_SAME,      // the middle M of those
  WF_CONVOLVE_VALID      // M - N + 1: where they overlap wholly
} wf_convolve_mode;

// NumPy's convolution of two vectors that are not empty, which must promote to a real float.
WF_API wf_array wf_convolve(wf_array a, wf_array b, wf_convolve_mode mode);

typedef struct wf_pool_options {
  size_t size;
  int64_t window;    // required
  int64_t stride;    // default: the window
  int64_t padding;   // places at both ends
  int64_t dilation;  // default: 1
  wf_ints windows, strides, paddings, dilations;
} wf_pool_options;

// The greatest element of each window of a real x, or NaN if there is one, channel by channel.
// Padding is never picked, and no window may hold only that. The gradient goes to the window's
// first maximum.
WF_API wf_array wf_max_pool1d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_max_pool2d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_max_pool3d(wf_array x, const wf_pool_options *options);

// The mean of each window of a real x, in which padding counts as zeros. Bool and integers give
// float32.
WF_API wf_array wf_avg_pool1d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_avg_pool2d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_avg_pool3d(wf_array x, const wf_pool_options *options);

typedef struct wf_patch_options {
  size_t size;
  int64_t window;    // required
  int64_t stride;    // default: 1
  int64_t padding;   // zeros at both ends
  int64_t dilation;  // default: 1
  wf_ints windows, strides, paddings, dilations;
} wf_patch_options;

// One row for each window over x, which has any dtype and 1 to 3 spatial axes. For (N, H, W, C)
// that is (N * oH * oW, C * kH * kW), with the channel slowest within a row.
WF_API wf_array wf_im2col(wf_array x, const wf_patch_options *options);

// Its adjoint: an array of `shape`, (N, spatial..., C), with each row of `columns` added to the
// places of its window. The dtype is kept, and 16-bit floats are rounded once.
WF_API wf_array wf_col2im(wf_array columns, wf_ints shape, const wf_patch_options *options);

#ifdef WF_SUGAR
#define wf_conv1d(...) WF_CALL_2(wf_conv1d, wf_conv_options, __VA_ARGS__, )
#define wf_conv2d(...) WF_CALL_2(wf_conv2d, wf_conv_options, __VA_ARGS__, )
#define wf_conv3d(...) WF_CALL_2(wf_conv3d, wf_conv_options, __VA_ARGS__, )
#define wf_conv_general(...) WF_CALL_2(wf_conv_general, wf_conv_general_options, __VA_ARGS__, )
#define wf_conv_transpose1d(...) \
  WF_CALL_2(wf_conv_transpose1d, wf_conv_transpose_options, __VA_ARGS__, )
#define wf_conv_transpose2d(...) \
  WF_CALL_2(wf_conv_transpose2d, wf_conv_transpose_options, __VA_ARGS__, )
#define wf_conv_transpose3d(...) \
  WF_CALL_2(wf_conv_transpose3d, wf_conv_transpose_options, __VA_ARGS__, )
#define wf_max_pool1d(...) WF_CALL_1(wf_max_pool1d, wf_pool_options, __VA_ARGS__, )
#define wf_max_pool2d(...) WF_CALL_1(wf_max_pool2d, wf_pool_options, __VA_ARGS__, )
#define wf_max_pool3d(...) WF_CALL_1(wf_max_pool3d, wf_pool_options, __VA_ARGS__, )
#define wf_avg_pool1d(...) WF_CALL_1(wf_avg_pool1d, wf_pool_options, __VA_ARGS__, )
#define wf_avg_pool2d(...) WF_CALL_1(wf_avg_pool2d, wf_pool_options, __VA_ARGS__, )
#define wf_avg_pool3d(...) WF_CALL_1(wf_avg_pool3d, wf_pool_options, __VA_ARGS__, )
#define wf_im2col(...) WF_CALL_1(wf_im2col, wf_patch_options, __VA_ARGS__, )
#define wf_col2im(...) WF_CALL_2(wf_col2im, wf_patch_options, __VA_ARGS__, )
#endif

#endif
