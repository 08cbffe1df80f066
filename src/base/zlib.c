// Loading zlib.
#include "base/zlib.h"

#include "base/library.h"
#include "base/util.h"

wf_status wf_zlib_load(wf_zlib *functions) {
  static const char *const files[] = {"libz.so.1", "libz.1.dylib", NULL};
  static const wf_symbol symbols[] = {{"inflateInit2_", offsetof(wf_zlib, start_inflate)},
                                      {"inflate", offsetof(wf_zlib, inflate)},
                                      {"inflateReset", offsetof(wf_zlib, reset_inflate)},
                                      {"inflateEnd", offsetof(wf_zlib, end_inflate)},
                                      {"deflateInit2_", offsetof(wf_zlib, start_deflate)},
                                      {"deflate", offsetof(wf_zlib, deflate)},
                                      {"deflateEnd", offsetof(wf_zlib, end_deflate)}};
  static const wf_library library = {.title = "zlib",
                                     .remedy = "install zlib1g",
                                     .files = files,
                                     .symbols = symbols,
                                     .symbol_count = WF_COUNT_OF(symbols)};
  if (!wf_library_load(&library, functions)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());
}
