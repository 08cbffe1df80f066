// Bitmaps: their memory, their way to and from arrays, and their channels.
#include "media/bitmap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "common/failure.h"

wf_status wf_bitmap_allocate(wf_bitmap *bitmap, int64_t limit) {
  int64_t count;
  if (__builtin_mul_overflow(bitmap->width, bitmap->height, &count) || count > limit) {
    return wf_fail(WF_VALUE_ERROR,
                   "an image of %" PRId64 " x %" PRId64 " is past the limit of %" PRId64 " pixels",
                   bitmap->width, bitmap->height, limit);
  }
  bitmap->pixels = malloc((size_t)(count * bitmap->channels));
  return bitmap->pixels ? WF_OK : wf_no_memory();
}

void wf_bitmap_replace(wf_bitmap *bitmap, wf_bitmap with) {
  free(bitmap->pixels);
  *bitmap = with;
}

wf_array wf_bitmap_finish(wf_bitmap *bitmap, wf_status status, const char *name) {
  if (status) {
    free(bitmap->pixels);
    wf_fail(status, "[%s] %s", name, wf_last_error());
    return wf_last_error_array();
  }
  return wf_wrap_data(bitmap->pixels, (size_t)(bitmap->height * bitmap->width * bitmap->channels),
                      WF_UINT8, WF_SHAPE(bitmap->height, bitmap->width, bitmap->channels), free,
                      bitmap->pixels);
}

wf_status wf_bitmap_view(wf_array image, wf_bitmap *view) {
  if (wf_check(image)) return wf_last_status();
  int64_t channels = wf_ndim(image) == 3 && wf_size(image) ? wf_dim(image, 2) : 0;
  bool is_bytes = wf_dtype_of(image) == WF_UINT8;
  if (!is_bytes || (channels != 1 && channels != 3 && channels != 4)) {
    return wf_fail(is_bytes ? WF_VALUE_ERROR : WF_TYPE_ERROR,
                   "an image is uint8 (height, width, 1, 3 or 4 channels) and not empty, not %s %s",
                   wf_dtype_name(wf_dtype_of(image)), WF_INTS_TEXT(wf_shape(image)));
  }
  *view = (wf_bitmap){(uint8_t *)wf_data(wf_contiguous(image), WF_UINT8), wf_dim(image, 0),
                      wf_dim(image, 1), channels};
  return view->pixels ? WF_OK : wf_last_status();
}

// ITU-R 601's weights, in 16 bits.
static uint8_t luma(const uint8_t rgb[3]) {
  return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
}

wf_status wf_bitmap_convert(const wf_bitmap *bitmap, int channels, bool over_white,
                            wf_bitmap *converted) {
  if (channels != 1 && channels != 3 && channels != 4) {
    return wf_fail(WF_VALUE_ERROR, "an image has 1, 3 or 4 channels, not %d", channels);
  }
  *converted = (wf_bitmap){NULL, bitmap->height, bitmap->width, channels};
  if (wf_bitmap_allocate(converted, INT64_MAX)) return wf_last_status();
  const uint8_t *from = bitmap->pixels;
  uint8_t *to = converted->pixels;
  int64_t given = bitmap->channels;
  for (int64_t left = bitmap->height * bitmap->width; left--; from += given, to += channels) {
    uint8_t rgb[3], alpha = given == 4 ? from[3] : 255;
    for (int i = 0; i < 3; i++) {
      rgb[i] = from[given == 1 ? 0 : i];
      if (over_white) rgb[i] = (uint8_t)(255 - wf_scale_byte(255 - rgb[i], alpha));
    }
    to[0] = channels == 1 ? luma(rgb) : rgb[0];
    if (channels > 1) to[1] = rgb[1], to[2] = rgb[2];
    if (channels > 3) to[3] = over_white ? 255 : alpha;
  }
  return WF_OK;
}

wf_array(wf_image_convert)(wf_array image, int channels, const wf_image_convert_options *options) {
  if (wf_check(image)) return wf_last_error_array();
  WF_SCOPE;
  wf_image_convert_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_bitmap view = {0}, converted = {0};
  wf_status status = wf_bitmap_view(image, &view);
  bool stays = !status && view.channels == channels && (channels < 4 || !given.over_white);
  if (stays) return wf_escape(wf_contiguous(image));
  if (!status) status = wf_bitmap_convert(&view, channels, given.over_white, &converted);
  return wf_escape(wf_bitmap_finish(&converted, status, "image_convert"));
}
