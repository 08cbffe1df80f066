// Gathered, segmented and quantised products. Each run sorts the products by their right factor, so
// that all the rows which meet one matrix share a pass over it. A task owns a band of those rows
// and a block of columns, and no more of the right factor than that is ever decoded or packed.
#include "backend/cpu/dense/real/matvec.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/quant/rounded.h"

enum {
  BAND_ROWS = 22 * STRIP_ROWS,
  BLOCK_COLUMNS = 256,
  TILE_COLUMNS = 64,      // decoded at once for packing; a multiple of every PANEL_WIDTH
  DECODED_DEPTH = 32,     // decoded at once for a few rows, where weights are not transposed
  MOST_DOTTED_ROWS = 12,  // more rows than this repay packing quantised weights
  // A band of rounded rows should stay in the L2 cache, but repay the decoding of the weights.
  ROUNDED_BYTES = 256 << 10,
  LEAST_ROUNDED_ROWS = 32,
  ROUNDED_RESULTS = 16384  // in a block
};

typedef struct indexed {
  const wf_step *step;
  const wf_quantized_mm_attributes *quantized;  // NULL for plain matrices
  const wf_operand *picks;                      // lhs and rhs, or NULL
  wf_rounded_product rounded;                   // NULL unless the left factor is rounded
  const wf_epilogue *epilogue;
  wf_matrix a, b;  // with no elements yet
  int64_t products, matrices;
  int64_t band_rows, block_columns, column_blocks, tasks;
  const int64_t *a_rows, *a_columns, *c_rows;
  wf_scratch order, ends, bands, packed_a, packed_b, decoded, results;
} indexed;

// Rows that share a right factor. They are counted through all the products, in sorted order.
typedef struct band {
  int64_t matrix, first, rows;
} band;

// One run of the kernel.
typedef struct pass {
  const indexed *plan;
  const wf_launch *launch;
  wf_quant_rows weights;
  int64_t *order;
  band *bands;
  int64_t blocks, tasks;
} pass;

// One band times one block of columns, and a thread's scratch for that.
typedef struct block {
  const pass *run;
  band band;
  int64_t column, columns;
  int64_t start, stop;  // along the depth
  real *packed_a, *packed_b, *decoded, *results;
} block;

static int64_t index_at(const pass *run, const wf_operand *indices, int64_t place, int64_t column) {
  const int64_t *items = wf_address_of(run->launch, indices);
  return items[place * indices->strides[0] + (column ? indices->strides[1] : 0)];
}

static int64_t picked(const pass *run, int side, int64_t product) {
  return run->plan->picks ? index_at(run, &run->plan->picks[side], product, 0) : product;
}

static wf_matrix matrix_at(const pass *run, int side, int64_t index) {
  const wf_operand *operand = &run->plan->step->inputs[side];
  wf_matrix matrix = side ? run->plan->b : run->plan->a;
  int64_t offset = operand->ndim == 3 ? index * operand->strides[0] : 0;
  matrix.elements = element_at(matrix.dtype, wf_address_of(run->launch, operand), offset);
  return matrix;
}

// Packs `count` of the band's rows from `first`, over a part of the depth.
static void pack_left(const block *work, int64_t stride, int64_t first, int64_t count, int64_t k,
                      int64_t depth) {
  int64_t height = work->run->plan->a.rows;
  for (int64_t i = 0; i < count;) {
    int64_t row = work->band.first + first + i, product = work->run->order[row / height];
    wf_matrix a = matrix_at(work->run, 0, picked(work->run, 0, product));
    a = wf_submatrix(a, row % height, k, count - i, depth);
    wf_pack(work->packed_a + i * stride, stride, &a);
    i += a.rows;
  }
}

static wf_quant_tile tile_of(const block *work, int64_t k, int64_t depth, int64_t column,
                             int64_t columns) {
  const indexed *plan = work->run->plan;
  const wf_quant_rows *weights = &work->run->weights;
  int64_t matrix = work->band.matrix;
  if (plan->quantized->transpose) {
    return (wf_quant_tile){weights, matrix * plan->b.columns + column, columns, k, depth};
  }
  return (wf_quant_tile){weights, matrix * plan->b.rows + k, depth, column, columns};
}

// A part of the right factor: a view of plain weights, or quantised ones decoded into scratch.
static wf_matrix right_part(const block *work, int64_t k, int64_t depth, int64_t column,
                            int64_t columns) {
  const wf_quantized_mm_attributes *quantized = work->run->plan->quantized;
  if (!quantized) {
    return wf_submatrix(matrix_at(work->run, 1, work->band.matrix), k, column, depth, columns);
  }
  wf_quant_tile tile = tile_of(work, k, depth, column, columns);
  int64_t stride = tile.length | REAL_LANES;
  wf_decode_tile(&tile, (float *)work->decoded, stride);
  wf_matrix rows = {work->decoded, WF_REAL, tile.rows, tile.length, stride, 1};
  return quantized->transpose ? wf_transposed(rows) : rows;
}

// The next three add to the block's results.

static void multiply_by_dots(const block *work) {
  for (int64_t k = work->start; k < work->stop; k += WF_LONGEST_STRETCH) {
    int64_t depth = wf_min64(WF_LONGEST_STRETCH, work->stop - k), stride = depth | REAL_LANES;
    pack_left(work, stride, 0, work->band.rows, k, depth);
    wf_quant_tile tile = tile_of(work, k, depth, work->column, work->columns);
    const float *a = (const float *)work->packed_a;
    float *c = (float *)work->results;
    int64_t done =
        work->band.rows == 1 ? wf_dot_nibbles(&tile, a, work->run->plan->step->output.dtype, c) : 0;
    tile.row += done;
    tile.rows -= done;
    wf_dot_tile(&tile, a, stride, work->band.rows, c + done, work->run->plan->block_columns);
  }
}

static void multiply_by_matvec(const block *work) {
  const indexed *plan = work->run->plan;
  int64_t step = plan->quantized ? DECODED_DEPTH : MATVEC_DEPTH, rows = work->band.rows;
  real *partial = work->packed_b, *scratch = partial + MATVEC_ROWS * BLOCK_COLUMNS;
  for (int64_t k = work->start; k < work->stop; k += step) {
    int64_t depth = wf_min64(step, work->stop - k);
    pack_left(work, padded(depth), 0, rows, k, depth);
    wf_matrix a = {work->packed_a, WF_REAL, rows, depth, padded(depth), 1};
    wf_matrix b = right_part(work, k, depth, work->column, work->columns);
    wf_matvec(partial, plan->block_columns, &a, &b, scratch);
    for (int64_t i = 0; i < rows * plan->block_columns; i += REAL_LANES) {
      realv_store(work->results + i, realv_load(work->results + i) + realv_load(partial + i));
    }
  }
}

static void multiply_by_panels(const block *work) {
  const indexed *plan = work->run->plan;
  for (int64_t k = work->start; k < work->stop; k += BLOCK_DEPTH) {
    int64_t depth = wf_min64(BLOCK_DEPTH, work->stop - k);
    for (int64_t j = 0; j < work->columns; j += TILE_COLUMNS) {
      int64_t columns = wf_min64(TILE_COLUMNS, work->columns - j);
      wf_matrix b = right_part(work, k, depth, work->column + j, columns);
      wf_pack_panels(work->packed_b + j * depth, &b);
    }
    for (int64_t i = 0; i < work->band.rows; i += STRIP_ROWS) {
      wf_product product = {.rows = wf_min64(STRIP_ROWS, work->band.rows - i),
                            .depth = depth,
                            .a = work->packed_a,
                            .a_rows = plan->a_rows,
                            .a_columns = plan->a_columns,
                            .c_rows = plan->c_rows,
                            .accumulate = true};
      pack_left(work, plan->a_rows[1], i, product.rows, k, depth);
      for (int64_t j = 0; j < work->columns; j += PANEL_WIDTH) {
        product.columns = wf_min64(PANEL_WIDTH, work->columns - j);
        product.b = work->packed_b + j * depth;
        product.b_stride = padded(product.columns);
        product.c = work->results + i * plan->block_columns + j;
        wf_multiply(&product);
      }
    }
  }
}

static void round_band(const block *work) {
  const indexed *plan = work->run->plan;
  for (int64_t i = 0; i < work->band.rows; i++) {
    int64_t row = work->band.first + i, product = work->run->order[row / plan->a.rows];
    wf_matrix a = matrix_at(work->run, 0, picked(work->run, 0, product));
    wf_round_row((wf_rounded *)work->packed_a + i, work->band.rows, plan->quantized->format,
                 a.dtype, element_at(a.dtype, a.elements, row % a.rows * a.row_stride), a.columns);
  }
}

static void multiply_rounded(const block *work, bool is_new_band) {
  const indexed *plan = work->run->plan;
  if (is_new_band) round_band(work);
  plan->rounded(&(wf_rounded_work){.weights = &work->run->weights,
                                   .first = work->band.matrix * plan->b.columns + work->column,
                                   .columns = work->columns,
                                   .a = (const wf_rounded *)work->packed_a,
                                   .count = work->band.rows,
                                   .c = (float *)work->results,
                                   .c_stride = plan->block_columns});
}

static void multiply_exactly(const block *work) {
  const indexed *plan = work->run->plan;
  int64_t rows = work->band.rows;
  memset(work->results, 0, (size_t)(rows * plan->block_columns * REAL_BYTES));
  if (plan->quantized && plan->quantized->transpose && rows <= MOST_DOTTED_ROWS) {
    multiply_by_dots(work);
  } else if (rows <= MATVEC_ROWS &&
             (plan->quantized || plan->b.row_stride == 1 || plan->b.column_stride == 1)) {
    multiply_by_matvec(work);
  } else {
    multiply_by_panels(work);
  }
}

static void deliver(const block *work) {
  const indexed *plan = work->run->plan;
  int64_t height = plan->a.rows;
  for (int64_t i = 0; i < work->band.rows;) {
    int64_t row = work->band.first + i;
    wf_block part = {.values = work->results + i * plan->block_columns,
                     .stride = plan->block_columns,
                     .row = work->run->order[row / height] * height + row % height,
                     .column = work->column,
                     .rows = wf_min64(height - row % height, work->band.rows - i),
                     .columns = work->columns};
    wf_epilogue_apply(plan->epilogue, work->run->launch, &part);
    i += part.rows;
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const pass *run = context;
  const indexed *plan = run->plan;
  block work = {.run = run,
                .stop = plan->b.rows,
                .packed_a = wf_scratch_at(run->launch, plan->packed_a, thread),
                .packed_b = wf_scratch_at(run->launch, plan->packed_b, thread),
                .decoded = wf_scratch_at(run->launch, plan->decoded, thread),
                .results = wf_scratch_at(run->launch, plan->results, thread)};
  int64_t first = task * run->blocks / run->tasks, end = (task + 1) * run->blocks / run->tasks;
  for (int64_t i = first; i < end; i++) {
    work.band = run->bands[i / plan->column_blocks];
    work.column = i % plan->column_blocks * plan->block_columns;
    work.columns = wf_min64(plan->block_columns, plan->b.columns - work.column);
    if (plan->step->kernel == WF_KERNEL_SEGMENTED_MM) {
      work.start = index_at(run, &plan->step->inputs[2], work.band.matrix, 0);
      work.stop = index_at(run, &plan->step->inputs[2], work.band.matrix, 1);
    }
    plan->rounded ? multiply_rounded(&work, i == first || work.column == 0)
                  : multiply_exactly(&work);
    deliver(&work);
  }
}

// A counting sort of the products, whose rows it then cuts into bands. Returns their number.
static int64_t find_bands(pass *run) {
  const indexed *plan = run->plan;
  int64_t *ends = wf_scratch_at(run->launch, plan->ends, 0), count = 0;
  memset(ends, 0, (size_t)(plan->matrices + 1) * sizeof *ends);
  for (int64_t i = 0; i < plan->products; i++) ends[picked(run, 1, i) + 1]++;
  for (int64_t matrix = 0; matrix < plan->matrices; matrix++) ends[matrix + 1] += ends[matrix];
  for (int64_t i = 0; i < plan->products; i++) run->order[ends[picked(run, 1, i)]++] = i;
  for (int64_t matrix = 0, row = 0; matrix < plan->matrices; matrix++) {
    int64_t end = ends[matrix] * plan->a.rows;
    while (row < end) {
      int64_t rows = wf_even_part(end - row, plan->band_rows, 1);
      run->bands[count++] = (band){matrix, row, rows};
      row += rows;
    }
  }
  return count;
}

static void run_kernel(const void *state, const wf_launch *launch) {
  const indexed *plan = state;
  pass run = {.plan = plan,
              .launch = launch,
              .order = wf_scratch_at(launch, plan->order, 0),
              .bands = wf_scratch_at(launch, plan->bands, 0)};
  if (plan->quantized) {
    run.weights = wf_quant_rows_of(plan->quantized->format, plan->step->inputs + 1, launch);
  }
  run.blocks = find_bands(&run) * plan->column_blocks;
  run.tasks = wf_min64(run.blocks, plan->tasks);
  wf_parallel_for(run.tasks, run_task, &run);
}

static void describe(indexed *plan, const wf_step *step) {
  plan->step = step;
  plan->products = plan->matrices = step->output.ndim == 3 ? step->output.shape[0] : 1;
  plan->a = wf_matrix_of(&step->inputs[0]);
  if (step->kernel == WF_KERNEL_QUANTIZED_MM) {
    plan->quantized = step->attributes;
    plan->b =
        (wf_matrix){.rows = plan->a.columns, .columns = step->output.shape[step->output.ndim - 1]};
    if (plan->quantized->may_round && plan->quantized->transpose) {
      plan->rounded = wf_find_rounded_product(plan->quantized->format);
    }
  } else {
    plan->b = wf_matrix_of(&step->inputs[1]);
  }
  if (plan->quantized ? plan->quantized->gathered : step->kernel == WF_KERNEL_GATHER_MM) {
    plan->picks = step->inputs + step->input_count - 2;
    plan->matrices = step->inputs[1].shape[0];
  }
}

// The next two cut the work into bands and blocks, and reserve scratch for the factors. `rows` are
// those of all the products, which meet at most `factors` matrices.

static bool plan_exact(indexed *plan, int64_t rows, int64_t factors, wf_arena *arena,
                       wf_prepared *prepared) {
  int64_t columns = plan->b.columns, likely_bands = wf_max64(factors, rows / BAND_ROWS);
  // Narrow blocks balance the threads, but each packs the left factor again.
  bool is_tall = rows > factors * MOST_DOTTED_ROWS;
  int64_t wanted = is_tall ? wf_min64(plan->tasks, wf_thread_count()) : plan->tasks;
  int64_t width = wf_min64(wf_ceil_div(columns, wf_ceil_div(wanted, likely_bands)), BLOCK_COLUMNS);
  plan->band_rows = BAND_ROWS;
  plan->block_columns = wf_even_part(columns, width, is_tall ? TILE_COLUMNS : 32);

  int64_t left = wf_max64(MOST_DOTTED_ROWS * (WF_LONGEST_STRETCH + REAL_LANES),
                          STRIP_ROWS * (BLOCK_DEPTH + REAL_LANES));
  int64_t matvec_bytes = MATVEC_ROWS * BLOCK_COLUMNS * REAL_BYTES +
                         wf_matvec_scratch_bytes(MATVEC_ROWS, BLOCK_COLUMNS);
  int64_t right_bytes = wf_max64(matvec_bytes, BLOCK_DEPTH * plan->block_columns * REAL_BYTES);
  int64_t decoded = plan->quantized ? (BLOCK_DEPTH + REAL_LANES) * (TILE_COLUMNS + REAL_LANES) : 0;
  plan->packed_a = wf_reserve_per_thread(prepared, plan->tasks, left * REAL_BYTES);
  plan->packed_b = wf_reserve_per_thread(prepared, plan->tasks, right_bytes);
  plan->decoded = wf_reserve_per_thread(prepared, plan->tasks, decoded * REAL_BYTES);
  plan->a_rows = wf_multiples(arena, STRIP_ROWS, BLOCK_DEPTH + REAL_LANES);
  plan->a_columns = wf_multiples(arena, BLOCK_DEPTH, 1);
  plan->c_rows = wf_multiples(arena, STRIP_ROWS, plan->block_columns);
  return plan->a_rows && plan->a_columns && plan->c_rows;
}

static void plan_rounded(indexed *plan, int64_t rows, int64_t factors, wf_prepared *prepared) {
  int64_t row_bytes = plan->b.rows / WF_ROUNDED_LENGTH * (int64_t)sizeof(wf_rounded);
  int64_t cached = wf_max64(ROUNDED_BYTES / row_bytes, LEAST_ROUNDED_ROWS);
  plan->band_rows = wf_min64(wf_min64(cached, WF_MOST_ROUNDED_ROWS), rows);
  int64_t columns = plan->b.columns, bands = wf_max64(factors, wf_ceil_div(rows, plan->band_rows));
  // Each task rounds its rows again, so a thread has several only if they are wide enough to repay
  // it.
  int64_t threads = wf_thread_count(), each = bands * columns / (2 * BLOCK_COLUMNS * threads);
  plan->tasks = wf_min64(plan->tasks, threads * wf_max64(each, 1));
  int64_t parts = wf_ceil_div(plan->tasks, bands);
  int64_t part = wf_ceil_div(columns, parts), widest = ROUNDED_RESULTS / plan->band_rows;
  plan->block_columns = wf_even_part(part, widest, 32);
  plan->packed_a = wf_reserve_per_thread(prepared, plan->tasks, plan->band_rows * row_bytes);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  indexed *plan = WF_ARENA_NEW(arena, indexed, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  describe(plan, step);
  // A broadcast operand can have more matrices than memory has room to count.
  if (plan->matrices > INT64_C(1) << 48 || plan->products > INT64_C(1) << 48) {
    return wf_cpu_out_of_memory();
  }
  int64_t rows = plan->products * plan->a.rows, columns = plan->b.columns;
  int64_t factors = wf_min64(plan->matrices, plan->products);
  plan->tasks = wf_tasks_for(((double)rows + (double)factors * WF_PACK_WORK) * (double)columns *
                             (double)plan->b.rows);
  if (plan->rounded) {
    plan_rounded(plan, rows, factors, prepared);
  } else if (!plan_exact(plan, rows, factors, arena, prepared)) {
    return wf_cpu_out_of_memory();
  }
  plan->column_blocks = wf_ceil_div(columns, plan->block_columns);
  int64_t most_bands = factors + rows / plan->band_rows;
  int64_t results = wf_min64(rows, plan->band_rows) * plan->block_columns;
  plan->order = wf_reserve(prepared, 1, plan->products * (int64_t)sizeof(int64_t));
  plan->ends = wf_reserve(prepared, 1, (plan->matrices + 1) * (int64_t)sizeof(int64_t));
  plan->bands = wf_reserve(prepared, 1, most_bands * (int64_t)sizeof(band));
  plan->results = wf_reserve_per_thread(prepared, plan->tasks, results * REAL_BYTES);
  return wf_epilogue_prepare(step, WF_REAL, columns, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_indexed_matmul) = {prepare, run_kernel, true};
