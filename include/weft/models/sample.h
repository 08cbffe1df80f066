// Choosing tokens from logits, in array ops, so that it happens on the model's device.
#ifndef WEFT_MODELS_SAMPLE_H
#define WEFT_MODELS_SAMPLE_H

#include <weft/array.h>

// The steps apply in the order of the members, which is mlx-lm's. So the filters see probabilities
// that the temperature has not changed. A step that is left out does nothing, except that a
// generation takes those optionals that are unset from its model.
typedef struct wf_sampling {
  size_t size;

  // Each of `biases` is added to the logit of the token at the same place in `biased_tokens`.
  const int32_t *biased_tokens;
  const float *biases;
  size_t bias_count;

  // For the tokens among the last `penalty_window` (default: 20): what divides a positive logit and
  // multiplies a negative one, what is subtracted once, and what is subtracted for each time.
  wf_optional_float repetition_penalty;
  double presence_penalty, frequency_penalty;
  int64_t penalty_window;

  wf_optional_float top_p;  // keep the fewest likeliest tokens that have this probability together
  wf_optional_float min_p;  // keep those that are at least this share as likely as the likeliest
  int64_t min_tokens_to_keep;  // by `min_p`; default: 1

  // XTC: with this probability, of the tokens that are likelier than the threshold (at most 0.5;
  // default: 0.1), keep only the least likely and those that are spared.
  double xtc_probability;
  wf_optional_float xtc_threshold;
  const int32_t *xtc_spared_tokens;
  size_t xtc_spared_count;

  wf_optional_int top_k;          // keep this many; 0 keeps all
  wf_optional_float temperature;  // divides the logits; 0, the default, takes the likeliest token
} wf_sampling;

typedef struct wf_sample_options {
  size_t size;
  wf_array recent;  // integers (rows, count): the tokens so far, padded in front with -1
  wf_array key;     // default: a new one from the thread's random state
} wf_sample_options;

// One int32 token for each row of real `logits` (rows, vocabulary). A setting out of its range is a
// value error. A NULL `sampling` is greedy.
WF_API wf_array wf_sample(wf_array logits, const wf_sampling *sampling,
                          const wf_sample_options *options);

#ifndef __cplusplus
#define WF_SAMPLING(...) WF_OPTIONS(wf_sampling, __VA_ARGS__)
#endif

#ifdef WF_SUGAR
#define wf_sample(...) WF_CALL_2(wf_sample, wf_sample_options, __VA_ARGS__, )
#endif

#endif
