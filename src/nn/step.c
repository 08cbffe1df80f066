// Evaluating an update, or undoing it, and the training step.
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/optimizer.h"
#include "nn/params.h"

typedef wf_status (*evaluator)(const wf_array *arrays, size_t count);

static wf_status evaluate_all(const wf_optimizer *optimizer, const wf_params *params,
                              const wf_array *others, size_t other_count, evaluator evaluate) {
  size_t count = other_count;
  for (int holder = 0; holder <= WF_PARAMETERS; holder++) {
    count += wf_dict_count(wf_holder(optimizer, params, holder));
  }
  wf_array *arrays = calloc(count, sizeof(wf_array));
  if (!arrays) return wf_fail(WF_MEMORY_ERROR, "[optimizer] out of memory");
  WF_SCOPE;
  for (count = 0; count < other_count; count++) arrays[count] = others[count];
  for (int holder = 0; holder <= WF_PARAMETERS; holder++) {
    const wf_dict *dict = wf_holder(optimizer, params, holder);
    for (size_t i = 0; i < wf_dict_count(dict); i++) arrays[count++] = wf_dict_at(dict, i);
  }
  wf_status status = evaluate(arrays, count);
  free(arrays);
  return status;
}

static wf_status commit(wf_optimizer *optimizer, wf_params *params, const wf_array *others,
                        size_t count, evaluator evaluate) {
  wf_status status = evaluate_all(optimizer, params, others, count, evaluate);
  if (status) {
    // Left lazy, a step that is too large for memory would sink every later one with it.
    for (size_t i = 0; i < optimizer->change_count; i++) {
      wf_undo_update(&optimizer->changes[i].value);
    }
    wf_publish_changes(optimizer, params);
    if (optimizer->change_count) optimizer->waiting = optimizer->waited;
  }
  wf_forget_changes(optimizer);
  return status;
}

wf_status wf_optimizer_commit(wf_optimizer *optimizer, wf_params *params, const wf_array *others,
                              size_t count) {
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  if (!params || (count && !others)) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] an argument is NULL");
  }
  if (optimizer->change_count && params != optimizer->updated) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] these are not the parameters that it updated");
  }
  return commit(optimizer, params, others, count, wf_async_eval);
}

// Builds a step's graph and returns its loss. Afterwards only that graph holds the old arrays.
static wf_array build_step(wf_loss_function loss, wf_params *params, wf_optimizer *optimizer,
                           const wf_array *batch, size_t batch_count, void *context) {
  WF_SCOPE;
  wf_dict *gradients = optimizer->gradients;
  wf_array value = wf_params_value_and_grad(loss, params, batch, batch_count, context, gradients);
  const wf_process_group *processes = optimizer->processes;
  if (processes) value = wf_all_sum(wf_div(value, wf_process_group_size(processes)), processes);
  // Once the update is made, nothing may fail before the commit; escaping can.
  value = wf_escape(value);
  if (!wf_failed(value) && wf_optimizer_update(optimizer, params, gradients)) {
    value = wf_escape(wf_last_error_array());
  }
  wf_dict_clear(gradients);
  if (params && !params->traced) wf_dict_clear(params->advanced);
  return value;
}

wf_array wf_train_step(wf_loss_function loss, wf_params *params, wf_optimizer *optimizer,
                       const wf_array *batch, size_t batch_count, void *context) {
  if (wf_check_optimizer(optimizer)) return wf_last_error_array();
  wf_array value = build_step(loss, params, optimizer, batch, batch_count, context);
  if (wf_failed(value)) return value;

  wf_array previous = optimizer->previous_loss;
  bool is_unseen = previous && !wf_failed(previous);
  bool waits = wf_default_stream().device.kind == WF_CPU;
  if (commit(optimizer, params, &value, 1, waits ? wf_eval : wf_async_eval)) {
    return wf_last_error_array();
  }
  optimizer->previous_loss = waits ? NULL : wf_retain(value);
  // This wait keeps at most two steps in flight.
  wf_status status = is_unseen ? wf_eval(&previous, 1) : WF_OK;
  wf_release(previous);
  return status ? wf_error_array(status, "%s (in the previous step)", wf_last_error()) : value;
}
