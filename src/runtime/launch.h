// Running a plan on the nodes of one graph.
#pragma once

#include "core/job.h"
#include "plan/plan.h"

// Gives the plan memory, starts it, and leaves its results evaluated, with buffers that `*job`
// fills; that is NULL if there is nothing to compute. Needs the graph lock, and frees the graph.
//
// All that can fail comes before the first write, so a failure changes no array. If `*must_run` is
// set, the caller passes the job to wf_job_run after letting go of the lock.
wf_status wf_start_plan(wf_graph *graph, wf_plan *plan, bool in_background, wf_job **job,
                        bool *must_run);
