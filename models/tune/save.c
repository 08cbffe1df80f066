// A tuner's folder: adapters as mlx-lm writes them, and the checkpoint that a run goes on from.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "common/failure.h"
#include "common/folder.h"
#include "common/folder_update.h"
#include "lm/adapter_file.h"
#include "tune/tuner.h"

#define CHECKPOINT "checkpoint.safetensors"
#define VERSION "1"

// What a run must share with the one that it goes on from.
enum { MODEL, EXAMPLES, OPTIONS, MARK_COUNT };
static const char *const mark_names[] = {"model", "examples", "options"};

static wf_status mark(const wf_tuner *tuner, int which, char text[256]) {
  const wf_tuner_options *options = &tuner->options;
  uint32_t sum = 0;
  if (which == MODEL && wf_loader_fingerprint(&tuner->lm->loader, &sum)) return wf_last_status();
  if (which == EXAMPLES) sum = wf_examples_checksum(tuner->course.examples);
  for (size_t i = 0; which == OPTIONS && i < tuner->targets.count; i++) {
    const char *name = tuner->targets.items[i].module->name;
    sum = wf_checksum(sum, name, strlen(name) + 1);
  }
  snprintf(text, 256, "%08" PRIx32, sum);
  if (which != OPTIONS) return WF_OK;
  snprintf(text, 256,
           "%s, rank %" PRId64 ", scale %g, dropout %g, batch size %" PRId64 ", seed %" PRIu64
           ", %zu modules %08" PRIx32,
           wf_tune_method_name(options->method), options->rank, options->scale, options->dropout,
           options->batch_size, options->seed, tuner->targets.count, sum);
  return WF_OK;
}

static wf_status save_checkpoint(const wf_tuner *tuner, const wf_folder_update *update) {
  char path[PATH_MAX];
  int64_t counts[] = {tuner->info.steps, tuner->info.tokens};
  wf_dict *extra = wf_dict_new();
  bool failed = !extra || wf_folder_update_add(update, CHECKPOINT, path) ||
                wf_dict_set_metadata(extra, "tuner", VERSION) ||
                wf_dict_set(extra, "counts", wf_from_data(counts, 2, WF_INT64, WF_SHAPE(2)));
  for (int i = 0; i < MARK_COUNT && !failed; i++) {
    char text[256];
    failed = mark(tuner, i, text) || wf_dict_set_metadata(extra, mark_names[i], text);
  }
  failed = failed ||
           wf_save_checkpoint(path, tuner->params, .optimizer = tuner->optimizer, .extra = extra);
  wf_dict_free(extra);
  return failed ? wf_last_status() : WF_OK;
}

// Whole weights take the model's dtype, which mlx-lm would otherwise run in float32.
static wf_status collect(const wf_tuner *tuner, wf_dict *weights) {
  for (size_t i = 0; i < wf_params_count(tuner->params); i++) {
    WF_SCOPE;
    const char *name = wf_params_name(tuner->params, i);
    wf_array value = wf_params_get(tuner->params, name);
    if (tuner->options.method == WF_TUNE_FULL && !wf_ends_with(name, ".A_log")) {
      value = wf_astype(value, tuner->lm->info.dtype);
    }
    wf_array check = wf_all(wf_isfinite(value));
    bool is_sound;
    if (WF_EVAL(value, check) || wf_item_bool(check, &is_sound) ||
        wf_dict_set(weights, name, value))
      return wf_last_status();
    if (is_sound) continue;
    return wf_fail(WF_VALUE_ERROR, "'%s' is no longer finite; lower the learning rate", name);
  }
  return WF_OK;
}

static wf_json lora_parameters(const wf_json_editor *editor, const wf_tuner *tuner) {
  wf_json object = {.kind = WF_JSON_OBJECT};
  wf_json_set(editor, &object, "rank", wf_json_of_integer(tuner->options.rank));
  wf_json_set(editor, &object, "scale", wf_json_of_float(tuner->options.scale));
  wf_json_set(editor, &object, "dropout", wf_json_of_float(tuner->options.dropout));
  size_t count = tuner->targets.count;
  char *names = tuner->has_keys ? wf_json_allocate(editor, count * WF_NAME_SIZE) : NULL;
  wf_json *keys = names ? wf_json_set_list(editor, &object, "keys", count) : NULL;
  for (size_t i = 0; keys && i < count; i++) {
    const char *bare = tuner->targets.items[i].module->name;
    keys[i] = wf_json_of_text(wf_mlx_name(tuner->lm, bare, names + i * WF_NAME_SIZE));
  }
  return object;
}

static wf_status save_config(const wf_tuner *tuner, const wf_folder_update *update) {
  char path[PATH_MAX];
  if (wf_folder_update_add(update, WF_ADAPTER_CONFIG, path)) return wf_last_status();
  wf_arena arena = {0};
  wf_problem problem = {0};
  const wf_json_editor editor = {&arena, &problem};
  wf_json config = {.kind = WF_JSON_OBJECT};
  wf_json_set(&editor, &config, "fine_tune_type",
              wf_json_of_text(wf_tune_method_name(tuner->options.method)));
  wf_json_set(&editor, &config, "num_layers", wf_json_of_integer(tuner->options.layers));
  if (tuner->options.method != WF_TUNE_FULL) {
    wf_json_set(&editor, &config, "lora_parameters", lora_parameters(&editor, tuner));
  }
  if (!problem.status) {
    wf_problem_check(&problem, wf_folder_write_json(update->draft, WF_ADAPTER_CONFIG, &config));
  }
  wf_arena_free(&arena);
  return wf_problem_raise(&problem);
}

static wf_status save_weights(const wf_dict *weights, const wf_folder_update *update,
                              const char *name) {
  char path[PATH_MAX];
  return wf_folder_update_add(update, name, path) ? wf_last_status()
                                                  : wf_save_safetensors(path, weights);
}

// PEFT's settings have the same name as these, and its adapters mean nothing without them.
static wf_status check_folder(const char *folder) {
  char path[PATH_MAX];
  if (!folder || !wf_folder_has(folder, WF_PEFT_WEIGHTS)) return WF_OK;
  if (wf_folder_path(folder, WF_PEFT_WEIGHTS, path)) return wf_last_status();
  if (access(path, F_OK) != 0) return wf_path_failure(path);
  return wf_fail(WF_VALUE_ERROR, "%s holds PEFT's adapters; save in another folder", folder);
}

static wf_status save_files(const wf_tuner *tuner, const wf_dict *weights, const char *folder,
                            const wf_tuner_save_options *options) {
  char numbered[64];
  snprintf(numbered, sizeof numbered, "%07" PRId64 "_" WF_ADAPTER_WEIGHTS, tuner->info.steps);
  wf_folder_update update;
  if (wf_folder_update_begin(&update, folder)) return wf_last_status();
  bool failed = save_config(tuner, &update) || save_weights(weights, &update, WF_ADAPTER_WEIGHTS) ||
                (options->numbered && save_weights(weights, &update, numbered)) ||
                (!options->no_checkpoint && save_checkpoint(tuner, &update));
  return wf_folder_update_end(&update, failed ? wf_last_status() : WF_OK);
}

wf_status(wf_tuner_save)(wf_tuner *tuner, const char *folder,
                         const wf_tuner_save_options *options) {
  wf_tuner_save_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!tuner) return wf_missing("tuner_save", "tuner");
  if (tuner->options.group && wf_process_group_rank(tuner->options.group)) return WF_OK;
  WF_SCOPE;
  wf_dict *weights = wf_dict_new();
  bool failed = !weights || check_folder(folder) || collect(tuner, weights) ||
                save_files(tuner, weights, folder, &given);
  wf_dict_free(weights);
  return failed ? wf_fail(wf_last_status(), "[tuner_save] %s", wf_last_error()) : WF_OK;
}

static wf_status check_marks(const wf_tuner *tuner, const wf_dict *extra) {
  const char *version = wf_dict_get_metadata(extra, "tuner");
  if (!version) return wf_fail(WF_IO_ERROR, "it is not a tuner's checkpoint");
  if (strcmp(version, VERSION) != 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "it has version %.20s, and this Weft reads " VERSION,
                   version);
  }
  for (int i = 0; i < MARK_COUNT; i++) {
    const char *saved = wf_dict_get_metadata(extra, mark_names[i]);
    char own[256];
    if (mark(tuner, i, own)) return wf_last_status();
    if (saved && strcmp(saved, own) == 0) continue;
    return wf_fail(WF_VALUE_ERROR,
                   "its run and this one differ in their %s (%.200s; now %s); start a new run from "
                   "its adapters instead",
                   mark_names[i], saved ? saved : "none", own);
  }
  return WF_OK;
}

static wf_status read_counts(const wf_dict *extra, wf_tuner_info *info) {
  wf_array counts = wf_dict_get(extra, "counts");
  const int64_t *numbers = wf_size(counts) == 2 ? wf_data(counts, WF_INT64) : NULL;
  if (!numbers || numbers[0] < 0 || numbers[1] < 0 || (numbers[0] | numbers[1]) >> 62) {
    return wf_fail(WF_IO_ERROR, "its counts are damaged");
  }
  info->steps = numbers[0];
  info->tokens = numbers[1];
  return WF_OK;
}

// The marks are read first, into parameters that are thrown away, since they explain a misfit best.
static wf_status resume(wf_tuner *tuner, const char *path) {
  WF_SCOPE;
  wf_tuner_info info = tuner->info;
  wf_dict *extra = wf_dict_new();
  wf_params *scratch = extra ? wf_params_new() : NULL;
  bool failed = !scratch || wf_load_checkpoint(path, scratch, .extra = extra) ||
                check_marks(tuner, extra) || read_counts(extra, &info);
  wf_params_free(scratch);
  wf_dict_free(extra);
  if (failed || wf_load_checkpoint(path, tuner->params, .optimizer = tuner->optimizer)) {
    return wf_last_status();
  }
  tuner->info = info;
  return wf_tuner_publish(tuner);
}

// Machines that do not share the folder would otherwise go on from different weights.
static wf_status check_same_start(const wf_tuner *tuner, const char *folder) {
  if (!tuner->options.group) return WF_OK;
  WF_SCOPE;
  int64_t steps[] = {tuner->info.steps, -tuner->info.steps};
  wf_array own = wf_from_data(steps, 2, WF_INT64, WF_SHAPE(2));
  if (wf_read(wf_all_max(own, tuner->options.group), steps, 2, WF_INT64)) return wf_last_status();
  if (steps[0] == -steps[1]) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[tuner_resume] the processes find checkpoints of %" PRId64 " to %" PRId64
                 " steps in %s; copy rank 0's to every machine",
                 -steps[1], steps[0], folder);
}

wf_status wf_tuner_resume(wf_tuner *tuner, const char *folder) {
  if (!tuner) return wf_missing("tuner_resume", "tuner");
  if (!folder) return wf_fail(WF_VALUE_ERROR, "[tuner_resume] the folder is NULL");
  char path[PATH_MAX];
  bool exists;
  if (wf_folder_find_latest(folder, CHECKPOINT, path, &exists))
    return wf_fail(wf_last_status(), "[tuner_resume] %s", wf_last_error());
  if (!exists || !resume(tuner, path)) return check_same_start(tuner, folder);
  return wf_fail(wf_last_status(), "[tuner_resume] %s: %s", path, wf_last_error());
}
