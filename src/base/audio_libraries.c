// Loading libsndfile and soxr.
#include "base/audio_libraries.h"

#include "base/library.h"
#include "base/util.h"

static wf_status load(const wf_library *library, void *functions) {
  if (!wf_library_load(library, functions)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());
}

wf_status wf_sndfile_load(wf_sndfile *functions) {
  static const char *const files[] = {"libsndfile.so.1", "libsndfile.1.dylib", NULL};
  static const wf_symbol symbols[] = {{"sf_open_fd", offsetof(wf_sndfile, open)},
                                      {"sf_open_virtual", offsetof(wf_sndfile, open_io)},
                                      {"sf_readf_float", offsetof(wf_sndfile, read)},
                                      {"sf_close", offsetof(wf_sndfile, close)},
                                      {"sf_error", offsetof(wf_sndfile, error)},
                                      {"sf_strerror", offsetof(wf_sndfile, message)}};
  return load(&(wf_library){"libsndfile, which reads audio files", "install libsndfile1", files,
                            .symbols = symbols, .symbol_count = WF_COUNT_OF(symbols)},
              functions);
}

wf_status wf_soxr_load(wf_soxr *functions) {
  static const char *const files[] = {"libsoxr.so.0", "libsoxr.0.dylib", NULL};
  static const wf_symbol symbols[] = {{"soxr_create", offsetof(wf_soxr, create)},
                                      {"soxr_process", offsetof(wf_soxr, process)},
                                      {"soxr_delete", offsetof(wf_soxr, destroy)}};
  return load(&(wf_library){"soxr, which changes sample rates", "install libsoxr0", files,
                            .symbols = symbols, .symbol_count = WF_COUNT_OF(symbols)},
              functions);
}
