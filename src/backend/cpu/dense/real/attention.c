// Attention, by a softmax that is brought up to date with each tile of keys.
#include "backend/cpu/dense/real/attention.h"

#include "backend/cpu/dense/real/matvec.h"

// Rows that would leave most lanes empty, as in decoding, put the keys in the lanes instead.
enum { FEW_ROWS = REAL_LANES / 2, RUN_KEYS = 256 };

typedef struct forward {
  wf_attention shared;
  bool has_few_rows;
  int64_t panel_count, task_count;  // for each head, and in all
  wf_scratch queries, scores, sums, matvec;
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

// As weigh_lanes, for one row whose scores lie side by side.
static real weigh_row(real *scores, int64_t count, real *peak, real *total) {
  fill_padding(scores, count, -INFINITY);
  real before = *peak;
  *peak = greatest_of(scores, count, before);
  real shift = *peak == -INFINITY ? 0 : *peak;
  real shrink = realv_decay(realv_splat(before - shift))[0];
  *total = *total * shrink + sum_exponentials(scores, count, shift, true);
  return shrink;
}

static void mask_row(const wf_head *head, int64_t row, int64_t first, int64_t count, real *scores) {
  real biases[RUN_KEYS];
  wf_attention_biases(head, row, first, count, biases);
  for (int64_t j = 0; j < count; j += REAL_LANES) {
    realv_store(scores + j, add_bias(realv_load(scores + j), realv_load(biases + j)));
  }
}

static wf_matrix run_of(const wf_head *head, wf_attention_input input, int64_t first,
                        int64_t count) {
  const wf_operand *operand = head->state->inputs[input];
  int last = operand->ndim - 1;
  const void *start =
      element_at(operand->dtype, head->starts[input], first * operand->strides[last - 1]);
  return (wf_matrix){start, operand->dtype, count, operand->shape[last], operand->strides[last - 1],
                     1};
}

static void attend_few_rows(const forward *state, const wf_head *head, const wf_panel *panel) {
  int64_t width = state->shared.keys.width, stride = padded(state->shared.values.width);
  real *queries = wf_head_scratch(head, state->queries), *sums = wf_head_scratch(head, state->sums);
  real *scores = wf_head_scratch(head, state->scores), *mixed = sums + FEW_ROWS * stride;
  void *scratch = wf_head_scratch(head, state->matvec);
  wf_attention_pack_rows(head, panel, WF_ATTENTION_QUERIES, (real)state->shared.how.scale, queries,
                         NULL);
  memset(sums, 0, (size_t)(panel->rows * stride * REAL_BYTES));
  statistics so_far = no_scores();
  for (int64_t first = panel->begin; first < panel->end; first += RUN_KEYS) {
    int64_t count = wf_min64(RUN_KEYS, panel->end - first);
    wf_matrix keys = wf_transposed(run_of(head, WF_ATTENTION_KEYS, first, count));
    wf_matvec(scores, RUN_KEYS,
              &(wf_matrix){queries, WF_REAL, panel->rows, width, padded(width), 1}, &keys, scratch);
    for (int64_t i = 0; i < panel->rows; i++) {
      real *row = scores + i * RUN_KEYS;
      if (!wf_sees_all(head, panel, first, count)) mask_row(head, i, first, count, row);
      real shrink = weigh_row(row, count, &so_far.peaks[i], &so_far.totals[i]);
      shift_and_scale(sums + i * stride, stride, 0, shrink);
    }
    wf_matrix values = run_of(head, WF_ATTENTION_VALUES, first, count);
    wf_matvec(mixed, stride, &(wf_matrix){scores, WF_REAL, panel->rows, count, RUN_KEYS, 1},
              &values, scratch);
    for (int64_t j = 0; j < panel->rows * stride; j += REAL_LANES) {
      realv_store(sums + j, realv_load(sums + j) + realv_load(mixed + j));
    }
  }
  conclude(head, panel, &so_far);
  for (int64_t i = 0; i < panel->rows; i++) {
    shift_and_scale(sums + i * stride, stride, 0, so_far.totals[i]);
    wf_attention_store(head, 0, wf_result_row(head, i), sums + i * stride);
  }
}

// Under a causal mask the last panels see the most keys, so each head starts with those.
static void attend(const forward *state, const wf_launch *launch, int64_t item, int thread) {
  wf_head head = wf_attention_head(&state->shared, launch, item / state->panel_count, thread);
  int64_t first = (state->panel_count - 1 - item % state->panel_count) * PANEL_WIDTH;
  wf_panel panel = wf_attention_panel(&head, first, PANEL_WIDTH);
  (state->has_few_rows ? attend_few_rows : attend_panel)(state, &head, &panel);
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

static bool has_adjacent_features(const wf_operand *operand) {
  return operand->strides[operand->ndim - 1] == 1;
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  forward *state = WF_ARENA_NEW(arena, forward, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  wf_attention *shared = &state->shared;
  wf_status status = wf_attention_prepare(step, arena, prepared, shared);
  if (status) return status;
  state->has_few_rows = shared->row_count <= FEW_ROWS && has_adjacent_features(&step->inputs[1]) &&
                        has_adjacent_features(&step->inputs[2]);
  state->panel_count = wf_ceil_div(shared->row_count, PANEL_WIDTH);
  int64_t width = padded(shared->keys.width), value_width = padded(shared->values.width);
  double work = (double)shared->head_count * (double)padded(shared->row_count) *
                (double)shared->key_count * (double)(width + value_width);
  double items = (double)(shared->head_count * state->panel_count);
  state->task_count = (int64_t)fmax(fmin(work / WF_TASK_WORK, items), 1);

  int64_t threads = wf_thread_count(), row_bytes = PANEL_WIDTH * REAL_BYTES;
  int64_t scores = wf_max64(TILE_KEYS * PANEL_WIDTH, FEW_ROWS * RUN_KEYS);
  state->queries = wf_reserve(prepared, threads, width * row_bytes);
  state->scores = wf_reserve(prepared, threads, scores * REAL_BYTES);
  state->sums = wf_reserve(prepared, threads, value_width * row_bytes);
  if (state->has_few_rows) {
    int64_t bytes = wf_matvec_scratch_bytes(shared->row_count, wf_max64(RUN_KEYS, value_width));
    state->matvec = wf_reserve(prepared, threads, bytes);
  }
  return WF_OK;
}

static void run(const void *state, const wf_launch *launch) {
  wf_run_tasks(state, launch, ((const forward *)state)->task_count, run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_attention) = {prepare, run, false};
