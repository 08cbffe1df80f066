// Softmax, cross-entropy and norms. Each row is worked on while it is in the cache, and the next
// is fetched meanwhile. Short rows are transposed to take a lane each.

// Interleaves the exponentials of several vectors, as in pipeline/float_ops.c.
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off", "no-math-errno")
#endif

#include "core/kernels/rowwise.h"

#include <float.h>

#include "backend/cpu/dense/real/exponential.h"
#include "backend/cpu/dense/real/pack.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/tasks.h"

enum {
  BLOCK_ELEMENTS = 2048,
  ELEMENT_COST = 8,
  LONGEST_TRANSPOSED = sizeof(real) == 4 ? 64 : 0,
  STRANDS = 4,  // vectors that are summed side by side, to hide the latency of an add
  STEP = STRANDS * REAL_LANES,
  LONGEST_PREFETCHED = 1 << 16  // the next row would push a longer one out of the cache
};

typedef struct rowwise {
  const wf_step *step;
  wf_rowwise_attributes how;
  int64_t rows, length;
  int64_t block_rows, task_rows;
  wf_scratch results, widened[2];  // the last for inputs of 16 bits
  const wf_epilogue *epilogue;
} rowwise;

// One row, or a row in each lane. A statistic is a vector either way, in the first case of copies.
typedef struct line {
  bool is_transposed;
  int64_t count;   // of elements in all
  int64_t length;  // of a row
  const real *x, *cotangent;
  real *y;  // may be x; it is written in whole vectors, and the next row overwrites the excess
  uintptr_t upcoming;  // as many elements that will be needed next
  bool centers;        // for a norm
} line;

#ifdef WF_REAL_IS_DOUBLE
#define REAL_MAX DBL_MAX
#define WEIGHT_UNIT 1.0
#define realv_sqrt f64v_sqrt
#define weight_of realv_exp
WF_INLINE realv realv_log(realv x) {
  for (int i = 0; i < REAL_LANES; i++) x[i] = log(x[i]);
  return x;
}
#else
#define REAL_MAX FLT_MAX
#define WEIGHT_UNIT 0x1p32F
#define realv_sqrt f32v_sqrt
#define realv_log f32v_log
// exp(x) for x <= 0, in a unit so large that no weight is subnormal.
WF_INLINE realv weight_of(realv x) {
  exp_parts parts = split_exp(x);
  f32v scale = power_of_two(parts.n + 32);
  return (f32v)((i32v)f32v_fma(parts.fraction, scale, scale) & ~(x < -104.0F));
}
#endif

// The last `left` elements, and `padding` in the other lanes.
WF_INLINE realv pad(realv values, int64_t left, real padding) {
  static const real lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  if (left >= REAL_LANES) return values;
  return realv_select(realv_load(lanes) < (real)left, values, realv_splat(padding));
}

WF_INLINE realv load(const real *elements, int64_t at, int64_t left) {
  return load_some_as_real(WF_REAL, elements, at, left);
}

WF_INLINE void prefetch_step(line current, int64_t at) {
  WF_UNROLL for (int64_t byte = 0; byte < STEP * REAL_BYTES; byte += 64) {
    __builtin_prefetch((const void *)(current.upcoming + (uintptr_t)(at * REAL_BYTES + byte)), 0,
                       2);
  }
}

// A norm's passes are all short, so each fetches its share. The sum of the elements is pass 0, if
// there is one, that of their squares pass 1, and the scaling pass 2.
WF_INLINE void prefetch_share(line current, int64_t at, int pass) {
  uintptr_t done = (uintptr_t)(((pass - !current.centers) * current.count + at) * REAL_BYTES);
  uintptr_t start = current.upcoming + (current.centers ? done / 3 : done / 2);
  WF_UNROLL for (int64_t byte = 0; 2 * byte < STEP * REAL_BYTES; byte += 64) {
    __builtin_prefetch((const void *)(start + (uintptr_t)byte), 0, 2);
  }
}

// The terms of each kind of sum.
typedef enum term {
  ELEMENTS,
  COTANGENTS,
  SQUARES,         // of x - shift
  PRODUCTS,        // of y and cotangent - shift
  WEIGHTS,         // exp(x - shift), in WEIGHT_UNIT
  KEPT_WEIGHTS,    // the same, left in y
  CLAMPED_WEIGHTS  // the same, for an x that may exceed the shift by being infinite
} term;

WF_INLINE realv term_at(line current, term kind, realv shift, int64_t at, int64_t left) {
  if (kind == COTANGENTS) return load(current.cotangent, at, left);
  if (kind == PRODUCTS)
    return load(current.y, at, left) * pad(load(current.cotangent, at, left) - shift, left, 0);
  if (kind == ELEMENTS) return load(current.x, at, left);
  realv shifted = load(current.x, at, left) - shift;
  if (kind == SQUARES) return pad(shifted * shifted, left, 0);
  if (kind == CLAMPED_WEIGHTS) shifted = -realv_larger((realv){0}, -shifted);
  return weight_of(pad(shifted, left, -INFINITY));
}

// A sum of weights is the longest pass over its row, and fetches all of the next.
WF_INLINE realv sum_of(line current, term kind, realv shift) {
  double total = 0;
  for (int64_t at = 0; at < current.count;) {
    int64_t end = wf_min64(at + (int64_t)STRANDS * SUM_BLOCK, current.count);
    realv sums[STRANDS] = {0};
    for (; at + STEP <= end; at += STEP) {
      if (kind >= WEIGHTS) prefetch_step(current, at);
      if (kind == ELEMENTS || kind == SQUARES) prefetch_share(current, at, kind == SQUARES);
      realv terms[STRANDS];
      WF_UNROLL for (int64_t i = 0; i < STRANDS; i++) {
        terms[i] = term_at(current, kind, shift, at + i * REAL_LANES, REAL_LANES);
      }
      WF_UNROLL for (int64_t i = 0; i < STRANDS; i++) {
        if (kind == KEPT_WEIGHTS) realv_store(current.y + at + i * REAL_LANES, terms[i]);
        sums[i] += terms[i];
      }
    }
    for (; at < end; at += REAL_LANES) {
      realv terms = term_at(current, kind, shift, at, end - at);
      if (kind == KEPT_WEIGHTS) realv_store(current.y + at, terms);
      sums[0] += terms;
    }
    realv sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (current.is_transposed) return sum;  // which is shorter than a block
    total += realv_sum(sum);
  }
  return realv_splat((real)total);
}

WF_INLINE realv mean_of(line current, term kind, realv shift) {
  return sum_of(current, kind, shift) / (real)current.length;
}

// The greatest element that is not NaN.
WF_INLINE realv peak_of(line current) {
  realv peaks[STRANDS];
  WF_UNROLL for (int i = 0; i < STRANDS; i++) peaks[i] = realv_splat(-INFINITY);
  int64_t at = 0;
  for (; at + STEP <= current.count; at += STEP) {
    WF_UNROLL for (int64_t i = 0; i < STRANDS; i++) {
      peaks[i] = realv_larger(realv_load(current.x + at + i * REAL_LANES), peaks[i]);
    }
  }
  for (; at < current.count; at += REAL_LANES) {
    peaks[0] = realv_larger(
        pad(load(current.x, at, current.count - at), current.count - at, -INFINITY), peaks[0]);
  }
  realv peak = realv_larger(realv_larger(peaks[0], peaks[1]), realv_larger(peaks[2], peaks[3]));
  if (current.is_transposed) return peak;
  real greatest = peak[0];
  WF_UNROLL for (int i = 1; i < REAL_LANES; i++) greatest = peak[i] > greatest ? peak[i] : greatest;
  return realv_splat(greatest);
}

// Sets y to `value`, an expression in which OF(array) is a vector of an array's elements.
#define OF(array) load(array, at, left)
#define SET_Y(l, value)                                                              \
  do {                                                                               \
    int64_t at = 0, left = REAL_LANES;                                               \
    _Pragma("GCC unroll 4") for (; at + REAL_LANES <= (l).count; at += REAL_LANES) { \
      realv_store((l).y + at, value);                                                \
    }                                                                                \
    left = (l).count - at;                                                           \
    if (left > 0) realv_store((l).y + at, value);                                    \
  } while (0)

WF_INLINE void standardize(line current, realv mean, realv scale) {
  int64_t at = 0;
  for (; at + STEP <= current.count; at += STEP) {
    prefetch_share(current, at, 2);
    WF_UNROLL for (int64_t i = 0; i < STEP; i += REAL_LANES) {
      realv_store(current.y + at + i, (realv_load(current.x + at + i) - mean) * scale);
    }
  }
  for (; at < current.count; at += REAL_LANES) {
    realv_store(current.y + at, (load(current.x, at, current.count - at) - mean) * scale);
  }
}

static void normalize(const wf_rowwise_attributes *how, line current) {
  realv zero = {0};
  current.centers = wf_rowwise_centers(how->op);
  realv mean = current.centers ? mean_of(current, ELEMENTS, zero) : zero;
  realv scale = 1 / realv_sqrt(mean_of(current, SQUARES, mean) + (real)how->eps);
  standardize(current, mean, scale);
  if (!wf_rowwise_takes_cotangent(how->op)) return;
  mean = current.centers ? mean_of(current, COTANGENTS, zero) : zero;
  realv along = mean_of(current, PRODUCTS, mean);
  SET_Y(current, (OF(current.cotangent) - mean - OF(current.y) * along) * scale);
}

// Returns the rows' values, for an op that has them. `places` are where the rows' labels point to
// in the line, or -1.
static realv exponentiate(wf_rowwise_op op, line current, const int64_t *places, int rows) {
  realv peak = peak_of(current), result = {0};
  if (op == WF_ROWWISE_SOFTMAX || op == WF_ROWWISE_CROSS_ENTROPY_SLOPE) {
    realv scale = 1 / sum_of(current, KEPT_WEIGHTS, peak);
    SET_Y(current, OF(current.y) * scale);
    for (int i = 0; i < rows; i++) {
      if (places[i] >= 0) current.y[places[i]] -= 1;
    }
    return result;
  }
  if (op == WF_ROWWISE_LOGSUMEXP) {
    realv finite =
        -realv_larger(-realv_larger(peak, realv_splat(-REAL_MAX)), realv_splat(-REAL_MAX));
    return realv_log(sum_of(current, CLAMPED_WEIGHTS, finite) / WEIGHT_UNIT) + peak;
  }
  realv log_total = realv_log(sum_of(current, WEIGHTS, peak) / WEIGHT_UNIT);
  if (op == WF_ROWWISE_LOG_SOFTMAX) SET_Y(current, (OF(current.x) - peak) - log_total);
  for (int i = 0; i < rows; i++) {
    if (places[i] >= 0) result[i] = log_total[i] - (current.x[places[i]] - peak[i]);
  }
  return result;
}

// Some rows that are worked on together. Those of each array lie end to end.
typedef struct block {
  const rowwise *state;
  const real *x, *cotangents;
  const int64_t *labels;
  real *results;  // rows, or one value for each
  int64_t count;
} block;

// Works on `rows` rows from the block's row `first`, which `current` holds.
static void compute(const block *work, line current, int64_t first, int rows) {
  const wf_rowwise_attributes *how = &work->state->how;
  if (wf_rowwise_is_norm(how->op)) {
    normalize(how, current);
    return;
  }
  int64_t places[REAL_LANES];
  for (int i = 0; i < rows; i++) {
    int64_t label = work->labels ? work->labels[first + i] : -1;
    places[i] = label < 0 || label >= current.length ? -1
                : current.is_transposed              ? label * REAL_LANES + i
                                                     : label;
  }
  realv values = exponentiate(how->op, current, places, rows);
  if (wf_rowwise_reduces(how->op)) realv_store(work->results + first, values);
}

static void compute_long_rows(const block *work) {
  int64_t length = work->state->length,
          ahead = length <= LONGEST_PREFETCHED ? length : BLOCK_ELEMENTS;
  for (int64_t row = 0; row < work->count; row++) {
    line current = {false, length, length, work->x + row * length, NULL, NULL, 0, false};
    if (work->cotangents) current.cotangent = work->cotangents + row * length;
    if (!wf_rowwise_reduces(work->state->how.op)) current.y = work->results + row * length;
    current.upcoming = (uintptr_t)current.x + (uintptr_t)ahead * sizeof(real);
    compute(work, current, row, 1);
  }
}

// Up to WF_LANES of `count` rows each get a lane, and any other lanes the first row again. Where
// more rows follow, vectors may run on into them.
static void spread_rows(u32v *columns, const real *rows, int64_t count, int64_t length) {
  bool has_margin = (count - WF_LANES) * length >= WF_LANES;
  for (int64_t at = 0; at < length; at += WF_LANES, columns += WF_LANES) {
    u32v square[WF_LANES];
    WF_UNROLL for (int row = 0; row < WF_LANES; row++) {
      square[row] = has_margin
                        ? u32v_load(rows + row * length + at)
                        : (u32v)load(rows, (row < count ? row : 0) * length + at, length - at);
    }
    u32v_transpose(square);
    WF_UNROLL for (int i = 0; i < WF_LANES; i++) columns[i] = square[i];
  }
}

// Writes WF_LANES rows in whole vectors, in an order in which each excess is overwritten later.
static void collect_rows(real *rows, const u32v *columns, int64_t length) {
  for (int64_t at = (length - 1) & -WF_LANES; at >= 0; at -= WF_LANES) {
    u32v square[WF_LANES];
    WF_UNROLL for (int i = 0; i < WF_LANES; i++) square[i] = columns[at + i];
    u32v_transpose(square);
    WF_UNROLL for (int row = 0; row < WF_LANES; row++) {
      u32v_store(rows + row * length + at, square[row]);
    }
  }
}

static void compute_short_rows(const block *work) {
  u32v x[LONGEST_TRANSPOSED + WF_LANES], cotangents[LONGEST_TRANSPOSED + WF_LANES];
  int64_t length = work->state->length;
  line current = {true, length * REAL_LANES, length, (real *)x, (real *)cotangents, (real *)x, 0,
                  false};
  for (int64_t row = 0; row < work->count; row += REAL_LANES) {
    int rows = (int)wf_min64(REAL_LANES, work->count - row);
    spread_rows(x, work->x + row * length, work->count - row, length);
    if (work->cotangents)
      spread_rows(cotangents, work->cotangents + row * length, work->count - row, length);
    current.upcoming = (uintptr_t)(work->x + row * length) + BLOCK_ELEMENTS * sizeof(real);
    compute(work, current, row, rows);
    if (!wf_rowwise_reduces(work->state->how.op))
      collect_rows(work->results + row * length, x, length);
  }
}

// Rows of an input, where they lie or else widened into the scratch.
static const real *rows_of(const rowwise *state, const wf_launch *launch, int input, int64_t first,
                           int64_t count, int thread) {
  const wf_operand *operand = &state->step->inputs[input];
  const void *start =
      element_at(operand->dtype, wf_address_of(launch, operand), first * state->length);
  if (operand->dtype == WF_REAL) return start;
  int64_t total = count * state->length;
  real *scratch = wf_scratch_at(launch, state->widened[input], thread);
  wf_pack(scratch, padded(total), &(wf_matrix){start, operand->dtype, 1, total, total, 1});
  return scratch;
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const rowwise *state = ((const wf_job *)context)->state;
  wf_rowwise_op op = state->how.op;
  block work = {state, .results = wf_scratch_at(launch, state->results, thread)};
  int64_t end = wf_min64((task + 1) * state->task_rows, state->rows);
  for (int64_t first = task * state->task_rows; first < end; first += state->block_rows) {
    work.count = wf_min64(state->block_rows, end - first);
    work.x = rows_of(state, launch, 0, first, work.count, thread);
    if (wf_rowwise_takes_cotangent(op))
      work.cotangents = rows_of(state, launch, 1, first, work.count, thread);
    if (wf_rowwise_takes_labels(op)) {
      work.labels = (const int64_t *)wf_address_of(launch, &state->step->inputs[1]) + first;
    }
    (state->length <= LONGEST_TRANSPOSED ? compute_short_rows : compute_long_rows)(&work);
    wf_block done = {work.results, state->length, first, 0, work.count, state->length};
    if (wf_rowwise_reduces(op))
      done = (wf_block){work.results, work.count, 0, first, 1, work.count};
    wf_epilogue_apply(state->epilogue, launch, &done);
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  rowwise *state = WF_ARENA_NEW(arena, rowwise, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  const wf_operand *x = &step->inputs[0];
  *state = (rowwise){step, *(const wf_rowwise_attributes *)step->attributes, .rows = 1};
  for (int axis = 0; axis < x->ndim - 1; axis++) state->rows *= x->shape[axis];
  int64_t length = state->length = x->shape[x->ndim - 1];
  int64_t together = length <= LONGEST_TRANSPOSED ? REAL_LANES : 1;
  state->task_rows = wf_round_up(wf_items_per_task(state->rows, ELEMENT_COST * length), together);
  state->block_rows = wf_round_up(wf_ceil_div(BLOCK_ELEMENTS, length), together);

  int64_t tasks = wf_ceil_div(state->rows, state->task_rows);
  int64_t bytes = state->block_rows * length * REAL_BYTES;
  bool reduces = wf_rowwise_reduces(state->how.op);
  state->results = wf_reserve_per_thread(prepared, tasks, reduces ? bytes / length : bytes);
  for (int i = 0; x->dtype != WF_REAL && i <= wf_rowwise_takes_cotangent(state->how.op); i++) {
    state->widened[i] = wf_reserve_per_thread(prepared, tasks, bytes);
  }
  return wf_epilogue_prepare(step, WF_REAL, reduces ? state->rows : length, arena,
                             &state->epilogue);
}

static void run(const void *opaque, const wf_launch *launch) {
  const rowwise *state = opaque;
  wf_run_tasks(state, launch, wf_ceil_div(state->rows, state->task_rows), run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_rowwise) = {prepare, run, true};
