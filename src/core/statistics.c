// The running totals of the process.
#include "core/statistics.h"

#include <weft/eval.h>

#include "base/result.h"

wf_counters wf_totals;

void wf_get_statistics(wf_statistics *statistics) {
  wf_statistics now = {.evals = wf_totals.evals,
                       .plans = wf_totals.plans,
                       .steps = wf_totals.steps,
                       .in_place = wf_totals.in_place,
                       .fallbacks = wf_totals.fallbacks,
                       .kernels = wf_totals.kernels,
                       .compiles = wf_totals.compiles};
  wf_copy_result(statistics, &now, sizeof now);
}
