// Setting a run of training up, and its step.
#include "tune/tuner.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "lm/adapter_file.h"
#include "tune/loss.h"

enum { DEFAULT_LAYERS = 16, DEFAULT_RANK = 8, DEFAULT_SCALE = 20, MAX_RANK = 1 << 16 };

// Gradients of a mean over many tokens would sink below the range of float16.
enum { FLOAT16_BOOST = 256 };

#define REFUSE(...) wf_fail(WF_VALUE_ERROR, __VA_ARGS__)

const char *wf_tune_method_name(wf_tune_method method) {
  return method == WF_TUNE_FULL ? "full" : method == WF_TUNE_DORA ? "dora" : "lora";
}

static wf_status settle_options(const wf_lm *lm, wf_tuner_options *options) {
  if (!options->layers) options->layers = wf_min64(DEFAULT_LAYERS, lm->layer_count);
  if (options->layers == -1) options->layers = lm->layer_count;
  if (!options->rank) options->rank = DEFAULT_RANK;
  if (options->scale == 0) options->scale = DEFAULT_SCALE;
  if (!options->batch_size) options->batch_size = WF_DEFAULT_BATCH_SIZE;
  if ((unsigned)options->method > WF_TUNE_FULL) {
    return REFUSE("there is no method %d", (int)options->method);
  }
  if (options->layers < 0 || options->layers > lm->layer_count) {
    return REFUSE("cannot tune %" PRId64 " layers of %" PRId64, options->layers, lm->layer_count);
  }
  if (options->rank < 0 || options->rank > MAX_RANK) {
    return REFUSE("the rank must be from 1 to %d", MAX_RANK);
  }
  if (!(options->scale > 0 && isfinite(options->scale))) return REFUSE("the scale must be above 0");
  if (!(options->dropout >= 0 && options->dropout < 1)) {
    return REFUSE("dropout %g is not in [0, 1)", options->dropout);
  }
  if (options->batch_size < 0 || options->batch_size > INT32_MAX) {
    return REFUSE("the batch size is out of range");
  }
  return WF_OK;
}

static void forget_values(wf_module *module) {
  for (wf_leaf leaf = 0; leaf < WF_LEAF_COUNT; leaf++) wf_module_set(module, leaf, NULL);
}

// The model is left as it was loaded, with no adapters.
static void reset(wf_lm *lm) {
  for (size_t i = 0; i < lm->module_count; i++) {
    forget_values(&lm->modules[i]);
    lm->modules[i].scale = 0;
    wf_module_apply(lm, &lm->modules[i]);
  }
}

static void values_of(const wf_target *target, wf_params *params, wf_array values[WF_LEAF_COUNT]) {
  for (int leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
    values[leaf] = *target->names[leaf] ? wf_params_get(params, target->names[leaf]) : NULL;
  }
}

wf_status wf_tuner_publish(wf_tuner *tuner) {
  wf_status status = WF_OK;
  for (size_t i = 0; i < tuner->targets.count; i++) {
    WF_SCOPE;
    const wf_target *target = &tuner->targets.items[i];
    wf_array values[WF_LEAF_COUNT];
    values_of(target, tuner->params, values);
    for (wf_leaf leaf = 0; leaf < WF_LEAF_COUNT; leaf++)
      wf_module_set(target->module, leaf, values[leaf]);
    target->module->scale = tuner->options.method == WF_TUNE_FULL ? 0 : tuner->options.scale;
    if (wf_module_apply(tuner->lm, target->module)) status = wf_last_status();
  }
  return status;
}

// While the model holds the parameters, a step could not update them in place.
static void withdraw(wf_tuner *tuner) {
  for (size_t i = 0; i < tuner->targets.count; i++) {
    forget_values(tuner->targets.items[i].module);
    wf_module_apply(tuner->lm, tuner->targets.items[i].module);
  }
}

static wf_status set_up(wf_tuner *tuner, wf_tuner_options *given) {
  wf_lm *lm = tuner->lm;
  if (settle_options(lm, given) || wf_lm_list_modules(lm)) return wf_last_status();
  tuner->options = *given;
  tuner->options.keys = NULL;
  tuner->options.start_from = NULL;
  tuner->has_keys = given->key_count;
  tuner->course.batch_size = given->batch_size;
  tuner->course.seed = given->seed;
  if (given->start_from) reset(lm);
  bool failed = !(tuner->params = wf_params_new()) ||
                (given->group && wf_optimizer_distribute(tuner->optimizer, given->group)) ||
                (given->start_from && wf_lm_read_adapters(lm, given->start_from, false)) ||
                wf_choose_targets(tuner, given) || wf_tuner_publish(tuner);
  wf_status status = failed ? wf_last_status() : WF_OK;
  if (failed && given->start_from) reset(lm);
  return status;
}

wf_tuner *(wf_tuner_new)(wf_lm *lm, const wf_lm_examples *examples, wf_optimizer *optimizer,
                         const wf_tuner_options *options) {
  wf_tuner_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_examples("tuner_new", lm, examples)) return NULL;
  wf_tuner *tuner = optimizer ? calloc(1, sizeof *tuner) : NULL;
  if (!tuner) {
    optimizer ? wf_out_of_memory("tuner_new") : wf_missing("tuner_new", "optimizer");
    return NULL;
  }
  *tuner = (wf_tuner){.lm = lm, .optimizer = optimizer, .course.examples = examples};
  wf_status status = set_up(tuner, &given);
  if (!status) return tuner;
  wf_tuner_free(tuner);
  wf_fail(status, "[tuner_new] %s", wf_last_error());
  return NULL;
}

void wf_tuner_free(wf_tuner *tuner) {
  if (!tuner) return;
  wf_course_free(&tuner->course);
  wf_params_free(tuner->params);
  free(tuner->targets.items);
  free(tuner);
}

wf_status wf_tuner_get_info(const wf_tuner *tuner, wf_tuner_info *info) {
  if (!tuner) return wf_missing("tuner_get_info", "tuner");
  wf_copy_result(info, &tuner->info, sizeof tuner->info);
  return WF_OK;
}

// Dropout follows from the seed and the step, so a run has no random state to save.
static wf_array tuned_loss(wf_params *params, const wf_array *batch, void *context) {
  wf_tuner *tuner = context;
  const wf_tuner_options *options = &tuner->options;
  double boost = tuner->lm->info.dtype == WF_FLOAT16 ? FLOAT16_BOOST : 1;
  uint64_t seed = wf_derive_seed(~options->seed, (uint64_t)tuner->info.steps);
  if (options->group) seed += (uint64_t)wf_process_group_rank(options->group);
  for (size_t i = 0; i < tuner->targets.count; i++) {
    wf_array values[WF_LEAF_COUNT];
    values_of(&tuner->targets.items[i], params, values);
    for (int leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
      if (values[leaf]) values[leaf] = wf_scale_gradient(values[leaf], 1 / boost);
    }
    wf_array key = options->dropout > 0 ? wf_random_key(wf_derive_seed(seed, i)) : NULL;
    wf_module_lend(tuner->lm, tuner->targets.items[i].module, values, options->dropout, key);
  }
  return wf_batch_loss(tuner->lm, batch, (wf_loss_mode){true, options->recompute, boost});
}

// One update from some examples, of whose targets each has the share `weight` in the loss.
static wf_array learn(wf_tuner *tuner, wf_chosen chosen, double weight) {
  WF_SCOPE;
  wf_array batch[WF_BATCH_ARRAYS];
  if (wf_make_batch(tuner->course.examples, chosen, weight, batch)) {
    return wf_escape(wf_last_error_array());
  }
  withdraw(tuner);
  wf_array loss =
      wf_train_step(tuned_loss, tuner->params, tuner->optimizer, batch, WF_BATCH_ARRAYS, tuner);
  return wf_escape(loss);
}

// The optimizer takes the mean over the processes. One with no share must still take part, so it
// learns from an example that has no weight.
static wf_array learn_own_share(wf_tuner *tuner, wf_chosen chosen, int64_t targets) {
  const wf_process_group *group = tuner->options.group;
  wf_chosen own = wf_own_share(chosen, group);
  if (!own.count) return learn(tuner, (wf_chosen){chosen.examples, 1}, 0);
  return learn(tuner, own, (group ? wf_process_group_size(group) : 1) / (double)targets);
}

static wf_array explained(wf_array failure) {
  wf_status status = wf_error_kind(failure);
  return wf_error_array(
      status, "[tuner_step] %s%s", wf_error(failure),
      status != WF_MEMORY_ERROR
          ? ""
          : "; use gradient checkpointing, smaller batches, shorter examples or fewer layers");
}

wf_array wf_tuner_step(wf_tuner *tuner) {
  wf_chosen chosen;
  if (!tuner) wf_missing("tuner_step", "tuner");
  if (!tuner || wf_course_choose(&tuner->course, tuner->info.steps, &chosen)) {
    return wf_last_error_array();
  }
  int64_t targets = wf_count_targets(chosen);
  wf_array loss = learn_own_share(tuner, chosen, targets);
  if (!wf_failed(loss)) {
    tuner->info.steps++;
    tuner->info.tokens += targets;
  }
  if (wf_tuner_publish(tuner) && !wf_failed(loss)) loss = wf_last_error_array();
  return wf_failed(loss) ? explained(loss) : loss;
}
