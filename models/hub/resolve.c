// Finds a model on disk or in the hub's cache.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <weft/models/hub.h>

#include "common/failure.h"
#include "common/folder.h"

static void cache_root(char root[PATH_MAX]) {
  const char *value;
  if ((value = getenv("HF_HUB_CACHE"))) {
    snprintf(root, PATH_MAX, "%s", value);
  } else if ((value = getenv("HF_HOME"))) {
    snprintf(root, PATH_MAX, "%s/hub", value);
  } else {
    snprintf(root, PATH_MAX, "%s/.cache/huggingface/hub", (value = getenv("HOME")) ? value : ".");
  }
}

static bool find_cached(const char *model, const char *revision, char path[PATH_MAX]) {
  char root[PATH_MAX], owner[97], name[97], commit[41] = "";
  int end = 0;
  if (sscanf(model, "%96[^/]/%96[^/]%n", owner, name, &end) != 2) return false;
  cache_root(root);
  snprintf(path, PATH_MAX, "%.3000s/models--%s--%s/refs/%.200s", root, owner, name, revision);
  FILE *ref = fopen(path, "r");
  if (!ref) return false;
  bool found = fscanf(ref, "%40[0-9a-f]", commit) == 1;
  fclose(ref);
  snprintf(path, PATH_MAX, "%.3000s/models--%s--%s/snapshots/%s%.500s", root, owner, name, commit,
           model + end);
  struct stat info;
  return found && stat(path, &info) == 0;
}

char *(wf_hub_resolve)(const char *model, const wf_hub_options *given) {
  if (!model) return wf_missing("hub", "model"), NULL;
  wf_hub_options options;
  wf_copy_options(&options, sizeof options, given);
  struct stat info;
  char path[PATH_MAX];
  bool is_local = stat(model, &info) == 0;
  if (!is_local && !find_cached(model, options.revision ? options.revision : "main", path)) {
    wf_fail(WF_IO_ERROR, "[hub] %s is neither a path nor a model in the cache", model);
    return NULL;
  }
  char *copy = strdup(is_local ? model : path);
  if (!copy) wf_out_of_memory("hub");
  return copy;
}
