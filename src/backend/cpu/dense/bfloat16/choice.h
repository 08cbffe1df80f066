// Matrix products by the instructions that multiply bfloat16 itself: AMX's, and AVX512-BF16's.
//
// Both sum in float32, but read subnormal inputs as zero and flush subnormal sums to it.
#pragma once

#include "backend/cpu/kernel.h"

// The kernel for a matmul step, or NULL if it is in another dtype or too thin to gain. The first
// also gives NULL if the system refuses this process the use of AMX.
const wf_cpu_kernel *wf_amx_matmul_for(const wf_step *step);
const wf_cpu_kernel *wf_dots_matmul_for(const wf_step *step);
