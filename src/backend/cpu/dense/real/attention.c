// Attention, by a softmax that is brought up to date with each tile of keys.
#include "backend/cpu/dense/real/attention_decode.h"

typedef struct forward {
  wf_attention shared;
  const wf_decoding *decoding;      // if not NULL, it does the work
  int64_t panel_count, task_count;  // for each head, and in all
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

static void attend_panel(const forward *state, const wf_head *head, const wf_panel *panel) {
  int64_t width = state->shared.values.width;
  real *queries = wf_head_scratch(head, state->queries), *sums = wf_head_scratch(head, state->sums);
  real *scores = wf_head_scratch(head, state->scores);
  wf_attention_pack_rows(head, panel, WF_ATTENTION_QUERIES, (real)state->shared.how.scale,
                         wf_head_scratch(head, state->shared.staging), queries);
  memset(sums, 0, (size_t)(width * PANEL_WIDTH * REAL_BYTES));
  statistics so_far = no_scores();
  for (int64_t first = panel->begin; first < panel->end; first += TILE_KEYS) {
    int64_t count = wf_min64(TILE_KEYS, panel->end - first);
    wf_key_tile keys = wf_attention_tile(head, WF_ATTENTION_KEYS, first, count);
    wf_attention_dots(head, panel, keys, queries, scores);
    wf_attention_mask(head, panel, first, count, scores);
    for (int64_t i = 0; i < panel->rows; i += REAL_LANES) {
      realv shrink = weigh_lanes(scores + i, count, so_far.peaks + i, so_far.totals + i);
      scale_lanes(sums + i, width, shrink);
    }
    wf_key_tile values = wf_attention_tile(head, WF_ATTENTION_VALUES, first, count);
    wf_attention_mix(head, panel, values, scores, sums);
  }
  conclude(head, panel, &so_far);
  for (int64_t i = 0; i < panel->rows; i += REAL_LANES) {
    scale_lanes(sums + i, width, realv_load(so_far.totals + i));
  }
  wf_attention_store_panel(head, panel, 0, sums);
}

// Under a causal mask the last panels see the most keys, so each head starts with those.
static void attend(const forward *state, const wf_launch *launch, int64_t item, int thread) {
  wf_head head = wf_attention_head(&state->shared, launch, item / state->panel_count, thread);
  int64_t first = (state->panel_count - 1 - item % state->panel_count) * PANEL_WIDTH;
  wf_panel panel = wf_attention_panel(&head, first, PANEL_WIDTH);
  attend_panel(state, &head, &panel);
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_job *job = context;
  const forward *state = job->state;
  int64_t items = state->shared.head_count * state->panel_count;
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
  state->panel_count = wf_ceil_div(shared->row_count, PANEL_WIDTH);
  int64_t width = padded(shared->keys.width), value_width = padded(shared->values.width);
  double work = (double)shared->head_count * (double)padded(shared->row_count) *
                (double)shared->key_count * (double)(width + value_width);
  double items = (double)(shared->head_count * state->panel_count);
  state->task_count = (int64_t)fmax(fmin(work / WF_TASK_WORK, items), 1);

  int64_t threads = wf_thread_count(), row_bytes = PANEL_WIDTH * REAL_BYTES;
  state->queries = wf_reserve(prepared, threads, width * row_bytes);
  state->scores = wf_reserve(prepared, threads, TILE_KEYS * row_bytes);
  state->sums = wf_reserve(prepared, threads, value_width * row_bytes);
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
