// Loading libcurl.
#include "hub/curl.h"

#include <pthread.h>

#include "base/library.h"
#include "base/util.h"

wf_status wf_curl_load(wf_curl *functions) {
  static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib",
                                      NULL};
  static const wf_symbol symbols[] = {{"curl_global_init", offsetof(wf_curl, global_init)},
                                      {"curl_easy_init", offsetof(wf_curl, init)},
                                      {"curl_easy_setopt", offsetof(wf_curl, setopt)},
                                      {"curl_easy_perform", offsetof(wf_curl, perform)},
                                      {"curl_easy_getinfo", offsetof(wf_curl, getinfo)},
                                      {"curl_easy_reset", offsetof(wf_curl, reset)},
                                      {"curl_easy_cleanup", offsetof(wf_curl, cleanup)},
                                      {"curl_easy_strerror", offsetof(wf_curl, strerror)}};
  static const wf_library library = {.title = "libcurl, which downloads need",
                                     .remedy = "install libcurl4",
                                     .files = files,
                                     .symbols = symbols,
                                     .symbol_count = WF_COUNT_OF(symbols)};
  if (wf_library_load(&library, functions))
    return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());

  // Before version 7.84, two threads may not be in this function at once.
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&starting);
  int code = functions->global_init(WF_CURL_GLOBAL_DEFAULT);
  pthread_mutex_unlock(&starting);
  return code ? wf_fail(WF_IO_ERROR, "cannot start libcurl: %s", functions->strerror(code)) : WF_OK;
}
