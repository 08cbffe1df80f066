// The map kernel: chooses the order in which to visit the elements, and shares them among threads.
//
// Elements are visited in the order of the first store's memory. If a load runs across that order,
// they are visited in blocks instead, and each block of the load is transposed into the workspace.
// A copy that only transposes many small matrices, as im2col does, takes them one by one.
#include <stdlib.h>

#include "backend/cpu/pipeline/pipeline.h"
#include "backend/cpu/prefetch.h"
#include "backend/cpu/tasks.h"
#include "backend/cpu/transpose.h"
#include "base/processors.h"

enum {
  BLOCK_COLUMNS = WF_TILE < 64 ? 64 : WF_TILE,
  BLOCK_ELEMENTS = 64 * BLOCK_COLUMNS,
  LEAST_TRANSPOSED = 64,
  LEAST_NARROW_TRANSPOSED = 2048,  // where a side is too short for vectors
  MOST_LINES = 128,
  MOST_INTERLEAVED = 1 << 15  // elements of one matrix
};

// Blocks span two axes: the columns are the innermost, and the rows are where the crossing loads
// are contiguous.
typedef struct blocking {
  int ndim;  // of the grid of blocks; the rows and columns are its last two axes
  int axes[WF_MAX_NDIM];
  int64_t grid[WF_MAX_NDIM];
  int64_t rows, columns;
  uint32_t crossing;     // bit i is load i
  size_t scratch_bytes;  // for each thread
} blocking;

// The store is a run of matrices, each of whose columns is a contiguous line of the load.
typedef struct interleaving {
  wf_layout matrices;  // where each starts in the load
  wf_lines lines;
} interleaving;

typedef struct map {
  const wf_program *program;
  wf_pipeline pipeline;
  int64_t count, per_task;  // of elements, blocks or matrices
  wf_task task;
  bool is_copy, streams;  // the second if a transposing copy bypasses the cache
  blocking blocks;
  const interleaving *interleaving;
} map;

typedef struct map_run {
  const map *map;
  const wf_launch *launch;
} map_run;

static void run_range(void *context, int64_t task, int thread) {
  (void)thread;
  const map_run *run = context;
  const map *self = run->map;
  int64_t start = task * self->per_task;
  wf_frame_run(WF_FRAME(&self->pipeline, run->launch), start,
               wf_min64(self->per_task, self->count - start));
}

static void copy_range(void *context, int64_t task, int thread) {
  (void)thread;
  const map_run *run = context;
  const map *self = run->map;
  const char *source = wf_address_of(run->launch, self->program->loads);
  char *target = wf_address_of(run->launch, self->program->stores);
  int64_t start = task * self->per_task, size = self->pipeline.ports->layout.element_size;
  size_t bytes = (size_t)(wf_min64(self->per_task, self->count - start) * size);
  if (target != source) memcpy(target + start * size, source + start * size, bytes);
}

static void interleave_range(void *context, int64_t task, int thread) {
  (void)thread;
  const map_run *run = context;
  const map *self = run->map;
  const interleaving *how = self->interleaving;
  int64_t start = task * self->per_task, bytes = 4 * how->lines.count * how->lines.length;
  char *target = (char *)wf_address_of(run->launch, self->program->stores) + start * bytes;
  wf_cursor source = {&how->matrices, .base = wf_address_of(run->launch, self->program->loads)};
  wf_cursor_seek(&source, start);
  for (int64_t left = wf_min64(self->per_task, self->count - start), count; left; left -= count) {
    count = wf_min64(left, wf_cursor_left_in_run(&source));
    wf_interleave_words(target, source.base + source.offset, how->matrices.strides[0], count,
                        &how->lines);
    wf_cursor_step(&source, 0, count);
    target += count * bytes;
  }
}

static const wf_operand *operand_of_port(const wf_program *program, int port) {
  return port < program->load_count ? &program->loads[port]
                                    : &program->stores[port - program->load_count];
}

// One block: where it starts in each port, and its size.
typedef struct block {
  char *origins[WF_MAX_PORTS];
  int64_t rows, columns;
} block;

static void locate_block(const map_run *run, int64_t index, block *found) {
  const wf_program *program = run->map->program;
  const blocking *blocks = &run->map->blocks;
  int last = blocks->ndim - 1;
  int64_t first[WF_MAX_NDIM] = {0};
  for (int i = last; i >= 0; i--) {
    // With no reason to follow the store's order, blocks follow the load's.
    int axis = run->map->streams && i >= last - 1 ? 2 * last - 1 - i : i;
    first[axis] = index % blocks->grid[axis];
    index /= blocks->grid[axis];
  }
  first[last - 1] *= blocks->rows;
  first[last] *= blocks->columns;
  found->rows = wf_min64(blocks->rows, program->shape[blocks->axes[last - 1]] - first[last - 1]);
  found->columns = wf_min64(blocks->columns, program->shape[blocks->axes[last]] - first[last]);
  for (int port = 0; port < run->map->pipeline.port_count; port++) {
    const wf_operand *operand = operand_of_port(program, port);
    int64_t offset = 0;
    for (int i = 0; i <= last; i++) offset += first[i] * operand->strides[blocks->axes[i]];
    found->origins[port] = (char *)wf_address_of(run->launch, operand) +
                           offset * (int64_t)wf_dtype_size(operand->dtype);
  }
}

// `target_stride` is in elements.
static void transpose_load(const map *self, const block *at, int load, char *target,
                           int64_t target_stride) {
  const wf_operand *operand = &self->program->loads[load];
  int size = (int)wf_dtype_size(operand->dtype);
  int64_t stride = operand->strides[self->blocks.axes[self->blocks.ndim - 1]];
  wf_transpose_block(target, target_stride * size, at->origins[load], stride * size, at->rows,
                     at->columns, size);
}

static void run_block(const map *self, wf_frame *frame, const block *at, char *scratch) {
  const blocking *blocks = &self->blocks;
  for (int port = 0; port < self->pipeline.port_count; port++) {
    if (port < self->program->load_count && blocks->crossing >> port & 1) {
      transpose_load(self, at, port, scratch, blocks->columns);
      wf_frame_move(frame, port, scratch);
      scratch += BLOCK_ELEMENTS * wf_dtype_size(self->program->loads[port].dtype);
    } else {
      wf_frame_move(frame, port, at->origins[port]);
    }
  }
  if (at->columns == blocks->columns) {
    wf_frame_run(frame, 0, at->rows * at->columns);
    return;
  }
  for (int64_t row = 0; row < at->rows; row++) {
    wf_frame_run(frame, row * blocks->columns, at->columns);
  }
}

static void write_line(char *target, const char *source, int64_t bytes, bool streams) {
  if (!streams || ((uintptr_t)target | (uintptr_t)bytes) % WF_CACHE_LINE != 0) {
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a copy has both its ports
    memcpy(target, source, (size_t)bytes);
    return;
  }
  for (int64_t at = 0; at < bytes; at += WF_SIMD_BYTES)
    u32v_stream(target + at, u32v_load(source + at));
}

// Lines that are far apart may all fall in one set of the cache, so they are written one by one.
static void copy_block(const map *self, const block *at, char *scratch) {
  const blocking *blocks = &self->blocks;
  const wf_operand *store = self->program->stores;
  int64_t size = (int64_t)wf_dtype_size(store->dtype), bytes = at->columns * size;
  int64_t stride = store->strides[blocks->axes[blocks->ndim - 2]];
  if (stride == at->columns || at->rows < WF_LANES) {
    transpose_load(self, at, 0, at->origins[1], stride);
    return;
  }
  transpose_load(self, at, 0, scratch, blocks->columns);
  bool streams = self->streams && stride * size % WF_CACHE_LINE == 0;
  for (int64_t row = 0; row < at->rows; row++) {
    char *target = at->origins[1] + row * stride * size;
    for (int64_t byte = 0; !streams && row + 4 < at->rows && byte < bytes; byte += WF_CACHE_LINE) {
      __builtin_prefetch(target + 4 * stride * size + byte, 1);
    }
    write_line(target, scratch + row * blocks->columns * size, bytes, streams);
  }
}

static void run_blocks(void *context, int64_t task, int thread) {
  const map_run *run = context;
  const map *self = run->map;
  const blocking *blocks = &self->blocks;
  wf_frame *frame = WF_FRAME(&self->pipeline, run->launch);
  char *scratch = (char *)run->launch->run->workspace + (size_t)thread * blocks->scratch_bytes;
  int64_t end = wf_min64((task + 1) * self->per_task, self->count);
  for (int64_t index = task * self->per_task; index < end; index++) {
    block at = {0};
    locate_block(run, index, &at);
    if (self->is_copy) {
      copy_block(self, &at, scratch);
    } else {
      run_block(self, frame, &at, scratch);
    }
  }
  if (self->streams) finish_streaming();
}

// The axes longer than 1, from the first store's greatest stride to its least.
static wf_walk walk_in_store_order(const wf_program *program) {
  wf_walk walk = {0};
  const int64_t *strides = program->stores->strides;
  for (int axis = 0; axis < program->ndim; axis++) {
    if (program->shape[axis] == 1) continue;
    int at = walk.ndim++;
    for (; at > 0 && llabs(strides[walk.axes[at - 1]]) < llabs(strides[axis]); at--) {
      walk.axes[at] = walk.axes[at - 1];
    }
    walk.axes[at] = axis;
  }
  for (int i = 0; i < walk.ndim; i++) walk.shape[i] = program->shape[walk.axes[i]];
  return walk;
}

// The loads that are contiguous along `walk`'s axis `across`, and scattered along its last.
static uint32_t crossing_loads(const wf_program *program, const wf_walk *walk, int across) {
  int last = walk->ndim - 1;
  int64_t rows = walk->shape[across], columns = walk->shape[last];
  bool is_narrow = rows < WF_LANES || columns < WF_LANES;
  if (rows * columns < (is_narrow ? LEAST_NARROW_TRANSPOSED : LEAST_TRANSPOSED)) return 0;
  uint32_t crossing = 0;
  for (int i = 0; i < program->load_count; i++) {
    const int64_t *strides = program->loads[i].strides;
    if (strides[walk->axes[across]] == 1 && llabs(strides[walk->axes[last]]) > 1) {
      crossing |= 1U << i;
    }
  }
  return crossing;
}

static void lay_out_blocks(const wf_walk *walk, int across, blocking *blocks) {
  int last = walk->ndim - 1;
  int64_t rows = walk->shape[across], columns = walk->shape[last];
  int64_t widest = wf_max64(BLOCK_COLUMNS, BLOCK_ELEMENTS / rows / BLOCK_COLUMNS * BLOCK_COLUMNS);
  blocks->columns = wf_min64(columns, widest);
  blocks->rows = wf_min64(rows, BLOCK_ELEMENTS / blocks->columns);
  for (int i = 0; i < last; i++) {
    if (i == across) continue;
    blocks->axes[blocks->ndim] = walk->axes[i];
    blocks->grid[blocks->ndim++] = walk->shape[i];
  }
  blocks->axes[blocks->ndim] = walk->axes[across];
  blocks->grid[blocks->ndim++] = wf_ceil_div(rows, blocks->rows);
  blocks->axes[blocks->ndim] = walk->axes[last];
  blocks->grid[blocks->ndim++] = wf_ceil_div(columns, blocks->columns);
}

// The pipeline covers one block, and reads the crossing loads from packed copies.
static wf_status prepare_blocks(const wf_step *step, wf_arena *arena, map *self) {
  blocking *blocks = &self->blocks;
  int row_axis = blocks->axes[blocks->ndim - 2], column_axis = blocks->axes[blocks->ndim - 1];
  int64_t packed[WF_MAX_NDIM] = {0};
  packed[row_axis] = blocks->columns;
  packed[column_axis] = 1;
  wf_program program = *self->program;
  wf_operand loads[WF_MAX_LOADS];
  self->is_copy &= program.stores->strides[column_axis] == 1;
  for (int i = 0; i < program.load_count; i++) {
    loads[i] = program.loads[i];
    if (!(blocks->crossing >> i & 1)) continue;
    loads[i].strides = packed;
    blocks->scratch_bytes += BLOCK_ELEMENTS * wf_dtype_size(loads[i].dtype);
  }
  program.loads = loads;
  wf_walk walk = {2, {row_axis, column_axis}, {blocks->rows, blocks->columns}};
  wf_status status =
      wf_pipeline_prepare(&program, &walk, WF_NO_DTYPE, step->fault_bit, arena, &self->pipeline);

  self->count = 1;
  for (int i = 0; i < blocks->ndim; i++) self->count *= blocks->grid[i];
  int64_t bytes =
      self->count * blocks->rows * blocks->columns * self->pipeline.ports->layout.element_size;
  self->streams = self->is_copy && 2 * bytes >= wf_uncacheable_bytes();
  int64_t block_cost = blocks->rows * blocks->columns * (self->pipeline.stages.cost + 2);
  self->per_task = wf_items_per_task(self->count, block_cost);
  self->task = run_blocks;
  return status;
}

static wf_status prepare_range(const wf_step *step, const wf_walk *walk, wf_arena *arena,
                               map *self) {
  wf_pipeline *pipeline = &self->pipeline;
  wf_status status =
      wf_pipeline_prepare(self->program, walk, WF_NO_DTYPE, step->fault_bit, arena, pipeline);
  if (status != WF_OK) return status;
  self->count = 1;
  for (int i = 0; i < walk->ndim; i++) self->count *= walk->shape[i];
  self->per_task = wf_round_up(wf_items_per_task(self->count, pipeline->stages.cost), WF_TILE);
  self->is_copy = self->is_copy && wf_layout_is_contiguous(&pipeline->ports[0].layout) &&
                  wf_layout_is_contiguous(&pipeline->ports[1].layout);
  self->task = self->is_copy ? copy_range : run_range;
  return WF_OK;
}

// How an operand lies along the axes of `walk` from `first` up to `end`.
static wf_layout layout_along(const wf_operand *operand, const wf_walk *walk, int first, int end) {
  int64_t strides[WF_MAX_NDIM];
  for (int i = first; i < end; i++) strides[i] = operand->strides[walk->axes[i]];
  wf_layout layout;
  wf_layout_of(end - first, walk->shape + first, strides + first, wf_dtype_size(operand->dtype),
               &layout);
  return layout;
}

// The axis of `walk` along which the lines of an interleaving copy run, or -1 if it is not one.
static int find_lines(const map *self, const wf_walk *walk) {
  const wf_operand *load = self->program->loads;
  if (!self->is_copy || wf_dtype_size(load->dtype) != 4) return -1;
  wf_layout store = layout_along(self->program->stores, walk, 0, walk->ndim);
  if (!wf_layout_is_contiguous(&store)) return -1;
  int64_t count = 1;
  for (int axis = walk->ndim - 1; axis >= 0 && count <= MOST_LINES; count *= walk->shape[axis--]) {
    if (load->strides[walk->axes[axis]] != 1) continue;
    int64_t length = walk->shape[axis];
    return count > 1 && length >= WF_LANES && length <= MOST_INTERLEAVED / count ? axis : -1;
  }
  return -1;
}

static wf_status prepare_interleaving(const wf_walk *walk, int along, wf_arena *arena, map *self) {
  const wf_operand *load = self->program->loads;
  int64_t count = 1;
  for (int i = along + 1; i < walk->ndim; i++) count *= walk->shape[i];
  interleaving *how = WF_ARENA_NEW(arena, interleaving, 1);
  int64_t *lines = WF_ARENA_NEW(arena, int64_t, count);
  if (!how || !lines) return wf_cpu_out_of_memory();
  wf_layout starts = layout_along(load, walk, along + 1, walk->ndim);
  wf_cursor line = {.layout = &starts};
  for (int64_t i = 0; i < count; i++, wf_cursor_step(&line, 0, 1)) lines[i] = line.offset;
  *how = (interleaving){layout_along(load, walk, 0, along), {lines, count, walk->shape[along]}};
  self->interleaving = how;
  self->count = 1;
  for (int i = 0; i < along; i++) self->count *= walk->shape[i];
  self->per_task = wf_items_per_task(self->count, 2 * count * how->lines.length);
  self->task = interleave_range;
  return WF_OK;
}

static bool only_copies(const wf_program *program) {
  for (int i = 1; i < program->instruction_count; i++) {
    const wf_instruction *next = &program->instructions[i];
    if (next->op != WF_OP_CAST || next->dtype != program->instructions->dtype) return false;
  }
  return program->instructions->op == WF_OP_LOAD && program->load_count == 1 &&
         program->store_count == 1;
}

static wf_status prepare_map(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  map *self = WF_ARENA_NEW(arena, map, 1);
  if (!self) return wf_cpu_out_of_memory();
  prepared->state = self;
  self->program = step->program;
  self->is_copy = only_copies(self->program);
  wf_walk walk = walk_in_store_order(self->program);
  int along = find_lines(self, &walk);
  if (along >= 0) return prepare_interleaving(&walk, along, arena, self);
  for (int across = walk.ndim - 2; across >= 0; across--) {
    self->blocks.crossing = crossing_loads(self->program, &walk, across);
    if (!self->blocks.crossing) continue;
    lay_out_blocks(&walk, across, &self->blocks);
    wf_status status = prepare_blocks(step, arena, self);
    self->blocks.scratch_bytes = (size_t)wf_scratch_stride((int64_t)self->blocks.scratch_bytes);
    prepared->workspace_bytes = self->blocks.scratch_bytes * (size_t)wf_thread_count();
    return status;
  }
  return prepare_range(step, &walk, arena, self);
}

static void run_map(const void *state, const wf_launch *launch) {
  const map *self = state;
  map_run run = {self, launch};
  if (self->count > self->per_task) {
    wf_parallel_for(wf_ceil_div(self->count, self->per_task), self->task, &run);
  } else if (self->count > 0) {
    self->task(&run, 0, 0);
  }
}

const wf_cpu_kernel WF_ISA_NAME(wf_map_kernel) = {.prepare = prepare_map, .run = run_map};
