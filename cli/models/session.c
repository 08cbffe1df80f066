// From flags to the options of a generation, and what is said about one.
#include "session.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "input.h"
#include "progress.h"

enum { DEFAULT_MAX_TOKENS = 512 };

static bool parse_bias(const char *text, int32_t *token, float *bias) {
  char *end;
  long long id = strtoll(text, &end, 10);
  if (end == text || *end != '=' || id < 0 || id > INT32_MAX) return false;
  *token = (int32_t)id;
  const char *number = end + 1;
  *bias = strtof(number, &end);
  return end != number && !*end && *bias < INFINITY;
}

static int read_sampling(const invocation *call, session *active) {
  active->sampling =
      (wf_sampling){.size = sizeof active->sampling,
                    .biased_tokens = active->biased_tokens,
                    .biases = active->biases,
                    .repetition_penalty = flag_optional_real(call, "repetition-penalty"),
                    .presence_penalty = flag_real(call, "presence-penalty", 0),
                    .frequency_penalty = flag_real(call, "frequency-penalty", 0),
                    .penalty_window = flag_integer(call, "repetition-context-size", 0),
                    .top_p = flag_optional_real(call, "top-p"),
                    .min_p = flag_optional_real(call, "min-p"),
                    .min_tokens_to_keep = flag_integer(call, "min-tokens-to-keep", 0),
                    .xtc_probability = flag_real(call, "xtc-probability", 0),
                    .xtc_threshold = flag_optional_real(call, "xtc-threshold"),
                    .top_k = flag_optional_integer(call, "top-k"),
                    .temperature = flag_optional_real(call, "temp")};
  const char *text;
  for (size_t i = 0; (text = flag_value_at(call, "logit-bias", i)); i++) {
    if (!parse_bias(text, &active->biased_tokens[i], &active->biases[i])) {
      return misuse(call->command, "--logit-bias takes a token's id and a number, as 42=-1.5, not",
                    text);
    }
    active->sampling.bias_count++;
  }
  return EXIT_SUCCESS;
}

static void read_options(const invocation *call, session *active) {
  int64_t max_tokens = flag_integer(call, "max-tokens", DEFAULT_MAX_TOKENS);
  active->cache_options = cache_options_of(call);
  active->options =
      (wf_generate_options){.size = sizeof active->options,
                            .max_tokens = {max_tokens, max_tokens >= 0},
                            .sampling = &active->sampling,
                            .seed = flag_optional_integer(call, "seed"),
                            .stops = active->stops,
                            .end_tokens = active->end_tokens,
                            .ignore_end_tokens = flag_value(call, "ignore-eos"),
                            .logprobs = flag_value(call, "logprobs"),
                            .top_logprobs = flag_integer(call, "logprobs", 0),
                            .cache_options = &active->cache_options,
                            .prefill_chunk = flag_integer(call, "prefill-step-size", 0),
                            .progress = show_tokens,
                            .context = "reading the prompt",
                            .draft_tokens = active->cache_options.rollback};
  const char *stop;
  while ((stop = flag_value_at(call, "stop", active->options.stop_count))) {
    active->stops[active->options.stop_count++] = stop;
  }
  active->system_prompt = flag_value(call, "system-prompt");
  active->chat = (wf_chat_options){.size = sizeof active->chat,
                                   .variables = flag_value(call, "chat-template-config"),
                                   .parse_special = flag_value(call, "parse-special")};
}

static wf_status load(const invocation *call, session *active) {
  const char *template_path = flag_value(call, "chat-template");
  if (template_path) {
    active->chat.chat_template = active->chat_template = read_text_file(template_path, AS_WRITTEN);
    if (!active->chat_template) return wf_last_status();
  }

  active->lm = load_model(call, "model");
  active->tokenizer = wf_lm_tokenizer(active->lm);
  if (!active->tokenizer) return wf_last_status();
  if (flag_value(call, "draft-model")) {
    active->options.draft = active->draft = load_model(call, "draft-model");
    if (!active->draft) return wf_last_status();
  }
  const char *token;
  for (size_t i = 0; (token = flag_value_at(call, "extra-eos-token", i)); i++) {
    active->end_tokens[active->options.end_token_count++] =
        wf_tokenizer_find(active->tokenizer, token);
    if (active->end_tokens[i] >= 0) continue;
    return wf_fail(WF_VALUE_ERROR, "'%s' is not one token of this model; --stop takes any text",
                   token);
  }
  return add_flagged_images(call, &active->gallery);
}

int open_session(const invocation *call, session *active) {
  size_t most = call->setting_count;
  *active = (session){.stops = calloc(most, sizeof *active->stops),
                      .end_tokens = calloc(most, sizeof *active->end_tokens),
                      .biased_tokens = calloc(most, sizeof *active->biased_tokens),
                      .biases = calloc(most, sizeof *active->biases)};
  if (!active->stops || !active->end_tokens || !active->biased_tokens || !active->biases) {
    return report_no_memory();
  }
  if (read_sampling(call, active)) return EXIT_USAGE;
  read_options(call, active);
  return load(call, active) ? report_failure() : EXIT_SUCCESS;
}

void close_session(session *active) {
  wf_lm_cache_free(active->options.cache);
  free_gallery(&active->gallery);
  wf_lm_free(active->draft);
  wf_lm_free(active->lm);
  free(active->chat_template);
  free(active->stops);
  free(active->end_tokens);
  free(active->biased_tokens);
  free(active->biases);
}

bool has_chat_template(const session *active) {
  return active->chat_template || wf_tokenizer_chat_template(active->tokenizer, NULL);
}

bool print_piece(const wf_generated *token) {
  print_prose(token->text, token->length);
  return fflush(stdout) == 0;
}

void explain_finish(wf_finish finish) {
  if (finish == WF_FINISH_CONTEXT) fputs("weft: the model's context is full\n", stderr);
  if (finish == WF_FINISH_MAX_TOKENS && is_verbose) fputs("stopped at --max-tokens\n", stderr);
}

void print_speed(const wf_generation *generation) {
  wf_generation_statistics statistics = {.size = sizeof statistics};
  if (!is_verbose || wf_generation_get_statistics(generation, &statistics) ||
      !statistics.prompt_seconds)
    return;
  fprintf(stderr, "prompt: %" PRId64 " tokens", statistics.prompt_tokens);
  if (statistics.cached_tokens) fprintf(stderr, ", %" PRId64 " cached", statistics.cached_tokens);
  fprintf(stderr, ", %.0f/s; answer: %" PRId64 " tokens",
          (double)(statistics.prompt_tokens - statistics.cached_tokens) / statistics.prompt_seconds,
          statistics.generated_tokens);
  if (statistics.decoded_tokens) {
    fprintf(stderr, ", %.1f/s", (double)statistics.decoded_tokens / statistics.decode_seconds);
  }
  if (statistics.drafted_tokens) {
    fprintf(stderr, ", %" PRId64 " of %" PRId64 " guesses right", statistics.accepted_tokens,
            statistics.drafted_tokens);
  }
  fprintf(stderr, "; peak memory: %.0f MB\n", (double)peak_memory() / 1e6);
}
