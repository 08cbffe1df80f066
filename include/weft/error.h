// Failures: their kinds, their messages, and the error arrays that carry them through ops.
//
// An op that fails returns an error array, and an op that is given one returns it, so one check
// covers a whole expression. Accessors are safe on an error array, and treat NULL as one.
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include <weft/common.h>

typedef enum wf_status {
  WF_OK = 0,
  WF_VALUE_ERROR,       // a shape, axis or option that makes no sense
  WF_TYPE_ERROR,        // a dtype that the op does not take
  WF_INDEX_ERROR,       // an index out of range
  WF_MEMORY_ERROR,      // out of host or device memory
  WF_IO_ERROR,          // a file that is missing, damaged or cannot be written
  WF_DEVICE_ERROR,      // a device or its libraries are absent, or failed
  WF_LINALG_ERROR,      // a numerical failure, such as a singular matrix
  WF_UNSUPPORTED_ERROR  // a sensible request that Weft cannot meet
} wf_status;

// Whether `a` is known to have failed. Never evaluates or waits: a failure that only running the
// graph can find, such as a bad index, shows once `a` has been evaluated or read.
WF_API bool wf_failed(wf_array a);

// The kind of a's failure, or WF_OK.
WF_API wf_status wf_error_kind(wf_array a);

// The message of a's failure, such as "[matmul] shapes (2,3) and (4,5): 3 != 4", or NULL.
// It lives as long as `a`.
WF_API const char *wf_error(wf_array a);

// The kind and message of this thread's latest failure; WF_OK and "" before the first. Success
// does not clear them. The message lives until the thread's next failure.
WF_API wf_status wf_last_status(void);
WF_API const char *wf_last_error(void);

// For code built on Weft: records a failure as this thread's latest and returns `kind`.
// Arguments may refer to wf_last_error(). A message is cut at 2,047 bytes.
WF_API wf_status wf_fail(wf_status kind, const char *format, ...) WF_PRINTF(2, 3);

// The same, giving an error array.
WF_API wf_array wf_error_array(wf_status kind, const char *format, ...) WF_PRINTF(2, 3);

// This thread's latest failure as an error array.
WF_API wf_array wf_last_error_array(void);

// If `a` has failed, records that as this thread's latest failure. Returns its kind, or WF_OK.
WF_API wf_status wf_check(wf_array a);

#endif
