// Layers. Those for sequences are in sequence.h, and pooling is in conv.h.
//
// A layer keeps its parameters in a wf_params, as "<name>.weight" and "<name>.bias", with MLX's
// names and layouts. It creates them on first use, sized to fit its input and, unless it says
// otherwise, uniform within +-1 / sqrt(inputs per output). Its input is a real float, and it casts
// its parameters to that dtype: a bfloat16 input gives mixed precision, with float32 parameters and
// gradients.
#ifndef WEFT_NN_H
#define WEFT_NN_H

#include <weft/fast.h>
#include <weft/params.h>

typedef struct wf_nn_linear_options {
  size_t size;
  int64_t features;  // of the result; required
  bool no_bias;
  wf_initializer initializer;  // of the weight; with one, the bias starts at zero
  void *context;
} wf_nn_linear_options;

// x times the transposed weight (features, inputs), plus the bias (features): takes (..., inputs)
// and gives (..., features). With an embedding's name and no bias, it is the tied output layer.
WF_API wf_array wf_nn_linear(wf_params *params, const char *name, wf_array x,
                             const wf_nn_linear_options *options);

// y[k] = b . weight[k] a + bias[k], for a (..., A), b (..., B) and a weight (features, B, A).
WF_API wf_array wf_nn_bilinear(wf_params *params, const char *name, wf_array a, wf_array b,
                               const wf_nn_linear_options *options);

typedef struct wf_nn_embedding_options {
  size_t size;
  int64_t count, features;     // required
  wf_dtype dtype;              // of the result; default: the weight's
  wf_initializer initializer;  // default: normal, with a variance of 1 / features
  void *context;
} wf_nn_embedding_options;

// The rows of a weight (count, features) for integer ids (...), as (..., features). An id that is
// negative or too large is an index error when the result is evaluated.
WF_API wf_array wf_nn_embedding(wf_params *params, const char *name, wf_array ids,
                                const wf_nn_embedding_options *options);

// Quantises, in one of MLX's modes, each matrix "<name>.weight" that matches `pattern` (as in
// wf_params_freeze) and whose rows are whole groups. It is a value error if there is none.
// "<name>.scales" and "<name>.biases" appear beside it, as in MLX's files, and none of the three is
// trained. Linear layers and embeddings use such weights as they find them, also after loading.
WF_API wf_status wf_params_quantize(wf_params *params, const char *pattern,
                                    const wf_quantize_options *options);

// The window's options have the two forms and the defaults that conv.h describes.
typedef struct wf_nn_conv_options {
  size_t size;
  int64_t channels;  // of the result; required
  int64_t kernel;    // the window's length; required
  int64_t stride, padding, dilation;
  wf_ints kernels, strides, paddings, dilations;
  int64_t groups;
  bool no_bias;
  wf_initializer initializer;  // as in wf_nn_linear
  void *context;
  int64_t output_padding;  // only for a transposed convolution
  wf_ints output_paddings;
} wf_nn_conv_options;

// A convolution with a weight (channels, window..., C / groups), plus the bias (channels): takes
// (N, spatial..., C) and gives (N, result..., channels).
WF_API wf_array wf_nn_conv1d(wf_params *params, const char *name, wf_array x,
                             const wf_nn_conv_options *options);
WF_API wf_array wf_nn_conv2d(wf_params *params, const char *name, wf_array x,
                             const wf_nn_conv_options *options);
WF_API wf_array wf_nn_conv3d(wf_params *params, const char *name, wf_array x,
                             const wf_nn_conv_options *options);
WF_API wf_array wf_nn_conv_transpose1d(wf_params *params, const char *name, wf_array x,
                                       const wf_nn_conv_options *options);
WF_API wf_array wf_nn_conv_transpose2d(wf_params *params, const char *name, wf_array x,
                                       const wf_nn_conv_options *options);
WF_API wf_array wf_nn_conv_transpose3d(wf_params *params, const char *name, wf_array x,
                                       const wf_nn_conv_options *options);

// Every norm has a weight (C) that starts at one, and all but the RMS norm have a bias (C) that
// starts at zero. They take (..., C), and find their statistics in float32 at least.
typedef struct wf_nn_norm_options {
  size_t size;
  wf_optional_float eps;  // added to the variance; default: 1e-5
  bool no_weight, no_bias;
} wf_nn_norm_options;

// Normalises along the last axis, as in fast.h.
WF_API wf_array wf_nn_layer_norm(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_norm_options *options);
WF_API wf_array wf_nn_rms_norm(wf_params *params, const char *name, wf_array x,
                               const wf_nn_norm_options *options);

// Normalises each channel of each example of (N, spatial..., C).
WF_API wf_array wf_nn_instance_norm(wf_params *params, const char *name, wf_array x,
                                    const wf_nn_norm_options *options);

typedef struct wf_nn_group_norm_options {
  size_t size;
  int64_t groups;    // divides C; required
  bool interleaved;  // channel c is in group c % groups, as in MLX by default
  wf_optional_float eps;
  bool no_weight, no_bias;
} wf_nn_group_norm_options;

// The same for each run of C / groups channels, as in PyTorch. There may be no spatial axis.
WF_API wf_array wf_nn_group_norm(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_group_norm_options *options);

typedef struct wf_nn_batch_norm_options {
  size_t size;
  wf_optional_float momentum;  // a batch's share in the running statistics; default: 0.1
  bool no_running_statistics;  // uses the batch's own in either mode
  wf_optional_float eps;
  bool no_weight, no_bias;
} wf_nn_batch_norm_options;

// Normalises each channel over all other axes of (N, ..., C). In training it uses the batch's mean
// and variance, and each step advances the state "<name>.running_mean" and "<name>.running_var"
// (the unbiased variance). In evaluation it uses those.
WF_API wf_array wf_nn_batch_norm(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_batch_norm_options *options);

// In training, zeroes each element with the probability `rate`, in [0, 1), and divides the rest by
// 1 - rate. It draws from the thread's random state. In evaluation, it gives x.
WF_API wf_array wf_nn_dropout(const wf_params *params, wf_array x, double rate);

// The same for whole channels of (N, spatial..., C) or (spatial..., C).
WF_API wf_array wf_nn_dropout1d(const wf_params *params, wf_array x, double rate);
WF_API wf_array wf_nn_dropout2d(const wf_params *params, wf_array x, double rate);
WF_API wf_array wf_nn_dropout3d(const wf_params *params, wf_array x, double rate);

typedef struct wf_nn_prelu_options {
  size_t size;
  bool per_channel;         // a weight (C) for the last axis, in place of (1)
  wf_optional_float slope;  // its first value; default: 0.25
} wf_nn_prelu_options;

// wf_prelu with a slope that is learnt.
WF_API wf_array wf_nn_prelu(wf_params *params, const char *name, wf_array x,
                            const wf_nn_prelu_options *options);

typedef enum wf_upsample_mode {
  WF_UPSAMPLE_NEAREST = 0,
  WF_UPSAMPLE_LINEAR,
  WF_UPSAMPLE_CUBIC
} wf_upsample_mode;

typedef struct wf_upsample_options {
  size_t size;
  double scale;     // of every spatial axis, whose new length is rounded down
  wf_ints lengths;  // in place of a scale: one for each spatial axis, below 2^31
  wf_upsample_mode mode;
  bool align_corners;  // the first and last samples keep their places; not for the nearest
  bool antialias;      // widens the filter when shrinking, as Pillow does; not with the above
} wf_upsample_options;

// Resizes (N, spatial..., C), as PyTorch's interpolate does when it is given the new lengths.
// Only the nearest mode takes dtypes other than floats.
WF_API wf_array wf_upsample(wf_array x, const wf_upsample_options *options);

#ifdef WF_SUGAR
#define wf_nn_linear(...) WF_CALL_3(wf_nn_linear, wf_nn_linear_options, __VA_ARGS__, )
#define wf_nn_bilinear(...) WF_CALL_4(wf_nn_bilinear, wf_nn_linear_options, __VA_ARGS__, )
#define wf_nn_embedding(...) WF_CALL_3(wf_nn_embedding, wf_nn_embedding_options, __VA_ARGS__, )
#define wf_params_quantize(...) WF_CALL_2(wf_params_quantize, wf_quantize_options, __VA_ARGS__, )
#define wf_nn_conv1d(...) WF_CALL_3(wf_nn_conv1d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_conv2d(...) WF_CALL_3(wf_nn_conv2d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_conv3d(...) WF_CALL_3(wf_nn_conv3d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_conv_transpose1d(...) \
  WF_CALL_3(wf_nn_conv_transpose1d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_conv_transpose2d(...) \
  WF_CALL_3(wf_nn_conv_transpose2d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_conv_transpose3d(...) \
  WF_CALL_3(wf_nn_conv_transpose3d, wf_nn_conv_options, __VA_ARGS__, )
#define wf_nn_layer_norm(...) WF_CALL_3(wf_nn_layer_norm, wf_nn_norm_options, __VA_ARGS__, )
#define wf_nn_rms_norm(...) WF_CALL_3(wf_nn_rms_norm, wf_nn_norm_options, __VA_ARGS__, )
#define wf_nn_instance_norm(...) WF_CALL_3(wf_nn_instance_norm, wf_nn_norm_options, __VA_ARGS__, )
#define wf_nn_group_norm(...) WF_CALL_3(wf_nn_group_norm, wf_nn_group_norm_options, __VA_ARGS__, )
#define wf_nn_batch_norm(...) WF_CALL_3(wf_nn_batch_norm, wf_nn_batch_norm_options, __VA_ARGS__, )
#define wf_nn_prelu(...) WF_CALL_3(wf_nn_prelu, wf_nn_prelu_options, __VA_ARGS__, )
#define wf_upsample(...) WF_CALL_1(wf_upsample, wf_upsample_options, __VA_ARGS__, )
#endif

#endif
