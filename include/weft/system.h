// What Weft finds on this machine, apart from devices: how it uses the CPU, and which of the
// libraries that it loads at run time are there.
#ifndef WEFT_SYSTEM_H
#define WEFT_SYSTEM_H

#include <weft/error.h>

typedef struct wf_cpu_info {
  size_t size;
  const char *instruction_set;  // of the kernels in use, as WEFT_ISA names it; lives for ever
  int threads;                  // that share the work of a kernel
} wf_cpu_info;

// Fills `info`, whose `size` the caller has set. Fails if WEFT_ISA or WEFT_THREADS is wrong.
WF_API wf_status wf_get_cpu_info(wf_cpu_info *info);

typedef struct wf_library_info {
  const char *name;     // such as "zlib"
  const char *purpose;  // what needs it
} wf_library_info;

// The optional libraries, numbered from 0; NULL past the last. The result lives for ever.
WF_API const wf_library_info *wf_optional_library(size_t index);

// Loads the optional library with that name. If it cannot be used, the message says why and what
// to install.
WF_API wf_status wf_find_library(const char *name);

#endif
