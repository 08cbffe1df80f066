// The arithmetic of scans, on blocks of doubles or int64.
#pragma once

#include "backend/cpu/kernel.h"
#include "backend/cpu/simd.h"
#include "core/kernels/order.h"

#define wf_scan_ops_for WF_ISA_NAME(wf_scan_ops_for)

// Counts are in vectors.
typedef struct wf_scan_ops {
  // Replaces each lane by its combination with all those before it.
  void (*accumulate)(i64v *block, int64_t count);
  // target[i] = combine(before[i * step], after[i])
  void (*combine)(i64v *target, const i64v *before, int64_t step, const i64v *after, int64_t count);
} wf_scan_ops;

// For elements that were widened from `dtype`. Integers compare as signed.
wf_scan_ops wf_scan_ops_for(wf_scan_op op, wf_dtype dtype);
