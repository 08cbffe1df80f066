// Building an update: gradients are accumulated, transformed and clipped, and rules move the
// parameters. Nothing is replaced until every change has been staged.
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/optimizer.h"
#include "nn/params.h"

typedef struct update {
  wf_optimizer *optimizer;
  wf_params *params;
  wf_dict *gradients;
  wf_array steps;  // before this update
} update;

wf_dict *wf_holder(const wf_optimizer *optimizer, const wf_params *params, int holder) {
  return holder == WF_PARAMETERS ? params->values : optimizer->state[holder];
}

void wf_publish_changes(wf_optimizer *optimizer, wf_params *params) {
  for (size_t i = 0; i < optimizer->change_count; i++) {
    const wf_change *change = &optimizer->changes[i];
    wf_dict *dict = wf_holder(optimizer, params, change->holder);
    wf_dict_set(dict, wf_dict_name(dict, change->position), change->value);
  }
}

void wf_forget_changes(wf_optimizer *optimizer) {
  while (optimizer->change_count) wf_release(optimizer->changes[--optimizer->change_count].value);
  free(optimizer->changes);
  optimizer->changes = NULL;
  optimizer->change_capacity = 0;
}

static wf_status stage(update *pending, int holder, const char *name, wf_array next) {
  wf_optimizer *optimizer = pending->optimizer;
  if (wf_check(next)) return wf_last_status();
  if (optimizer->change_count == optimizer->change_capacity) {
    size_t capacity = 4 * optimizer->change_capacity + 64;
    wf_change *changes = realloc(optimizer->changes, capacity * sizeof *changes);
    if (!changes) return wf_fail(WF_MEMORY_ERROR, "[optimizer] out of memory");
    optimizer->changes = changes;
    optimizer->change_capacity = capacity;
  }
  const wf_dict *dict = wf_holder(optimizer, pending->params, holder);
  wf_change *change = &optimizer->changes[optimizer->change_count++];
  size_t position = (size_t)wf_dict_find(dict, name);
  *change = (wf_change){holder, position, wf_retain(wf_dict_at(dict, position))};
  return wf_failed(change->value) ? wf_check(change->value) : wf_update(&change->value, next);
}

// The state called `name` in one of the optimizer's dictionaries, which starts as zeros.
static wf_array state_or_zeros(wf_optimizer *optimizer, int holder, const char *name, wf_ints shape,
                               wf_dtype dtype) {
  wf_dict *dict = optimizer->state[holder];
  int64_t position = wf_dict_find(dict, name);
  if (position < 0) {
    wf_array zeros = wf_zeros(shape, dtype);
    return wf_dict_set(dict, name, zeros) ? wf_last_error_array() : zeros;
  }
  wf_array value = wf_dict_at(dict, (size_t)position);
  if (wf_failed(value) || wf_has_shape(value, shape)) return value;
  return wf_error_array(WF_VALUE_ERROR, "[optimizer] it has been used for another model's '%s'",
                        name);
}

wf_array wf_moment(const wf_move *move, int number, wf_ints shape) {
  if (wf_failed(move->parameter)) return move->parameter;
  return state_or_zeros(move->optimizer, WF_STATE_MOMENTS + number, move->name, shape,
                        wf_dtype_of(move->parameter));
}

static wf_step_factors make_factors(const wf_optimizer *group, wf_array steps, wf_dtype dtype) {
  const wf_rule_settings *settings = &group->settings;
  wf_array scheduled = wf_scheduled_rate(group, steps, dtype);
  wf_step_factors factors = {
      .rate = scheduled ? scheduled : wf_scalar(settings->learning_rate, dtype),
      .eps = wf_scalar(settings->eps, dtype),
      .grain_offset = wf_scalar(WF_GRAIN_OFFSET, dtype),
      .keep = {wf_scalar(settings->keep[0], dtype), wf_scalar(settings->keep[1], dtype)},
      .take = {wf_scalar(settings->take[0], dtype), wf_scalar(settings->take[1], dtype)}};
  if (group->rule->decay == WF_DECAY_SHRINKS && settings->weight_decay > 0) {
    factors.shrink = scheduled
                         ? wf_sub(1, wf_mul(scheduled, settings->weight_decay))
                         : wf_scalar(1 - settings->learning_rate * settings->weight_decay, dtype);
  }
  return factors;
}

// As in PyTorch, a parameter counts only the updates that it took part in. Counting the ones that
// it missed instead lets all the others share one computation.
static wf_status find_factors(update *pending, wf_optimizer *group, const char *name,
                              wf_dtype dtype, wf_step_factors *factors) {
  wf_dict *missed = pending->optimizer->state[WF_STATE_MISSED];
  bool is_late = group->rule->adjust && pending->optimizer->has_updated &&
                 wf_dict_find(pending->optimizer->state[WF_STATE_MOMENTS], name) < 0;
  if (is_late && wf_dict_set(missed, name, pending->steps)) return wf_last_status();
  bool is_shared = wf_dict_find(missed, name) < 0;
  if (is_shared && group->factors_dtype == dtype) {
    *factors = group->factors;
    return WF_OK;
  }
  *factors = make_factors(group, pending->steps, dtype);
  if (group->rule->adjust) {
    wf_array taken = is_shared ? pending->steps : wf_sub(pending->steps, wf_dict_get(missed, name));
    group->rule->adjust(&group->settings, wf_astype(wf_add(taken, 1), dtype), factors);
  }
  if (is_shared) {
    group->factors = *factors;
    group->factors_dtype = dtype;
  }
  return WF_OK;
}

static wf_status stage_missed(update *pending) {
  const wf_dict *known = pending->optimizer->state[WF_STATE_MOMENTS];
  const wf_optimizer *counting = pending->optimizer;
  while (counting && !counting->rule->adjust) counting = counting->next_group;
  wf_status status = WF_OK;
  for (size_t i = 0; counting && i < wf_dict_count(known) && !status; i++) {
    const char *name = wf_dict_name(known, i);
    if (wf_dict_find(pending->gradients, name) >= 0) continue;
    wf_array missed =
        state_or_zeros(pending->optimizer, WF_STATE_MISSED, name, WF_SHAPE(), WF_INT64);
    status = stage(pending, WF_STATE_MISSED, name, wf_add(missed, 1));
  }
  return status;
}

static wf_status check_gradient(const char *name, wf_array parameter, wf_array gradient) {
  if (wf_check(parameter) || wf_check(gradient)) return wf_last_status();
  if (!wf_dtype_is_float(wf_dtype_of(parameter))) {
    return wf_fail(WF_TYPE_ERROR, "[optimizer] '%s' is %s, not a float", name,
                   wf_dtype_name(wf_dtype_of(parameter)));
  }
  if (wf_has_shape(gradient, wf_shape(parameter))) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[optimizer] '%s' has shape %s, but its gradient has %s", name,
                 WF_INTS_TEXT(wf_shape(parameter)), WF_INTS_TEXT(wf_shape(gradient)));
}

static wf_optimizer *group_of(wf_optimizer *optimizer, const char *name, wf_array parameter) {
  for (wf_optimizer *group = optimizer->next_group; group; group = group->next_group) {
    bool is_named = !group->pattern || wf_name_matches(name, group->pattern);
    if (is_named && wf_ndim(parameter) <= group->max_ndim) return group;
  }
  return optimizer;
}

// A master weight counts only where it still rounds to the parameter. So it needs no first value,
// and gives way when the parameter is set or loaded.
static wf_array with_master(update *pending, const char *name, wf_array parameter) {
  wf_array master =
      state_or_zeros(pending->optimizer, WF_STATE_MASTER, name, wf_shape(parameter), WF_FLOAT32);
  wf_array is_current = wf_equal(wf_astype(master, wf_dtype_of(parameter)), parameter);
  return wf_where(is_current, master, parameter);
}

static wf_status stage_parameter(update *pending, const char *name, wf_array gradient) {
  wf_array parameter = wf_params_get(pending->params, name);
  if (check_gradient(name, parameter, gradient)) return wf_last_status();
  wf_optimizer *group = group_of(pending->optimizer, name, parameter);
  wf_dtype dtype = wf_promote_types(wf_dtype_of(parameter), WF_FLOAT32);
  wf_step_factors factors = {0};
  if (find_factors(pending, group, name, dtype, &factors)) return wf_last_status();

  bool has_master = dtype != wf_dtype_of(parameter) && !pending->optimizer->no_master_weights;
  wf_array wide = has_master ? with_master(pending, name, parameter) : wf_astype(parameter, dtype);
  double decay = group->settings.weight_decay;
  gradient = wf_astype(gradient, dtype);
  if (group->rule->decay == WF_DECAY_IN_GRADIENT && decay > 0) {
    gradient = wf_add(gradient, wf_mul(wide, decay));
  }
  if (wf_check(wide) || wf_check(gradient)) return wf_last_status();
  wf_move move = {
      &group->settings, &factors, wide, gradient, .optimizer = pending->optimizer, name};
  wf_array descent = group->rule->descent(&move);
  wf_array next = wf_sub(factors.shrink ? wf_mul(wide, factors.shrink) : wide, descent);

  wf_status status = stage(pending, WF_PARAMETERS, name, wf_astype(next, wf_dtype_of(parameter)));
  if (has_master && !status) status = stage(pending, WF_STATE_MASTER, name, next);
  for (int i = 0; i < WF_MAX_MOMENTS && !status; i++) {
    if (move.next[i]) status = stage(pending, WF_STATE_MOMENTS + i, name, move.next[i]);
  }
  return status;
}

// Adds the gradients to their sums or, at the last step of a round, replaces them by the means.
// The divisor is counted on the device, where a step may yet fail and be left out.
static wf_status stage_sums(update *pending, bool is_last) {
  wf_array count = wf_add(
      state_or_zeros(pending->optimizer, WF_STATE_COUNTERS, "summed", WF_SHAPE(), WF_FLOAT32), 1);
  wf_status status =
      stage(pending, WF_STATE_COUNTERS, "summed", is_last ? wf_zeros_like(count) : count);
  for (size_t i = 0; i < wf_dict_count(pending->gradients) && !status; i++) {
    const char *name = wf_dict_name(pending->gradients, i);
    wf_array parameter = wf_params_get(pending->params, name),
             gradient = wf_dict_at(pending->gradients, i);
    if (check_gradient(name, parameter, gradient)) return wf_last_status();
    wf_dtype dtype = wf_promote_types(wf_dtype_of(parameter), WF_FLOAT32);
    wf_array sum =
        state_or_zeros(pending->optimizer, WF_STATE_SUM, name, wf_shape(parameter), dtype);
    sum = wf_add(sum, wf_astype(gradient, dtype));
    status = stage(pending, WF_STATE_SUM, name, is_last ? wf_zeros_like(sum) : sum);
    if (is_last && !status) status = wf_dict_set(pending->gradients, name, wf_div(sum, count));
  }
  return status;
}

static wf_status clip(update *pending) {
  wf_clipping_options limits = pending->optimizer->clipping;
  for (size_t i = 0; limits.value > 0 && i < wf_dict_count(pending->gradients); i++) {
    wf_array clipped = wf_clip(wf_dict_at(pending->gradients, i), -limits.value, limits.value);
    if (wf_dict_set(pending->gradients, wf_dict_name(pending->gradients, i), clipped))
      return wf_last_status();
  }
  if (limits.norm == 0) return WF_OK;
  if (wf_check(
          state_or_zeros(pending->optimizer, WF_STATE_COUNTERS, "norm", WF_SHAPE(), WF_FLOAT32))) {
    return wf_last_status();
  }
  wf_array norm = wf_clip_grad_norm(pending->gradients, limits.norm);
  return stage(pending, WF_STATE_COUNTERS, "norm", wf_astype(norm, WF_FLOAT32));
}

static wf_status stage_parameters(update *pending) {
  wf_optimizer *optimizer = pending->optimizer;
  for (wf_optimizer *group = optimizer; group; group = group->next_group) {
    group->factors_dtype = WF_NO_DTYPE;
  }
  wf_status status = WF_OK;
  if (optimizer->transform)
    status = optimizer->transform(pending->gradients, optimizer->transform_context);
  if (!status) status = clip(pending);
  if (!status) status = stage(pending, WF_STATE_COUNTERS, "steps", wf_add(pending->steps, 1));
  for (size_t i = 0; i < wf_dict_count(pending->gradients) && !status; i++) {
    status = stage_parameter(pending, wf_dict_name(pending->gradients, i),
                             wf_dict_at(pending->gradients, i));
  }
  return status ? status : stage_missed(pending);
}

static wf_status stage_step(update *pending, const wf_dict *gradients, bool is_last) {
  const wf_dict *advanced = pending->params->advanced;
  wf_status status = WF_OK;
  for (size_t i = 0; i < wf_dict_count(advanced) && !status; i++) {
    status = stage(pending, WF_PARAMETERS, wf_dict_name(advanced, i), wf_dict_at(advanced, i));
  }
  for (size_t i = 0; i < wf_dict_count(gradients) && !status; i++) {
    status = wf_dict_set(pending->gradients, wf_dict_name(gradients, i), wf_dict_at(gradients, i));
  }
  // Averaging ahead of the sums keeps all state the same on every process, so any may save it.
  const wf_process_group *processes = pending->optimizer->processes;
  if (!status && processes)
    status = (wf_average_gradients)(pending->gradients, processes, &pending->optimizer->averaging);
  if (!status && (!is_last || pending->optimizer->waiting)) status = stage_sums(pending, is_last);
  return status || !is_last ? status : stage_parameters(pending);
}

wf_status wf_optimizer_update(wf_optimizer *optimizer, wf_params *params,
                              const wf_dict *gradients) {
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  if (!params || !gradients) return wf_fail(WF_VALUE_ERROR, "[optimizer] an argument is NULL");
  if (params->traced) return wf_fail(WF_VALUE_ERROR, "[optimizer] cannot update inside a loss");
  if (!wf_dict_count(gradients)) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] no parameter has a gradient");
  }
  wf_forget_changes(optimizer);
  WF_SCOPE;
  update pending = {optimizer, params, optimizer->prepared, wf_optimizer_steps(optimizer)};
  bool is_last = optimizer->waiting + 1 >= optimizer->accumulation;
  wf_status status = stage_step(&pending, gradients, is_last);
  wf_dict_clear(pending.gradients);
  if (status) {
    wf_forget_changes(optimizer);
    return status;
  }
  wf_publish_changes(optimizer, params);
  wf_dict_clear(params->advanced);
  optimizer->updated = params;
  optimizer->has_updated |= is_last;
  optimizer->waited = optimizer->waiting;
  optimizer->waiting = is_last ? 0 : optimizer->waiting + 1;
  return WF_OK;
}
