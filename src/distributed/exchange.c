// Collectives through MPI. Its counts are ints, so arrays go a piece at a time. It has no 16-bit
// floats, so those are summed in float32 and rounded once.
#include "distributed/exchange.h"

#include <string.h>

#include "base/half.h"
#include "base/util.h"
#include "distributed/agreement.h"
#include "distributed/mpi.h"

// A step in the elements that MPI sees: bytes, unless they are combined.
typedef struct transfer {
  const wf_collective_attributes *what;
  wf_dtype dtype;
  const char *in;
  char *out, *workspace;
  int64_t count;  // for each member
  int64_t element_bytes;
} transfer;

static bool is_half(const transfer *t) { return t->element_bytes == 2; }

static void *type_of(wf_dtype dtype) {
  switch (dtype) {
  case WF_BOOL:
  case WF_UINT8: return wf_mpi.uint8;
  case WF_INT8: return wf_mpi.int8;
  case WF_INT32: return wf_mpi.int32;
  case WF_UINT32: return wf_mpi.uint32;
  case WF_INT64: return wf_mpi.int64;
  case WF_UINT64: return wf_mpi.uint64;
  case WF_FLOAT64: return wf_mpi.float64;
  default: return wf_mpi.float32;
  }
}

static void *op_of(const wf_collective_attributes *what) {
  if (what->combination == WF_COMBINE_SUM) return wf_mpi.sum;
  return what->combination == WF_COMBINE_MAX ? wf_mpi.max : wf_mpi.min;
}

// Copies `count` elements of the input to the workspace. Both places are in elements.
static void stage(const transfer *t, int64_t from, int64_t to, int count) {
  const char *source = t->in + from * t->element_bytes;
  if (!is_half(t)) {
    memcpy(t->workspace + to * t->element_bytes, source, (size_t)(count * t->element_bytes));
    return;
  }
  const uint16_t *halves = (const uint16_t *)source;
  float *floats = (float *)t->workspace + to;
  if (t->dtype == WF_FLOAT16) {
    for (int i = 0; i < count; i++) floats[i] = wf_f16_to_float(halves[i]);
  } else {
    for (int i = 0; i < count; i++) floats[i] = wf_bf16_to_float(halves[i]);
  }
}

// And from the workspace to the output.
static void unstage(const transfer *t, int64_t from, int64_t to, int count) {
  char *target = t->out + to * t->element_bytes;
  if (!is_half(t)) {
    memcpy(target, t->workspace + from * t->element_bytes, (size_t)(count * t->element_bytes));
    return;
  }
  uint16_t *halves = (uint16_t *)target;
  const float *floats = (const float *)t->workspace + from;
  if (t->dtype == WF_FLOAT16) {
    for (int i = 0; i < count; i++) halves[i] = wf_float_to_f16(floats[i]);
  } else {
    for (int i = 0; i < count; i++) halves[i] = wf_float_to_bf16(floats[i]);
  }
}

static int reduce_piece(const transfer *t, int64_t start, int count) {
  if (is_half(t)) stage(t, start, 0, count);
  void *piece = is_half(t) ? t->workspace : t->out + start * t->element_bytes;
  int code = wf_mpi.all_reduce(WF_MPI_IN_PLACE, piece, count, type_of(t->dtype), op_of(t->what),
                               t->what->group->mpi);
  if (is_half(t)) unstage(t, 0, start, count);
  return code;
}

static int scatter_piece(const transfer *t, int64_t start, int count) {
  const wf_process_group *group = t->what->group;
  for (int64_t rank = 0; rank < group->size; rank++)
    stage(t, rank * t->count + start, rank * count, count);
  int code = wf_mpi.scatter(WF_MPI_IN_PLACE, t->workspace, count, type_of(t->dtype), op_of(t->what),
                            group->mpi);
  unstage(t, 0, start, count);
  return code;
}

static int gather_piece(const transfer *t, int64_t start, int count) {
  const wf_process_group *group = t->what->group;
  bool is_whole = count == t->count;
  int code = wf_mpi.all_gather(t->in + start, count, wf_mpi.byte, is_whole ? t->out : t->workspace,
                               count, wf_mpi.byte, group->mpi);
  for (int64_t rank = 0; !is_whole && rank < group->size; rank++)
    unstage(t, rank * count, rank * t->count + start, count);
  return code;
}

static int move_piece(const transfer *t, int64_t start, int count) {
  void *members = t->what->group->mpi;
  int peer = (int)t->what->peer;
  switch (t->what->collective) {
  case WF_ALL_REDUCE: return reduce_piece(t, start, count);
  case WF_REDUCE_SCATTER: return scatter_piece(t, start, count);
  case WF_ALL_GATHER: return gather_piece(t, start, count);
  case WF_SEND: return wf_mpi.send(t->in + start, count, wf_mpi.byte, peer, WF_ARRAY_TAG, members);
  default:
    return wf_mpi.receive(t->out + start, count, wf_mpi.byte, peer, WF_ARRAY_TAG, members, NULL);
  }
}

bool wf_exchange(const wf_step *step, const wf_run *run, wf_fault *trouble) {
  const wf_collective_attributes *what = step->attributes;
  wf_dtype dtype = step->output.dtype;
  int64_t bytes = wf_element_count(&step->output) * (int64_t)wf_dtype_size(dtype);
  transfer t = {.what = what,
                .dtype = dtype,
                .in = step->input_count ? run->addresses[step->inputs[0].address] : NULL,
                .out = run->addresses[step->output.address],
                .workspace = run->workspace,
                .element_bytes = 1};
  if (what->group->size == 1) {
    if (bytes && t.in && t.in != t.out) memcpy(t.out, t.in, (size_t)bytes);
    return true;
  }
  bool gathers = what->collective == WF_ALL_GATHER,
       scatters = what->collective == WF_REDUCE_SCATTER;
  if (scatters || what->collective == WF_ALL_REDUCE)
    t.element_bytes = (int64_t)wf_dtype_size(dtype == WF_COMPLEX64 ? WF_FLOAT32 : dtype);
  t.count = bytes / t.element_bytes / (gathers ? what->group->size : 1);
  int64_t most = WF_PIECE_BYTES / (is_half(&t) ? (int64_t)sizeof(float) : t.element_bytes);
  if (gathers || scatters) most /= what->group->size;
  int code = 0;
  for (int64_t start = 0; start < t.count && !code; start += most)
    code = move_piece(&t, start, (int)wf_min64(most, t.count - start));
  return wf_went_well(code, trouble);
}
