// Runs work once, and keeps its failure for those who ask later.
#include "core/once.h"

// pthread_once passes no argument. Unlike a mutex, it is usable in the child of any fork.
static _Thread_local struct {
  wf_once *once;
  wf_status (*work)(void);
} asked;

static void run_asked(void) {
  wf_once *once = asked.once;  // the work may ask for another
  wf_saved_failure earlier;
  wf_save_failure(&earlier);
  if (asked.work() != WF_OK) wf_save_failure(&once->outcome);
  wf_restore_failure(&earlier);
}

bool wf_try_once(wf_once *once, wf_status (*work)(void)) {
  asked.once = once;
  asked.work = work;
  pthread_once(&once->guard, run_asked);
  return once->outcome.kind == WF_OK;
}

wf_status wf_run_once(wf_once *once, wf_status (*work)(void)) {
  if (!wf_try_once(once, work)) wf_restore_failure(&once->outcome);
  return once->outcome.kind;
}
