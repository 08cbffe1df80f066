// Fine-tuning a language model: LoRA, DoRA or whole weights, on dense or quantised models.
// docs/fine-tuning.md describes the data and the files.
#ifndef WEFT_MODELS_TUNE_H
#define WEFT_MODELS_TUNE_H

#include <weft/distributed.h>
#include <weft/models/generate.h>

// Token sequences to learn from or to be tested on.
typedef struct wf_lm_examples wf_lm_examples;

typedef struct wf_lm_examples_options {
  size_t size;
  int64_t max_tokens;  // longer examples are cut; default: 2048, and at most the model's context
  bool mask_prompt;    // only a completion, or the last message of a chat, counts in the loss
  bool parse_special;  // messages and prompts may spell special tokens, as a "text" always may

  // What records call "text", "messages", "prompt" and "completion", if they have other names.
  const char *text_key, *messages_key, *prompt_key, *completion_key;

  const char *chat_template;  // as in wf_chat_options
} wf_lm_examples_options;

// An empty set for `lm`, which must outlive it; NULL on failure. The options are copied.
WF_API wf_lm_examples *wf_lm_examples_new(const wf_lm *lm, const wf_lm_examples_options *options);
WF_API void wf_lm_examples_free(wf_lm_examples *examples);

// The functions that add change nothing if they fail.

// Adds an example of ids. The first `prompt_length` are read but not predicted.
WF_API wf_status wf_lm_examples_add(wf_lm_examples *examples, const int32_t *ids, size_t count,
                                    size_t prompt_length);

// Adds a record: a JSON object with "prompt" and "completion", "messages", "text" or "input_ids".
WF_API wf_status wf_lm_examples_add_json(wf_lm_examples *examples, const char *record);

// Adds the record on each line of a JSONL file. A failure names the line.
WF_API wf_status wf_lm_examples_read(wf_lm_examples *examples, const char *path);

typedef struct wf_lm_examples_info {
  size_t size;
  int64_t count, tokens;
  int64_t cut;       // of those examples, the ones that were longer than `max_tokens`
  int64_t left_out;  // others, which had no token to predict within that length
} wf_lm_examples_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_lm_examples_get_info(const wf_lm_examples *examples, wf_lm_examples_info *info);

typedef struct wf_lm_loss_options {
  size_t size;
  int64_t batch_size;    // default: 4
  int64_t max_batches;   // a sample, which is the same at each call; default: all
  wf_progress progress;  // counts batches; returning false ends early, with the loss so far
  void *context;
  const wf_process_group *group;  // whose members all call this, and share each batch out
} wf_lm_loss_options;

// Sets `*loss` to the mean of -log p(token) over the tokens that count.
WF_API wf_status wf_lm_loss(const wf_lm *lm, const wf_lm_examples *examples, double *loss,
                            const wf_lm_loss_options *options);

// A run of training. It changes its model, which after each step generates with what has been
// learnt, and keeps that when the tuner is freed. So no other thread may use the model during a
// call, and a cache that was filled before a step must be cleared.
typedef struct wf_tuner wf_tuner;

typedef enum wf_tune_method {
  WF_TUNE_LORA = 0,  // adds the product of two thin matrices to each matrix
  WF_TUNE_DORA,      // and learns the length of each row of the sum
  WF_TUNE_FULL       // changes the weights themselves; quantised ones become dense
} wf_tune_method;

typedef struct wf_tuner_options {
  size_t size;
  wf_tune_method method;
  int64_t layers;  // how many to tune, from the last; default: 16, or all if fewer; -1 for all

  // Which modules: in each of those layers, as "self_attn.q_proj" or just "q_proj", or anywhere by
  // their whole names, as "model.embed_tokens". Default: all that are in those layers.
  const char *const *keys;
  size_t key_count;

  int64_t rank;    // default: 8
  double scale;    // of the product; default: 20. PEFT's is lora_alpha / r
  double dropout;  // the share of an adapter's inputs that is dropped

  int64_t batch_size;  // default: 4
  uint64_t seed;       // of the first values, the order of the examples, and dropout
  bool recompute;      // compute each block again for its gradient, which saves memory

  // Adapters to start from, in place of any that the model has: a folder, or a file of weights.
  // All that they hold must be among what is tuned.
  const char *start_from;

  // Processes that make the same calls with the same examples and options. Each takes its share of
  // every batch, all learn the same, and only rank 0 saves.
  const wf_process_group *group;
} wf_tuner_options;

// NULL on failure. `lm`, `examples` and `optimizer` must outlive it, and serve nothing else that
// changes them. What is tuned is kept in float32, whatever the model's dtype.
WF_API wf_tuner *wf_tuner_new(wf_lm *lm, const wf_lm_examples *examples, wf_optimizer *optimizer,
                              const wf_tuner_options *options);
WF_API void wf_tuner_free(wf_tuner *tuner);

// Learns from the next batch, and returns its loss from before that, as wf_train_step does. Each
// epoch takes every example once, in new batches of about equal lengths.
WF_API wf_array wf_tuner_step(wf_tuner *tuner);

typedef struct wf_tuner_info {
  size_t size;
  int64_t parameter_count;  // that are tuned
  int64_t steps, tokens;    // that have been taken, and that have counted in their losses
} wf_tuner_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_tuner_get_info(const wf_tuner *tuner, wf_tuner_info *info);

typedef struct wf_tuner_save_options {
  size_t size;
  bool numbered;       // also keep these weights under the count of steps, as mlx-lm does
  bool no_checkpoint;  // leave out what only wf_tuner_resume needs
} wf_tuner_save_options;

// Writes adapters that wf_lm_load and mlx-lm take, and a checkpoint, into `folder`, which is made
// if need be. After a failure or a kill, Weft finds all the old files there or all the new ones.
// Weights that are not finite are refused, and so is a folder of PEFT's.
WF_API wf_status wf_tuner_save(wf_tuner *tuner, const char *folder,
                               const wf_tuner_save_options *options);

// Goes on from the checkpoint in `folder`, or does nothing if there is none. On the CPU, the steps
// that follow give the bits of an unbroken run. A checkpoint of another model, other examples or
// other options is a value error.
WF_API wf_status wf_tuner_resume(wf_tuner *tuner, const char *folder);

#ifdef WF_SUGAR
#define wf_lm_examples_new(...) WF_CALL_1(wf_lm_examples_new, wf_lm_examples_options, __VA_ARGS__, )
#define wf_lm_loss(...) WF_CALL_3(wf_lm_loss, wf_lm_loss_options, __VA_ARGS__, )
#define wf_tuner_new(...) WF_CALL_3(wf_tuner_new, wf_tuner_options, __VA_ARGS__, )
#define wf_tuner_save(...) WF_CALL_2(wf_tuner_save, wf_tuner_save_options, __VA_ARGS__, )
#endif

#endif
