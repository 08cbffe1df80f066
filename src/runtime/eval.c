// Evaluating arrays: one plan for each device that their graph runs on, and the wait for them.
#include <stdlib.h>
#include <string.h>
#include <weft/eval.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/profile.h"
#include "runtime/launch.h"
#include "runtime/stages.h"

// How far a caller may run ahead of a device. Jobs hold memory, so it cannot be without bound.
enum { MAX_JOBS_AHEAD = 16 };

static atomic_int fusion_setting = -1;

static bool fusion_enabled(void) {
  if (fusion_setting < 0) {
    const char *setting = getenv("WEFT_FUSION");
    int unset = -1;
    atomic_compare_exchange_strong(&fusion_setting, &unset, !setting || strcmp(setting, "0") != 0);
  }
  return fusion_setting;
}

bool wf_set_fusion(bool enabled) {
  fusion_enabled();
  return atomic_exchange(&fusion_setting, enabled);
}

// Whether the caller does the CPU's work itself: always, never, or if that cannot take long.
typedef enum pace { AT_ONCE, IN_BACKGROUND, AT_ONCE_IF_BRIEF } pace;

// Needs the graph lock, which guards what the plan remembers of it.
static double effort_of(wf_plan *plan) {
  enum { BYTES_PER_NANOSECOND = 4, FLOPS_PER_NANOSECOND = 20 };
  if (plan->effort > 0) return plan->effort;
  for (int i = 0; i < plan->step_count; i++) {
    wf_profile_entry cost = {0};
    wf_describe_step(&plan->steps[i], &cost);
    plan->effort += 1 + cost.bytes / BYTES_PER_NANOSECOND + cost.flops / FLOPS_PER_NANOSECOND;
  }
  return plan->effort;
}

static bool goes_to_background(pace how, wf_queue queue, wf_plan *plan) {
  enum { BRIEF_NANOSECONDS = 200000000 };
  if (how != AT_ONCE_IF_BRIEF || queue.context->device.kind != WF_CPU) return how != AT_ONCE;
  wf_job *ahead = wf_timeline_newest(queue);
  wf_job_release(ahead);
  return ahead || effort_of(plan) > BRIEF_NANOSECONDS;
}

// What starting an eval has led to.
typedef struct started {
  wf_job *job;
  bool must_run;
  wf_job *spoiler;             // given: an earlier stage's job that met a fault
  wf_waypoint_list waypoints;  // instead of a job, if the graph spans devices
} started;

// For a collected graph that one device computes.
static wf_status plan_and_start(wf_graph *graph, const wf_node_list *targets, pace how,
                                started *outcome) {
  wf_plan *plan = NULL;
  wf_status status = wf_graph_describe(graph, targets->items, targets->count);
  if (!status) status = wf_find_plan(graph, &plan);
  if (status) return status;
  bool in_background = goes_to_background(how, graph->queue, plan);
  status = wf_start_plan(graph, plan, in_background, &outcome->job, &outcome->must_run);
  wf_plan_release(plan);
  return status;
}

static wf_status start_locked(const wf_array *arrays, size_t count, pace how, started *outcome) {
  wf_node_list targets = {0};
  for (size_t i = 0; i < count; i++) {
    if (arrays[i]->buffer) continue;
    if (!targets.items && !WF_RESERVE(&targets, count)) return wf_out_of_memory();
    targets.items[targets.count++] = arrays[i];
  }
  if (!targets.count) return WF_OK;
  wf_graph graph = {.fuse = fusion_enabled(), .spoiler = outcome->spoiler};
  wf_status status = wf_graph_collect(&graph, targets.items, targets.count);
  if (!status) {
    status = wf_find_graph_queue(&graph) ? plan_and_start(&graph, &targets, how, outcome)
                                         : wf_find_waypoints(&graph, &targets, &outcome->waypoints);
  }
  wf_graph_free(&graph);
  free(targets.items);
  return status;
}

// Starts `arrays` if one device computes them all, and else fills `outcome->waypoints`.
static wf_status start(const wf_array *arrays, size_t count, pace how, started *outcome) {
  wf_job_release(outcome->job);
  *outcome = (started){.spoiler = outcome->spoiler};
  wf_defer_calls();
  wf_lock_graph();
  wf_status status = start_locked(arrays, count, how, outcome);
  wf_unlock_graph();
  if (outcome->must_run) wf_job_run(outcome->job);
  wf_resume_calls();
  if (outcome->job && how == IN_BACKGROUND)
    wf_timeline_drain(outcome->job->queue.context, MAX_JOBS_AHEAD);
  return status;
}

static wf_status start_in_stages(wf_waypoint_list waypoints, pace how, started *outcome) {
  wf_array *nodes = malloc(waypoints.count * sizeof(wf_array));
  wf_status status = nodes ? WF_OK : wf_out_of_memory();
  bool commits = false;
  for (size_t i = 0; i < waypoints.count; i++) commits |= waypoints.items[i].commits;
  for (size_t first = 0, end; first < waypoints.count; first = end) {
    end = wf_stage_end(&waypoints, first);
    for (size_t i = first; nodes && i < end; i++) nodes[i - first] = waypoints.items[i].node;
    if (!status) status = start(nodes, end - first, how, outcome);
    for (size_t i = first; i < end; i++) wf_release(waypoints.items[i].node);
    if (status || !commits || !outcome->job || outcome->spoiler) continue;
    wf_job_wait(outcome->job);
    if (outcome->job->faults) outcome->spoiler = wf_job_retain(outcome->job);
  }
  wf_job_release(outcome->spoiler);
  free(nodes);
  free(waypoints.items);
  return status;
}

// Starts `arrays`, and gives the last job that this took, retained, or NULL.
static wf_status start_all(const wf_array *arrays, size_t count, pace how, wf_job **job) {
  for (size_t i = 0; i < count; i++) {
    wf_status status = wf_check(arrays ? arrays[i] : NULL);
    if (status) return status;
  }
  started outcome = {0};
  wf_status status = start(arrays, count, how, &outcome);
  if (outcome.waypoints.items) status = start_in_stages(outcome.waypoints, how, &outcome);
  *job = outcome.job;
  return status;
}

// Where an array's elements come from, as the graph lock lets one see it.
typedef struct origin {
  bool is_evaluated;
  wf_job *writer;       // retained; NULL if no job computes it
  uint64_t fault_mask;  // the writer's faults that spoil it
} origin;

static origin origin_of(wf_array a) {
  wf_lock_graph();
  origin found = {a->buffer != NULL, a->buffer ? wf_job_retain(a->buffer->writer) : NULL,
                  a->fault_mask | WF_DEVICE_FAULT};
  wf_unlock_graph();
  return found;
}

// Waits for an evaluated array, and makes it an error array if its job spoiled it.
static void settle(wf_array a) {
  origin from = origin_of(a);
  if (!from.writer) return;
  wf_job_wait(from.writer);
  wf_array none = NULL, error = from.writer->faults & from.fault_mask ? from.writer->error : NULL;
  if (error && !atomic_compare_exchange_strong(&a->error, &none, wf_retain(error))) {
    wf_release(error);
  }
  wf_job_release(from.writer);
}

// Waits for started arrays and for the last job that they took, and gives the first failure.
static wf_status finish(const wf_array *arrays, size_t count, wf_job *job) {
  wf_status status = WF_OK;
  for (size_t i = 0; i < count; i++) settle(arrays[i]);
  for (size_t i = 0; i < count && !status; i++) status = wf_check(arrays[i]);
  // State that kept its old value has not failed, but the caller must still hear of the fault.
  if (job) wf_job_wait(job);
  return job && job->error && !status ? wf_check(job->error) : status;
}

wf_status wf_eval(const wf_array *arrays, size_t count) {
  wf_job *job = NULL;
  wf_status status = start_all(arrays, count, AT_ONCE, &job);
  if (!status) status = finish(arrays, count, job);
  wf_job_release(job);
  return status;
}

static bool is_written_by(wf_array a, int64_t deadline) {
  wf_job *writer = origin_of(a).writer;
  bool has_ended = !writer || wf_job_wait_until(writer, deadline);
  wf_job_release(writer);
  return has_ended;
}

wf_status wf_eval_within(const wf_array *arrays, size_t count, double seconds, bool *is_done) {
  if (!is_done || !(seconds >= 0))
    return wf_fail(WF_VALUE_ERROR,
                   "[eval_within] needs a time that is not negative, and `is_done`");
  int64_t deadline = wf_profile_clock() + (int64_t)(seconds < 1e9 ? seconds * 1e9 : 1e18);
  wf_job *job = NULL;
  wf_status status = start_all(arrays, count, AT_ONCE_IF_BRIEF, &job);
  *is_done = status || !job || wf_job_wait_until(job, deadline);
  for (size_t i = 0; !status && *is_done && i < count; i++)
    *is_done = is_written_by(arrays[i], deadline);
  if (!status && *is_done) status = finish(arrays, count, job);
  wf_job_release(job);
  return status;
}

wf_status wf_async_eval(const wf_array *arrays, size_t count) {
  wf_job *job = NULL;
  wf_status status = start_all(arrays, count, IN_BACKGROUND, &job);
  wf_job_release(job);
  return status;
}

bool wf_is_ready(wf_array a) {
  if (wf_failed(a)) return true;
  origin from = origin_of(a);
  bool ready = from.is_evaluated && (!from.writer || wf_job_has_ended(from.writer));
  wf_job_release(from.writer);
  return ready;
}
