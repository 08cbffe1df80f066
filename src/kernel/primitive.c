// The primitives of users' kernels. They are not in the registry, so no file ever holds code.
//
// An update in place needs nothing special from the planner. Each updated input is first claimed:
// copied, which the planner spares if the input dies there. The kernel writes to the claims, which
// nothing else can see. Each is then copied to its output, after the kernel, and that is spared
// too.
#include <string.h>

#include "core/outputs.h"
#include "core/trace.h"
#include "kernel/kernel.h"
#include "ops/ops.h"

extern const wf_primitive wf_contiguous_primitive;

static wf_status infer(const wf_call *call, wf_type *results) {
  const wf_custom_attributes *launch = call->attributes;
  for (int i = 0; i < launch->code->output_count; i++) {
    if (!launch->in_place || launch->results[i].updated < 0) *results++ = launch->results[i].type;
  }
  if (launch->in_place) *results = (wf_type){WF_UINT8, 1, {1}};
  return WF_OK;
}

static void refuse_gradients(wf_array node, const wf_array *cotangents, const bool *wanted,
                             wf_array *gradients) {
  (void)cotangents;
  const wf_custom_attributes *launch = node->attributes;
  for (int i = 0; i < node->input_count; i++) {
    if (!wanted[i]) continue;
    gradients[i] = wf_error_array(
        WF_UNSUPPORTED_ERROR,
        "[vjp] the kernel %s has no gradient; give it one with wf_custom_call", launch->code->name);
  }
}

static const wf_primitive dense_primitive = {.name = "custom_kernel",
                                             .role = WF_ROLE_KERNEL,
                                             .kernel = WF_KERNEL_CUSTOM,
                                             .dense = true,
                                             .infer = infer,
                                             .vjp_all = refuse_gradients};

static const wf_primitive strided_primitive = {.name = "custom_kernel",
                                               .role = WF_ROLE_KERNEL,
                                               .kernel = WF_KERNEL_CUSTOM,
                                               .infer = infer,
                                               .vjp_all = refuse_gradients};

// A copy of input 0. Any other input is empty, and only has to be computed first.
static const wf_primitive claim_primitive = {
    .name = "claim", .role = WF_ROLE_ASSEMBLE, .infer = wf_infer_first_type};

// A lone result is no pack, so that its memory can be taken over in turn.
static void run(const wf_call *given, int result_count, wf_array *results) {
  const wf_custom_code *code = ((const wf_custom_attributes *)given->attributes)->code;
  const wf_primitive *primitive = code->strided ? &strided_primitive : &dense_primitive;
  wf_array inputs[WF_MAX_KERNEL_INPUTS + 1];
  for (int i = 0; i < given->input_count; i++) {
    inputs[i] = code->strided ? given->inputs[i] : wf_contiguous(given->inputs[i]);
  }
  wf_call call = {given->attributes, inputs, given->input_count, result_count,
                  given->attribute_size};
  if (result_count > 1) {
    wf_apply_all(primitive, &call, results);
  } else {
    *results = wf_apply(primitive, call.attributes, call.attribute_size, inputs, call.input_count);
  }
}

// Where a kernel falls back to the CPU, the new nodes around it must be there too.
static void join(wf_array node, wf_array result) {
  if (!wf_failed(node) && !wf_failed(result)) node->queue = result->queue;
}

static void run_in_place(const wf_call *call, wf_array *inputs, wf_array *outputs) {
  wf_any_attributes copy;
  wf_custom_attributes *launch = memcpy(&copy, call->attributes, call->attribute_size);
  launch->in_place = true;
  int count = 1;
  for (int i = 0; i < call->output_count; i++) {
    int64_t input = launch->results[i].updated;
    count += input < 0;
    if (input >= 0) inputs[input] = wf_apply(&claim_primitive, NULL, 0, &inputs[input], 1);
  }
  wf_array results[WF_MAX_KERNEL_OUTPUTS], *next = results;
  run(&(wf_call){launch, inputs, call->input_count, 0, call->attribute_size}, count, results);
  wf_array token = results[count - 1], done = wf_slice(token, .stop = WF_INTS(0));
  join(done, token);
  for (int i = 0; i < call->output_count; i++) {
    int64_t input = launch->results[i].updated;
    outputs[i] = input < 0
                     ? *next++
                     : wf_apply(&claim_primitive, NULL, 0, (wf_array[]){inputs[input], done}, 2);
    if (input < 0) continue;
    join(inputs[input], token);
    join(outputs[i], token);
  }
}

// A transform may build a node again and not its claims, so there the kernel makes its own copies.
static void decompose_update(const wf_call *call, wf_array *outputs) {
  const wf_custom_attributes *launch = call->attributes;
  wf_array inputs[WF_MAX_KERNEL_INPUTS + 1];
  bool is_traced = false;
  for (int i = 0; i < call->input_count; i++) {
    inputs[i] = call->inputs[i];
    is_traced |= wf_trace_is_active(inputs[i]->trace);
  }
  if (!is_traced) {
    run_in_place(call, inputs, outputs);
    return;
  }
  for (int i = 0; i < call->output_count; i++) {
    int64_t input = launch->results[i].updated;
    if (input >= 0) inputs[input] = wf_apply(&wf_contiguous_primitive, NULL, 0, &inputs[input], 1);
  }
  run(&(wf_call){launch, inputs, call->input_count, 0, call->attribute_size}, call->output_count,
      outputs);
}

// Only wf_compile keeps it whole, so that each call of a compiled function makes its own claims.
static const wf_primitive update_primitive = {.name = "custom_kernel",
                                              .role = WF_ROLE_KERNEL,
                                              .kernel = WF_KERNEL_CUSTOM_UPDATE,
                                              .infer = infer,
                                              .decompose_all = decompose_update,
                                              .vjp_all = refuse_gradients};

wf_status wf_apply_kernel(const wf_custom_attributes *attributes, const wf_array *inputs,
                          int input_count, wf_array *outputs) {
  int count = attributes->code->output_count;
  wf_call call = {attributes, inputs, input_count, count, wf_custom_attribute_size(count)};
  for (int i = 0; i < count; i++) {
    if (attributes->results[i].updated >= 0) return wf_apply_all(&update_primitive, &call, outputs);
  }
  wf_scope scope = wf_scope_open();
  run(&call, count, outputs);
  return wf_close_with(&scope, WF_OK, outputs, (size_t)count);
}
