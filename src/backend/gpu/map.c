// Lowers fused maps.
#include <stdlib.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_map_columns_text[];

enum { SHORTEST_TILED_AXIS = 16, MAX_STAGED = 3, SHORT_PROGRAM = 32 };

// The axis along which a load is contiguous, if that is not the innermost and both are long; or -1.
static int transposed_axis(const wf_gpu_space *space, int load) {
  int inner = space->ndim - 1;
  if (inner < 1 || space->shape[inner] < SHORTEST_TILED_AXIS) return -1;
  if (llabs(space->strides[load][inner]) <= 1) return -1;
  for (int axis = 0; axis < inner; axis++) {
    if (llabs(space->strides[load][axis]) == 1 && space->shape[axis] >= SHORTEST_TILED_AXIS) {
      return axis;
    }
  }
  return -1;
}

static wf_status lower_tiled(wf_gpu_builder *builder, wf_gpu_walk *walk, int row_axis) {
  const wf_program *program = walk->program;
  int staged_count = 0;
  bool has_long_elements = false;
  for (int i = 0; i < program->load_count && staged_count < MAX_STAGED; i++) {
    if (transposed_axis(&walk->space, i) != row_axis) continue;
    walk->staged |= 1U << i;
    staged_count++;
    has_long_elements |= wf_dtype_size(program->loads[i].dtype) == 8;
  }
  wf_gpu_space_deal(&walk->space, 3, 1U << row_axis, 1U << (walk->space.ndim - 1));
  int64_t batch_count = wf_gpu_range_size(&walk->space, 0);
  int64_t rows = wf_gpu_range_size(&walk->space, 1), columns = wf_gpu_range_size(&walk->space, 2);

  // The larger tile keeps more loads in flight, but repeats the program 16 times.
  bool is_large = program->load_count == 1 && !has_long_elements &&
                  program->instruction_count <= 4 && wf_min64(rows, columns) >= 128 &&
                  wf_gpu_is_filled(builder->job, batch_count * rows * columns / 16);
  int tile = is_large ? 64 : 32;
  int64_t row_tiles = wf_ceil_div(rows, tile), column_tiles = wf_ceil_div(columns, tile);
  walk->staged_size = tile * (tile + 1);
  wf_gpu_constant(builder, "TILE", tile);
  wf_gpu_constant(builder, "STAGED", staged_count);
  wf_text_printf(&builder->constants, "#define STAGED_BITS u%d\n", has_long_elements ? 64 : 32);
  wf_gpu_size(builder, "rows", rows);
  wf_gpu_size(builder, "columns", columns);
  wf_gpu_divisor(builder, "row_tiles", row_tiles);
  wf_gpu_divisor(builder, "column_tiles", column_tiles);
  wf_gpu_print_program(builder, walk);
  return wf_gpu_add_launch(builder, wf_gpu_map_tiled_text, batch_count * row_tiles * column_tiles,
                           WF_GPU_GROUP_SIZE);
}

// Whether several loads are windows with long rows, which are then likely to be of one array.
static bool is_stencil(const wf_gpu_walk *walk) {
  enum { FEWEST_WINDOWS = 3, SHORTEST_ROW = 2 * WF_GPU_GROUP_SIZE };
  const wf_gpu_space *space = &walk->space;
  int inner = space->ndim - 1, windows = 0;
  if (inner < 1 || space->shape[inner] < SHORTEST_ROW) return false;
  for (int i = 0; i < walk->program->load_count; i++)
    windows += space->strides[i][inner] == 1 && space->strides[i][inner - 1] > space->shape[inner];
  return windows >= FEWEST_WINDOWS;
}

static wf_status lower_in_columns(wf_gpu_builder *builder, wf_gpu_walk *walk, int repeats) {
  wf_gpu_space_deal(&walk->space, 2, 1U << (walk->space.ndim - 1), 0);
  int64_t rows = wf_gpu_range_size(&walk->space, 0), columns = wf_gpu_range_size(&walk->space, 1);
  int64_t column_tiles = wf_ceil_div(columns, WF_GPU_GROUP_SIZE);
  wf_gpu_constant(builder, "REPEATS", repeats);
  wf_gpu_size(builder, "rows", rows);
  wf_gpu_size(builder, "columns", columns);
  wf_gpu_divisor(builder, "column_tiles", column_tiles);
  wf_gpu_print_program(builder, walk);
  return wf_gpu_add_launch(builder, wf_gpu_map_columns_text,
                           wf_ceil_div(rows, repeats) * column_tiles, WF_GPU_GROUP_SIZE);
}

wf_status wf_gpu_lower_map(wf_gpu_job *job) {
  const wf_program *program = job->step->program;
  wf_gpu_builder builder = {.job = job, .in_place = true};
  wf_gpu_walk walk = {.program = program, .lanes = 1};
  wf_gpu_space_of_program(&walk.space, "program", program);
  wf_gpu_space_deal(&walk.space, 1, 0, 0);
  for (int i = 0; i < program->load_count; i++) {
    int axis = transposed_axis(&walk.space, i);
    if (axis >= 0) return lower_tiled(&builder, &walk, axis);
  }

  // A small map ends soonest with one element a thread, and then has one kernel for every size.
  int64_t count = wf_gpu_range_size(&walk.space, 0);
  int repeats = 1;
  if (wf_gpu_is_filled(job, count / 2)) {
    walk.lanes = wf_gpu_widest_lanes(&walk);
    // Keeping memory busy takes some 32 bytes in flight from each thread.
    bool reads_little = program->load_count == 1 && wf_gpu_is_filled(job, count / 64);
    int wanted = reads_little && walk.lanes >= 4 ? 2 * walk.lanes : 4;
    if (walk.lanes < wanted && program->instruction_count <= SHORT_PROGRAM)
      repeats = wanted / walk.lanes;
  }
  if (walk.lanes == 1 && repeats > 1 && is_stencil(&walk))
    return lower_in_columns(&builder, &walk, repeats);
  wf_gpu_constant(&builder, "LANES", walk.lanes);
  wf_gpu_constant(&builder, "REPEATS", repeats);
  wf_gpu_print_program(&builder, &walk);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_map_text, count, walk.lanes * repeats);
}
