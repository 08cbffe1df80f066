// Attention, by a softmax that is brought up to date with each tile of keys.
#include "backend/cpu/dense/real/attention_decode.h"

// The panels of a block share each tile of keys and values, which is then fetched and widened once.
enum { BLOCK_ROWS = 64, BLOCK_PANELS = BLOCK_ROWS / PANEL_WIDTH, AMPLE_BLOCKS = 48 };

typedef struct forward {
  wf_attention shared;
  const wf_decoding *decoding;  // if not NULL, it does the work
  int64_t block_rows;
  int64_t block_count, task_count;  // for each head, and in all
  wf_scratch queries, scores, sums;
} forward;

// Each row's greatest score so far, and its total of exp(score - that).
typedef struct statistics {
  real peaks[PANEL_WIDTH], totals[PANEL_WIDTH];
} statistics;

static statistics no_scores(void) {
  statistics none = {0};
  for (int i = 0; i < PANEL_WIDTH; i++) none.peaks[i] = -INFINITY;
  return none;
}

// Stores the rows' log-sum-exp, and leaves in place of their totals what normalises them.
static void conclude(const wf_head *head, const wf_panel *panel, statistics *so_far) {
  real *logs = wf_address_of(head->launch, &head->state->step->outputs[1]);
  for (int64_t i = 0; i < panel->rows; i++) {
    real total = so_far->totals[i];
    logs[wf_result_row(head, panel->first + i)] = so_far->peaks[i] + real_log(total);
    so_far->totals[i] = total == 0 ? 0 : 1 / total;
  }
}

WF_INLINE void scale_lanes(real *sums, int64_t width, realv scale) {
  for (real *at = sums; at < sums + width * PANEL_WIDTH; at += PANEL_WIDTH) {
    realv_store(at, realv_load(at) * scale);
  }
}

// Turns one vector of rows' scores into weights, and returns how much the earlier ones shrink.
static realv weigh_lanes(real *scores, int64_t count, real *peaks, real *totals) {
  realv before = realv_load(peaks), peak = before, other = before, total = {0};
  for (int64_t key = 0; key < count; key += 2) {
    peak = realv_larger(realv_load(scores + key * PANEL_WIDTH), peak);
    other = realv_larger(realv_load(scores + wf_min64(key + 1, count - 1) * PANEL_WIDTH), other);
  }
  peak = realv_larger(peak, other);
  realv shift = realv_select(peak == -INFINITY, (realv){0}, peak);
  for (real *at = scores; at < scores + count * PANEL_WIDTH; at += PANEL_WIDTH) {
    realv weight = realv_decay(realv_load(at) - shift);
    realv_store(at, weight);
    total += weight;
  }
  realv shrink = realv_decay(before - shift);
  realv_store(peaks, peak);
  realv_store(totals, realv_load(totals) * shrink + total);
  return shrink;
}

// A panel while it goes through the keys.
typedef struct progress {
  wf_panel panel;
  statistics so_far;
  real *queries, *sums;
} progress;

static void start_panel(const forward *state, const wf_head *head, int64_t first, int64_t place,
                        progress *own) {
  const wf_attention *shared = &state->shared;
  int64_t width = shared->values.width;
  *own = (progress){wf_attention_panel(head, first + place, PANEL_WIDTH), no_scores(),
                    wf_head_scratch(head, state->queries) + place * padded(shared->keys.width),
                    wf_head_scratch(head, state->sums) + place * padded(width)};
  wf_attention_pack_rows(head, &own->panel, WF_ATTENTION_QUERIES, (real)shared->how.scale,
                         wf_head_scratch(head, shared->staging), own->queries);
  memset(own->sums, 0, (size_t)(width * PANEL_WIDTH * REAL_BYTES));
}

static wf_key_tile part_of_tile(wf_key_tile tile, int64_t first, int64_t count) {
  return (wf_key_tile){tile.layout, tile.elements + tile.layout->key_offsets[first], count};
}

// Takes in what the panel may see of the tiles that start at key `start`.
static void meet_tiles(const forward *state, const wf_head *head, int64_t start, wf_key_tile keys,
                       wf_key_tile values, progress *own) {
  const wf_panel *panel = &own->panel;
  int64_t first = wf_max64(start, panel->begin);
  int64_t count = wf_min64(start + keys.count, panel->end) - first;
  if (count <= 0) return;
  real *scores = wf_head_scratch(head, state->scores);
  wf_attention_dots(head, panel, part_of_tile(keys, first - start, count), own->queries, scores);
  wf_attention_mask(head, panel, first, count, scores);
  for (int64_t i = 0; i < panel->rows; i += REAL_LANES) {
    realv shrink = weigh_lanes(scores + i, count, own->so_far.peaks + i, own->so_far.totals + i);
    scale_lanes(own->sums + i, state->shared.values.width, shrink);
  }
  wf_attention_mix(head, panel, part_of_tile(values, first - start, count), scores, own->sums);
}

static void finish_panel(const wf_head *head, progress *own) {
  conclude(head, &own->panel, &own->so_far);
  for (int64_t i = 0; i < own->panel.rows; i += REAL_LANES) {
    scale_lanes(own->sums + i, head->state->values.width, realv_load(own->so_far.totals + i));
  }
  wf_attention_store_panel(head, &own->panel, 0, own->sums);
}

// Under a causal mask the last blocks see the most keys, so each head starts with those.
static void attend(const forward *state, const wf_launch *launch, int64_t item, int thread) {
  wf_head head = wf_attention_head(&state->shared, launch, item / state->block_count, thread);
  int64_t row = (state->block_count - 1 - item % state->block_count) * state->block_rows;
  wf_panel block = wf_attention_panel(&head, row, state->block_rows);
  progress panels[BLOCK_PANELS];
  int64_t count = wf_ceil_div(block.rows, PANEL_WIDTH);
  for (int64_t i = 0; i < count; i++) start_panel(state, &head, row, i * PANEL_WIDTH, &panels[i]);
  for (int64_t first = block.begin; first < block.end; first += TILE_KEYS) {
    int64_t length = wf_min64(TILE_KEYS, block.end - first);
    wf_key_tile keys = wf_attention_tile(&head, WF_ATTENTION_KEYS, first, length);
    wf_key_tile values = wf_attention_tile(&head, WF_ATTENTION_VALUES, first, length);
    for (int64_t i = 0; i < count; i++) meet_tiles(state, &head, first, keys, values, &panels[i]);
  }
  for (int64_t i = 0; i < count; i++) finish_panel(&head, &panels[i]);
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_job *job = context;
  const forward *state = job->state;
  int64_t items = state->shared.head_count * state->block_count;
  int64_t each = wf_ceil_div(items, state->task_count);
  for (int64_t item = task * each; item < wf_min64((task + 1) * each, items); item++) {
    attend(state, job->launch, item, thread);
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  forward *state = WF_ARENA_NEW(arena, forward, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  wf_attention *shared = &state->shared;
  wf_status status = wf_attention_prepare(step, arena, prepared, shared);
  if (!status) status = wf_decoding_prepare(shared, arena, prepared, &state->decoding);
  if (status || state->decoding) return status;
  bool has_many_rows = shared->head_count * shared->row_count / BLOCK_ROWS >= AMPLE_BLOCKS;
  state->block_rows = has_many_rows ? BLOCK_ROWS : PANEL_WIDTH;
  state->block_count = wf_ceil_div(shared->row_count, state->block_rows);
  int64_t width = padded(shared->keys.width), value_width = padded(shared->values.width);
  double work = (double)shared->head_count * (double)padded(shared->row_count) *
                (double)shared->key_count * (double)(width + value_width);
  double items = (double)(shared->head_count * state->block_count);
  state->task_count = (int64_t)fmax(fmin(work / WF_TASK_WORK, items), 1);

  int64_t row_bytes = state->block_rows * REAL_BYTES;
  state->queries = wf_reserve_for_threads(prepared, width * row_bytes);
  state->scores = wf_reserve_for_threads(prepared, PANEL_WIDTH * REAL_BYTES * TILE_KEYS);
  state->sums = wf_reserve_for_threads(prepared, value_width * row_bytes);
  return WF_OK;
}

static void run(const void *opaque, const wf_launch *launch) {
  const forward *state = opaque;
  if (state->decoding) {
    wf_decoding_run(state->decoding, launch);
  } else {
    wf_run_tasks(state, launch, state->task_count, run_task);
  }
}

const wf_cpu_kernel WF_REAL_NAME(wf_attention) = {prepare, run, false};
