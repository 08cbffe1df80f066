// cuDNN's plans, each of which runs one graph on one GPU. Making one can take a second, so steps
// with the same graph share it.
#pragma once

#include <stdatomic.h>

#include "backend/cuda/dnn_graph.h"

typedef struct wf_dnn_plan {
  wf_dnn_graph graph;
  void *descriptor;  // NULL if cuDNN refused the graph, and then the pool says why
  int64_t engine, scratch_bytes;
  wf_dnn_pool pool;
  atomic_int users;  // any thread may count one off
  struct wf_dnn_plan *next;
} wf_dnn_plan;

// One GPU's state, which starts as {0} and is guarded by the graph lock.
typedef struct wf_dnn {
  wf_dnn_handle handle;  // NULL until a step needs it
  void *absent_gpu;      // in place of that, the properties of a GPU to plan for but not run on
  wf_cu_stream queue;
  wf_dnn_plan *plans;  // the newest first
} wf_dnn;

// The plan for a graph, with one more user; NULL if memory ran out.
wf_dnn_plan *wf_dnn_find_plan(wf_dnn *dnn, const wf_dnn_graph *graph);
