// Finds the driver and the toolkit, and remembers what came of it.
#include "backend/cuda/driver.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "core/once.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

wf_cuda_driver wf_cu;

static struct {
  int device_count;
  int major;  // the newest CUDA that the driver runs
  bool forked;
} driver = {.major = NEWEST_MAJOR};

wf_status wf_cuda_check(unsigned result, const char *action) {
  if (result == 0) return WF_OK;
  const char *cause = NULL;
  if (wf_cu.describe_error(result, &cause) != 0 || !cause) cause = "unknown error";
  return wf_fail(result == WF_CUDA_ERROR_OUT_OF_MEMORY ? WF_MEMORY_ERROR : WF_DEVICE_ERROR,
                 "[cuda] cannot %s: %s (CUDA error %u)", action, cause, result);
}

static void note_fork(void) { driver.forked = true; }

wf_status wf_cuda_check_process(void) {
  if (!driver.forked) return WF_OK;
  return wf_fail(WF_DEVICE_ERROR, "[cuda] a child of fork cannot use its parent's GPU");
}

static wf_status load_driver(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(wf_cuda_driver, member)},
  static const wf_symbol symbols[] = {WF_DRIVER_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  const wf_library library = {.title = "the NVIDIA driver",
                              .remedy = "CUDA needs an NVIDIA GPU and driver 525 or later",
                              .files = (const char *const[]){"libcuda.so.1", NULL},
                              .symbols = symbols,
                              .symbol_count = WF_COUNT_OF(symbols)};
  return wf_library_load(&library, &wf_cu);
}

static wf_status find_devices(void) {
  if (load_driver() != WF_OK) return wf_fail(WF_DEVICE_ERROR, "[cuda] %s", wf_last_error());
  if (pthread_atfork(NULL, NULL, note_fork) != 0) {
    return wf_fail(WF_MEMORY_ERROR, "[cuda] out of memory while starting the driver");
  }
  int count = 0, version = 0;
  unsigned result = wf_cu.init(0);
  if (!result) result = wf_cu.version(&version);
  if (!result) result = wf_cu.device_count(&count);
  if (result == WF_CUDA_ERROR_STUB_LIBRARY) {
    return wf_fail(WF_DEVICE_ERROR,
                   "[cuda] libcuda.so.1 is the toolkit's stub, not a driver: take its folder off "
                   "the library path");
  }
  if (result == WF_CUDA_ERROR_NO_DEVICE || (!result && count == 0)) {
    return wf_fail(WF_DEVICE_ERROR, "[cuda] the NVIDIA driver sees no GPU%s",
                   getenv("CUDA_VISIBLE_DEVICES") ? " (CUDA_VISIBLE_DEVICES is set)" : "");
  }
  if (result) return wf_cuda_check(result, "start the NVIDIA driver");
  driver.major = (int)wf_min64(version / 1000, NEWEST_MAJOR);
  driver.device_count = count;
  return WF_OK;
}

wf_status wf_cuda_start(int *device_count) {
  static wf_once once = WF_ONCE_INIT;
  *device_count = 0;
  if (wf_cuda_check_process() || wf_run_once(&once, find_devices)) return wf_last_status();
  *device_count = driver.device_count;
  return WF_OK;
}

int wf_cuda_newest_major(void) { return driver.major; }

wf_status wf_cuda_search_toolkit(wf_library library, void *functions) {
  // NVIDIA's installers use lib64; conda and pip use lib.
  char lib64[PATH_MAX], lib[PATH_MAX];
  const char *folders[] = {lib64, lib, "/usr/local/cuda/lib64", "/usr/local/cuda/lib", NULL};
  const char *home = getenv("CUDA_HOME");
  bool has_home = home && home[0] && snprintf(lib64, PATH_MAX, "%s/lib64", home) < PATH_MAX &&
                  snprintf(lib, PATH_MAX, "%s/lib", home) < PATH_MAX;
  library.folders = has_home ? folders : folders + 2;
  return wf_library_load(&library, functions);
}

static wf_status load_newest(wf_library library, const char *stem, int lag, void *functions) {
  enum { VERSIONS = NEWEST_MAJOR - OLDEST_MAJOR + 1 };
  char names[VERSIONS][64];
  const char *files[VERSIONS + 1] = {0};
  for (int i = 0; i < VERSIONS && driver.major - i >= OLDEST_MAJOR; i++) {
    snprintf(names[i], sizeof names[i], "lib%s.so.%d", stem, driver.major - i - lag);
    files[i] = names[i];
  }
  library.files = files;
  return wf_cuda_search_toolkit(library, functions);
}

wf_status wf_cuda_load_toolkit(wf_library library, const char *stem, void *functions) {
  return load_newest(library, stem, 0, functions);
}

wf_status wf_cuda_load_lagging(wf_library library, const char *stem, void *functions) {
  return load_newest(library, stem, 1, functions);
}

wf_status wf_cuda_load_toolkit_file(const char *file) {
  const char *files[] = {file, NULL};
  return wf_cuda_search_toolkit(
      (wf_library){.title = file, .remedy = "set CUDA_HOME", .files = files}, NULL);
}
