// `weft bench`: tokens per second for reading a prompt and for generating.
#include <inttypes.h>
#include <stdlib.h>

#include "../output.h"
#include "model.h"
#include "progress.h"

enum { MAX_TRIALS = 1000, MAX_PROMPTS = 4096 };

typedef struct speeds {
  double prompt[MAX_TRIALS], generation[MAX_TRIALS];
  size_t count;
} speeds;

static wf_status run_trial(const invocation *call, const wf_lm *lm, const wf_tokens *prompts,
                           size_t count, speeds *found) {
  wf_lm_cache_options cache = cache_options_of(call);
  wf_generation *generation = wf_generate_tokens(
      lm, prompts, count, .max_tokens = WF_INT(flag_integer(call, "generation-tokens", 128)),
      .sampling = WF_SAMPLING(.temperature = WF_FLOAT(0), .repetition_penalty = WF_FLOAT(1)),
      .ignore_end_tokens = true, .cache_options = &cache,
      .prefill_chunk = flag_integer(call, "prefill-step-size", 0));
  while (wf_generation_next(generation)) continue;
  wf_status status = wf_generation_status(generation);
  wf_generation_statistics statistics = {.size = sizeof statistics};
  wf_generation_get_statistics(generation, &statistics);
  wf_generation_free(generation);
  found->prompt[found->count] = (double)statistics.prompt_tokens / statistics.prompt_seconds;
  found->generation[found->count++] = (double)statistics.decoded_tokens / statistics.decode_seconds;
  return status;
}

static wf_status run_trials(const invocation *call, const wf_lm *lm, speeds *found) {
  WF_SCOPE;
  wf_lm_info info = {.size = sizeof info};
  if (wf_lm_get_info(lm, &info)) return wf_last_status();
  int64_t count = flag_integer(call, "batch-size", 1);
  int64_t length = flag_integer(call, "prompt-tokens", 512);
  if (length + flag_integer(call, "generation-tokens", 128) > info.context_length) {
    return wf_fail(WF_VALUE_ERROR,
                   "--prompt-tokens and --generation-tokens add up to more than the "
                   "model's context of %" PRId64,
                   info.context_length);
  }
  wf_array random =
      wf_random_randint(0, info.vocabulary_size, WF_SHAPE(count, length), .key = wf_random_key(0));
  int32_t *ids = (int32_t *)wf_data(random, WF_INT32);
  if (!ids) return wf_last_status();
  static wf_tokens prompts[MAX_PROMPTS];
  for (int64_t i = 0; i < count; i++) prompts[i] = (wf_tokens){ids + i * length, (size_t)length};

  wf_status status = run_trial(call, lm, prompts, (size_t)count, found);
  found->count = 0;
  for (int64_t trial = 0; trial < flag_integer(call, "num-trials", 5) && !status; trial++) {
    status = run_trial(call, lm, prompts, (size_t)count, found);
    if (status || !is_verbose) continue;
    fprintf(stderr, "trial %" PRId64 ": prompt %.1f tokens/s, generation %.1f tokens/s\n",
            trial + 1, found->prompt[trial], found->generation[trial]);
  }
  return status;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int run_bench(const invocation *call) {
  speeds found = {0};
  wf_lm *lm = load_model(call, "model");
  wf_status status = run_trials(call, lm, &found);
  wf_lm_free(lm);
  if (status) return report_failure();
  double prompt = median(found.prompt, found.count);
  double generation = median(found.generation, found.count);
  if (flag_value(call, "json")) {
    printf(
        "{\"prompt_tokens_per_second\":%.2f,\"generation_tokens_per_second\":%.2f,"
        "\"peak_memory\":%" PRId64 "}\n",
        prompt, generation, peak_memory());
  } else {
    printf("prompt %.1f tokens/s, generation %.1f tokens/s, peak memory %.0f MB\n", prompt,
           generation, (double)peak_memory() / 1e6);
  }
  return EXIT_SUCCESS;
}
