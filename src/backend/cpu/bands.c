// The bands kernel. Each step is prepared for the shape of one band, with an address of its own for
// each operand; a thread then points those at one band after another.
#include "core/kernels/bands.h"

#include <string.h>

#include "backend/cpu/kernel.h"
#include "backend/cpu/tasks.h"
#include "base/processors.h"

extern wf_cpu_kernel_table WF_ISA_NAME(wf_cpu_kernels);

// Where an operand's rows are.
typedef struct source {
  int address;
  bool is_local;
  int64_t row_bytes;
} source;

typedef struct banded {
  const wf_bands *bands;
  const void **states[2];  // of the steps: for a whole band, and for a shorter last one
  size_t workspace_bytes;  // for each thread
  int source_count;
  source sources[WF_MAX_BANDED_OPERANDS];
  const source *ahead;  // the one whose next band is fetched while a band is computed, or NULL
} banded;

typedef struct banded_run {
  const banded *self;
  const wf_launch *launch;
} banded_run;

static void run_band(void *context, int64_t band, int thread) {
  const banded *self = ((const banded_run *)context)->self;
  wf_launch launch = *((const banded_run *)context)->launch;
  const wf_bands *bands = self->bands;
  void *addresses[WF_MAX_BANDED_OPERANDS];
  for (int i = 0; i < self->source_count; i++) {
    const source *from = &self->sources[i];
    int64_t bytes = bands->band_rows * from->row_bytes;
    int64_t offset = from->is_local ? thread * wf_scratch_stride(bytes) : band * bytes;
    addresses[i] = (char *)launch.run->addresses[from->address] + offset;
  }
  wf_run run = *launch.run;
  run.addresses = addresses;
  if (self->workspace_bytes)
    run.workspace = (char *)run.workspace + (size_t)thread * self->workspace_bytes;
  launch.run = &run;
  wf_upcoming upcoming;
  if (self->ahead && (band + 2) * bands->band_rows <= bands->rows) {
    int64_t bytes = bands->band_rows * self->ahead->row_bytes;
    upcoming.next = (char *)addresses[self->ahead - self->sources] + bytes;
    upcoming.end = upcoming.next + bytes;
    launch.upcoming = &upcoming;
  }
  const void **states = self->states[(band + 1) * bands->band_rows > bands->rows];
  for (int i = 0; i < bands->step_count; i++) {
    WF_ISA_NAME(wf_cpu_kernels)[bands->steps[i].kernel]->run(states[i], &launch);
  }
}

static void run_bands(const void *state, const wf_launch *launch) {
  const banded *self = state;
  wf_parallel_for(wf_ceil_div(self->bands->rows, self->bands->band_rows), run_band,
                  &(banded_run){self, launch});
}

// Copies of steps, cut down to `rows`.
typedef struct cutter {
  banded *self;
  wf_arena *arena;
  int64_t rows;
  bool failed;  // for lack of memory
} cutter;

static void *copy(cutter *cut, const void *original, size_t bytes) {
  void *result = bytes ? wf_arena_copy(cut->arena, original, bytes) : NULL;
  cut->failed |= bytes && !result;
  return result;
}

static const int64_t *cut_shape(cutter *cut, int ndim, const int64_t *whole) {
  int64_t *shape = copy(cut, whole, (size_t)ndim * sizeof *whole);
  int axes = wf_row_axes(ndim, whole, cut->self->bands->rows);
  for (int axis = 0; shape && axis < axes; axis++) shape[axis] = axis == axes - 1 ? cut->rows : 1;
  return shape;
}

static void cut_operand(cutter *cut, wf_operand *operand) {
  banded *self = cut->self;
  self->sources[self->source_count] =
      (source){operand->address, self->bands->is_local[operand->address],
               wf_row_bytes(operand, self->bands->rows)};
  operand->address = self->source_count++;
  operand->alignment = (int)wf_dtype_size(operand->dtype);
  operand->shape = cut_shape(cut, operand->ndim, operand->shape);
}

static const wf_operand *cut_operands(cutter *cut, const wf_operand *whole, int count) {
  wf_operand *operands = copy(cut, whole, (size_t)count * sizeof *whole);
  for (int i = 0; operands && i < count; i++) cut_operand(cut, &operands[i]);
  return operands;
}

static const wf_program *cut_program(cutter *cut, const wf_program *whole) {
  wf_program *program = whole ? copy(cut, whole, sizeof *whole) : NULL;
  if (!program) return NULL;
  program->shape = cut_shape(cut, whole->ndim, whole->shape);
  program->loads = cut_operands(cut, whole->loads, whole->load_count);
  program->stores = cut_operands(cut, whole->stores, whole->store_count);
  return program;
}

static void cut_step(cutter *cut, wf_step *step) {
  step->program = cut_program(cut, step->program);
  if (step->epilogue) {
    step->epilogue = cut_program(cut, step->epilogue);
    step->output.shape = cut_shape(cut, step->output.ndim, step->output.shape);
  } else if (step->kernel != WF_KERNEL_MAP) {
    cut_operand(cut, &step->output);
  }
}

static wf_status prepare_steps(banded *self, int64_t rows, wf_arena *arena, const void ***states) {
  const wf_bands *bands = self->bands;
  cutter cut = {self, arena, rows, false};
  wf_step *steps = copy(&cut, bands->steps, (size_t)bands->step_count * sizeof *steps);
  *states = WF_ARENA_NEW(arena, const void *, bands->step_count);
  self->source_count = 0;
  for (int i = 0; steps && i < bands->step_count; i++) cut_step(&cut, &steps[i]);
  if (cut.failed || !steps || !*states) return wf_cpu_out_of_memory();
  for (int i = 0; i < bands->step_count; i++) {
    wf_prepared prepared = {0};
    wf_status status =
        WF_ISA_NAME(wf_cpu_kernels)[steps[i].kernel]->prepare(&steps[i], arena, &prepared);
    if (status != WF_OK) return status;
    (*states)[i] = prepared.state;
    size_t bytes = (size_t)wf_scratch_stride((int64_t)prepared.workspace_bytes);
    if (bytes > self->workspace_bytes) self->workspace_bytes = bytes;
  }
  return WF_OK;
}

// The first step waits for its largest input, and the others then find it in the cache.
static const source *first_input(const banded *self) {
  const source *largest = NULL;
  for (int i = 0; i < self->bands->steps->program->load_count; i++) {
    if (self->sources[i].row_bytes > (largest ? largest->row_bytes : 0))
      largest = &self->sources[i];
  }
  return largest;
}

static wf_status prepare_bands(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  banded *self = WF_ARENA_NEW(arena, banded, 1);
  if (!self) return wf_cpu_out_of_memory();
  const wf_bands *bands = self->bands = step->attributes;
  wf_status status = prepare_steps(self, bands->band_rows, arena, &self->states[0]);
  int64_t rest = bands->rows % bands->band_rows;
  if (status == WF_OK && rest) status = prepare_steps(self, rest, arena, &self->states[1]);
  if (status == WF_OK) self->ahead = first_input(self);
  prepared->state = self;
  prepared->workspace_bytes = self->workspace_bytes * (size_t)wf_thread_count();
  return status;
}

const wf_cpu_kernel WF_ISA_NAME(wf_bands_kernel) = {.prepare = prepare_bands, .run = run_bands};
