// Loading libpng.
#include "base/png.h"

#include "base/library.h"
#include "base/util.h"

wf_status wf_png_load(wf_png *functions) {
  static const char *const files[] = {"libpng16.so.16", "libpng16.16.dylib", NULL};
  static const wf_symbol symbols[] = {
      {"png_create_read_struct", offsetof(wf_png, create_reader)},
      {"png_create_info_struct", offsetof(wf_png, create_info)},
      {"png_destroy_read_struct", offsetof(wf_png, destroy)},
      {"png_set_read_fn", offsetof(wf_png, set_input)},
      {"png_read_info", offsetof(wf_png, read_info)},
      {"png_set_expand", offsetof(wf_png, expand)},
      {"png_set_strip_16", offsetof(wf_png, strip_16)},
      {"png_set_gray_to_rgb", offsetof(wf_png, grey_to_rgb)},
      {"png_set_interlace_handling", offsetof(wf_png, handle_interlacing)},
      {"png_read_update_info", offsetof(wf_png, update_info)},
      {"png_get_image_width", offsetof(wf_png, width)},
      {"png_get_image_height", offsetof(wf_png, height)},
      {"png_get_channels", offsetof(wf_png, channels)},
      {"png_read_row", offsetof(wf_png, read_row)}};
  static const wf_library library = {.title = "libpng",
                                     .remedy = "install libpng16-16",
                                     .files = files,
                                     .symbols = symbols,
                                     .symbol_count = WF_COUNT_OF(symbols)};
  if (!wf_library_load(&library, functions)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());
}
