// Evaluating arrays: one plan for each device that their graph runs on, and the wait for them.
#include <stdlib.h>
#include <string.h>
#include <weft/eval.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/kernels/collective.h"
#include "core/profile.h"
#include "runtime/devices.h"
#include "runtime/launch.h"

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

// The device that computes a node; NULL if it is evaluated, or is a constant that any can.
static wf_context *context_of(wf_array node) {
  return node->buffer || !node->queue.context ? NULL : wf_usable_context(node->queue.context);
}

// Sets the graph's queue to that of its last node. False if it needs more than one device.
static bool choose_queue(wf_graph *graph) {
  graph->queue = (wf_queue){0};
  for (size_t i = 0; i < graph->order.count; i++) {
    wf_array node = graph->order.items[i];
    wf_context *context = context_of(node);
    if (!context) continue;
    if (graph->queue.context && graph->queue.context != context) return false;
    graph->queue = (wf_queue){context, node->queue.stream};
  }
  graph->queue.context = wf_usable_context(graph->queue.context);
  return true;
}

// A retained node that must be evaluated before the next stage can be.
typedef struct waypoint {
  wf_array node;
  wf_context *context;
  size_t stage;  // above those of the nodes that it takes from another device
  bool commits;
} waypoint;
typedef WF_VECTOR(waypoint) waypoint_list;

static int compare_waypoints(const void *left, const void *right) {
  const waypoint *a = left, *b = right;
  if (a->stage != b->stage) return a->stage < b->stage ? -1 : 1;
  return (uintptr_t)a->context < (uintptr_t)b->context ? -1 : a->context != b->context;
}

// Lists the targets, and the nodes that another device reads, in an order that can be evaluated.
// Updates of state come after all else, so that a fault on any device can stop them all.
// Collectives are listed too, none in an earlier stage than the one before it.
static wf_status find_waypoints(const wf_graph *graph, const wf_node_list *targets,
                                waypoint_list *waypoints) {
  size_t count = graph->order.count;
  waypoint *all = waypoints->items = calloc(count, sizeof *all);
  if (!all) return wf_out_of_memory();
  const waypoint *collective = NULL;
  for (size_t i = 0; i < count; i++) {
    wf_array node = graph->order.items[i];
    all[i].context = context_of(node);
    all[i].commits = all[i].context && wf_op_of(node) == WF_OP_COMMIT;
    if (all[i].commits) all[i] = (waypoint){node, all[i].context, count, true};
    for (int j = 0; j < wf_operand_count(node); j++) {
      waypoint *input = &all[node->inputs[j]->visit];
      bool moves = input->context && (input->context != all[i].context || all[i].commits);
      if (moves) input->node = node->inputs[j];
      if (input->stage + moves > all[i].stage) all[i].stage = input->stage + moves;
    }
    if (!all[i].context || !wf_is_collective(node->primitive)) continue;
    size_t least = collective ? collective->stage + (collective->context != all[i].context) : 0;
    if (all[i].stage < least) all[i].stage = least;
    all[i].node = node;
    collective = &all[i];
  }
  for (size_t i = 0; i < targets->count; i++)
    all[targets->items[i]->visit].node = targets->items[i];
  for (size_t i = 0; i < count; i++) {
    if (wf_retain(all[i].node)) all[waypoints->count++] = all[i];
  }
  qsort(all, waypoints->count, sizeof *all, compare_waypoints);
  return WF_OK;
}

// Whether the caller does the CPU's work itself: always, never, or if that cannot take long.
typedef enum pace { AT_ONCE, IN_BACKGROUND, AT_ONCE_IF_BRIEF } pace;

// Needs the graph lock, which guards the plan's effort.
static bool goes_to_background(pace how, const wf_graph *graph, wf_plan *plan) {
  enum { BRIEF_NANOSECONDS = 200000000, BYTES_PER_NANOSECOND = 4, FLOPS_PER_NANOSECOND = 20 };
  if (how != AT_ONCE_IF_BRIEF || graph->queue.context->device.kind != WF_CPU) return how != AT_ONCE;
  for (int i = plan->effort ? plan->step_count : 0; i < plan->step_count; i++) {
    wf_profile_entry cost = {0};
    wf_describe_step(&plan->steps[i], &cost);
    plan->effort += 1 + cost.bytes / BYTES_PER_NANOSECOND + cost.flops / FLOPS_PER_NANOSECOND;
  }
  wf_job *ahead = wf_timeline_newest(graph->queue);
  wf_job_release(ahead);
  return ahead || plan->effort > BRIEF_NANOSECONDS;
}

// What starting an eval has led to.
typedef struct started {
  wf_job *job;
  bool must_run;
  wf_job *spoiler;          // given: an earlier stage's job that met a fault
  waypoint_list waypoints;  // instead of a job, if the graph spans devices
} started;

static wf_status start_locked(const wf_array *arrays, size_t count, pace how, started *outcome) {
  wf_node_list targets = {0};
  for (size_t i = 0; i < count; i++) {
    if (arrays[i]->buffer) continue;
    if (!targets.items && !WF_RESERVE(&targets, count)) return wf_out_of_memory();
    targets.items[targets.count++] = arrays[i];
  }
  if (!targets.count) return WF_OK;
  wf_graph graph = {.fuse = fusion_enabled(), .spoiler = outcome->spoiler};
  wf_plan *plan = NULL;
  wf_status status = wf_graph_collect(&graph, targets.items, targets.count);
  if (!status && !choose_queue(&graph)) {
    status = find_waypoints(&graph, &targets, &outcome->waypoints);
  } else if (!status) {
    status = wf_graph_describe(&graph, targets.items, targets.count);
    if (!status) status = wf_find_plan(&graph, &plan);
    if (!status)
      status = wf_launch(&graph, plan, goes_to_background(how, &graph, plan), &outcome->job,
                         &outcome->must_run);
  }
  wf_plan_release(plan);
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

static wf_status start_in_stages(waypoint_list waypoints, pace how, started *outcome) {
  wf_array *nodes = malloc(waypoints.count * sizeof(wf_array));
  wf_status status = nodes ? WF_OK : wf_out_of_memory();
  bool commits = false;
  for (size_t i = 0; i < waypoints.count; i++) commits |= waypoints.items[i].commits;
  for (size_t first = 0, end = 0; first < waypoints.count; first = end) {
    while (end < waypoints.count &&
           !compare_waypoints(&waypoints.items[first], &waypoints.items[end])) {
      if (nodes) nodes[end - first] = waypoints.items[end].node;
      end++;
    }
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

// The job that computes an evaluated array, retained; NULL if there is none.
static wf_job *writer_of(wf_array a, bool *evaluated, uint64_t *fault_mask) {
  wf_lock_graph();
  *evaluated = a->buffer != NULL;
  *fault_mask = a->fault_mask | WF_DEVICE_FAULT;
  wf_job *writer = a->buffer ? wf_job_retain(a->buffer->writer) : NULL;
  wf_unlock_graph();
  return writer;
}

// Waits for an evaluated array, and makes it an error array if its job spoiled it.
static void settle(wf_array a) {
  bool evaluated;
  uint64_t fault_mask;
  wf_job *writer = writer_of(a, &evaluated, &fault_mask);
  if (writer) wf_job_wait(writer);
  if (writer && writer->faults & fault_mask) {
    wf_array none = NULL;
    if (!atomic_compare_exchange_strong(&a->error, &none, wf_retain(writer->error))) {
      wf_release(writer->error);
    }
  }
  wf_job_release(writer);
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
  bool evaluated;
  uint64_t fault_mask;
  wf_job *writer = writer_of(a, &evaluated, &fault_mask);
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
  bool evaluated;
  uint64_t fault_mask;
  wf_job *writer = writer_of(a, &evaluated, &fault_mask);
  bool ready = evaluated && (!writer || wf_job_has_ended(writer));
  wf_job_release(writer);
  return ready;
}
