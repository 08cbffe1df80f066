// Forward-mode differentiation, with no rules of its own. A node's vjp is a linear function of its
// cotangent, and the vjp of that function is the node's jvp.
#include <stdlib.h>
#include <weft/transform.h>

#include "core/error.h"
#include "ops/ops.h"
#include "transform/custom.h"
#include "transform/rules.h"

// Scratch with an element for each input of the node at hand.
typedef struct pushing {
  wf_array node;
  wf_array *tangents, *gradients;
  bool *wanted;
} pushing;

static void pull_back(const wf_array *cotangents, wf_array *gradients, void *context) {
  const pushing *push = context;
  wf_array node = push->node, live[WF_MAX_OUTPUTS];
  for (int i = 0; i < wf_result_count(node); i++) {
    live[i] = wf_is_differentiable(cotangents[i]) ? cotangents[i] : NULL;
  }
  wf_pull_back(node, live, push->wanted, gradients);
  for (int i = 0; i < node->input_count; i++) {
    if (!gradients[i]) gradients[i] = wf_zeros_like(node->inputs[i]);
  }
}

// The tangent of `a`, given those of a tuple's items, or NULL for zeros.
static wf_array zeros_or_tuple(wf_array a, const wf_array *tangents) {
  if (a->primitive != &wf_tuple_primitive) return wf_zeros_like(a);
  wf_array *items = calloc((size_t)a->input_count + 1, sizeof(wf_array));
  if (!items) return &wf_out_of_memory_node;
  for (int i = 0; i < a->input_count; i++)
    items[i] = tangents && tangents[i] ? tangents[i] : wf_zeros_like(a->inputs[i]);
  wf_array tuple = wf_tuple(items, (size_t)a->input_count);
  free(items);
  return tuple;
}

// The results themselves serve as the cotangent: a linear function has the same slope everywhere.
static wf_status push_forward(pushing *push, wf_array *results) {
  wf_array node = push->node, points[WF_MAX_OUTPUTS];
  if (node->primitive == &wf_custom_primitive) return wf_custom_jvp(node, push->tangents, results);
  if (node->primitive == &wf_tuple_primitive)
    return wf_check(*results = zeros_or_tuple(node, push->tangents));
  bool any_differentiable = false;
  for (int i = 0; i < wf_result_count(node); i++) {
    points[i] = wf_result_of(node, i);
    any_differentiable |= wf_failed(points[i]) || wf_is_differentiable(points[i]);
  }
  if (!any_differentiable) return WF_OK;
  wf_traced_call call = {pull_back,       push,
                         points,          (size_t)wf_result_count(node),
                         push->gradients, (size_t)node->input_count};
  return wf_sparse_vjp(&call, push->tangents, results);
}

// A failure stays with the tangents that it concerns, since a custom rule may not need them.
static void visit(const wf_tape_entry *entry, pushing *push, wf_array *tangents,
                  wf_array *results) {
  bool reached = false;
  push->node = entry->node;
  for (int i = 0; i < entry->node->input_count; i++) {
    push->tangents[i] = entry->inputs[i] < 0 ? NULL : tangents[entry->inputs[i]];
    push->wanted[i] = push->tangents[i] != NULL;
    reached |= push->wanted[i];
  }
  if (!reached || !push_forward(push, results)) return;
  wf_array failure = wf_last_error_array();
  for (int i = 0; i < wf_result_count(entry->node); i++) results[i] = failure;
}

static wf_status run_forward(wf_tape *tape, const wf_traced_call *call, const wf_array *seeds,
                             wf_array *output_tangents) {
  wf_array *tangents = WF_TAPE_NEW(tape, wf_array, tape->count);
  pushing push = {NULL, WF_TAPE_NEW(tape, wf_array, tape->most_inputs),
                  WF_TAPE_NEW(tape, wf_array, tape->most_inputs),
                  WF_TAPE_NEW(tape, bool, tape->most_inputs)};
  if (!tangents || !push.tangents || !push.gradients || !push.wanted) return WF_MEMORY_ERROR;
  for (size_t i = 0; i < tape->input_count; i++) {
    wf_array input = call->inputs[i];
    if (wf_is_differentiable(input)) tangents[i] = wf_astype(seeds[i], input->dtype);
  }
  wf_region_map regions = {0};
  for (size_t i = tape->input_count; i < tape->count; i += wf_result_count(tape->entries[i].node)) {
    wf_setting setting = wf_imitate(tape->entries[i].node, &regions);
    visit(&tape->entries[i], &push, tangents, &tangents[i]);
    wf_restore(setting);
  }
  for (size_t i = 0; i < tape->output_count; i++) {
    wf_array tangent = tape->outputs[i] < 0 ? NULL : tangents[tape->outputs[i]];
    output_tangents[i] = tangent ? tangent : zeros_or_tuple(call->outputs[i], NULL);
  }
  return WF_OK;
}

static wf_status check_tangents(const wf_traced_call *call, const wf_array *tangents,
                                const wf_array *output_tangents) {
  if (wf_first_failure(call->inputs, call->input_count) ||
      wf_first_failure(tangents, call->input_count)) {
    return wf_last_status();
  }
  for (size_t i = 0; i < call->input_count; i++) {
    if (wf_ints_equal(wf_shape(call->inputs[i]), wf_shape(tangents[i]))) continue;
    return wf_fail(WF_VALUE_ERROR, "[jvp] input %zu has shape %s, but its tangent has %s", i,
                   WF_INTS_TEXT(wf_shape(call->inputs[i])), WF_INTS_TEXT(wf_shape(tangents[i])));
  }
  if (output_tangents || !call->output_count) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[jvp] the list of output tangents is NULL");
}

wf_status wf_jvp(wf_function function, void *context, const wf_array *inputs, size_t input_count,
                 const wf_array *tangents, wf_array *outputs, size_t output_count,
                 wf_array *output_tangents) {
  wf_traced_call call = {function, context, inputs, input_count, outputs, output_count};
  wf_tape tape = {0};
  wf_scope scope = wf_scope_open();
  wf_status status = check_tangents(&call, tangents, output_tangents);
  if (!status) status = wf_record(&call, wf_tracer, NULL, &tape);
  if (!status) status = run_forward(&tape, &call, tangents, output_tangents);
  wf_tape_free(&tape);
  return wf_close_with_both(&scope, status, &call, output_tangents, output_count);
}
