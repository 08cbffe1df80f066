// Loads NCCL, and queues collectives on it. Each also carries the members' fault masks, so that a
// step that one of them has spoiled is committed by none.
#include "backend/cuda/nccl.h"

#include "base/util.h"
#include "core/once.h"

// The parts of nccl.h that are used, as they have been since version 2.10.
#define NCCL_FUNCTIONS(X)                                                                       \
  X(make_id, ncclGetUniqueId, (wf_nccl_id *))                                                   \
  X(join, ncclCommInitRank, (void **, int, wf_nccl_id, int))                                    \
  X(begin, ncclGroupStart, (void))                                                              \
  X(end, ncclGroupEnd, (void))                                                                  \
  X(all_reduce, ncclAllReduce, (const void *, void *, size_t, int, int, void *, wf_cu_stream))  \
  X(scatter, ncclReduceScatter, (const void *, void *, size_t, int, int, void *, wf_cu_stream)) \
  X(all_gather, ncclAllGather, (const void *, void *, size_t, int, void *, wf_cu_stream))       \
  X(send, ncclSend, (const void *, size_t, int, int, void *, wf_cu_stream))                     \
  X(receive, ncclRecv, (void *, size_t, int, int, void *, wf_cu_stream))

static const int combinations[] = {
    [WF_COMBINE_SUM] = 0, [WF_COMBINE_MAX] = 2, [WF_COMBINE_MIN] = 3};
static const int types[] = {
    [WF_INT8] = 0,    [WF_UINT8] = 1,     [WF_BOOL] = 1,    [WF_INT32] = 2,
    [WF_UINT32] = 3,  [WF_INT64] = 4,     [WF_UINT64] = 5,  [WF_FLOAT16] = 6,
    [WF_FLOAT32] = 7, [WF_COMPLEX64] = 7, [WF_FLOAT64] = 8, [WF_BFLOAT16] = 9};

typedef struct functions {
  NCCL_FUNCTIONS(WF_FUNCTION_MEMBER)
  const char *(*describe)(unsigned result);
} functions;

static functions nccl;

static wf_status load(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(functions, member)},
  static const wf_symbol symbols[] = {{"ncclGetErrorString", offsetof(functions, describe)},
                                      NCCL_FUNCTIONS(SYMBOL)};
  wf_library library = {.title = "NCCL",
                        .remedy = "install libnccl2, or put its folder on LD_LIBRARY_PATH",
                        .files = (const char *const[]){"libnccl.so.2", NULL},
                        .symbols = symbols,
                        .symbol_count = WF_COUNT_OF(symbols)};
  return wf_cuda_search_toolkit(library, &nccl);
}

wf_status wf_nccl_load(void) {
  static wf_once once = WF_ONCE_INIT;
  return wf_run_once(&once, load);
}

static wf_status check(unsigned result, const char *action) {
  if (!result) return WF_OK;
  return wf_fail(WF_DEVICE_ERROR, "[nccl] cannot %s: %s", action, nccl.describe(result));
}

wf_status wf_gpu_uuid(const wf_context *gpu, wf_cu_uuid *uuid) {
  int handle = 0;
  unsigned result = wf_cu.device_get(&handle, gpu->device.index);
  return wf_cuda_check(result ? result : wf_cu.device_uuid(uuid, handle), "identify the GPU");
}

wf_status wf_nccl_make_id(wf_nccl_id *id) { return check(nccl.make_id(id), "start"); }

wf_status wf_nccl_join(wf_process_group *group, const wf_context *gpu, const wf_nccl_id *id) {
  const wf_cuda_device *device = gpu->state;
  if (wf_cuda_check(wf_cu.context_set(device->context), "use the GPU")) return wf_last_status();
  return check(nccl.join(&group->nccl, group->size, *id, group->rank), "join the other processes");
}

// share_fault.cu, embedded by the build, and the order of its arguments.
static const char share_fault_source[] = {
#include "fault.inc"
#include "share_fault.inc"
    0};
enum { RECORD, OTHERS, FAULT_BIT, HAS_HEARD, HAS_FAILED, KIND, INDEX, LENGTH, SLOT_COUNT };

wf_gpu_launch wf_nccl_closing_launch(const wf_step *step, wf_arena *arena) {
  const wf_collective_attributes *what = step->attributes;
  const wf_gpu_slot slots[SLOT_COUNT] = {[RECORD] = {WF_SLOT_FAULT, true, 0},
                                         [OTHERS] = {WF_SLOT_WORKSPACE, true, 0},
                                         [FAULT_BIT] = {.value = step->fault_bit},
                                         [HAS_HEARD] = {.value = what->collective != WF_SEND}};
  return (wf_gpu_launch){.name = "share_fault",
                         .source = share_fault_source,
                         .source_length = sizeof share_fault_source - 1,
                         .groups = {1, 1, 1},
                         .group_size = 1,
                         .slot_count = SLOT_COUNT,
                         .slots = wf_arena_copy(arena, slots, sizeof slots)};
}

static unsigned queue_array(const wf_step *step, const wf_run *run, wf_cu_stream queue) {
  const wf_collective_attributes *what = step->attributes;
  const void *in = step->input_count ? run->addresses[step->inputs[0].address] : NULL;
  void *out = run->addresses[step->output.address], *members = what->group->nccl;
  wf_dtype dtype = step->output.dtype;
  size_t count = (size_t)wf_element_count(&step->output), bytes = count * wf_dtype_size(dtype);
  if (!count) return 0;
  if (dtype == WF_COMPLEX64) count *= 2;
  int combination = combinations[what->combination], byte = types[WF_UINT8];
  switch (what->collective) {
  case WF_ALL_REDUCE:
    return nccl.all_reduce(in, out, count, types[dtype], combination, members, queue);
  case WF_REDUCE_SCATTER:
    return nccl.scatter(in, out, count, types[dtype], combination, members, queue);
  case WF_ALL_GATHER:
    return nccl.all_gather(in, out, bytes / (size_t)what->group->size, byte, members, queue);
  case WF_SEND: return nccl.send(in, bytes, byte, (int)what->peer, members, queue);
  default: return nccl.receive(out, bytes, byte, (int)what->peer, members, queue);
  }
}

static unsigned queue_mask(const wf_collective_attributes *what, const void *own, void *others,
                           wf_cu_stream queue) {
  void *members = what->group->nccl;
  int word = types[WF_UINT32], peer = (int)what->peer;
  if (what->collective == WF_SEND) return nccl.send(own, 1, word, peer, members, queue);
  if (what->collective == WF_RECV) return nccl.receive(others, 1, word, peer, members, queue);
  return nccl.all_reduce(own, others, 1, word, combinations[WF_COMBINE_MAX], members, queue);
}

wf_status wf_nccl_run(wf_cuda_device *device, const wf_step *step, const wf_run *run,
                      wf_gpu_slot *slots) {
  const wf_collective_attributes *what = step->attributes;
  wf_fault trouble = {.kind = WF_FAULT_PEER_FAILED};
  bool agrees = what->group->agree(step, true, false, &trouble);
  slots[HAS_FAILED].value = !agrees;
  slots[KIND].value = trouble.kind;
  slots[INDEX].value = trouble.index;
  slots[LENGTH].value = trouble.length;
  if (!agrees) return WF_OK;
  if (check(nccl.begin(), "queue a collective")) return wf_last_status();
  unsigned result = queue_array(step, run, device->queue);
  if (!result)
    result = queue_mask(what, (void *)(uintptr_t)device->fault, run->workspace, device->queue);
  unsigned ending = nccl.end();
  return check(result ? result : ending, "queue a collective");
}
