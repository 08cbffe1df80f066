// The running totals behind wf_get_statistics.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct wf_counters {
  _Atomic int64_t evals, plans, steps, in_place, fallbacks, kernels, compiles;
} wf_counters;

extern wf_counters wf_totals;
