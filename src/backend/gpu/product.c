// Lowers matrix products: chooses a tile, and splits the depth when there are few tiles.
#include <stdlib.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_matrix_product_text[];

typedef struct tiling {
  int rows, columns, depth;
  int down, across;  // the sums of a thread, or with matrices the squares of a subgroup
} tiling;

enum { TILING_COUNT = 5 };

// From the most reuse to the most groups. Small tiles are deep, so that a small product waits for
// memory only once or twice.
static const tiling plain_tilings[TILING_COUNT] = {{64, 64, 16, 4, 4},
                                                   {32, 32, 64, 4, 4},
                                                   {64, 16, 32, 4, 4},
                                                   {16, 64, 32, 4, 4},
                                                   {16, 16, 128, 2, 2}};
static const tiling matrix_tilings[TILING_COUNT] = {{128, 128, 32, 4, 2},
                                                    {128, 64, 32, 4, 2},
                                                    {64, 64, 64, 2, 2},
                                                    {16, 64, 64, 1, 1},
                                                    {32, 32, 64, 1, 1}};

// NVIDIA's GLSL compiler takes so many registers for the first of those that only one group is
// resident, which may then as well be larger. It needs more shared memory than some devices have.
static const tiling widest_tiling = {128, 256, 32, 4, 4};
enum { WIDEST_SHARED_BYTES = 34816 };

// A group with more rounds than this is worth a second launch. Rounding errors would build up over
// a greater depth than that. The third stays within the turns of a device that `may_cut_loops`.
enum { LONG_WAIT = 4, DEEPEST_PART = 16384, DEEPEST_UNCUT_PART = 2048 };

static int64_t count_tiles(const wf_gpu_product *product, tiling tile) {
  return product->batch_count * wf_ceil_div(product->rows, tile.rows) *
         wf_ceil_div(product->columns, tile.columns);
}

static bool is_wasteful(int64_t length, int tile) {
  return tile > 16 && 2 * wf_round_up(length, tile) > 3 * length;
}

bool wf_gpu_takes_matrices(const wf_gpu_job *job, const wf_gpu_product *product) {
  wf_dtype dtype = job->step->output.dtype;
  return wf_gpu_has_matrices(job->target, dtype) && job->step->inputs[0].dtype == dtype &&
         product->rows > 4 && product->columns >= 16 && product->depth >= 16;
}

// Whether the tiles are mostly used, and there are enough of them for the device.
static bool suits(const wf_gpu_target *target, const wf_gpu_product *product, tiling tile) {
  int64_t groups = count_tiles(product, tile) * wf_max64(product->depth / 512, 1);
  return !is_wasteful(product->rows, tile.rows) && !is_wasteful(product->columns, tile.columns) &&
         4 * groups >= 3 * (int64_t)target->multiprocessor_count;
}

static tiling choose_tiling(const wf_gpu_job *job, const wf_gpu_product *product) {
  const wf_gpu_target *target = job->target;
  bool has_matrices = wf_gpu_takes_matrices(job, product);
  if (has_matrices && target->dialect == WF_GPU_GLSL &&
      target->max_shared_bytes >= WIDEST_SHARED_BYTES && suits(target, product, widest_tiling)) {
    return widest_tiling;
  }
  const tiling *tilings = has_matrices ? matrix_tilings : plain_tilings;
  size_t choice = 0;
  while (choice + 1 < TILING_COUNT && !suits(target, product, tilings[choice])) choice++;
  tiling tile = tilings[choice];
  if (has_matrices) return tile;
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
  int64_t depth = wf_min64(wf_ceil_div(rounds, parts) * tile.depth, deepest_part(product));
  return job->target->may_cut_loops ? wf_min64(depth, DEEPEST_UNCUT_PART) : depth;
}

// Declares what only matrix_product.kernel needs, and returns the size of its groups.
static int declare_squares(wf_gpu_builder *builder, const wf_gpu_product *product, tiling tile) {
  // With its padding, a factor takes the most room when its lines run along the depth.
  int stage_bytes = (tile.rows + tile.columns) * (tile.depth + 8) * 2;
  if (tile.rows < tile.depth) stage_bytes += (tile.depth - tile.rows) * 16;
  if (tile.columns < tile.depth) stage_bytes += (tile.depth - tile.columns) * 16;
  wf_gpu_include_matrices(builder, builder->job->step->output.dtype);
  wf_gpu_constant(builder, "STAGES",
                  2 * stage_bytes <= builder->job->target->max_shared_bytes ? 2 : 1);
  wf_gpu_constant(builder, "DOWN", tile.down);
  wf_gpu_constant(builder, "ACROSS", tile.across);
  wf_gpu_constant(builder, "LEFT_IN_OCTETS", product->left_in_octets);
  wf_gpu_constant(builder, "RIGHT_IN_OCTETS", product->right_in_octets);
  builder->wants_all_registers = tile.down * tile.across > 8;
  return tile.rows * tile.columns / (256 * tile.down * tile.across) * WF_GPU_MATRIX_THREADS;
}

static void declare_tiles(wf_gpu_builder *builder, const wf_gpu_product *product, tiling tile) {
  builder->wants_registers = true;
  wf_gpu_constant(builder, "TILE_ROWS", tile.rows);
  wf_gpu_constant(builder, "TILE_COLUMNS", tile.columns);
  wf_gpu_constant(builder, "TILE_DEPTH", tile.depth);
  wf_gpu_constant(builder, "LEFT_RUNS_DEEP", product->left_runs_deep);
  wf_gpu_constant(builder, "RIGHT_RUNS_DEEP", product->right_runs_deep);
  wf_gpu_constant(builder, "BATCH_IN_COLUMNS", product->batch_in_columns);
  wf_gpu_size(builder, "rows", product->rows);
  wf_gpu_size(builder, "columns", product->columns);
  wf_gpu_size(builder, "depth", product->depth);
  wf_gpu_divisor(builder, "batch_count", product->batch_count);
  wf_gpu_divisor(builder, "row_tiles", wf_ceil_div(product->rows, tile.rows));
  wf_gpu_divisor(builder, "column_tiles", wf_ceil_div(product->columns, tile.columns));
}

wf_status wf_gpu_add_product(wf_gpu_builder *builder, const char *factors,
                             const wf_gpu_product *product) {
  wf_gpu_job *job = builder->job;
  tiling tile = choose_tiling(job, product);
  int64_t part_depth = choose_part_depth(job, product, tile);
  int64_t part_count = wf_max64(wf_ceil_div(product->depth, part_depth), 1);
  int64_t all_rows = product->rows * (product->batch_in_columns ? 1 : product->batch_count);
  int64_t all_columns = product->columns * (product->batch_in_columns ? product->batch_count : 1);

  bool has_matrices = wf_gpu_takes_matrices(job, product);
  int group_size = has_matrices ? declare_squares(builder, product, tile) : WF_GPU_GROUP_SIZE;
  if (!has_matrices) wf_gpu_constant(builder, "SIDE", tile.down);
  declare_tiles(builder, product, tile);
  wf_gpu_size(builder, "part_depth", part_depth);
  wf_gpu_size(builder, "part_rows", all_rows);
  wf_gpu_include(builder, factors);

  wf_dtype sum_dtype = wf_gpu_sum_dtype(job->step->output.dtype);
  int lanes = 1;
  if (part_count > 1) {
    wf_gpu_print_partial_finish(builder, sum_dtype, part_count * all_rows, all_columns);
  } else if (has_matrices) {
    int most_lanes = (int)wf_min64(product->columns & -product->columns, 8);
    lanes = wf_gpu_print_vector_finish(builder, product->column_axis, most_lanes);
  } else {
    wf_gpu_print_finish(builder, product->column_axis);
  }
  wf_gpu_constant(builder, "LANES", lanes);
  wf_status status =
      wf_gpu_add_launch(builder, has_matrices ? wf_gpu_matrix_product_text : wf_gpu_product_text,
                        part_count * count_tiles(product, tile), group_size);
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
  product.left_in_octets = wf_gpu_is_in_vectors(&inputs[0], last - !product.left_runs_deep);
  product.right_in_octets = wf_gpu_is_in_vectors(&inputs[1], last - product.right_runs_deep);
  wf_gpu_element_type(&builder, output->dtype);
  return wf_gpu_add_product(&builder, wf_gpu_matmul_factors_text, &product);
}
