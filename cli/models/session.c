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

static int read_sampling(const invocation *call, session *s) {
  s->sampling = (wf_sampling){.size = sizeof s->sampling,
                              .biased_tokens = s->biased_tokens,
                              .biases = s->biases,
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
    if (!parse_bias(text, &s->biased_tokens[i], &s->biases[i])) {
      return misuse(call->command, "--logit-bias takes a token's id and a number, as 42=-1.5, not",
                    text);
    }
    s->sampling.bias_count++;
  }
  return EXIT_SUCCESS;
}

static void read_options(const invocation *call, session *s) {
  int64_t max_tokens = flag_integer(call, "max-tokens", DEFAULT_MAX_TOKENS);
  s->cache_options = cache_options_of(call);
  s->options = (wf_generate_options){.size = sizeof s->options,
                                     .max_tokens = {max_tokens, max_tokens >= 0},
                                     .sampling = &s->sampling,
                                     .seed = flag_optional_integer(call, "seed"),
                                     .stops = s->stops,
                                     .end_tokens = s->end_tokens,
                                     .ignore_end_tokens = flag_value(call, "ignore-eos"),
                                     .logprobs = flag_value(call, "logprobs"),
                                     .top_logprobs = flag_integer(call, "logprobs", 0),
                                     .cache_options = &s->cache_options,
                                     .prefill_chunk = flag_integer(call, "prefill-step-size", 0),
                                     .progress = show_tokens,
                                     .context = "reading the prompt",
                                     .draft_tokens = s->cache_options.rollback};
  const char *stop;
  while ((stop = flag_value_at(call, "stop", s->options.stop_count))) {
    s->stops[s->options.stop_count++] = stop;
  }
  s->system_prompt = flag_value(call, "system-prompt");
  s->chat = (wf_chat_options){.size = sizeof s->chat,
                              .variables = flag_value(call, "chat-template-config"),
                              .parse_special = flag_value(call, "parse-special")};
}

static wf_status load(const invocation *call, session *s) {
  const char *template_path = flag_value(call, "chat-template");
  if (template_path) {
    s->chat.chat_template = s->chat_template = read_text_file(template_path, AS_WRITTEN);
    if (!s->chat_template) return wf_last_status();
  }

  s->lm = load_model(call, "model");
  s->tokenizer = wf_lm_tokenizer(s->lm);
  if (!s->tokenizer) return wf_last_status();
  if (flag_value(call, "draft-model")) {
    s->options.draft = s->draft = load_model(call, "draft-model");
    if (!s->draft) return wf_last_status();
  }
  const char *token;
  for (size_t i = 0; (token = flag_value_at(call, "extra-eos-token", i)); i++) {
    s->end_tokens[s->options.end_token_count++] = wf_tokenizer_find(s->tokenizer, token);
    if (s->end_tokens[i] >= 0) continue;
    return wf_fail(WF_VALUE_ERROR, "'%s' is not one token of this model; --stop takes any text",
                   token);
  }
  return add_flagged_images(call, &s->gallery);
}

int open_session(const invocation *call, session *s) {
  size_t most = call->setting_count;
  *s = (session){.stops = calloc(most, sizeof *s->stops),
                 .end_tokens = calloc(most, sizeof *s->end_tokens),
                 .biased_tokens = calloc(most, sizeof *s->biased_tokens),
                 .biases = calloc(most, sizeof *s->biases)};
  if (!s->stops || !s->end_tokens || !s->biased_tokens || !s->biases) return report_no_memory();
  if (read_sampling(call, s)) return EXIT_USAGE;
  read_options(call, s);
  return load(call, s) ? report_failure() : EXIT_SUCCESS;
}

void close_session(session *s) {
  wf_lm_cache_free(s->options.cache);
  free_gallery(&s->gallery);
  wf_lm_free(s->draft);
  wf_lm_free(s->lm);
  free(s->chat_template);
  free(s->stops);
  free(s->end_tokens);
  free(s->biased_tokens);
  free(s->biases);
}

bool has_chat_template(const session *s) {
  return s->chat_template || wf_tokenizer_chat_template(s->tokenizer, NULL);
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
  wf_generation_statistics s = {.size = sizeof s};
  if (!is_verbose || wf_generation_get_statistics(generation, &s) || !s.prompt_seconds) return;
  fprintf(stderr, "prompt: %" PRId64 " tokens", s.prompt_tokens);
  if (s.cached_tokens) fprintf(stderr, ", %" PRId64 " cached", s.cached_tokens);
  fprintf(stderr, ", %.0f/s; answer: %" PRId64 " tokens",
          (double)(s.prompt_tokens - s.cached_tokens) / s.prompt_seconds, s.generated_tokens);
  if (s.decoded_tokens) fprintf(stderr, ", %.1f/s", (double)s.decoded_tokens / s.decode_seconds);
  if (s.drafted_tokens) {
    fprintf(stderr, ", %" PRId64 " of %" PRId64 " guesses right", s.accepted_tokens,
            s.drafted_tokens);
  }
  fprintf(stderr, "; peak memory: %.0f MB\n", (double)peak_memory() / 1e6);
}
