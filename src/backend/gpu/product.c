// Lowers matrix products: chooses a tile, and splits the depth when there are few tiles.
#include <stdlib.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

typedef struct tiling {
  int rows, columns, depth, side;
} tiling;

// From the most reuse to the most groups. Small tiles are deep, so that a small product waits for
// memory only once or twice.
static const tiling tilings[] = {
    {64, 64, 16, 4}, {32, 32, 64, 4}, {64, 16, 32, 4}, {16, 64, 32, 4}, {16, 16, 128, 2}};

// A group with more rounds than this is worth a second launch. Rounding errors would build up over
// a greater depth than that.
enum { LONG_WAIT = 4, DEEPEST_PART = 16384 };

static int64_t count_tiles(const wf_gpu_product *product, tiling tile) {
  return product->batch_count * wf_ceil_div(product->rows, tile.rows) *
         wf_ceil_div(product->columns, tile.columns);
}

static bool is_wasteful(int64_t length, int tile) {
  return tile > 16 && 2 * wf_round_up(length, tile) > 3 * length;
}

static tiling choose_tiling(const wf_gpu_job *job, const wf_gpu_product *product) {
  size_t choice = 0;
  for (; choice + 1 < WF_COUNT_OF(tilings); choice++) {
    tiling tile = tilings[choice];
    if (is_wasteful(product->rows, tile.rows) || is_wasteful(product->columns, tile.columns)) {
      continue;
    }
    int64_t groups = count_tiles(product, tile) * wf_max64(product->depth / 512, 1);
    if (4 * groups >= 3 * (int64_t)job->target->multiprocessor_count) break;
  }
  tiling tile = tilings[choice];
  // Doubles take twice the shared memory.
  bool halves = job->step->output.dtype == WF_FLOAT64 || 2 * product->depth <= tile.depth;
  if (halves && tile.depth > 16) tile.depth /= 2;
  return tile;
}

// A very deep product with few results can afford shallower parts, whose sums are more exact.
static int64_t deepest_part(const wf_gpu_product *product) {
  enum { SHALLOW_PART = 1024, SPARE_SUMS = 1 << 22 };
  int64_t results = product->batch_count * product->rows * product->columns;
  bool affords =
      product->depth > DEEPEST_PART && product->depth / SHALLOW_PART <= SPARE_SUMS / results;
  return affords ? SHALLOW_PART : DEEPEST_PART;
}

static int64_t choose_part_depth(const wf_gpu_job *job, const wf_gpu_product *product,
                                 tiling tile) {
  int64_t rounds = wf_max64(wf_ceil_div(product->depth, tile.depth), 1), parts = 1;
  int64_t tiles = count_tiles(product, tile), units = job->target->multiprocessor_count;
  if (rounds > LONG_WAIT && product->depth > 256 && tiles < units) parts = 4 * units / tiles;
  return wf_min64(wf_ceil_div(rounds, parts) * tile.depth, deepest_part(product));
}

wf_status wf_gpu_add_product(wf_gpu_builder *builder, const wf_gpu_product *product) {
  wf_gpu_job *job = builder->job;
  tiling tile = choose_tiling(job, product);
  int64_t part_depth = choose_part_depth(job, product, tile);
  int64_t part_count = wf_max64(wf_ceil_div(product->depth, part_depth), 1);
  int64_t all_rows = product->rows * (product->batch_in_columns ? 1 : product->batch_count);
  int64_t all_columns = product->columns * (product->batch_in_columns ? product->batch_count : 1);

  builder->wants_registers = true;
  wf_gpu_constant(builder, "TILE_ROWS", tile.rows);
  wf_gpu_constant(builder, "TILE_COLUMNS", tile.columns);
  wf_gpu_constant(builder, "TILE_DEPTH", tile.depth);
  wf_gpu_constant(builder, "SIDE", tile.side);
  wf_gpu_constant(builder, "LEFT_RUNS_DEEP", product->left_runs_deep);
  wf_gpu_constant(builder, "RIGHT_RUNS_DEEP", product->right_runs_deep);
  wf_gpu_constant(builder, "BATCH_IN_COLUMNS", product->batch_in_columns);
  wf_gpu_size(builder, "rows", product->rows);
  wf_gpu_size(builder, "columns", product->columns);
  wf_gpu_size(builder, "depth", product->depth);
  wf_gpu_size(builder, "part_depth", part_depth);
  wf_gpu_size(builder, "part_rows", all_rows);
  wf_gpu_divisor(builder, "batch_count", product->batch_count);
  wf_gpu_divisor(builder, "row_tiles", wf_ceil_div(product->rows, tile.rows));
  wf_gpu_divisor(builder, "column_tiles", wf_ceil_div(product->columns, tile.columns));

  wf_dtype sum_dtype = wf_gpu_sum_dtype(job->step->output.dtype);
  if (part_count > 1) {
    wf_gpu_print_partial_finish(builder, sum_dtype, part_count * all_rows, all_columns);
  } else {
    wf_gpu_print_finish(builder, product->column_axis);
  }
  wf_status status = wf_gpu_add_launch(builder, wf_gpu_product_text,
                                       part_count * count_tiles(product, tile), WF_GPU_GROUP_SIZE);
  return status == WF_OK && part_count > 1 ? wf_gpu_sum_parts(job, sum_dtype, part_count) : status;
}

// Declares a factor, and returns whether its last axis is the one that runs along memory.
static bool print_factor(wf_gpu_builder *builder, const wf_operand *factor, const char *name,
                         const char *array_name) {
  wf_gpu_space space;
  wf_gpu_space_init(&space, name, factor->ndim, factor->shape);
  wf_gpu_space_add(&space, factor->strides);
  wf_gpu_space_deal(&space, 3, 1U << (factor->ndim - 2), 1U << (factor->ndim - 1));
  wf_gpu_array(builder, array_name, factor, false);
  wf_gpu_declare_space(builder, &space);
  wf_gpu_print_offset_function(builder, &space, 0, name);
  int64_t down = llabs(wf_gpu_inner_stride(&space, 1, 0));
  int64_t along = llabs(wf_gpu_inner_stride(&space, 2, 0));
  return down == 0 || (along != 0 && along <= down);
}

wf_status wf_gpu_lower_matmul(wf_gpu_job *job) {
  if (wf_gpu_is_matvec(job->step)) return wf_gpu_lower_indexed_matmul(job);
  const wf_operand *output = &job->step->output, *inputs = job->step->inputs;
  int last = output->ndim - 1;
  wf_gpu_builder builder = {.job = job};
  wf_gpu_product product = {.batch_count = wf_gpu_element_count(last - 1, output->shape),
                            .rows = output->shape[last - 1],
                            .columns = output->shape[last],
                            .depth = inputs[0].shape[last],
                            .column_axis = last};
  product.left_runs_deep = print_factor(&builder, &inputs[0], "left", "left_array");
  product.right_runs_deep = !print_factor(&builder, &inputs[1], "right", "right_array");
  wf_gpu_element_type(&builder, output->dtype);
  wf_gpu_include(&builder, wf_gpu_matmul_factors_text);
  return wf_gpu_add_product(&builder, &product);
}
