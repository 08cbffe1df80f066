// Moving a collective's arrays between the hosts' memories.
#pragma once

#include "core/kernels/collective.h"

// A group's `exchange`.
bool wf_exchange(const wf_step *step, const wf_run *run, wf_fault *trouble);
