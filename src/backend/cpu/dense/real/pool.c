// Max pooling and its adjoint.
//
// A task owns a box of the result. It cuts the windows that bear on it into regions in which all
// have the same taps, so the inner loops test no bounds. A vector holds channels of one window or,
// where channels are few, of several windows in a row, each in the lanes where x has it.
#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/dense/window.h"
#include "backend/cpu/epilogue.h"

enum {
  BOX_ELEMENTS = 4096,
  OVERLAPPING_BOX_ELEMENTS = 65536,  // windows that straddle boxes are searched once for each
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
  wf_scratch results, taps, owned;
} pooling;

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
} region;

// Whether `value` is picked over an earlier `best`: it is greater, or the first NaN.
WF_INLINE maskv beats(realv value, realv best) { return ~(value <= best) & (best == best); }

// A whole vector is quicker to load than a part, and only the array's end forbids it.
WF_INLINE realv load_tap(wf_dtype dtype, const region *r, const void *array, int64_t offset,
                         int64_t tap, bool near_end) {
  offset += r->taps[tap];
  return load_some_as_real(dtype, array, offset, near_end ? r->pool->x_size - offset : REAL_LANES);
}

WF_INLINE void pool_vector(wf_dtype dtype, const region *r, int64_t x, int64_t y, int64_t lanes,
                           bool near_end) {
  realv best = load_tap(dtype, r, r->x, x, 0, near_end), picked;
  if (r->values) {
    picked = load_tap(dtype, r, r->values, x, 0, near_end);
    for (int64_t tap = 1; tap < r->tap_count; tap++) {
      realv value = load_tap(dtype, r, r->x, x, tap, near_end);
      maskv wins = beats(value, best);
      best = realv_select(wins, value, best);
      picked = realv_select(wins, load_tap(dtype, r, r->values, x, tap, near_end), picked);
    }
  } else {
    for (int64_t tap = 1; tap < r->tap_count; tap++) {
      realv value = load_tap(dtype, r, r->x, x, tap, near_end);
      best = realv_select(beats(value, best), value, best);
    }
    picked = best;
  }
  if (r->pool->windows_per_vector > 1) {
    picked = (realv)u32v_permute((u32v)picked, i32v_load(r->pool->compact));
  }
  store_some(r->results + (y - r->result_offset), picked, lanes);
}

WF_INLINE void unpool_vector(wf_dtype dtype, const region *r, int64_t x, int64_t y, int64_t lanes,
                             bool near_end) {
  const pooling *pool = r->pool;
  realv best = load_tap(dtype, r, r->x, x, 0, near_end);
  i32v winner = {0};
  for (int64_t tap = 1; tap < r->tap_count; tap++) {
    realv value = load_tap(dtype, r, r->x, x, tap, near_end);
    maskv wins = beats(value, best);
    best = realv_select(wins, value, best);
    winner = i32v_select((i32v)wins, i32v_splat((int32_t)tap), winner);
  }
  winner |= i32v_load(pool->y_lane) >= (int32_t)lanes;

  realv share = load_some_as_real(dtype, r->values, y, pool->y_size - y);
  if (pool->windows_per_vector > 1)
    share = (realv)u32v_permute((u32v)share, i32v_load(pool->spread));
  for (int64_t i = 0; i < r->owned_count; i++) {
    int64_t tap = r->owned[i];
    real *target = r->results + (x + r->taps[tap] - r->result_offset);
    realv sum = pool->overlaps ? realv_load(target) + share : share;
    u32v_store_where(target, winner == (int32_t)tap, (u32v)sum);
  }
}

WF_INLINE void visit_row(wf_dtype dtype, const region *r, int64_t x, int64_t y, bool is_adjoint,
                         bool near_end) {
  const pooling *pool = r->pool;
  int64_t channels = pool->channels, together = pool->windows_per_vector;
  int64_t x_step = together * pool->axes[WF_WIDTH].stride * channels;
  for (int64_t left = r->counts[WF_WIDTH]; left > 0; left -= together) {
    int64_t lanes = wf_min64(left, together) * channels;
    for (int64_t c = 0; c < lanes; c += REAL_LANES) {
      int64_t count = wf_min64(lanes - c, REAL_LANES);
      is_adjoint ? unpool_vector(dtype, r, x + c, y + c, count, near_end)
                 : pool_vector(dtype, r, x + c, y + c, count, near_end);
    }
    x += x_step;
    y += lanes;
  }
}

static __attribute__((noinline)) void visit_last_row(const region *r, int64_t x, int64_t y) {
  visit_row(r->pool->x->dtype, r, x, y, r->pool->is_adjoint, true);
}

WF_INLINE void visit_rows(wf_dtype dtype, const region *shared, bool is_adjoint) {
  // Copies that no store can reach let the compiler keep their fields in registers.
  const pooling pool = *shared->pool;
  region r = *shared;
  r.pool = &pool;
  int64_t x_steps[WF_PIXEL_AXES];
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    x_steps[a] = r.counts[a] > 1 ? pool.x_steps[a] * pool.axes[a].stride : 0;
  }
  int64_t reach = (r.counts[WF_WIDTH] - 1) * x_steps[WF_WIDTH] + r.taps[r.tap_count - 1] +
                  pool.channels + REAL_LANES;
  for (int64_t n = 0; n < r.counts[WF_BATCH]; n++) {
    for (int64_t d = 0; d < r.counts[WF_DEPTH]; d++) {
      int64_t x = r.x_offset + n * x_steps[WF_BATCH] + d * x_steps[WF_DEPTH];
      int64_t y = r.y_offset + n * pool.y_steps[WF_BATCH] + d * pool.y_steps[WF_DEPTH];
      for (int64_t h = 0; h < r.counts[WF_HEIGHT]; h++) {
        x + reach > pool.x_size ? visit_last_row(shared, x, y)
                                : visit_row(dtype, &r, x, y, is_adjoint, false);
        x += x_steps[WF_HEIGHT];
        y += pool.y_steps[WF_HEIGHT];
      }
    }
  }
}

static void list_taps(region *r) {
  const pooling *pool = r->pool;
  int64_t counts[WF_PIXEL_AXES], steps[WF_PIXEL_AXES];
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    counts[a] = r->tap_ranges[a].count;
    steps[a] = counts[a] > 1 ? pool->x_steps[a] * pool->axes[a].dilation : 0;
  }
  r->tap_count = wf_list_grid(r->taps, counts, steps);
  if (!pool->is_adjoint) return;
  int64_t first = 0, step = 1;
  for (int a = WF_WIDTH; a >= 0; a--) {
    first += (r->owned_ranges[a].first - r->tap_ranges[a].first) * step;
    counts[a] = r->owned_ranges[a].count;
    steps[a] = step;
    step *= r->tap_ranges[a].count;
  }
  r->owned_count = wf_list_grid(r->owned, counts, steps);
  for (int64_t i = 0; i < r->owned_count; i++) r->owned[i] += first;
}

static __attribute__((noinline)) void visit_region(region *r) {
  list_taps(r);
  if (r->pool->is_adjoint) {
    FOR_STORED_DTYPE(r->pool->x->dtype, visit_rows, r, true);
  } else {
    FOR_STORED_DTYPE(r->pool->x->dtype, visit_rows, r, false);
  }
}

// Cuts the windows along axis `a` and those after it into regions: one for all that lie wholly
// inside, and one for each that is clipped.
static void visit_axis(region *r, const wf_box *box, int a, int64_t x_offset, int64_t y_offset) {
  if (a == WF_PIXEL_AXES) {
    r->x_offset = x_offset;
    r->y_offset = y_offset;
    visit_region(r);
    return;
  }
  const pooling *pool = r->pool;
  const wf_axis *axis = &pool->axes[a];
  wf_range input = {0, axis->input}, owned = input, outputs = box->along[a];
  if (pool->is_adjoint) {
    owned = box->along[a];
    outputs = wf_outputs_meeting(axis, (wf_range){0, axis->size}, owned);
  }
  for (int64_t o = outputs.first, end = o + outputs.count; o < end; o += r->counts[a]) {
    int64_t origin = wf_place(axis, o, 0);
    r->tap_ranges[a] = wf_steps_within(origin, axis->dilation, axis->size, input);
    r->owned_ranges[a] = wf_steps_within(origin, axis->dilation, axis->size, owned);
    r->counts[a] = 1;
    if (r->owned_ranges[a].count == 0) continue;
    if (r->owned_ranges[a].count == axis->size) {
      int64_t last_tap = wf_place(axis, o, axis->size - 1);
      r->counts[a] = wf_steps_within(last_tap, axis->stride, end - o, owned).count;
    }
    int64_t first = wf_place(axis, o, r->tap_ranges[a].first);
    visit_axis(r, box, a + 1, x_offset + first * pool->x_steps[a], y_offset + o * pool->y_steps[a]);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const pooling *pool = ((const wf_job *)context)->state;
  region r = {.pool = pool,
              .x = wf_address_of(launch, pool->x),
              .values = pool->values ? wf_address_of(launch, pool->values) : NULL,
              .results = wf_scratch_at(launch, pool->results, thread),
              .taps = wf_scratch_at(launch, pool->taps, thread),
              .owned = wf_scratch_at(launch, pool->owned, thread)};
  int64_t first = task * pool->boxes_per_task;
  for (int64_t i = first; i < wf_min64(first + pool->boxes_per_task, pool->boxes.count); i++) {
    wf_box box = wf_box_at(&pool->boxes, i);
    r.result_offset = box.pixels.first * pool->channels;
    if (pool->is_adjoint) {
      memset(r.results, 0, (size_t)(box.pixels.count * pool->channels) * sizeof(real));
    }
    visit_axis(&r, &box, WF_BATCH, 0, 0);
    wf_block block = {r.results, pool->channels,   box.pixels.first,
                      0,         box.pixels.count, pool->channels};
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

  int64_t elements = pool->is_adjoint && pool->overlaps ? OVERLAPPING_BOX_ELEMENTS : BOX_ELEMENTS;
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
  return wf_epilogue_prepare(step, WF_REAL, pool->channels, arena, &pool->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_max_pool) = {prepare, run, true};
const wf_cpu_kernel WF_REAL_NAME(wf_max_unpool) = {prepare, run, true};
