// The search kernel. It bisects for several values in step, so that their loads overlap.
#include "backend/cpu/kernel.h"
#include "backend/cpu/simd.h"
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

// Whether an element comes before the place of a value. NaN is the greatest, and equals itself.
#define IS_NAN(x) __builtin_isnan((double)(x))
#define PRECEDES(element, value, right)        \
  (IS_NAN(value) ? (right) || !IS_NAN(element) \
   : (right)     ? (element) <= (value)        \
                 : (element) < (value))

// Finds the places of `count` values in one row. The answer is one of `choices` from each `at` on.
#define DEFINE_SEARCH(type)                                                                      \
  WF_INLINE void bisect_##type(const type *row, int64_t length, const type *values,              \
                               uint32_t *places, int count, bool right, bool has_nan) {          \
    const type *at[TOGETHER];                                                                    \
    _Pragma("GCC unroll 8") for (int i = 0; i < count; i++) at[i] = row;                         \
    for (int64_t choices = length + 1; choices > 1; choices -= choices / 2) {                    \
      _Pragma("GCC unroll 8") for (int i = 0; i < count; i++) {                                  \
        type seen = at[i][choices / 2 - 1], value = values[i];                                   \
        bool precedes = has_nan ? PRECEDES(seen, value, right)                                   \
                        : right ? seen <= value                                                  \
                                : seen < value;                                                  \
        at[i] += choices / 2 & -(int64_t)precedes;                                               \
      }                                                                                          \
    }                                                                                            \
    _Pragma("GCC unroll 8") for (int i = 0; i < count; i++) places[i] = (uint32_t)(at[i] - row); \
  }                                                                                              \
  static void search_##type(const search *self, int64_t row, int64_t first, int64_t end) {       \
    const type *sorted = (const type *)self->sorted + row * self->length;                        \
    for (int count; first < end; first += count) {                                               \
      const type *values = (const type *)self->values + first;                                   \
      count = (int)wf_min64(TOGETHER, end - first);                                              \
      bool is_usual = count == TOGETHER;                                                         \
      for (int i = 0; i < count; i++) is_usual &= !IS_NAN(values[i]);                            \
      uint32_t *places = self->places + first;                                                   \
      if (!is_usual) {                                                                           \
        for (int i = 0; i < count; i++)                                                          \
          bisect_##type(sorted, self->length, values + i, places + i, 1, self->right, true);     \
      } else if (self->right) {                                                                  \
        bisect_##type(sorted, self->length, values, places, TOGETHER, true, false);              \
      } else {                                                                                   \
        bisect_##type(sorted, self->length, values, places, TOGETHER, false, false);             \
      }                                                                                          \
    }                                                                                            \
  }

DEFINE_SEARCH(float)
DEFINE_SEARCH(double)
DEFINE_SEARCH(int32_t)
DEFINE_SEARCH(int64_t)
DEFINE_SEARCH(uint32_t)
DEFINE_SEARCH(uint64_t)

static void search_part(void *context, int64_t task, int thread) {
  static void (*const searches[])(const search *, int64_t, int64_t, int64_t) = {
      [WF_FLOAT32] = search_float, [WF_FLOAT64] = search_double,  [WF_INT32] = search_int32_t,
      [WF_INT64] = search_int64_t, [WF_UINT32] = search_uint32_t, [WF_UINT64] = search_uint64_t};
  (void)thread;
  const search *self = context;
  int64_t first = task * self->per_task, end = wf_min64(first + self->per_task, self->count);
  for (int64_t row = first / self->row_values; first < end; first = ++row * self->row_values) {
    searches[self->dtype](self, row, first, wf_min64(end, (row + 1) * self->row_values));
  }
}

static void run_search(const void *state, const wf_launch *launch) {
  const wf_step *step = state;
  const wf_operand *sorted = &step->inputs[0], *values = &step->inputs[1];
  search self = {.sorted = wf_address_of(launch, sorted),
                 .values = wf_address_of(launch, values),
                 .places = wf_address_of(launch, &step->output),
                 .length = sorted->shape[sorted->ndim - 1],
                 .row_values = values->shape[values->ndim - 1],
                 .count = 1,
                 .dtype = sorted->dtype,
                 .right = ((const wf_search_attributes *)step->attributes)->right};
  for (int axis = 0; axis < values->ndim; axis++) self.count *= values->shape[axis];
  self.per_task = wf_items_per_task(self.count, VALUE_COST);
  wf_parallel_for(wf_ceil_div(self.count, self.per_task), search_part, &self);
}

static wf_status prepare_search(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  (void)arena;
  prepared->state = step;
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_search_kernel) = {.prepare = prepare_search, .run = run_search};
