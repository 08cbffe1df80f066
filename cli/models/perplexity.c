// `weft perplexity`: how well a model predicts a text file.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "../output.h"
#include "input.h"
#include "model.h"
#include "progress.h"

static wf_status measure(const invocation *call, const wf_lm *lm, const char *text,
                         wf_perplexity *result) {
  wf_tokens tokens = {0};
  if (wf_tokenize(wf_lm_tokenizer(lm), text, &tokens)) return wf_last_status();
  wf_lm_cache_options cache = cache_options_of(call);
  int64_t samples = flag_integer(call, "num-samples", 0);
  catch_interrupts();
  wf_status status = wf_lm_perplexity(
      lm, &tokens, result, .sequence_length = flag_integer(call, "sequence-length", 0),
      .max_sequences = samples < 0 ? 0 : samples, .batch_size = flag_integer(call, "batch-size", 0),
      .cache_options = &cache, .progress = show_tokens, .context = "scoring");
  end_progress();
  wf_tokens_free(&tokens);
  if (status || isfinite(result->standard_error)) return status;
  return wf_fail(WF_VALUE_ERROR, "the perplexity is not finite; try --dtype float32");
}

int run_perplexity(const invocation *call) {
  char *text = read_text_file(flag_value(call, "data-path"), AS_LINE_FEEDS);
  wf_lm *lm = text ? load_model(call, "model") : NULL;
  wf_perplexity result = {.size = sizeof result};
  wf_status status = measure(call, lm, text, &result);
  wf_lm_free(lm);
  free(text);
  if (status) return report_failure();
  printf(flag_value(call, "json")
             ? "{\"perplexity\":%.9g,\"standard_error\":%.9g,\"tokens\":%" PRId64 "}\n"
             : "perplexity %.4f +- %.4f over %" PRId64 " tokens\n",
         result.perplexity, result.standard_error, result.tokens);
  return was_interrupted() ? EXIT_INTERRUPTED : EXIT_SUCCESS;
}
