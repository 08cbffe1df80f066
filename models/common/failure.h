// Failures that every part of libweft-models reports in the same way.
#pragma once

#include <weft/error.h>

static inline wf_status wf_out_of_memory(const char *name) {
  return wf_fail(WF_MEMORY_ERROR, "[%s] out of memory", name);
}

// The same, where a caller will add its own name.
static inline wf_status wf_no_memory(void) { return wf_fail(WF_MEMORY_ERROR, "out of memory"); }

// For an object that is NULL: the failure that made it so stands.
static inline wf_status wf_missing(const char *name, const char *object) {
  if (wf_last_status()) return wf_last_status();
  return wf_fail(WF_VALUE_ERROR, "[%s] the %s is NULL", name, object);
}
