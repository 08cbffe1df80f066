// Prints fused programs as functions of the kernel language.
#pragma once

#include "backend/gpu/space.h"

// How a kernel goes through a program.
typedef struct wf_gpu_walk {
  const wf_program *program;
  wf_gpu_space space;  // from wf_gpu_space_of_program, and dealt
  int lanes;           // how many neighbours along `lane_range` a call covers
  int lane_range;
  uint32_t staged;  // bit i: loads[i] passes through the kernel's shared array `staged`
  int staged_size;  // how much of that array each takes
} wf_gpu_walk;

// The most lanes that the operands' strides, alignments and sizes allow along `lane_range`.
int wf_gpu_widest_lanes(const wf_gpu_walk *walk);

// Prints these, where <name> is the space's:
//
//   <name>_inputs <name>_load(positions)        reads memory, and computes nothing
//   void <name>_store(inputs, positions)        computes and stores; for a program with stores
//   bits <name>_value(inputs, lane)             its last instruction; for one without
//   void <name>_stage(positions, slot)          for staged loads; <name>_load then takes `slot` too
void wf_gpu_print_program(wf_gpu_builder *builder, const wf_gpu_walk *walk);

// Prints finish(place, bits), which runs the step's epilogue on one result or else stores it, and
// names to_result, which gives those bits. If `column_axis` is not negative, it is finish(row,
// column, bits), where the columns are the axes from there on.
void wf_gpu_print_finish(wf_gpu_builder *builder, int column_axis);

// Prints finish_vector(row, column, vector), for neighbouring results of RESULT_SIZE bytes each.
// Returns how many it takes: `most_lanes`, or a smaller power of two if the operands need that.
int wf_gpu_print_vector_finish(wf_gpu_builder *builder, int column_axis, int most_lanes);

// The same as wf_gpu_print_finish for a first pass, whose finish stores a matrix of `dtype` in the
// workspace. It takes one place if `columns` is 0.
void wf_gpu_print_partial_finish(wf_gpu_builder *builder, wf_dtype dtype, int64_t rows,
                                 int64_t columns);
