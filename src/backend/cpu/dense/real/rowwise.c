// Softmax, cross-entropy and norms: a few rows are widened into the cache, and worked on there.
#include "core/kernels/rowwise.h"

#include "backend/cpu/dense/real/exponential.h"
#include "backend/cpu/dense/real/pack.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/tasks.h"

enum { BLOCK_ELEMENTS = 2048, ELEMENT_COST = 8 };

typedef struct rowwise {
  const wf_step *step;
  wf_rowwise_attributes how;
  int64_t rows, length, stride;  // the stride is that of the widened rows
  int64_t block_rows, task_rows;
  wf_scratch values, others;  // `others` are the cotangents, or one result for each row
  const wf_epilogue *epilogue;
} rowwise;

// The mean of a * b if `multiplies`, and else of `a`, for rows that are padded with zeros.
WF_INLINE double mean_of(const real *a, const real *b, int64_t length, bool multiplies) {
  double total = 0;
  for (int64_t block = 0; block < length; block += SUM_BLOCK) {
    realv sums = {0};
    for (int64_t j = block; j < wf_min64(block + SUM_BLOCK, length); j += REAL_LANES) {
      sums += multiplies ? realv_load(a + j) * realv_load(b + j) : realv_load(a + j);
    }
    total += realv_sum(sums);
  }
  return total / (double)length;
}

static void center(real *row, int64_t length) {
  shift_and_scale(row, length, (real)mean_of(row, row, length, false), 1);
  fill_padding(row, length, 0);
}

static void normalize(const rowwise *state, real *x, real *cotangent) {
  int64_t length = state->length;
  bool centers = wf_rowwise_centers(state->how.op);
  if (centers) center(x, length);
  real scale = (real)(1 / sqrt(mean_of(x, x, length, true) + state->how.eps));
  shift_and_scale(x, length, 0, scale);
  if (!wf_rowwise_takes_cotangent(state->how.op)) return;
  if (centers) center(cotangent, length);
  real along = (real)mean_of(cotangent, x, length, true);
  for (int64_t j = 0; j < length; j += REAL_LANES) {
    realv_store(x + j, (realv_load(cotangent + j) - realv_load(x + j) * along) * scale);
  }
}

// Returns the row's value, for an op that has one. `label` is -1 for none.
static real exponentiate(wf_rowwise_op op, real *x, int64_t length, int64_t label) {
  fill_padding(x, length, -INFINITY);
  real peak = greatest_of(x, length, -INFINITY);
  if (op == WF_ROWWISE_SOFTMAX || op == WF_ROWWISE_CROSS_ENTROPY_SLOPE) {
    shift_and_scale(x, length, 0, 1 / sum_exponentials(x, length, peak, true));
    if (label >= 0) x[label] -= 1;
    return 0;
  }
  if (op == WF_ROWWISE_LOGSUMEXP && isinf(peak)) peak = 0;
  real log_total = real_log(sum_exponentials(x, length, peak, false));
  if (op == WF_ROWWISE_LOGSUMEXP) return log_total + peak;
  if (op == WF_ROWWISE_CROSS_ENTROPY) return label >= 0 ? log_total - (x[label] - peak) : 0;
  for (int64_t j = 0; j < length; j += REAL_LANES) {
    realv_store(x + j, (realv_load(x + j) - peak) - log_total);
  }
  return 0;
}

static void widen(const rowwise *state, const wf_launch *launch, int input, int64_t first,
                  int64_t count, real *target) {
  const wf_operand *operand = &state->step->inputs[input];
  const void *start =
      element_at(operand->dtype, wf_address_of(launch, operand), first * state->length);
  wf_pack(target, state->stride,
          &(wf_matrix){start, operand->dtype, count, state->length, state->length, 1});
}

static int64_t label_of(const rowwise *state, const wf_launch *launch, int64_t row) {
  if (!wf_rowwise_takes_labels(state->how.op)) return -1;
  int64_t label = ((const int64_t *)wf_address_of(launch, &state->step->inputs[1]))[row];
  return label < state->length ? label : -1;
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const rowwise *state = ((const wf_job *)context)->state;
  wf_rowwise_op op = state->how.op;
  real *values = wf_scratch_at(launch, state->values, thread);
  real *others = wf_scratch_at(launch, state->others, thread);
  int64_t end = wf_min64((task + 1) * state->task_rows, state->rows);
  for (int64_t first = task * state->task_rows; first < end; first += state->block_rows) {
    int64_t count = wf_min64(state->block_rows, end - first);
    widen(state, launch, 0, first, count, values);
    if (wf_rowwise_takes_cotangent(op)) widen(state, launch, 1, first, count, others);
    for (int64_t i = 0; i < count; i++) {
      real *x = values + i * state->stride;
      if (wf_rowwise_is_norm(op)) {
        normalize(state, x, wf_rowwise_takes_cotangent(op) ? others + i * state->stride : NULL);
      } else {
        others[i] = exponentiate(op, x, state->length, label_of(state, launch, first + i));
      }
    }
    wf_block block = {values, state->stride, first, 0, count, state->length};
    if (wf_rowwise_reduces(op)) block = (wf_block){others, count, 0, first, 1, count};
    wf_epilogue_apply(state->epilogue, launch, &block);
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  rowwise *state = WF_ARENA_NEW(arena, rowwise, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  const wf_operand *x = &step->inputs[0];
  *state = (rowwise){step, *(const wf_rowwise_attributes *)step->attributes, .rows = 1};
  for (int axis = 0; axis < x->ndim - 1; axis++) state->rows *= x->shape[axis];
  state->length = x->shape[x->ndim - 1];
  state->stride = padded(state->length);
  state->task_rows = wf_items_per_task(state->rows, ELEMENT_COST * state->stride);
  state->block_rows = wf_max64(BLOCK_ELEMENTS / state->stride, 1);
  int64_t tasks = wf_ceil_div(state->rows, state->task_rows);
  int64_t bytes = state->block_rows * REAL_BYTES;
  state->values = wf_reserve_per_thread(prepared, tasks, bytes * state->stride);
  if (wf_rowwise_takes_cotangent(state->how.op)) bytes *= state->stride;
  state->others = wf_reserve_per_thread(prepared, tasks, bytes);
  int64_t row_length = wf_rowwise_reduces(state->how.op) ? state->rows : state->length;
  return wf_epilogue_prepare(step, WF_REAL, row_length, arena, &state->epilogue);
}

static void run(const void *opaque, const wf_launch *launch) {
  const rowwise *state = opaque;
  wf_run_tasks(state, launch, wf_ceil_div(state->rows, state->task_rows), run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_rowwise) = {prepare, run, true};
