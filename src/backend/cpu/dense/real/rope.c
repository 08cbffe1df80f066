// The angles of rotary position embedding, found in double precision.
#include "core/kernels/rope.h"

#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/maths.h"
#include "backend/cpu/tasks.h"

enum { BLOCK_ELEMENTS = 2048, ELEMENT_COST = 16 };  // the cost counts a sine and a cosine

typedef struct rope {
  const wf_step *step;
  wf_rope_attributes how;
  int64_t rows, width, block_rows, task_rows;
  double *rates;  // signed turns for each position, for each column of a row; without periods
  wf_scratch given_rates, angles;
  const wf_epilogue *epilogue;
} rope;

static void set_rates(const wf_rope_attributes *how, double *rates, int64_t pair, double period) {
  double rate = how->scale / (2 * M_PI) / period;
  rates[how->interleaves ? 2 * pair : pair] = -rate;
  rates[how->interleaves ? 2 * pair + 1 : how->pair_count + pair] = rate;
}

static const double *find_rates(const rope *state, const wf_launch *launch, int thread) {
  if (state->step->input_count == 1) return state->rates;
  const void *periods = wf_address_of(launch, &state->step->inputs[1]);
  bool is_double = state->step->inputs[1].dtype == WF_FLOAT64;
  double *rates = wf_scratch_at(launch, state->given_rates, thread);
  for (int64_t i = 0; i < state->how.pair_count; i++) {
    set_rates(&state->how, rates, i,
              is_double ? ((const double *)periods)[i] : ((const float *)periods)[i]);
  }
  return rates;
}

// It may write up to a vector past the row.
static void fill_row(real *angles, const double *rates, int64_t width, double position) {
  for (int64_t j = 0; j < width; j += WF_LANES_64) {
    f64v turns = f64v_load_partial(rates + j, wf_min64(WF_LANES_64, width - j)) * position;
    f64v reduced = (turns - ((turns + WF_ROUNDER_64) - WF_ROUNDER_64)) * (2 * M_PI);
#ifdef WF_REAL_IS_DOUBLE
    f64v_store(angles + j, reduced);
#else
    f32half narrow = __builtin_convertvector(reduced, f32half);
    memcpy(angles + j, &narrow, sizeof narrow);
#endif
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const rope *state = ((const wf_job *)context)->state;
  const int64_t *offsets = wf_address_of(launch, &state->step->inputs[0]);
  const double *rates = find_rates(state, launch, thread);
  real *angles = wf_scratch_at(launch, state->angles, thread);
  int64_t end = wf_min64((task + 1) * state->task_rows, state->rows), length = state->how.length;
  for (int64_t first = task * state->task_rows; first < end; first += state->block_rows) {
    int64_t count = wf_min64(state->block_rows, end - first);
    for (int64_t row = first; row < first + count; row++) {
      int64_t offset = offsets[row / length];
      fill_row(angles + (row - first) * state->width, rates, state->width,
               (double)offset + (double)(row % length));
    }
    wf_epilogue_apply(state->epilogue, launch,
                      &(wf_block){angles, state->width, first, 0, count, state->width});
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  rope *state = WF_ARENA_NEW(arena, rope, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  const wf_rope_attributes *how = step->attributes;
  *state = (rope){step, *how, .rows = how->length, .width = 2 * how->pair_count};
  for (int axis = 0; axis < step->inputs[0].ndim; axis++)
    state->rows *= step->inputs[0].shape[axis];
  state->rates = WF_ARENA_NEW(arena, double, state->width);
  if (!state->rates) return wf_cpu_out_of_memory();
  for (int64_t i = 0; i < how->pair_count; i++) {
    set_rates(how, state->rates, i, pow(how->base, (double)i / (double)how->pair_count));
  }
  state->task_rows = wf_items_per_task(state->rows, ELEMENT_COST * state->width);
  state->block_rows = wf_max64(BLOCK_ELEMENTS / state->width, 1);
  int64_t tasks = wf_ceil_div(state->rows, state->task_rows);
  state->given_rates =
      wf_reserve_per_thread(prepared, tasks, state->width * (int64_t)sizeof(double));
  state->angles =
      wf_reserve_per_thread(prepared, tasks, state->block_rows * state->width * REAL_BYTES);
  return wf_epilogue_prepare(step, WF_REAL, state->width, arena, &state->epilogue);
}

static void run(const void *opaque, const wf_launch *launch) {
  const rope *state = opaque;
  wf_run_tasks(state, launch, wf_ceil_div(state->rows, state->task_rows), run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_rope_angles) = {prepare, run, true};
