// Attention for a few rows, with keys in the lanes. Each stretch of a head's keys is a task, so
// that threads can outnumber key heads, and the stretches' softmaxes are merged at the end. The
// stretches depend on the shapes alone, so the bits do not depend on the number of threads.
#include "backend/cpu/dense/real/attention_decode.h"

#include "backend/cpu/dense/real/matvec.h"
#include "backend/cpu/prefetch.h"

enum {
  MOST_ROWS = 8,
  RUN_KEYS = 128,        // whose scores are held at once
  MOST_STRETCHES = 256,  // in all heads together, unless there are more heads than that
  KEY_WORK = 8           // of fetching one feature, beside its products
};

struct wf_decoding {
  const wf_attention *shared;
  int64_t stretch_keys;
  int64_t stride;  // of a row of sums
  wf_scratch shares, queries, scores, mixed, matvec;
};

// What one stretch gives for each row: its greatest score, the total of exp(score - that), and the
// values weighted likewise.
typedef struct share {
  real peaks[MOST_ROWS], totals[MOST_ROWS];
  real sums[];
} share;

// One run of the kernel. No row sees a key outside `count` stretches from `first`.
typedef struct pass {
  const wf_decoding *plan;
  const wf_launch *launch;
  int64_t first, count, tasks;
} pass;

static real decay(real exponent) { return realv_decay(realv_splat(exponent))[0]; }

// Turns a row's scores into weights, and returns how much the earlier ones shrink.
static real weigh_row(real *scores, int64_t count, real *peak, real *total) {
  fill_padding(scores, count, -INFINITY);
  real before = *peak;
  *peak = greatest_of(scores, count, before);
  real shift = *peak == -INFINITY ? 0 : *peak;
  realv sums = {0};
  for (int64_t j = 0; j < count; j += REAL_LANES) {
    realv weights = realv_decay(realv_load(scores + j) - shift);
    realv_store(scores + j, weights);
    sums += weights;
  }
  real shrink = decay(before - shift);
  *total = *total * shrink + realv_sum(sums);
  return shrink;
}

static void mask_row(const wf_head *head, int64_t row, int64_t first, int64_t count, real *scores) {
  real biases[RUN_KEYS];
  wf_attention_biases(head, row, first, count, biases);
  for (int64_t j = 0; j < count; j += REAL_LANES) {
    realv_store(scores + j, add_bias(realv_load(scores + j), realv_load(biases + j)));
  }
}

// A run is too short for the processor to learn to fetch ahead along it, so all of it is asked for.
static wf_matrix run_of(const wf_head *head, wf_attention_input input, int64_t first,
                        int64_t count) {
  wf_matrix all = wf_matrix_of(head->state->inputs[input]);
  all.elements = head->starts[input];
  wf_matrix run = wf_submatrix(all, first, 0, count, all.columns);
  int64_t size = (int64_t)wf_dtype_size(run.dtype);
  for (int64_t i = 0; i < run.rows; i++) {
    const char *row = (const char *)run.elements + i * run.row_stride * size;
    for (int64_t at = 0; at < run.columns * size; at += WF_CACHE_LINE) __builtin_prefetch(row + at);
  }
  return run;
}

// target = target * factor + source * weight
static void blend(real *target, real factor, const real *source, real weight, int64_t count) {
  for (int64_t j = 0; j < count; j += REAL_LANES) {
    realv_store(target + j, realv_load(target + j) * factor + realv_load(source + j) * weight);
  }
}

static void attend_run(const wf_decoding *plan, const wf_head *head, const wf_panel *panel,
                       int64_t first, int64_t count, share *so_far) {
  int64_t width = plan->shared->keys.width, stride = plan->stride, rows = panel->rows;
  real *scores = wf_head_scratch(head, plan->scores), *mixed = wf_head_scratch(head, plan->mixed);
  real *scratch = wf_head_scratch(head, plan->matvec), shrinks[MOST_ROWS];
  wf_matrix queries = {
      wf_head_scratch(head, plan->queries), WF_REAL, rows, width, padded(width), 1};
  wf_matrix keys = wf_transposed(run_of(head, WF_ATTENTION_KEYS, first, count));
  wf_matvec(scores, RUN_KEYS, &queries, &keys, scratch);
  wf_matrix values = run_of(head, WF_ATTENTION_VALUES, first, count);
  for (int64_t i = 0; i < rows; i++) {
    real *row = scores + i * RUN_KEYS;
    if (!wf_sees_all(head, panel, first, count)) mask_row(head, i, first, count, row);
    shrinks[i] = weigh_row(row, count, &so_far->peaks[i], &so_far->totals[i]);
  }
  wf_matvec(mixed, stride, &(wf_matrix){scores, WF_REAL, rows, count, RUN_KEYS, 1}, &values,
            scratch);
  for (int64_t i = 0; i < rows; i++) {
    blend(so_far->sums + i * stride, shrinks[i], mixed + i * stride, 1, stride);
  }
}

static void attend_stretch(const wf_decoding *plan, const wf_head *head, const wf_panel *panel,
                           int64_t stretch, share *result) {
  memset(result, 0, sizeof *result + (size_t)(panel->rows * plan->stride * REAL_BYTES));
  for (int64_t i = 0; i < panel->rows; i++) result->peaks[i] = -INFINITY;
  int64_t begin = wf_max64(stretch * plan->stretch_keys, panel->begin);
  int64_t end = wf_min64((stretch + 1) * plan->stretch_keys, panel->end);
  for (int64_t first = begin; first < end; first += RUN_KEYS) {
    attend_run(plan, head, panel, first, wf_min64(RUN_KEYS, end - first), result);
  }
}

// Merges a head's shares into its first, and stores its results.
static void conclude(const pass *run, const wf_head *head) {
  const wf_decoding *plan = run->plan;
  real *logs = wf_address_of(run->launch, &plan->shared->step->outputs[1]);
  share *all = wf_scratch_at(run->launch, plan->shares, head->index * run->count);
  for (int64_t i = 0; i < plan->shared->row_count; i++) {
    real *sums = all->sums + i * plan->stride, peak = all->peaks[i], total = all->totals[i];
    for (int64_t j = 1; j < run->count; j++) {
      const share *next = wf_scratch_at(run->launch, plan->shares, head->index * run->count + j);
      real higher = next->peaks[i] > peak ? next->peaks[i] : peak;
      real shift = higher == -INFINITY ? 0 : higher;
      real shrink = decay(peak - shift), weight = decay(next->peaks[i] - shift);
      blend(sums, shrink, next->sums + i * plan->stride, weight, plan->stride);
      total = total * shrink + next->totals[i] * weight;
      peak = higher;
    }
    logs[wf_result_row(head, i)] = peak + real_log(total);
    shift_and_scale(sums, plan->stride, 0, total == 0 ? 0 : 1 / total);
    wf_attention_store(head, 0, wf_result_row(head, i), sums);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const pass *run = context;
  const wf_decoding *plan = run->plan;
  const wf_attention *shared = plan->shared;
  int64_t items = shared->head_count * run->count, end = (task + 1) * items / run->tasks;
  for (int64_t item = task * items / run->tasks; item < end;) {
    wf_head head = wf_attention_head(shared, run->launch, item / run->count, thread);
    wf_panel panel = wf_attention_panel(&head, 0, MOST_ROWS);
    wf_attention_pack_rows(&head, &panel, WF_ATTENTION_QUERIES, (real)shared->how.scale,
                           wf_head_scratch(&head, plan->queries), NULL);
    for (int64_t start = head.index * run->count; item < wf_min64(start + run->count, end);
         item++) {
      attend_stretch(plan, &head, &panel, run->first + item - start,
                     wf_scratch_at(run->launch, plan->shares, item));
    }
    if (run->count == 1) conclude(run, &head);
  }
}

// Only the filled part of a cache is dealt out to threads.
void wf_decoding_run(const wf_decoding *plan, const wf_launch *launch) {
  const wf_attention *shared = plan->shared;
  int64_t begin = shared->key_count - 1, end = 1;
  for (int64_t index = 0; index < shared->head_count; index += shared->key_heads) {
    wf_head head = wf_attention_head(shared, launch, index, 0);
    wf_panel panel = wf_attention_panel(&head, 0, MOST_ROWS);
    begin = wf_min64(begin, panel.begin);
    end = wf_max64(end, panel.end);
  }
  pass run = {plan, launch, .first = begin / plan->stretch_keys};
  run.count = wf_max64(wf_ceil_div(end, plan->stretch_keys) - run.first, 1);
  double work = (double)shared->head_count * (double)(end - begin) *
                (double)((shared->row_count + KEY_WORK) * (shared->keys.width + plan->stride));
  run.tasks = wf_min64(wf_tasks_for(work), shared->head_count * run.count);
  wf_parallel_for(run.tasks, run_task, &run);
  for (int64_t index = 0; run.count > 1 && index < shared->head_count; index++) {
    wf_head head = wf_attention_head(shared, launch, index, 0);
    conclude(&run, &head);
  }
}

static bool has_adjacent_features(const wf_operand *operand) {
  return operand->strides[operand->ndim - 1] == 1;
}

wf_status wf_decoding_prepare(const wf_attention *shared, wf_arena *arena, wf_prepared *prepared,
                              const wf_decoding **decoding) {
  *decoding = NULL;
  int64_t rows = shared->row_count;
  if (rows > MOST_ROWS || !has_adjacent_features(shared->inputs[WF_ATTENTION_KEYS]) ||
      !has_adjacent_features(shared->inputs[WF_ATTENTION_VALUES])) {
    return WF_OK;
  }
  wf_decoding *plan = WF_ARENA_NEW(arena, wf_decoding, 1);
  if (!plan) return wf_cpu_out_of_memory();
  plan->shared = shared;
  int64_t most = wf_ceil_div(MOST_STRETCHES, shared->head_count);
  plan->stretch_keys = wf_round_up(wf_ceil_div(shared->key_count, most), RUN_KEYS);
  plan->stride = padded(shared->values.width);
  int64_t shares = shared->head_count * wf_ceil_div(shared->key_count, plan->stretch_keys);
  int64_t sum_bytes = rows * plan->stride * REAL_BYTES;
  plan->shares = wf_reserve(prepared, shares, (int64_t)sizeof(share) + sum_bytes);
  plan->queries = wf_reserve_for_threads(prepared, rows * padded(shared->keys.width) * REAL_BYTES);
  plan->scores = wf_reserve_for_threads(prepared, rows * RUN_KEYS * REAL_BYTES);
  plan->mixed = wf_reserve_for_threads(prepared, sum_bytes);
  plan->matvec = wf_reserve_for_threads(
      prepared, wf_matvec_scratch_bytes(rows, wf_max64(RUN_KEYS, plan->stride)));
  *decoding = plan;
  return WF_OK;
}
