// Making an optimizer, and its settings and groups.
#include "nn/optimizer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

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

wf_status wf_check_optimizer(const wf_optimizer *optimizer) {
  if (!optimizer) return null_argument();
  if (!optimizer->owner) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[optimizer] this is a group: use the optimizer that it is in");
}

wf_optimizer *wf_optimizer_new(const wf_optimizer_rule *rule, wf_rule_settings settings) {
  if (wf_check_setting(rule->name, "the learning rate", settings.learning_rate, INFINITY) ||
      wf_check_setting(rule->name, "weight_decay", settings.weight_decay, INFINITY) ||
      wf_check_setting(rule->name, "eps", settings.eps, INFINITY)) {
    return NULL;
  }
  wf_optimizer *optimizer = malloc(sizeof *optimizer);
  if (!optimizer) {
    out_of_memory();
    return NULL;
  }
  *optimizer = (wf_optimizer){rule, settings, .accumulation = 1, .gradients = wf_dict_new(),
                              .prepared = wf_dict_new()};
  bool whole = optimizer->gradients && optimizer->prepared;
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

void wf_optimizer_free(wf_optimizer *optimizer) {
  if (!optimizer || optimizer->owner) return;
  for (wf_optimizer *next; optimizer; optimizer = next) {
    next = optimizer->next_group;
    wf_forget_changes(optimizer);
    for (int i = 0; i < WF_STATE_COUNT; i++) wf_dict_free(optimizer->state[i]);
    wf_dict_free(optimizer->gradients);
    wf_dict_free(optimizer->prepared);
    wf_release(optimizer->previous_loss);
    free(optimizer->phases);
    free(optimizer->pattern);
    free(optimizer);
  }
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
  if (wf_check_optimizer(optimizer)) return wf_last_error_array();
  return wf_dict_get(optimizer->state[WF_STATE_COUNTERS], "steps");
}

wf_array wf_optimizer_gradient_norm(const wf_optimizer *optimizer) {
  if (wf_check_optimizer(optimizer)) return wf_last_error_array();
  const wf_dict *counters = optimizer->state[WF_STATE_COUNTERS];
  bool is_known = wf_dict_find(counters, "norm") >= 0;
  return is_known ? wf_dict_get(counters, "norm") : wf_scalar(0, WF_FLOAT32);
}

static wf_status adopt(wf_optimizer *optimizer, wf_optimizer *group,
                       wf_optimizer_group_options given) {
  if (wf_check_optimizer(optimizer) || wf_check_optimizer(group)) return wf_last_status();
  if (group == optimizer || group->next_group) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] groups do not nest");
  }
  if (optimizer->has_updated || group->has_updated) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] a group must be added before the first update");
  }
  if (!given.pattern && !given.max_ndim.is_set) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] a group needs a .pattern or a .max_ndim");
  }
  if (given.pattern && !(group->pattern = strdup(given.pattern))) return out_of_memory();
  group->max_ndim = given.max_ndim.is_set ? given.max_ndim.value : WF_MAX_NDIM;
  group->owner = optimizer;
  while (optimizer->next_group) optimizer = optimizer->next_group;
  optimizer->next_group = group;
  return WF_OK;
}

wf_status(wf_optimizer_add_group)(wf_optimizer *optimizer, wf_optimizer *group,
                                  const wf_optimizer_group_options *options) {
  wf_optimizer_group_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!group && wf_last_status()) {
    return wf_fail(wf_last_status(), "[optimizer] the group is NULL, after: %s", wf_last_error());
  }
  wf_status status = adopt(optimizer, group, given);
  if (status && group != optimizer) wf_optimizer_free(group);
  return status;
}

wf_status wf_optimizer_set_accumulation(wf_optimizer *optimizer, int64_t count) {
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  if (count < 1) {
    return wf_fail(WF_VALUE_ERROR, "[optimizer] cannot accumulate %" PRId64 " steps", count);
  }
  optimizer->accumulation = count;
  return WF_OK;
}

wf_status wf_optimizer_set_transform(wf_optimizer *optimizer, wf_gradient_transform transform,
                                     void *context) {
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  optimizer->transform = transform;
  optimizer->transform_context = context;
  return WF_OK;
}

wf_status(wf_optimizer_set_clipping)(wf_optimizer *optimizer, const wf_clipping_options *options) {
  wf_clipping_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_optimizer(optimizer) ||
      wf_check_setting("optimizer", "the clipping value", given.value, INFINITY) ||
      wf_check_setting("optimizer", "the clipping norm", given.norm, INFINITY)) {
    return wf_last_status();
  }
  optimizer->clipping = given;
  return WF_OK;
}

wf_status wf_optimizer_set_master_weights(wf_optimizer *optimizer, bool enabled) {
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  optimizer->no_master_weights = !enabled;
  return WF_OK;
}
