// The orientation that a camera records in EXIF data, and turning an image by it.
#include <string.h>

#include "media/bitmap.h"

enum { ORIENTATION_TAG = 0x0112, SHORT_TYPE = 3, LONG_TYPE = 4, ENTRY_SIZE = 12 };

// A number of `size` bytes in the block's own byte order; 0 past its end.
static uint32_t number_at(wf_bytes tiff, uint64_t offset, unsigned size) {
  uint32_t number = 0;
  for (unsigned i = 0; i < size && offset + size <= tiff.size; i++) {
    number = number << 8 | tiff.data[offset + (tiff.data[0] == 'M' ? i : size - 1 - i)];
  }
  return number;
}

// EXIF data are a TIFF file, whose first directory describes the main image.
int wf_exif_orientation(wf_bytes exif) {
  if (exif.size >= 6 && memcmp(exif.data, "Exif\0", 6) == 0) {
    exif = (wf_bytes){exif.data + 6, exif.size - 6};
  }
  if (number_at(exif, 2, 2) != 42) return 0;
  uint64_t directory = number_at(exif, 4, 4), entry = directory + 2;
  for (uint32_t left = number_at(exif, directory, 2); left--; entry += ENTRY_SIZE) {
    if (number_at(exif, entry, 2) != ORIENTATION_TAG) continue;
    uint32_t type = number_at(exif, entry + 2, 2);
    uint32_t value = number_at(exif, entry + 8, type == LONG_TYPE ? 4 : 2);
    return (type == SHORT_TYPE || type == LONG_TYPE) && value <= 8 ? (int)value : 0;
  }
  return 0;
}

wf_status wf_bitmap_orient(wf_bitmap *bitmap, int orientation) {
  // What is done to the stored image: it is mirrored, and then transposed.
  static const struct {
    bool mirrors_rows, mirrors_columns, transposes;
  } moves[] = {[2] = {0, 1, 0}, {1, 1, 0}, {1, 0, 0}, {0, 0, 1}, {1, 0, 1}, {1, 1, 1}, {0, 1, 1}};
  if (orientation < 2) return WF_OK;
  int64_t channels = bitmap->channels, across = channels, down = bitmap->width * channels;
  const uint8_t *corner = bitmap->pixels;
  if (moves[orientation].mirrors_rows) corner += (bitmap->height - 1) * down, down = -down;
  if (moves[orientation].mirrors_columns) corner += (bitmap->width - 1) * across, across = -across;

  wf_bitmap turned = {NULL, bitmap->height, bitmap->width, channels};
  int64_t row_step = down, column_step = across;
  if (moves[orientation].transposes) {
    turned.height = bitmap->width, turned.width = bitmap->height;
    row_step = across, column_step = down;
  }
  if (wf_bitmap_allocate(&turned, INT64_MAX)) return wf_last_status();
  uint8_t *to = turned.pixels;
  for (int64_t row = 0; row < turned.height; row++) {
    for (int64_t column = 0; column < turned.width; column++) {
      const uint8_t *from = corner + row * row_step + column * column_step;
      for (int64_t i = 0; i < channels; i++) *to++ = from[i];
    }
  }
  wf_bitmap_replace(bitmap, turned);
  return WF_OK;
}
