// Batched matrix products. A task owns a block of one result and all of its depth, so threads never
// wait for each other. Only a small, deep product is cut along its depth too, into parts whose sums
// are then added. That cut ignores the number of threads, and so the bits do not depend on it.
#include <math.h>

#include "backend/cpu/dense/real/matvec.h"
#include "backend/cpu/epilogue.h"
#include "base/processors.h"

enum {
  BAND_ROWS = 4 * STRIP_ROWS,  // of A, packed at once if A needs it
  MOST_BLOCK_ROWS = 11 * BAND_ROWS,
  // A matrix this small stays in the L1 or L2 cache whatever its strides.
  CACHED_ELEMENTS = 16384,
  SMALL_RESULT = 32768,  // elements
  MOST_PARTS = 16,
  LEAST_PART_DEPTH = 1024,
  FETCH_WORK = 12  // for an element of A
};

typedef struct matmul {
  const wf_operand *a_operand, *b_operand;
  const wf_epilogue *epilogue;
  wf_matrix a, b;  // with no elements yet
  int batch_ndim;
  int64_t batch_shape[WF_MAX_NDIM], a_strides[WF_MAX_NDIM], b_strides[WF_MAX_NDIM];

  bool is_matvec;
  bool is_flipped;  // the result is a column, computed as the row B^T A^T
  bool packs_a, packs_b;
  int64_t result_rows;  // of all products
  int64_t parts, part_depth;
  int64_t block_rows, block_columns, block_depth;
  int64_t row_blocks, column_blocks, blocks, blocks_per_task, tasks;

  int64_t band_stride;           // of a packed band of A
  int64_t sum_rows, sum_stride;  // of the memory in which a block is summed
  const int64_t *a_rows, *a_columns, *c_rows;
  wf_scratch packed_a, packed_b, results;  // for each thread; or results for each part
} matmul;

// A block that one thread works on.
typedef struct block {
  const wf_launch *launch;
  int thread;
  wf_matrix a, b;
  int64_t row, column;  // in the output
  real *output;         // or a part's sums; NULL if the block goes through the epilogue
} block;

// A layer of a block of B, whose columns from `first_packed` on are packed.
typedef struct layer {
  wf_matrix b;
  int64_t first_packed;
  bool finishes;  // the sums then go through the epilogue, each strip while it is in the cache
} layer;

// Multiplies the band of A that starts at `row` of the block.
static void multiply_band(const matmul *plan, const block *own, const layer *by, int64_t row,
                          wf_product band) {
  const wf_matrix *b = &by->b;
  for (int64_t i = 0; i < band.rows; i += STRIP_ROWS) {
    wf_product product = band;
    product.rows = wf_min64(STRIP_ROWS, band.rows - i);
    product.a_rows += i;
    real *sums = band.c + (row + i) % plan->sum_rows * plan->sum_stride;
    for (int64_t j = 0; j < b->columns; j += PANEL_WIDTH) {
      bool packed = j >= by->first_packed;
      product.columns = wf_min64(PANEL_WIDTH, b->columns - j);
      product.b =
          packed ? band.b + (j - by->first_packed) * b->rows : (const real *)b->elements + j;
      product.b_stride = packed ? padded(product.columns) : b->row_stride;
      product.c = sums + j;
      wf_multiply(&product);
    }
    wf_block strip = {sums,        plan->sum_stride, own->row + row + i,
                      own->column, product.rows,     b->columns};
    if (by->finishes) wf_epilogue_apply(plan->epilogue, own->launch, &strip);
  }
}

static void multiply_block(const matmul *plan, const block *own) {
  const wf_matrix *a = &own->a, *b = &own->b;
  real *packed_a = wf_scratch_at(own->launch, plan->packed_a, own->thread);
  real *packed_b = wf_scratch_at(own->launch, plan->packed_b, own->thread);
  real *sums = own->output ? own->output + own->row * plan->sum_stride + own->column
                           : wf_scratch_at(own->launch, plan->results, own->thread);
  // Unpacked, B still needs a copy of a last panel that ends inside a vector.
  int64_t first_packed = b->columns - (b->columns % REAL_LANES ? b->columns % PANEL_WIDTH : 0);
  if (plan->packs_b) first_packed = 0;
  for (int64_t k = 0; k < b->rows; k += plan->block_depth) {
    layer by = {wf_submatrix(*b, k, 0, plan->block_depth, b->columns), first_packed,
                .finishes = !own->output && k + plan->block_depth >= b->rows};
    if (first_packed < b->columns) {
      wf_matrix panels = wf_submatrix(by.b, 0, first_packed, by.b.rows, b->columns);
      wf_pack_panels(packed_b, &panels);
    }
    for (int64_t i = 0; i < a->rows; i += BAND_ROWS) {
      wf_matrix band = wf_submatrix(*a, i, k, BAND_ROWS, by.b.rows);
      if (plan->packs_a) wf_pack(packed_a, plan->band_stride, &band);
      wf_product product = {.rows = band.rows,
                            .depth = by.b.rows,
                            .a = plan->packs_a ? packed_a : band.elements,
                            .a_rows = plan->a_rows,
                            .a_columns = plan->a_columns,
                            .b = packed_b,
                            .c = sums,
                            .c_rows = plan->c_rows,
                            .accumulate = k > 0,
                            .c_is_cold = true};
      multiply_band(plan, own, &by, i, product);
    }
  }
}

static void multiply_few_rows(const matmul *plan, const block *own) {
  real *results = wf_scratch_at(own->launch, plan->results, own->thread);
  wf_matvec(results, plan->block_columns, &own->a, &own->b,
            wf_scratch_at(own->launch, plan->packed_a, own->thread));
  wf_block done = {results,     plan->block_columns, own->row,
                   own->column, own->a.rows,         own->b.columns};
  if (plan->is_flipped) {
    done = (wf_block){results, 1, own->row * plan->b.columns + own->column, 0, own->b.columns, 1};
  }
  wf_epilogue_apply(plan->epilogue, own->launch, &done);
}

static void locate(const matmul *plan, const wf_launch *launch, int64_t batch, wf_matrix *a,
                   wf_matrix *b) {
  int64_t a_offset = 0, b_offset = 0;
  for (int axis = plan->batch_ndim - 1; axis >= 0; axis--) {
    a_offset += batch % plan->batch_shape[axis] * plan->a_strides[axis];
    b_offset += batch % plan->batch_shape[axis] * plan->b_strides[axis];
    batch /= plan->batch_shape[axis];
  }
  *a = plan->a;
  *b = plan->b;
  a->elements = element_at(a->dtype, wf_address_of(launch, plan->a_operand), a_offset);
  b->elements = element_at(b->dtype, wf_address_of(launch, plan->b_operand), b_offset);
}

static void run_block(const matmul *plan, const wf_launch *launch, int64_t index, int thread) {
  int64_t column = index % plan->column_blocks * plan->block_columns;
  int64_t row = index / plan->column_blocks % plan->row_blocks * plan->block_rows;
  index /= plan->column_blocks * plan->row_blocks;
  int64_t part = index % plan->parts, batch = index / plan->parts, k = part * plan->part_depth;
  wf_matrix a, b;
  locate(plan, launch, batch, &a, &b);
  block own = {launch,
               thread,
               wf_submatrix(a, row, k, plan->block_rows, plan->part_depth),
               wf_submatrix(b, k, column, plan->part_depth, plan->block_columns),
               batch * plan->a.rows + row,
               column,
               plan->parts > 1 ? wf_scratch_at(launch, plan->results, part)
                               : wf_epilogue_bypass(plan->epilogue, launch)};
  (plan->is_matvec ? multiply_few_rows : multiply_block)(plan, &own);
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_job *job = context;
  const matmul *plan = job->state;
  int64_t first = task * plan->blocks_per_task;
  for (int64_t i = first; i < wf_min64(first + plan->blocks_per_task, plan->blocks); i++) {
    run_block(plan, job->launch, i, thread);
  }
}

static void add_parts(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const matmul *plan = ((const wf_job *)context)->state;
  int64_t row = task * STRIP_ROWS, rows = wf_min64(STRIP_ROWS, plan->result_rows - row);
  int64_t columns = plan->b.columns;
  real *sums = (real *)wf_scratch_at(launch, plan->results, 0) + row * columns;
  for (int64_t part = 1; part < plan->parts; part++) {
    const real *more = wf_scratch_at(launch, plan->results, part);
    add_run(sums, more + row * columns, rows * columns);
  }
  wf_epilogue_apply(plan->epilogue, launch, &(wf_block){sums, columns, row, 0, rows, columns});
}

static void run(const void *state, const wf_launch *launch) {
  const matmul *plan = state;
  wf_run_tasks(plan, launch, plan->tasks, run_task);
  if (plan->parts == 1) return;
  wf_run_tasks(plan, launch, wf_ceil_div(plan->result_rows, STRIP_ROWS), add_parts);
}

// Reads the operands' shapes, and returns the number of products.
static int64_t describe(matmul *plan, const wf_operand *a, const wf_operand *b) {
  plan->a_operand = a;
  plan->b_operand = b;
  plan->a = wf_matrix_of(a);
  plan->b = wf_matrix_of(b);
  size_t bytes = (size_t)(a->ndim - 2) * sizeof(int64_t);
  memcpy(plan->batch_shape, a->shape, bytes);
  memcpy(plan->a_strides, a->strides, bytes);
  memcpy(plan->b_strides, b->strides, bytes);
  int64_t *const strides[] = {plan->a_strides, plan->b_strides};
  plan->batch_ndim = wf_collapse_axes(a->ndim - 2, plan->batch_shape, strides, 2, NULL);

  // Products that share B, and whose rows of A follow on, are one taller product.
  int last = plan->batch_ndim - 1;
  if (last >= 0 && plan->b_strides[last] == 0 &&
      (plan->a.rows == 1 || plan->a_strides[last] == plan->a.rows * plan->a.row_stride)) {
    if (plan->a.rows == 1) plan->a.row_stride = plan->a_strides[last];
    plan->a.rows *= plan->batch_shape[last];
    plan->batch_ndim--;
  }
  int64_t count = 1;
  for (int axis = 0; axis < plan->batch_ndim; axis++) count *= plan->batch_shape[axis];
  return count;
}

static bool has_unit_stride(const wf_matrix *matrix) {
  return matrix->row_stride == 1 || matrix->column_stride == 1;
}

static void flip(matmul *plan) {
  matmul old = *plan;
  plan->is_flipped = true;
  plan->a_operand = old.b_operand;
  plan->b_operand = old.a_operand;
  plan->a = wf_transposed(old.b);
  plan->b = wf_transposed(old.a);
  memcpy(plan->a_strides, old.b_strides, sizeof old.b_strides);
  memcpy(plan->b_strides, old.a_strides, sizeof old.a_strides);
}

static void choose_parts(matmul *plan) {
  int64_t depth = plan->b.rows, parts = 1;
  bool is_small = !plan->is_matvec && plan->result_rows * plan->b.columns <= SMALL_RESULT;
  while (is_small && parts < MOST_PARTS && 2 * parts * LEAST_PART_DEPTH <= depth) parts *= 2;
  plan->part_depth = wf_ceil_div(depth, parts);
  plan->parts = parts;
}

// A block of B fills half of the L2 cache.
static int64_t block_panels(void) {
  int64_t panel_bytes = (int64_t)BLOCK_DEPTH * PANEL_VECTORS * WF_SIMD_BYTES;
  int64_t fitting = wf_core_cache_bytes() / 2 / panel_bytes;
  return wf_min64(wf_max64(fitting, FEWEST_BLOCK_PANELS), 2 * FEWEST_BLOCK_PANELS);
}

// Cuts the results into the blocks with which the busiest thread ends soonest.
static void choose_blocks(matmul *plan, int64_t batch) {
  int64_t m = plan->a.rows, n = plan->b.columns, threads = wf_thread_count();
  int64_t fewest = wf_ceil_div(m, MOST_BLOCK_ROWS);
  double least_time = INFINITY;
  for (int64_t panels = block_panels(); panels > 0; panels--) {
    int64_t columns = wf_min64(wf_even_part(n, panels * PANEL_WIDTH, PANEL_WIDTH), n);
    for (int64_t cuts = fewest; cuts < fewest + threads; cuts++) {
      int64_t rows = wf_min64(wf_round_up(wf_ceil_div(m, cuts), 6), m);
      int64_t blocks = batch * wf_ceil_div(m, rows) * wf_ceil_div(n, columns);
      double work = (double)(rows * padded(columns) + rows * FETCH_WORK + columns * WF_PACK_WORK);
      double time = (double)wf_ceil_div(blocks, threads) * work * (double)plan->part_depth;
      if (blocks > batch) time += WF_TASK_WORK;
      if (time >= least_time) continue;
      least_time = time;
      plan->block_rows = rows;
      plan->block_columns = columns;
    }
  }
}

static bool plan_packing(matmul *plan, wf_arena *arena, wf_prepared *prepared) {
  const wf_matrix *a = &plan->a, *b = &plan->b;
  int64_t depth = plan->block_depth = wf_even_part(plan->part_depth, BLOCK_DEPTH, 8);
  plan->packs_a =
      a->dtype != WF_REAL || (a->column_stride != 1 && a->rows * a->columns > CACHED_ELEMENTS);
  plan->packs_b = b->dtype != WF_REAL || b->column_stride != 1 ||
                  b->rows * b->columns > CACHED_ELEMENTS || plan->block_rows > 2 * STRIP_ROWS;

  if (plan->packs_a) {
    // An odd number of vectors, so that the rows do not compete for the same sets of the cache.
    plan->band_stride = padded(depth) | REAL_LANES;
    plan->packed_a =
        wf_reserve_per_thread(prepared, plan->tasks, BAND_ROWS * plan->band_stride * REAL_BYTES);
  }
  plan->packed_b = wf_reserve_per_thread(prepared, plan->tasks,
                                         depth * padded(plan->block_columns) * REAL_BYTES);
  plan->a_rows = wf_multiples(arena, BAND_ROWS, plan->packs_a ? plan->band_stride : a->row_stride);
  plan->a_columns = wf_multiples(arena, depth, plan->packs_a ? 1 : a->column_stride);
  return plan->a_rows && plan->a_columns;
}

// A block is summed in the output if it can be. One layer of depth needs only a strip at a time.
static bool plan_sums(matmul *plan, const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  bool in_place = plan->parts > 1 || wf_can_bypass_epilogue(step, WF_REAL);
  bool by_strips = !in_place && plan->block_depth >= plan->b.rows;
  plan->sum_rows = by_strips ? STRIP_ROWS : plan->block_rows;
  plan->sum_stride = in_place ? plan->b.columns : plan->block_columns;
  int64_t bytes = in_place ? 0 : plan->sum_rows * plan->sum_stride * REAL_BYTES;
  plan->results = plan->parts > 1 ? wf_reserve(prepared, plan->parts,
                                               plan->result_rows * plan->sum_stride * REAL_BYTES)
                                  : wf_reserve_per_thread(prepared, plan->tasks, bytes);
  plan->c_rows = wf_multiples(arena, STRIP_ROWS, plan->sum_stride);
  return plan->c_rows;
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  matmul *plan = WF_ARENA_NEW(arena, matmul, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  int64_t batch = describe(plan, &step->inputs[0], &step->inputs[1]);
  int64_t row_length = plan->b.columns;
  if (row_length == 1 && plan->a.rows > 1 && has_unit_stride(&plan->a)) flip(plan);
  int64_t m = plan->a.rows, n = plan->b.columns, k = plan->b.rows;
  int64_t wanted =
      wf_tasks_for((double)batch * (double)(m + WF_PACK_WORK) * (double)(padded(n) * k));

  plan->is_matvec = m <= MATVEC_ROWS && has_unit_stride(&plan->b);
  plan->result_rows = batch * m;
  choose_parts(plan);
  if (plan->is_matvec) {
    int64_t spans = wf_ceil_div(wf_min64(wanted, wf_thread_count()), batch);
    plan->block_rows = m;
    plan->block_columns =
        wf_even_part(n, wf_min64(wf_ceil_div(n, spans), MATVEC_COLUMNS), REAL_LANES);
  } else {
    choose_blocks(plan, batch * plan->parts);
  }
  plan->row_blocks = wf_ceil_div(m, plan->block_rows);
  plan->column_blocks = wf_ceil_div(n, plan->block_columns);
  plan->blocks = batch * plan->parts * plan->row_blocks * plan->column_blocks;
  plan->blocks_per_task = wf_max64(plan->blocks / wanted, 1);
  plan->tasks = wf_ceil_div(plan->blocks, plan->blocks_per_task);

  if (plan->is_matvec) {
    plan->results =
        wf_reserve_per_thread(prepared, plan->tasks, m * plan->block_columns * REAL_BYTES);
    plan->packed_a = wf_reserve_per_thread(prepared, plan->tasks,
                                           wf_matvec_scratch_bytes(m, plan->block_columns));
  } else if (!plan_packing(plan, arena, prepared) || !plan_sums(plan, step, arena, prepared)) {
    return wf_cpu_out_of_memory();
  }
  return wf_epilogue_prepare(step, WF_REAL, row_length, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_matmul) = {prepare, run, true};
