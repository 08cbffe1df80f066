// Convolution and pooling over channels-last arrays: (N, spatial..., C).
//
// Each option of the window has two forms: one number for every spatial axis (.stride = 2), or its
// plural, a list with one per axis (.strides = WF_INTS(2, 1)). Setting both is a value error, and
// so is a window that is larger than the padded input. Along each axis the result has length (input
// + 2 * padding - dilation * (window - 1) - 1) / stride + 1.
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

typedef struct wf_pool_options {
  size_t size;
  int64_t window;    // required
  int64_t stride;    // default: the window
  int64_t padding;   // places at both ends that are never picked; no window may hold only these
  int64_t dilation;  // default: 1
  wf_ints windows, strides, paddings, dilations;
} wf_pool_options;

// The greatest element of each window of a real x, or NaN if there is one, channel by channel.
// The gradient goes to the window's first maximum.
WF_API wf_array wf_max_pool1d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_max_pool2d(wf_array x, const wf_pool_options *options);
WF_API wf_array wf_max_pool3d(wf_array x, const wf_pool_options *options);

#ifdef WF_SUGAR
#define wf_conv1d(...) WF_CALL_2(wf_conv1d, wf_conv_options, __VA_ARGS__, )
#define wf_conv2d(...) WF_CALL_2(wf_conv2d, wf_conv_options, __VA_ARGS__, )
#define wf_conv3d(...) WF_CALL_2(wf_conv3d, wf_conv_options, __VA_ARGS__, )
#define wf_max_pool1d(...) WF_CALL_1(wf_max_pool1d, wf_pool_options, __VA_ARGS__, )
#define wf_max_pool2d(...) WF_CALL_1(wf_max_pool2d, wf_pool_options, __VA_ARGS__, )
#define wf_max_pool3d(...) WF_CALL_1(wf_max_pool3d, wf_pool_options, __VA_ARGS__, )
#endif

#endif
