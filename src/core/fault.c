// The message for each kind of fault.
#include "core/fault.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/error.h"

static wf_array describe_collective(const wf_fault *fault) {
  if (fault->kind == WF_FAULT_PEER_FAILED)
    return wf_new_error(WF_DEVICE_ERROR, "[collective] the eval has failed on another process");
  if (fault->kind == WF_FAULT_FORKED)
    return wf_new_error(WF_DEVICE_ERROR, "[collective] a child of fork is no member of a group");
  if (fault->kind == WF_FAULT_TRANSPORT && !fault->index)  // it has given no code
    return wf_new_error(WF_DEVICE_ERROR, "[collective] the program has ended MPI");
  char message[192];
  if (fault->kind == WF_FAULT_DISAGREEMENT) {
    snprintf(message, sizeof message,
             "[collective] the processes differ in its op, dtype, shape or device (their results "
             "have from %" PRId64 " to %" PRId64 " bytes)",
             fault->index, fault->length);
    return wf_new_error(WF_VALUE_ERROR, message);
  }
  snprintf(message, sizeof message,
           fault->kind == WF_FAULT_PEER_LEFT ? "[collective] rank %" PRId64 " has ended without it"
                                             : "[collective] MPI has failed with error %" PRId64,
           fault->index);
  return wf_new_error(WF_DEVICE_ERROR, message);
}

wf_array wf_describe_fault(const wf_fault *fault) {
  if (fault->kind >= WF_FAULT_PEER_FAILED) return describe_collective(fault);
  static const char *const troubles[] = {
      [WF_FAULT_SINGULAR] = "is singular",
      [WF_FAULT_NOT_POSITIVE_DEFINITE] = "is not positive definite",
      [WF_FAULT_NO_CONVERGENCE] = "is not finite, or its factorisation did not converge"};
  char message[128];
  if (fault->kind == WF_FAULT_INDEX) {
    snprintf(message, sizeof message,
             "[eval] index %" PRId64 " is out of range for an axis of length %" PRId64,
             fault->index, fault->length);
    return wf_new_error(WF_INDEX_ERROR, message);
  }
  snprintf(message, sizeof message, "[linalg] matrix %" PRId64 " %s", fault->index,
           troubles[fault->kind]);
  return wf_new_error(WF_LINALG_ERROR, message);
}
