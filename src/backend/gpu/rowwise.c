// Lowers softmax, cross-entropy and norms.
#include "core/kernels/rowwise.h"

#include <math.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_rowwise_text[];

enum {
  SHORTEST_VECTOR_ROW = 128,
  MOST_HELD_BYTES = 128  // half of the registers of a thread in the largest group
};

// All the lanes that 16 bytes hold, or 1: with few choices, a changing width meets few kernels.
static int lanes_of_inputs(const wf_step *step, int64_t width) {
  const wf_rowwise_attributes *how = step->attributes;
  int lanes = 16 / (int)wf_dtype_size(step->inputs[0].dtype);
  bool is_aligned = step->inputs[0].alignment == 16 &&
                    (!wf_rowwise_takes_cotangent(how->op) || step->inputs[1].alignment == 16);
  return is_aligned && width >= SHORTEST_VECTOR_ROW && width % lanes == 0 ? lanes : 1;
}

// Many rows are bound by memory, and want several loads in flight from each thread. A few rows end
// soonest with as many threads as they can use.
static int choose_team(const wf_gpu_job *job, int64_t rows, int64_t vectors, int most_held) {
  static const int teams[] = {8, 32, 128, 256, 512, 1024};
  int64_t each = wf_gpu_is_filled(job, rows * vectors / 4) ? wf_min64(most_held, 4) : 1;
  size_t choice = 0;
  while (choice + 1 < WF_COUNT_OF(teams) && teams[choice] * each < vectors &&
         teams[choice + 1] <= job->target->max_group_size) {
    choice++;
  }
  return teams[choice];
}

wf_status wf_gpu_lower_rowwise(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_rowwise_attributes *how = step->attributes;
  const wf_operand *x = &step->inputs[0];
  int64_t width = x->shape[x->ndim - 1], rows = wf_gpu_element_count(x->ndim - 1, x->shape);
  wf_gpu_builder builder = {.job = job, .in_place = wf_rowwise_works_in_place(how->op)};
  int lanes = lanes_of_inputs(step, width);
  if (wf_rowwise_reduces(how->op)) {
    wf_gpu_print_finish(&builder, -1);
  } else {
    lanes = wf_gpu_print_vector_finish(&builder, x->ndim - 1, lanes);
  }
  int vector_bytes = lanes * (int)wf_dtype_size(wf_gpu_sum_dtype(x->dtype))
                     << wf_rowwise_takes_cotangent(how->op);
  int most_held = (int)wf_min64(MOST_HELD_BYTES / vector_bytes, 8), held = 1;
  int team = choose_team(job, rows, width / lanes, most_held);
  while (held < most_held && (int64_t)team * held * lanes < width) held *= 2;
  bool is_resident = (int64_t)team * held * lanes >= width;
  int group_size = (int)wf_max64(team, WF_GPU_GROUP_SIZE);

  wf_gpu_element_type(&builder, x->dtype);
  wf_gpu_team(&builder, team);
  wf_gpu_constant(&builder, "LANES", lanes);
  wf_gpu_constant(&builder, "HELD", is_resident || lanes == 1 ? held : held / 2);
  wf_gpu_constant(&builder, "RESIDENT", is_resident);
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
  return wf_gpu_add_launch(&builder, wf_gpu_rowwise_text, wf_ceil_div(rows, group_size / team),
                           group_size);
}
