// Remembering a first failure.
#include "common/problem.h"

#include <stdarg.h>
#include <stdio.h>

void wf_problem_note(wf_problem *problem, wf_status status, const char *format, ...) {
  if (problem->status) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem->message, sizeof problem->message, format, arguments);
  va_end(arguments);
  problem->status = status;
}

bool wf_problem_check(wf_problem *problem, wf_status status) {
  if (status) wf_problem_note(problem, status, "%s", wf_last_error());
  return problem->status != WF_OK;
}

bool wf_problem_allocated(wf_problem *problem, bool succeeded) {
  if (!succeeded) wf_problem_note(problem, WF_MEMORY_ERROR, "out of memory");
  return succeeded;
}

wf_status wf_problem_raise(const wf_problem *problem) {
  return problem->status ? wf_fail(problem->status, "%s", problem->message) : WF_OK;
}
