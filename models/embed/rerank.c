// wf_rerank: a query and each document go through a cross-encoder together.
#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "embed/backbone.h"

// A pair is `start` query `separator` document `separator`. RoBERTa's tokenizer and its kin, whose
// separator is </s>, put it twice between the two. BERT's marks the document with a token type.
struct wf_reranker {
  wf_backbone backbone;
  wf_activation activation;
  int32_t start, separator;
  bool separates_twice;
};

static wf_status configure(wf_reranker *reranker) {
  const wf_backbone *backbone = &reranker->backbone;
  if (backbone->modules.count > 1) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "the module '%.100s' is not supported for reranking",
                   wf_module_class(&backbone->modules.items[1]));
  }
  reranker->start = wf_tokenizer_role(backbone->tokenizer, "cls_token");
  reranker->separator = wf_tokenizer_role(backbone->tokenizer, "sep_token");
  if (reranker->start < 0 || reranker->separator < 0) {
    return wf_fail(WF_VALUE_ERROR, "its tokenizer has no cls_token or no sep_token");
  }
  reranker->separates_twice = reranker->separator == wf_tokenizer_find(backbone->tokenizer, "</s>");

  // The activation has been kept in three places over the years.
  static const char key[] = "activation_fn|sbert_ce_default_activation_function";
  wf_problem problem = {0};
  wf_config config = {&backbone->config, NULL, &problem};
  wf_config older = wf_config_section(&config, "sentence_transformers");
  wf_config newest = {&backbone->settings, NULL, &problem};
  const wf_config *holder = wf_config_find(&newest, key) ? &newest : &older;
  reranker->activation = wf_torch_activation(holder, key, ".Sigmoid");
  return wf_problem_raise(&problem);
}

wf_reranker *(wf_reranker_load)(const char *model, const wf_embedder_load_options *options) {
  if (!model) return wf_missing("reranker_load", "model"), NULL;
  wf_reranker *reranker = calloc(1, sizeof *reranker);
  if (!reranker) return wf_out_of_memory("reranker_load"), NULL;
  reranker->backbone.info.dimensions = 1;
  if (!wf_backbone_load(&reranker->backbone, model, options, true) && !configure(reranker)) {
    return reranker;
  }
  wf_backbone_explain(&reranker->backbone, "reranker_load", model);
  wf_reranker_free(reranker);
  return NULL;
}

void wf_reranker_free(wf_reranker *reranker) {
  if (!reranker) return;
  wf_backbone_free(&reranker->backbone);
  free(reranker);
}

wf_status wf_reranker_get_info(const wf_reranker *reranker, wf_embedder_info *info) {
  if (!reranker) return wf_missing("reranker_get_info", "model");
  wf_copy_result(info, &reranker->backbone.info, sizeof *info);
  return WF_OK;
}

typedef struct call {
  const wf_reranker *reranker;
  wf_rerank_options options;  // with the limit filled in
  int64_t room;               // for the tokens of the two texts
  wf_tokens query, document;
  wf_sequences sequences;
} call;

static wf_status tokenize(const call *job, const char *prompt, const char *text,
                          wf_tokens *tokens) {
  wf_tokenize_options how = {.no_special_tokens = true,
                             .parse_special = job->options.parse_special};
  return wf_backbone_tokenize(&job->reranker->backbone, prompt, text, how, tokens);
}

static bool append_pair(call *job, int64_t query_length, int64_t document_length) {
  const wf_reranker *reranker = job->reranker;
  const int32_t separators[] = {reranker->separator, reranker->separator};
  wf_sequences *all = &job->sequences;
  return wf_sequences_append(all, &reranker->start, 1) &&
         wf_sequences_append(all, job->query.ids, (size_t)query_length) &&
         wf_sequences_append(all, separators, 1 + reranker->separates_twice) &&
         wf_sequences_append(all, job->document.ids, (size_t)document_length) &&
         wf_sequences_append(all, separators, 1) &&
         wf_sequences_end(all, reranker->separates_twice ? 0 : query_length + 2);
}

// The shorter text keeps up to half of the room, and the longer one the rest.
static wf_status add_document(call *job, const char *text, size_t index) {
  if (tokenize(job, "", text, &job->document)) return wf_last_status();
  int64_t lengths[] = {(int64_t)job->query.count, (int64_t)job->document.count};
  int64_t lost = wf_max64(lengths[0] + lengths[1] - job->room, 0);
  if (lost) {
    int shorter = lengths[0] > lengths[1];
    lengths[shorter] = wf_min64(lengths[shorter], job->room / 2);
    lengths[!shorter] = job->room - lengths[shorter];
  }
  const wf_rerank_options *given = &job->options;
  if (wf_note_lost_tokens(index, lost, given->max_tokens, given->truncate, given->lost_tokens)) {
    return wf_last_status();
  }
  return append_pair(job, lengths[0], lengths[1]) ? WF_OK : wf_no_memory();
}

static wf_array score_batch(const wf_batch *batch, const void *context) {
  const call *job = context;
  const wf_backbone *backbone = &job->reranker->backbone;
  wf_array logits =
      wf_astype(wf_bert_classify(&backbone->bert, batch, backbone->info.dtype), WF_FLOAT32);
  return job->options.raw_scores ? logits : job->reranker->activation(logits);
}

// NULL on failure.
static wf_array score_all(call *job, const char *query, const char *const *documents,
                          size_t count) {
  const wf_backbone *backbone = &job->reranker->backbone;
  wf_rerank_options *given = &job->options;
  if (count && !documents) return wf_fail(WF_VALUE_ERROR, "the documents are NULL"), NULL;
  const char *prompt = wf_backbone_prompt(backbone, NULL, NULL);
  if (!prompt || wf_backbone_limit(backbone, &given->max_tokens)) return NULL;
  job->room = given->max_tokens - 3 - job->reranker->separates_twice;
  if (job->room < 2) return wf_fail(WF_VALUE_ERROR, "the limit leaves no room for the texts"), NULL;
  if (tokenize(job, prompt, query, &job->query)) {
    return wf_fail(wf_last_status(), "the query: %s", wf_last_error()), NULL;
  }
  for (size_t i = 0; i < count; i++) {
    if (!add_document(job, documents[i], i)) continue;
    return wf_fail(wf_last_status(), "document %zu: %s", i, wf_last_error()), NULL;
  }
  wf_batch_work work = {score_batch, job, 1, given->batch_tokens, given->progress, given->context};
  wf_array scores = wf_run_batches(&job->sequences, &work);
  return scores && !WF_EVAL(scores = wf_flatten(scores)) ? scores : NULL;
}

wf_array(wf_rerank)(const wf_reranker *reranker, const char *query, const char *const *documents,
                    size_t count, const wf_rerank_options *options) {
  if (!reranker) return wf_missing("rerank", "model"), wf_last_error_array();
  call job = {.reranker = reranker};
  wf_copy_options(&job.options, sizeof job.options, options);
  wf_array scores = score_all(&job, query, documents, count);
  wf_tokens_free(&job.query);
  wf_tokens_free(&job.document);
  wf_sequences_free(&job.sequences);
  return scores ? scores : wf_error_array(wf_last_status(), "[rerank] %s", wf_last_error());
}
