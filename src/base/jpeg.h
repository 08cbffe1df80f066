// The functions of libjpeg that decode. Its structs differ from one version to the next, so they
// come from its headers, and a build without those reads no JPEG.
#pragma once

#include <stdio.h>
#include <weft/error.h>

#if __has_include(<jpeglib.h>) && __has_include(<jconfig.h>)
#define WF_HAS_JPEG
#include <jpeglib.h>
#endif

struct jpeg_decompress_struct;
struct jpeg_error_mgr;

typedef struct wf_jpeg {
  struct jpeg_error_mgr *(*standard_errors)(struct jpeg_error_mgr *errors);
  void (*create)(struct jpeg_decompress_struct *state, int version, size_t size);
  void (*destroy)(struct jpeg_decompress_struct *state);
  void (*set_input)(struct jpeg_decompress_struct *state, const uint8_t *bytes, unsigned long size);
  void (*save_markers)(struct jpeg_decompress_struct *state, int marker, unsigned length_limit);
  int (*read_header)(struct jpeg_decompress_struct *state, int requires_image);
  int (*start)(struct jpeg_decompress_struct *state);
  unsigned (*read_rows)(struct jpeg_decompress_struct *state, uint8_t **rows, unsigned count);
} wf_jpeg;

wf_status wf_jpeg_load(wf_jpeg *functions);
