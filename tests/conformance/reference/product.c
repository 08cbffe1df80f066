// References for matmul, convolution and pooling.
#include "reference.h"

// Adds a (rows, depth) times b (depth, columns) to `out`.
static void multiply(const element *a, const element *b, element *out, int64_t rows, int64_t depth,
                     int64_t columns, bool is_complex) {
  for (int64_t i = 0; i < rows; i++) {
    element *line = out + i * columns;
    for (int64_t k = 0; k < depth; k++) {
      element left = a[i * depth + k];
      const element *right = b + k * columns;
      if (is_complex)
        for (int64_t j = 0; j < columns; j++)
          line[j] = element_add(line[j], element_mul(left, right[j]));
      else
        for (int64_t j = 0; j < columns; j++) line[j].real += left.real * right[j].real;
    }
  }
}

static dims with_matrix(dims batch, int64_t rows, int64_t columns) {
  batch.at[batch.count++] = rows;
  batch.at[batch.count++] = columns;
  return batch;
}

tensor ref_matmul(tensor a, tensor b) {
  bool is_row = a.shape.count == 1, is_column = b.shape.count == 1;
  if (is_row) a.shape = DIMS(1, a.size);
  if (is_column) b.shape = DIMS(b.size, 1);
  dims left = a.shape, right = b.shape;
  left.count -= 2;
  right.count -= 2;
  int64_t rows = left.at[left.count], depth = right.at[right.count];
  int64_t columns = right.at[right.count + 1];
  dims batch = broadcast_shapes(left, right), shape = batch;
  if (!is_row) shape.at[shape.count++] = rows;
  if (!is_column) shape.at[shape.count++] = columns;

  tensor out = zeros(promoted(a.dtype, b.dtype), shape);
  a = ref_broadcast(a, with_matrix(batch, rows, depth));
  b = ref_broadcast(b, with_matrix(batch, depth, columns));
  for (int64_t i = 0; i < size_of(batch); i++)
    multiply(a.at + i * rows * depth, b.at + i * depth * columns, out.at + i * rows * columns, rows,
             depth, columns, out.dtype == WF_COMPLEX64);
  return out;
}

// Where a window's taps fall. Pixels count over the batch and the spatial axes together.
typedef struct sliding {
  dims output;  // (N, result..., channels)
  int64_t pixel_count, tap_count;
  int64_t *sources;  // for each output pixel and tap, an input pixel, or -1 in the padding
} sliding;

static sliding slide(dims input, dims window, int64_t channels, bool is_pool, form *f) {
  dims pixels = input, stride = window, padding = window, dilation = window;
  pixels.count--;
  for (int i = 0; i < window.count; i++) {
    stride.at[i] = option_at(f, "stride", i, is_pool ? window.at[i] : 1);
    padding.at[i] = option_at(f, "padding", i, 0);
    dilation.at[i] = option_at(f, "dilation", i, 1);
    int64_t reach = dilation.at[i] * (window.at[i] - 1) + 1;
    pixels.at[i + 1] = (input.at[i + 1] + 2 * padding.at[i] - reach) / stride.at[i] + 1;
  }
  sliding s = {pixels, size_of(pixels), size_of(window), NULL};
  s.output.at[s.output.count++] = channels;
  s.sources = allocate(s.pixel_count * s.tap_count, sizeof *s.sources);
  FOR_EACH_INDEX(at, pixel, pixels) {
    dims tap = {.count = window.count};
    for (int64_t k = 0; k < s.tap_count; k++, next_index(&tap, &window)) {
      int64_t source = at.at[0];
      for (int i = 0; i < window.count && source >= 0; i++) {
        int64_t place = at.at[i + 1] * stride.at[i] + tap.at[i] * dilation.at[i] - padding.at[i];
        source = place < 0 || place >= input.at[i + 1] ? -1 : source * input.at[i + 1] + place;
      }
      s.sources[pixel * s.tap_count + k] = source;
    }
  }
  return s;
}

static int64_t channels_of(tensor t) { return t.shape.at[t.shape.count - 1]; }

static sliding slide_weight(tensor x, tensor weight, form *f) {
  dims window = dims_of((wf_ints){weight.shape.at + 1, (size_t)weight.shape.count - 2});
  return slide(x.shape, window, weight.shape.at[0], false, f);
}

// The products between one input pixel and one output pixel, for the channels of one group. The
// weights of successive output channels are `pitch` apart.
typedef struct meeting {
  int64_t x, weight, y, inputs, outputs, pitch;
} meeting;

static void add_products(tensor *x, tensor *weight, tensor *y, meeting m) {
  for (int64_t o = 0; o < m.outputs; o++) {
    double sum = 0;
    for (int64_t c = 0; c < m.inputs; c++)
      sum += x->at[m.x + c].real * weight->at[m.weight + o * m.pitch + c].real;
    y->at[m.y + o].real += sum;
  }
}

static void add_adjoints(tensor *x, tensor *weight, tensor *y, meeting m, tensor *gradients) {
  for (int64_t o = 0; o < m.outputs; o++) {
    double cotangent = y->at[m.y + o].real;
    for (int64_t c = 0, w = m.weight + o * m.pitch; c < m.inputs; c++, w++) {
      gradients[0].at[m.x + c].real += cotangent * weight->at[w].real;
      gradients[1].at[w].real += cotangent * x->at[m.x + c].real;
    }
  }
}

// With `gradients` this reads y and adds to them; without, it adds to y.
static void convolve(tensor x, tensor weight, tensor y, const sliding *s, int64_t groups,
                     tensor *gradients) {
  int64_t inputs = channels_of(weight), outputs = channels_of(y) / groups;
  int64_t pitch = s->tap_count * inputs;
  for (int64_t pixel = 0; pixel < s->pixel_count; pixel++) {
    for (int64_t tap = 0; tap < s->tap_count; tap++) {
      int64_t source = s->sources[pixel * s->tap_count + tap];
      for (int64_t group = 0; source >= 0 && group < groups; group++) {
        meeting m = {.x = (source * groups + group) * inputs,
                     .weight = group * outputs * pitch + tap * inputs,
                     .y = (pixel * groups + group) * outputs,
                     .inputs = inputs,
                     .outputs = outputs,
                     .pitch = pitch};
        if (gradients)
          add_adjoints(&x, &weight, &y, m, gradients);
        else
          add_products(&x, &weight, &y, m);
      }
    }
  }
}

tensor ref_conv(tensor x, tensor weight, form *f) {
  sliding s = slide_weight(x, weight, f);
  tensor y = zeros(promoted(x.dtype, weight.dtype), s.output);
  convolve(x, weight, y, &s, option(f, "groups", 1), NULL);
  return y;
}

void ref_conv_gradients(tensor x, tensor weight, tensor cotangent, form *f, tensor gradients[2]) {
  sliding s = slide_weight(x, weight, f);
  gradients[0] = zeros(x.dtype, x.shape);
  gradients[1] = zeros(weight.dtype, weight.shape);
  convolve(x, weight, cotangent, &s, option(f, "groups", 1), gradients);
}

// For each result, the place in x of its window's first maximum.
static tensor pick_maxima(tensor x, form *f) {
  dims window = {.count = x.shape.count - 2};
  for (int i = 0; i < window.count; i++) window.at[i] = option_at(f, "window", i, 0);
  int64_t channels = channels_of(x);
  sliding s = slide(x.shape, window, channels, true, f);
  tensor places = zeros(WF_INT64, s.output);
  for (int64_t i = 0; i < places.size; i++) {
    int64_t best = -1, *sources = s.sources + i / channels * s.tap_count;
    for (int64_t k = 0; k < s.tap_count; k++) {
      int64_t place = sources[k] * channels + i % channels;
      if (sources[k] < 0 || (best >= 0 && element_is_nan(x.at[best]))) continue;
      if (best < 0 || element_is_nan(x.at[place]) || element_less(x.at[best], x.at[place], x.dtype))
        best = place;
    }
    places.at[i].integer = best;
  }
  return places;
}

tensor ref_max_pool(tensor x, form *f) {
  return ref_take(ref_reshape(x, DIMS(x.size)), pick_maxima(x, f), 0);
}

tensor ref_max_unpool(tensor x, tensor cotangent, form *f) {
  tensor places = pick_maxima(x, f), out = zeros(x.dtype, x.shape);
  for (int64_t i = 0; i < places.size; i++)
    out.at[places.at[i].integer].real += cotangent.at[i].real;
  return out;
}
