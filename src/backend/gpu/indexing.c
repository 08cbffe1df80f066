// Lowers the kernels that count, draw bits, or move elements by index.
#include "backend/gpu/kernels.h"
#include "base/util.h"

static int64_t size_of(const wf_operand *operand) {
  return wf_gpu_element_count(operand->ndim, operand->shape);
}

// The unsigned dtype of the same size, so that all dtypes share the kernels that only move bits.
static wf_dtype bits_of(wf_dtype dtype) {
  size_t size = wf_dtype_size(dtype);
  return size == 1 ? WF_UINT8 : size == 2 ? WF_UINT16 : size == 4 ? WF_UINT32 : WF_UINT64;
}

wf_status wf_gpu_lower_arange(wf_gpu_job *job) {
  wf_gpu_builder builder = {.job = job};
  wf_gpu_element_type(&builder, job->step->output.dtype);
  wf_gpu_print_finish(&builder, -1);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_arange_text, size_of(&job->step->output), 1);
}

wf_status wf_gpu_lower_random_bits(wf_gpu_job *job) {
  const wf_operand *keys = &job->step->inputs[0];
  int64_t key_count = size_of(keys) / 2, words = size_of(&job->step->output) / key_count;
  int64_t pairs = wf_ceil_div(words, 2);
  wf_gpu_builder builder = {.job = job};
  wf_gpu_array(&builder, "keys", keys, false);
  wf_gpu_size(&builder, "words", words);
  wf_gpu_divisor(&builder, "pairs", pairs);
  wf_gpu_print_finish(&builder, -1);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_random_bits_text, key_count * pairs, 1);
}

static int64_t *add_broadcast(wf_gpu_space *space, const wf_operand *operand) {
  int64_t *strides = wf_gpu_space_add(space, operand->strides);
  for (int axis = 0; axis < operand->ndim; axis++) {
    if (operand->shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

// Leaves an operand's move along the indexed axis to the kernel.
static void take_out_axis(wf_gpu_builder *builder, int64_t *strides, int axis) {
  wf_gpu_size(builder, "axis_stride", strides[axis]);
  strides[axis] = 0;
}

// Declares one of the step's inputs, which are the space's operands, and prints its offset
// function.
static void print_input(wf_gpu_builder *builder, const wf_gpu_space *space, int input,
                        const char *name, bool written) {
  wf_gpu_array(builder, name, &builder->job->step->inputs[input], written);
  wf_gpu_print_offset_function(builder, space, input, name);
}

wf_status wf_gpu_lower_gather(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_gather_attributes *attributes = step->attributes;
  wf_gpu_builder builder = {.job = job};
  wf_gpu_space space;
  wf_gpu_space_init(&space, "gather", step->output.ndim, step->output.shape);
  take_out_axis(&builder, add_broadcast(&space, &step->inputs[0]), attributes->axis);
  add_broadcast(&space, &step->inputs[1]);
  wf_gpu_space_deal(&space, 1, 0, 0);
  wf_gpu_declare_space(&builder, &space);
  print_input(&builder, &space, 0, "source", false);
  print_input(&builder, &space, 1, "indices", false);

  int64_t count = size_of(&step->output);
  int repeats = wf_gpu_is_filled(job, count / 4) ? 4 : 1;
  wf_gpu_constant(&builder, "REPEATS", repeats);
  wf_gpu_element_type(&builder, bits_of(step->output.dtype));
  wf_gpu_print_finish(&builder, -1);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_gather_text, count, repeats);
}

wf_status wf_gpu_lower_scatter(wf_gpu_job *job) {
  static const char *const op_names[] = {"ASSIGN", "ADD", "PROD", "MAX", "MIN"};
  const wf_scatter_attributes *attributes = job->step->attributes;
  const wf_operand *target = &job->step->inputs[0], *indices = &job->step->inputs[1];
  wf_gpu_builder builder = {.job = job, .in_place = true};
  wf_gpu_space space;
  wf_gpu_space_init(&space, "scatter", indices->ndim, indices->shape);
  take_out_axis(&builder, wf_gpu_space_add_dense(&space, target->shape), attributes->axis);
  wf_gpu_space_add(&space, indices->strides);
  wf_gpu_space_add(&space, job->step->inputs[2].strides);
  wf_gpu_space_deal(&space, 1, 0, 0);
  wf_gpu_declare_space(&builder, &space);
  print_input(&builder, &space, 0, "target", true);
  print_input(&builder, &space, 1, "indices", false);
  print_input(&builder, &space, 2, "updates", false);

  wf_dtype dtype = attributes->op == WF_SCATTER_ASSIGN ? bits_of(target->dtype) : target->dtype;
  for (size_t i = 0; i < WF_COUNT_OF(op_names); i++) {
    wf_gpu_constant(&builder, op_names[i], (int64_t)i);
  }
  wf_gpu_constant(&builder, "OP", attributes->op);
  wf_gpu_constant(&builder, "HAS_ATOMIC_ADD",
                  job->target->dialect == WF_GPU_CUDA || dtype == WF_INT32 || dtype == WF_UINT32);
  if (attributes->op != WF_SCATTER_ASSIGN) {
    wf_text_printf(&builder.constants, "#define compare_and_swap compare_and_swap_%zu\n",
                   8 * wf_dtype_size(dtype));
  }
  wf_gpu_element_type(&builder, dtype);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_scatter_text, size_of(indices), 1);
}
