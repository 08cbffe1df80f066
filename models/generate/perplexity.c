// Scores a text in batches of sequences. Each is read in chunks, since its logits are large.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <weft/models/perplexity.h>
#include <weft/weft.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "generate/sample.h"

enum { DEFAULT_LENGTH = 512, CHUNK = 256 };

typedef struct scorer {
  const wf_lm *lm;
  wf_perplexity_options options;
  const int32_t *start;  // the token that begins each sequence, or NULL
  int64_t count;         // of the losses so far
  double sum, sum_of_squares;
} scorer;

// The sum of the losses of `count` positions from `at`, and of their squares.
static wf_array chunk_sums(const wf_lm *lm, wf_lm_cache *cache, wf_array tokens, int64_t at,
                           int64_t count) {
  WF_SCOPE;
  wf_array logits = wf_lm_forward(lm, wf_narrow(tokens, 1, at, count), .cache = cache);
  wf_array losses = wf_cross_entropy(logits, wf_narrow(tokens, 1, at + 1, count));
  return wf_escape(wf_stack(WF_ARRAYS(wf_sum(losses), wf_sum(wf_square(losses))), 0));
}

static wf_status score_batch(scorer *scoring, const int32_t *ids, int64_t rows, int64_t length) {
  WF_SCOPE;
  wf_array tokens = wf_from_data(ids, (size_t)(rows * length), WF_INT32, WF_SHAPE(rows, length));
  if (scoring->start) {
    tokens =
        wf_concatenate(WF_ARRAYS(wf_full(WF_SHAPE(rows, 1), *scoring->start, WF_INT32), tokens), 1);
    length++;
  }
  wf_lm_cache_options options;
  wf_copy_options(&options, sizeof options, scoring->options.cache_options);
  options.size = sizeof options;
  options.rows = rows;
  wf_lm_cache *cache = (wf_lm_cache_new)(scoring->lm, &options);
  wf_status status = cache ? WF_OK : wf_last_status();
  for (int64_t at = 0; at < length - 1 && !status; at += CHUNK) {
    int64_t count = wf_min64(CHUNK, length - 1 - at);
    double sums[2] = {0};
    status = wf_read(chunk_sums(scoring->lm, cache, tokens, at, count), sums, 2, WF_FLOAT64);
    scoring->count += rows * count;
    scoring->sum += sums[0];
    scoring->sum_of_squares += sums[1];
  }
  wf_lm_cache_free(cache);
  return status;
}

static wf_status score_text(scorer *scoring, const int32_t *ids, int64_t total) {
  const wf_perplexity_options *options = &scoring->options;
  int64_t length = options->sequence_length - (scoring->start != NULL);
  if (options->max_sequences && options->max_sequences <= total / length) {
    total = options->max_sequences * length;
  }
  for (int64_t done = 0; done < total;) {
    int64_t taken = wf_min64(length, total - done);
    int64_t rows = wf_min64(options->batch_size, (total - done) / taken);
    if (score_batch(scoring, ids + done, rows, taken)) return wf_last_status();
    done += rows * taken;
    if (options->progress && !options->progress(done, total, options->context)) break;
  }
  return WF_OK;
}

static wf_status settle_options(wf_perplexity_options *options, int64_t context_length) {
  if (!options->sequence_length) {
    options->sequence_length = wf_min64(DEFAULT_LENGTH, context_length);
  }
  if (!options->batch_size) options->batch_size = 1;
  if (options->sequence_length < 2 || options->sequence_length > context_length) {
    return wf_fail(
        WF_VALUE_ERROR,
        "[perplexity] the sequence length must be from 2 to the model's context, %" PRId64,
        context_length);
  }
  if (options->batch_size >= 0 && options->max_sequences >= 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[perplexity] batch_size or max_sequences is negative");
}

wf_status(wf_lm_perplexity)(const wf_lm *lm, const wf_tokens *text, wf_perplexity *result,
                            const wf_perplexity_options *options) {
  scorer scoring = {.lm = lm};
  wf_copy_options(&scoring.options, sizeof scoring.options, options);
  wf_lm_info info = {.size = sizeof info};
  if (wf_lm_get_info(lm, &info) || settle_options(&scoring.options, info.context_length)) {
    return wf_last_status();
  }
  if (!text || text->count < 2) {
    return wf_fail(WF_VALUE_ERROR, "[perplexity] the text must have at least two tokens");
  }
  if (wf_check_ids("perplexity", "the text", text->ids, text->count, info.vocabulary_size)) {
    return wf_last_status();
  }
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(lm);
  bool has_start = tokenizer && text->ids[0] == wf_tokenizer_role(tokenizer, "bos_token");
  if (has_start) scoring.start = text->ids;
  if (score_text(&scoring, text->ids + has_start, (int64_t)text->count - has_start)) {
    return wf_last_status();
  }
  double count = (double)scoring.count, mean = scoring.sum / count;
  double variance = fmax(0, scoring.sum_of_squares - count * mean * mean) / fmax(1, count - 1);
  wf_perplexity found = {.perplexity = exp(mean),
                         .standard_error = exp(mean) * sqrt(variance / count),
                         .tokens = scoring.count};
  wf_copy_result(result, &found, sizeof found);
  return WF_OK;
}
