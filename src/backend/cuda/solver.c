// Lays out the workspace of a factorisation or a triangular solve, and makes the libraries' calls.
#include "backend/cuda/solver.h"

#include <string.h>

#include "base/util.h"
#include "core/error.h"
#include "core/node.h"
#include "core/once.h"

typedef struct routines {
  WF_SOLVER_ROUTINES(WF_FUNCTION_MEMBER, S, void, void, or, sy)
} routines;

typedef struct solver_functions {
  WF_SOLVER_FUNCTIONS(WF_FUNCTION_MEMBER)
  routines float32, float64, complex64;
} solver_functions;

static solver_functions api;
static wf_once loading = WF_ONCE_INIT;

// The batched routines are the faster up to about this side. A longer batch goes in pieces, which
// keeps their grids within bounds.
enum { LARGEST_BATCHED_SIDE = 256, LONGEST_BATCH = 32768 };

// QR, eigh and SVD take a call for each matrix. For many small ones, the CPU is done sooner.
enum { MOST_SMALL_MATRICES = 16, SMALL_ELEMENTS = 64 * 64 };

// The parts of the workspace.
enum { STATUSES, ADDRESSES, EXCHANGES, SCALARS, COPY, WORK, PART_COUNT };

struct wf_solver_call {
  const wf_step *step;
  const wf_cuda_device *device;
  const routines *routines;
  int m, n, k;
  int64_t count;
  bool is_batched, has_vectors;
  int overwritten;  // the result in which the call finds its input, or -1 for COPY
  int work_count;
  size_t offsets[PART_COUNT + 1];
};

const char wf_solver_begin_source[] = {
#include "fault.inc"
#include "solver_begin.inc"
    0};

const char wf_solver_end_source[] = {
#include "fault.inc"  // NOLINT(readability-duplicate-include)
#include "solver_end.inc"
    0};

// cuBLAS is found through cuSOLVER, which is linked to it.
static wf_status load(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(solver_functions, member)},
#define FLOAT32(member, symbol, parameters) SYMBOL(float32.member, symbol, )
#define FLOAT64(member, symbol, parameters) SYMBOL(float64.member, symbol, )
#define COMPLEX64(member, symbol, parameters) SYMBOL(complex64.member, symbol, )
  // clang-format off
  static const wf_symbol symbols[] = {
      WF_SOLVER_FUNCTIONS(SYMBOL)
      WF_SOLVER_ROUTINES(FLOAT32, S, void, void, or, sy)
      WF_SOLVER_ROUTINES(FLOAT64, D, void, void, or, sy)
      WF_SOLVER_ROUTINES(COMPLEX64, C, void, void, un, he)};
  // clang-format on
  const wf_library library = {.title = "cuSOLVER",
                              .remedy = "install the CUDA toolkit or its libcusolver package",
                              .symbols = symbols,
                              .symbol_count = WF_COUNT_OF(symbols)};
  return wf_cuda_load_lagging(library, "cusolver", &api);
}

wf_status wf_solver_find_library(void) { return wf_run_once(&loading, load); }

bool wf_solver_has_kernel(const wf_request *request) {
  wf_kernel_id kernel = request->kernel;
  wf_array a = request->inputs[request->input_count - 1];
  int64_t rows = wf_dim(a, -1), columns = wf_dim(a, -2), elements = rows * columns;
  if (kernel == WF_KERNEL_EIG || (kernel == WF_KERNEL_SVD && rows < columns)) return false;
  bool iterates = kernel == WF_KERNEL_EIGH || kernel == WF_KERNEL_SVD;
  if ((iterates || kernel == WF_KERNEL_QR) && elements <= SMALL_ELEMENTS &&
      a->size > MOST_SMALL_MATRICES * elements) {
    return false;
  }
  // The routines count a matrix's elements, and their scratch, in an int.
  int64_t widest =
      kernel == WF_KERNEL_TRIANGULAR_SOLVE ? wf_max64(rows, columns) * columns
      : kernel == WF_KERNEL_SVD && ((const wf_factor_attributes *)request->attributes)->full
          ? rows * rows
          : elements;
  if (widest > INT32_MAX / (iterates ? 8 : 1)) return false;
  // gesvd sizes its scratch for the whole of U, even if less is asked for.
  if (kernel == WF_KERNEL_SVD && rows * rows > INT32_MAX) return false;
  return wf_try_once(&loading, load);
}

// A code from cuSOLVER, or with this bit from cuBLAS.
enum { FROM_CUBLAS = 1 << 16 };

static unsigned blas(unsigned code) { return code ? code | FROM_CUBLAS : 0; }

static wf_status check(const wf_step *step, unsigned code) {
  if (!code) return WF_OK;
  bool lacks_memory =
      code == WF_CUSOLVER_STATUS_ALLOC_FAILED || code == blas(WF_CUBLAS_STATUS_ALLOC_FAILED);
  return wf_fail(lacks_memory ? WF_MEMORY_ERROR : WF_DEVICE_ERROR, "[%s] %s failed with status %u",
                 step->name, code & FROM_CUBLAS ? "cuBLAS" : "cuSOLVER", code % FROM_CUBLAS);
}

static unsigned open_handles(wf_cuda_device *device) {
  if (device->solver) return 0;
  wf_dn_handle solver = NULL;
  wf_cublas_handle cublas = NULL;
  unsigned code = api.create(&solver);
  if (!code) code = api.set_stream(solver, device->queue);
  if (!code) code = blas(api.blas_create(&cublas));
  if (!code) code = blas(api.blas_set_stream(cublas, device->queue));
  if (code && cublas) api.blas_destroy(cublas);
  if (code && solver) api.destroy(solver);
  if (!code) device->solver = solver, device->cublas = cublas;
  return code;
}

static unsigned eigh_job(const wf_solver_call *c) {
  return c->has_vectors ? WF_CUSOLVER_EIG_MODE_VECTOR : WF_CUSOLVER_EIG_MODE_NOVECTOR;
}

static unsigned query_work(wf_solver_call *c) {
  const routines *f = c->routines;
  wf_dn_handle solver = c->device->solver;
  int m = c->m, n = c->n, *count = &c->work_count, second = 0;
  if (c->is_batched) return 0;
  switch (c->step->kernel) {
  case WF_KERNEL_LU: return f->getrf_work(solver, m, n, NULL, m, count);
  case WF_KERNEL_CHOLESKY:
    return f->potrf_work(solver, WF_CUBLAS_FILL_MODE_LOWER, n, NULL, n, count);
  case WF_KERNEL_EIGH:
    return f->syevd_work(solver, eigh_job(c), WF_CUBLAS_FILL_MODE_LOWER, n, NULL, n, NULL, count);
  case WF_KERNEL_SVD: return f->gesvd_work(solver, m, n, count);
  case WF_KERNEL_QR: {
    unsigned code = f->geqrf_work(solver, m, n, NULL, m, count);
    if (!code) code = f->orgqr_work(solver, m, c->k, c->k, NULL, m, NULL, &second);
    if (second > *count) *count = second;
    return code;
  }
  default: return 0;
  }
}

static void choose_routine(wf_solver_call *c) {
  wf_kernel_id kernel = c->step->kernel;
  wf_dtype dtype = c->step->inputs[0].dtype;
  c->routines = dtype == WF_FLOAT32   ? &api.float32
                : dtype == WF_FLOAT64 ? &api.float64
                                      : &api.complex64;
  c->has_vectors = c->step->output_count > 1;
  bool can_batch = kernel == WF_KERNEL_TRIANGULAR_SOLVE || kernel == WF_KERNEL_CHOLESKY ||
                   (kernel == WF_KERNEL_LU && c->m == c->n);
  c->is_batched = can_batch && c->count > 1 && wf_max64(c->m, c->n) <= LARGEST_BATCHED_SIDE;
  if (kernel == WF_KERNEL_QR || kernel == WF_KERNEL_EIGH) c->overwritten = c->has_vectors ? 1 : -1;
  if (kernel == WF_KERNEL_SVD) c->overwritten = -1;
}

static void lay_out(wf_solver_call *c) {
  int64_t element = (int64_t)wf_dtype_size(c->step->inputs[0].dtype);
  const int64_t bytes[PART_COUNT] = {
      [STATUSES] = 4 * c->count,
      [ADDRESSES] = 16 * c->count,
      [EXCHANGES] = c->step->kernel == WF_KERNEL_LU ? 4 * c->count * c->k : 0,
      [SCALARS] = element * c->k,
      [COPY] = c->overwritten < 0 ? element * c->count * c->m * c->n : 0,
      [WORK] = element * c->work_count};
  for (int part = 0; part < PART_COUNT; part++)
    c->offsets[part + 1] = c->offsets[part] + (size_t)wf_round_up(bytes[part], 256);
}

static const wf_operand *result_of(const wf_step *step, int index) {
  return step->output_count ? &step->outputs[index] : &step->output;
}

// Our kernels. Their slots follow the members of their `arguments`.

static wf_gpu_slot fixed(int64_t value) { return (wf_gpu_slot){WF_SLOT_FIXED, false, value}; }

static wf_gpu_slot memory(const wf_operand *operand, bool written) {
  return (wf_gpu_slot){WF_SLOT_ADDRESS, written, operand->address};
}

static wf_gpu_slot part_slot(const wf_solver_call *c, int part) {
  return (wf_gpu_slot){WF_SLOT_WORKSPACE, true, (int64_t)c->offsets[part]};
}

static wf_gpu_slot fault_slot(const wf_step *step) {
  return step->can_fail ? (wf_gpu_slot){WF_SLOT_FAULT, true, 0} : fixed(0);
}

static wf_gpu_launch launch_of(const char *name, const char *source, int64_t threads,
                               const wf_gpu_slot *slots, size_t slot_count, wf_arena *arena) {
  enum { GROUP_SIZE = 256, MOST_GROUPS = 8192 };
  uint32_t groups = (uint32_t)wf_min64(wf_ceil_div(threads, GROUP_SIZE), MOST_GROUPS);
  return (wf_gpu_launch){.name = name,
                         .source = source,
                         .source_length = strlen(source),
                         .groups = {groups, 1, 1},
                         .group_size = GROUP_SIZE,
                         .slot_count = (int)slot_count,
                         .slots = wf_arena_copy(arena, slots, slot_count * sizeof *slots)};
}

static wf_gpu_launch begin_launch(const wf_solver_call *c, wf_arena *arena) {
  const wf_step *step = c->step;
  bool solves = step->kernel == WF_KERNEL_TRIANGULAR_SOLVE;
  wf_dtype dtype = step->inputs[0].dtype;
  int64_t element_reals = dtype == WF_COMPLEX64 ? 2 : 1, reals = element_reals * c->m * c->n;
  const wf_gpu_slot slots[] = {
      memory(&step->inputs[step->input_count - 1], false),
      c->overwritten < 0 ? part_slot(c, COPY) : memory(result_of(step, c->overwritten), true),
      memory(&step->inputs[0], false),
      part_slot(c, ADDRESSES),
      fault_slot(step),
      fixed(c->count),
      fixed(reals),
      fixed(dtype == WF_FLOAT64 ? 8 : 4),
      fixed(element_reals),
      fixed(solves ? c->n : 0),
      fixed(wf_needs_finite_input(step->kernel)),
      fixed(solves && !((const wf_triangular_attributes *)step->attributes)->unit_diagonal),
      fixed(step->fault_bit),
      fixed(solves ? WF_FAULT_SINGULAR : WF_FAULT_NO_CONVERGENCE)};
  return launch_of("solver_begin", wf_solver_begin_source, c->count * reals, slots,
                   WF_COUNT_OF(slots), arena);
}

static wf_gpu_launch end_launch(const wf_solver_call *c, wf_arena *arena) {
  const wf_step *step = c->step;
  bool is_lu = step->kernel == WF_KERNEL_LU;
  const wf_gpu_slot slots[] = {
      part_slot(c, STATUSES),
      part_slot(c, EXCHANGES),
      is_lu ? memory(&step->outputs[1], true) : fixed(0),
      is_lu ? memory(&step->outputs[2], true) : fixed(0),
      fault_slot(step),
      fixed(c->count),
      fixed(is_lu ? c->m : 0),
      fixed(c->k),
      fixed(step->fault_bit),
      fixed(step->kernel == WF_KERNEL_CHOLESKY ? WF_FAULT_NOT_POSITIVE_DEFINITE
                                               : WF_FAULT_NO_CONVERGENCE)};
  return launch_of("solver_end", wf_solver_end_source, c->count * (is_lu ? c->m : 1), slots,
                   WF_COUNT_OF(slots), arena);
}

wf_status wf_solver_lower(wf_cuda_device *device, const wf_step *step, wf_arena *arena,
                          wf_solver_lowering *lowering) {
  *lowering = (wf_solver_lowering){0};
  wf_matrices shape = wf_matrices_of(step);
  if (shape.count == 0) return WF_OK;
  wf_solver_call *c = WF_ARENA_NEW(arena, wf_solver_call, 1);
  if (!c) return wf_out_of_memory();
  *c = (wf_solver_call){.step = step,
                        .device = device,
                        .m = shape.rows,
                        .n = shape.columns,
                        .k = shape.least,
                        .count = shape.count};
  choose_routine(c);
  if (check(step, open_handles(device)) || check(step, query_work(c))) return wf_last_status();
  lay_out(c);
  *lowering = (wf_solver_lowering){
      .call = c, .begin = begin_launch(c, arena), .workspace_bytes = c->offsets[PART_COUNT]};
  bool ends = step->kernel != WF_KERNEL_TRIANGULAR_SOLVE && step->kernel != WF_KERNEL_QR;
  if (ends) lowering->end = end_launch(c, arena);
  return lowering->begin.slots && (!ends || lowering->end.slots) ? WF_OK : wf_out_of_memory();
}

// The libraries' calls, each for the matrices from `index`: one, or `count` of a batched routine.

static void *part_of(const wf_solver_call *c, const wf_run *run, int part) {
  return (char *)run->workspace + c->offsets[part];
}

static void *matrix_in(const wf_solver_call *c, const wf_run *run, const wf_operand *operand,
                       int64_t index) {
  int64_t offset = index * (int64_t)wf_dtype_size(operand->dtype);
  for (int axis = c->step->inputs[0].ndim - 2; axis < operand->ndim; axis++)
    offset *= operand->shape[axis];
  return (char *)run->addresses[operand->address] + offset;
}

// Row-major A X = B is column-major X^T A^T = B^T, with the other triangle.
static unsigned substitute(const wf_solver_call *c, const wf_run *run, int64_t index, int count) {
  static const _Alignas(8) float single_one[2] = {1, 0};
  static const double double_one = 1;
  const wf_step *step = c->step;
  const wf_triangular_attributes *how = step->attributes;
  const void *one = step->output.dtype == WF_FLOAT64 ? (const void *)&double_one : single_one;
  unsigned triangle = how->upper ? WF_CUBLAS_FILL_MODE_LOWER : WF_CUBLAS_FILL_MODE_UPPER;
  unsigned diagonal = how->unit_diagonal ? WF_CUBLAS_DIAG_UNIT : WF_CUBLAS_DIAG_NON_UNIT;
  if (!c->is_batched) {
    return blas(c->routines->trsm(c->device->cublas, WF_CUBLAS_SIDE_RIGHT, triangle, WF_CUBLAS_OP_N,
                                  diagonal, c->m, c->n, one, matrix_in(c, run, step->inputs, index),
                                  c->n, matrix_in(c, run, &step->output, index), c->m));
  }
  void **b = (void **)part_of(c, run, ADDRESSES) + index;
  return blas(c->routines->trsm_batch(c->device->cublas, WF_CUBLAS_SIDE_RIGHT, triangle,
                                      WF_CUBLAS_OP_N, diagonal, c->m, c->n, one,
                                      (const void *const *)b + c->count, c->n, b, c->m, count));
}

static unsigned factorise(const wf_solver_call *c, const wf_run *run, int64_t index, int count) {
  const routines *f = c->routines;
  wf_dn_handle solver = c->device->solver;
  int m = c->m, n = c->n, k = c->k, lower = WF_CUBLAS_FILL_MODE_LOWER;
  void *out[3] = {0}, *work = part_of(c, run, WORK), *scalars = part_of(c, run, SCALARS);
  for (int i = 0; i < c->step->output_count; i++)
    out[i] = matrix_in(c, run, &c->step->outputs[i], index);
  size_t matrix_bytes = (size_t)m * (size_t)n * wf_dtype_size(c->step->inputs[0].dtype);
  void *a = c->overwritten >= 0 ? out[c->overwritten]
                                : (char *)part_of(c, run, COPY) + (size_t)index * matrix_bytes;
  void **all = (void **)part_of(c, run, ADDRESSES) + index;
  int *status = (int *)part_of(c, run, STATUSES) + index;
  switch (c->step->kernel) {
  case WF_KERNEL_LU: {
    int *exchanges = (int *)part_of(c, run, EXCHANGES) + index * k;
    return c->is_batched
               ? blas(f->getrf_batch(c->device->cublas, n, all, n, exchanges, status, count))
               : f->getrf(solver, m, n, a, m, work, exchanges, status);
  }
  case WF_KERNEL_CHOLESKY:
    return c->is_batched ? f->potrf_batch(solver, lower, n, all, n, status, count)
                         : f->potrf(solver, lower, n, a, n, work, c->work_count, status);
  case WF_KERNEL_QR: {
    unsigned code = f->geqrf(solver, m, n, a, m, scalars, work, c->work_count, status);
    if (!code) code = blas(f->copy(c->device->cublas, m * k, a, 1, out[0], 1));
    return code ? code : f->orgqr(solver, m, k, k, out[0], m, scalars, work, c->work_count, status);
  }
  case WF_KERNEL_EIGH:
    return f->syevd(solver, eigh_job(c), lower, n, a, n, out[0], work, c->work_count, status);
  default: {
    bool full = ((const wf_factor_attributes *)c->step->attributes)->full;
    signed char job = (signed char)(!c->has_vectors ? 'N' : full ? 'A' : 'S');
    return f->gesvd(solver, job, job, m, n, a, m, out[0], out[1], m, out[2], n, work, c->work_count,
                    scalars, status);
  }
  }
}

wf_status wf_solver_run(const wf_solver_call *call, const wf_run *run) {
  bool solves = call->step->kernel == WF_KERNEL_TRIANGULAR_SOLVE;
  int64_t piece = call->is_batched ? LONGEST_BATCH : 1;
  unsigned code = 0;
  for (int64_t index = 0; index < call->count && !code; index += piece) {
    int count = (int)wf_min64(piece, call->count - index);
    code = solves ? substitute(call, run, index, count) : factorise(call, run, index, count);
  }
  return check(call->step, code);
}
