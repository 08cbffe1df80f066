// The kernels of core/kernels/linalg.h, on LAPACK. They are the same for every instruction set.
//
// LAPACK prints, and may exit, when it is given an illegal argument, and some of its iterations do
// so or never end on NaN. So it sees no empty matrix, and those routines see only finite ones.
#include "core/kernels/linalg.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/kernel.h"
#include "backend/cpu/linalg/lapack.h"
#include "backend/cpu/tasks.h"

// Matrices up to this side are shared among Weft's threads; OpenBLAS threads a larger one itself.
// It has a fixed number of buffers for its callers, so not every thread of a large machine calls.
enum { LARGEST_SHARED_SIDE = 96, MOST_CALLERS = 32 };

// The parts of one caller's scratch.
enum { COPY, EXTRA, REALS, INTEGERS, WORK, PART_COUNT };

typedef struct problem problem;

// One matrix of a batch. With a `work_count` of -1 it is a query, for which a routine only writes
// the count that it wants to the start of WORK.
typedef struct item {
  const char *inputs[2];
  void *results[3];
  void *scratch[PART_COUNT];
  int work_count;
} item;

struct problem {
  const wf_step *step;
  const wf_lapack *lapack;
  bool (*compute)(const problem *self, const item *at);  // false for a numerical failure
  wf_dtype dtype;
  int m, n, k;
  int64_t count, callers;
  size_t element_bytes, matrix_bytes;
  bool has_vectors;
  int work_count, real_count, integer_count;
  size_t offsets[PART_COUNT + 1];
};

static double real_at(const problem *self, const void *reals, int64_t i) {
  return self->dtype == WF_FLOAT64 ? ((const double *)reals)[i] : ((const float *)reals)[i];
}

static bool is_finite(const problem *self, const void *matrix) {
  int64_t count = (int64_t)self->m * self->n * (self->dtype == WF_COMPLEX64 ? 2 : 1);
  bool finite = true;
  for (int64_t i = 0; i < count; i++) finite &= isfinite(real_at(self, matrix, i)) != 0;
  return finite;
}

// LAPACK overwrites its input.
static void *copy_input(const problem *self, const item *at, void *to) {
  return at->work_count < 0
             ? to
             : memcpy(to, at->inputs[self->step->input_count - 1], self->matrix_bytes);
}

// Row-major A X = B is column-major X^T A^T = B^T, with the other triangle.
static bool triangular_solve(const problem *self, const item *at) {
  static const float one[2] = {1, 0};
  static const double double_one = 1;
  const wf_triangular_attributes *how = self->step->attributes;
  for (int64_t i = 0; i < self->n && !how->unit_diagonal; i++) {
    const char *pivot = at->inputs[0] + (size_t)(i * self->n + i) * self->element_bytes;
    if (real_at(self, pivot, 0) == 0 && real_at(self, pivot, self->dtype == WF_COMPLEX64) == 0)
      return false;
  }
  self->lapack->trsm("R", how->upper ? "L" : "U", "N", how->unit_diagonal ? "U" : "N", &self->m,
                     &self->n, self->dtype == WF_FLOAT64 ? (const void *)&double_one : one,
                     at->inputs[0], &self->n, copy_input(self, at, at->results[0]), &self->m, 1, 1,
                     1, 1);
  return true;
}

static bool lu(const problem *self, const item *at) {
  int info, *pivots = at->results[1], *order = at->results[2];
  self->lapack->getrf(&self->m, &self->n, copy_input(self, at, at->results[0]), &self->m, pivots,
                      &info);
  for (int i = 0; i < self->m; i++) order[i] = i;
  for (int i = 0; i < self->k; i++) {
    // A search for the greatest of some NaNs may end anywhere.
    int other = pivots[i] > i && pivots[i] <= self->m ? pivots[i] - 1 : i, row = order[other];
    pivots[i] = other;
    order[other] = order[i];
    order[i] = row;
  }
  return true;
}

static bool qr(const problem *self, const item *at) {
  int info;
  void *q = at->results[0], *r = copy_input(self, at, at->results[1]), *work = at->scratch[WORK];
  self->lapack->geqrf(&self->m, &self->n, r, &self->m, at->scratch[EXTRA], work, &at->work_count,
                      &info);
  // The work that the first routine asks for is enough for the second.
  if (at->work_count < 0) return true;
  memcpy(q, r, (size_t)self->m * (size_t)self->k * self->element_bytes);
  self->lapack->orgqr(&self->m, &self->k, &self->k, q, &self->m, at->scratch[EXTRA], work,
                      &at->work_count, &info);
  return true;
}

static bool cholesky(const problem *self, const item *at) {
  int info;
  void *l = copy_input(self, at, at->results[0]);
  self->lapack->potrf("L", &self->n, l, &self->n, &info, 1);
  return info == 0;
}

static bool eigh(const problem *self, const item *at) {
  int info;
  const char *job = self->has_vectors ? "V" : "N";
  void *a = copy_input(self, at, self->has_vectors ? at->results[1] : at->scratch[COPY]);
  if (self->dtype == WF_COMPLEX64) {
    self->lapack->heevd(job, "L", &self->n, a, &self->n, at->results[0], at->scratch[WORK],
                        &at->work_count, at->scratch[REALS], &self->real_count,
                        at->scratch[INTEGERS], &self->integer_count, &info, 1, 1);
  } else {
    self->lapack->syevd(job, "L", &self->n, a, &self->n, at->results[0], at->scratch[WORK],
                        &at->work_count, at->scratch[INTEGERS], &self->integer_count, &info, 1, 1);
  }
  return info == 0;
}

// A real matrix's conjugate pair of vectors comes as two columns, the real and the imaginary part.
static void make_complex(const problem *self, const item *at) {
  float(*values)[2] = at->results[0], (*vectors)[2] = at->results[1];
  int64_t n = self->n;
  for (int64_t j = 0; j < n; j++) {
    double imaginary = real_at(self, at->scratch[REALS], n + j);
    values[j][0] = (float)real_at(self, at->scratch[REALS], j);
    values[j][1] = (float)imaginary;
    int64_t first = (j - (imaginary < 0)) * n;
    for (int64_t i = 0; self->has_vectors && i < n; i++) {
      float second = imaginary == 0 ? 0 : (float)real_at(self, at->scratch[EXTRA], first + n + i);
      vectors[j * n + i][0] = (float)real_at(self, at->scratch[EXTRA], first + i);
      vectors[j * n + i][1] = imaginary < 0 ? -second : second;
    }
  }
}

static bool eig(const problem *self, const item *at) {
  int info;
  const char *job = self->has_vectors ? "V" : "N";
  void *a = copy_input(self, at, at->scratch[COPY]), *unused = at->scratch[EXTRA];
  char *reals = at->scratch[REALS];
  if (self->dtype == WF_COMPLEX64) {
    self->lapack->complex_geev("N", job, &self->n, a, &self->n, at->results[0], unused, &self->n,
                               at->results[1], &self->n, at->scratch[WORK], &at->work_count, reals,
                               &info, 1, 1);
    return info == 0;
  }
  char *imaginary = at->work_count < 0 ? reals : reals + (size_t)self->n * self->element_bytes;
  self->lapack->geev("N", job, &self->n, a, &self->n, reals, imaginary, unused, &self->n,
                     at->scratch[EXTRA], &self->n, at->scratch[WORK], &at->work_count, &info, 1, 1);
  if (info == 0 && at->work_count >= 0) make_complex(self, at);
  return info == 0;
}

static bool svd(const problem *self, const item *at) {
  bool full = ((const wf_factor_attributes *)self->step->attributes)->full;
  const char *job = !self->has_vectors ? "N" : full ? "A" : "S";
  int info, vh_rows = full ? self->n : self->k;
  void *a = copy_input(self, at, at->scratch[COPY]);
  if (self->dtype == WF_COMPLEX64) {
    self->lapack->complex_gesdd(job, &self->m, &self->n, a, &self->m, at->results[0],
                                at->results[1], &self->m, at->results[2], &vh_rows,
                                at->scratch[WORK], &at->work_count, at->scratch[REALS],
                                at->scratch[INTEGERS], &info, 1);
  } else {
    self->lapack->gesdd(job, &self->m, &self->n, a, &self->m, at->results[0], at->results[1],
                        &self->m, at->results[2], &vh_rows, at->scratch[WORK], &at->work_count,
                        at->scratch[INTEGERS], &info, 1);
  }
  return info == 0;
}

// Preparing.

// Sets the counts of elements that LAPACK's manual gives for each part but WORK, and for that a
// bound on what it will ask, which it must be able to count in an int.
static void choose_routine(problem *self, double *counts) {
  double m = self->m, n = self->n, k = self->k, longest = fmax(m, n),
         squares = self->has_vectors ? k * k : 0;
  bool is_complex = self->dtype == WF_COMPLEX64;
  counts[WORK] = 128 * (m + n) + 4 * squares;
  switch (self->step->kernel) {
  case WF_KERNEL_TRIANGULAR_SOLVE: self->compute = triangular_solve, counts[WORK] = 0; break;
  case WF_KERNEL_LU: self->compute = lu, counts[WORK] = 0; break;
  case WF_KERNEL_CHOLESKY: self->compute = cholesky, counts[WORK] = 0; break;
  case WF_KERNEL_QR: self->compute = qr, counts[EXTRA] = k, counts[WORK] = 128 * n; break;
  case WF_KERNEL_EIGH:
    self->compute = eigh;
    counts[COPY] = self->has_vectors ? 0 : n * n;
    counts[REALS] = is_complex ? 1 + 5 * n + 2 * squares : 0;
    counts[INTEGERS] = 3 + 5 * n;
    break;
  case WF_KERNEL_EIG:
    self->compute = eig;
    counts[COPY] = n * n;
    counts[EXTRA] = is_complex ? 0 : squares;
    counts[REALS] = 2 * n;
    break;
  default:
    self->compute = svd;
    counts[COPY] = m * n;
    if (is_complex) counts[REALS] = 7 * k;
    if (is_complex && self->has_vectors) counts[REALS] += fmax(5 * squares, 2 * k * (longest + k));
    counts[INTEGERS] = 8 * k;
  }
}

static double query_work(const problem *self) {
  double answer[2] = {0}, unused[2];
  item query = {.results = {unused, unused, unused},
                .scratch = {unused, unused, unused, unused, answer},
                .work_count = -1};
  self->compute(self, &query);
  float single;
  memcpy(&single, answer, sizeof single);
  // A float may have rounded the count down.
  return self->dtype == WF_FLOAT64 ? answer[0] : ceil(single * (1.0 + FLT_EPSILON));
}

static wf_status lay_out_scratch(problem *self) {
  double counts[PART_COUNT] = {0};
  choose_routine(self, counts);
  if (counts[WORK] > INT32_MAX || counts[REALS] > INT32_MAX) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "[%s] a %d x %d matrix needs more scratch than LAPACK's integers can count",
                   self->step->name, self->m, self->n);
  }
  self->real_count = (int)counts[REALS];
  self->integer_count = (int)counts[INTEGERS];
  if (counts[WORK] > 0) counts[WORK] = fmin(query_work(self), INT32_MAX);
  self->work_count = (int)counts[WORK];
  for (int part = 0; part < PART_COUNT; part++) {
    bool is_word = part == INTEGERS || (part == REALS && self->dtype == WF_COMPLEX64);
    int64_t bytes = (int64_t)counts[part] * (is_word ? 4 : (int64_t)self->element_bytes);
    // OpenBLAS's vector loops may read a little past an array.
    self->offsets[part + 1] = self->offsets[part] + (size_t)wf_round_up(bytes ? bytes + 64 : 0, 64);
  }
  return WF_OK;
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  problem *self = WF_ARENA_NEW(arena, problem, 1);
  if (!self) return wf_cpu_out_of_memory();
  wf_matrices shape = wf_matrices_of(step);
  wf_dtype dtype = step->inputs[0].dtype;
  *self =
      (problem){.step = step,
                .dtype = dtype,
                .m = shape.rows,
                .n = shape.columns,
                .k = shape.least,
                .count = shape.count,
                .element_bytes = wf_dtype_size(dtype),
                .matrix_bytes = (size_t)shape.rows * (size_t)shape.columns * wf_dtype_size(dtype),
                .has_vectors = step->output_count > 1};
  prepared->state = self;
  if (self->count == 0) return WF_OK;
  if (wf_load_lapack(step->name, dtype, &self->lapack) || lay_out_scratch(self))
    return wf_last_status();
  self->callers = 1;
  if (wf_max64(self->m, self->n) <= LARGEST_SHARED_SIDE) {
    int64_t cost = 1000 + (int64_t)self->m * self->n * self->k;
    self->callers = wf_min64(wf_ceil_div(self->count, wf_items_per_task(self->count, cost)),
                             wf_min64(wf_thread_count(), MOST_CALLERS));
  }
  prepared->workspace_bytes = (size_t)self->callers * self->offsets[PART_COUNT];
  return WF_OK;
}

// Running.

// One operand's matrices in a run.
typedef struct series {
  char *first;
  size_t bytes;  // of each
} series;

typedef struct batch {
  const problem *problem;
  char *workspace;
  int result_count;
  series inputs[2], results[3];
  struct {
    int64_t index;  // of the caller's first failure, or -1
    wf_fault_kind kind;
  } failures[MOST_CALLERS];
} batch;

static series series_of(const problem *self, const wf_launch *launch, const wf_operand *operand) {
  size_t bytes = wf_dtype_size(operand->dtype);
  for (int axis = self->step->inputs[0].ndim - 2; axis < operand->ndim; axis++)
    bytes *= (size_t)operand->shape[axis];
  return (series){wf_address_of(launch, operand), bytes};
}

static wf_fault_kind usual_fault(wf_kernel_id kernel) {
  if (kernel == WF_KERNEL_TRIANGULAR_SOLVE) return WF_FAULT_SINGULAR;
  return kernel == WF_KERNEL_CHOLESKY ? WF_FAULT_NOT_POSITIVE_DEFINITE : WF_FAULT_NO_CONVERGENCE;
}

static void run_share(void *context, int64_t caller, int thread) {
  (void)thread;
  batch *all = context;
  const problem *self = all->problem;
  item at = {.work_count = self->work_count};
  for (int part = 0; part < PART_COUNT && self->offsets[PART_COUNT]; part++)
    at.scratch[part] =
        all->workspace + (size_t)caller * self->offsets[PART_COUNT] + self->offsets[part];
  all->failures[caller].index = -1;
  int64_t share = wf_ceil_div(self->count, self->callers);
  for (int64_t i = caller * share; i < wf_min64((caller + 1) * share, self->count); i++) {
    for (int j = 0; j < self->step->input_count; j++)
      at.inputs[j] = all->inputs[j].first + (size_t)i * all->inputs[j].bytes;
    for (int j = 0; j < all->result_count; j++)
      at.results[j] = all->results[j].first + (size_t)i * all->results[j].bytes;
    bool is_fit = !wf_needs_finite_input(self->step->kernel) || is_finite(self, at.inputs[0]);
    if (is_fit && self->compute(self, &at)) continue;
    for (int j = 0; j < all->result_count; j++) memset(at.results[j], 0, all->results[j].bytes);
    if (all->failures[caller].index >= 0) continue;
    all->failures[caller].index = i;
    all->failures[caller].kind = is_fit ? usual_fault(self->step->kernel) : WF_FAULT_NO_CONVERGENCE;
  }
}

static void run(const void *state, const wf_launch *launch) {
  const problem *self = state;
  const wf_step *step = self->step;
  if (self->count == 0) return;
  batch all = {.problem = self,
               .workspace = launch->run->workspace,
               .result_count = step->output_count ? step->output_count : 1};
  for (int i = 0; i < step->input_count; i++)
    all.inputs[i] = series_of(self, launch, &step->inputs[i]);
  for (int i = 0; i < all.result_count; i++)
    all.results[i] =
        series_of(self, launch, step->output_count ? &step->outputs[i] : &step->output);
  wf_parallel_for(self->callers, run_share, &all);
  for (int i = 0; i < self->callers; i++) {
    if (all.failures[i].index < 0) continue;
    if (!launch->fault->mask) {
      *launch->fault = (wf_fault){.kind = all.failures[i].kind, .index = all.failures[i].index};
    }
    launch->fault->mask |= step->fault_bit;
  }
}

const wf_cpu_kernel wf_linalg_kernel = {.prepare = prepare, .run = run};
