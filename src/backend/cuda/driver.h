// Loads the CUDA driver and the toolkit's libraries, and turns the driver's codes into errors.
#pragma once

#include "backend/cuda/api.h"
#include "base/library.h"

typedef struct wf_cuda_driver {
  WF_DRIVER_FUNCTIONS(WF_FUNCTION_MEMBER)
} wf_cuda_driver;

// Set once wf_cuda_start has succeeded.
extern wf_cuda_driver wf_cu;

// Starts the driver and counts its devices, of which there is at least one if it succeeds.
wf_status wf_cuda_start(int *device_count);

// The newest major version of CUDA that both the driver and Weft can use.
int wf_cuda_newest_major(void);

// The driver does not survive fork. This fails in the child of a process that had started it, and
// must be asked before any call to the driver and before taking any of this back end's locks.
wf_status wf_cuda_check_process(void);

// WF_OK for a zero `result`; else a memory or device error: "[cuda] cannot <action>: <cause>".
wf_status wf_cuda_check(unsigned result, const char *action);

// Loads lib<stem>.so.<version> in the newest major version that the driver can run, from the
// loader's path, CUDA_HOME or /usr/local/cuda. `library` needs no files or folders.
wf_status wf_cuda_load_toolkit(wf_library library, const char *stem, void *functions);

// The same, for a library whose version is one less than CUDA's.
wf_status wf_cuda_load_lagging(wf_library library, const char *stem, void *functions);

// The same, for a library that lists its files.
wf_status wf_cuda_search_toolkit(wf_library library, void *functions);

// Loads one file from the same places.
wf_status wf_cuda_load_toolkit_file(const char *file);
