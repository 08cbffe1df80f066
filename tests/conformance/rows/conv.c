// Rows for convolution and pooling.
#include "reference.h"

// A single number in a form is the option for every axis, and a list is its plural.
static int64_t single(form *f, const char *name) {
  return option_list(f, name).count == 1 ? option(f, name, 0) : 0;
}

static wf_ints plural(form *f, const char *name) {
  return option_list(f, name).count > 1 ? option_list(f, name) : (wf_ints){0};
}

#define WINDOW_OPTIONS(f)                                                                         \
  .stride = single(f, "stride"), .strides = plural(f, "stride"), .padding = single(f, "padding"), \
  .paddings = plural(f, "padding"), .dilation = single(f, "dilation"),                            \
  .dilations = plural(f, "dilation")

static wf_array call_conv(const wf_array *x, form *f) {
  int rank = wf_ndim(x[0]) - 2;
  return (rank == 1   ? wf_conv1d
          : rank == 2 ? wf_conv2d
                      : wf_conv3d)(
      x[0], x[1], WF_OPTIONS(wf_conv_options, WINDOW_OPTIONS(f), .groups = option(f, "groups", 0)));
}

static wf_array call_pool(const wf_array *x, form *f) {
  int rank = wf_ndim(x[0]) - 2;
  return (rank == 1   ? wf_max_pool1d
          : rank == 2 ? wf_max_pool2d
                      : wf_max_pool3d)(
      x[0], WF_OPTIONS(wf_pool_options, WINDOW_OPTIONS(f), .window = single(f, "window"),
                       .windows = plural(f, "window")));
}

static tensor conv(const tensor *x, form *f) { return ref_conv(x[0], x[1], f); }
static tensor pool(const tensor *x, form *f) { return ref_max_pool(x[0], f); }

static wf_array call_layer(const wf_array *x, form *f) {
  return wf_relu(wf_add(call_conv(x, f), x[2]));
}

static tensor layer(const tensor *x, form *f) {
  return ref_relu(ref_add(rounded(conv(x, f)), x[2]));
}

// Finite differences reach neither large shapes nor ties, so these rows call the vjp themselves and
// have its adjoint for a reference. The op's own result serves as the cotangent.

static void conv_function(const wf_array *x, wf_array *y, void *f) { y[0] = call_conv(x, f); }
static void pool_function(const wf_array *x, wf_array *y, void *f) { y[0] = call_pool(x, f); }

static void relu_pool_function(const wf_array *x, wf_array *y, void *f) {
  y[0] = call_pool((wf_array[]){wf_relu(x[0])}, f);
}

static void pull_back(wf_function function, const wf_array *x, wf_array *gradients, form *f) {
  wf_array cotangent, y;
  function(x, &cotangent, f);
  wf_vjp(function, f, x, f->input_count, &cotangent, &y, 1, gradients);
}

static void call_conv_gradients(const wf_array *x, wf_array *y, form *f) {
  pull_back(conv_function, x, y, f);
}

static void conv_gradients(const tensor *x, tensor *y, form *f) {
  ref_conv_gradients(x[0], x[1], rounded(conv(x, f)), f, y);
}

static void call_scaled_gradients(const wf_array *x, wf_array *y, form *f) {
  call_conv_gradients(x, y, f);
  for (int i = 0; i < 2; i++) y[i] = wf_add(wf_mul(y[i], 0.125), x[i]);
}

static void scaled_gradients(const tensor *x, tensor *y, form *f) {
  conv_gradients(x, y, f);
  for (int i = 0; i < 2; i++)
    y[i] = ref_add(ref_mul(rounded(y[i]), constant(0.125, f->dtype)), x[i]);
}

static wf_array call_unpool(const wf_array *x, form *f) {
  wf_array gradient;
  pull_back(pool_function, x, &gradient, f);
  return gradient;
}

static tensor unpool(const tensor *x, form *f) { return ref_max_unpool(x[0], pool(x, f), f); }

static wf_array call_relu_unpool(const wf_array *x, form *f) {
  wf_array gradient;
  pull_back(relu_pool_function, x, &gradient, f);
  return gradient;
}

static tensor relu_unpool(const tensor *x, form *f) {
  tensor zero = constant(0, f->dtype), positive = ref_relu(x[0]);
  return ref_where(ref_less(zero, x[0]), unpool(&positive, f), zero);
}

#define FORMS_1D                                                                 \
  "(2,17,3) (5,4,3)", "(2,17,4) (6,3,2) stride=2 padding=3 dilation=2 groups=2", \
      "(1,19,18) (18,4,1) padding=3 groups=18", "(3,5,2) (7,5,2)",               \
      "(2,500,40) (48,3,40) stride=2 padding=1 large"

#define FORMS_2D                                                                             \
  "(2,7,8,3) (5,3,2,3)", "(2,7,6,1) (6,5,5,1) padding=2", "(2,5,4,9) (7,1,1,9)",             \
      "(1,9,8,2) (3,1,1,2) stride=2", "(1,9,10,2) (3,3,2,2) stride=(2,3) padding=(1,0)",     \
      "(1,9,8,2) (3,3,2,2) dilation=(2,3) padding=(0,2)", "(1,4,4,2) (3,2,2,2) padding=3",   \
      "(2,6,5,6) (9,3,3,2) groups=3 padding=1", "(1,6,7,19) (19,3,3,1) groups=19 padding=1", \
      "(1,7,7,4) (8,3,3,1) groups=4 stride=2", "(2,3,3,4) (5,3,3,4)", "(0,5,5,2) (3,2,2,2)", \
      "(2,5,5,0) (3,2,2,0)", "(1,4,5,17) (18,2,2,17)", "(100,28,28,1) (6,5,5,1) large",      \
      "(100,12,12,6) (16,5,5,6) large", "(2,13,11,67) (70,3,3,67) padding=1 large",          \
      "(2,45,47,3) (32,7,7,3) stride=2 padding=3 large", "(3,14,14,130) (65,1,1,130) large", \
      "(3,29,30,40) (40,3,3,1) groups=40 stride=2 padding=1 large",                          \
      "(2,12,12,64) (64,3,3,16) groups=4 padding=2 dilation=2 large"

#define FORMS_3D                                                                          \
  "(2,4,5,4,2) (3,2,3,2,2)",                                                              \
      "(1,5,6,5,4) (4,2,2,3,2) stride=(2,1,2) padding=(1,0,2) dilation=(1,2,1) groups=2", \
      "(2,9,10,11,8) (12,3,3,3,8) padding=1 large"

// Each reaches a path of the CPU's kernels. In order: wide pixels with some left over in each row,
// with a stride, and in a row that tasks share; one output channel; windows that skip most of the
// input; several spans of output, input and depthwise channels; few weights and many pixels;
// a depthwise window that is turned round, with more padding than it needs.
#define FORMS_OF_PATHS                                                                           \
  "(2,5,23,2) (3,3,3,2) padding=1", "(1,7,39,1) (5,3,3,1) stride=2", "(1,9001,2) (3,5,2) large", \
      "(1,6,37,1) (1,3,3,1)", "(1,30,41,3) (4,2,2,3) stride=(7,9) dilation=(2,3) padding=2",     \
      "(1,5,5,9) (300,2,2,9) large", "(1,5,5,300) (9,2,2,300) padding=1 large",                  \
      "(1,6,5,300) (300,2,3,1) groups=300 large", "(2,9,9,32) (32,3,3,1) groups=32",             \
      "(1,61,59,5) (7,3,3,5) padding=1 large",                                                   \
      "(1,5,6,3) (3,2,3,1) groups=3 padding=(3,1) dilation=(1,2)"

// Winograd's method: ragged tiles and channels; each padding; few tiles and layers of channels;
// several blocks of tiles and chunks of sums; several spans of channels.
#define FORMS_OF_TILES                                                                         \
  "(2,11,15,35) (37,3,3,35) padding=1 large", "(3,14,10,32) (32,3,3,32) padding=(0,3) large",  \
      "(5,4,4,130) (131,3,3,130) padding=1 large", "(2,39,44,16) (19,3,3,16) padding=1 large", \
      "(65,9,9,32) (33,3,3,32) padding=1 large"

// Windows that straddle the boxes of the CPU's tasks, apart and overlapping; many to a vector.
#define POOL_FORMS_OF_PATHS                                                               \
  "(1,93,95,3) window=2 large", "(1,30011,3) window=3 stride=2 padding=1 large",          \
      "(1,71,67,21) window=3 stride=1 dilation=2 padding=1 large", "(2,5,67,1) window=2", \
      "(2,4,35,2) window=(2,3) stride=1", "(1,4,6,32) window=2"

#define POOL_FORMS_2D                                                                   \
  "(2,6,8,3) window=2", "(1,7,9,19) window=3 stride=2 padding=1", "(2,7,5,1) window=2", \
      "(1,8,9,2) window=(3,2) stride=(1,3) dilation=(2,1)", "(2,3,4,5) window=(3,4)",   \
      "(1,3,3,2) window=1", "(0,4,4,2) window=2", "(100,24,24,6) window=2 large",       \
      "(100,8,8,16) window=2 large", "(2,33,31,67) window=3 stride=2 padding=1 large"

#define POOL_FORMS_1D "(2,17,3) window=2", "(2,17,5) window=4 stride=1 padding=2 dilation=2"
#define POOL_FORMS_3D "(2,4,6,4,3) window=2", "(1,5,5,6,2) window=(2,3,2) stride=(1,2,2) padding=1"

// For a GPU's cooperative matrices, with channels in eights and not.
#define FORMS_OF_SQUARES \
  "(1,5,6,24) (24,2,2,24) padding=1", "(2,9,8,38) (34,3,2,19) groups=2 stride=2 large"

// Weights are finite, since an infinite one times the padding may or may not give NaN.
#define CONV_INPUTS .inputs = {{-1, 1}, {-0.25, 0.25, .is_tame = true}, {-0.25, 0.5}}
#define CONVOLUTION                                                                      \
  .call = call_conv, .reference = conv, .dtypes = FLOATS, .refuses = INTEGRAL | COMPLEX, \
  CONV_INPUTS, .measure = NORM, .gradient = SMOOTH
#define GRADIENT_INPUTS .inputs = {{-1, 1, .is_tame = true}, {-0.25, 0.25, .is_tame = true}}
#define CONV_GRADIENTS .output_count = 2, .dtypes = FLOATS, .measure = NORM, GRADIENT_INPUTS
#define POOLING                                                                                   \
  .call = call_pool, .reference = pool, .dtypes = REALS, .refuses = COMPLEX, .inputs = {{-9, 5}}, \
  .any_zero_sign = true, .gradient = KINKED

static const row windows[] = {
    {"conv1d", CONVOLUTION, .forms = FORMS(FORMS_1D)},
    {"conv2d", CONVOLUTION,
     .forms = FORMS(FORMS_2D, "(1,5,5,3) (4,3,3,2) fails=value", "(1,2,2,1) (1,3,3,1) fails=value",
                    "(1,5,5,4) (3,3,3,2) groups=2 fails=value")},
    {"conv3d", CONVOLUTION, .forms = FORMS(FORMS_3D)},
    {"conv2d/paths", CONVOLUTION, .forms = FORMS(FORMS_OF_PATHS, FORMS_OF_TILES)},
    {"conv2d/gradients", .call_many = call_conv_gradients, .reference_many = conv_gradients,
     CONV_GRADIENTS, .forms = FORMS(FORMS_2D, FORMS_1D, FORMS_3D, FORMS_OF_PATHS, FORMS_OF_TILES)},
    {"conv2d/gradients of images that are not finite", .call_many = call_conv_gradients,
     .reference_many = conv_gradients, .output_count = 2, .dtypes = FLOATS, .measure = NORM,
     CONV_INPUTS, .forms = FORMS("(2,7,8,3) (5,3,2,3)", "(3,14,14,33) (34,3,3,33) large")},
    {"conv2d/gradients with epilogues", .call_many = call_scaled_gradients,
     .reference_many = scaled_gradients, CONV_GRADIENTS,
     .forms = FORMS("(2,7,8,3) (5,3,2,3)", "(1,9,8,2) (3,1,1,2) stride=2", "(0,5,5,2) (3,2,2,2)",
                    "(1,6,7,19) (19,3,3,1) groups=19", "(100,12,12,6) (16,5,5,6) large",
                    "(2,27,28,18) (21,3,3,18) padding=1 large", "(2,13,11,33) (34,3,3,33) large")},
    {"conv2d/in squares", .call = call_conv, .reference = conv, .dtypes = HALVES, CONV_INPUTS,
     .forms = FORMS(FORMS_OF_SQUARES), .measure = NORM},
    {"conv2d/gradients in squares", .call_many = call_conv_gradients,
     .reference_many = conv_gradients, .output_count = 2, .dtypes = HALVES, .measure = NORM,
     GRADIENT_INPUTS, .forms = FORMS(FORMS_OF_SQUARES)},
    {"conv2d/bias and relu", .call = call_layer, .reference = layer, .dtypes = FLOATS, CONV_INPUTS,
     .forms = FORMS("(2,7,8,3) (5,3,2,3) (5)", "(2,5,4,9) (7,1,1,9) (2,5,4,7)",
                    "(1,6,7,19) (19,3,3,1) (6,1,1) groups=19 padding=1",
                    "(2,6,5,6) (9,3,3,2) (9) groups=3", "(2,5,5,0) (3,2,2,0) (3)",
                    "(100,28,28,1) (6,5,5,1) (6) large", "(100,12,12,6) (16,5,5,6) (16) large",
                    "(2,13,11,67) (70,3,3,67) (70) padding=1 large"),
     .measure = NORM, .gradient = KINKED},
    {"max_pool1d", POOLING, .forms = FORMS(POOL_FORMS_1D)},
    {"max_pool2d", POOLING,
     .forms = FORMS(POOL_FORMS_2D, "(1,4,4,1) fails=value", "(1,4,4,1) window=5 fails=value",
                    "(1,4,4,1) window=2 padding=2 fails=value")},
    {"max_pool3d", POOLING, .forms = FORMS(POOL_FORMS_3D)},
    {"max_pool2d/paths", POOLING, .forms = FORMS(POOL_FORMS_OF_PATHS)},
    {"max_pool2d/gradient goes to the first maximum", .call = call_unpool, .reference = unpool,
     .dtypes = FLOATS,
     .forms = FORMS(POOL_FORMS_2D, POOL_FORMS_1D, POOL_FORMS_3D, POOL_FORMS_OF_PATHS),
     .inputs = {{.has_ties = true}}, .measure = NORM},
    {"max_pool2d/gradient through relu", .call = call_relu_unpool, .reference = relu_unpool,
     .dtypes = FLOATS, .forms = FORMS(POOL_FORMS_2D),
     .inputs = {{.is_tame = true, .has_ties = true}}, .measure = NORM},
};

REGISTER(windows)
