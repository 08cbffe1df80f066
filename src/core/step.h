// A plan as a back end sees it: a list of steps whose shapes and strides are fixed, and whose
// addresses and scalars change from run to run.
#pragma once

#include "core/attributes.h"
#include "core/primitive.h"
#include "core/scalar.h"

// Caps on one fused program.
enum { WF_MAX_INSTRUCTIONS = 128, WF_MAX_LOADS = 24, WF_MAX_SCALARS = 32, WF_MAX_STORES = 8 };

// An array in memory. Nothing outside its elements may be read or written.
typedef struct wf_operand {
  wf_dtype dtype;
  int ndim;
  const int64_t *shape;
  const int64_t *strides;  // in elements; zero or negative too
  int address;             // its first element is at wf_run.addresses[address]
  int alignment;           // which is a multiple of this power of two, at most 16
} wf_operand;

// Instructions beside the scalar ops.
enum {
  WF_OP_LOAD = WF_OP_COUNT,  // the element of loads[arguments[0]]
  WF_OP_SCALAR,              // wf_run.scalars[scalars[arguments[0]]]
  WF_OP_RESULT               // in an epilogue, the kernel's result, rounded to its dtype
};

typedef struct wf_instruction {
  uint8_t op;            // a wf_scalar_op, or one of the above
  uint8_t dtype;         // of the value that it gives
  uint8_t arguments[3];  // for a scalar op, the earlier instructions that it takes; the rest are 0
} wf_instruction;

// Scalar ops that run once for each element of `shape`, which every load and store has too.
// The instructions alone are its structure: they hold no size, address or scalar value. A store may
// be the very memory of a load of the same element size and strides, so each element's loads must
// come before its stores, and no element may be computed twice. Stores overlap nothing else.
typedef struct wf_program {
  int ndim;
  const int64_t *shape;
  int instruction_count, load_count, scalar_count, store_count;
  const wf_instruction *instructions;
  const wf_operand *loads;
  const int *scalars;
  const wf_operand *stores;
  const uint8_t *stored;  // the instruction whose value each store takes
} wf_program;

typedef struct wf_step {
  wf_kernel_id kernel;
  const char *name;
  const void *attributes;

  // For a kernel that updates its first input, inputs[0] is the output.
  int input_count;
  const wf_operand *inputs;

  // Row-major, and apart from every input but as wf_rowwise_works_in_place allows. With an epilogue
  // it has a type and no memory.
  wf_operand output;

  // A kernel with several results has no epilogue. They are row-major parts of `output`.
  int output_count;
  const wf_operand *outputs;

  // A map step is only this. A reduce step has no inputs, and reduces the value of this program's
  // last instruction; its shape is the input's, and it has no stores.
  const wf_program *program;

  // If not NULL, it takes the kernel's result and does the storing. It has the output's shape,
  // in which axes may be split. Its stores never share memory with its loads.
  const wf_program *epilogue;

  // What a bad index in either program sets in wf_fault.mask, as does a kernel that `can_fail`.
  uint32_t fault_bit;
  bool can_fail;

  // Where its workspace lies, from wf_run.workspace: 0 for the shared one, and otherwise a multiple
  // of 256 that is known only once the steps have been prepared.
  int64_t workspace_offset;
  int moment;  // the planner's: when it runs, as the lifetimes of memory are counted
} wf_step;

typedef enum wf_fault_kind {
  WF_FAULT_INDEX,
  WF_FAULT_SINGULAR,  // for these three, `index` is the matrix's place in its batch
  WF_FAULT_NOT_POSITIVE_DEFINITE,
  WF_FAULT_NO_CONVERGENCE,
  WF_FAULT_PEER_FAILED,   // the rest are collectives'
  WF_FAULT_PEER_LEFT,     // `index` is its rank
  WF_FAULT_DISAGREEMENT,  // `index` and `length` are the fewest and the most bytes
  WF_FAULT_TRANSPORT,     // `index` is MPI's code
  WF_FAULT_FORKED
} wf_fault_kind;

// What went wrong while a plan ran. It starts as zeros, apart from a mask that the run may give.
typedef struct wf_fault {
  uint32_t mask;  // each step that meets a bad index ORs its bit in; commit tests for any
  uint32_t kind;  // set, with the rest, by the step that found the mask zero
  int64_t index, length;
} wf_fault;

// What changes between the runs of a plan.
typedef struct wf_run {
  void *const *addresses;   // in the device's memory
  const uint64_t *scalars;  // each one element of its instruction's dtype, from the lowest byte
  void *workspace;          // scratch that the steps share, 256-byte aligned, with any contents
  uint32_t initial_faults;  // what wf_fault.mask starts as
} wf_run;

// The run as one step sees it, with that step's workspace.
static inline wf_run wf_run_of_step(const wf_run *run, const wf_step *step) {
  wf_run own = *run;
  if (step->workspace_offset) own.workspace = (char *)run->workspace + step->workspace_offset;
  return own;
}

// Merges neighbouring axes of `shape` wherever all `count` stride lists allow it, and drops axes of
// length 1, all in place. Axes merge only if their bits in `*classes` agree, which it updates; it
// may be NULL. Returns the new rank, which is 0 for a single element.
int wf_collapse_axes(int ndim, int64_t *shape, int64_t *const *strides, int count,
                     uint32_t *classes);
