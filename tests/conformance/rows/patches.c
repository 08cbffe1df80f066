// Rows for general and transposed convolutions, average pooling, im2col and col2im.
#include "reference.h"

#define WINDOW_OPTIONS(f)                                                     \
  .strides = option_list(f, "stride"), .paddings = option_list(f, "padding"), \
  .dilations = option_list(f, "dilation")

static int rank_of(const tensor *x) { return x->shape.count - 2; }
static int64_t channels_of(const tensor *x) { return x->shape.at[x->shape.count - 1]; }

static int64_t reach_of(const tensor *weight, int axis, form *f) {
  return option_at(f, "dilation", axis, 1) * (weight->shape.at[1 + axis] - 1);
}

// Along one axis, the place of the result that place `from` of x adds to through `tap`; it may be
// outside the result.
typedef int64_t (*destination)(int64_t from, int64_t tap, int axis, const tensor *weight, form *f);

static tensor convolve(const tensor *x, dims shape, destination aim, form *f) {
  const tensor *weight = &x[1];
  int rank = rank_of(x);
  shape.at[rank + 1] = weight->shape.at[0];
  int64_t inputs = channels_of(weight), outputs = weight->shape.at[0] / option(f, "groups", 1);
  tensor out = zeros(x->dtype, shape);
  FOR_EACH_INDEX(from, place, x->shape) {
    int64_t channel = from.at[rank + 1];
    dims taps = weight->shape;
    taps.at[0] = outputs;
    taps.at[rank + 1] = 1;
    dims tap = {.count = taps.count};
    do {
      dims to = from, at = tap;
      bool is_inside = true;
      for (int axis = 0; is_inside && axis < rank; axis++) {
        to.at[1 + axis] = aim(from.at[1 + axis], tap.at[1 + axis], axis, weight, f);
        is_inside = to.at[1 + axis] >= 0 && to.at[1 + axis] < shape.at[1 + axis];
      }
      to.at[rank + 1] = at.at[0] = channel / inputs * outputs + tap.at[0];
      at.at[rank + 1] = channel % inputs;
      if (is_inside)
        element_at(&out, &to)->real += x->at[place].real * element_at(weight, &at)->real;
    } while (next_index(&tap, &taps));
  }
  return out;
}

static wf_array call_general(const wf_array *x, form *f) {
  return wf_conv_general(x[0], x[1], WINDOW_OPTIONS(f), .end_paddings = option_list(f, "end"),
                         .input_dilations = option_list(f, "spread"),
                         .groups = option(f, "groups", 0), .flip = option(f, "flip", 0));
}

static int64_t aim_general(int64_t from, int64_t tap, int axis, const tensor *weight, form *f) {
  if (option(f, "flip", 0)) tap = weight->shape.at[1 + axis] - 1 - tap;
  int64_t start = from * option_at(f, "spread", axis, 1) + option_at(f, "padding", axis, 0) -
                  tap * option_at(f, "dilation", axis, 1);
  int64_t stride = option_at(f, "stride", axis, 1);
  return start % stride ? -1 : start / stride;
}

static tensor general(const tensor *x, form *f) {
  dims shape = x->shape;
  for (int axis = 0; axis < rank_of(x); axis++) {
    int64_t low = option_at(f, "padding", axis, 0), high = option_at(f, "end", axis, low);
    int64_t last = (shape.at[1 + axis] - 1) * option_at(f, "spread", axis, 1) + low + high;
    shape.at[1 + axis] = (last - reach_of(x + 1, axis, f)) / option_at(f, "stride", axis, 1) + 1;
  }
  return convolve(x, shape, aim_general, f);
}

static wf_array call_transposed(const wf_array *x, form *f) {
  int ndim = wf_ndim(x[0]);
  return (ndim == 3   ? wf_conv_transpose1d
          : ndim == 4 ? wf_conv_transpose2d
                      : wf_conv_transpose3d)(
      x[0], x[1],
      WF_OPTIONS(wf_conv_transpose_options, WINDOW_OPTIONS(f),
                 .output_paddings = option_list(f, "extra"), .groups = option(f, "groups", 0)));
}

static int64_t aim_transposed(int64_t from, int64_t tap, int axis, const tensor *weight, form *f) {
  return from * option_at(f, "stride", axis, 1) + tap * option_at(f, "dilation", axis, 1) -
         option_at(f, "padding", axis, 0);
}

static tensor transposed(const tensor *x, form *f) {
  dims shape = x->shape;
  for (int axis = 0; axis < rank_of(x); axis++) {
    shape.at[1 + axis] = (shape.at[1 + axis] - 1) * option_at(f, "stride", axis, 1) +
                         reach_of(x + 1, axis, f) + 1 - 2 * option_at(f, "padding", axis, 0) +
                         option_at(f, "extra", axis, 0);
  }
  return convolve(x, shape, aim_transposed, f);
}

// For (N, result..., C, window), the place in an image of `shape` that is read, or -1 for padding.
static tensor patch_places(dims shape, bool tiles, form *f) {
  dims result = shape, window = dims_of(option_list(f, "window")), stride = window;
  for (int i = 0; i < window.count; i++) {
    stride.at[i] = option_at(f, "stride", i, tiles ? window.at[i] : 1);
    int64_t reach = option_at(f, "dilation", i, 1) * (window.at[i] - 1);
    result.at[1 + i] =
        (shape.at[1 + i] + 2 * option_at(f, "padding", i, 0) - reach - 1) / stride.at[i] + 1;
  }
  result.at[result.count++] = size_of(window);
  tensor places = zeros(WF_INT64, result);
  FOR_EACH_INDEX(index, place, result) {
    dims tap = index_at(&window, index.at[shape.count]);
    int64_t pixel = index.at[0];
    for (int i = 0; pixel >= 0 && i < window.count; i++) {
      int64_t at = index.at[1 + i] * stride.at[i] + tap.at[i] * option_at(f, "dilation", i, 1) -
                   option_at(f, "padding", i, 0);
      pixel = at < 0 || at >= shape.at[1 + i] ? -1 : pixel * shape.at[1 + i] + at;
    }
    int last = shape.count - 1;
    places.at[place].integer = pixel < 0 ? -1 : pixel * shape.at[last] + index.at[last];
  }
  return places;
}

static tensor patches_of(tensor x, bool tiles, form *f) {
  tensor places = patch_places(x.shape, tiles, f), out = zeros(x.dtype, places.shape);
  for (int64_t i = 0; i < out.size; i++)
    if (places.at[i].integer >= 0) out.at[i] = x.at[places.at[i].integer];
  return out;
}

static wf_array call_average(const wf_array *x, form *f) {
  int ndim = wf_ndim(x[0]);
  return (ndim == 3   ? wf_avg_pool1d
          : ndim == 4 ? wf_avg_pool2d
                      : wf_avg_pool3d)(
      x[0], WF_OPTIONS(wf_pool_options, WINDOW_OPTIONS(f), .windows = option_list(f, "window")));
}

static element reduce_mean(const element *values, int64_t count, wf_dtype dtype) {
  return (element){.real = reduce_sum(values, count, dtype).real / (double)count};
}

static tensor average(const tensor *x, form *f) {
  tensor a = is_integral(x->dtype) ? ref_astype(x[0], WF_FLOAT32) : x[0];
  return reduced(reduce_mean, a.dtype, patches_of(a, true, f), WF_AXES(-1), false);
}

static wf_array call_im2col(const wf_array *x, form *f) {
  return wf_im2col(x[0], WINDOW_OPTIONS(f), .windows = option_list(f, "window"));
}

static tensor im2col(const tensor *x, form *f) {
  tensor patches = patches_of(x[0], false, f);
  dims pixels = patches.shape;
  pixels.count -= 2;
  return ref_reshape(patches, DIMS(size_of(pixels), channels_of(x) * channels_of(&patches)));
}

static wf_array call_col2im(const wf_array *x, form *f) {
  return wf_col2im(x[0], option_list(f, "shape"), WINDOW_OPTIONS(f),
                   .windows = option_list(f, "window"));
}

static tensor col2im(const tensor *x, form *f) {
  tensor out = zeros(x->dtype, dims_of(option_list(f, "shape")));
  tensor places = patch_places(out.shape, false, f);
  for (int64_t i = 0; i < x->size; i++) {
    int64_t place = places.at[i].integer;
    if (place >= 0) out.at[place] = element_add(out.at[place], x->at[i]);
  }
  return out;
}

// Weights are finite, since an infinite one times the padding may or may not give NaN.
#define CONVOLUTION                                                                     \
  .dtypes = FLOATS, .refuses = INTEGRAL | COMPLEX, .measure = NORM, .gradient = SMOOTH, \
  .inputs = {{-1, 1}, {-0.25, 0.25, .is_tame = true}}

static const row patches[] = {
    {"conv_general", .call = call_general, .reference = general, CONVOLUTION,
     .forms =
         FORMS("(1,5,4,2) (3,2,3,2) padding=(1,0) end=(0,2) stride=(2,1) flip=1",
               "(2,5,4) (2,3,2) spread=2 padding=1 groups=2",
               "(1,3,4,1) (2,2,2,1) spread=(3,1) stride=(2,2) dilation=(1,2) flip=1",
               "(1,9,2) (2,2,2) padding=-2 end=-1", "(1,6,2) (2,2,2) padding=-3 end=5 spread=2",
               "(1,3,1) (2,2,1) padding=5 end=-4", "(1,2,3,2,1) (2,2,2,1,1) spread=(2,1,2)",
               "(0,4,2) (3,2,2) spread=2", "(4,2) (3,2) fails=value",
               "(1,2,1) (1,4,1) spread=2 fails=value", "(1,4,1) (1,2,1) spread=0 fails=value")},
    {"conv_transpose1d", "conv_transpose2d conv_transpose3d", .call = call_transposed,
     .reference = transposed, CONVOLUTION,
     .forms =
         FORMS("(1,3,4,2) (3,3,2,2) stride=(2,3) padding=(1,0) extra=(1,2)",
               "(2,4,4) (6,3,2) stride=2 dilation=2 groups=2", "(1,5,2) (2,3,2) padding=1",
               "(1,6,1) (2,2,1) stride=2 padding=4", "(1,3,3) (3,2,1) stride=2 extra=3 groups=3",
               "(1,2,2,2,1) (2,2,1,2,1) stride=(1,2,2)", "(0,3,2) (2,2,2) stride=2",
               "(1,2,1) (1,2,1) padding=2 fails=value", "(1,3,2) (2,2,3) fails=value",
               "(2,9,9,17) (19,4,4,17) stride=(2,2) padding=(1,1) large")},
    {"avg_pool1d", "avg_pool2d avg_pool3d", .call = call_average, .reference = average,
     .dtypes = REALS, .refuses = COMPLEX, .inputs = {{-2, 9}}, .measure = NORM, .gradient = SMOOTH,
     .forms =
         FORMS("(2,5,7,3) window=(2,3)", "(2,9,1) window=3 stride=2 padding=1",
               "(1,3,4,3,2) window=(2,2,2) stride=(1,2,1) dilation=(2,1,1)", "(0,4,2) window=2",
               "(1,4,0) window=2", "(1,4,1) fails=value", "(1,4,1) window=5 fails=value",
               "(8,28,28,19) window=(3,3) stride=(2,2) padding=(1,1) large")},
    {"im2col", .call = call_im2col, .reference = im2col, .dtypes = ALL_DTYPES, .gradient = SMOOTH,
     .forms = FORMS("(2,5,4,2) window=(3,2) padding=(1,0) stride=(2,1) dilation=(1,2)",
                    "(1,5,7,1) window=(2,2) stride=(2,3)", "(1,3,3,2) window=(3,1)",
                    "(2,6,1) window=3", "(1,2,3,3,1) window=(2,2,2)", "(0,3,3,2) window=(2,2)",
                    "(1,0,2) window=1 padding=1", "(1,3,3,1) fails=value",
                    "(3,3) window=2 fails=value", "(4,28,28,6) window=(5,5) large")},
    // With a vector of channels or more, the CPU interleaves the taps in a way for each count.
    {"im2col/many channels", .call = call_im2col, .reference = im2col, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(2,4,5,19) window=(3,3)", "(2,4,16) window=2", "(1,5,17) window=3",
                    "(1,3,3,33) window=(2,2)", "(1,6,16) window=5", "(1,3,4,18) window=(2,3)",
                    "(1,8,21) window=7", "(1,5,10,16) window=(5,5) dilation=(1,2)",
                    "(3,23,21,19) window=(3,3) padding=(1,1) large")},
    {"col2im", .call = call_col2im, .reference = col2im, .dtypes = ALL_DTYPES, .measure = NORM,
     .gradient = SMOOTH,
     .forms =
         FORMS("(12,12) shape=(2,5,4,2) window=(3,2) padding=(1,0) stride=(2,1) dilation=(1,2)",
               "(4,4) shape=(1,5,7,1) window=(2,2) stride=(2,3)",
               "(3,2) shape=(1,11,1) window=2 stride=4 dilation=2",
               "(6,38) shape=(1,7,19) window=2", "(3,38) shape=(1,6,19) window=2 stride=2",
               "(1,3) shape=(1,4,1) window=3 stride=2147483647",
               "(0,8) shape=(0,3,3,2) window=(2,2)", "(40,18) shape=(1,10,21,1) window=(9,2) large",
               "(180,18) shape=(1,17,21,1) window=(9,2) large",
               "(380,9) shape=(2,12,21,1) window=(3,3) large",
               "(4,3) shape=(1,3,3,1) window=(2,2) fails=value",
               "(2304,150) shape=(4,28,28,6) window=(5,5) large")},
};

REGISTER(patches)
