// Generating text with a language model, one token at a time.
#ifndef WEFT_MODELS_GENERATE_H
#define WEFT_MODELS_GENERATE_H

#include <weft/models/cache.h>
#include <weft/models/sample.h>

// Answers in progress. One thread uses it at a time. The models and the cache must outlive it;
// everything else in the options is copied.
typedef struct wf_generation wf_generation;

#define WF_DEFAULT_DRAFT_TOKENS 3

typedef struct wf_generate_options {
  size_t size;
  wf_optional_int max_tokens;   // for each prompt; default: as many as the context has room for
  const wf_sampling *sampling;  // default: what the model suggests
  wf_optional_int seed;         // default: one from the thread's random state

  // An answer ends just before the first of these texts. One may also be a special token's
  // spelling.
  const char *const *stops;
  size_t stop_count;
  const int32_t *end_tokens;  // end an answer, as the model's own do
  size_t end_token_count;
  bool ignore_end_tokens;

  bool logprobs;         // give each token's log-probability
  int64_t top_logprobs;  // and those of this many of the likeliest tokens

  // The answer goes on with the prompt's text, so a space at its start is kept.
  bool continue_text;

  // For one prompt: a cache to work in. What it holds of the prompt's start is not read again, and
  // afterwards it holds the answer too. By default the generation makes one with `cache_options`.
  wf_lm_cache *cache;
  const wf_lm_cache_options *cache_options;

  int64_t prefill_chunk;  // tokens of a prompt to read at once; default: 512, or 2048 on a GPU
  wf_progress progress;   // counts the prompts' tokens; returning false ends the generation
  void *context;          // for `progress`

  // For one prompt: a small model with the same tokenizer, which guesses `draft_tokens` ahead for
  // the large one to check at once. The answer is still the large model's. Neither may have
  // recurrent layers, and a `cache` with a sliding window needs that many as its `rollback`.
  const wf_lm *draft;
  int64_t draft_tokens;  // default: WF_DEFAULT_DRAFT_TOKENS
} wf_generate_options;

// Starts the answer to `text`: as a user's message if the model has a chat template, and otherwise
// as text to go on with. NULL on failure. The work is done in wf_generation_next.
WF_API wf_generation *wf_generate(const wf_lm *lm, const char *text,
                                  const wf_generate_options *options);

// The same for `count` prompts of ids, which are answered as one batch. A prompt that is empty or
// longer than the model's context is a value error: none is ever cut.
WF_API wf_generation *wf_generate_tokens(const wf_lm *lm, const wf_tokens *prompts, size_t count,
                                         const wf_generate_options *options);

// Positions of a prompt that the model reads as embeddings, such as those of an image.
typedef struct wf_embedded {
  size_t start;  // the first; the ids there are seen only by penalties and by a draft model
  wf_array
      values;  // floats (positions, width); lazy ones are computed only if the cache lacks them

  // Tells a cache whether it has read these values, so it must differ where they do. With 0, a
  // hash of them is used, for which they are computed.
  uint64_t key;
} wf_embedded;

// Ids, some of which stand for embeddings. Those come in order, and the last id is not among them.
typedef struct wf_prompt {
  wf_tokens tokens;
  wf_embedded *embedded;
  size_t embedded_count;
} wf_prompt;

// Frees the lists of a prompt that Weft has filled, releases its arrays, and makes it empty.
WF_API void wf_prompt_free(wf_prompt *prompt);

// wf_generate_tokens for such prompts, which are only borrowed.
WF_API wf_generation *wf_generate_prompts(const wf_lm *lm, const wf_prompt *prompts, size_t count,
                                          const wf_generate_options *options);

// Ends a generation, finished or not.
WF_API void wf_generation_free(wf_generation *generation);

typedef enum wf_finish {
  WF_NOT_FINISHED = 0,
  WF_FINISH_END_TOKEN,
  WF_FINISH_STOP_TEXT,
  WF_FINISH_MAX_TOKENS,
  WF_FINISH_CONTEXT  // the model's context is full
} wf_finish;

// A token of an answer. Later versions may add members at the end.
typedef struct wf_generated {
  size_t prompt;  // whose answer it belongs to
  int32_t id;
  wf_finish finish;  // why it is that answer's last

  // The text that has become certain, in whole characters; often that of this token alone. Special
  // tokens and end tokens have none, and nor has a model without a tokenizer.
  const char *text;
  size_t length;

  // If they were asked for: by the model's logits before any sampling step, the likeliest first.
  float logprob;
  const int32_t *top_ids;
  const float *top_logprobs;
  size_t top_count;
} wf_generated;

// The next token, which lives until the next call; NULL at the end, or after a failure. The one
// after it is already being computed. The tokens of a batch's answers come in turn.
WF_API const wf_generated *wf_generation_next(wf_generation *generation);

// If the generation has failed or is NULL, makes that the thread's latest failure, and returns it.
WF_API wf_status wf_generation_status(const wf_generation *generation);

// Totals so far, over all prompts.
typedef struct wf_generation_statistics {
  size_t size;
  int64_t prompt_tokens, cached_tokens;  // in the prompts, and of those, found in the cache
  int64_t generated_tokens;
  int64_t drafted_tokens, accepted_tokens;
  double prompt_seconds;  // until the first token of each answer

  // The tokens that came after that, and the time that they took.
  int64_t decoded_tokens;
  double decode_seconds;
} wf_generation_statistics;

// Fills `statistics`, whose `size` the caller has set.
WF_API wf_status wf_generation_get_statistics(const wf_generation *generation,
                                              wf_generation_statistics *statistics);

#ifdef WF_SUGAR
#define wf_generate(...) WF_CALL_2(wf_generate, wf_generate_options, __VA_ARGS__, )
#define wf_generate_tokens(...) WF_CALL_3(wf_generate_tokens, wf_generate_options, __VA_ARGS__, )
#define wf_generate_prompts(...) WF_CALL_3(wf_generate_prompts, wf_generate_options, __VA_ARGS__, )
#endif

#endif
