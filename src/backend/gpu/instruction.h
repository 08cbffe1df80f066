// Prints the instructions of a program, each as a variable v<i> that holds its value's bits.
#pragma once

#include "backend/gpu/printer.h"

// Declares the parameters that a program's instructions use.
void wf_gpu_declare_instructions(wf_gpu_builder *builder, const wf_gpu_walk *walk);

// Prints statements that expect `inputs`, `lane` and, in an epilogue, `result`.
void wf_gpu_print_instructions(wf_gpu_builder *builder, const wf_gpu_walk *walk);

bool wf_gpu_has_op(const wf_program *program, int op);

// Whether the space's operand is read or written as a vector.
static inline bool wf_gpu_is_vector(const wf_gpu_walk *walk, int operand) {
  return walk->lanes > 1 && wf_gpu_inner_stride(&walk->space, walk->lane_range, operand) != 0;
}
