// What the ops need of groups.
#pragma once

#include "core/kernels/collective.h"

// Fails for NULL, with a message that begins with `op`.
wf_status wf_check_group(const char *op, const wf_process_group *group);

// Whether its collectives need no node. NCCL is used even so, since it has been asked for.
static inline bool wf_is_trivial(const wf_process_group *group) {
  return group->size == 1 && !group->gpu;
}
