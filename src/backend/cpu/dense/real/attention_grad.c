// The gradient of attention, which computes each tile of weights again.
//
// A task takes a whole key head, so the sums for its keys and values are its own. Where heads are
// too few for the threads, some tasks take only the gradient of some rows, and others only those of
// some keys and values. That computes the weights twice, but adds in the same order.
#include "backend/cpu/dense/real/attention.h"
#include "backend/cpu/dense/window.h"

enum { SHARE_KEYS = 2 * TILE_KEYS, SHARE_ROWS = 128 };

// The scratch for one side of the gradient: queries and keys, or cotangents and values.
typedef struct side {
  int64_t width, stride;
  const int64_t *sum_rows;  // multiples of the stride
  wf_scratch rows, lanes;   // a panel of queries or cotangents, both ways round
  wf_scratch dots;          // their products with a tile
  wf_scratch sums;          // the gradient of a task's keys or values
} side;

typedef struct backward {
  wf_attention shared;
  side keys, values;
  const int64_t *lane_offsets;  // 0, 1, 2, ...
  wf_scratch query_sums;
  int64_t share_keys, key_tasks, row_tasks;  // for each head; no row tasks if key tasks do it all
} backward;

// The part of a head that a task takes, and which gradients it gives.
typedef struct share {
  wf_range rows, keys;
  bool gives_rows, gives_keys;
} share;

// The task's sums[first + key][feature] += the sum over rows of factors[key][row] * the side's
// rows.
static void add_to_sums(const backward *state, const side *own, const wf_head *head,
                        const wf_panel *panel, int64_t first, int64_t count, const real *factors) {
  const real *rows = wf_head_scratch(head, own->rows);
  real *sums = wf_head_scratch(head, own->sums) + first * own->stride;
  for (int64_t j = 0; j < own->stride; j += PANEL_WIDTH) {
    wf_multiply(&(wf_product){count, panel->rows, wf_min64(PANEL_WIDTH, own->stride - j), factors,
                              state->shared.panel_rows, state->lane_offsets, rows + j, own->stride,
                              sums + j, own->sum_rows, .accumulate = true});
  }
}

typedef struct row_terms {
  real shifts[PANEL_WIDTH], drifts[PANEL_WIDTH];
} row_terms;

static row_terms terms_of(const wf_head *head, const wf_panel *panel) {
  row_terms terms = {0};
  for (int64_t i = 0; i < panel->rows; i++) {
    real total = *(const real *)wf_attention_row(head, WF_ATTENTION_TOTALS, panel->first + i);
    terms.shifts[i] = total == -INFINITY ? 0 : total;
    terms.drifts[i] = *(const real *)wf_attention_row(head, WF_ATTENTION_DRIFTS, panel->first + i);
  }
  return terms;
}

// Turns scores into weights, and the weights' cotangents into those of the scores.
static void weigh(const row_terms *terms, int64_t rows, int64_t count, real *scores, real *slopes) {
  for (int64_t i = 0; i < rows; i += REAL_LANES) {
    realv shift = realv_load(terms->shifts + i), drift = realv_load(terms->drifts + i);
    for (int64_t at = i; at < count * PANEL_WIDTH; at += PANEL_WIDTH) {
      realv weight = realv_decay(realv_load(scores + at) - shift);
      realv_store(scores + at, weight);
      realv_store(slopes + at, weight * (realv_load(slopes + at) - drift));
    }
  }
}

static void pull_panel(const backward *state, const wf_head *head, const wf_panel *panel,
                       const share *own) {
  int64_t begin = wf_max64(panel->begin, own->keys.first);
  int64_t end = wf_min64(panel->end, own->keys.first + own->keys.count);
  if (begin >= end && !own->gives_rows) return;
  real scale = (real)state->shared.how.scale, *sums = wf_head_scratch(head, state->query_sums);
  real *queries = wf_head_scratch(head, state->keys.lanes);
  real *cotangents = wf_head_scratch(head, state->values.lanes);
  real *weights = wf_head_scratch(head, state->keys.dots);
  real *slopes = wf_head_scratch(head, state->values.dots);
  wf_attention_pack_rows(head, panel, WF_ATTENTION_QUERIES, scale,
                         wf_head_scratch(head, state->keys.rows), queries);
  wf_attention_pack_rows(head, panel, WF_ATTENTION_COTANGENT, 1,
                         wf_head_scratch(head, state->values.rows), cotangents);
  row_terms terms = terms_of(head, panel);
  memset(sums, 0, (size_t)(state->keys.width * PANEL_WIDTH * REAL_BYTES));
  for (int64_t first = begin; first < end; first += TILE_KEYS) {
    int64_t count = wf_min64(TILE_KEYS, end - first);
    wf_key_tile keys = wf_attention_tile(head, WF_ATTENTION_KEYS, first, count);
    wf_key_tile values = wf_attention_tile(head, WF_ATTENTION_VALUES, first, count);
    wf_attention_dots(head, panel, keys, queries, weights);
    wf_attention_mask(head, panel, first, count, weights);
    wf_attention_dots(head, panel, values, cotangents, slopes);
    weigh(&terms, panel->rows, count, weights, slopes);
    if (own->gives_keys) {
      add_to_sums(state, &state->values, head, panel, first - own->keys.first, count, weights);
      add_to_sums(state, &state->keys, head, panel, first - own->keys.first, count, slopes);
    }
    if (own->gives_rows) wf_attention_mix(head, panel, keys, slopes, sums);
  }
  if (!own->gives_rows) return;
  shift_and_scale(sums, state->keys.width * PANEL_WIDTH, 0, scale);
  wf_attention_store_panel(head, panel, 0, sums);
}

// Under a causal mask the first keys and the last rows have the most work, so they come first.
static share share_of(const backward *state, int64_t index) {
  int64_t rows = state->shared.row_count, keys = state->shared.key_count;
  if (index < state->key_tasks) {
    return (share){{0, rows}, wf_part_of(keys, state->share_keys, index), !state->row_tasks, true};
  }
  index = state->key_tasks + state->row_tasks - 1 - index;
  return (share){wf_part_of(rows, SHARE_ROWS, index), {0, keys}, true, false};
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_job *job = context;
  const backward *state = job->state;
  const side *sides[] = {&state->keys, &state->values};
  int64_t each = state->key_tasks + state->row_tasks;
  wf_head head = wf_attention_head(&state->shared, job->launch, task / each, thread);
  share own = share_of(state, task % each);
  for (int i = 0; i < 2 && own.gives_keys; i++) {
    memset(wf_head_scratch(&head, sides[i]->sums), 0,
           (size_t)(own.keys.count * sides[i]->stride * REAL_BYTES));
  }
  for (int64_t row = 0; row < own.rows.count; row += PANEL_WIDTH) {
    wf_panel panel = wf_attention_panel(&head, own.rows.first + row, PANEL_WIDTH);
    pull_panel(state, &head, &panel, &own);
  }
  int64_t first = head.index * state->shared.key_count + own.keys.first;
  for (int i = 0; i < 2 && own.gives_keys; i++) {
    const real *sums = wf_head_scratch(&head, sides[i]->sums);
    for (int64_t key = 0; key < own.keys.count; key++) {
      wf_attention_store(&head, 1 + i, first + key, sums + key * sides[i]->stride);
    }
  }
}

static int64_t task_count(const backward *state) {
  return state->shared.head_count * (state->key_tasks + state->row_tasks);
}

// A whole head takes five products for each tile, and one that is shared out takes seven.
static void choose_tasks(backward *state) {
  const wf_attention *shared = &state->shared;
  int64_t heads = shared->head_count, threads = wf_thread_count();
  bool is_shared_out = shared->key_count > SHARE_KEYS && shared->row_count > SHARE_ROWS &&
                       7 * heads < 5 * wf_round_up(heads, threads);
  state->share_keys = is_shared_out ? SHARE_KEYS : shared->key_count;
  state->key_tasks = wf_ceil_div(shared->key_count, state->share_keys);
  state->row_tasks = is_shared_out ? wf_ceil_div(shared->row_count, SHARE_ROWS) : 0;
}

static side reserve_side(const backward *state, int64_t width, wf_arena *arena,
                         wf_prepared *prepared) {
  int64_t row_bytes = PANEL_WIDTH * REAL_BYTES;
  side made = {width, padded(width), .sum_rows = wf_multiples(arena, TILE_KEYS, padded(width))};
  made.rows = wf_reserve_for_threads(prepared, made.stride * row_bytes);
  made.lanes = wf_reserve_for_threads(prepared, made.stride * row_bytes);
  made.dots = wf_reserve_for_threads(prepared, TILE_KEYS * row_bytes);
  made.sums = wf_reserve_per_thread(prepared, task_count(state),
                                    state->share_keys * made.stride * REAL_BYTES);
  return made;
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  backward *state = WF_ARENA_NEW(arena, backward, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  wf_attention *shared = &state->shared;
  wf_status status = wf_attention_prepare(step, arena, prepared, shared);
  if (status) return status;
  choose_tasks(state);
  state->keys = reserve_side(state, shared->keys.width, arena, prepared);
  state->values = reserve_side(state, shared->values.width, arena, prepared);
  state->lane_offsets = wf_multiples(arena, PANEL_WIDTH, 1);
  state->query_sums =
      wf_reserve_for_threads(prepared, state->keys.width * PANEL_WIDTH * REAL_BYTES);
  bool succeeded = state->keys.sum_rows && state->values.sum_rows && state->lane_offsets;
  return succeeded ? WF_OK : wf_cpu_out_of_memory();
}

static void run(const void *state, const wf_launch *launch) {
  wf_run_tasks(state, launch, task_count(state), run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_attention_grad) = {prepare, run, false};
