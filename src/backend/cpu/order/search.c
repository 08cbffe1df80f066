// The search kernel. It bisects for several values in step, so that their loads overlap.
#include "backend/cpu/kernel.h"
#include "backend/cpu/order/keys.h"
#include "backend/cpu/tasks.h"
#include "core/kernels/order.h"

enum { TOGETHER = 8, VALUE_COST = 64 };

typedef struct search {
  const char *sorted, *values;
  uint32_t *places;
  int64_t length, row_values, count, per_task;
  wf_dtype dtype;
  bool right;
} search;

WF_INLINE int64_t rank_at(const char *elements, int64_t i, wf_dtype dtype) {
  bool wide = dtype == WF_FLOAT64 || dtype == WF_INT64 || dtype == WF_UINT64;
  int64_t bits = key_at(elements, i, wide), magnitude = bits & highest_key(wide);
  if (dtype == WF_INT32 || dtype == WF_INT64) return bits;
  if (dtype == WF_UINT32 || dtype == WF_UINT64) return bits ^ ~highest_key(wide);
  int64_t sign = -(int64_t)(bits < 0);
  return magnitude > infinity_bits(wide) ? INT64_MAX : (magnitude ^ sign) - sign;
}

WF_INLINE void search_as(search s, int64_t first, int64_t end, wf_dtype dtype) {
  for (int64_t count; first < end; first += count) {
    int64_t row = first / s.row_values, start = row * s.length;
    count = wf_min64(TOGETHER, wf_min64(end, (row + 1) * s.row_values) - first);
    int64_t values[TOGETHER], places[TOGETHER] = {0};
    for (int i = 0; i < count; i++) values[i] = rank_at(s.values, first + i, dtype);
    // The answer is one of `choices` from each place on.
    for (int64_t choices = s.length + 1; choices > 1; choices -= choices / 2) {
      for (int i = 0; i < count; i++) {
        int64_t seen = rank_at(s.sorted, start + places[i] + choices / 2 - 1, dtype);
        places[i] += choices / 2 * ((seen < values[i]) | (s.right & (seen == values[i])));
      }
    }
    for (int i = 0; i < count; i++) s.places[first + i] = (uint32_t)places[i];
  }
}

static void search_part(void *context, int64_t task, int thread) {
  (void)thread;
  const search *s = context;
  int64_t first = task * s->per_task, end = wf_min64(first + s->per_task, s->count);
  switch (s->dtype) {
  case WF_FLOAT32: search_as(*s, first, end, WF_FLOAT32); break;
  case WF_INT32: search_as(*s, first, end, WF_INT32); break;
  case WF_INT64: search_as(*s, first, end, WF_INT64); break;
  default: search_as(*s, first, end, s->dtype);
  }
}

static void run_search(const void *state, const wf_launch *launch) {
  const wf_step *step = state;
  const wf_operand *sorted = &step->inputs[0], *values = &step->inputs[1];
  search s = {.sorted = wf_address_of(launch, sorted),
              .values = wf_address_of(launch, values),
              .places = wf_address_of(launch, &step->output),
              .length = sorted->shape[sorted->ndim - 1],
              .row_values = values->shape[values->ndim - 1],
              .count = 1,
              .dtype = sorted->dtype,
              .right = ((const wf_search_attributes *)step->attributes)->right};
  for (int axis = 0; axis < values->ndim; axis++) s.count *= values->shape[axis];
  s.per_task = wf_items_per_task(s.count, VALUE_COST);
  wf_parallel_for(wf_ceil_div(s.count, s.per_task), search_part, &s);
}

static wf_status prepare_search(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  (void)arena;
  prepared->state = step;
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_search_kernel) = {.prepare = prepare_search, .run = run_search};
