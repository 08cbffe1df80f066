// Work that a process tries only once, such as loading a library, and what came of it.
#pragma once

#include <pthread.h>

#include "core/error.h"

typedef struct wf_once {
  pthread_once_t guard;
  wf_saved_failure outcome;
} wf_once;

#define WF_ONCE_INIT \
  { .guard = PTHREAD_ONCE_INIT }

// The first call runs `work`, while others wait for it. Every call gives its status and message.
wf_status wf_run_once(wf_once *once, wf_status (*work)(void));

// The same for what the caller can do without: this thread's latest failure stays as it was.
bool wf_try_once(wf_once *once, wf_status (*work)(void));
