// Finds a shared library and fills a table with its functions.
#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

// Why the search has failed so far. A file that lacks a symbol says more than one that is absent.
typedef struct failure {
  char text[512];
  bool found_file;
} failure;

static bool try_file(const wf_library *library, const char *path, void *functions, failure *cause) {
  void *handle = dlopen(path, RTLD_NOW | (library->has_plugins ? RTLD_GLOBAL : RTLD_LOCAL));
  if (!handle) {
    const char *message = dlerror();
    if (!cause->text[0]) snprintf(cause->text, sizeof cause->text, "%s", message ? message : path);
    return false;
  }
  for (size_t i = 0; i < library->symbol_count; i++) {
    const wf_symbol *symbol = &library->symbols[i];
    void *address = dlsym(handle, symbol->name);
    if (!address) {
      if (!cause->found_file) {
        snprintf(cause->text, sizeof cause->text, "%.300s has no %s", path, symbol->name);
      }
      cause->found_file = true;
      dlclose(handle);
      return false;
    }
    memcpy((char *)functions + symbol->offset, (const void *)&address, sizeof address);
  }
  return true;
}

wf_status wf_library_load(const wf_library *library, void *functions) {
  failure cause = {0};
  for (const char *const *file = library->files; *file; file++) {
    if (try_file(library, *file, functions, &cause)) return WF_OK;
  }
  for (const char *const *folder = library->folders; folder && *folder; folder++) {
    for (const char *const *file = library->files; *file; file++) {
      char path[PATH_MAX];
      if (snprintf(path, sizeof path, "%s/%s", *folder, *file) >= (int)sizeof path) continue;
      if (try_file(library, path, functions, &cause)) return WF_OK;
    }
  }
  return wf_fail(WF_DEVICE_ERROR, "cannot load %s (%s): %s", library->title, cause.text,
                 library->remedy);
}
