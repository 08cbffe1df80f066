// Error arrays that no scope owns, for the parts of the engine that keep a failure for later.
#pragma once

#include <weft/error.h>

// The error array for a lack of memory, which needs none itself.
extern struct wf_node wf_out_of_memory_node;

// Records a lack of host memory as this thread's latest failure.
wf_status wf_out_of_memory(void);

// A retained error array. It does not touch this thread's latest failure.
wf_array wf_new_error(wf_status kind, const char *message);
