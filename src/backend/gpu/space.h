// Index spaces: how a kernel's few flat positions become offsets into strided arrays.
#pragma once

#include "backend/gpu/builder.h"

// An epilogue that runs alone loads its result too.
enum { WF_GPU_MAX_RANGES = 3, WF_GPU_MAX_OPERANDS = WF_MAX_LOADS + 1 + WF_MAX_STORES };

// A shape, and the strides of some operands over it. Its axes are dealt into ranges; printed
// functions take one row-major position in each, named i0, i1 and i2. Strides of 0 and 1 are
// printed as such, and all other strides and lengths become parameters.
typedef struct wf_gpu_space {
  const char *name;  // begins the names of its parameters and functions
  int ndim, operand_count, range_count;
  int64_t shape[WF_MAX_NDIM];
  int64_t strides[WF_GPU_MAX_OPERANDS][WF_MAX_NDIM];
  int first_axis[WF_GPU_MAX_RANGES + 1];  // of each range, and then `ndim`
} wf_gpu_space;

int64_t wf_gpu_element_count(int ndim, const int64_t *shape);

bool wf_gpu_is_row_major(const wf_operand *operand);

// Whether an operand is whole, aligned vectors of 16 bytes along `axis`.
bool wf_gpu_is_in_vectors(const wf_operand *operand, int axis);

// Starts a space with no operands, adds one, and adds a row-major one.
void wf_gpu_space_init(wf_gpu_space *space, const char *name, int ndim, const int64_t *shape);
int64_t *wf_gpu_space_add(wf_gpu_space *space, const int64_t *strides);
int64_t *wf_gpu_space_add_dense(wf_gpu_space *space, const int64_t *shape);

// Starts a space whose operands are a program's loads and then its stores.
void wf_gpu_space_of_program(wf_gpu_space *space, const char *name, const wf_program *program);

// Deals the axes whose bits are set in `second` and `third` into those ranges, and the rest into
// the first. Within each range, it merges the axes that all operands allow.
void wf_gpu_space_deal(wf_gpu_space *space, int range_count, uint32_t second, uint32_t third);

int64_t wf_gpu_range_size(const wf_gpu_space *space, int range);

// An operand's stride along the innermost axis of a range; 0 if the range has one element.
int64_t wf_gpu_inner_stride(const wf_gpu_space *space, int range, int operand);

// Declares the lengths that the next three need, once.
void wf_gpu_declare_space(wf_gpu_builder *builder, const wf_gpu_space *space);

// Print "index i0, index i1", the statements that find the coordinates, and, once for each operand,
// the expression for its offset.
void wf_gpu_print_positions(wf_gpu_builder *builder, const wf_gpu_space *space);
void wf_gpu_print_coordinates(wf_gpu_builder *builder, const wf_gpu_space *space);
void wf_gpu_print_offset(wf_gpu_builder *builder, const wf_gpu_space *space, int operand);

// Prints all three as the function <name>_offset.
void wf_gpu_print_offset_function(wf_gpu_builder *builder, const wf_gpu_space *space, int operand,
                                  const char *name);
