// Gives a kernel the device's way to multiply squares of 16-bit floats.
#include "backend/gpu/kernels.h"

extern const char wf_gpu_matrix_library_text[];

bool wf_gpu_has_matrices(const wf_gpu_target *target, wf_dtype dtype) {
  if (target->matrices == WF_GPU_NO_MATRICES) return false;
  bool is_vulkans =
      target->matrices == WF_GPU_NV_MATRICES || target->matrices == WF_GPU_KHR_MATRICES;
  return dtype == WF_FLOAT16 || (dtype == WF_BFLOAT16 && !is_vulkans);
}

void wf_gpu_include_matrices(wf_gpu_builder *builder, wf_dtype dtype) {
  static const char *const forms[] = {[WF_GPU_NV_MATRICES] = "NV",
                                      [WF_GPU_KHR_MATRICES] = "KHR",
                                      [WF_GPU_PTX_MATRICES] = "PTX",
                                      [WF_GPU_EMULATED_MATRICES] = "EMULATED"};
  wf_text *text = &builder->constants;
  wf_text_printf(text, "#define MATRICES\n#define %s_MATRICES\n",
                 forms[builder->job->target->matrices]);
  wf_text_printf(text, "#define from_half from_%s\n", wf_dtype_name(dtype));
  wf_text_printf(text, "#define to_half to_%s\n", wf_dtype_name(dtype));
  if (builder->job->target->dialect == WF_GPU_CUDA) {
    wf_text_printf(text, "#define PTX_HALF \"%s\"\n", dtype == WF_FLOAT16 ? "f16" : "bf16");
  }
  wf_gpu_include(builder, wf_gpu_matrix_library_text);
}
