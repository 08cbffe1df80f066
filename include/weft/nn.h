// Layers. The norms and the cross-entropy loss are in fast.h.
//
// A layer keeps its parameters in a wf_params, as "<name>.weight" and "<name>.bias", in MLX's
// layouts. It creates them on first use, sized to fit its input and uniform within
// +-1 / sqrt(inputs per output). Its input is a real float, and it casts its parameters to that
// dtype: a bfloat16 input gives mixed precision, with float32 parameters and gradients.
#ifndef WEFT_NN_H
#define WEFT_NN_H

#include <weft/fast.h>
#include <weft/params.h>

typedef struct wf_nn_linear_options {
  size_t size;
  int64_t features;  // of the result; required
  bool no_bias;
} wf_nn_linear_options;

// x times the transposed weight (features, inputs), plus the bias (features): takes (..., inputs)
// and gives (..., features).
WF_API wf_array wf_nn_linear(wf_params *params, const char *name, wf_array x,
                             const wf_nn_linear_options *options);

// The window's options have the two forms and the defaults that conv.h describes.
typedef struct wf_nn_conv_options {
  size_t size;
  int64_t channels;  // of the result; required
  int64_t kernel;    // the window's length; required
  int64_t stride, padding, dilation;
  wf_ints kernels, strides, paddings, dilations;
  int64_t groups;
  bool no_bias;
} wf_nn_conv_options;

// wf_conv2d with a weight (channels, kH, kW, C / groups), plus the bias (channels): takes
// (N, H, W, C) and gives (N, H', W', channels).
WF_API wf_array wf_nn_conv2d(wf_params *params, const char *name, wf_array x,
                             const wf_nn_conv_options *options);

#ifdef WF_SUGAR
#define wf_nn_linear(...) WF_CALL_3(wf_nn_linear, wf_nn_linear_options, __VA_ARGS__, )
#define wf_nn_conv2d(...) WF_CALL_3(wf_nn_conv2d, wf_nn_conv_options, __VA_ARGS__, )
#endif

#endif
