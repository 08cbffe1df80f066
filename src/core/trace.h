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

// The mark of a node that this thread builds on an input marked `trace`.
uint64_t wf_inherit_trace(uint64_t trace);
