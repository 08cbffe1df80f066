// Chooses the engine that runs a graph: the first that cuDNN's heuristics offer, that keeps Weft's
// accuracy, and that accepts it.
#include "backend/cuda/dnn_plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/driver.h"
#include "backend/gpu/space.h"
#include "core/profile.h"

enum { MAX_CANDIDATES = 64, MAX_IDLE_PLANS = 256 };

// An engine that wants more than both of these is passed over.
enum { MOST_SCRATCH_BYTES = 256 << 20, MOST_SCRATCH_PER_ELEMENT = 16 };

// Transforms lose digits, and spread a NaN to results that do not depend on it.
static bool is_accurate(wf_dnn_pool *pool, const wf_dnn_graph *graph, void *engine) {
  unsigned notes[64];
  int64_t count = wf_dnn_get(pool, engine, WF_CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             WF_CUDNN_TYPE_NUMERICAL_NOTE, WF_COUNT_OF(notes), notes);
  for (int64_t i = 0; i < count; i++) {
    switch (notes[i]) {
    case WF_CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case WF_CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case WF_CUDNN_NUMERICAL_NOTE_FFT:
    case WF_CUDNN_NUMERICAL_NOTE_WINOGRAD: return false;
    default:
      if (notes[i] == WF_CUDNN_NUMERICAL_NOTE_TENSOR_CORE && graph->forbids_tensor_cores)
        return false;
    }
  }
  return !pool->failure[0];
}

static bool is_affordable(const wf_dnn_graph *graph, int64_t scratch_bytes) {
  int64_t elements = 0;
  for (int id = 1; id <= graph->tensor_count; id++) {
    const wf_dnn_tensor *tensor = &graph->tensors[id];
    if (tensor->place != WF_DNN_VIRTUAL)
      elements += wf_gpu_element_count(graph->rank, tensor->shape);
  }
  return scratch_bytes <= MOST_SCRATCH_BYTES ||
         scratch_bytes <= elements * MOST_SCRATCH_PER_ELEMENT;
}

static void try_candidate(const wf_dnn *dnn, wf_dnn_plan *plan, void *candidate) {
  wf_dnn_pool *pool = &plan->pool;
  void *engine = wf_dnn_blank(pool, WF_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  wf_dnn_get(pool, candidate, WF_CUDNN_ATTR_ENGINECFG_ENGINE, WF_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             (void *)&engine);
  wf_dnn_get(pool, engine, WF_CUDNN_ATTR_ENGINE_GLOBAL_INDEX, WF_CUDNN_TYPE_INT64, 1,
             &plan->engine);
  if (!is_accurate(pool, &plan->graph, engine)) return;
  void *descriptor = WF_DNN_DESCRIBE(
      pool, EXECUTION_PLAN, WF_DNN_PART(EXECUTION_PLAN_ENGINE_CONFIG, candidate),
      WF_DNN_MANY(EXECUTION_PLAN_HANDLE, HANDLE, dnn->handle != NULL, (const void *)&dnn->handle),
      WF_DNN_PART(EXECUTION_PLAN_DEVICEPROP, dnn->absent_gpu));
  if (wf_dnn_get(pool, descriptor, WF_CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, WF_CUDNN_TYPE_INT64,
                 1, &plan->scratch_bytes) &&
      is_affordable(&plan->graph, plan->scratch_bytes)) {
    plan->descriptor = descriptor;
  }
}

// Keeps the first failure in `refusal`, and takes it from the pool so that others can be tried.
static void set_failure_aside(wf_dnn_pool *pool, char refusal[sizeof pool->failure]) {
  if (!refusal[0]) memcpy(refusal, pool->failure, sizeof pool->failure);
  pool->failure[0] = 0;
}

static void try_heuristic(const wf_dnn *dnn, wf_dnn_plan *plan, void *graph, uint32_t mode,
                          char *refusal) {
  wf_dnn_pool *pool = &plan->pool;
  void *heuristic =
      WF_DNN_DESCRIBE(pool, ENGINEHEUR, WF_DNN_PART(ENGINEHEUR_OPERATION_GRAPH, graph),
                      WF_DNN_ONE(ENGINEHEUR_MODE, HEUR_MODE, &mode),
                      WF_DNN_PART(ENGINEHEUR_DEVICEPROP, dnn->absent_gpu));
  void *candidates[MAX_CANDIDATES];
  for (int i = 0; i < MAX_CANDIDATES; i++)
    candidates[i] = wf_dnn_blank(pool, WF_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  int64_t count = wf_dnn_get(pool, heuristic, WF_CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             WF_CUDNN_TYPE_BACKEND_DESCRIPTOR, MAX_CANDIDATES, (void *)candidates);
  if (count == 0) wf_dnn_check(pool, WF_CUDNN_STATUS_NOT_SUPPORTED, "offer an engine");
  set_failure_aside(pool, refusal);
  for (int64_t i = 0; i < count && !plan->descriptor; i++) {
    try_candidate(dnn, plan, candidates[i]);
    set_failure_aside(pool, refusal);
  }
}

// cuDNN's cache of kernels for dynamic shapes is not used: attention that took its kernel from a
// graph of other sizes made illegal accesses.
static void make_plan(wf_dnn *dnn, wf_dnn_plan *plan) {
  wf_dnn_pool *pool = &plan->pool;
  if (!dnn->absent_gpu) {
    if (!dnn->handle && !wf_dnn_check(pool, wf_cudnn.create(&dnn->handle), "start"))
      dnn->handle = NULL;
    if (dnn->handle)
      wf_dnn_check(pool, wf_cudnn.set_stream(dnn->handle, dnn->queue), "use a stream");
  }
  void *graph = wf_dnn_describe_graph(pool, &plan->graph, dnn->handle);
  char refusal[sizeof pool->failure] = "";
  set_failure_aside(pool, refusal);
  if (graph) try_heuristic(dnn, plan, graph, WF_CUDNN_HEUR_MODE_A, refusal);
  if (graph && !plan->descriptor)
    try_heuristic(dnn, plan, graph, WF_CUDNN_HEUR_MODE_FALLBACK, refusal);
  if (plan->descriptor) return;
  if (!refusal[0])
    snprintf(refusal, sizeof refusal, "its engines lose accuracy, or take too much memory");
  memcpy(pool->failure, refusal, sizeof refusal);
  wf_dnn_pool_free(pool);
}

static void forget_old_plans(wf_dnn *dnn) {
  int idle = 0;
  for (wf_dnn_plan **link = &dnn->plans, *plan; (plan = *link);) {
    if (plan->users || ++idle <= MAX_IDLE_PLANS) {
      link = &plan->next;
      continue;
    }
    if (dnn->handle) wf_cu.stream_wait(dnn->queue);  // its last run may be there yet
    *link = plan->next;
    wf_dnn_pool_free(&plan->pool);
    free(plan);
  }
}

wf_dnn_plan *wf_dnn_find_plan(wf_dnn *dnn, const wf_dnn_graph *graph) {
  wf_dnn_plan *plan = dnn->plans;
  while (plan && memcmp(&plan->graph, graph, sizeof *graph) != 0) plan = plan->next;
  if (!plan) {
    forget_old_plans(dnn);
    plan = calloc(1, sizeof *plan);
    if (!plan) return NULL;
    plan->graph = *graph;
    int64_t start = wf_profile_begin();
    make_plan(dnn, plan);
    if (start) wf_profile_end(start, WF_PROFILE_COMPILE, NULL, "plan in cuDNN", 0);
    plan->next = dnn->plans;
    dnn->plans = plan;
  }
  plan->users++;
  return plan;
}
