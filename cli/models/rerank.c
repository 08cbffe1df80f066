// `weft rerank`: documents in the order in which they answer a query.
#include <stdlib.h>

#include "progress.h"
#include "ranking.h"

typedef struct question {
  const wf_reranker *reranker;
  const char *query;
} question;

static wf_array score_window(texts *all, const void *context) {
  const question *asked = context;
  const invocation *call = all->call;
  return wf_rerank(asked->reranker, asked->query, (const char *const *)all->window, all->count,
                   .raw_scores = flag_value(call, "raw-scores"),
                   .max_tokens = flag_integer(call, "max-tokens", 0),
                   .lost_tokens = all->lost_tokens,
                   .parse_special = flag_value(call, "parse-special"),
                   .batch_tokens = flag_integer(call, "batch-tokens", 0), .progress = show_texts,
                   .context = all);
}

static wf_status rerank(texts *all, const char *query) {
  wf_hub_options hub;
  wf_embedder_load_options options;
  if (!query || load_options_of(all->call, &hub, &options)) return wf_last_status();
  wf_reranker *reranker = (wf_reranker_load)(flag_value(all->call, "model"), &options);
  wf_embedder_info info = {.size = sizeof info};
  wf_status status = wf_reranker_get_info(reranker, &info);
  if (!status) {
    status = print_ranking(all, flag_integer(all->call, "top-k", 0), score_window,
                           &(question){reranker, query});
  }
  if (!status) warn_of_texts(all, info.max_tokens);
  wf_reranker_free(reranker);
  return status;
}

static int run_rerank(const invocation *call) {
  texts all = {0};
  int exit_status = open_texts(&all, call);
  if (exit_status < 0) {
    char *query = read_text_argument(flag_value(call, "query"), AS_LINE_FEEDS);
    exit_status = finish_texts(rerank(&all, query));
    free(query);
  }
  close_texts(&all);
  return exit_status;
}

static const flag ranking_flags[] = {
    {"query", "TEXT", "what the documents should answer", .letter = 'q', .is_required = true},
    {"top-k", "N", "print only the best N; default: all", COUNT(0), .letter = 'k'},
    {"raw-scores", .help = "leave out the model's sigmoid, if it has one"},
    {0}};

const command rerank_command = {
    .name = "rerank",
    .operands = {TEXTS_OPERAND("DOCUMENT")},
    .summary = "Order documents by how well they answer a query",
    .details =
        "MODEL is a cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2. Each line of the "
        "output has a score, the document's number and its text, the best first.",
    .sections = {{"Model", text_model_flags}, {"Texts", text_flags}, {"Ranking", ranking_flags}},
    .run = run_rerank};
