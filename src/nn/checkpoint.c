// Checkpoints: the parts of a training run as one safetensors file, under names "PART/NAME".
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "nn/batches.h"
#include "nn/optimizer.h"
#include "nn/params.h"

static const char VERSION[] = "1", KINDS_KEY[] = "weft.optimizer";

// The first parts are an optimizer's dictionaries, in their order.
enum { VALUES = WF_STATE_COUNT, STATES, RUN, EXTRA, PART_COUNT };
static const char *const PREFIXES[PART_COUNT] = {
    "moment0/",  "moment1/",    "moment2/",  "missed/", "master/", "sum/",
    "counters/", "parameters/", "is_state/", "run/",    "extra/"};

// The elements of "run/batches".
enum { POSITION, SEED, EXAMPLES, BATCH_SIZE, BATCH_FIELDS };

// The kinds of an optimizer and its groups, such as "muon adamw". A long list is cut.
typedef struct kinds {
  char text[256];
} kinds;

static kinds kinds_of(const wf_optimizer *optimizer) {
  kinds list = {0};
  for (; optimizer; optimizer = optimizer->next_group) {
    size_t used = strlen(list.text);
    snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? " " : "",
             optimizer->rule->name);
  }
  return list;
}

// Sets an array or, if that is NULL, metadata.
static wf_status put(wf_dict *file, int part, const char *name, wf_array array, const char *text) {
  size_t size = strlen(PREFIXES[part]) + strlen(name) + 1;
  char *key = malloc(size);
  if (!key) return wf_fail(WF_MEMORY_ERROR, "[checkpoint] out of memory");
  snprintf(key, size, "%s%s", PREFIXES[part], name);
  wf_status status = array ? wf_dict_set(file, key, array) : wf_dict_set_metadata(file, key, text);
  free(key);
  return status;
}

// Leaves out what `freezer` has frozen, if it is not NULL. State changes even so, and is kept.
static wf_status put_arrays(wf_dict *file, int part, const wf_dict *arrays,
                            const wf_params *freezer) {
  wf_status status = WF_OK;
  for (size_t i = 0; i < wf_dict_count(arrays) && !status; i++) {
    const char *name = wf_dict_name(arrays, i);
    if (freezer && wf_params_is_frozen(freezer, name) && wf_dict_find(freezer->states, name) < 0) {
      continue;
    }
    if (wf_dict_is_quantized(arrays, name)) {
      return wf_fail(WF_TYPE_ERROR, "[checkpoint] '%s' has a GGUF type", name);
    }
    status = put(file, part, name, wf_dict_at(arrays, i), NULL);
  }
  return status;
}

static wf_status put_numbers(wf_dict *file, const char *name, const int64_t *numbers,
                             size_t count) {
  return put(file, RUN, name, wf_from_data(numbers, count, WF_INT64, WF_SHAPE((int64_t)count)),
             NULL);
}

static wf_status put_optimizer(wf_dict *file, const wf_optimizer *optimizer) {
  wf_status status = wf_check_optimizer(optimizer);
  for (int part = 0; part < WF_STATE_COUNT && !status; part++) {
    status = put_arrays(file, part, optimizer->state[part], NULL);
  }
  if (!status) status = put_numbers(file, "waiting", &optimizer->waiting, 1);
  if (!status) status = put(file, RUN, "random", wf_random_state(), NULL);
  return status ? status : wf_dict_set_metadata(file, KINDS_KEY, kinds_of(optimizer).text);
}

static wf_status put_batches(wf_dict *file, const wf_batches *batches) {
  const wf_batch_order *order = &batches->order;
  int64_t fields[] = {batches->position, (int64_t)order->options.seed, order->examples,
                      order->batch_size};
  return put_numbers(file, "batches", fields, BATCH_FIELDS);
}

static wf_status put_extra(wf_dict *file, const wf_dict *extra) {
  wf_status status = put_arrays(file, EXTRA, extra, NULL);
  for (size_t i = 0; i < wf_dict_metadata_count(extra) && !status; i++) {
    const char *key = wf_dict_metadata_key(extra, i), *text = wf_dict_get_metadata(extra, key);
    if (!text) return wf_fail(WF_TYPE_ERROR, "[checkpoint] the metadata '%s' is not text", key);
    status = put(file, EXTRA, key, NULL, text);
  }
  return status;
}

static wf_status check_call(const char *path, const wf_params *params) {
  if (!path || !params) return wf_fail(WF_VALUE_ERROR, "[checkpoint] an argument is NULL");
  return params->traced ? wf_fail(WF_VALUE_ERROR, "[checkpoint] this is inside a loss") : WF_OK;
}

wf_status(wf_save_checkpoint)(const char *path, const wf_params *params,
                              const wf_checkpoint_options *options) {
  wf_checkpoint_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_call(path, params)) return wf_last_status();
  WF_SCOPE;
  wf_dict *file = wf_dict_new();
  bool failed = !file || wf_dict_set_metadata(file, WF_CHECKPOINT_KEY, VERSION) ||
                put_arrays(file, VALUES, params->values, given.partial ? params : NULL) ||
                put_arrays(file, STATES, params->states, NULL) ||
                (given.optimizer && put_optimizer(file, given.optimizer)) ||
                (given.batches && put_batches(file, given.batches)) ||
                put_extra(file, given.extra) || wf_save_safetensors(path, file);
  wf_dict_free(file);
  return failed ? wf_last_status() : WF_OK;
}

// What a file holds, checked and ready to take its place.
typedef struct contents {
  wf_dict *parts[PART_COUNT], *merged;
  int64_t steps, waiting, batches[BATCH_FIELDS];
} contents;

// The name within `part`, or NULL if the key belongs to another.
static const char *name_in(int part, const char *key) {
  size_t length = strlen(PREFIXES[part]);
  return strncmp(key, PREFIXES[part], length) == 0 ? key + length : NULL;
}

static wf_status split(const wf_dict *file, contents *loaded) {
  const char *version = wf_dict_get_metadata(file, WF_CHECKPOINT_KEY);
  if (!version) return wf_fail(WF_IO_ERROR, "it is no checkpoint; wf_params_load reads weights");
  if (strcmp(version, VERSION) != 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "it has version %.20s, and this Weft reads version %s",
                   version, VERSION);
  }
  for (int part = 0; part < PART_COUNT; part++) {
    if (!(loaded->parts[part] = wf_dict_new())) return wf_last_status();
    for (size_t i = 0; i < wf_dict_count(file); i++) {
      const char *name = name_in(part, wf_dict_name(file, i));
      if (name && wf_dict_set(loaded->parts[part], name, wf_dict_at(file, i)))
        return wf_last_status();
    }
  }
  for (size_t i = 0; i < wf_dict_metadata_count(file); i++) {
    const char *key = wf_dict_metadata_key(file, i), *name = name_in(EXTRA, key);
    if (name && wf_dict_set_metadata(loaded->parts[EXTRA], name, wf_dict_get_metadata(file, key))) {
      return wf_last_status();
    }
  }
  return WF_OK;
}

// Reads int64 numbers, of which the first is a count.
static wf_status read_numbers(const contents *loaded, int part, const char *name, int64_t *numbers,
                              wf_ints shape) {
  if (wf_dict_find(loaded->parts[part], name) < 0)
    return wf_fail(WF_IO_ERROR, "it has no %s", name);
  wf_array array = wf_dict_get(loaded->parts[part], name);
  if (wf_check(array)) return wf_last_status();
  if (wf_dtype_of(array) == WF_INT64 && wf_has_shape(array, shape)) {
    if (wf_read(array, numbers, (size_t)wf_size(array), WF_INT64)) return wf_last_status();
    if (numbers[0] >= 0 && numbers[0] <= INT64_MAX / 2) return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "'%s%s' is damaged", PREFIXES[part], name);
}

static wf_status read_optimizer(const wf_dict *file, contents *loaded,
                                const wf_optimizer *optimizer) {
  const char *saved = wf_dict_get_metadata(file, KINDS_KEY);
  if (wf_check_optimizer(optimizer)) return wf_last_status();
  if (!saved) return wf_fail(WF_IO_ERROR, "it has no optimizer");
  if (strcmp(saved, kinds_of(optimizer).text) != 0) {
    return wf_fail(WF_VALUE_ERROR, "its optimizer is '%s', not '%s'", saved,
                   kinds_of(optimizer).text);
  }
  wf_status status = read_numbers(loaded, WF_STATE_COUNTERS, "steps", &loaded->steps, WF_SHAPE());
  return status ? status : read_numbers(loaded, RUN, "waiting", &loaded->waiting, WF_SHAPE(1));
}

static wf_status read_batches(contents *loaded, const wf_batch_order *order) {
  const int64_t *saved = loaded->batches;
  if (read_numbers(loaded, RUN, "batches", loaded->batches, WF_SHAPE(BATCH_FIELDS)))
    return wf_last_status();
  if (saved[EXAMPLES] == order->examples && saved[BATCH_SIZE] == order->batch_size) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "it has batches of %" PRId64 " from %" PRId64 " examples, not of %" PRId64
                 " from %" PRId64,
                 saved[BATCH_SIZE], saved[EXAMPLES], order->batch_size, order->examples);
}

// Cannot fail. What it replaces is left in `loaded`.
static void install(contents *loaded, wf_params *params, const wf_checkpoint_options *options) {
  params->complete = !options->partial && wf_dict_count(loaded->parts[VALUES]);
  wf_dict_swap(params->values, loaded->merged);
  wf_dict_swap(params->states, loaded->parts[STATES]);
  wf_dict_clear(params->advanced);
  if (options->extra) wf_dict_swap(options->extra, loaded->parts[EXTRA]);
  if (options->batches)
    wf_batches_restart(options->batches, (uint64_t)loaded->batches[SEED],
                       loaded->batches[POSITION]);
  if (!options->optimizer) return;
  wf_forget_changes(options->optimizer);
  for (int part = 0; part < WF_STATE_COUNT; part++)
    wf_dict_swap(options->optimizer->state[part], loaded->parts[part]);
  options->optimizer->waiting = loaded->waiting;
  options->optimizer->has_updated = loaded->steps > 0;
}

wf_status(wf_load_checkpoint)(const char *path, wf_params *params,
                              const wf_checkpoint_options *options) {
  wf_checkpoint_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dict *file = check_call(path, params) ? NULL : wf_load_safetensors(path);
  if (!file) return wf_last_status();
  WF_SCOPE;
  contents loaded = {0};
  bool failed = split(file, &loaded) ||
                (given.optimizer && read_optimizer(file, &loaded, given.optimizer)) ||
                (given.batches && read_batches(&loaded, &given.batches->order)) ||
                !(loaded.merged = wf_params_merged(params, loaded.parts[VALUES], given.partial)) ||
                (given.optimizer && wf_random_set_state(wf_dict_get(loaded.parts[RUN], "random")));
  if (!failed) install(&loaded, params, &given);
  for (int part = 0; part < PART_COUNT; part++) wf_dict_free(loaded.parts[part]);
  wf_dict_free(loaded.merged);
  wf_dict_free(file);
  return failed ? wf_fail(wf_last_status(), "[checkpoint] %s: %s", path, wf_last_error()) : WF_OK;
}
