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

static wf_status tokenize_message(const invocation *call, session *active, const char *text,
                                  wf_tokens *tokens) {
  const char *start = flag_value(call, "prefill-response");
  wf_chat_message messages[] = {
      {"system", active->system_prompt}, {"user", text}, {"assistant", start}};
  size_t first = !active->system_prompt, end = start ? 3 : 2;
  active->chat.continue_final_message = active->chat.no_generation_prompt =
      active->options.continue_text = start;

  // A prompt that may spell special tokens can place the images itself.
  wf_chat_options chat = active->chat;
  bool has_places = chat.parse_special && strstr(text, "<image>");
  size_t image_counts[] = {0, has_places ? 0 : active->gallery.count, 0};
  if (active->gallery.count) chat.image_counts = image_counts + first;
  return (wf_chat_tokenize)(active->tokenizer, messages + first, end - first, tokens, &chat);
}

static wf_status tokenize_plainly(const invocation *call, session *active, const char *text,
                                  wf_tokens *tokens) {
  if (active->system_prompt || active->chat.variables || flag_value(call, "prefill-response")) {
    return wf_fail(WF_VALUE_ERROR,
                   "--system-prompt, --prefill-response and --chat-template-config "
                   "need a chat template, and none is in use");
  }
  active->options.continue_text = true;
  bool parses = active->chat.parse_special || flag_value(call, "ignore-chat-template");
  if (wf_tokenize(active->tokenizer, text, tokens, .parse_special = parses)) {
    return wf_last_status();
  }

  // A prompt that spells the start token gets no second one.
  int32_t start = wf_tokenizer_role(active->tokenizer, "bos_token");
  if (tokens->count > 1 && tokens->ids[0] == start && tokens->ids[1] == start) {
    memmove(tokens->ids, tokens->ids + 1, --tokens->count * sizeof *tokens->ids);
  }
  return WF_OK;
}

static wf_status read_prompts(const invocation *call, session *active, batch *answers) {
  bool is_chat = has_chat_template(active) && !flag_value(call, "ignore-chat-template");
  wf_status status = WF_OK;
  for (const char *word; !status && (word = flag_value_at(call, "prompt", answers->count));
       answers->count++) {
    char *text = read_text_argument(word, AS_LINE_FEEDS);
    if (!text) return wf_last_status();
    wf_prompt *prompt = &answers->prompts[answers->count];
    status = (is_chat ? tokenize_message : tokenize_plainly)(call, active, text, &prompt->tokens);
    if (!status) status = insert_images(&active->gallery, prompt);
    free(text);
  }
  return status;
}

static wf_status open_cache(const invocation *call, session *active) {
  const char *path = flag_value(call, "prompt-cache-file");
  if (!path && !flag_value(call, "save-prompt-cache")) return WF_OK;
  active->options.cache = path ? wf_lm_cache_load(active->lm, path)
                               : (wf_lm_cache_new)(active->lm, &active->cache_options);
  return active->options.cache ? WF_OK : wf_last_status();
}

static void print_json(const session *active, const batch *answers,
                       const wf_generation *generation) {
  printf(answers->count > 1 ? "{\"answers\":[" : "{");
  for (size_t i = 0; i < answers->count; i++) {
    if (answers->count > 1) printf(i ? ",{" : "{");
    print_record_json(&answers->answers[i], &active->options);
    if (answers->count > 1) printf(i + 1 < answers->count ? "}" : "}]");
  }
  wf_generation_statistics statistics = {.size = sizeof statistics};
  wf_generation_get_statistics(generation, &statistics);
  printf(",\"prompt_tokens\":%" PRId64 ",\"cached_tokens\":%" PRId64
         ",\"prompt_seconds\":%.6f,"
         "\"decode_seconds\":%.6f,\"peak_memory\":%" PRId64 "}\n",
         statistics.prompt_tokens, statistics.cached_tokens, statistics.prompt_seconds,
         statistics.decode_seconds, peak_memory());
}

// One prompt's answer has been printed as it came.
static void finish_text(const batch *answers) {
  for (size_t i = 0; i < answers->count; i++) {
    if (i) putchar('\n');
    if (answers->count > 1) {
      print_prose(text_of(&answers->answers[i]), answers->answers[i].text.length);
    }
    if (answers->count > 1 || answers->answers[i].count) putchar('\n');
    fflush(stdout);
    explain_finish(answers->answers[i].finish);
  }
}

static wf_status answer(const invocation *call, session *active, batch *answers) {
  if (read_prompts(call, active, answers) || open_cache(call, active)) return wf_last_status();
  wf_generation *generation =
      (wf_generate_prompts)(active->lm, answers->prompts, answers->count, &active->options);
  bool json = flag_value(call, "json"), streams = !json && answers->count == 1;
  wf_status status = WF_OK;
  catch_interrupts();
  for (const wf_generated *token; !status && (token = wf_generation_next(generation));) {
    status = record_token(&answers->answers[token->prompt], token);
    if ((streams && !print_piece(token)) || was_interrupted()) break;
  }
  end_progress();
  if (!status) status = wf_generation_status(generation);
  if (!json && (streams || !status)) finish_text(answers);
  if (json && !status) print_json(active, answers, generation);
  if (!status) print_speed(generation);
  wf_generation_free(generation);

  const char *path = flag_value(call, "save-prompt-cache");
  return status || !path ? status : wf_lm_cache_save(active->options.cache, path);
}

int run_generate(const invocation *call) {
  if (check_flags(call)) return EXIT_USAGE;
  batch answers = {.prompts = calloc(call->setting_count, sizeof *answers.prompts),
                   .answers = calloc(call->setting_count, sizeof *answers.answers)};
  session active = {0};
  int status =
      answers.prompts && answers.answers ? open_session(call, &active) : report_no_memory();
  if (!status && answer(call, &active, &answers)) status = report_failure();
  for (size_t i = 0; i < answers.count; i++) {
    wf_prompt_free(&answers.prompts[i]);
    free_record(&answers.answers[i]);
  }
  free(answers.prompts);
  free(answers.answers);
  close_session(&active);
  return !status && was_interrupted() ? EXIT_INTERRUPTED : status;
}
