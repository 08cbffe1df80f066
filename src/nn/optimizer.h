// The inside of an optimizer. A kind of optimizer is one rule (rules.c); optimizer.c keeps the
// state and applies the rule to each parameter.
#pragma once

#include <weft/optimizer.h>

enum { WF_MAX_MOMENTS = 2 };

// The scalars in a rule's formula. They are made once and shared by all parameters, which keeps
// an update's graph small. Each rule fills those that it uses.
typedef struct wf_step_factors {
  wf_array rate, scale, epsilon, grain_offset;
  wf_array shrink;  // of the parameter, for a weight decay that is not added to the gradient
  wf_array keep[WF_MAX_MOMENTS], take[WF_MAX_MOMENTS];  // of a moment, and of what is added to it
} wf_step_factors;

typedef struct wf_optimizer_rule {
  const char *name;
  int moment_count;   // arrays of state per parameter, which have its shape and start at zero
  bool counts_steps;  // its factors depend on the step; it then has at least one moment

  // `step` is a float scalar, 1 in a parameter's first update. The factors have its dtype.
  wf_step_factors (*factors)(const wf_optimizer *optimizer, wf_array step);

  // What to subtract from a parameter. Replaces each of `moments` with its next value.
  wf_array (*descent)(const wf_optimizer *optimizer, const wf_step_factors *factors,
                      wf_array gradient, wf_array *moments);
} wf_optimizer_rule;

typedef struct wf_optimizer_settings {
  double learning_rate, weight_decay;
  double momentum, beta1, beta2, epsilon;
  bool nesterov;
} wf_optimizer_settings;

// The dictionaries of an optimizer's state. All but the last go by the parameter's name.
enum {
  WF_STATE_MOMENTS,
  WF_STATE_MISSED = WF_MAX_MOMENTS,  // how many updates a parameter had no part in, if any
  WF_STATE_COUNTERS,                 // "steps"
  WF_STATE_COUNT
};

struct wf_optimizer {
  const wf_optimizer_rule *rule;
  wf_optimizer_settings settings;
  wf_dict *state[WF_STATE_COUNT];
  const wf_params *updated;  // by the latest update; only ever compared

  // What the latest update replaced, kept until it is committed so that it can be undone.
  struct wf_change *changes;
  size_t change_count;

  wf_dict *gradients;      // scratch for wf_train_step
  wf_array previous_loss;  // of a step that may still be running on a GPU
};

// Checks the settings that every rule has, and makes the optimizer; NULL on failure.
wf_optimizer *wf_optimizer_new(const wf_optimizer_rule *rule, wf_optimizer_settings settings);

// Checks that a setting is at least 0 and below `limit`.
wf_status wf_check_setting(const char *op, const char *name, double value, double limit);
