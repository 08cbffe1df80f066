// Compiles users' kernels with the system's C++ compiler, and loads them.
#pragma once

#include "core/kernels/custom.h"

// Runs the groups from `first` up to `end`, counted with x fastest. A kernel that synchronizes
// needs the top of a stack for each thread of a group.
typedef void (*wf_custom_entry)(const uint64_t *words, uint64_t first, uint64_t end,
                                void *const *stacks);

// Needs the graph lock. The entry lives as long as the process.
wf_status wf_cpu_compile_custom(const wf_custom_code *code, wf_custom_entry *entry);
