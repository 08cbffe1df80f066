// wf_embed: from texts to tokens, through the backbone and the folder's modules, to vectors.
#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "common/failure.h"
#include "embed/modules.h"

struct wf_embedder {
  wf_backbone backbone;
  wf_modules modules;
};

wf_embedder *(wf_embedder_load)(const char *model, const wf_embedder_load_options *options) {
  if (!model) return wf_missing("embedder_load", "model"), NULL;
  wf_embedder *embedder = calloc(1, sizeof *embedder);
  if (!embedder) return wf_out_of_memory("embedder_load"), NULL;
  wf_backbone *backbone = &embedder->backbone;
  if (wf_backbone_load(backbone, model, options, false) ||
      wf_modules_load(&embedder->modules, backbone)) {
    wf_backbone_explain(backbone, "embedder_load", model);
    wf_embedder_free(embedder);
    return NULL;
  }
  backbone->info.dimensions =
      wf_modules_width(&embedder->modules, backbone->width, &(wf_module_choices){0});
  return embedder;
}

void wf_embedder_free(wf_embedder *embedder) {
  if (!embedder) return;
  wf_modules_free(&embedder->modules);
  wf_backbone_free(&embedder->backbone);
  free(embedder);
}

wf_status wf_embedder_get_info(const wf_embedder *embedder, wf_embedder_info *info) {
  if (!embedder) return wf_missing("embedder_get_info", "model");
  wf_copy_result(info, &embedder->backbone.info, sizeof *info);
  return WF_OK;
}

const char *wf_embedder_prompt(const wf_embedder *embedder, const char *name) {
  if (!embedder || !name) return NULL;
  const wf_json *prompt = wf_json_get(wf_json_get(&embedder->backbone.settings, "prompts"), name);
  return prompt && prompt->kind == WF_JSON_STRING ? prompt->string : NULL;
}

typedef struct call {
  const wf_embedder *embedder;
  wf_embed_options options;  // with the prompt and the limit filled in
  wf_module_choices choices;
  wf_tokens tokens;  // of the latest text
  wf_sequences sequences;
} call;

// They are those of the prompt alone, less a special one at its end.
static wf_status count_prompt_tokens(call *job) {
  const wf_backbone *backbone = &job->embedder->backbone;
  if (!*job->options.prompt) return WF_OK;
  if (wf_backbone_tokenize(backbone, job->options.prompt, "", (wf_tokenize_options){0},
                           &job->tokens)) {
    return wf_fail(wf_last_status(), "the prompt: %s", wf_last_error());
  }
  size_t count = job->tokens.count;
  if (count && wf_tokenizer_is_special(backbone->tokenizer, job->tokens.ids[count - 1])) count--;
  job->choices.prompt_tokens = (int64_t)count;
  return WF_OK;
}

static wf_status add_text(call *job, const char *text, size_t index) {
  const wf_embed_options *given = &job->options;
  int64_t lost = 0;
  wf_tokenize_options how = {
      .parse_special = given->parse_special, .max_tokens = given->max_tokens, .lost_tokens = &lost};
  if (wf_backbone_tokenize(&job->embedder->backbone, given->prompt, text, how, &job->tokens) ||
      wf_note_lost_tokens(index, lost, given->max_tokens, given->truncate, given->lost_tokens)) {
    return wf_fail(wf_last_status(), "text %zu: %s", index, wf_last_error());
  }
  bool has_room = wf_sequences_append(&job->sequences, job->tokens.ids, job->tokens.count) &&
                  wf_sequences_end(&job->sequences, 0);
  return has_room ? WF_OK : wf_no_memory();
}

static wf_array embed_batch(const wf_batch *batch, const void *context) {
  const call *job = context;
  return wf_modules_apply(&job->embedder->modules, &job->choices,
                          wf_backbone_states(&job->embedder->backbone, batch),
                          wf_batch_numbers(batch, WF_BY_ROW, wf_length_at));
}

// NULL on failure.
static wf_array embed_all(call *job, const char *const *texts, size_t count) {
  const wf_backbone *backbone = &job->embedder->backbone;
  wf_embed_options *given = &job->options;
  if (count && !texts) return wf_fail(WF_VALUE_ERROR, "the texts are NULL"), NULL;
  job->choices =
      (wf_module_choices){given->pooling, given->length, .dimensions = given->dimensions};
  int64_t width = wf_modules_width(&job->embedder->modules, backbone->width, &job->choices);
  if (!width || wf_backbone_limit(backbone, &given->max_tokens)) return NULL;
  given->prompt = wf_backbone_prompt(backbone, given->prompt, given->prompt_name);
  if (!given->prompt || count_prompt_tokens(job)) return NULL;
  for (size_t i = 0; i < count; i++) {
    if (add_text(job, texts[i], i)) return NULL;
  }
  wf_batch_work work = {embed_batch,     job,           width, given->batch_tokens,
                        given->progress, given->context};
  return wf_run_batches(&job->sequences, &work);
}

wf_array(wf_embed)(const wf_embedder *embedder, const char *const *texts, size_t count,
                   const wf_embed_options *options) {
  if (!embedder) return wf_missing("embed", "model"), wf_last_error_array();
  call job = {.embedder = embedder};
  wf_copy_options(&job.options, sizeof job.options, options);
  wf_array vectors = embed_all(&job, texts, count);
  wf_tokens_free(&job.tokens);
  wf_sequences_free(&job.sequences);
  return vectors ? vectors : wf_error_array(wf_last_status(), "[embed] %s", wf_last_error());
}
