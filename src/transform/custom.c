// Functions with rules of their own.
#include "transform/custom.h"

#include <stdlib.h>
#include <string.h>
#include <weft/transform.h>

#include "core/error.h"
#include "core/trace.h"
#include "ops/ops.h"
#include "transform/tape.h"

typedef struct custom_attributes {
  const wf_custom_function *rules;  // kept alive by the node's last input
  int64_t batch_axes;               // how many leading axes vmap has added since they were written
} custom_attributes;

static const wf_custom_function *rules_of(wf_array node) {
  return ((const custom_attributes *)node->attributes)->rules;
}

// How many inputs the function has.
static int argument_count(wf_array node) { return node->input_count - node->output_count - 1; }

wf_array wf_custom_output(wf_array node, int index) {
  wf_output_attributes part = {.index = index};
  const wf_array inputs[] = {node->inputs[argument_count(node) + index], node};
  return wf_apply(&wf_custom_output_primitive, &part, sizeof part, inputs, 2);
}

wf_status wf_attach_rules(const wf_call *call, wf_array *results) {
  wf_scope scope = wf_scope_open();
  wf_array node = NULL;
  if (!wf_first_failure(call->inputs, call->input_count)) {
    node = wf_new_node(&wf_custom_primitive, &(wf_type){.dtype = WF_UINT8}, call->attributes,
                       call->attribute_size, call->inputs, call->input_count);
  }
  if (node) node->output_count = call->output_count;
  for (int i = 0; node && i < call->output_count; i++) results[i] = wf_custom_output(node, i);
  wf_release(node);
  return wf_close_with(&scope, node ? WF_OK : wf_last_status(), results, call->output_count);
}

// A user's derivative rule, as a function of the inputs, the outputs and the given derivatives.
typedef struct rule_call {
  wf_array node;
  bool is_vjp;
  int64_t batch_axes;
} rule_call;

static wf_array check_derivative(const char *rule, int index, wf_array derivative, wf_array of) {
  if (!derivative) return wf_zeros_like(of);
  if (wf_failed(derivative) || wf_ints_equal(wf_shape(derivative), wf_shape(of))) {
    return wf_astype(derivative, of->dtype);
  }
  return wf_error_array(WF_VALUE_ERROR,
                        "[custom_call] result %d of the %s rule has shape %s, not %s", index, rule,
                        WF_INTS_TEXT(wf_shape(derivative)), WF_INTS_TEXT(wf_shape(of)));
}

static void call_rule(const wf_array *arrays, wf_array *results, void *context) {
  const rule_call *call = context;
  const wf_custom_function *rules = rules_of(call->node);
  size_t arguments = argument_count(call->node), outputs = call->node->output_count;
  size_t result_count = call->is_vjp ? arguments : outputs;
  if (call->batch_axes) {
    rule_call inner = {call->node, call->is_vjp, call->batch_axes - 1};
    wf_vmap(call_rule, &inner, arrays, 2 * (arguments + outputs) - result_count, results,
            result_count);
    return;
  }
  (call->is_vjp ? rules->vjp : rules->jvp)(arrays, arrays + arguments, arrays + arguments + outputs,
                                           results, rules->context);
  const wf_array *differentiated = call->is_vjp ? arrays : arrays + arguments;
  for (size_t i = 0; i < result_count; i++) {
    results[i] =
        check_derivative(call->is_vjp ? "vjp" : "jvp", (int)i, results[i], differentiated[i]);
  }
}

// `given` has the derivatives that the rule takes, with NULL for zero.
static wf_status differentiate(wf_array node, bool is_vjp, const wf_array *given,
                               wf_array *results) {
  size_t arguments = argument_count(node), outputs = node->output_count;
  size_t given_count = is_vjp ? outputs : arguments, count = arguments + outputs + given_count;
  wf_array *arrays = calloc(count, sizeof(wf_array));
  if (!arrays) return wf_out_of_memory();
  memcpy(arrays, node->inputs, arguments * sizeof(wf_array));
  for (size_t i = 0; i < outputs; i++) arrays[arguments + i] = wf_custom_output(node, (int)i);
  for (size_t i = 0; i < given_count; i++) {
    arrays[arguments + outputs + i] =
        given[i] ? given[i] : wf_zeros_like(arrays[(is_vjp ? arguments : 0) + i]);
  }
  rule_call rule = {node, is_vjp, ((const custom_attributes *)node->attributes)->batch_axes};
  wf_status status = wf_call_function(
      &(wf_traced_call){call_rule, &rule, arrays, count, results, is_vjp ? arguments : outputs});
  free(arrays);
  return status;
}

static void vjp_all(wf_array node, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  (void)wanted;
  if (!rules_of(node)->vjp) {
    memcpy(gradients + argument_count(node), cotangents, node->output_count * sizeof(wf_array));
  } else if (differentiate(node, true, cotangents, gradients)) {
    for (int i = 0; i < argument_count(node); i++) gradients[i] = wf_last_error_array();
  }
}

wf_status wf_custom_jvp(wf_array node, const wf_array *tangents, wf_array *results) {
  if (rules_of(node)->jvp) return differentiate(node, false, tangents, results);
  memcpy(results, tangents + argument_count(node), node->output_count * sizeof(wf_array));
  return WF_OK;
}

static void call_vmap_rule(const wf_array *inputs, wf_array *outputs, void *context) {
  const wf_batch *batch = context;
  wf_array node = batch->node;
  rules_of(node)->vmap(inputs, batch->mapped, outputs, rules_of(node)->context);
  for (int i = 0; i < node->output_count; i++) {
    wf_array expected = wf_repeat_example(node->inputs[argument_count(node) + i], batch->length);
    if (!outputs[i]) continue;
    outputs[i] = wf_failed(expected) ? expected : check_derivative("vmap", i, outputs[i], expected);
  }
}

// The result is a custom call too, over all examples, so that its derivatives keep their rules.
wf_status wf_custom_vmap(const wf_batch *batch, wf_array *results) {
  wf_array node = batch->node;
  custom_attributes attributes = *(const custom_attributes *)node->attributes;
  wf_array *inputs = calloc(node->input_count, sizeof(wf_array));
  if (!inputs) return wf_out_of_memory();
  int last = node->input_count - 1, arguments = argument_count(node);
  for (int i = 0; i < last; i++) inputs[i] = wf_batched_input(batch, i);
  inputs[last] = node->inputs[last];
  bool has_mapped_argument = memchr(batch->mapped, true, arguments);
  wf_status status = WF_OK;
  // The rule knows of one batch axis. What it built is mapped like any other code.
  if (attributes.rules->vmap && has_mapped_argument && attributes.batch_axes == 0) {
    status = wf_call_function(&(wf_traced_call){call_vmap_rule, (void *)batch, batch->inputs,
                                                arguments, inputs + arguments, node->output_count});
  }
  attributes.batch_axes++;
  wf_call call = {&attributes, inputs, node->input_count, node->output_count, sizeof attributes};
  if (!status) status = wf_attach_rules(&call, results);
  free(inputs);
  return status;
}

const wf_primitive wf_custom_primitive = {
    .name = "custom", .role = WF_ROLE_SYMBOL, .vjp_all = vjp_all};

const wf_primitive wf_custom_output_primitive = {.name = "custom_output",
                                                 .role = WF_ROLE_VIEW,
                                                 .infer = wf_infer_first_type,
                                                 .index_map = wf_same_places};

static void free_rules(void *context) {
  wf_custom_function *rules = context;
  if (rules->release) rules->release(rules->context);
  free(rules);
}

static bool any_traced(const wf_array *arrays, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (wf_trace_is_active(arrays[i]->trace)) return true;
  }
  return false;
}

static wf_status call_with_rules(const wf_custom_function *rules, wf_array owner,
                                 const wf_traced_call *call) {
  size_t count = call->input_count + call->output_count + 1;
  if (!call->output_count || count > INT32_MAX) {
    return wf_fail(WF_VALUE_ERROR, "[custom_call] a function cannot have %zu outputs",
                   call->output_count);
  }
  wf_status status = wf_call_function(call);
  if (status) return status;
  // Outside transforms, no rule can ever be called.
  if (!any_traced(call->inputs, call->input_count) &&
      !any_traced(call->outputs, call->output_count))
    return WF_OK;
  wf_array *inputs = calloc(count, sizeof(wf_array));
  if (!inputs) return wf_out_of_memory();
  for (size_t i = 0; i < call->input_count; i++) inputs[i] = call->inputs[i];
  memcpy(inputs + call->input_count, call->outputs, call->output_count * sizeof(wf_array));
  inputs[count - 1] = owner;
  custom_attributes attributes = {rules, 0};
  status = wf_attach_rules(
      &(wf_call){&attributes, inputs, (int)count, (int)call->output_count, sizeof attributes},
      call->outputs);
  free(inputs);
  return status;
}

wf_status wf_custom_call(const wf_custom_function *custom, const wf_array *inputs,
                         size_t input_count, wf_array *outputs, size_t output_count) {
  wf_custom_function given, *rules = malloc(sizeof *rules);
  wf_copy_options(&given, sizeof given, custom);
  wf_scope scope = wf_scope_open();
  if (!rules) {
    if (given.release) given.release(given.context);
    return wf_close_with(&scope, wf_out_of_memory(), outputs, output_count);
  }
  *rules = given;
  wf_array owner = wf_wrap_data(NULL, 0, WF_UINT8, WF_SHAPE(0), free_rules, rules);
  wf_traced_call call = {given.function, given.context, inputs, input_count, outputs, output_count};
  wf_status status = wf_failed(owner) ? wf_check(owner) : call_with_rules(rules, owner, &call);
  return wf_close_with(&scope, status, outputs, output_count);
}
