// Reverse-mode differentiation: a walk back over the traced graph, with each primitive's rule.
#include <stdlib.h>
#include <weft/create.h>
#include <weft/grad.h>
#include <weft/math.h>
#include <weft/reduce.h>
#include <weft/shape.h>

#include "core/error.h"
#include "core/shape.h"
#include "runtime/devices.h"
#include "transform/tape.h"

static bool is_differentiable(wf_array a) {
  return wf_dtype_is_float(a->dtype) || a->dtype == WF_COMPLEX64;
}

// Undoes the broadcasting and promotion between `input` and the node that a cotangent came from.
static wf_array fit_to(wf_array cotangent, wf_array input) {
  if (wf_failed(cotangent)) return cotangent;
  if (!wf_ints_equal(wf_shape(cotangent), wf_shape(input))) {
    int64_t axes[WF_MAX_NDIM];
    size_t count = 0;
    int added = cotangent->ndim - input->ndim;
    for (int axis = 0; axis < cotangent->ndim; axis++) {
      if (axis < added || input->shape[axis - added] != cotangent->shape[axis])
        axes[count++] = axis;
    }
    bool keepdims = count > (size_t)added;
    cotangent = wf_sum(cotangent, .axes = {axes, count}, .keepdims = keepdims);
    if (keepdims && added) cotangent = wf_reshape(cotangent, wf_shape(input));
  }
  return cotangent->dtype == input->dtype ? cotangent : wf_astype(cotangent, input->dtype);
}

static void accumulate(wf_array *total, wf_array cotangent) {
  *total = *total ? wf_add(*total, cotangent) : cotangent;
}

static wf_status pull_back(const wf_tape_entry *entry, wf_array cotangent, wf_array *cotangents) {
  wf_array node = entry->node;
  for (int i = 0; i < node->input_count; i++) {
    if (entry->inputs[i] < 0 || !is_differentiable(node->inputs[i])) continue;
    if (!node->primitive->vjp) {
      return wf_fail(WF_UNSUPPORTED_ERROR, "[vjp] %s has no gradient", node->primitive->name);
    }
    wf_array part = node->primitive->vjp(node, cotangent, i);
    if (!part) continue;
    accumulate(&cotangents[entry->inputs[i]], fit_to(part, node->inputs[i]));
    if (wf_check(cotangents[entry->inputs[i]])) return wf_last_status();
  }
  return WF_OK;
}

static wf_status run_backward(const wf_tape *tape, const wf_array *seeds, wf_array *gradients) {
  wf_array *cotangents = calloc(tape->count + 1, sizeof(wf_array));
  if (!cotangents) return wf_out_of_memory();
  for (size_t i = 0; i < tape->output_count; i++) {
    if (tape->outputs[i] >= 0 && seeds[i]) accumulate(&cotangents[tape->outputs[i]], seeds[i]);
  }
  wf_status status = WF_OK;
  for (size_t i = tape->count; !status && i-- > tape->input_count;) {
    if (!cotangents[i]) continue;
    wf_queue queue = wf_swap_queue(tape->entries[i].node->queue);  // where the forward op runs
    status = wf_check(cotangents[i]);
    if (!status) status = pull_back(&tape->entries[i], cotangents[i], cotangents);
    wf_swap_queue(queue);
  }
  for (size_t i = 0; !status && i < tape->input_count; i++) {
    wf_array input = tape->entries[i].node;
    gradients[i] = cotangents[i] ? cotangents[i] : wf_zeros_like(input);
    status = wf_check(gradients[i]);
  }
  free(cotangents);
  return status;
}

// Gives the cotangent that goes into one output, or NULL for none.
typedef wf_array (*seeder)(wf_array output, size_t index, const wf_array *given);

static wf_array given_seed(wf_array output, size_t index, const wf_array *given) {
  wf_array seed = given[index];
  if (!wf_ints_equal(wf_shape(seed), wf_shape(output))) {
    return wf_error_array(WF_VALUE_ERROR, "[vjp] output %zu has shape %s, but its cotangent has %s",
                          index, WF_INTS_TEXT(wf_shape(output)), WF_INTS_TEXT(wf_shape(seed)));
  }
  return is_differentiable(output) ? fit_to(seed, output) : NULL;
}

static wf_array unit_seed(wf_array output, size_t index, const wf_array *given) {
  (void)index, (void)given;
  if (output->size != 1) {
    return wf_error_array(WF_VALUE_ERROR, "[grad] the function must give one value, not shape %s",
                          WF_INTS_TEXT(wf_shape(output)));
  }
  if (!wf_dtype_is_float(output->dtype)) {
    return wf_error_array(WF_TYPE_ERROR, "[grad] the function must give a float, not %s",
                          wf_dtype_name(output->dtype));
  }
  wf_array one = wf_scalar(1, output->dtype);
  return output->ndim ? wf_reshape(one, wf_shape(output)) : one;
}

static wf_status differentiate(const wf_traced_call *call, seeder seed, const wf_array *given,
                               wf_array *gradients) {
  wf_tape tape = {0};
  wf_array *seeds = calloc(call->output_count + 1, sizeof(wf_array));
  wf_status status = seeds ? wf_record(call, &tape) : wf_out_of_memory();
  for (size_t i = 0; seeds && !status && i < call->output_count; i++) {
    seeds[i] = seed(call->outputs[i], i, given);
    if (seeds[i]) status = wf_check(seeds[i]);
  }
  if (!status) status = run_backward(&tape, seeds, gradients);
  wf_tape_free(&tape);
  free(seeds);
  return status;
}

static wf_status escape_all(wf_array *arrays, size_t count) {
  for (size_t i = 0; i < count; i++) {
    arrays[i] = wf_escape(arrays[i]);
    if (wf_check(arrays[i])) return wf_last_status();
  }
  return WF_OK;
}

static wf_status vjp(const wf_traced_call *call, seeder seed, const wf_array *given,
                     wf_array *gradients) {
  wf_scope scope = wf_scope_open();
  wf_status status = WF_OK;
  if (!call->function || (call->input_count && !gradients) ||
      (call->output_count && !call->outputs)) {
    status = wf_fail(WF_VALUE_ERROR, "[vjp] the function or a list of results is NULL");
  } else if (seed == given_seed && wf_first_failure(given, call->output_count)) {
    status = wf_last_status();
  }
  if (!status) status = differentiate(call, seed, given, gradients);
  if (!status) status = escape_all(call->outputs, call->output_count);
  if (!status) status = escape_all(gradients, call->input_count);
  wf_scope_close(&scope);
  if (!status) return WF_OK;
  wf_array failure = wf_last_error_array();
  for (size_t i = 0; call->outputs && i < call->output_count; i++) call->outputs[i] = failure;
  for (size_t i = 0; gradients && i < call->input_count; i++) gradients[i] = failure;
  return status;
}

wf_status wf_vjp(wf_function function, void *context, const wf_array *inputs, size_t input_count,
                 const wf_array *cotangents, size_t output_count, wf_array *outputs,
                 wf_array *gradients) {
  wf_traced_call call = {function, context, inputs, input_count, outputs, output_count};
  return vjp(&call, given_seed, cotangents, gradients);
}

typedef struct scalar_call {
  wf_scalar_function function;
  void *context;
} scalar_call;

static void call_scalar(const wf_array *inputs, wf_array *outputs, void *context) {
  const scalar_call *call = context;
  outputs[0] = call->function(inputs, call->context);
}

wf_array wf_value_and_grad(wf_scalar_function function, void *context, const wf_array *inputs,
                           size_t input_count, wf_array *gradients) {
  wf_array value = NULL;
  scalar_call scalar = {function, context};
  wf_traced_call call = {function ? call_scalar : NULL, &scalar, inputs, input_count, &value, 1};
  vjp(&call, unit_seed, NULL, gradients);
  return value;
}
