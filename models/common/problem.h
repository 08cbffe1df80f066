// The first failure of a long run of steps, so that one check covers them all.
#pragma once

#include <weft/error.h>

// Starts as {0}.
typedef struct wf_problem {
  wf_status status;
  char message[1024];
} wf_problem;

// Both do nothing if there is a failure already. The second takes the thread's latest, if `status`
// is one, and returns whether there is any now.
void wf_problem_note(wf_problem *problem, wf_status status, const char *format, ...)
    WF_PRINTF(3, 4);
bool wf_problem_check(wf_problem *problem, wf_status status);

// Notes a lack of memory unless `succeeded`, which it returns.
bool wf_problem_allocated(wf_problem *problem, bool succeeded);

// Makes the failure, if any, the thread's latest, and returns its kind.
wf_status wf_problem_raise(const wf_problem *problem);
