// The one way out of a kernel: blocks of results go through the step's epilogue, or are just
// converted and stored if it has none.
#pragma once

#include "backend/cpu/kernel.h"

#define wf_epilogue_prepare WF_ISA_NAME(wf_epilogue_prepare)
#define wf_epilogue_apply WF_ISA_NAME(wf_epilogue_apply)
#define wf_epilogue_bypass WF_ISA_NAME(wf_epilogue_bypass)

typedef struct wf_epilogue wf_epilogue;

// A rectangle of the output, which is seen as a row-major matrix with rows of `row_length`.
typedef struct wf_block {
  const void *values;  // its results, with any alignment; only they are read, and never written
  int64_t stride;      // in elements, from one row of `values` to the next
  int64_t row, column;
  int64_t rows, columns;
} wf_block;

// Results will come as `accumulator`: float32 for a 16-bit float output, else the output's dtype.
// `row_length` divides the output's size; it is best the product of some trailing axes.
wf_status wf_epilogue_prepare(const wf_step *step, wf_dtype accumulator, int64_t row_length,
                              wf_arena *arena, const wf_epilogue **epilogue);

// Finishes one block. Any thread may call it, and each element is given exactly once.
//
// A call has a fixed cost of some tens of nanoseconds, so blocks should hold a thousand elements or
// more. Short rows run at full vector width if the block spans them (columns == row_length), and
// fastest if it is packed as well (stride == columns).
void wf_epilogue_apply(const wf_epilogue *epilogue, const wf_launch *launch, const wf_block *block);

static inline bool wf_can_bypass_epilogue(const wf_step *step, wf_dtype accumulator) {
  return !step->epilogue && accumulator == step->output.dtype;
}

// The output's memory if applying would only copy results there, so that a kernel may write them
// in place instead; else NULL.
void *wf_epilogue_bypass(const wf_epilogue *epilogue, const wf_launch *launch);
