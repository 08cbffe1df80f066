// Steps that are written by hand, for the tests that need no GPU. Their parts live in one arena.
#pragma once

#include "base/arena.h"
#include "base/util.h"
#include "core/shape.h"
#include "core/step.h"

static wf_arena arena;

#define COPY(type, ...) \
  ((type *)wf_arena_copy(&arena, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))
#define ARRAY(dtype, ...) \
  dense(dtype, WF_COUNT_OF(((int64_t[]){__VA_ARGS__})), COPY(int64_t, __VA_ARGS__))

static inline wf_operand dense(wf_dtype dtype, int ndim, const int64_t *shape) {
  int64_t *strides = WF_ARENA_NEW(&arena, int64_t, ndim);
  wf_dense_strides(ndim, shape, strides);
  return (wf_operand){dtype, ndim, shape, strides, .alignment = 16};
}

static inline wf_operand strided(wf_operand operand, const int64_t *strides) {
  operand.strides = strides;
  return operand;
}

// A program that stores the last of `instructions`, or with no `dtype` stores nothing.
static inline wf_program *program_of(wf_operand load, wf_dtype dtype,
                                     const wf_instruction *instructions, int count) {
  return COPY(wf_program, {.ndim = load.ndim,
                           .shape = load.shape,
                           .instruction_count = count,
                           .load_count = 1,
                           .scalar_count = 1,
                           .store_count = dtype != WF_NO_DTYPE,
                           .instructions = instructions,
                           .loads = COPY(wf_operand, load),
                           .scalars = COPY(int, 0),
                           .stores = COPY(wf_operand, dense(dtype, load.ndim, load.shape)),
                           .stored = COPY(uint8_t, count - 1)});
}

static inline wf_step kernel(wf_kernel_id id, const void *attributes, wf_operand output,
                             int input_count, const wf_operand *inputs) {
  return (wf_step){id, "kernel", attributes, input_count, inputs, .output = output};
}

static inline wf_step with_bias_and_relu(wf_step step) {
  wf_dtype dtype = step.output.dtype;
  int64_t *strides = WF_ARENA_NEW(&arena, int64_t, step.output.ndim);
  strides[step.output.ndim - 1] = 1;
  const wf_instruction *code =
      COPY(wf_instruction, {WF_OP_RESULT, dtype, {0}}, {WF_OP_LOAD, dtype, {0}},
           {WF_OP_ADD, dtype, {0, 1}}, {WF_OP_RELU, dtype, {2}});
  step.epilogue = program_of(strided(step.output, strides), dtype, code, 4);
  return step;
}

static inline wf_window square_window(int64_t side, int64_t size, int64_t stride, int64_t pad) {
  int64_t output = (side + 2 * pad - size) / stride + 1;
  return (wf_window){2,          {size, size}, {stride, stride}, {1, 1},
                     {pad, pad}, {side, side}, {output, output}};
}

static inline wf_step conv_in(wf_dtype dtype, wf_kernel_id id, wf_window window, int64_t batch,
                              int64_t channels, int64_t features, int64_t groups) {
  wf_operand x = ARRAY(dtype, batch, window.input[0], window.input[1], channels);
  wf_operand w = ARRAY(dtype, features, window.size[0], window.size[1], channels / groups);
  wf_operand y = ARRAY(dtype, batch, window.output[0], window.output[1], features);
  const wf_conv_attributes *attributes = COPY(wf_conv_attributes, {window, groups});
  if (id == WF_KERNEL_CONV_INPUT_GRAD) return kernel(id, attributes, x, 2, COPY(wf_operand, y, w));
  if (id == WF_KERNEL_CONV_WEIGHT_GRAD) return kernel(id, attributes, w, 2, COPY(wf_operand, x, y));
  return with_bias_and_relu(kernel(id, attributes, y, 2, COPY(wf_operand, x, w)));
}

static inline int free_samples(void **state) {
  (void)state;
  wf_arena_free(&arena);
  return 0;
}
