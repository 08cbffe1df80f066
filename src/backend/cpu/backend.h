// What the CPU back end tells the runtime, beyond what every back end does.
#pragma once

#include "core/backend.h"

// The name of the instruction set that an open CPU device uses.
const char *wf_cpu_instruction_set(const wf_context *context);
