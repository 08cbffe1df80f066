// The inside of a tuner.
#pragma once

#include "lm/modules.h"
#include "tune/batch.h"

// A module that is tuned, and the parameters that stand for its leaves.
typedef struct wf_target {
  wf_module *module;
  char names[WF_LEAF_COUNT][WF_NAME_SIZE];  // empty for a leaf that is not tuned
} wf_target;

struct wf_tuner {
  wf_lm *lm;
  wf_optimizer *optimizer;
  wf_tuner_options options;  // with every default filled in, and no pointer but the group
  bool has_keys;             // not every module of its layers is tuned
  wf_course course;
  WF_VECTOR(wf_target) targets;
  wf_params *params;
  wf_tuner_info info;
};

// Chooses the modules that `given` asks for, and makes their parameters.
wf_status wf_choose_targets(wf_tuner *tuner, const wf_tuner_options *given);

// Gives the model the present values of the parameters.
wf_status wf_tuner_publish(wf_tuner *tuner);

const char *wf_tune_method_name(wf_tune_method method);
