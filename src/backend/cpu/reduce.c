// The reduce kernel.
//
// The input's axes are put in the order (outer, reduced, inner), which makes it `outer` matrices
// that are each reduced over their rows. The pipeline computes them a chunk at a time. How the work
// is cut up depends on the shape and on whether the input is read where it lies, but never on the
// number of threads, so the result is the same on any.
#include <stdlib.h>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/fold.h"
#include "backend/cpu/pipeline/pipeline.h"
#include "backend/cpu/tasks.h"

enum {
  CHUNK_BYTES = 16384,
  ROWS_FROM_MEMORY = 8,  // as many streams as a processor prefetches well
  // A long sum is a cascade: each level takes this many terms, and then becomes one of the next.
  CASCADE_LEVELS = 3,
  CASCADE_TERMS = 32,
  // Rows are cut into segments until there are this many units of work.
  WANTED_UNITS = 32,
  LEAST_SEGMENT_ELEMENTS = 1 << 15,
  LEAST_SEGMENT_ROWS = 64
};

typedef struct reduce {
  wf_reduce_op op;
  wf_dtype dtype;
  int64_t size;  // of an element
  wf_fold *fold;
  wf_pipeline pipeline;
  const wf_operand *direct;  // the input, if it lies in memory just as it is walked
  const wf_epilogue *epilogue;
  int64_t outer, rows, inner;

  // A unit is a batch of small matrices, or else one segment of the rows of one strip of columns.
  // Long single columns that are folded where they lie come in batches too, if units are ample, so
  // that several are read at once.
  int64_t batch, strip_width, strip_count, segment_rows, segment_count, chunk_rows;
  int64_t unit_count, units_per_task;
} reduce;

typedef struct reduce_run {
  const reduce *reduce;
  const wf_launch *launch;
} reduce_run;

// One thread's memory. The first level holds the leaders' values in an arg reduction.
typedef struct scratch {
  _Alignas(64) char chunk[CHUNK_BYTES];
  char levels[CASCADE_LEVELS][CHUNK_BYTES];
  uint32_t leading_rows[CHUNK_BYTES / 4];
} scratch;

typedef struct unit {
  int64_t matrix, count;
  int64_t column, width;
  int64_t segment, first_row, rows;
} unit;

static bool finds_rows(const reduce *self) { return self->op >= WF_REDUCE_ARGMAX; }

static unit locate_unit(const reduce *self, int64_t index) {
  unit found = {.segment = index % self->segment_count};
  index /= self->segment_count;
  found.column = index % self->strip_count * self->strip_width;
  found.matrix = index / self->strip_count * self->batch;
  found.count = wf_min64(self->batch, self->outer - found.matrix);
  found.width = wf_min64(self->strip_width, self->inner - found.column);
  found.first_row = found.segment * self->segment_rows;
  found.rows = wf_min64(self->segment_rows, self->rows - found.first_row);
  return found;
}

// The next rows of a unit, after its first `done`.
static wf_matrices read_chunk(const reduce_run *run, wf_frame *frame, const unit *work,
                              int64_t done, char *buffer) {
  const reduce *self = run->reduce;
  int64_t rows = wf_min64(self->chunk_rows, work->rows - done);
  int64_t start = (work->matrix * self->rows + work->first_row + done) * self->inner + work->column;
  wf_matrices chunk = {buffer, work->count, rows, work->width, self->inner, self->rows - rows};
  if (rows == 0) return chunk;
  if (self->direct) {
    chunk.values = (const char *)wf_address_of(run->launch, self->direct) + start * self->size;
  } else {
    wf_frame_run(frame, start, work->count * rows * work->width);
  }
  return chunk;
}

static const char *fold_unit(const reduce_run *run, wf_frame *frame, const unit *work,
                             scratch *memory) {
  const reduce *self = run->reduce;
  int64_t terms[CASCADE_LEVELS] = {0}, width = work->count * work->width, done = 0;
  const char *total;
  do {
    wf_matrices chunk = read_chunk(run, frame, work, done, memory->chunk);
    self->fold(memory->levels[0], &chunk, terms[0]++ > 0);
    done += chunk.rows;
    total = memory->levels[0];
    for (int level = 1; level < CASCADE_LEVELS; level++) {
      bool is_last = done == work->rows;
      if (is_last && terms[level] == 0) continue;
      if (!is_last && terms[level - 1] < CASCADE_TERMS) break;
      self->fold(memory->levels[level], &(wf_matrices){total, 1, 1, width, width, 0},
                 terms[level]++ > 0);
      terms[level - 1] = 0;
      total = memory->levels[level];
    }
  } while (done < work->rows);
  return total;
}

// Rows are counted from the unit's first.
static const char *search_unit(const reduce_run *run, wf_frame *frame, const unit *work,
                               scratch *memory) {
  const reduce *self = run->reduce;
  wf_leaders leaders = {memory->levels[0], memory->leading_rows};
  for (int64_t done = 0; done < work->rows; done += self->chunk_rows) {
    wf_matrices chunk = read_chunk(run, frame, work, done, memory->chunk);
    self->fold(memory->levels[1], &chunk, false);
    wf_locate_best(self->op, self->dtype, &chunk, memory->levels[1], done, leaders);
  }
  return leaders.values;
}

static void finish(const reduce_run *run, const void *results, int64_t start, int64_t count) {
  wf_block block = {results, .stride = count, .column = start, .rows = 1, .columns = count};
  wf_epilogue_apply(run->reduce->epilogue, run->launch, &block);
}

// With several segments, the workspace holds each one's values for all the outputs, and then each
// one's leading rows.
static wf_leaders segment_results(const reduce_run *run, int64_t segment, int64_t output) {
  const reduce *self = run->reduce;
  int64_t outputs = self->outer * self->inner, at = segment * outputs + output;
  char *values = run->launch->run->workspace;
  uint32_t *rows = (uint32_t *)(values + self->segment_count * outputs * self->size);
  return (wf_leaders){values + at * self->size, rows + at};
}

static void run_units(void *context, int64_t task, int thread) {
  (void)thread;
  const reduce_run *run = context;
  const reduce *self = run->reduce;
  scratch memory;
  wf_frame *frame = NULL;
  if (!self->direct) {
    frame = WF_FRAME(&self->pipeline, run->launch);
    wf_frame_supply(frame, self->pipeline.input_count, memory.chunk, NULL);
  }
  int64_t end = wf_min64((task + 1) * self->units_per_task, self->unit_count);
  for (int64_t index = task * self->units_per_task; index < end; index++) {
    unit work = locate_unit(self, index);
    const char *values = (finds_rows(self) ? search_unit : fold_unit)(run, frame, &work, &memory);
    int64_t start = work.matrix * self->inner + work.column, count = work.count * work.width;
    if (self->segment_count == 1) {
      finish(run, finds_rows(self) ? (const void *)memory.leading_rows : values, start, count);
      continue;
    }
    wf_leaders kept = segment_results(run, work.segment, start);
    memcpy(kept.values, values, (size_t)(count * self->size));
    if (finds_rows(self)) memcpy(kept.rows, memory.leading_rows, (size_t)count * sizeof *kept.rows);
  }
}

static void merge_segments(const reduce_run *run) {
  const reduce *self = run->reduce;
  int64_t outputs = self->outer * self->inner, step = CHUNK_BYTES / self->size;
  scratch memory;
  for (int64_t start = 0; start < outputs; start += step) {
    int64_t count = wf_min64(step, outputs - start);
    wf_matrices segments = {
        segment_results(run, 0, start).values, 1, self->segment_count, count, outputs, 0};
    self->fold(memory.chunk, &segments, false);
    if (!finds_rows(self)) {
      finish(run, memory.chunk, start, count);
      continue;
    }
    uint32_t *rows = memory.leading_rows;
    wf_locate_best(self->op, self->dtype, &segments, memory.chunk, 0,
                   (wf_leaders){memory.levels[0], rows});
    for (int64_t i = 0; i < count; i++) {
      int64_t segment = rows[i];
      rows[i] =
          (uint32_t)(segment * self->segment_rows) + *segment_results(run, segment, start + i).rows;
    }
    finish(run, rows, start, count);
  }
}

static void run_reduce(const void *state, const wf_launch *launch) {
  const reduce *self = state;
  reduce_run run = {self, launch};
  wf_parallel_for(wf_ceil_div(self->unit_count, self->units_per_task), run_units, &run);
  if (self->segment_count > 1) merge_segments(&run);
}

// How far one step along an axis moves in memory, over all the loads.
static double distance_along(const wf_program *program, int axis) {
  double distance = 0;
  for (int i = 0; i < program->load_count; i++)
    distance += (double)llabs(program->loads[i].strides[axis]);
  return distance;
}

// The reduced axes, from the greatest distance to the least; a broadcast axis goes first.
static int order_reduced_axes(const wf_program *program, uint32_t mask, int *axes,
                              double *least_distance) {
  double distances[WF_MAX_NDIM];
  int count = 0;
  for (int axis = 0; axis < program->ndim; axis++) {
    if (!(mask >> axis & 1) || program->shape[axis] == 1) continue;
    double distance = distance_along(program, axis);
    if (distance == 0) distance = __builtin_inf();
    int at = count++;
    for (; at > 0 && distances[at - 1] < distance; at--) {
      axes[at] = axes[at - 1];
      distances[at] = distances[at - 1];
    }
    axes[at] = axis;
    distances[at] = distance;
  }
  *least_distance = count ? distances[count - 1] : __builtin_inf();
  return count;
}

static void walk_axis(wf_walk *walk, const wf_program *program, int axis, int64_t *product) {
  walk->axes[walk->ndim] = axis;
  *product *= walk->shape[walk->ndim++] = program->shape[axis];
}

// The kept axes stay in order; the last of them are inner if memory is closer along them.
static wf_walk order_axes(const wf_program *program, uint32_t mask, reduce *self) {
  int reduced[WF_MAX_NDIM];
  double least_distance;
  int reduced_count = order_reduced_axes(program, mask, reduced, &least_distance);
  int first_inner = program->ndim;
  for (int axis = program->ndim - 1; axis >= 0; axis--) {
    if (mask >> axis & 1 || program->shape[axis] == 1) continue;
    if (distance_along(program, axis) > least_distance) break;
    first_inner = axis;
  }
  wf_walk walk = {0};
  self->outer = self->rows = self->inner = 1;
  for (int axis = 0; axis < first_inner; axis++) {
    if (!(mask >> axis & 1)) walk_axis(&walk, program, axis, &self->outer);
  }
  for (int i = 0; i < reduced_count; i++) walk_axis(&walk, program, reduced[i], &self->rows);
  for (int axis = first_inner; axis < program->ndim; axis++) {
    if (!(mask >> axis & 1)) walk_axis(&walk, program, axis, &self->inner);
  }
  return walk;
}

static void cut_into_units(reduce *self) {
  int64_t chunk = CHUNK_BYTES / self->size;
  self->batch = wf_max64(1, chunk / (wf_max64(self->rows, 1) * self->inner));
  if (self->direct && self->inner == 1 && !finds_rows(self)) {
    int64_t most_units =
        self->outer / self->batch * wf_max64(self->rows / LEAST_SEGMENT_ELEMENTS, 1);
    int64_t joined = wf_max64(1, wf_min64(most_units / WANTED_UNITS, ROWS_FROM_MEMORY));
    self->batch = wf_min64(self->batch * joined, chunk);
  }
  self->strip_width = wf_min64(self->inner, chunk);
  self->strip_count = wf_ceil_div(self->inner, self->strip_width);
  self->chunk_rows = wf_max64(chunk / self->inner, self->direct ? ROWS_FROM_MEMORY : 1);

  int64_t uncut = wf_ceil_div(self->outer, self->batch) * self->strip_count;
  int64_t least_rows = wf_max64(LEAST_SEGMENT_ROWS, LEAST_SEGMENT_ELEMENTS / self->strip_width);
  int64_t segments = wf_max64(1, wf_min64(WANTED_UNITS / uncut, self->rows / least_rows));
  self->segment_rows =
      wf_round_up(wf_ceil_div(wf_max64(self->rows, 1), segments), self->chunk_rows);
  self->segment_count = wf_max64(1, wf_ceil_div(self->rows, self->segment_rows));
  self->unit_count = uncut * self->segment_count;

  int64_t elements = wf_min64(self->batch, self->outer) * wf_min64(self->segment_rows, self->rows) *
                     self->strip_width;
  int64_t cost = self->direct ? 1 : self->pipeline.stages.cost + 1;
  self->units_per_task = wf_items_per_task(self->unit_count, elements * cost);
}

static wf_status prepare_reduce(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  const wf_reduce_attributes *attributes = step->attributes;
  const wf_program *program = step->program;
  reduce *self = WF_ARENA_NEW(arena, reduce, 1);
  if (!self) return wf_cpu_out_of_memory();
  const wf_instruction *last = &program->instructions[program->instruction_count - 1];
  self->op = (wf_reduce_op)attributes->op;
  self->dtype = last->dtype;
  self->size = (int64_t)wf_dtype_size(self->dtype);
  self->fold = wf_fold_for(self->op, self->dtype);
  if (!self->fold) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] the CPU cannot reduce %s", step->name,
                   wf_dtype_name(self->dtype));
  }
  wf_walk walk = order_axes(program, attributes->axes, self);
  wf_status status =
      wf_pipeline_prepare(program, &walk, WF_NO_DTYPE, step->fault_bit, arena, &self->pipeline);
  if (status != WF_OK) return status;
  if (last->op == WF_OP_LOAD &&
      wf_layout_is_contiguous(&self->pipeline.ports[last->arguments[0]].layout)) {
    self->direct = &program->loads[last->arguments[0]];
  }
  cut_into_units(self);
  int64_t outputs = self->outer * self->inner;
  prepared->state = self;
  if (self->segment_count > 1) {
    prepared->workspace_bytes = (size_t)(self->segment_count * outputs * (self->size + 4));
  }
  return wf_epilogue_prepare(step, step->output.dtype, outputs, arena, &self->epilogue);
}

const wf_cpu_kernel WF_ISA_NAME(wf_reduce_kernel) = {prepare_reduce, run_reduce,
                                                     .takes_epilogue = true};
