// Collectives, as src/distributed/ hands them to a back end.
//
// WF_KERNEL_COLLECTIVE takes and gives row-major arrays. A reduction of all and a send update their
// input, and a receive has none. The members first agree that they are at the same step, and any
// that meets a fault, its own or another's, raises the step's.
#pragma once

#include <weft/distributed.h>

#include "core/backend.h"

typedef enum wf_collective {
  WF_ALL_REDUCE,
  WF_REDUCE_SCATTER,
  WF_ALL_GATHER,
  WF_SEND,
  WF_RECV
} wf_collective;

// Sums take 32- and 64-bit integers, floats and complex numbers. The other two take integers of 8,
// 32 and 64 bits, and bools.
typedef enum wf_combination { WF_COMBINE_SUM, WF_COMBINE_MAX, WF_COMBINE_MIN } wf_combination;

typedef struct wf_collective_attributes {
  const wf_process_group *group;
  int64_t collective, combination, peer;
} wf_collective_attributes;

// How much of an array the host's transport moves at once, and the most workspace that it needs.
enum { WF_PIECE_BYTES = 16 << 20 };

struct wf_process_group {
  int rank, size;
  wf_transport transport;
  void *mpi;        // its communicator; NULL with no launcher
  void *nccl;       // and NCCL's, which serves the ops on `gpu`
  wf_context *gpu;  // NULL without NCCL
  struct wf_process_group *next;

  // Both give false, and the kind and details in `trouble`, if the step's result is spoiled.
  bool (*agree)(const wf_step *step, bool on_gpu, bool is_spoiled, wf_fault *trouble);
  bool (*exchange)(const wf_step *step, const wf_run *run, wf_fault *trouble);
};

static inline bool wf_is_collective(const wf_primitive *primitive) {
  return primitive->kernel == WF_KERNEL_COLLECTIVE;
}

static inline int64_t wf_element_count(const wf_operand *operand) {
  int64_t count = 1;
  for (int axis = 0; axis < operand->ndim; axis++) count *= operand->shape[axis];
  return count;
}
