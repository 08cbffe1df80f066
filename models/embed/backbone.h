// What an embedder and a reranker share: a transformer of either kind, its tokenizer, and the
// settings that sentence-transformers keeps beside them. Failures give only their cause.
#pragma once

#include <limits.h>
#include <weft/models/lm.h>

#include "embed/bert.h"

// Starts as {0}, and must then stay where it is.
typedef struct wf_backbone {
  wf_embedder_load_options options;  // only while loading
  char *path;                        // of the model's folder or GGUF file
  wf_arena arena;                    // holds the settings
  wf_json config;                    // config.json
  wf_json modules;                   // the list in modules.json, or an empty one
  wf_json settings;                  // config_sentence_transformers.json
  wf_embedder_info info;
  int64_t width;
  int64_t most_tokens;  // that the transformer can take
  bool lowers_case;

  wf_lm *decoder;  // or else the next three
  wf_loader loader;
  wf_bert bert;
  wf_tokenizer *own_tokenizer;
  const wf_tokenizer *tokenizer;
} wf_backbone;

wf_status wf_backbone_load(wf_backbone *backbone, const char *model,
                           const wf_embedder_load_options *options, bool with_classifier);
void wf_backbone_free(wf_backbone *backbone);

// Adds the names of a public function and of the model to a failure while loading.
void wf_backbone_explain(const wf_backbone *backbone, const char *function, const char *model);

// The class of one of the `modules`, without its package, and the folder that holds its files.
const char *wf_module_class(const wf_json *module);
wf_status wf_module_folder(const wf_backbone *backbone, const wf_json *module, char path[PATH_MAX]);

// The function for the name of a PyTorch class, such as "torch.nn.modules.activation.Tanh".
wf_activation wf_torch_activation(const wf_config *config, const char *key, const char *otherwise);

// The prompt that is given, or named, or else the default one; "" if there is none. NULL on
// failure.
const char *wf_backbone_prompt(const wf_backbone *backbone, const char *given, const char *name);

// Makes `*max_tokens` the default if it is 0, and checks it.
wf_status wf_backbone_limit(const wf_backbone *backbone, int64_t *max_tokens);

// The tokens of `prompt` followed by `text`. Only the prompt may spell special tokens, unless
// `options` allows that.
wf_status wf_backbone_tokenize(const wf_backbone *backbone, const char *prompt, const char *text,
                               wf_tokenize_options options, wf_tokens *tokens);

// Records that text `index` lost `lost` tokens to the limit, or fails if it may lose none.
wf_status wf_note_lost_tokens(size_t index, int64_t lost, int64_t max_tokens, bool truncate,
                              int64_t *lost_tokens);

// The last states (count, longest, width).
wf_array wf_backbone_states(const wf_backbone *backbone, const wf_batch *batch);
