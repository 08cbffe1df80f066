// The way into the dense kernels: it picks one by the step's kind and dtype.
#include "backend/cpu/dense/winograd/winograd.h"
#include "backend/cpu/dense/work.h"
#include "backend/cpu/epilogue.h"

// The files in real/ are compiled twice: to compute in float32, and in float64.
#define REAL_KERNELS(X)                    \
  X(ROWWISE, wf_rowwise)                   \
  X(ROPE_ANGLES, wf_rope_angles)           \
  X(ATTENTION, wf_attention)               \
  X(ATTENTION_GRAD, wf_attention_grad)     \
  X(MATMUL, wf_matmul)                     \
  X(GATHER_MM, wf_indexed_matmul)          \
  X(SEGMENTED_MM, wf_indexed_matmul)       \
  X(QUANTIZED_MM, wf_indexed_matmul)       \
  X(CONV, wf_conv)                         \
  X(CONV_INPUT_GRAD, wf_conv_input_grad)   \
  X(CONV_WEIGHT_GRAD, wf_conv_weight_grad) \
  X(ADD_PATCHES, wf_add_patches)           \
  X(MAX_POOL, wf_max_pool)                 \
  X(MAX_UNPOOL, wf_max_unpool)

#define DECLARE(id, name) \
  extern const wf_cpu_kernel WF_ISA_NAME(name##_f32), WF_ISA_NAME(name##_f64);
#define ENTRY(id, name) [WF_KERNEL_##id] = {&WF_ISA_NAME(name##_f32), &WF_ISA_NAME(name##_f64)},

REAL_KERNELS(DECLARE)
extern const wf_cpu_kernel WF_ISA_NAME(wf_integer_max_pool), WF_ISA_NAME(wf_winograd_conv),
    WF_ISA_NAME(wf_winograd_weight_grad);

static const wf_cpu_kernel *const real_kernels[WF_KERNEL_COUNT][2] = {REAL_KERNELS(ENTRY)};

static int64_t size_of(const wf_operand *operand) {
  for (int a = 0; a < operand->ndim; a++) {
    if (operand->shape[a] == 0) return 0;
  }
  int64_t size = 1;
  for (int a = 0; a < operand->ndim; a++) size *= operand->shape[a];
  return size;
}

// With an empty input every sum is empty, so the other kernels never meet one.
typedef struct zeros {
  const wf_epilogue *epilogue;
  int64_t size;
} zeros;

static wf_status prepare_zeros(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  zeros *state = WF_ARENA_NEW(arena, zeros, 1);
  if (!state) return wf_cpu_out_of_memory();
  prepared->state = state;
  state->size = size_of(&step->output);
  wf_dtype accumulator = step->output.dtype == WF_FLOAT64 ? WF_FLOAT64 : WF_FLOAT32;
  return wf_epilogue_prepare(step, accumulator, state->size, arena, &state->epilogue);
}

static void run_zeros(const void *opaque, const wf_launch *launch) {
  static const double values[512];
  const zeros *state = opaque;
  for (int64_t done = 0; done < state->size; done += WF_COUNT_OF(values)) {
    int64_t count = wf_min64(WF_COUNT_OF(values), state->size - done);
    wf_epilogue_apply(state->epilogue, launch, &(wf_block){values, count, 0, done, 1, count});
  }
}

// Whether the step is an input's gradient that the kernel of the convolution itself can give.
static bool is_turned_conv(const wf_step *step) {
  if (step->kernel != WF_KERNEL_CONV_INPUT_GRAD) return false;
  const wf_conv_attributes *how = step->attributes;
  const wf_operand *w = &step->inputs[1];
  bool suits = how->groups > 1 && w->shape[0] == how->groups && w->shape[w->ndim - 1] == 1;
  for (int a = 0; a < how->window.rank; a++) suits &= how->window.stride[a] == 1;
  return suits;
}

static const wf_cpu_kernel *kernel_for(const wf_step *step) {
  static const wf_cpu_kernel zeros_kernel = {prepare_zeros, run_zeros, true};
  wf_dtype dtype = step->output_count ? step->outputs[0].dtype : step->output.dtype;
  if (!wf_dtype_is_float(dtype)) return &WF_ISA_NAME(wf_integer_max_pool);
  for (int i = 0; i < step->input_count; i++) {
    if (size_of(&step->inputs[i]) == 0) return &zeros_kernel;
  }
  if (wf_winograd_suits(step)) {
    return step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD ? &WF_ISA_NAME(wf_winograd_weight_grad)
                                                      : &WF_ISA_NAME(wf_winograd_conv);
  }
  return real_kernels[is_turned_conv(step) ? WF_KERNEL_CONV : step->kernel][dtype == WF_FLOAT64];
}

typedef struct choice {
  const wf_cpu_kernel *kernel;
  const void *state;
} choice;

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  choice *chosen = WF_ARENA_NEW(arena, choice, 1);
  if (!chosen) return wf_cpu_out_of_memory();
  chosen->kernel = kernel_for(step);
  wf_status status = chosen->kernel->prepare(step, arena, prepared);
  chosen->state = prepared->state;
  prepared->state = chosen;
  return status;
}

static void run(const void *state, const wf_launch *launch) {
  const choice *chosen = state;
  chosen->kernel->run(chosen->state, launch);
}

const wf_cpu_kernel WF_ISA_NAME(wf_dense_kernel) = {prepare, run, true};
