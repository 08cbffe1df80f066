// What makes a kind of optimizer: one rule, which says how far a parameter moves.
#pragma once

#include <weft/optimizer.h>

enum { WF_MAX_MOMENTS = 3 };

// Each rule uses some of these.
typedef struct wf_rule_settings {
  double learning_rate, weight_decay;
  double keep[2], take[2];  // a moment's next value is keep * itself + take * what is new
  double eps;
  bool nesterov, centered, corrects_bias;
  int iterations;
  wf_adafactor_options adafactor;
} wf_rule_settings;

// The scalars in a rule's formula. They are made once and shared by all parameters, which keeps
// an update's graph small.
typedef struct wf_step_factors {
  wf_array rate, eps, grain_offset, keep[2], take[2];
  wf_array scale;   // of the second moment's root; may be NULL
  wf_array shrink;  // of the parameter, for WF_DECAY_SHRINKS
} wf_step_factors;

// One parameter's part in an update. Its arrays are all float32 or all float64.
typedef struct wf_move {
  const wf_rule_settings *settings;
  const wf_step_factors *factors;
  wf_array parameter, gradient;
  wf_array next[WF_MAX_MOMENTS];  // the rule sets one for each moment that it asks for

  wf_optimizer *optimizer;
  const char *name;
} wf_move;

// A parameter's state with this number, which starts as zeros. A rule that counts steps uses 0.
wf_array wf_moment(const wf_move *move, int number, wf_ints shape);

typedef enum wf_decay_kind {
  WF_DECAY_IN_GRADIENT,
  WF_DECAY_SHRINKS,
  WF_DECAY_IN_RULE
} wf_decay_kind;

typedef struct wf_optimizer_rule {
  const char *name;  // checkpoints hold it
  wf_decay_kind decay;

  // What to subtract from the parameter.
  wf_array (*descent)(wf_move *move);

  // For a rule that counts steps: adjusts the factors. `step` is 1 in a parameter's first update.
  void (*adjust)(const wf_rule_settings *settings, wf_array step, wf_step_factors *factors);
} wf_optimizer_rule;

// Checks the settings that every rule has, and makes the optimizer; NULL on failure.
wf_optimizer *wf_optimizer_new(const wf_optimizer_rule *rule, wf_rule_settings settings);

// Checks that a setting is at least 0 and below `limit`.
wf_status wf_check_setting(const char *op, const char *name, double value, double limit);

// Where the gradient stays zero, as for a dead ReLU, a moment decays into the subnormals and sticks
// there, which slows many CPUs severalfold. Adding and subtracting this rounds it to a multiple of
// about 1e-30 instead. Zero stays zero, and a float32 above 1e-15 keeps every bit.
#define WF_GRAIN_OFFSET 0x1p-76

wf_array wf_without_subnormals(const wf_move *move, wf_array moment);

// keep * the moment with this number + take * `news`, by the factors of `pair`.
wf_array wf_blend(const wf_move *move, int number, int pair, wf_array news);
