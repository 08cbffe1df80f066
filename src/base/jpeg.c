// Loading the version of libjpeg whose headers the build found.
#include "base/jpeg.h"

#include "base/library.h"
#include "base/util.h"

#ifdef WF_HAS_JPEG

#if JPEG_LIB_VERSION >= 90
#define VERSION "9"
#define PACKAGE "libjpeg9"
#elif JPEG_LIB_VERSION >= 80
#define VERSION "8"
#define PACKAGE "libjpeg-turbo8"
#else
#define VERSION "62"
#define PACKAGE "libjpeg62-turbo"
#endif

wf_status wf_jpeg_load(wf_jpeg *functions) {
  static const char *const files[] = {"libjpeg.so." VERSION, "libjpeg." VERSION ".dylib", NULL};
  static const wf_symbol symbols[] = {{"jpeg_std_error", offsetof(wf_jpeg, standard_errors)},
                                      {"jpeg_CreateDecompress", offsetof(wf_jpeg, create)},
                                      {"jpeg_destroy_decompress", offsetof(wf_jpeg, destroy)},
                                      {"jpeg_mem_src", offsetof(wf_jpeg, set_input)},
                                      {"jpeg_save_markers", offsetof(wf_jpeg, save_markers)},
                                      {"jpeg_read_header", offsetof(wf_jpeg, read_header)},
                                      {"jpeg_start_decompress", offsetof(wf_jpeg, start)},
                                      {"jpeg_read_scanlines", offsetof(wf_jpeg, read_rows)}};
  static const wf_library library = {.title = "libjpeg",
                                     .remedy = "install " PACKAGE,
                                     .files = files,
                                     .symbols = symbols,
                                     .symbol_count = WF_COUNT_OF(symbols)};
  if (!wf_library_load(&library, functions)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());
}

#else

wf_status wf_jpeg_load(wf_jpeg *functions) {
  (void)functions;
  return wf_fail(WF_UNSUPPORTED_ERROR,
                 "this Weft was built without libjpeg: install libjpeg-dev, and build it afresh");
}

#endif
