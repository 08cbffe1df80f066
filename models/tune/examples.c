// Keeping examples as token ids.
#include "tune/examples.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "lm/model.h"

enum { DEFAULT_MAX_TOKENS = 2048 };

// Makes `*text` a copy of itself, or else `otherwise`.
static bool own(wf_arena *arena, const char **text, const char *otherwise) {
  bool is_given = *text;
  *text = is_given ? wf_arena_copy(arena, *text, strlen(*text) + 1) : otherwise;
  return *text || !is_given;
}

static wf_status settle_options(wf_lm_examples *examples) {
  wf_lm_examples_options *options = &examples->options;
  if (examples->lm->lacks_head) {
    return wf_fail(WF_VALUE_ERROR, "[lm_examples_new] the model was loaded without its head");
  }
  if (options->max_tokens < 0 || options->max_tokens == 1) {
    return wf_fail(WF_VALUE_ERROR, "[lm_examples_new] max_tokens must be at least 2");
  }
  if (!options->max_tokens) options->max_tokens = DEFAULT_MAX_TOKENS;
  options->max_tokens = wf_min64(options->max_tokens, examples->lm->info.context_length);
  wf_arena *arena = &examples->arena;
  bool owns = own(arena, &options->text_key, "text") &&
              own(arena, &options->messages_key, "messages") &&
              own(arena, &options->prompt_key, "prompt") &&
              own(arena, &options->completion_key, "completion") &&
              own(arena, &options->chat_template, NULL);
  return owns ? WF_OK : wf_out_of_memory("lm_examples_new");
}

wf_lm_examples *(wf_lm_examples_new)(const wf_lm *lm, const wf_lm_examples_options *options) {
  wf_lm_examples *examples = lm ? calloc(1, sizeof *examples) : NULL;
  if (!examples) {
    lm ? wf_out_of_memory("lm_examples_new") : wf_missing("lm_examples_new", "model");
    return NULL;
  }
  examples->lm = lm;
  wf_copy_options(&examples->options, sizeof examples->options, options);
  if (!settle_options(examples)) return examples;
  wf_lm_examples_free(examples);
  return NULL;
}

void wf_lm_examples_free(wf_lm_examples *examples) {
  if (!examples) return;
  wf_arena_free(&examples->arena);
  free(examples->ids.items);
  free(examples->list.items);
  free(examples);
}

wf_status wf_add_example(wf_lm_examples *examples, const int32_t *ids, size_t count,
                         size_t prompt_length) {
  int64_t limit = examples->lm->info.vocabulary_size;
  for (size_t i = 0; i < count; i++) {
    if (ids[i] >= 0 && ids[i] < limit) continue;
    return wf_fail(WF_INDEX_ERROR, "the id %" PRId32 " is not among the model's %" PRId64, ids[i],
                   limit);
  }
  size_t length = (size_t)wf_min64((int64_t)count, examples->options.max_tokens);
  size_t first_target = prompt_length ? prompt_length : 1, start = examples->ids.count;
  if (first_target >= length) {
    examples->left_out++;
    return WF_OK;
  }
  if (!WF_RESERVE(&examples->ids, start + length) ||
      !WF_PUSH(&examples->list, (wf_example){start, (int64_t)length, (int64_t)first_target})) {
    return wf_no_memory();
  }
  memcpy(examples->ids.items + start, ids, length * sizeof *ids);
  examples->ids.count += length;
  examples->cut += length < count;
  return WF_OK;
}

wf_status wf_lm_examples_add(wf_lm_examples *examples, const int32_t *ids, size_t count,
                             size_t prompt_length) {
  if (!examples) return wf_missing("lm_examples_add", "set of examples");
  if (count && !ids) return wf_fail(WF_VALUE_ERROR, "[lm_examples_add] the ids are NULL");
  wf_status status = wf_add_example(examples, ids, count, prompt_length);
  return status ? wf_fail(status, "[lm_examples_add] %s", wf_last_error()) : WF_OK;
}

wf_status wf_lm_examples_get_info(const wf_lm_examples *examples, wf_lm_examples_info *info) {
  if (!examples) return wf_missing("lm_examples_get_info", "set of examples");
  wf_lm_examples_info all = {.count = (int64_t)examples->list.count,
                             .tokens = (int64_t)examples->ids.count,
                             .cut = examples->cut,
                             .left_out = examples->left_out};
  wf_copy_result(info, &all, sizeof all);
  return WF_OK;
}

wf_status wf_check_examples(const char *name, const wf_lm *lm, const wf_lm_examples *examples) {
  if (!lm || !examples) return wf_missing(name, lm ? "set of examples" : "model");
  if (examples->lm != lm) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the examples were made for another model", name);
  }
  if (examples->list.count) return WF_OK;
  if (!examples->left_out) return wf_fail(WF_VALUE_ERROR, "[%s] there are no examples", name);
  return wf_fail(WF_VALUE_ERROR, "[%s] no example has a token to predict within its first %" PRId64,
                 name, examples->options.max_tokens);
}

uint32_t wf_examples_checksum(const wf_lm_examples *examples) {
  uint32_t sum = wf_checksum(0, examples->ids.items, examples->ids.count * sizeof(int32_t));
  for (size_t i = 0; i < examples->list.count; i++) {
    const wf_example *example = &examples->list.items[i];
    sum =
        wf_checksum(sum, (int64_t[]){example->length, example->first_target}, 2 * sizeof(int64_t));
  }
  return sum;
}
