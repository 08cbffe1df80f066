// The devices that the runtime has opened.
#pragma once

#include "core/backend.h"

// Opens `device` at first use.
wf_status wf_open_device(wf_device device, wf_context **context);

// Calls `visit` for each device that is open.
void wf_each_context(void (*visit)(wf_context *context));

// The device that does the work meant for `context`: the CPU in a child of fork, which cannot use
// its parent's GPUs, and for NULL.
wf_context *wf_usable_context(wf_context *context);

// Checks a caller's stream, and opens its device.
wf_status wf_resolve_stream(wf_stream stream, wf_queue *queue);

// Sends this thread's ops to `queue`, and returns where they went before.
wf_queue wf_swap_queue(wf_queue queue);
