// Error arrays that no scope owns, for the parts of the engine that keep a failure for later.
#pragma once

#include <weft/error.h>

// The error array for a lack of memory, which needs none itself.
extern struct wf_node wf_out_of_memory_node;

// Records a lack of host memory as this thread's latest failure.
wf_status wf_out_of_memory(void);

enum { WF_MESSAGE_SIZE = 2048 };

// A copy of this thread's latest failure, to put back after trying something that may well fail.
typedef struct wf_saved_failure {
  wf_status kind;
  char message[WF_MESSAGE_SIZE];
} wf_saved_failure;

void wf_save_failure(wf_saved_failure *saved);
void wf_restore_failure(const wf_saved_failure *saved);

// A retained error array. It does not touch this thread's latest failure.
wf_array wf_new_error(wf_status kind, const char *message);
