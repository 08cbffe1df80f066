// Cuts batched matrix products into blocks, and runs those as tasks.
#include "backend/cpu/dense/real/blocks.h"

#include <math.h>

enum {
  SMALL_RESULT = 32768,  // elements
  MOST_PARTS = 16,
  LEAST_PART_DEPTH = 1024,
  FETCH_WORK = 12,   // for an element of A
  SHARING_WORK = 64  // for an element of a row of results that several threads write
};

static int64_t result_rows(const wf_blocks *self) { return self->products * self->a.rows; }

static void locate(const wf_blocks *self, const wf_launch *launch, int64_t batch, wf_matrix *a,
                   wf_matrix *b) {
  int64_t a_offset = 0, b_offset = 0;
  for (int axis = self->batch_ndim - 1; axis >= 0; axis--) {
    a_offset += batch % self->batch_shape[axis] * self->a_strides[axis];
    b_offset += batch % self->batch_shape[axis] * self->b_strides[axis];
    batch /= self->batch_shape[axis];
  }
  *a = self->a;
  *b = self->b;
  a->elements = element_at(a->dtype, wf_address_of(launch, self->a_operand), a_offset);
  b->elements = element_at(b->dtype, wf_address_of(launch, self->b_operand), b_offset);
}

static void run_block(const wf_blocks *self, const wf_launch *launch, int64_t index, int thread) {
  int64_t column = index % self->column_blocks * self->columns;
  int64_t row = index / self->column_blocks % self->row_blocks * self->rows;
  index /= self->column_blocks * self->row_blocks;
  int64_t part = index % self->parts, batch = index / self->parts, k = part * self->part_depth;
  wf_matrix a, b;
  locate(self, launch, batch, &a, &b);
  wf_matmul_block own = {launch,
                         thread,
                         wf_submatrix(a, row, k, self->rows, self->part_depth),
                         wf_submatrix(b, k, column, self->part_depth, self->columns),
                         batch * self->a.rows + row,
                         column,
                         self->parts > 1 ? wf_scratch_at(launch, self->part_sums, part)
                                         : wf_epilogue_bypass(self->epilogue, launch)};
  self->multiply(self, &own);
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_job *job = context;
  const wf_blocks *self = job->state;
  int64_t first = task * self->per_task;
  for (int64_t i = first; i < wf_min64(first + self->per_task, self->count); i++) {
    run_block(self, job->launch, i, thread);
  }
}

static void add_parts(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const wf_blocks *self = ((const wf_job *)context)->state;
  int64_t row = task * STRIP_ROWS, rows = wf_min64(STRIP_ROWS, result_rows(self) - row);
  int64_t columns = self->b.columns;
  real *sums = (real *)wf_scratch_at(launch, self->part_sums, 0) + row * columns;
  for (int64_t part = 1; part < self->parts; part++) {
    const real *more = wf_scratch_at(launch, self->part_sums, part);
    add_run(sums, more + row * columns, rows * columns);
  }
  wf_epilogue_apply(self->epilogue, launch, &(wf_block){sums, columns, row, 0, rows, columns});
}

void wf_blocks_run(const void *state, const wf_launch *launch) {
  const wf_blocks *self = state;
  wf_run_tasks(self, launch, self->tasks, run_task);
  if (self->parts == 1) return;
  wf_run_tasks(self, launch, wf_ceil_div(result_rows(self), STRIP_ROWS), add_parts);
}

void wf_blocks_describe(wf_blocks *self, const wf_step *step) {
  const wf_operand *a = self->a_operand = &step->inputs[0], *b = self->b_operand = &step->inputs[1];
  self->a = wf_matrix_of(a);
  self->b = wf_matrix_of(b);
  size_t bytes = (size_t)(a->ndim - 2) * sizeof(int64_t);
  memcpy(self->batch_shape, a->shape, bytes);
  memcpy(self->a_strides, a->strides, bytes);
  memcpy(self->b_strides, b->strides, bytes);
  int64_t *const strides[] = {self->a_strides, self->b_strides};
  self->batch_ndim = wf_collapse_axes(a->ndim - 2, self->batch_shape, strides, 2, NULL);

  // Products that share B, and whose rows of A follow on, are one taller product.
  int last = self->batch_ndim - 1;
  if (last >= 0 && self->b_strides[last] == 0 &&
      (self->a.rows == 1 || self->a_strides[last] == self->a.rows * self->a.row_stride)) {
    if (self->a.rows == 1) self->a.row_stride = self->a_strides[last];
    self->a.rows *= self->batch_shape[last];
    self->batch_ndim--;
  }
  self->products = 1;
  for (int axis = 0; axis < self->batch_ndim; axis++) self->products *= self->batch_shape[axis];
  self->parts = 1;
  self->part_depth = self->b.rows;
}

static void choose_parts(wf_blocks *self) {
  int64_t depth = self->b.rows, parts = 1;
  bool is_small = result_rows(self) * self->b.columns <= SMALL_RESULT;
  while (is_small && parts < MOST_PARTS && 2 * parts * LEAST_PART_DEPTH <= depth) parts *= 2;
  self->part_depth = wf_ceil_div(depth, parts);
  self->parts = parts;
}

// How long the last thread works, if the blocks have this size.
static double time_with(const wf_blocks *self, int64_t rows, int64_t columns, int speed) {
  int64_t batch = self->products * self->parts, threads = wf_thread_count();
  int64_t row_blocks = batch * wf_ceil_div(self->a.rows, rows);
  int64_t blocks = row_blocks * wf_ceil_div(self->b.columns, columns);
  int64_t row_work = FETCH_WORK + (self->a.column_stride == 1 ? 0 : WF_PACK_WORK);
  double work =
      (double)(rows * padded(columns)) / speed + (double)(rows * row_work + columns * WF_PACK_WORK);
  // Among many threads, one is likely to share its core, and to take twice as long over its last
  // block while the others can no longer help.
  double lateness = threads > 2 ? 1 - 2 / (double)threads : 0;
  double turns = (double)wf_ceil_div(blocks, threads) + lateness;
  // The steps before and after are shared out by rows, so whole rows stay in one thread's cache.
  bool shares_rows = row_blocks < wf_min64(blocks, threads);
  double sharing = shares_rows ? (double)(rows * columns) * SHARING_WORK / speed : 0;
  return turns * (work * (double)self->part_depth + sharing) + (blocks > batch ? WF_TASK_WORK : 0);
}

void wf_blocks_choose(wf_blocks *self, const wf_block_sizes *sizes) {
  choose_parts(self);
  int64_t m = self->a.rows, n = self->b.columns, fewest = wf_ceil_div(m, sizes->most_rows);
  double least_time = INFINITY;
  for (int64_t most = sizes->most_columns; most > 0; most -= sizes->column_unit) {
    int64_t columns = wf_min64(wf_even_part(n, most, sizes->column_unit), n);
    for (int64_t cuts = fewest; cuts < fewest + wf_thread_count(); cuts++) {
      int64_t rows = wf_min64(wf_round_up(wf_ceil_div(m, cuts), sizes->row_unit), m);
      double time = time_with(self, rows, columns, sizes->speed);
      if (time >= least_time) continue;
      least_time = time;
      self->rows = rows;
      self->columns = columns;
    }
  }
}

void wf_blocks_deal(wf_blocks *self, wf_prepared *prepared) {
  self->row_blocks = wf_ceil_div(self->a.rows, self->rows);
  self->column_blocks = wf_ceil_div(self->b.columns, self->columns);
  self->count = self->products * self->parts * self->row_blocks * self->column_blocks;
  self->per_task = wf_max64(self->count / wf_blocks_worth(self), 1);
  self->tasks = wf_ceil_div(self->count, self->per_task);
  if (self->parts == 1) return;
  self->part_sums =
      wf_reserve(prepared, self->parts, result_rows(self) * self->b.columns * REAL_BYTES);
}
