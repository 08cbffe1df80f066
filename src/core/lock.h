// The graph lock, which guards the evaluated state of all nodes and buffers. Building and releasing
// arrays does not take it, and neither do CPU kernels while they run.
#pragma once

void wf_lock_graph(void);
void wf_unlock_graph(void);

// A call into a user's code, which may use the library or take locks of its own. It must not come
// while the thread holds the graph lock, or owes a job that such a use could wait for.
typedef struct wf_deferred {
  void (*function)(void *context);
  void *context;
  struct wf_deferred *next;
} wf_deferred;

// Makes the call now or, between the next two, at the outermost resume. The lock implies them.
void wf_call_when_safe(wf_deferred *call);
void wf_defer_calls(void);
void wf_resume_calls(void);
