// Lowers the angles of rotary position embedding.
#include "core/kernels/rope.h"

#include <math.h>

#include "backend/gpu/kernels.h"
#include "core/node.h"

extern const char wf_gpu_rope_text[];

// A device that has doubles can use the decomposition for them.
bool wf_gpu_fits_rope_angles(const wf_request *request) {
  return request->output->dtype == WF_FLOAT32 &&
         (request->input_count == 1 || wf_dtype_of(request->inputs[1]) == WF_FLOAT32);
}

// Declares the parts of a precise_number.
static void declare_number(wf_gpu_builder *builder, const char *name, long double value) {
  int exponent;
  uint64_t significand = (uint64_t)ldexpl(frexpl(value, &exponent), 63) << 1;
  wf_gpu_parameter(builder, "u64", (wf_gpu_slot){.value = (int64_t)significand}, "%s_significand",
                   name);
  wf_gpu_parameter(builder, "i32", (wf_gpu_slot){.value = exponent}, "%s_exponent", name);
}

wf_status wf_gpu_lower_rope_angles(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_rope_attributes *how = step->attributes;
  wf_gpu_builder builder = {.job = job};
  wf_gpu_constant(&builder, "INTERLEAVES", how->interleaves != 0);
  wf_gpu_constant(&builder, "HAS_PERIODS", step->input_count > 1);
  wf_gpu_array(&builder, "offsets", &step->inputs[0], false);
  if (step->input_count > 1) wf_gpu_array(&builder, "periods", &step->inputs[1], false);
  wf_gpu_divisor(&builder, "pair_count", how->pair_count);
  wf_gpu_divisor(&builder, "position_count", how->length);
  declare_number(&builder, "rate", fabs(how->scale) / (2 * M_PI));
  declare_number(&builder, "ratio", powl(how->base, -1.0L / (long double)how->pair_count));
  wf_gpu_real(&builder, "radians_each", WF_FLOAT32, copysign(0x1p-63 * M_PI, how->scale));
  wf_gpu_print_finish(&builder, -1);
  int64_t count = wf_gpu_element_count(step->output.ndim, step->output.shape) / 2;
  return wf_gpu_add_flat_launch(&builder, wf_gpu_rope_text, count, 1);
}
