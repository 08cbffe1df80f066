// Shared libraries that are loaded at run time, so that Weft builds and starts without them.
#pragma once

#include <weft/error.h>

// A function to look up, and where its pointer lies in the caller's struct of functions.
typedef struct wf_symbol {
  const char *name;
  size_t offset;
} wf_symbol;

typedef struct wf_library {
  const char *title;   // what messages call it, such as "NVRTC"
  const char *remedy;  // what to do when it is absent, such as "install libvulkan1"

  // File names, best first, ending in NULL. They are tried wherever the system's loader looks, and
  // then in each of `folders`, which ends in NULL too or is NULL itself.
  const char *const *files;
  const char *const *folders;

  const wf_symbol *symbols;
  size_t symbol_count;

  bool has_plugins;  // which expect its symbols to be visible to all
} wf_library;

// Loads the first file that has every symbol, for the life of the process, and fills `functions`.
// If there is none, it fails with a device error that says what is missing and gives the remedy.
wf_status wf_library_load(const wf_library *library, void *functions);
