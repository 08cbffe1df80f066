// Which nodes a running transform still needs the inputs of.
//
// A transform marks its function's inputs with a trace, and nodes inherit the mark. While the trace
// is active, evaluating a marked node does not cut it from its inputs.
#pragma once

#include <weft/error.h>

// Gives the calling thread's trace, which starts if this is its outermost transform.
wf_status wf_begin_trace(uint64_t *trace);
void wf_end_trace(void);

bool wf_trace_is_active(uint64_t trace);

// Whether this thread is inside a transform.
bool wf_is_tracing(void);

// Traced nodes that are built inside wf_checkpoint carry the number of its region, so that the
// backward pass computes them again rather than keep them. 0 is no region.
uint32_t wf_new_region(void);
uint32_t wf_current_region(void);

// Sets this thread's region, and returns the one before.
uint32_t wf_swap_region(uint32_t region);

// The mark of a node that this thread builds on an input marked `trace`.
uint64_t wf_inherit_trace(uint64_t trace);
