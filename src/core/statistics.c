// The running totals of the process.
#include "core/statistics.h"

#include <string.h>
#include <weft/eval.h>

wf_counters wf_totals;

void wf_copy_result(void *into, const void *source, size_t size) {
  size_t room = into ? *(size_t *)into : 0;
  if (room < size) size = room;
  if (size <= sizeof room) return;
  memcpy((char *)into + sizeof room, (const char *)source + sizeof room, size - sizeof room);
}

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
