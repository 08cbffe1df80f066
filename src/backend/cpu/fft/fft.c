// The FFT kernel: brings rows into tiles and back.
//
// Many short rows take a lane each. A long row, or one of few, is a matrix: a first pass transforms
// its columns, turns them and writes them as rows, and a second transforms the new columns in
// place. An inverse is the forward transform with real and imaginary parts swapped on the way in
// and out. A real signal is read as a complex one of half the length, whose spectrum is then
// unpacked. Where long rows are many, a thread takes each through all passes while it is cached.
#include "backend/cpu/fft/tile.h"
#include "backend/cpu/lanes.h"
#include "backend/cpu/prefetch.h"
#include "backend/cpu/tasks.h"
#include "base/processors.h"

enum { LONGEST_IN_ONE_PASS = 2048, SHORTEST_IN_TWO_PASSES = 128, PACKING_RUN = 64 * WF_LANES };
enum { LONGEST_CACHED = 1 << 16, LEAST_ROWS_PER_THREAD = 4 };

// Every root of unity of a long length, as the product of two from short tables.
typedef struct root_table {
  int shift;
  c32 *coarse, *fine;
} root_table;

typedef struct fft {
  const wf_step *step;
  wf_fft_attributes transform;
  int64_t rows, length;                  // of the complex transform
  int64_t source_stride, target_stride;  // between rows, in complex numbers
  int pass_count;
  bool by_rows;  // two passes are shared out by whole rows
  wf_tile_plan passes[2];
  int64_t tile_length;  // for each thread, at the start of the workspace
  root_table roots;     // of transform.length
  float *lane_roots;    // for two passes: vector k holds root k * lane, and the last, root `lane`
} fft;

typedef struct fft_run fft_run;

// Does one part of one row; or in one pass, the rows of a tile.
typedef void (*part_function)(const fft_run *run, int64_t row, int64_t part, c32v *tile);

struct fft_run {
  const fft *self;
  const c32 *source;
  c32 *target;
  int64_t source_stride, target_stride;
  c32v *tiles;
  bool is_alone;  // the passes stay on this thread
  part_function work;
  int64_t parts_per_row, count, per_task;
};

WF_INLINE c32v root_at(const root_table *table, int64_t k) {
  c32 a = table->coarse[k >> table->shift], b = table->fine[k & (((int64_t)1 << table->shift) - 1)];
  return c32v_splat((c32){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re});
}

WF_INLINE c32v lane_roots_at(const fft *self, int64_t k) {
  const float *at = self->lane_roots + 2 * k * WF_LANES;
  return (c32v){f32v_load(at), f32v_load(at + WF_LANES)};
}

WF_INLINE u32v load_floats(const float *source, int64_t count) {
  return count >= WF_LANES ? u32v_load(source) : u32v_load_partial(source, count);
}

WF_INLINE void store_floats(float *target, u32v values, int64_t count) {
  if (count >= WF_LANES) {
    u32v_store(target, values);
  } else {
    u32v_store_partial(target, values, count);
  }
}

// Up to `count` neighbours, one in each lane.
WF_INLINE c32v load_across(const c32 *source, int64_t count) {
  const float *floats = &source->re;
  u32v low = load_floats(floats, 2 * count), high = {0};
  if (2 * count > WF_LANES) high = load_floats(floats + WF_LANES, 2 * count - WF_LANES);
  i32v even = i32v_iota() * 2;
  return (c32v){(f32v)u32v_shuffle(low, high, even), (f32v)u32v_shuffle(low, high, even + 1)};
}

WF_INLINE void store_across(c32 *target, c32v z, int64_t count) {
  float *floats = &target->re;
  i32v mixed = (i32v_iota() >> 1) + (i32v_iota() & 1) * WF_LANES;
  store_floats(floats, u32v_shuffle((u32v)z.re, (u32v)z.im, mixed), 2 * count);
  if (2 * count <= WF_LANES) return;
  u32v high = u32v_shuffle((u32v)z.re, (u32v)z.im, mixed + WF_LANES / 2);
  store_floats(floats + WF_LANES, high, 2 * count - WF_LANES);
}

// Gives each of up to `count` rows a lane.
static void load_rows(const wf_tile_plan *plan, c32v *tile, const c32 *source, int64_t stride,
                      int64_t count, bool swaps) {
  for (int64_t k = 0; k < plan->length; k += WF_LANES / 2) {
    int64_t left = plan->length - k;
    u32v square[WF_LANES];
    WF_UNROLL for (int row = 0; row < WF_LANES; row++) {
      square[row] = row < count ? load_floats(&source[row * stride + k].re, 2 * left) : (u32v){0};
    }
    u32v_transpose(square);
    WF_UNROLL for (int64_t i = 0; i < WF_LANES / 2; i++) {
      c32v z = {(f32v)square[2 * i], (f32v)square[2 * i + 1]};
      if (i < left) tile[plan->places[k + i]] = swaps ? c32v_swap(z) : z;
    }
  }
}

// It reads up to WF_LANES / 2 elements of the tile past `length`.
static void store_rows(const c32v *tile, int64_t length, c32 *target, int64_t stride, int64_t count,
                       bool swaps, float scale) {
  for (int64_t k = 0; k < length; k += WF_LANES / 2) {
    u32v square[WF_LANES];
    WF_UNROLL for (int64_t i = 0; i < WF_LANES / 2; i++) {
      c32v z = swaps ? c32v_swap(tile[k + i]) : tile[k + i];
      square[2 * i] = (u32v)(z.re * scale);
      square[2 * i + 1] = (u32v)(z.im * scale);
    }
    u32v_transpose(square);
    WF_UNROLL for (int row = 0; row < WF_LANES; row++) {
      if (row < count) store_floats(&target[row * stride + k].re, square[row], 2 * (length - k));
    }
  }
}

// Turns terms k and length - k of the half-length transform into twice those of the real one,
// given the latter's root k.
WF_INLINE void unpack_pair(c32v *low, c32v *high, c32v root) {
  c32v even = {low->re + high->re, low->im - high->im};
  c32v odd = c32v_mul((c32v){low->im + high->im, high->re - low->re}, root);
  *low = c32v_add(even, odd);
  *high = (c32v){even.re - odd.re, odd.im - even.im};
}

// The other way, with the parts of inputs and results swapped.
WF_INLINE void pack_pair(c32v *low, c32v *high, c32v root) {
  c32v negated = {-high->re, -high->im};
  unpack_pair(low, &negated, root);
  *high = (c32v){-negated.re, -negated.im};
}

// The forward result is doubled by unpacking.
static float result_scale(const fft *self) {
  return self->transform.scale *
         (self->transform.is_real && !self->transform.is_inverse ? 0.5F : 1);
}

// For an inverse, the tile holds all but the last term of each spectrum, with swapped parts.
static void pack_tile(const fft_run *run, const c32 *source, int64_t count, c32v *tile) {
  const fft *self = run->self;
  const int64_t *places = self->passes[0].places;
  f32v first = tile[0].im, last = {0};
  for (int64_t row = 0; row < wf_min64(count, WF_LANES); row++) {
    last[row] = source[row * run->source_stride + self->length].re;
  }
  tile[0] = (c32v){first - last, first + last};
  for (int64_t k = 1; 2 * k <= self->length; k++) {
    pack_pair(&tile[places[k]], &tile[places[self->length - k]], root_at(&self->roots, k));
  }
}

static void unpack_tile(const fft *self, c32v *tile) {
  tile[self->length] = tile[0];
  for (int64_t k = 0; 2 * k <= self->length; k++) {
    unpack_pair(&tile[k], &tile[self->length - k], root_at(&self->roots, k));
  }
}

static void only_pass(const fft_run *run, int64_t row, int64_t part, c32v *tile) {
  (void)row;
  const fft *self = run->self;
  bool is_real = self->transform.is_real, is_inverse = self->transform.is_inverse;
  int64_t first = part * WF_LANES, count = self->rows - first, stride = run->target_stride;
  const c32 *source = run->source + first * run->source_stride;
  load_rows(&self->passes[0], tile, source, run->source_stride, count, is_inverse);
  if (is_real && is_inverse) pack_tile(run, source, count, tile);
  wf_transform_tile(&self->passes[0], tile);
  if (is_real && !is_inverse) unpack_tile(self, tile);
  store_rows(tile, stride, run->target + first * stride, stride, count, is_inverse,
             result_scale(self));
}

static void transform_columns(const wf_tile_plan *plan, c32v *tile, const c32 *source,
                              int64_t stride, int64_t count, bool swaps) {
  for (int64_t i = 0; i < plan->length; i++) {
    c32v z = load_across(source + i * stride, count);
    tile[plan->places[i]] = swaps ? c32v_swap(z) : z;
  }
  wf_transform_tile(plan, tile);
}

static void first_pass(const fft_run *run, int64_t row, int64_t part, c32v *tile) {
  const fft *self = run->self;
  int64_t height = self->passes[0].length, width = self->passes[1].length, column = part * WF_LANES;
  transform_columns(&self->passes[0], tile, run->source + row * run->source_stride + column, width,
                    width - column, self->transform.is_inverse);
  int64_t step = column * (self->transform.length / self->length);
  for (int64_t k = 1; k < height; k++) {
    tile[k] = c32v_mul(tile[k], c32v_mul(root_at(&self->roots, k * step), lane_roots_at(self, k)));
  }
  store_rows(tile, height, run->target + row * run->target_stride + column * height, height,
             width - column, false, 1);
}

static void second_pass(const fft_run *run, int64_t row, int64_t part, c32v *tile) {
  const fft *self = run->self;
  int64_t width = self->passes[0].length, height = self->passes[1].length, column = part * WF_LANES;
  c32 *columns = run->target + row * run->target_stride + column;
  transform_columns(&self->passes[1], tile, columns, width, width - column, false);
  float scale = result_scale(self);
  for (int64_t k = 0; k < height; k++) {
    c32v z = {tile[k].re * scale, tile[k].im * scale};
    store_across(columns + k * width, self->transform.is_inverse ? c32v_swap(z) : z,
                 width - column);
  }
}

// The first `count` lanes, in the opposite order.
WF_INLINE c32v reversed(c32v z, int64_t count) {
  i32v from = ((int32_t)count - 1 - i32v_iota()) & (WF_LANES - 1);
  return (c32v){(f32v)u32v_permute((u32v)z.re, from), (f32v)u32v_permute((u32v)z.im, from)};
}

// Packs or unpacks a run of pairs of one row. The source may be the target.
static void packing_pass(const fft_run *run, int64_t row, int64_t part, c32v *tile) {
  (void)tile;
  const fft *self = run->self;
  const c32 *source = run->source + row * run->source_stride;
  c32 *target = run->target + row * run->target_stride;
  bool packs = self->transform.is_inverse;
  int64_t length = self->length, end = 1 + wf_min64((part + 1) * PACKING_RUN, length / 2);
  if (part == 0 && packs) {
    target[0] = (c32){source[0].re + source[length].re, source[0].re - source[length].re};
  } else if (part == 0) {
    target[length] = (c32){2 * (source[0].re - source[0].im), 0};
    target[0] = (c32){2 * (source[0].re + source[0].im), 0};
  }
  c32v lane_roots = lane_roots_at(self, self->passes[0].length);
  for (int64_t k = 1 + part * PACKING_RUN; k < end; k += WF_LANES) {
    int64_t count = wf_min64(end - k, WF_LANES), mirror = length - k - count + 1;
    c32v low = load_across(source + k, count);
    c32v high = reversed(load_across(source + mirror, count), count);
    c32v root = c32v_mul(root_at(&self->roots, k), lane_roots);
    if (packs) {
      low = c32v_swap(low), high = c32v_swap(high);
      pack_pair(&low, &high, root);
      low = c32v_swap(low), high = c32v_swap(high);
    } else {
      unpack_pair(&low, &high, root);
    }
    store_across(target + k, low, count);
    store_across(target + mirror, reversed(high, count), count);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const fft_run *run = context;
  c32v *tile = run->tiles + thread * run->self->tile_length;
  int64_t first = task * run->per_task, end = wf_min64(first + run->per_task, run->count);
  // What store_rows reads past the results may be subnormal, and so slow, if it is left as found.
  memset(tile + run->self->passes[0].length, 0, WF_LANES / 2 * sizeof *tile);
  for (int64_t i = first; i < end; i++) {
    run->work(run, i / run->parts_per_row, i % run->parts_per_row, tile);
  }
}

// Shares out `rows` matrices, by their `columns`, of which a part has `columns_per_part`.
static void run_pass(fft_run run, part_function work, int64_t rows, int64_t columns,
                     int64_t columns_per_part, int64_t height) {
  run.work = work;
  run.parts_per_row = wf_ceil_div(columns, columns_per_part);
  run.count = rows * run.parts_per_row;
  run.per_task = wf_items_per_task(run.count, 32 * columns_per_part * height);
  if (run.is_alone) {
    run.per_task = run.count;
    run_task(&run, 0, 0);
  } else {
    wf_parallel_for(wf_ceil_div(run.count, run.per_task), run_task, &run);
  }
}

// The inverse of a real transform is first packed, into `packed`.
static void run_two_passes(fft_run run, int64_t rows, c32 *packed) {
  const fft *self = run.self;
  if (self->transform.is_real && self->transform.is_inverse) {
    fft_run packing = run;
    packing.target = packed;
    run_pass(packing, packing_pass, rows, self->length / 2, PACKING_RUN, 1);
    run.source = packing.target;
    run.source_stride = packing.target_stride;
  }
  int64_t height = self->passes[0].length, width = self->passes[1].length;
  run_pass(run, first_pass, rows, width, WF_LANES, height);
  run_pass(run, second_pass, rows, height, WF_LANES, width);
  if (self->transform.is_real && !self->transform.is_inverse) {
    run.source = run.target;
    run.source_stride = run.target_stride;
    run_pass(run, packing_pass, rows, self->length / 2, PACKING_RUN, 1);
  }
}

// Packed rows follow the tiles in the workspace.
static c32 *packed_row(const fft_run *run, int64_t index) {
  const fft *self = run->self;
  return (c32 *)(run->tiles + wf_thread_count() * self->tile_length) + index * self->length;
}

static void run_row(void *context, int64_t row, int thread) {
  fft_run run = *(const fft_run *)context;
  const fft *self = run.self;
  bool packs = self->transform.is_real && self->transform.is_inverse;
  c32 *packed = packs ? packed_row(&run, thread) : NULL;
  run.source += row * run.source_stride;
  run.target += row * run.target_stride;
  run.tiles += thread * self->tile_length;
  run.is_alone = true;
  // Memory is read fastest in order, and the passes go across it.
  for (int64_t at = 0; at < self->length * (int64_t)sizeof(c32); at += WF_CACHE_LINE) {
    prefetch_far(run.source, at);
    prefetch_far(run.target, at);
  }
  run_two_passes(run, 1, packed);
}

static void run_fft(const void *state, const wf_launch *launch) {
  const fft *self = state;
  fft_run run = {.self = self,
                 .source = wf_address_of(launch, self->step->inputs),
                 .target = wf_address_of(launch, &self->step->output),
                 .source_stride = self->source_stride,
                 .target_stride = self->target_stride,
                 .tiles = launch->run->workspace};
  if (self->pass_count == 1) {
    run_pass(run, only_pass, 1, self->rows, WF_LANES, self->length);
  } else if (self->by_rows) {
    wf_parallel_for(self->rows, run_row, &run);
  } else {
    run_two_passes(run, self->rows, packed_row(&run, 0));
  }
}

static bool make_root_table(int64_t length, wf_arena *arena, root_table *table) {
  while ((int64_t)1 << 2 * table->shift < length) table->shift++;
  int64_t count = (int64_t)1 << table->shift;
  table->coarse = WF_ARENA_NEW(arena, c32, count);
  table->fine = WF_ARENA_NEW(arena, c32, count);
  if (!table->coarse || !table->fine) return false;
  for (int64_t k = 0; k < count; k++) {
    table->coarse[k] = wf_fft_root(k * count, length);
    table->fine[k] = wf_fft_root(k, length);
  }
  return true;
}

static bool make_lane_roots(fft *self, wf_arena *arena) {
  int64_t height = self->passes[0].length;
  self->lane_roots = WF_ARENA_NEW(arena, float, (height + 1) * 2 * WF_LANES);
  for (int64_t k = 0; self->lane_roots && k <= height; k++) {
    for (int64_t lane = 0; lane < WF_LANES; lane++) {
      c32 root = k < height ? wf_fft_root(k * lane, self->length)
                            : wf_fft_root(lane, self->transform.length);
      self->lane_roots[2 * k * WF_LANES + lane] = root.re;
      self->lane_roots[(2 * k + 1) * WF_LANES + lane] = root.im;
    }
  }
  return self->lane_roots != NULL;
}

static wf_status prepare_fft(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  fft *self = WF_ARENA_NEW(arena, fft, 1);
  if (!self) return wf_cpu_out_of_memory();
  wf_fft_attributes transform = *(const wf_fft_attributes *)step->attributes;
  bool packs = transform.is_real && transform.is_inverse, unpacks = transform.is_real && !packs;
  int64_t length = transform.is_real ? transform.length / 2 : transform.length, rows = 1;
  for (int axis = 0; axis < step->output.ndim - 1; axis++) rows *= step->output.shape[axis];
  bool fills_lanes = 2 * rows >= WF_LANES || length < SHORTEST_IN_TWO_PASSES;
  *self = (fft){.step = step,
                .transform = transform,
                .rows = rows,
                .length = length,
                .source_stride = length + packs,
                .target_stride = length + unpacks,
                .pass_count = fills_lanes && length <= LONGEST_IN_ONE_PASS ? 1 : 2};
  self->by_rows = length <= LONGEST_CACHED && rows / LEAST_ROWS_PER_THREAD >= wf_thread_count();
  int64_t factors[2] = {1, 1};
  int64_t points = wf_fft_split(length, self->pass_count, factors) + WF_LANES / 2;
  self->tile_length = wf_scratch_stride(points * (int64_t)sizeof(c32v)) / (int64_t)sizeof(c32v);
  bool is_ready = make_root_table(transform.length, arena, &self->roots) &&
                  wf_plan_tile(factors[0], arena, &self->passes[0]);
  if (is_ready && self->pass_count == 2) {
    is_ready = wf_plan_tile(factors[1], arena, &self->passes[1]) && make_lane_roots(self, arena);
  }
  if (!is_ready) return wf_cpu_out_of_memory();
  prepared->state = self;
  prepared->workspace_bytes = (size_t)(wf_thread_count() * self->tile_length) * sizeof(c32v);
  if (packs && self->pass_count == 2) {
    int64_t packed_rows = self->by_rows ? wf_thread_count() : rows;
    prepared->workspace_bytes += (size_t)(packed_rows * length) * sizeof(c32);
  }
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_fft_kernel) = {.prepare = prepare_fft, .run = run_fft};
