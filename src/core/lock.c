// The graph lock.
#include "core/lock.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

static pthread_mutex_t graph_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock;
static wf_deferred *waiting;

void wf_lock_graph(void) {
  pthread_mutex_lock(&graph_mutex);
  holds_lock = true;
}

void wf_unlock_graph(void) {
  wf_deferred *call = waiting;
  waiting = NULL;
  holds_lock = false;
  pthread_mutex_unlock(&graph_mutex);
  while (call) {
    wf_deferred *next = call->next;
    call->function(call->context);
    call = next;
  }
}

void wf_call_unlocked(wf_deferred *call) {
  if (holds_lock) {
    call->next = waiting;
    waiting = call;
  } else {
    call->function(call->context);
  }
}
