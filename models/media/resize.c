// Resizing an image with the arithmetic that Pillow uses, so that a model sees the pixels that it
// was trained on: one pass along each axis, with fixed-point weights and bytes in between.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "base/util.h"
#include "common/failure.h"
#include "media/bitmap.h"

// The bits after a weight's point. A byte times a sum of weights then still fits an int32.
enum { PRECISION = 22 };

static double box(double x) { return x > -0.5 && x <= 0.5; }

static double triangle(double x) { return fmax(1 - fabs(x), 0); }

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }

static double lanczos(double x) { return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0; }

static double hamming(double x) {
  if (x == 0) return 1;
  return fabs(x) < 1 ? sinc(x) * (0.54F + 0.46F * cos(x * M_PI)) : 0;
}

// Keys's cubic, with a = -1/2.
static double cubic(double x) {
  x = fabs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static const struct filter {
  double (*weight)(double distance);
  double reach;
} filters[] = {[WF_FILTER_BICUBIC] = {cubic, 2},   [WF_FILTER_BILINEAR] = {triangle, 1},
               [WF_FILTER_LANCZOS] = {lanczos, 3}, [WF_FILTER_NEAREST] = {NULL, 0},
               [WF_FILTER_BOX] = {box, 0.5},       [WF_FILTER_HAMMING] = {hamming, 1}};

// The pixels along an axis that one new pixel is made of.
typedef struct window {
  int64_t first, count;
} window;

// How an axis is resampled. Window i's weights start at i * stride.
typedef struct sampling {
  window *windows;
  double *exact;
  int32_t *weights;
  int64_t stride;
  int precision;
} sampling;

// The position is a running sum, whose rounding decides which pixel is nearest.
static void pick_nearest(sampling *axis, int64_t from, int64_t to) {
  double scale = (double)from / (double)to, position = scale / 2;
  for (int64_t i = 0; i < to; i++) {
    axis->windows[i] = (window){wf_min64((int64_t)position, from - 1), 1};
    axis->exact[i * axis->stride] = 1;
    position += scale;
  }
}

static void weigh(sampling *axis, const struct filter *filter, int64_t from, int64_t to) {
  double scale = (double)from / (double)to, spread = fmax(scale, 1), reach = filter->reach * spread;
  for (int64_t i = 0; i < to; i++) {
    double centre = ((double)i + 0.5) * scale, sum = 0, *weights = &axis->exact[i * axis->stride];
    int64_t first = wf_max64((int64_t)(centre - reach + 0.5), 0);
    int64_t count = wf_min64((int64_t)(centre + reach + 0.5), from) - first;
    for (int64_t j = 0; j < count; j++) {
      sum += weights[j] = filter->weight(((double)(first + j) - centre + 0.5) * (1 / spread));
    }
    for (int64_t j = 0; j < count && sum != 0; j++) weights[j] /= sum;
    axis->windows[i] = (window){first, count};
  }
}

// torchvision keeps as many bits as let the greatest weight fit an int16.
static int short_precision(const double *weights, int64_t count) {
  double greatest = 0;
  for (int64_t i = 0; i < count; i++) greatest = fmax(greatest, weights[i]);
  int precision = 0;
  while (precision < PRECISION && ldexp(greatest, precision + 1) + 0.5 < 1 << 15) precision++;
  return precision;
}

static wf_status plan_axis(sampling *axis, const wf_image_resize_options *how, int64_t from,
                           int64_t to) {
  const struct filter *filter = &filters[how->filter];
  axis->stride = 2 * (int64_t)ceil(filter->reach * fmax((double)from / (double)to, 1)) + 1;
  int64_t count = to * axis->stride;
  axis->windows = calloc((size_t)to, sizeof *axis->windows);
  axis->exact = calloc((size_t)count, sizeof *axis->exact);
  axis->weights = calloc((size_t)count, sizeof *axis->weights);
  if (!axis->windows || !axis->exact || !axis->weights) return wf_no_memory();
  if (filter->weight) weigh(axis, filter, from, to);
  if (!filter->weight) pick_nearest(axis, from, to);
  axis->precision = how->like_torchvision ? short_precision(axis->exact, count) : PRECISION;
  for (int64_t i = 0; i < count; i++) {
    axis->weights[i] =
        (int32_t)(axis->exact[i] * (1 << axis->precision) + copysign(0.5, axis->exact[i]));
  }
  return WF_OK;
}

static uint8_t to_byte(int32_t sum, int precision) {
  int32_t value = (sum + (1 << precision) / 2) >> precision;
  return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

// Each new row is a sum of old rows, a stretch at a time, which the compiler turns into vectors.
static void resample_rows(const sampling *axis, const wf_bitmap *from, const wf_bitmap *to) {
  enum { STRETCH = 1024 };
  int64_t length = from->width * from->channels;
  int precision = axis->precision;
  for (int64_t row = 0; row < to->height; row++) {
    window taps = axis->windows[row];
    for (int64_t start = 0; start < length; start += STRETCH) {
      int32_t sums[STRETCH] = {0};
      int64_t count = wf_min64(STRETCH, length - start);
      for (int64_t tap = 0; tap < taps.count; tap++) {
        const uint8_t *source = from->pixels + (taps.first + tap) * length + start;
        int32_t weight = axis->weights[row * axis->stride + tap];
        for (int64_t i = 0; i < count; i++) sums[i] += source[i] * weight;
      }
      uint8_t *result = to->pixels + row * length + start;
      for (int64_t i = 0; i < count; i++) result[i] = to_byte(sums[i], precision);
    }
  }
}

static inline void resample_row(sampling axis, const uint8_t *from, uint8_t *to, int64_t width,
                                int channels) {
  for (int64_t column = 0; column < width; column++) {
    const uint8_t *source = from + axis.windows[column].first * channels;
    const int32_t *weights = &axis.weights[column * axis.stride];
    int32_t sums[4] = {0};
    for (int64_t tap = 0; tap < axis.windows[column].count; tap++) {
      for (int i = 0; i < channels; i++) sums[i] += source[tap * channels + i] * weights[tap];
    }
    for (int i = 0; i < channels; i++) *to++ = to_byte(sums[i], axis.precision);
  }
}

// RGB has a call of its own, in which the loops over the channels are unrolled.
static void resample_columns(const sampling *axis, const wf_bitmap *from, const wf_bitmap *to) {
  int channels = (int)from->channels;
  for (int64_t row = 0; row < from->height; row++) {
    const uint8_t *source = from->pixels + row * from->width * channels;
    uint8_t *result = to->pixels + row * to->width * channels;
    if (channels == 3) resample_row(*axis, source, result, to->width, 3);
    if (channels != 3) resample_row(*axis, source, result, to->width, channels);
  }
}

// Gives `*now` that height and width, of which at most one is new. `*owned` is the latest bitmap
// that was made, and `*now` is that or the caller's.
static wf_status resize_axis(const wf_bitmap **now, wf_bitmap *owned, int64_t height, int64_t width,
                             const wf_image_resize_options *how) {
  const wf_bitmap *from = *now;
  bool is_vertical = height != from->height;
  if (!is_vertical && width == from->width) return WF_OK;
  wf_bitmap to = {NULL, height, width, from->channels};
  sampling axis = {0};
  wf_status status =
      wf_bitmap_allocate(&to, wf_max64(WF_MAX_IMAGE_PIXELS, from->height * from->width));
  if (!status && is_vertical) status = plan_axis(&axis, how, from->height, height);
  if (!status && !is_vertical) status = plan_axis(&axis, how, from->width, width);
  if (!status) (is_vertical ? resample_rows : resample_columns)(&axis, from, &to);
  free(axis.windows);
  free(axis.exact);
  free(axis.weights);
  wf_bitmap_replace(owned, to);
  *now = owned;
  return status;
}

// Colours are weighted by their alpha while they mix, so that hidden ones do not show.
static void scale_by_alpha(const wf_bitmap *bitmap, bool undoes) {
  uint8_t *pixel = bitmap->pixels;
  for (int64_t left = bitmap->height * bitmap->width; left--; pixel += 4) {
    for (int i = 0; i < 3; i++) {
      if (!undoes) pixel[i] = wf_scale_byte(pixel[i], pixel[3]);
      if (undoes && pixel[3]) pixel[i] = (uint8_t)wf_min64(255 * pixel[i] / pixel[3], 255);
    }
  }
}

static wf_status resize(const wf_bitmap *image, int64_t height, int64_t width,
                        const wf_image_resize_options *how, wf_bitmap *result) {
  const wf_bitmap *now = image;
  bool mixes_alpha = image->channels == 4 && how->filter != WF_FILTER_NEAREST;
  if (mixes_alpha) {
    if (wf_bitmap_convert(image, 4, false, result)) return wf_last_status();
    scale_by_alpha(now = result, false);
  }
  // The order of the passes shows in the rounding. Pillow 13 chooses it in this way.
  int64_t lost_rows = image->height - height, lost_columns = image->width - width;
  bool rows_first = !how->like_torchvision && lost_rows > 0 && lost_rows > 2 * lost_columns;
  if (resize_axis(&now, result, rows_first ? height : image->height,
                  rows_first ? image->width : width, how) ||
      resize_axis(&now, result, height, width, how)) {
    return wf_last_status();
  }
  if (mixes_alpha) scale_by_alpha(result, true);
  return WF_OK;
}

static wf_status check_request(int64_t height, int64_t width, const wf_image_resize_options *how) {
  if ((size_t)how->filter >= WF_COUNT_OF(filters)) {
    return wf_fail(WF_VALUE_ERROR, "there is no filter %d", (int)how->filter);
  }
  if (height > 0 && width > 0 && width <= WF_MAX_IMAGE_PIXELS / height) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the result must have 1 to %d pixels, not %" PRId64 " x %" PRId64,
                 WF_MAX_IMAGE_PIXELS, width, height);
}

wf_array(wf_image_resize)(wf_array image, int64_t height, int64_t width,
                          const wf_image_resize_options *options) {
  if (wf_check(image)) return wf_last_error_array();
  WF_SCOPE;
  wf_image_resize_options how;
  wf_copy_options(&how, sizeof how, options);
  wf_bitmap view, result = {0};
  wf_status status = check_request(height, width, &how);
  if (!status) status = wf_bitmap_view(image, &view);
  if (!status && view.height == height && view.width == width) {
    return wf_escape(wf_contiguous(image));
  }
  if (!status) status = resize(&view, height, width, &how, &result);
  return wf_escape(wf_bitmap_finish(&result, status, "image_resize"));
}
