// The part of libpng 1.6's binary interface that reads, declared here so that building needs none.
#pragma once

#include <weft/error.h>

// The library's own structs, which it keeps opaque.
typedef struct wf_png_reader wf_png_reader;
typedef struct wf_png_info wf_png_info;

#define WF_PNG_VERSION "1.6.0"

typedef void (*wf_png_complaint)(wf_png_reader *reader, const char *message);
typedef void (*wf_png_input)(wf_png_reader *reader, uint8_t *bytes, size_t count);

typedef struct wf_png {
  wf_png_reader *(*create_reader)(const char *version, void *context, wf_png_complaint on_error,
                                  wf_png_complaint on_warning);
  wf_png_info *(*create_info)(wf_png_reader *reader);
  void (*destroy)(wf_png_reader **reader, wf_png_info **info, wf_png_info **end_info);
  void (*set_input)(wf_png_reader *reader, void *context, wf_png_input input);
  void (*read_info)(wf_png_reader *reader, wf_png_info *info);

  // What to make of the pixels as they are read.
  void (*expand)(wf_png_reader *reader);
  void (*strip_16)(wf_png_reader *reader);
  void (*grey_to_rgb)(wf_png_reader *reader);
  int (*handle_interlacing)(wf_png_reader *reader);
  void (*update_info)(wf_png_reader *reader, wf_png_info *info);

  uint32_t (*width)(const wf_png_reader *reader, const wf_png_info *info);
  uint32_t (*height)(const wf_png_reader *reader, const wf_png_info *info);
  uint8_t (*channels)(const wf_png_reader *reader, const wf_png_info *info);
  void (*read_row)(wf_png_reader *reader, uint8_t *row, uint8_t *display_row);
} wf_png;

wf_status wf_png_load(wf_png *functions);
