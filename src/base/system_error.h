// What the errno of a call on a file means.
#pragma once

#include <errno.h>
#include <string.h>
#include <weft/error.h>

// Whether the call has shown that its path leads to no file. After any other error one may be
// there, and must not be passed over.
static inline bool wf_means_absence(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP;
}

// Fails with only the cause, such as "No such file or directory".
static inline wf_status wf_system_failure(int error) {
  return wf_fail(error == ENOMEM ? WF_MEMORY_ERROR : WF_IO_ERROR, "%s", strerror(error));
}
