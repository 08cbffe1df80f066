// The public functions: a conversation as text, and as tokens.
#include <stdlib.h>

#include "chat/conversation.h"
#include "common/failure.h"

typedef struct request {
  wf_conversation conversation;
  char *text;         // the result of wf_chat_render
  wf_tokens *tokens;  // where wf_chat_tokenize puts its result
} request;

static wf_status start(request *job, const wf_chat_options *options,
                       void (*work)(jinja_run *, void *)) {
  wf_conversation *chat = &job->conversation;
  wf_copy_options(&chat->options, sizeof chat->options, options);
  if (!chat->tokenizer && (job->tokens || !chat->options.chat_template)) {
    return wf_missing("chat", "tokenizer");
  }
  if (chat->count && !chat->messages)
    return wf_fail(WF_VALUE_ERROR, "[chat] the messages are NULL");
  return jinja_start(work, job);
}

static void render(jinja_run *run, void *context) {
  request *job = context;
  jinja_string prompt = wf_conversation_render(run, &job->conversation);
  const char *text = jinja_terminated(run, prompt);
  if (strlen(text) < prompt.length) {
    jinja_fail(run, "the prompt holds a NUL, so it can be tokenized but not returned as text");
  }
  job->text = strdup(text);
  if (job->text) return;
  wf_out_of_memory("chat");
  jinja_abandon(run);
}

char *(wf_chat_render)(const wf_tokenizer *tokenizer, const wf_chat_message *messages, size_t count,
                       const wf_chat_options *options) {
  request job = {.conversation = {.tokenizer = tokenizer, .messages = messages, .count = count}};
  return start(&job, options, render) ? NULL : job.text;
}

// Counts the runs of the caller's data in the prompt, and lists them if `spans` is not NULL.
static size_t find_data(jinja_string prompt, wf_text_span *spans) {
  size_t count = 0;
  for (size_t at = 0; at < prompt.length; at++) {
    size_t first = at;
    while (at < prompt.length && jinja_is_data(prompt, at)) at++;
    if (at == first) continue;
    if (spans) spans[count] = (wf_text_span){first, at};
    count++;
  }
  return count;
}

static void tokenize(jinja_run *run, void *context) {
  request *job = context;
  jinja_string prompt = wf_conversation_render(run, &job->conversation);
  size_t count = job->conversation.options.parse_special ? 0 : find_data(prompt, NULL);
  wf_text_span *spans = jinja_allocate(run, count, sizeof *spans);
  if (count) find_data(prompt, spans);
  if (wf_tokenize(job->conversation.tokenizer, prompt.length ? prompt.bytes : "", job->tokens,
                  .length = WF_INT(prompt.length), .no_special_tokens = true, .parse_special = true,
                  .plain_spans = spans, .plain_span_count = count)) {
    jinja_abandon(run);
  }
}

wf_status(wf_chat_tokenize)(const wf_tokenizer *tokenizer, const wf_chat_message *messages,
                            size_t count, wf_tokens *tokens, const wf_chat_options *options) {
  if (!tokens) return wf_fail(WF_VALUE_ERROR, "[chat] `tokens` is NULL");
  request job = {.conversation = {.tokenizer = tokenizer, .messages = messages, .count = count},
                 .tokens = tokens};
  return start(&job, options, tokenize);
}
