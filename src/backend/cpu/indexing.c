// The gather and scatter kernels.
//
// Both walk three arrays together: the index, the dense array that has its shape (gather's output,
// scatter's updates), and the indexed array, where the index stands in for one axis.
#include "backend/cpu/fold.h"
#include "backend/cpu/prefetch.h"
#include "backend/cpu/tasks.h"

enum { INDEX, DENSE, INDEXED, ARRAYS };

// A task owns at least this much of a row, so that threads share few cache lines.
enum { LEAST_COLUMNS = 64, SCALAR_COST = 8, LEAST_VECTOR_ROW = 8 };

typedef struct indexing indexing;

// Handles `count` elements along the innermost axis.
typedef void row_function(const indexing *self, char *const at[ARRAYS], int64_t count);

struct indexing {
  const wf_operand *operands[ARRAYS];
  int ndim;
  int64_t shape[WF_MAX_NDIM];
  int64_t strides[ARRAYS][WF_MAX_NDIM];  // in bytes
  int64_t index_stride;                  // how far each step of the index moves in the indexed
  int64_t size;                          // of an element
  row_function *row;
  wf_scatter_op op;
  wf_fold *fold;
  int split_axis;  // each task takes `per_task` places along it
  int64_t per_task;
};

typedef struct indexing_run {
  const indexing *indexing;
  const wf_launch *launch;
} indexing_run;

// The innermost strides, and where the index sends element i.
typedef struct row {
  const char *index;
  char *dense, *indexed;
  int64_t strides[ARRAYS], index_stride;
} row;

WF_INLINE row row_at(const indexing *self, char *const at[ARRAYS]) {
  int last = self->ndim - 1;
  return (row){
      at[INDEX],
      at[DENSE],
      at[INDEXED],
      {self->strides[INDEX][last], self->strides[DENSE][last], self->strides[INDEXED][last]},
      self->index_stride};
}

WF_INLINE char *dense_element(const row *current, int64_t i) {
  return current->dense + i * current->strides[DENSE];
}

WF_INLINE char *indexed_element(const row *current, int64_t i) {
  int64_t index = *(const int64_t *)(current->index + i * current->strides[INDEX]);
  return current->indexed + i * current->strides[INDEXED] + index * current->index_stride;
}

WF_INLINE void move_elements(row current, int64_t count, size_t size, bool gathers) {
  for (int64_t i = 0; i < count; i++) {
    char *dense = dense_element(&current, i), *indexed = indexed_element(&current, i);
    memcpy(gathers ? dense : indexed, gathers ? indexed : dense, size);
  }
}

WF_INLINE void move_row(const indexing *self, char *const at[ARRAYS], int64_t count, bool gathers) {
  row current = row_at(self, at);
  switch (self->size) {
  case 1: move_elements(current, count, 1, gathers); break;
  case 2: move_elements(current, count, 2, gathers); break;
  case 4: move_elements(current, count, 4, gathers); break;
  default: move_elements(current, count, 8, gathers);
  }
}

static void gather_elements(const indexing *self, char *const at[ARRAYS], int64_t count) {
  move_row(self, at, count, true);
}

// The same for 4-byte elements, where the table, the index and the row are all contiguous.
static void look_up_words(const indexing *self, char *const at[ARRAYS], int64_t count) {
  (void)self;
  enum { RUN = 16 };
  const int64_t *index = (const int64_t *)at[INDEX];
  char *dense = at[DENSE];
  const char *table = at[INDEXED];
  int64_t i = 0;
  for (; i + RUN <= count; i += RUN) {
    prefetch_ahead((const char *)(index + i), RUN * sizeof *index);
    WF_UNROLL for (int64_t j = 0; j < RUN; j++) {
      memcpy(dense + 4 * (i + j), table + 4 * index[i + j], 4);
    }
  }
  for (; i < count; i++) memcpy(dense + 4 * i, table + 4 * index[i], 4);
}

static void assign_elements(const indexing *self, char *const at[ARRAYS], int64_t count) {
  move_row(self, at, count, false);
}

// `wrapping` is a type in which sums and products cannot overflow. NaN wins a comparison.
#define DEFINE_UPDATE(name, type, wrapping)                                            \
  static void name(const indexing *self, char *const at[ARRAYS], int64_t count) {      \
    row current = row_at(self, at);                                                    \
    wf_scatter_op op = self->op;                                                       \
    for (int64_t i = 0; i < count; i++) {                                              \
      type *target = (type *)indexed_element(&current, i),                             \
           update = *(type *)dense_element(&current, i);                               \
      if (op == WF_SCATTER_ADD) {                                                      \
        *target = (type)((wrapping)*target + (wrapping)update);                        \
      } else if (op == WF_SCATTER_PROD) {                                              \
        *target = (type)((wrapping)*target * (wrapping)update);                        \
      } else if (op == WF_SCATTER_MAX ? !(update <= *target) : !(update >= *target)) { \
        if (!__builtin_isnan((double)*target)) *target = update;                       \
      }                                                                                \
    }                                                                                  \
  }

DEFINE_UPDATE(update_float32, float, float)
DEFINE_UPDATE(update_float64, double, double)
DEFINE_UPDATE(update_int32, int32_t, uint32_t)
DEFINE_UPDATE(update_int64, int64_t, uint64_t)
DEFINE_UPDATE(update_uint32, uint32_t, uint32_t)
DEFINE_UPDATE(update_uint64, uint64_t, uint64_t)

// These three are for contiguous rows along which the index is constant.

static void gather_whole(const indexing *self, char *const at[ARRAYS], int64_t count) {
  row current = row_at(self, at);
  memcpy(current.dense, indexed_element(&current, 0), (size_t)(count * self->size));
}

static void assign_whole(const indexing *self, char *const at[ARRAYS], int64_t count) {
  row current = row_at(self, at);
  memcpy(indexed_element(&current, 0), current.dense, (size_t)(count * self->size));
}

static void update_whole(const indexing *self, char *const at[ARRAYS], int64_t count) {
  row current = row_at(self, at);
  self->fold(indexed_element(&current, 0), &(wf_matrices){current.dense, 1, 1, count, count, 0},
             true);
}

static void run_part(void *context, int64_t task, int thread) {
  (void)thread;
  const indexing_run *run = context;
  const indexing *self = run->indexing;
  int64_t shape[WF_MAX_NDIM], place[WF_MAX_NDIM] = {0}, offsets[ARRAYS];
  int64_t first = task * self->per_task;
  memcpy(shape, self->shape, sizeof shape);
  shape[self->split_axis] = wf_min64(self->per_task, shape[self->split_axis] - first);
  char *bases[ARRAYS];
  for (int i = 0; i < ARRAYS; i++) {
    bases[i] = wf_address_of(run->launch, self->operands[i]);
    offsets[i] = first * self->strides[i][self->split_axis];
  }
  for (int axis = 0; axis >= 0;) {
    char *at[] = {bases[0] + offsets[0], bases[1] + offsets[1], bases[2] + offsets[2]};
    self->row(self, at, shape[self->ndim - 1]);
    for (axis = self->ndim - 2; axis >= 0; axis--) {
      int64_t steps = place[axis] + 1 < shape[axis] ? 1 : -place[axis];
      place[axis] += steps;
      for (int i = 0; i < ARRAYS; i++) offsets[i] += steps * self->strides[i][axis];
      if (steps == 1) break;
    }
  }
}

static void run_indexing(const void *state, const wf_launch *launch) {
  const indexing *self = state;
  if (self->per_task == 0) return;
  wf_parallel_for(wf_ceil_div(self->shape[self->split_axis], self->per_task), run_part,
                  &(indexing_run){self, launch});
}

// Finds the strides over the dense array's shape, with as few axes as will do, but at least one.
static void collapse(indexing *self, int indexed_axis) {
  const wf_operand *dense = self->operands[DENSE];
  self->size = (int64_t)wf_dtype_size(dense->dtype);
  self->index_stride = self->operands[INDEXED]->strides[indexed_axis] * self->size;
  for (int axis = 0; axis < dense->ndim; axis++) {
    self->shape[axis] = dense->shape[axis];
    for (int i = 0; i < ARRAYS; i++) {
      const wf_operand *operand = self->operands[i];
      bool stays = operand->shape[axis] == 1 || (i == INDEXED && axis == indexed_axis);
      self->strides[i][axis] = stays ? 0 : operand->strides[axis] * (i == INDEX ? 8 : self->size);
    }
  }
  int64_t *strides[] = {self->strides[INDEX], self->strides[DENSE], self->strides[INDEXED]};
  self->ndim = wf_collapse_axes(dense->ndim, self->shape, strides, ARRAYS, NULL);
  if (self->ndim == 0) self->ndim = 1;
}

static bool has_whole_rows(const indexing *self) {
  int last = self->ndim - 1;
  return self->strides[INDEX][last] == 0 && self->strides[DENSE][last] == self->size &&
         self->strides[INDEXED][last] == self->size && self->shape[last] >= LEAST_VECTOR_ROW;
}

static bool looks_up_words(const indexing *self) {
  int last = self->ndim - 1;
  return self->size == 4 && self->index_stride == 4 && self->strides[INDEXED][last] == 0 &&
         self->strides[DENSE][last] == 4 && self->strides[INDEX][last] == sizeof(int64_t);
}

// Splits the outermost axis that gives every thread a share, or else the longest. A scatter must
// not split the indexed axis, along which updates may meet; that keeps their order, too.
static void share_out(indexing *self, bool scatters) {
  int64_t elements = 1, best = 0;
  for (int axis = 0; axis < self->ndim; axis++) elements *= self->shape[axis];
  if (elements == 0) return;
  self->per_task = self->shape[0];
  for (int axis = 0; axis < self->ndim && best < wf_thread_count(); axis++) {
    int64_t length = self->shape[axis];
    if ((scatters && self->strides[INDEXED][axis] == 0) || length <= best) continue;
    int64_t cost = elements / length * (has_whole_rows(self) ? 2 : SCALAR_COST);
    self->split_axis = axis;
    self->per_task = wf_items_per_task(length, cost);
    if (axis > 0 && axis == self->ndim - 1) {
      self->per_task = wf_round_up(wf_max64(self->per_task, wf_ceil_div(length, wf_thread_count())),
                                   LEAST_COLUMNS);
    }
    best = length;
  }
}

static wf_status prepare_gather(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  indexing *self = WF_ARENA_NEW(arena, indexing, 1);
  if (!self) return wf_cpu_out_of_memory();
  *self = (indexing){.operands = {&step->inputs[1], &step->output, &step->inputs[0]}};
  collapse(self, ((const wf_gather_attributes *)step->attributes)->axis);
  self->row = has_whole_rows(self)   ? gather_whole
              : looks_up_words(self) ? look_up_words
                                     : gather_elements;
  share_out(self, false);
  prepared->state = self;
  return WF_OK;
}

static wf_status prepare_scatter(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  static row_function *const updates[WF_COMPLEX64 + 1] = {
      [WF_FLOAT32] = update_float32, [WF_FLOAT64] = update_float64, [WF_INT32] = update_int32,
      [WF_INT64] = update_int64,     [WF_UINT32] = update_uint32,   [WF_UINT64] = update_uint64};
  static const wf_reduce_op reductions[] = {[WF_SCATTER_ADD] = WF_REDUCE_SUM,
                                            [WF_SCATTER_PROD] = WF_REDUCE_PROD,
                                            [WF_SCATTER_MAX] = WF_REDUCE_MAX,
                                            [WF_SCATTER_MIN] = WF_REDUCE_MIN};
  const wf_scatter_attributes *attributes = step->attributes;
  wf_dtype dtype = step->output.dtype;
  indexing *self = WF_ARENA_NEW(arena, indexing, 1);
  if (!self) return wf_cpu_out_of_memory();
  *self = (indexing){.operands = {&step->inputs[1], &step->inputs[2], &step->output},
                     .op = (wf_scatter_op)attributes->op};
  collapse(self, attributes->axis);
  if (self->op == WF_SCATTER_ASSIGN) {
    self->row = has_whole_rows(self) ? assign_whole : assign_elements;
  } else if (updates[dtype]) {
    self->fold = wf_fold_for(reductions[self->op], dtype);
    self->row = has_whole_rows(self) ? update_whole : updates[dtype];
  } else {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] the CPU can only assign %s", step->name,
                   wf_dtype_name(dtype));
  }
  share_out(self, true);
  prepared->state = self;
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_gather_kernel) = {.prepare = prepare_gather,
                                                     .run = run_indexing};
const wf_cpu_kernel WF_ISA_NAME(wf_scatter_kernel) = {.prepare = prepare_scatter,
                                                      .run = run_indexing};
