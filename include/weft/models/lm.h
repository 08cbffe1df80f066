// Language models: from token ids to the logits of the next token. Threads may share a model.
#ifndef WEFT_MODELS_LM_H
#define WEFT_MODELS_LM_H

#include <weft/array.h>
#include <weft/models/hub.h>
#include <weft/models/tokenizer.h>

typedef struct wf_lm wf_lm;
typedef struct wf_lm_cache wf_lm_cache;

typedef struct wf_lm_load_options {
  size_t size;

  // Of the activations and the cache. By default it is the model's own, and quantised products may
  // round their activations to 8 bits. With a dtype given, they may not.
  wf_dtype dtype;

  // Make the weights up, in the shapes and the quantisation that config.json gives: for timing.
  bool random_weights;

  const wf_hub_options *hub;

  // Leave out the layer that gives logits, which an embedder lacks. Only states can then be had.
  bool no_head;

  // Adapters that Weft, mlx-lm or PEFT saved: their folder, or one file of weights in it.
  const char *adapter_path;
} wf_lm_load_options;

// Loads a model for the thread's default device; NULL on failure. Weights are memory-mapped, and
// quantised ones stay quantised. An architecture or setting that Weft lacks is refused by name.
WF_API wf_lm *wf_lm_load(const char *model, const wf_lm_load_options *options);
WF_API void wf_lm_free(wf_lm *lm);

// The model's tokenizer, which lives as long as it does. If it has none that loads, this gives NULL
// and the reason, and the model still works on ids.
WF_API const wf_tokenizer *wf_lm_tokenizer(const wf_lm *lm);

// Pointers in it live as long as the model.
typedef struct wf_lm_info {
  size_t size;
  const char *architecture;  // config.json's model_type, such as "llama"
  wf_dtype dtype;            // of the activations
  int64_t vocabulary_size;   // logits for each position
  int64_t context_length;    // the most positions that it takes
  int64_t parameter_count, weight_bytes;

  const int32_t *end_tokens;  // any of which ends an answer
  size_t end_token_count;

  // How its makers suggest sampling. A temperature of 0 is greedy; another 0 means no such step.
  double temperature, top_p, min_p, repetition_penalty;
  int64_t top_k;

  int64_t width;  // of a position's state, and of an embedding
} wf_lm_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_lm_get_info(const wf_lm *lm, wf_lm_info *info);

typedef struct wf_lm_forward_options {
  size_t size;
  wf_lm_cache *cache;  // holds what came before, with a row for each example, and takes `tokens` in
  int64_t last;        // give the logits of only this many positions at the end; default: all

  // Floats (batch, positions, width), which the model reads wherever a token is negative. A cache
  // remembers that number as the token, so equal ones must stand for equal embeddings.
  wf_array embeddings;
} wf_lm_forward_options;

// The lazy logits (batch, positions, vocabulary) of integer `tokens` (batch, positions). Going past
// the context length is a value error. If the result is an error array, the cache is unchanged.
// Evaluating the logits updates the cache in place. An id outside the vocabulary is an index error
// at that eval, after which the cache must be cleared.
WF_API wf_array wf_lm_forward(const wf_lm *lm, wf_array tokens,
                              const wf_lm_forward_options *options);

// The lazy states (batch, positions, width) from which the head would find those logits.
WF_API wf_array wf_lm_final_states(const wf_lm *lm, wf_array tokens);

#ifdef WF_SUGAR
#define wf_lm_load(...) WF_CALL_1(wf_lm_load, wf_lm_load_options, __VA_ARGS__, )
#define wf_lm_forward(...) WF_CALL_2(wf_lm_forward, wf_lm_forward_options, __VA_ARGS__, )
#endif

#endif
