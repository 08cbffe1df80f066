// Layers and losses.
//
// A layer keeps its parameters in a wf_params, as "<name>.weight" and "<name>.bias", in MLX's
// layouts. It creates them on first use, sized to fit its input and uniform within
// +-1 / sqrt(inputs per output). Its input is a real float, and it casts its parameters to that
// dtype: a bfloat16 input gives mixed precision, with float32 parameters and gradients.
#ifndef WEFT_NN_H
#define WEFT_NN_H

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

typedef struct wf_cross_entropy_options {
  size_t size;
  double label_smoothing;  // the share of the target, from 0 to 1, that is spread over all classes
} wf_cross_entropy_options;

// Each example's -log(softmax(logits)[label]), for real float logits (..., classes) and integer
// labels (...). The result has the labels' shape, and is float32, or float64 for float64 logits.
// A logit of -infinity rules its class out. A label that is negative or too large is an index
// error when the result is evaluated; the message gives a negative one as at most -classes - 1.
WF_API wf_array wf_cross_entropy(wf_array logits, wf_array labels,
                                 const wf_cross_entropy_options *options);

#ifdef WF_SUGAR
#define wf_nn_linear(...) WF_CALL_3(wf_nn_linear, wf_nn_linear_options, __VA_ARGS__, )
#define wf_nn_conv2d(...) WF_CALL_3(wf_nn_conv2d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_cross_entropy(...) WF_CALL_2(wf_cross_entropy, wf_cross_entropy_options, __VA_ARGS__, )
#endif

#endif
