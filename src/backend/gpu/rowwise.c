// Lowers softmax, cross-entropy and norms.
#include "core/kernels/rowwise.h"

#include <math.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_rowwise_text[];

// Few sizes, so that rows whose length changes meet few kernels.
static int sharers_for(const wf_gpu_job *job, int64_t width) {
  if (width >= 4096 && job->target->max_group_size >= 1024) return 1024;
  return width > 512 ? WF_GPU_GROUP_SIZE : width > 32 ? 32 : 8;
}

wf_status wf_gpu_lower_rowwise(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_rowwise_attributes *how = step->attributes;
  const wf_operand *x = &step->inputs[0];
  int64_t width = x->shape[x->ndim - 1], rows = wf_gpu_element_count(x->ndim - 1, x->shape);
  int sharers = sharers_for(job, width), group_size = (int)wf_max64(sharers, WF_GPU_GROUP_SIZE);
  wf_gpu_builder builder = {.job = job};
  wf_gpu_element_type(&builder, x->dtype);
  wf_gpu_constant(&builder, "SHARERS", sharers);
  wf_gpu_constant(&builder, "IS_NORM", wf_rowwise_is_norm(how->op));
  wf_gpu_constant(&builder, "CENTERS", wf_rowwise_centers(how->op));
  wf_gpu_constant(&builder, "TAKES_COTANGENT", wf_rowwise_takes_cotangent(how->op));
  wf_gpu_constant(&builder, "TAKES_LABELS", wf_rowwise_takes_labels(how->op));
  wf_gpu_constant(&builder, "REDUCES", wf_rowwise_reduces(how->op));
  wf_gpu_constant(&builder, "IN_LOGS", how->op == WF_ROWWISE_LOG_SOFTMAX);
  wf_gpu_array(&builder, "x", x, false);
  if (step->input_count > 1) wf_gpu_array(&builder, "other_input", &step->inputs[1], false);
  wf_gpu_size(&builder, "rows", rows);
  wf_gpu_size(&builder, "width", width);
  wf_gpu_real(&builder, "eps", x->dtype, how->eps);
  wf_gpu_real(&builder, "lowest", x->dtype, -INFINITY);
  wf_gpu_print_finish(&builder, wf_rowwise_reduces(how->op) ? -1 : x->ndim - 1);
  return wf_gpu_add_launch(&builder, wf_gpu_rowwise_text, wf_ceil_div(rows, group_size / sharers),
                           group_size);
}
