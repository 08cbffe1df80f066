// The graph lock, which guards the evaluated state of all nodes and buffers. Building and releasing
// arrays does not take it, and neither do CPU kernels while they run.
#pragma once

void wf_lock_graph(void);
void wf_unlock_graph(void);

typedef struct wf_deferred {
  void (*function)(void *context);
  void *context;
  struct wf_deferred *next;
} wf_deferred;

// Makes the call now or, if this thread holds the graph lock, once it lets go. It is for calls into
// a user's code, which may use the library or take locks of its own.
void wf_call_unlocked(wf_deferred *call);
