// The inside of an optimizer. optimizer.c has its settings, update.c applies its rules to the
// parameters, and step.c evaluates the result.
#pragma once

#include <weft/distributed.h>
#include <weft/schedule.h>

#include "nn/rule.h"

// The dictionaries of an optimizer's state. All but the counters go by the parameter's name.
enum {
  WF_STATE_MOMENTS,
  WF_STATE_MISSED = WF_MAX_MOMENTS,  // how many updates a parameter had no part in, if any
  WF_STATE_MASTER,                   // a 16-bit parameter in float32
  WF_STATE_SUM,                      // of the gradients that have been accumulated
  WF_STATE_COUNTERS,                 // "steps", and if they are in use "summed" and "norm"
  WF_STATE_COUNT,
  WF_PARAMETERS = WF_STATE_COUNT  // stands for the parameters where one of those is expected
};

// One array that an update replaces.
typedef struct wf_change {
  int holder;
  size_t position;
  wf_array value;  // retained: what wf_update gave
} wf_change;

typedef struct wf_phase {
  wf_curve curve;
  wf_phase_options options;  // with the defaults filled in
} wf_phase;

// A group is an optimizer of which only the members down to `factors_dtype` are used.
struct wf_optimizer {
  const wf_optimizer_rule *rule;
  wf_rule_settings settings;
  wf_phase *phases;
  size_t phase_count;

  wf_optimizer *next_group;
  const wf_optimizer *owner;  // of a group
  char *pattern;              // of a group; may be NULL
  int64_t max_ndim;

  // While an update is built: the factors for parameters that have missed none, and their dtype.
  wf_step_factors factors;
  wf_dtype factors_dtype;

  int64_t accumulation;
  const wf_process_group *processes;  // NULL for this one alone
  wf_averaging_options averaging;
  wf_gradient_transform transform;
  void *transform_context;
  wf_clipping_options clipping;
  bool no_master_weights;

  wf_dict *state[WF_STATE_COUNT];
  int64_t waiting;   // steps since the latest update, while accumulating
  bool has_updated;  // so a parameter without state is one that came late

  // What the latest step replaced, kept until it is committed so that it can be undone.
  wf_change *changes;
  size_t change_count, change_capacity;
  int64_t waited;
  const wf_params *updated;  // only ever compared

  wf_dict *gradients, *prepared;  // scratch for wf_train_step and wf_optimizer_update
  wf_array previous_loss;         // of a step that may still be running on a GPU
};

// Checks that `optimizer` is one that holds state, and so is not NULL or a group.
wf_status wf_check_optimizer(const wf_optimizer *optimizer);

wf_dict *wf_holder(const wf_optimizer *optimizer, const wf_params *params, int holder);

// Puts each change's value in its place, which cannot fail.
void wf_publish_changes(wf_optimizer *optimizer, wf_params *params);
void wf_forget_changes(wf_optimizer *optimizer);

// A group's learning rate after `steps` updates. NULL if it has no schedule.
wf_array wf_scheduled_rate(const wf_optimizer *group, wf_array steps, wf_dtype dtype);
