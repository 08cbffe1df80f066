// Decides whether cuDNN takes a step, and binds its graph to the memory of each run.
#include "backend/cuda/dnn.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/settings.h"
#include "core/error.h"
#include "core/profile.h"

static void explain(const wf_step *step, const char *verdict, const char *detail) {
  if (!wf_cuda_explains()) return;
  wf_profile_entry described = {0};
  wf_describe_step(step, &described);
  fprintf(stderr, "cuDNN %s %s: %s\n", verdict, described.name, detail);
}

static wf_status make_call(wf_dnn *dnn, const wf_step *step, const wf_dnn_draft *draft,
                           wf_dnn_call **call) {
  wf_dnn_call *made = calloc(1, sizeof *made);
  if (made) made->plan = wf_dnn_find_plan(dnn, &draft->graph);
  if (!made || !made->plan) {
    free(made);
    return wf_out_of_memory();
  }
  if (!made->plan->descriptor) {
    explain(step, "refuses", made->plan->pool.failure);
    wf_dnn_free(made);
    return WF_OK;
  }
  char engine[32];
  snprintf(engine, sizeof engine, "engine %" PRId64, made->plan->engine);
  explain(step, "runs", engine);
  made->step = step;
  memcpy(made->values, draft->values, sizeof made->values);
  made->scratch_offset = draft->workspace_bytes;
  made->workspace_bytes = draft->workspace_bytes + (size_t)made->plan->scratch_bytes;
  *call = made;
  return WF_OK;
}

wf_status wf_dnn_prepare(wf_dnn *dnn, const wf_step *step, wf_dnn_call **call) {
  *call = NULL;
  bool is_attention =
      step->kernel == WF_KERNEL_ATTENTION || step->kernel == WF_KERNEL_ATTENTION_GRAD;
  bool is_conv = step->kernel == WF_KERNEL_CONV || step->kernel == WF_KERNEL_CONV_INPUT_GRAD ||
                 step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD;
  if (!is_attention && !is_conv) return WF_OK;
  wf_cuda_use use = wf_cuda_use_of_cudnn();
  wf_dnn_draft draft = {0};
  const char *obstacle = "WEFT_CUDNN is 0";
  if (use != WF_USE_NEVER) {
    obstacle =
        (is_conv ? wf_dnn_draft_conv : wf_dnn_draft_attention)(step, use == WF_USE_ALWAYS, &draft);
  }
  if (!obstacle && wf_dnn_find_library() != WF_OK) obstacle = wf_last_error();
  if (!obstacle) return make_call(dnn, step, &draft, call);
  explain(step, "is not asked for", obstacle);
  return WF_OK;
}

wf_status wf_dnn_run(const wf_dnn *dnn, const wf_dnn_call *call, const wf_run *run) {
  const wf_dnn_graph *graph = &call->plan->graph;
  struct {
    alignas(16) uint32_t bits;  // as every tensor promises to be
  } scalars[WF_DNN_MAX_TENSORS];
  int64_t ids[WF_DNN_MAX_TENSORS], count = 0;
  void *pointers[WF_DNN_MAX_TENSORS];
  for (int id = 1; id <= graph->tensor_count; id++) {
    int64_t value = call->values[id];
    switch (graph->tensors[id].place) {
    case WF_DNN_ADDRESS: pointers[count] = run->addresses[value]; break;
    case WF_DNN_WORKSPACE: pointers[count] = (char *)run->workspace + value; break;
    case WF_DNN_VALUE:
      scalars[count].bits = (uint32_t)value;
      pointers[count] = &scalars[count];
      break;
    default: continue;
    }
    ids[count++] = id;
  }
  void *scratch = call->plan->scratch_bytes ? (char *)run->workspace + call->scratch_offset : NULL;
  wf_dnn_pool pool = {0};
  void *bound = WF_DNN_DESCRIBE(
      &pool, VARIANT_PACK,
      WF_DNN_MANY(VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, (const void *)pointers),
      WF_DNN_MANY(VARIANT_PACK_UNIQUE_IDS, INT64, count, ids),
      WF_DNN_ONE(VARIANT_PACK_WORKSPACE, VOID_PTR, (const void *)&scratch));
  bool ran =
      bound &&
      wf_dnn_check(&pool, wf_cudnn.execute(dnn->handle, call->plan->descriptor, bound), "run");
  wf_dnn_pool_free(&pool);
  return ran ? WF_OK : wf_fail(WF_DEVICE_ERROR, "[%s] %s", call->step->name, pool.failure);
}

void wf_dnn_free(wf_dnn_call *call) {
  if (call) call->plan->users--;
  free(call);
}
