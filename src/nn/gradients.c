// The gradients of a loss for named parameters, and clipping them.
#include <math.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/floats.h"
#include "nn/params.h"

typedef struct loss_call {
  wf_loss_function loss;
  wf_params *params;
  const wf_array *batch;
  void *context;
  size_t count;      // of the parameters that existed before the call
  wf_array *values;  // what the loss sees for each of those; NULL stands for the next input
} loss_call;

static wf_array call_loss(const wf_array *inputs, void *context) {
  const loss_call *call = context;
  wf_params *params = call->params;
  for (size_t i = 0; i < call->count; i++) {
    if (!call->values[i]) call->values[i] = *inputs++;
  }
  const wf_array *outer = params->traced;
  size_t outer_count = params->traced_count;
  if (!outer) wf_dict_clear(params->advanced);
  params->traced = call->values;
  params->traced_count = call->count;
  wf_array value = call->loss(params, call->batch, call->context);
  params->traced = outer;
  params->traced_count = outer_count;
  return value;
}

// The loss, and its gradients for the trainable parameters that exist before it is called.
static wf_array differentiate(loss_call *call, wf_dict *gradients) {
  const wf_params *params = call->params;
  size_t count = call->count = wf_params_count(params), trained = 0;
  wf_array *inputs = calloc(3 * count + 1, sizeof(wf_array));
  const char **names = calloc(count + 1, sizeof *names);
  wf_array *slopes = inputs ? inputs + count : NULL;
  WF_SCOPE;
  wf_status status = inputs && names ? WF_OK : wf_fail(WF_MEMORY_ERROR, "[params] out of memory");
  if (!status) call->values = slopes + count;
  for (size_t i = 0; i < count && !status; i++) {
    wf_array value = wf_params_at(params, i);
    status = wf_check(value);
    if (wf_params_is_trainable(params, wf_params_name(params, i))) {
      names[trained] = wf_params_name(params, i);
      inputs[trained++] = value;
    } else {
      call->values[i] = value;
    }
  }
  wf_array value =
      status ? wf_last_error_array() : wf_value_and_grad(call_loss, call, inputs, trained, slopes);
  for (size_t i = 0; i < trained && !wf_failed(value); i++) {
    if (wf_dict_find(params->states, names[i]) >= 0) continue;  // as the loss has just declared
    if (wf_dict_set(gradients, names[i], slopes[i])) value = wf_last_error_array();
  }
  free(inputs);
  free(names);
  return wf_escape(value);
}

static void keep_first(wf_params *params, size_t count) {
  for (size_t i = wf_params_count(params); i > count; i--) {
    wf_dict_remove(params->states, wf_params_name(params, i - 1));
    wf_dict_remove(params->values, wf_params_name(params, i - 1));
  }
}

wf_array wf_params_value_and_grad(wf_loss_function loss, wf_params *params, const wf_array *batch,
                                  size_t batch_count, void *context, wf_dict *gradients) {
  wf_dict_clear(gradients);
  if (!params) return wf_error_array(WF_VALUE_ERROR, "[params] the parameters are NULL");
  if (!loss || !gradients || (batch_count && !batch)) {
    return wf_error_array(WF_VALUE_ERROR, "[params] the loss, batch or gradients are NULL");
  }
  for (size_t i = 0; i < batch_count; i++) {
    if (wf_check(batch[i])) return wf_last_error_array();
  }
  WF_SCOPE;
  size_t old_count = wf_params_count(params);
  loss_call call = {.loss = loss, .params = params, .batch = batch, .context = context};
  wf_array value = differentiate(&call, gradients);
  if (!wf_failed(value) && wf_params_count(params) > call.count) {
    value = differentiate(&call, gradients);
  }
  if (!wf_failed(value) && wf_params_count(params) > call.count) {
    value = wf_error_array(WF_VALUE_ERROR, "[params] the loss creates more at each call, as '%s'",
                           wf_params_name(params, call.count));
  }
  if (wf_check(value)) {
    // A batch of the wrong shape would otherwise fix the wrong shapes for good.
    keep_first(params, old_count);
    wf_dict_clear(gradients);
    wf_dict_clear(params->advanced);
  }
  return wf_escape(value);
}

wf_array wf_clip_grad_norm(wf_dict *gradients, double limit) {
  size_t count = wf_dict_count(gradients);
  if (!count) return wf_error_array(WF_VALUE_ERROR, "[clip_grad_norm] there are no gradients");
  if (!(limit >= 0))
    return wf_error_array(WF_VALUE_ERROR, "[clip_grad_norm] the limit is %g", limit);
  wf_array *parts = calloc(count, sizeof(wf_array));
  if (!parts) return wf_error_array(WF_MEMORY_ERROR, "[clip_grad_norm] out of memory");
  WF_SCOPE;
  for (size_t i = 0; i < count; i++)
    parts[i] = wf_sum(wf_square(wf_widened(wf_dict_at(gradients, i))));
  wf_array norm = wf_sqrt(wf_add_n(parts, count));
  wf_array scale = wf_minimum(wf_div(limit, wf_add(norm, 1e-6)), 1);
  wf_array result = wf_escape(norm);
  for (size_t i = 0; i < count; i++) {
    wf_array gradient = wf_dict_at(gradients, i);
    parts[i] = wf_astype(wf_mul(gradient, scale), wf_dtype_of(gradient));
    if (wf_failed(parts[i]) && !wf_failed(result)) result = wf_escape(parts[i]);
  }
  for (size_t i = 0; i < count && !wf_failed(result); i++) {
    wf_dict_set(gradients, wf_dict_name(gradients, i), parts[i]);
  }
  free(parts);
  return result;
}
