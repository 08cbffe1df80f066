// Choosing among the copies of the kernels, one for each instruction set.
#pragma once

#include "backend/cpu/kernel.h"

typedef struct wf_instruction_set {
  const char *name;
  const wf_cpu_kernel *const *kernels;
  bool (*is_supported)(void);
  // Where the set adds products of bfloat16: a matmul's kernel, or NULL if the table's is better.
  const wf_cpu_kernel *(*matmul_for)(const wf_step *step);
} wf_instruction_set;

// The one that WEFT_ISA names, or else the fastest that this processor runs.
wf_status wf_choose_instruction_set(const wf_instruction_set **chosen);
