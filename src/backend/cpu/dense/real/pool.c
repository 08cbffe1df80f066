// Max pooling and its adjoint.
//
// A task owns a box of the result. It cuts the windows that bear on it into regions in which all
// have the same taps, so the inner loops test no bounds. A vector holds channels of one window or,
// where channels are few, of several windows in a row, each in the lanes where x has it.
#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/dense/window.h"
#include "backend/cpu/epilogue.h"

enum {
  BOX_ELEMENTS = 2048,
  ADJOINT_BOX_ELEMENTS = 8192,
  OVERLAPPING_BOX_ELEMENTS = 65536,  // windows that straddle boxes are searched once for each
  PREFETCH_BYTES = 4096,
  TAP_WORK = 8,
  WORDS_PER_LANE = sizeof(real) / 4
};

typedef struct pooling {
  const wf_operand *x, *values;  // values are unpool's y, or pool's v or NULL
  const wf_epilogue *epilogue;
  bool is_adjoint, overlaps;
  wf_axis axes[WF_PIXEL_AXES];
  int64_t channels, x_size, y_size;
  int64_t x_steps[WF_PIXEL_AXES], y_steps[WF_PIXEL_AXES];

  int64_t windows_per_vector;
  // For each 32-bit word: where it comes from when y's order is made of x's, and the reverse; and
  // its place in y's order, or past the end for the words between windows.
  int32_t compact[WF_LANES], spread[WF_LANES], y_lane[WF_LANES];

  wf_boxes boxes;
  int64_t boxes_per_task, tasks;
  wf_scratch results, taps, owned, sites;
} pooling;

// One vector of windows: its offsets from the region's first, and how many elements of y it has.
typedef struct site {
  int64_t x, y, lanes;
} site;

// Windows with the same taps.
typedef struct region {
  const pooling *pool;
  const void *x, *values;
  real *results;
  int64_t result_offset;  // of the box, in the whole result
  int64_t counts[WF_PIXEL_AXES];
  int64_t x_offset, y_offset;  // of the first window's first tap, and of its element of y
  wf_range tap_ranges[WF_PIXEL_AXES], owned_ranges[WF_PIXEL_AXES];
  // Each tap's offset from the first, and the numbers of those that lie in the adjoint's box.
  int64_t tap_count, owned_count;
  int64_t *taps, *owned;
  site *sites;
  int64_t site_count, listed_counts[WF_PIXEL_AXES];
} region;

// What the loop over sites is specialised for. It is passed by value, so that the compiler can fold
// the constants in it and keep the rest in registers.
typedef struct search {
  wf_dtype dtype;
  bool near_end;  // a whole vector is quicker to load than a part, and only the end forbids it
  bool overlaps;
  bool owns_vectors;  // no other window has a part in any vector of the adjoint's result
  int64_t tap_count, owned_count;
  const int64_t *taps, *owned;
  const void *x, *values;
  int64_t x_left, y_left;  // elements from the region's first to the end of the array
} search;

// Whether `value` is picked over an earlier `best`: it is greater, or the first NaN.
WF_INLINE maskv beats(realv value, realv best) {
  return ~(value <= best) & (best == best);  // NOLINT(misc-redundant-expression)
}

WF_INLINE realv load(search scan, const void *array, int64_t offset, int64_t left) {
  return load_some_as_real(scan.dtype, array, offset, scan.near_end ? left - offset : REAL_LANES);
}

// The rows of a window are read by turns, which the processor's own prefetcher follows poorly.
WF_INLINE void prefetch_ahead(search scan, int64_t x) {
  __builtin_prefetch((const void *)((uintptr_t)element_at(scan.dtype, scan.x, x) + PREFETCH_BYTES));
}

// The greatest of each lane's taps. Sets `*winner` to its number, and `*picked` to that of
// `values`.
WF_INLINE realv find_greatest(search scan, int64_t x, i32v *winner, realv *picked) {
  realv best = load(scan, scan.x, x, scan.x_left);
  prefetch_ahead(scan, x);
  prefetch_ahead(scan, x + scan.taps[scan.tap_count - 1]);
  if (winner) *winner = (i32v){0};
  if (picked) *picked = load(scan, scan.values, x, scan.x_left);
  _Pragma("GCC unroll 3") for (int64_t tap = 1; tap < scan.tap_count; tap++) {
    realv value = load(scan, scan.x, x + scan.taps[tap], scan.x_left);
    maskv wins = beats(value, best);
    best = realv_select(wins, value, best);
    if (winner) *winner = i32v_select((i32v)wins, i32v_splat((int32_t)tap), *winner);
    if (picked)
      *picked =
          realv_select(wins, load(scan, scan.values, x + scan.taps[tap], scan.x_left), *picked);
  }
  return best;
}

WF_INLINE void pool_sites(search scan, const region *area, const site *first, const site *end) {
  real *results = area->results + (area->y_offset - area->result_offset);
  i32v compact = i32v_load(area->pool->compact);
  for (const site *at = first; at < end; at++) {
    realv picked;
    if (scan.values) {
      find_greatest(scan, at->x, NULL, &picked);
    } else {
      picked = find_greatest(scan, at->x, NULL, NULL);
    }
    if (at->lanes == REAL_LANES && area->pool->windows_per_vector == 1) {
      realv_store(results + at->y, picked);
    } else {
      store_some(results + at->y, (realv)u32v_permute((u32v)picked, compact), at->lanes);
    }
  }
}

WF_INLINE void unpool_sites(search scan, const region *area, const site *first, const site *end) {
  real *results = area->results;
  int64_t shift = area->x_offset - area->result_offset;
  i32v spread = i32v_load(area->pool->spread), y_lane = i32v_load(area->pool->y_lane);
  for (const site *at = first; at < end; at++) {
    i32v winner;
    find_greatest(scan, at->x, &winner, NULL);
    winner |= y_lane >= (int32_t)at->lanes;
    realv share = (realv)u32v_permute((u32v)load(scan, scan.values, at->y, scan.y_left), spread);
    int64_t x = at->x + shift;
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < scan.owned_count; i++) {
      real *target = results + (x + scan.taps[scan.owned[i]]);
      realv sum = scan.overlaps ? realv_load(target) + share : share;
      i32v wins = winner == (int32_t)scan.owned[i];
      if (scan.owns_vectors) {
        i32v_store(target, wins & (i32v)sum);
      } else {
        i32v_store(target, i32v_select(wins, (i32v)sum, i32v_load(target)));
      }
    }
  }
}

WF_INLINE search search_of(wf_dtype dtype, const region *area, bool near_end) {
  const pooling *pool = area->pool;
  int64_t value_offset = pool->is_adjoint ? area->y_offset : area->x_offset;
  return (search){.dtype = dtype,
                  .near_end = near_end,
                  .overlaps = pool->overlaps,
                  .owns_vectors = !pool->overlaps && pool->channels % REAL_LANES == 0,
                  .tap_count = area->tap_count,
                  .owned_count = area->owned_count,
                  .taps = area->taps,
                  .owned = area->owned,
                  .x = element_at(dtype, area->x, area->x_offset),
                  .values = area->values ? element_at(dtype, area->values, value_offset) : NULL,
                  .x_left = pool->x_size - area->x_offset,
                  .y_left = pool->y_size - area->y_offset};
}

WF_INLINE void visit_sites(search scan, const region *area, const site *first, const site *end) {
  area->pool->is_adjoint ? unpool_sites(scan, area, first, end)
                         : pool_sites(scan, area, first, end);
}

WF_INLINE void visit_inner_sites(wf_dtype dtype, const region *area, const site *end) {
  search scan = search_of(dtype, area, false);
  // Separate windows of four taps are the commonest by far, and too short to repay a loop.
  if (scan.tap_count != 4 || (area->pool->is_adjoint && (scan.overlaps || scan.owned_count != 4))) {
    visit_sites(scan, area, area->sites, end);
    return;
  }
  const int64_t taps[] = {0, area->taps[1], area->taps[2], area->taps[3]}, owned[] = {0, 1, 2, 3};
  scan.tap_count = scan.owned_count = 4;
  scan.taps = taps;
  scan.owned = owned;
  scan.overlaps = false;
  visit_sites(scan, area, area->sites, end);
}

static void list_taps(region *area) {
  const pooling *pool = area->pool;
  int64_t counts[WF_PIXEL_AXES], steps[WF_PIXEL_AXES];
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    counts[a] = area->tap_ranges[a].count;
    steps[a] = counts[a] > 1 ? pool->x_steps[a] * pool->axes[a].dilation : 0;
  }
  area->tap_count = wf_list_grid(area->taps, counts, steps);
  if (!pool->is_adjoint) return;
  int64_t first = 0, step = 1;
  for (int a = WF_WIDTH; a >= 0; a--) {
    first += (area->owned_ranges[a].first - area->tap_ranges[a].first) * step;
    counts[a] = area->owned_ranges[a].count;
    steps[a] = step;
    step *= area->tap_ranges[a].count;
  }
  area->owned_count = wf_list_grid(area->owned, counts, steps);
  for (int64_t i = 0; i < area->owned_count; i++) area->owned[i] += first;
}

static site *list_row(const pooling *pool, site *next, int64_t x, int64_t y, int64_t count) {
  int64_t together = pool->windows_per_vector, step = pool->axes[WF_WIDTH].stride;
  for (int64_t w = 0; w < count; w += together) {
    int64_t lanes = wf_min64(count - w, together) * pool->channels;
    for (int64_t c = 0; c < lanes; c += REAL_LANES) {
      *next++ = (site){x + w * step * pool->channels + c, y + w * pool->channels + c,
                       wf_min64(lanes - c, REAL_LANES)};
    }
  }
  return next;
}

// Lists the sites unless the region before had the same.
static void list_sites(region *area) {
  if (memcmp(area->counts, area->listed_counts, sizeof area->counts) == 0) return;
  memcpy(area->listed_counts, area->counts, sizeof area->counts);
  const wf_axis *axes = area->pool->axes;
  const int64_t *x_steps = area->pool->x_steps, *y_steps = area->pool->y_steps;
  site *next = area->sites;
  for (int64_t n = 0; n < area->counts[WF_BATCH]; n++) {
    for (int64_t d = 0; d < area->counts[WF_DEPTH]; d++) {
      int64_t x = n * x_steps[WF_BATCH] + d * axes[WF_DEPTH].stride * x_steps[WF_DEPTH];
      int64_t y = n * y_steps[WF_BATCH] + d * y_steps[WF_DEPTH];
      for (int64_t h = 0; h < area->counts[WF_HEIGHT]; h++) {
        next = list_row(area->pool, next, x + h * axes[WF_HEIGHT].stride * x_steps[WF_HEIGHT],
                        y + h * y_steps[WF_HEIGHT], area->counts[WF_WIDTH]);
      }
    }
  }
  area->site_count = next - area->sites;
}

static __attribute__((noinline)) void visit_region(region *area) {
  list_taps(area);
  list_sites(area);
  search last = search_of(area->pool->x->dtype, area, true);
  int64_t x_limit = last.x_left - area->taps[area->tap_count - 1] - REAL_LANES;
  const site *end = area->sites + area->site_count, *inner_end = end;
  while (inner_end > area->sites &&
         (inner_end[-1].x > x_limit || inner_end[-1].y > last.y_left - REAL_LANES)) {
    inner_end--;
  }
  FOR_STORED_DTYPE(last.dtype, visit_inner_sites, area, inner_end);
  visit_sites(last, area, inner_end, end);
}

// Cuts the windows along axis `a` and those after it into regions: one for all that lie wholly
// inside, and one for each that is clipped.
static void visit_axis(region *area, const wf_box *box, int a, int64_t x_offset, int64_t y_offset) {
  if (a == WF_PIXEL_AXES) {
    area->x_offset = x_offset;
    area->y_offset = y_offset;
    visit_region(area);
    return;
  }
  const pooling *pool = area->pool;
  const wf_axis *axis = &pool->axes[a];
  wf_range input = {0, axis->input}, owned = input, outputs = box->along[a];
  if (pool->is_adjoint) {
    owned = box->along[a];
    outputs = wf_outputs_meeting(axis, (wf_range){0, axis->size}, owned);
  }
  for (int64_t o = outputs.first, end = o + outputs.count; o < end; o += area->counts[a]) {
    int64_t origin = wf_place(axis, o, 0);
    area->tap_ranges[a] = wf_steps_within(origin, axis->dilation, axis->size, input);
    area->owned_ranges[a] = wf_steps_within(origin, axis->dilation, axis->size, owned);
    area->counts[a] = 1;
    if (area->owned_ranges[a].count == 0) continue;
    if (area->owned_ranges[a].count == axis->size) {
      int64_t last_tap = wf_place(axis, o, axis->size - 1);
      area->counts[a] = wf_steps_within(last_tap, axis->stride, end - o, owned).count;
    }
    int64_t first = wf_place(axis, o, area->tap_ranges[a].first);
    visit_axis(area, box, a + 1, x_offset + first * pool->x_steps[a],
               y_offset + o * pool->y_steps[a]);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const pooling *pool = ((const wf_job *)context)->state;
  region area = {.pool = pool,
                 .x = wf_address_of(launch, pool->x),
                 .values = pool->values ? wf_address_of(launch, pool->values) : NULL,
                 .results = wf_scratch_at(launch, pool->results, thread),
                 .taps = wf_scratch_at(launch, pool->taps, thread),
                 .owned = wf_scratch_at(launch, pool->owned, thread),
                 .sites = wf_scratch_at(launch, pool->sites, thread)};
  // The adjoint's vectors may rewrite lanes of other boxes, unless windows fill them.
  bool stays_in_box = !pool->is_adjoint || pool->channels % REAL_LANES == 0;
  real *output = stays_in_box ? wf_epilogue_bypass(pool->epilogue, launch) : NULL;
  int64_t first = task * pool->boxes_per_task;
  for (int64_t i = first; i < wf_min64(first + pool->boxes_per_task, pool->boxes.count); i++) {
    wf_box box = wf_box_at(&pool->boxes, i);
    area.result_offset = box.pixels.first * pool->channels;
    if (output) area.results = output + area.result_offset;
    if (pool->is_adjoint) {
      memset(area.results, 0, (size_t)(box.pixels.count * pool->channels) * sizeof(real));
    }
    visit_axis(&area, &box, WF_BATCH, 0, 0);
    if (output) continue;
    wf_block block = {area.results,     pool->channels, box.pixels.first, 0,
                      box.pixels.count, pool->channels};
    wf_epilogue_apply(pool->epilogue, launch, &block);
  }
}

static void run(const void *state, const wf_launch *launch) {
  const pooling *pool = state;
  wf_run_tasks(pool, launch, pool->tasks, run_task);
}

static void assign_lanes(pooling *pool) {
  int64_t channels = pool->channels, step = pool->axes[WF_WIDTH].stride * channels;
  pool->windows_per_vector = channels < REAL_LANES ? (REAL_LANES - channels) / step + 1 : 1;
  for (int word = 0; word < WF_LANES; word++) pool->y_lane[word] = REAL_LANES;
  for (int lane = 0; lane < wf_min64(pool->windows_per_vector * channels, REAL_LANES); lane++) {
    int x_lane = (int)(lane / channels * step + lane % channels);
    for (int word = 0; word < WORDS_PER_LANE; word++) {
      int x_word = x_lane * WORDS_PER_LANE + word, y_word = lane * WORDS_PER_LANE + word;
      pool->compact[y_word] = x_word;
      pool->spread[x_word] = y_word;
      pool->y_lane[x_word] = lane;
    }
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  pooling *pool = WF_ARENA_NEW(arena, pooling, 1);
  if (!pool) return wf_cpu_out_of_memory();
  prepared->state = pool;
  const wf_operand *x = pool->x = &step->inputs[0];
  pool->values = step->input_count > 1 ? &step->inputs[1] : NULL;
  pool->is_adjoint = step->kernel == WF_KERNEL_MAX_UNPOOL;
  wf_axes_of(step->attributes, x->shape[0], pool->axes);
  pool->x_size = pool->y_size = pool->channels = x->shape[x->ndim - 1];
  int64_t taps = 1;
  for (int a = WF_WIDTH; a >= 0; a--) {
    const wf_axis *axis = &pool->axes[a];
    pool->x_steps[a] = pool->x_size;
    pool->y_steps[a] = pool->y_size;
    pool->x_size *= axis->input;
    pool->y_size *= axis->output;
    pool->overlaps |= axis->output > 1 && (axis->size - 1) * axis->dilation >= axis->stride;
    taps *= wf_min64(axis->size, axis->input);
  }
  if (pool->is_adjoint && taps > INT32_MAX) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[max_pool] a window of 2^31 elements has no gradient");
  }
  assign_lanes(pool);

  int64_t elements = BOX_ELEMENTS;
  if (pool->is_adjoint) elements = pool->overlaps ? OVERLAPPING_BOX_ELEMENTS : ADJOINT_BOX_ELEMENTS;
  int64_t pixels = elements / pool->channels;
  if (pool->is_adjoint) {
    // A box is at least as long as a window on the outermost axis where that has several taps.
    for (int a = WF_WIDTH; a > WF_BATCH; a--) {
      int64_t places = wf_min64(pool->axes[a].size, pool->axes[a].input);
      if (places > 1) pixels = wf_max64(pixels, places * pool->x_steps[a] / pool->channels);
    }
  }
  pool->boxes =
      wf_cut_into_boxes(pool->axes, pool->is_adjoint ? WF_INPUT_SIDE : WF_OUTPUT_SIDE, pixels);
  int64_t wanted = wf_tasks_for((double)pool->y_size * (double)taps * TAP_WORK);
  pool->boxes_per_task = wf_ceil_div(pool->boxes.count, wanted);
  pool->tasks = wf_ceil_div(pool->boxes.count, pool->boxes_per_task);
  pool->results = wf_reserve_per_thread(prepared, pool->tasks,
                                        pool->boxes.pixels * pool->channels * REAL_BYTES);
  pool->taps = wf_reserve_per_thread(prepared, pool->tasks, taps * (int64_t)sizeof(int64_t));
  pool->owned = wf_reserve_per_thread(prepared, pool->tasks, taps * (int64_t)sizeof(int64_t));
  int64_t sites = pool->boxes.pixels * wf_ceil_div(pool->channels, REAL_LANES);
  pool->sites = wf_reserve_per_thread(prepared, pool->tasks, sites * (int64_t)sizeof(site));
  return wf_epilogue_prepare(step, WF_REAL, pool->channels, arena, &pool->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_max_pool) = {prepare, run, true};
const wf_cpu_kernel WF_REAL_NAME(wf_max_unpool) = {prepare, run, true};
