// Finding a model's files, on disk or on the Hugging Face hub.
#ifndef WEFT_MODELS_HUB_H
#define WEFT_MODELS_HUB_H

#include <weft/error.h>

// Hears how much of a file has arrived; `total` is 0 if it is unknown. The last call for a file has
// `done` equal to `total`. Returning false stops the download, which can be resumed later.
typedef bool (*wf_hub_progress)(const char *file, int64_t done, int64_t total, void *context);

typedef struct wf_hub_options {
  size_t size;
  const char *revision;  // a branch, tag or commit; default: main
  bool no_weights;       // only the configuration and the tokenizer are needed
  wf_hub_progress progress;
  void *context;  // for `progress`
  bool refresh;   // ask the hub what the revision is now, even if the cache has a copy
} wf_hub_options;

// The path of a model's folder or GGUF file; NULL on failure. A path that exists is returned as it
// is. Otherwise `model` is a name on the hub: "owner/name", "owner/name/file.gguf", or an old one
// such as "gpt2". Its files are downloaded into the cache that Python's tools use, unless they are
// there already.
WF_API char *wf_hub_resolve(const char *model, const wf_hub_options *options);

#ifdef WF_SUGAR
#define wf_hub_resolve(...) WF_CALL_1(wf_hub_resolve, wf_hub_options, __VA_ARGS__, )
#endif

#endif
