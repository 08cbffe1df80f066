// An optimizer's state, how it changes together with the parameters, and the training step.
#include "nn/optimizer.h"

#include <math.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/params.h"

// Stands for the parameters where the number of a state dictionary is expected.
enum { PARAMETERS = WF_STATE_COUNT };

// One array that an update replaces.
typedef struct wf_change {
  int holder;
  size_t position;
  wf_array value;  // retained: what wf_update gave
} wf_change;

static wf_status out_of_memory(void) {
  return wf_fail(WF_MEMORY_ERROR, "[optimizer] out of memory");
}

static wf_status null_argument(void) {
  return wf_fail(WF_VALUE_ERROR, "[optimizer] an argument is NULL");
}

wf_status wf_check_setting(const char *op, const char *name, double value, double limit) {
  if (value >= 0 && value < limit) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] %s %g is not in [0, %g)", op, name, value, limit);
}

wf_optimizer *wf_optimizer_new(const wf_optimizer_rule *rule, wf_optimizer_settings settings) {
  if (wf_check_setting(rule->name, "the learning rate", settings.learning_rate, INFINITY) ||
      wf_check_setting(rule->name, "weight_decay", settings.weight_decay, INFINITY)) {
    return NULL;
  }
  wf_optimizer *optimizer = malloc(sizeof *optimizer);
  if (!optimizer) {
    out_of_memory();
    return NULL;
  }
  *optimizer = (wf_optimizer){.rule = rule, .settings = settings, .gradients = wf_dict_new()};
  bool whole = optimizer->gradients;
  for (int i = 0; i < WF_STATE_COUNT; i++) {
    optimizer->state[i] = wf_dict_new();
    whole = whole && optimizer->state[i];
  }
  WF_SCOPE;
  if (whole && !wf_dict_set(optimizer->state[WF_STATE_COUNTERS], "steps", wf_scalar(0, WF_INT64))) {
    return optimizer;
  }
  wf_optimizer_free(optimizer);
  return NULL;
}

static void forget_changes(wf_optimizer *optimizer) {
  while (optimizer->change_count) wf_release(optimizer->changes[--optimizer->change_count].value);
  free(optimizer->changes);
  optimizer->changes = NULL;
}

void wf_optimizer_free(wf_optimizer *optimizer) {
  if (!optimizer) return;
  forget_changes(optimizer);
  for (int i = 0; i < WF_STATE_COUNT; i++) wf_dict_free(optimizer->state[i]);
  wf_dict_free(optimizer->gradients);
  wf_release(optimizer->previous_loss);
  free(optimizer);
}

double wf_optimizer_learning_rate(const wf_optimizer *optimizer) {
  if (optimizer) return optimizer->settings.learning_rate;
  null_argument();
  return NAN;
}

wf_status wf_optimizer_set_learning_rate(wf_optimizer *optimizer, double learning_rate) {
  if (!optimizer) return null_argument();
  wf_status status =
      wf_check_setting(optimizer->rule->name, "the learning rate", learning_rate, INFINITY);
  if (!status) optimizer->settings.learning_rate = learning_rate;
  return status;
}

wf_array wf_optimizer_steps(const wf_optimizer *optimizer) {
  if (optimizer) return wf_dict_get(optimizer->state[WF_STATE_COUNTERS], "steps");
  null_argument();
  return wf_last_error_array();
}

static wf_dict *holder_of(const wf_optimizer *optimizer, const wf_params *params, int holder) {
  return holder == PARAMETERS ? params->values : optimizer->state[holder];
}

// An update that is being built. Nothing is replaced until every change has been staged.
typedef struct update {
  wf_optimizer *optimizer;
  wf_params *params;
  wf_array steps;  // before this update

  // The factors last worked out for a parameter that has missed no update, and their dtype.
  wf_step_factors factors;
  wf_dtype factors_dtype;
} update;

static wf_status stage(update *u, int holder, const char *name, wf_array next) {
  const wf_dict *dict = holder_of(u->optimizer, u->params, holder);
  wf_change *change = &u->optimizer->changes[u->optimizer->change_count++];
  size_t position = (size_t)wf_dict_find(dict, name);
  *change = (wf_change){holder, position, wf_retain(wf_dict_at(dict, position))};
  return wf_failed(change->value) ? wf_check(change->value) : wf_update(&change->value, next);
}

// Puts each change's value in its place, which cannot fail.
static void publish_changes(wf_optimizer *optimizer, wf_params *params) {
  for (size_t i = 0; i < optimizer->change_count; i++) {
    const wf_change *change = &optimizer->changes[i];
    wf_dict *dict = holder_of(optimizer, params, change->holder);
    wf_dict_set(dict, wf_dict_name(dict, change->position), change->value);
  }
}

// The state called `name` in one of the optimizer's dictionaries, which starts as zeros.
static wf_array state_or_zeros(update *u, int holder, const char *name, wf_ints shape,
                               wf_dtype dtype) {
  wf_dict *dict = u->optimizer->state[holder];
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

// As in PyTorch, a parameter counts only the updates that it took part in. Counting the ones that
// it missed instead lets all the others share one computation.
static wf_status find_factors(update *u, const char *name, wf_dtype dtype,
                              wf_step_factors *factors) {
  const wf_optimizer *optimizer = u->optimizer;
  wf_dict *missed = optimizer->state[WF_STATE_MISSED];
  bool is_late = optimizer->rule->counts_steps && optimizer->updated &&
                 wf_dict_find(optimizer->state[0], name) < 0;
  if (is_late && wf_dict_set(missed, name, u->steps)) return wf_last_status();
  bool is_shared = wf_dict_find(missed, name) < 0;
  if (is_shared && u->factors_dtype == dtype) {
    *factors = u->factors;
    return WF_OK;
  }
  wf_array taken = is_shared ? u->steps : wf_sub(u->steps, wf_dict_get(missed, name));
  wf_array step = wf_astype(wf_add(taken, 1), dtype);
  if (wf_failed(step)) return wf_check(step);
  *factors = optimizer->rule->factors(optimizer, step);
  if (is_shared) {
    u->factors = *factors;
    u->factors_dtype = dtype;
  }
  return WF_OK;
}

static wf_status stage_missed(update *u, const wf_dict *gradients) {
  const wf_dict *known = u->optimizer->state[0];
  if (!u->optimizer->rule->counts_steps || wf_dict_count(known) == wf_dict_count(gradients)) {
    return WF_OK;
  }
  wf_status status = WF_OK;
  for (size_t i = 0; i < wf_dict_count(known) && !status; i++) {
    const char *name = wf_dict_name(known, i);
    if (wf_dict_find(gradients, name) >= 0) continue;
    wf_array missed = state_or_zeros(u, WF_STATE_MISSED, name, WF_SHAPE(), WF_INT64);
    status = wf_check(missed);
    if (!status) status = stage(u, WF_STATE_MISSED, name, wf_add(missed, 1));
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

static wf_status stage_parameter(update *u, const char *name, wf_array gradient) {
  const wf_optimizer *optimizer = u->optimizer;
  const wf_optimizer_rule *rule = optimizer->rule;
  wf_array parameter = wf_params_get(u->params, name);
  if (check_gradient(name, parameter, gradient)) return wf_last_status();
  wf_dtype dtype = wf_promote_types(wf_dtype_of(parameter), WF_FLOAT32);
  wf_step_factors factors = {0};
  if (find_factors(u, name, dtype, &factors)) return wf_last_status();
  wf_array moments[WF_MAX_MOMENTS] = {0};
  for (int i = 0; i < rule->moment_count; i++) {
    moments[i] = state_or_zeros(u, WF_STATE_MOMENTS + i, name, wf_shape(parameter), dtype);
    if (wf_failed(moments[i])) return wf_check(moments[i]);
  }

  wf_array wide = wf_astype(parameter, dtype);
  double decay = optimizer->settings.weight_decay;
  gradient = wf_astype(gradient, dtype);
  if (factors.shrink) {
    wide = wf_mul(wide, factors.shrink);
  } else if (decay > 0) {
    gradient = wf_add(gradient, wf_mul(wide, decay));
  }
  wf_array next = wf_sub(wide, rule->descent(optimizer, &factors, gradient, moments));

  wf_status status = stage(u, PARAMETERS, name, wf_astype(next, wf_dtype_of(parameter)));
  for (int i = 0; i < rule->moment_count && !status; i++) {
    status = stage(u, WF_STATE_MOMENTS + i, name, moments[i]);
  }
  return status;
}

wf_status wf_optimizer_update(wf_optimizer *optimizer, wf_params *params,
                              const wf_dict *gradients) {
  if (!optimizer || !params || !gradients) return null_argument();
  if (params->traced) return wf_fail(WF_VALUE_ERROR, "[optimizer] cannot update inside a loss");
  size_t count = wf_dict_count(gradients);
  if (!count) return wf_fail(WF_VALUE_ERROR, "[optimizer] no parameter has a gradient");
  forget_changes(optimizer);
  size_t most_changes = count * (1 + WF_MAX_MOMENTS) + wf_dict_count(optimizer->state[0]) + 1;
  optimizer->changes = malloc(most_changes * sizeof(wf_change));
  if (!optimizer->changes) return out_of_memory();

  WF_SCOPE;
  update u = {.optimizer = optimizer, .params = params, .steps = wf_optimizer_steps(optimizer)};
  wf_status status = stage(&u, WF_STATE_COUNTERS, "steps", wf_add(u.steps, 1));
  for (size_t i = 0; i < count && !status; i++) {
    status = stage_parameter(&u, wf_dict_name(gradients, i), wf_dict_at(gradients, i));
  }
  if (!status) status = stage_missed(&u, gradients);
  if (status) {
    forget_changes(optimizer);
    return status;
  }
  publish_changes(optimizer, params);
  optimizer->updated = params;
  return WF_OK;
}

typedef wf_status (*evaluator)(const wf_array *arrays, size_t count);

static wf_status evaluate_all(const wf_optimizer *optimizer, const wf_params *params,
                              const wf_array *others, size_t other_count, evaluator evaluate) {
  size_t count = other_count;
  for (int holder = 0; holder <= PARAMETERS; holder++) {
    count += wf_dict_count(holder_of(optimizer, params, holder));
  }
  wf_array *arrays = calloc(count, sizeof(wf_array));
  if (!arrays) return out_of_memory();
  WF_SCOPE;
  for (count = 0; count < other_count; count++) arrays[count] = others[count];
  for (int holder = 0; holder <= PARAMETERS; holder++) {
    const wf_dict *dict = holder_of(optimizer, params, holder);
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
    publish_changes(optimizer, params);
  }
  forget_changes(optimizer);
  return status;
}

wf_status wf_optimizer_commit(wf_optimizer *optimizer, wf_params *params, const wf_array *others,
                              size_t count) {
  if (!optimizer || !params || (count && !others)) return null_argument();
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
  // Once the update is made, nothing may fail before the commit; escaping can.
  value = wf_escape(value);
  if (!wf_failed(value) && wf_optimizer_update(optimizer, params, gradients)) {
    value = wf_escape(wf_last_error_array());
  }
  wf_dict_clear(gradients);
  return value;
}

wf_array wf_train_step(wf_loss_function loss, wf_params *params, wf_optimizer *optimizer,
                       const wf_array *batch, size_t batch_count, void *context) {
  if (!optimizer) return wf_error_array(WF_VALUE_ERROR, "[train_step] the optimizer is NULL");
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
