// The graph lock, and the calls that wait for a thread to leave the engine.
#include "core/lock.h"

#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t graph_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local size_t deferrals;
static _Thread_local wf_deferred *waiting;

void wf_defer_calls(void) { deferrals++; }

void wf_resume_calls(void) {
  if (--deferrals) return;
  wf_deferred *call = waiting;
  waiting = NULL;
  while (call) {
    wf_deferred *next = call->next;
    call->function(call->context);
    call = next;
  }
}

void wf_call_when_safe(wf_deferred *call) {
  wf_defer_calls();
  call->next = waiting;
  waiting = call;
  wf_resume_calls();
}

void wf_lock_graph(void) {
  wf_defer_calls();
  pthread_mutex_lock(&graph_mutex);
}

void wf_unlock_graph(void) {
  pthread_mutex_unlock(&graph_mutex);
  wf_resume_calls();
}
