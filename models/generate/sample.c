// The steps from logits to a token: biases, penalties, filters and the draw.
#include "generate/sample.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

#include "base/util.h"

enum { DEFAULT_PENALTY_WINDOW = 20, MAX_PENALTY_WINDOW = 1 << 20 };

#define EACH_ROW .axes = WF_AXES(-1), .keepdims = true

static wf_status check_ranges(const char *caller, const wf_sampling *sampling) {
  const struct {
    const char *name;
    double value, low, high;
  } ranges[] = {
      {"repetition_penalty", sampling->repetition_penalty.value, 1e-6, 1e6},
      {"presence_penalty", sampling->presence_penalty, -1e6, 1e6},
      {"frequency_penalty", sampling->frequency_penalty, -1e6, 1e6},
      {"penalty_window", (double)sampling->penalty_window, 1, MAX_PENALTY_WINDOW},
      {"top_p", sampling->top_p.value, 0, 1},
      {"min_p", sampling->min_p.value, 0, 1},
      {"min_tokens_to_keep", (double)sampling->min_tokens_to_keep, 1, INT32_MAX},
      {"xtc_probability", sampling->xtc_probability, 0, 1},
      {"xtc_threshold", sampling->xtc_threshold.value, 0, 0.5},
      {"top_k", (double)sampling->top_k.value, 0, INT32_MAX},
      {"temperature", sampling->temperature.value, 0, 1e6},
  };
  for (size_t i = 0; i < WF_COUNT_OF(ranges); i++) {
    if (ranges[i].value >= ranges[i].low && ranges[i].value <= ranges[i].high) continue;
    return wf_fail(WF_VALUE_ERROR, "[%s] %s is %g, but must be from %g to %.10g", caller,
                   ranges[i].name, ranges[i].value, ranges[i].low, ranges[i].high);
  }
  for (size_t i = 0; i < sampling->bias_count; i++) {
    if (sampling->biases && sampling->biases[i] < INFINITY) continue;
    return wf_fail(WF_VALUE_ERROR, "[%s] a bias must be a finite number or -infinity", caller);
  }
  return WF_OK;
}

wf_status wf_check_ids(const char *caller, const char *name, const int32_t *tokens, size_t count,
                       int64_t vocabulary_size) {
  if (count && !tokens) return wf_fail(WF_VALUE_ERROR, "[%s] %s is NULL", caller, name);
  for (size_t i = 0; i < count; i++) {
    if (tokens[i] >= 0 && tokens[i] < vocabulary_size) continue;
    return wf_fail(WF_VALUE_ERROR, "[%s] %s has %" PRId32 ", but ids are from 0 to %" PRId64,
                   caller, name, tokens[i], vocabulary_size - 1);
  }
  return WF_OK;
}

static wf_optional_float or_else(wf_optional_float given, double fallback) {
  return given.is_set ? given : WF_FLOAT(fallback);
}

wf_status wf_settle_sampling(const char *caller, const wf_sampling *given, int64_t vocabulary_size,
                             wf_sampling *settled) {
  wf_sampling sampling;
  wf_copy_options(&sampling, sizeof sampling, given);
  sampling.size = sizeof sampling;
  sampling.repetition_penalty = or_else(sampling.repetition_penalty, 1);
  sampling.top_p = or_else(sampling.top_p, 1);
  sampling.min_p = or_else(sampling.min_p, 0);
  sampling.xtc_threshold = or_else(sampling.xtc_threshold, 0.1);
  sampling.temperature = or_else(sampling.temperature, 0);
  if (!sampling.top_k.is_set) sampling.top_k = WF_INT(0);
  if (!sampling.penalty_window) sampling.penalty_window = DEFAULT_PENALTY_WINDOW;
  if (!sampling.min_tokens_to_keep) sampling.min_tokens_to_keep = 1;
  *settled = sampling;
  if (check_ranges(caller, &sampling) ||
      wf_check_ids(caller, "biased_tokens", sampling.biased_tokens, sampling.bias_count,
                   vocabulary_size)) {
    return wf_last_status();
  }
  return wf_check_ids(caller, "xtc_spared_tokens", sampling.xtc_spared_tokens,
                      sampling.xtc_spared_count, vocabulary_size);
}

static wf_array row_of(const void *values, size_t count, wf_dtype dtype) {
  return wf_from_data(values, count, dtype, WF_SHAPE(1, (int64_t)count));
}

static wf_array add_biases(wf_array logits, const wf_sampling *sampling) {
  return wf_scatter_add_axis(logits,
                             row_of(sampling->biased_tokens, sampling->bias_count, WF_INT32),
                             row_of(sampling->biases, sampling->bias_count, WF_FLOAT32), -1);
}

static wf_array penalize(wf_array logits, wf_array recent, const wf_sampling *sampling) {
  int64_t rows = wf_dim(logits, 0), size = wf_dim(logits, 1);
  recent = wf_slice(recent, .start = WF_INTS(-sampling->penalty_window), .axes = WF_AXES(1));
  // The padding, -1, counts from the end, and so lands in a spare column.
  wf_array counts =
      wf_scatter_add_axis(wf_zeros(WF_SHAPE(rows, size + 1), WF_FLOAT32), recent, 1, 1);
  counts = wf_narrow(counts, 1, 0, size);

  double factor = sampling->repetition_penalty.value;
  wf_array scaled = wf_where(wf_less(logits, 0), wf_mul(logits, factor), wf_div(logits, factor));
  wf_array cost = wf_add(sampling->presence_penalty, wf_mul(counts, sampling->frequency_penalty));
  return wf_where(wf_greater(counts, 0), wf_sub(scaled, cost), logits);
}

static wf_array keep_at_least(wf_array logprobs, wf_array least) {
  return wf_where(wf_less(logprobs, least), -INFINITY, logprobs);
}

static wf_array kth_greatest(wf_array logprobs, int64_t k) {
  if (k == 1) return wf_max(logprobs, EACH_ROW);
  return wf_narrow(wf_topk(logprobs, wf_min64(k, wf_dim(logprobs, 1))), 1, 0, 1);
}

static wf_array keep_top_p(wf_array logprobs, double share) {
  wf_array rising = wf_sort(logprobs);
  wf_array above = wf_cumsum(wf_exp(rising), .axis = WF_INT(1), .reverse = true, .exclusive = true);
  wf_array is_needed = wf_less(above, fmax(share, FLT_MIN));
  return keep_at_least(logprobs, wf_min(wf_where(is_needed, rising, INFINITY), EACH_ROW));
}

static wf_array keep_min_p(wf_array logprobs, const wf_sampling *sampling) {
  wf_array least = wf_add(kth_greatest(logprobs, 1), log(sampling->min_p.value));
  if (sampling->min_tokens_to_keep > 1) {
    least = wf_minimum(least, kth_greatest(logprobs, sampling->min_tokens_to_keep));
  }
  return keep_at_least(logprobs, least);
}

static wf_array exclude_top_choices(wf_array logprobs, const wf_sampling *sampling, wf_array key) {
  wf_array p = wf_softmax(logprobs, .axes = WF_AXES(1));
  wf_array least =
      wf_min(wf_where(wf_greater(p, sampling->xtc_threshold.value), p, INFINITY), EACH_ROW);
  wf_array applies = wf_random_bernoulli(wf_scalar(sampling->xtc_probability, WF_FLOAT32),
                                         .shape = wf_shape(least), .key = key);
  wf_array goes = wf_logical_and(applies, wf_greater(p, least));
  if (sampling->xtc_spared_count) {
    wf_array spared = row_of(sampling->xtc_spared_tokens, sampling->xtc_spared_count, WF_INT32);
    goes = wf_put_along_axis(goes, spared, (bool)false, 1);
  }
  return wf_where(goes, -INFINITY, logprobs);
}

// Dividing from the greatest down keeps a tiny temperature from making every logit -infinity.
static wf_array draw_column(wf_array logprobs, const wf_sampling *sampling, wf_array key) {
  wf_array gaps = wf_sub(logprobs, kth_greatest(logprobs, 1));
  return wf_random_categorical(wf_div(gaps, fmax(sampling->temperature.value, 1e-30)), .key = key);
}

static wf_array draw(wf_array logits, const wf_sampling *sampling, wf_array key) {
  wf_array logprobs = wf_log_softmax(logits, .axes = WF_AXES(1)), candidates = NULL;
  int64_t top_k = sampling->top_k.value < wf_dim(logits, 1) ? sampling->top_k.value : 0;
  bool has_xtc = sampling->xtc_probability > 0;

  // The other filters only cut the unlikely end, so top-k can go first and spare them most of the
  // vocabulary.
  if (top_k && !has_xtc) {
    candidates = wf_argtopk(logprobs, top_k);
    logprobs = wf_take_along_axis(logprobs, candidates, 1);
  }
  if (sampling->top_p.value < 1) logprobs = keep_top_p(logprobs, sampling->top_p.value);
  if (sampling->min_p.value > 0) logprobs = keep_min_p(logprobs, sampling);
  if (has_xtc) {
    wf_array keys = key ? wf_random_split(key, 2) : NULL;
    logprobs =
        exclude_top_choices(logprobs, sampling, key ? wf_flatten(wf_narrow(keys, 0, 0, 1)) : NULL);
    if (key) key = wf_flatten(wf_narrow(keys, 0, 1, 1));
    if (top_k) logprobs = keep_at_least(logprobs, kth_greatest(logprobs, top_k));
  }
  wf_array columns = draw_column(logprobs, sampling, key);
  if (!candidates) return columns;
  return wf_flatten(wf_take_along_axis(candidates, wf_expand_dims(columns, WF_AXES(1)), 1));
}

wf_array(wf_sample)(wf_array logits, const wf_sampling *sampling,
                    const wf_sample_options *options) {
  wf_sample_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check(logits) || (given.recent && wf_check(given.recent))) return wf_last_error_array();
  if (wf_ndim(logits) != 2 || wf_dim(logits, 1) == 0) {
    return wf_error_array(WF_VALUE_ERROR, "[sample] logits must be (rows, vocabulary), not %s",
                          WF_INTS_TEXT(wf_shape(logits)));
  }
  wf_sampling settled;
  if (wf_settle_sampling("sample", sampling, wf_dim(logits, 1), &settled)) {
    return wf_last_error_array();
  }

  WF_SCOPE;
  logits = wf_astype(logits, WF_FLOAT32);
  if (settled.bias_count) logits = add_biases(logits, &settled);
  if (given.recent && wf_has_penalties(&settled)) logits = penalize(logits, given.recent, &settled);
  wf_array tokens = settled.temperature.value > 0 ? draw(logits, &settled, given.key)
                                                  : wf_argmax(logits, .axis = WF_INT(1));
  return wf_escape(wf_astype(tokens, WF_INT32));
}
