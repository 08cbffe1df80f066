// From a file or its bytes to an image: which format it has, and what is done after decoding.
#include <string.h>

#include "base/util.h"
#include "media/bitmap.h"

static bool has_at(wf_bytes file, size_t offset, const char *signature) {
  size_t length = strlen(signature);
  return file.size >= offset + length && memcmp(file.data + offset, signature, length) == 0;
}

static wf_status refuse(wf_bytes file) {
  static const struct {
    size_t offset;
    const char *signature, *format;
  } others[] = {{0, "GIF8", "GIF"},      {8, "WEBP", "WebP"},     {4, "ftyphei", "HEIC"},
                {4, "ftypmif1", "HEIF"}, {4, "ftypavif", "AVIF"}, {0, "II*", "TIFF"},
                {0, "BM", "BMP"},        {0, "%PDF", "PDF"},      {0, "<svg", "SVG"}};
  for (size_t i = 0; i < WF_COUNT_OF(others); i++) {
    if (!has_at(file, others[i].offset, others[i].signature)) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR, "its format is %s; convert it to JPEG or PNG",
                   others[i].format);
  }
  const char *impostor = wf_impostor(file);
  return wf_fail(WF_IO_ERROR, "it is %s", impostor ? impostor : "not a JPEG or PNG file");
}

static wf_status decode(wf_bytes file, const wf_image_load_options *options, wf_decoded *decoded) {
  wf_image_load_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.max_pixels < 0) return wf_fail(WF_VALUE_ERROR, "max_pixels is negative");
  int64_t limit = given.max_pixels ? given.max_pixels : WF_MAX_IMAGE_PIXELS;
  wf_status status = has_at(file, 0, "\xff\xd8")  ? wf_decode_jpeg(file, limit, decoded)
                     : has_at(file, 0, "\x89PNG") ? wf_decode_png(file, limit, decoded)
                                                  : refuse(file);
  if (status) return status;
  wf_bitmap *bitmap = &decoded->bitmap, converted;
  if (given.channels && given.channels != bitmap->channels) {
    if (wf_bitmap_convert(bitmap, given.channels, false, &converted)) return wf_last_status();
    wf_bitmap_replace(bitmap, converted);
  }
  return given.ignore_orientation ? WF_OK : wf_bitmap_orient(bitmap, decoded->orientation);
}

wf_array(wf_image_decode)(const void *bytes, size_t size, const wf_image_load_options *options) {
  wf_decoded decoded = {0};
  wf_status status = decode((wf_bytes){bytes, bytes ? size : 0}, options, &decoded);
  return wf_bitmap_finish(&decoded.bitmap, status, "image_decode");
}

wf_array(wf_image_load)(const char *path, const wf_image_load_options *options) {
  if (!path) return wf_error_array(WF_VALUE_ERROR, "[image_load] the path is NULL");
  wf_decoded decoded = {0};
  wf_source *source = wf_source_open(path);
  wf_status status = source ? decode(source->bytes, options, &decoded) : wf_last_status();
  wf_source_release(source);
  if (status) wf_fail(status, "%s: %s", path, wf_last_error());
  return wf_bitmap_finish(&decoded.bitmap, status, "image_load");
}
