// `weft generate`: answers one prompt as it streams, or several as a batch.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "input.h"
#include "progress.h"
#include "record.h"
#include "session.h"

typedef struct batch {
  size_t count;
  wf_prompt *prompts;
  record *answers;
} batch;

static int check_flags(const invocation *call) {
  bool is_batch = flag_value_at(call, "prompt", 1);
  if (is_batch &&
      (flag_value(call, "prompt-cache-file") || flag_value(call, "save-prompt-cache"))) {
    return misuse(call->command, "a prompt cache goes with one --prompt", NULL);
  }
  return EXIT_SUCCESS;
}

static wf_status tokenize_message(const invocation *call, session *s, const char *text,
                                  wf_tokens *tokens) {
  const char *start = flag_value(call, "prefill-response");
  wf_chat_message messages[] = {{"system", s->system_prompt}, {"user", text}, {"assistant", start}};
  size_t first = !s->system_prompt, end = start ? 3 : 2;
  s->chat.continue_final_message = s->chat.no_generation_prompt = s->options.continue_text = start;

  // A prompt that may spell special tokens can place the images itself.
  wf_chat_options chat = s->chat;
  bool has_places = chat.parse_special && strstr(text, "<image>");
  size_t image_counts[] = {0, has_places ? 0 : s->gallery.count, 0};
  if (s->gallery.count) chat.image_counts = image_counts + first;
  return (wf_chat_tokenize)(s->tokenizer, messages + first, end - first, tokens, &chat);
}

static wf_status tokenize_plainly(const invocation *call, session *s, const char *text,
                                  wf_tokens *tokens) {
  if (s->system_prompt || s->chat.variables || flag_value(call, "prefill-response")) {
    return wf_fail(WF_VALUE_ERROR,
                   "--system-prompt, --prefill-response and --chat-template-config "
                   "need a chat template, and none is in use");
  }
  s->options.continue_text = true;
  bool parses = s->chat.parse_special || flag_value(call, "ignore-chat-template");
  if (wf_tokenize(s->tokenizer, text, tokens, .parse_special = parses)) return wf_last_status();

  // A prompt that spells the start token gets no second one.
  int32_t start = wf_tokenizer_role(s->tokenizer, "bos_token");
  if (tokens->count > 1 && tokens->ids[0] == start && tokens->ids[1] == start) {
    memmove(tokens->ids, tokens->ids + 1, --tokens->count * sizeof *tokens->ids);
  }
  return WF_OK;
}

static wf_status read_prompts(const invocation *call, session *s, batch *b) {
  bool is_chat = has_chat_template(s) && !flag_value(call, "ignore-chat-template");
  wf_status status = WF_OK;
  for (const char *word; !status && (word = flag_value_at(call, "prompt", b->count)); b->count++) {
    char *text = read_text_argument(word, AS_LINE_FEEDS);
    if (!text) return wf_last_status();
    wf_prompt *prompt = &b->prompts[b->count];
    status = (is_chat ? tokenize_message : tokenize_plainly)(call, s, text, &prompt->tokens);
    if (!status) status = insert_images(&s->gallery, prompt);
    free(text);
  }
  return status;
}

static wf_status open_cache(const invocation *call, session *s) {
  const char *path = flag_value(call, "prompt-cache-file");
  if (!path && !flag_value(call, "save-prompt-cache")) return WF_OK;
  s->options.cache =
      path ? wf_lm_cache_load(s->lm, path) : (wf_lm_cache_new)(s->lm, &s->cache_options);
  return s->options.cache ? WF_OK : wf_last_status();
}

static void print_json(const session *s, const batch *b, const wf_generation *generation) {
  printf(b->count > 1 ? "{\"answers\":[" : "{");
  for (size_t i = 0; i < b->count; i++) {
    if (b->count > 1) printf(i ? ",{" : "{");
    print_record_json(&b->answers[i], &s->options);
    if (b->count > 1) printf(i + 1 < b->count ? "}" : "}]");
  }
  wf_generation_statistics t = {.size = sizeof t};
  wf_generation_get_statistics(generation, &t);
  printf(",\"prompt_tokens\":%" PRId64 ",\"cached_tokens\":%" PRId64
         ",\"prompt_seconds\":%.6f,"
         "\"decode_seconds\":%.6f,\"peak_memory\":%" PRId64 "}\n",
         t.prompt_tokens, t.cached_tokens, t.prompt_seconds, t.decode_seconds, peak_memory());
}

// One prompt's answer has been printed as it came.
static void finish_text(const batch *b) {
  for (size_t i = 0; i < b->count; i++) {
    if (i) putchar('\n');
    if (b->count > 1) print_prose(text_of(&b->answers[i]), b->answers[i].text.length);
    if (b->count > 1 || b->answers[i].count) putchar('\n');
    fflush(stdout);
    explain_finish(b->answers[i].finish);
  }
}

static wf_status answer(const invocation *call, session *s, batch *b) {
  if (read_prompts(call, s, b) || open_cache(call, s)) return wf_last_status();
  wf_generation *generation = (wf_generate_prompts)(s->lm, b->prompts, b->count, &s->options);
  bool json = flag_value(call, "json"), streams = !json && b->count == 1;
  wf_status status = WF_OK;
  catch_interrupts();
  for (const wf_generated *token; !status && (token = wf_generation_next(generation));) {
    status = record_token(&b->answers[token->prompt], token);
    if ((streams && !print_piece(token)) || was_interrupted()) break;
  }
  end_progress();
  if (!status) status = wf_generation_status(generation);
  if (!json && (streams || !status)) finish_text(b);
  if (json && !status) print_json(s, b, generation);
  if (!status) print_speed(generation);
  wf_generation_free(generation);

  const char *path = flag_value(call, "save-prompt-cache");
  return status || !path ? status : wf_lm_cache_save(s->options.cache, path);
}

int run_generate(const invocation *call) {
  if (check_flags(call)) return EXIT_USAGE;
  batch b = {.prompts = calloc(call->setting_count, sizeof *b.prompts),
             .answers = calloc(call->setting_count, sizeof *b.answers)};
  session s = {0};
  int status = b.prompts && b.answers ? open_session(call, &s) : report_no_memory();
  if (!status && answer(call, &s, &b)) status = report_failure();
  for (size_t i = 0; i < b.count; i++) {
    wf_prompt_free(&b.prompts[i]);
    free_record(&b.answers[i]);
  }
  free(b.prompts);
  free(b.answers);
  close_session(&s);
  return !status && was_interrupted() ? EXIT_INTERRUPTED : status;
}
