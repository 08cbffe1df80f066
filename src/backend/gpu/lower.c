// Says which kernels a GPU has, and hands each step to the function that lowers it.
#include <stdlib.h>
#include <weft/array.h>

#include "backend/gpu/kernels.h"
#include "core/shape.h"

static wf_status (*const lowerers[WF_KERNEL_COUNT])(wf_gpu_job *job) = {
    [WF_KERNEL_MAP] = wf_gpu_lower_map,
    [WF_KERNEL_REDUCE] = wf_gpu_lower_reduce,
    [WF_KERNEL_ARANGE] = wf_gpu_lower_arange,
    [WF_KERNEL_RANDOM_BITS] = wf_gpu_lower_random_bits,
    [WF_KERNEL_FFT] = wf_gpu_lower_fft,
    [WF_KERNEL_GATHER] = wf_gpu_lower_gather,
    [WF_KERNEL_SCATTER] = wf_gpu_lower_scatter,
    [WF_KERNEL_SCAN] = wf_gpu_lower_scan,
    [WF_KERNEL_SORT] = wf_gpu_lower_sort,
    [WF_KERNEL_SEARCH] = wf_gpu_lower_search,
    [WF_KERNEL_MATMUL] = wf_gpu_lower_matmul,
    [WF_KERNEL_GATHER_MM] = wf_gpu_lower_indexed_matmul,
    [WF_KERNEL_SEGMENTED_MM] = wf_gpu_lower_indexed_matmul,
    [WF_KERNEL_QUANTIZED_MM] = wf_gpu_lower_indexed_matmul,
    [WF_KERNEL_DEQUANTIZE] = wf_gpu_lower_dequantize,
    [WF_KERNEL_ROWWISE] = wf_gpu_lower_rowwise,
    [WF_KERNEL_ROPE_ANGLES] = wf_gpu_lower_rope_angles,
    [WF_KERNEL_ATTENTION] = wf_gpu_lower_attention,
    [WF_KERNEL_ATTENTION_GRAD] = wf_gpu_lower_attention,
    [WF_KERNEL_CONV] = wf_gpu_lower_conv,
    [WF_KERNEL_CONV_INPUT_GRAD] = wf_gpu_lower_conv,
    [WF_KERNEL_CONV_WEIGHT_GRAD] = wf_gpu_lower_conv,
    [WF_KERNEL_MAX_POOL] = wf_gpu_lower_pool,
    [WF_KERNEL_MAX_UNPOOL] = wf_gpu_lower_pool,
};

// The largest count or offset for 32-bit indices, with room for the threads that run past an end.
static const int64_t narrow_limit = INT32_MAX - (1 << 24);

bool wf_gpu_has_kernel(const wf_gpu_target *target, const wf_request *request) {
  if (!lowerers[request->kernel]) return false;
  if (lowerers[request->kernel] == wf_gpu_lower_attention && !wf_gpu_fits_attention(request)) {
    return false;
  }
  if (request->kernel == WF_KERNEL_ROPE_ANGLES) return wf_gpu_fits_rope_angles(request);
  if (target->dialect == WF_GPU_CUDA) return true;
  // GLSL has no transcendental functions of doubles.
  if (request->output->dtype == WF_FLOAT64) return false;
  for (int i = 0; i < request->input_count; i++) {
    if (request->inputs[i]->dtype == WF_FLOAT64) return false;
  }
  if (request->kernel != WF_KERNEL_SCATTER || target->has_int64_atomics) return true;
  const wf_scatter_attributes *scatter = request->attributes;
  return scatter->op == WF_SCATTER_ASSIGN || wf_dtype_size(request->output->dtype) < 8;
}

bool wf_gpu_takes_epilogue(const wf_gpu_target *target, const wf_request *request) {
  switch (request->kernel) {
  case WF_KERNEL_MAP:
  case WF_KERNEL_ATTENTION:
  case WF_KERNEL_ATTENTION_GRAD:
  case WF_KERNEL_SCATTER:
  case WF_KERNEL_SCAN:
  case WF_KERNEL_SORT:
  case WF_KERNEL_SEARCH: return false;
  default: return wf_gpu_has_kernel(target, request);
  }
}

static bool are_wide(const wf_operand *operands, int count) {
  for (const wf_operand *operand = operands; operand < operands + count; operand++) {
    int64_t reach = 0;
    for (int axis = 0; axis < operand->ndim; axis++) {
      if (operand->shape[axis] > narrow_limit) return true;
      if (operand->shape[axis]) reach += (operand->shape[axis] - 1) * llabs(operand->strides[axis]);
    }
    if (reach > narrow_limit) return true;
    if (wf_gpu_element_count(operand->ndim, operand->shape) > narrow_limit) return true;
  }
  return false;
}

static bool is_program_wide(const wf_program *program) {
  return program && (wf_gpu_element_count(program->ndim, program->shape) > narrow_limit ||
                     are_wide(program->loads, program->load_count) ||
                     are_wide(program->stores, program->store_count));
}

// Padding lets a window reach further than its arrays do. A conv's attributes begin with one.
static bool is_window_wide(const wf_step *step) {
  if (lowerers[step->kernel] != wf_gpu_lower_conv && lowerers[step->kernel] != wf_gpu_lower_pool) {
    return false;
  }
  const wf_window *window = step->attributes;
  double taps = 1;
  for (int axis = 0; axis < window->rank; axis++) {
    taps *= (double)window->size[axis];
    double reach = (double)window->output[axis] * (double)window->stride[axis] +
                   (double)window->size[axis] * (double)window->dilation[axis] +
                   (double)window->input[axis] + (double)llabs(window->pad_low[axis]);
    if (reach > (double)narrow_limit) return true;
  }
  return taps > (double)narrow_limit;
}

static bool is_wide(const wf_step *step) {
  if (step->kernel == WF_KERNEL_MAP) return is_program_wide(step->program);
  return wf_gpu_element_count(step->output.ndim, step->output.shape) > narrow_limit ||
         are_wide(step->inputs, step->input_count) || is_program_wide(step->program) ||
         is_program_wide(step->epilogue) || is_window_wide(step);
}

wf_status wf_gpu_lower(const wf_gpu_target *target, const wf_step *step, wf_arena *arena,
                       wf_gpu_lowering *lowering) {
  *lowering = (wf_gpu_lowering){0};
  if (!lowerers[step->kernel]) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] there is no GPU kernel for this op", step->name);
  }
  wf_gpu_job job = {target, step, arena, lowering, .wide = is_wide(step)};
  wf_status status = lowerers[step->kernel](&job);
  if (status != WF_OK || job.wide || lowering->workspace_bytes / 4 <= (size_t)narrow_limit) {
    return status;
  }
  // The partial results turned out to outnumber every operand.
  *lowering = (wf_gpu_lowering){0};
  job.wide = true;
  return lowerers[step->kernel](&job);
}

const wf_operand *wf_gpu_stored_result(const wf_step *step) {
  const wf_program *epilogue = step->epilogue;
  for (int i = 0; i < epilogue->store_count && epilogue->store_count > 1; i++) {
    const wf_operand *store = &epilogue->stores[i];
    if (epilogue->instructions[epilogue->stored[i]].op == WF_OP_RESULT &&
        wf_gpu_is_row_major(store))
      return store;
  }
  return NULL;
}

// Runs the epilogue as a map, in which the result is one more load.
wf_status wf_gpu_lower_epilogue(const wf_gpu_target *target, const wf_step *step,
                                const wf_operand *stored_result, size_t result_offset,
                                wf_arena *arena, wf_gpu_lowering *lowering) {
  wf_program program = *step->epilogue;
  wf_instruction instructions[WF_MAX_INSTRUCTIONS];
  for (int i = 0; i < program.instruction_count; i++) {
    instructions[i] = program.instructions[i];
    if (instructions[i].op != WF_OP_RESULT) continue;
    instructions[i].op = WF_OP_LOAD;
    instructions[i].arguments[0] = (uint8_t)program.load_count;
  }
  int64_t strides[WF_MAX_NDIM];
  wf_dense_strides(program.ndim, program.shape, strides);
  wf_operand loads[WF_MAX_LOADS + 1];
  for (int i = 0; i < program.load_count; i++) loads[i] = program.loads[i];
  loads[program.load_count++] =
      stored_result ? *stored_result : (wf_operand){step->output.dtype,  program.ndim,
                                                    program.shape,       strides,
                                                    WF_GPU_IN_WORKSPACE, 16};
  wf_operand stores[WF_MAX_STORES];
  uint8_t stored[WF_MAX_STORES];
  program.store_count = 0;
  for (int i = 0; i < step->epilogue->store_count; i++) {
    if (&program.stores[i] == stored_result) continue;
    stores[program.store_count] = program.stores[i];
    stored[program.store_count++] = program.stored[i];
  }
  program.instructions = instructions;
  program.loads = loads;
  program.stores = stores;
  program.stored = stored;

  const wf_step map = {.kernel = WF_KERNEL_MAP,
                       .name = step->name,
                       .program = &program,
                       .fault_bit = step->fault_bit};
  *lowering = (wf_gpu_lowering){0};
  return wf_gpu_lower_map(
      &(wf_gpu_job){target, &map, arena, lowering, result_offset, is_wide(&map)});
}
