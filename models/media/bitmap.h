// Images in host memory, and the decoders that make them.
#pragma once

#include <weft/models/image.h>

#include "base/file.h"

// Row-major bytes. One that is made here owns them; one that views an array does not.
typedef struct wf_bitmap {
  uint8_t *pixels;
  int64_t height, width, channels;
} wf_bitmap;

// Gives a bitmap whose sizes are set its memory, unless it has more than `limit` pixels.
wf_status wf_bitmap_allocate(wf_bitmap *bitmap, int64_t limit);

// Frees a bitmap's pixels, and makes it `with`.
void wf_bitmap_replace(wf_bitmap *bitmap, wf_bitmap with);

// The array that takes the pixels over. If `status` is a failure, it frees them and gives that,
// with `name` before its message.
wf_array wf_bitmap_finish(wf_bitmap *bitmap, wf_status status, const char *name);

// Checks and evaluates an image. The view lasts as long as the current scope.
wf_status wf_bitmap_view(wf_array image, wf_bitmap *view);

// Fills `converted` with a copy that has that many channels.
wf_status wf_bitmap_convert(const wf_bitmap *bitmap, int channels, bool over_white,
                            wf_bitmap *converted);

// a * b / 255, rounded.
static inline uint8_t wf_scale_byte(int a, int b) { return (uint8_t)((a * b + 127) / 255); }

// What a file holds: RGB or RGBA, as it is stored, and its EXIF orientation, or 0.
typedef struct wf_decoded {
  wf_bitmap bitmap;
  int orientation;
} wf_decoded;

// The caller frees the pixels, after a failure too. A failure gives only the cause.
wf_status wf_decode_jpeg(wf_bytes file, int64_t max_pixels, wf_decoded *decoded);
wf_status wf_decode_png(wf_bytes file, int64_t max_pixels, wf_decoded *decoded);

// The orientation, from 1 to 8, in a block of EXIF data; 0 if it has none or is damaged.
int wf_exif_orientation(wf_bytes exif);

// Turns and mirrors a bitmap that was stored with that orientation, so that it stands upright.
wf_status wf_bitmap_orient(wf_bitmap *bitmap, int orientation);
