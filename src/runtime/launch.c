// Running a plan: binding it to memory, starting its job, and handing the results to their nodes.
#include "runtime/launch.h"

#include <stdlib.h>
#include <string.h>

#include "core/buffer.h"
#include "core/constant.h"
#include "core/error.h"
#include "core/statistics.h"

// A plan with the memory of one run. One allocation holds it and its lists.
typedef struct binding {
  wf_plan *plan;
  wf_run run;
  wf_allocation *arena;
  wf_buffer **buffers;  // for each slot that has one
  uint64_t *masks;      // for each node, the faults that spoil it
} binding;

static binding *new_binding(wf_plan *plan, size_t node_count) {
  binding *bound = calloc(1, sizeof *bound + (plan->scalar_count + node_count) * sizeof(uint64_t) +
                                 (plan->address_count + plan->slot_count) * sizeof(void *));
  if (!bound) return NULL;
  bound->plan = plan;
  plan->references++;
  bound->masks = (uint64_t *)(bound + 1);
  bound->run.scalars = bound->masks + node_count;
  bound->buffers = (wf_buffer **)(bound->masks + node_count + plan->scalar_count);
  bound->run.addresses = (void **)(bound->buffers + plan->slot_count);
  return bound;
}

static void free_binding(binding *bound, void (*release)(wf_buffer *)) {
  for (int i = 0; i < bound->plan->slot_count; i++) {
    if (bound->buffers[i]) release(bound->buffers[i]);
  }
  wf_deallocate(bound->arena);
  wf_plan_release(bound->plan);
  free(bound);
}

// Device addresses are not pointers into any C object, so they move as integers.
static void *advance(void *address, int64_t bytes) { return (void *)((uintptr_t)address + bytes); }

static wf_status bind_slot(binding *bound, const wf_graph *graph, int index, void **address) {
  const wf_slot *slot = &bound->plan->slots[index];
  wf_array node = graph->order.items[slot->node];
  wf_context *context = graph->queue.context;
  if (slot->kind == WF_SLOT_ARENA && bound->arena) {
    *address = advance(bound->arena->memory, slot->arena_offset);
  } else if (slot->kind == WF_SLOT_BUFFER) {
    bound->buffers[index] = wf_buffer_new(context, (size_t)slot->bytes);
    if (!bound->buffers[index]) return wf_last_status();
    return wf_buffer_locate(bound->buffers[index], context, address);
  } else if (slot->kind == WF_SLOT_LEAF) {
    bound->buffers[index] = wf_buffer_retain(node->buffer);
    if (slot->first_step < 0) return WF_OK;  // only viewed, so it need not move
    if (wf_buffer_locate(node->buffer, context, address)) return wf_last_status();
    *address = advance(*address, node->offset);
  }
  return WF_OK;
}

static wf_status bind(binding *bound, const wf_graph *graph) {
  const wf_plan *plan = bound->plan;
  if (plan->arena_bytes || plan->workspace_bytes) {
    bound->arena = wf_allocate(plan->context, plan->arena_bytes + plan->workspace_bytes);
    if (!bound->arena) return wf_last_status();
    bound->run.workspace = advance(bound->arena->memory, plan->arena_bytes);
  }
  void **addresses = (void **)bound->run.addresses;
  for (int i = 0; i < plan->slot_count; i++) {
    if (bind_slot(bound, graph, i, &addresses[i])) return wf_last_status();
  }
  for (int i = 0; i < plan->address_count; i++) {
    const wf_address *address = &plan->addresses[i];
    addresses[i] =
        advance(addresses[plan->slots[address->slot].home], wf_terms_value(graph, address->terms));
  }
  for (int i = 0; i < plan->scalar_count; i++) {
    const wf_constant_attributes *constant = graph->order.items[plan->scalars[i]]->attributes;
    ((uint64_t *)bound->run.scalars)[i] = constant->bits;
  }
  return WF_OK;
}

// Orders `job` after the writers of its inputs, and finds which faults would spoil each node.
static void trace_faults(binding *bound, const wf_graph *graph, wf_job *job) {
  const wf_plan *plan = bound->plan;
  bool any = plan->fault_bits != NULL;
  if (graph->spoiler) wf_job_follow(job, graph->spoiler, UINT64_MAX);
  for (const wf_slot *slot = plan->slots; slot < plan->slots + plan->slot_count; slot++) {
    wf_array leaf = graph->order.items[slot->node];
    if (slot->kind != WF_SLOT_LEAF || slot->first_step < 0 || !leaf->buffer->writer) continue;
    bound->masks[slot->node] = wf_job_follow(job, leaf->buffer->writer, leaf->fault_mask);
    any |= bound->masks[slot->node] != 0;
  }
  for (size_t i = 0; any && i < graph->order.count; i++) {
    wf_array node = graph->order.items[i];
    if (node->buffer) continue;
    if (plan->fault_bits) bound->masks[i] = plan->fault_bits[i];
    // A commit falls back on its second input, so only that can spoil it.
    for (int j = wf_op_of(node) == WF_OP_COMMIT; j < wf_operand_count(node); j++) {
      bound->masks[i] |= bound->masks[node->inputs[j]->visit];
    }
  }
}

static wf_status launch(binding *bound, wf_job *job, wf_fault *fault) {
  wf_context *context = bound->plan->context;
  if ((bound->plan->commits || job->communicates) && wf_job_has_spoiled_input(job)) {
    bound->run.initial_faults = WF_SPOILED_INPUT;
  }
  return context->backend->launch(context, bound->plan->executable, &bound->run, fault,
                                  &job->ticket);
}

static void run_on_cpu(wf_job *job, void *work) {
  wf_fault fault = {0};
  wf_status status = launch(work, job, &fault);
  wf_defer_calls();
  free_binding(work, wf_buffer_end_job);
  wf_job_end(job, status, &fault);
  wf_resume_calls();
}

static bool is_written(const wf_slot *home) {
  return home->kind != WF_SLOT_LEAF || home->overwritten;
}

// `job` is NULL for a plan with no steps, whose results are all empty or views of its leaves.
static void hand_over(const binding *bound, const wf_graph *graph, wf_job *job) {
  const wf_plan *plan = bound->plan;
  for (int i = 0; job && i < plan->slot_count; i++) {
    if (!bound->buffers[i] || !is_written(&plan->slots[i])) continue;
    wf_buffer_set_writer(bound->buffers[i], plan->context, job);
  }
  for (const wf_result *result = plan->results; result < plan->results + plan->result_count;
       result++) {
    wf_array node = graph->order.items[result->node];
    int home = plan->slots[result->address.slot].home;
    node->buffer = wf_buffer_retain(bound->buffers[home]);
    node->offset = wf_terms_value(graph, result->address.terms);
    node->fault_mask = bound->masks[result->node];
    memcpy(node->strides, result->strides, node->ndim * sizeof(int64_t));
    if (plan->slots[home].kind == WF_SLOT_LEAF && !(job && plan->slots[home].overwritten)) {
      wf_array viewed = graph->order.items[plan->slots[home].node];
      node->offset += viewed->offset;
      node->fault_mask = viewed->fault_mask;
    }
  }
  for (int i = 0; i < plan->fused_count; i++) graph->order.items[plan->fused[i]]->was_fused = true;
}

// Cutting a node frees only nodes before it, so those that follow are still there.
static void cut_and_free(wf_graph *graph) {
  wf_end_walk(&graph->order);
  for (size_t i = 0; i < graph->order.count; i++) {
    if (graph->order.items[i]->buffer) wf_cut_inputs(graph->order.items[i]);
  }
  graph->order.count = 0;
  wf_graph_free(graph);
}

// A CPU job owns its binding until it has run.
static bool submit_to_cpu(binding *bound, wf_job *job, bool in_background) {
  for (int i = 0; i < bound->plan->slot_count; i++) {
    if (bound->buffers[i]) wf_buffer_begin_job(bound->buffers[i], job->queue.stream);
  }
  job->run = run_on_cpu;
  job->work = bound;
  return wf_job_submit(job, in_background);
}

static wf_status queue_on_gpu(binding *bound, const wf_graph *graph, wf_job *job) {
  if (job->communicates) wf_timeline_wait_for_collectives(wf_host_context());
  wf_status status = launch(bound, job, NULL);
  if (status == WF_MEMORY_ERROR) return status;
  hand_over(bound, graph, job);
  if (status) {
    wf_job_end(job, status, NULL);  // it may have overwritten inputs, so its results carry the news
  } else {
    wf_job_submit(job, true);
  }
  return WF_OK;
}

static wf_status make_job(binding *bound, const wf_graph *graph, wf_job **job) {
  *job = wf_job_new(graph->queue, bound->plan->slot_count + 1);
  if (!*job) return WF_MEMORY_ERROR;
  (*job)->communicates = bound->plan->communicates;
  trace_faults(bound, graph, *job);
  return WF_OK;
}

// Binds, starts and hands over. Takes over the binding.
static wf_status start(binding *bound, const wf_graph *graph, bool in_background, wf_job **job,
                       bool *must_run) {
  bool has_work = bound->plan->step_count > 0;
  wf_status status = bind(bound, graph);
  if (!status && has_work) status = make_job(bound, graph, job);
  if (!status && has_work && graph->queue.context->device.kind == WF_CPU) {
    hand_over(bound, graph, *job);
    *must_run = !submit_to_cpu(bound, *job, in_background);
    return WF_OK;
  }
  if (!status && has_work) status = queue_on_gpu(bound, graph, *job);
  if (!status && !has_work) hand_over(bound, graph, NULL);
  free_binding(bound, wf_buffer_release);
  return status;
}

wf_status wf_start_plan(wf_graph *graph, wf_plan *plan, bool in_background, wf_job **job,
                        bool *must_run) {
  binding *bound = new_binding(plan, graph->order.count);
  wf_status status = bound ? start(bound, graph, in_background, job, must_run) : wf_out_of_memory();
  if (status) return status;
  wf_totals.evals++;
  wf_totals.steps += plan->step_count;
  wf_totals.in_place += plan->in_place_count;
  cut_and_free(graph);
  return WF_OK;
}
