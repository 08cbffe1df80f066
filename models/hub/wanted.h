// Which of a repository's files a model needs.
#pragma once

#include <limits.h>

#include "hub/listing.h"

typedef struct wf_hub_wish {
  const char *gguf;  // the file that was named, or NULL
  bool no_weights;
  bool only_essentials;  // leave out what only some uses of a model need

  // Makes the snapshot have a file, or fails.
  wf_status (*obtain)(void *context, const wf_hub_file *file);
  void *context;
} wf_hub_wish;

// Obtains each file that is needed, small ones first. `path` gets the snapshot or the GGUF file in
// it.
wf_status wf_hub_obtain_wanted(const wf_hub_listing *listing, const char *snapshot,
                               const wf_hub_wish *wish, char path[PATH_MAX]);

// For a listing of what a snapshot happens to hold: whether nothing but weights can be missing.
// That is so of a named GGUF file, and of what transformers leaves after it has generated text.
bool wf_hub_looks_whole(const wf_hub_listing *present, const wf_hub_wish *wish);
