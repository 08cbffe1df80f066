// Which parameters are trained, and whether layers are training.
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "nn/params.h"

// Whether the pattern from `start` to `end`, which has no `|`, matches the name or a layer in it.
// After a mismatch, only the latest `*` needs to take one more character.
static bool matches_alternative(const char *name, const char *start, const char *end) {
  const char *after_star = NULL, *taken = NULL;
  for (const char *at = start;;) {
    if (at == end && (!*name || *name == '.')) return true;
    if (at < end && *at == '*') {
      after_star = ++at;
      taken = name;
    } else if (at < end && *at == *name) {
      at++, name++;
    } else if (after_star && *taken) {
      at = after_star;
      name = ++taken;
    } else {
      return false;
    }
  }
}

bool wf_name_matches(const char *name, const char *pattern) {
  for (;;) {
    const char *end = pattern + strcspn(pattern, "|");
    if (matches_alternative(name, pattern, end)) return true;
    if (!*end) return false;
    pattern = end + 1;
  }
}

// A pattern that is given again replaces its earlier entry, so a loop may switch it for ever.
static wf_status set_frozen(wf_params *params, const char *pattern, bool is_frozen) {
  if (!params || !pattern) return wf_fail(WF_VALUE_ERROR, "[params] an argument is NULL");
  if (params->traced) return wf_fail(WF_VALUE_ERROR, "[params] cannot freeze inside a loss");
  wf_freezing **link = &params->freezing;
  while (*link && strcmp((*link)->pattern, pattern) != 0) link = &(*link)->earlier;
  wf_freezing *entry = *link;
  if (entry) {
    *link = entry->earlier;
  } else {
    size_t size = strlen(pattern) + 1;
    entry = malloc(sizeof *entry + size);
    if (!entry) return wf_fail(WF_MEMORY_ERROR, "[params] out of memory");
    memcpy(entry->pattern, pattern, size);
  }
  entry->is_frozen = is_frozen;
  entry->earlier = params->freezing;
  params->freezing = entry;
  return WF_OK;
}

wf_status wf_params_freeze(wf_params *params, const char *pattern) {
  return set_frozen(params, pattern, true);
}

wf_status wf_params_unfreeze(wf_params *params, const char *pattern) {
  return set_frozen(params, pattern, false);
}

bool wf_params_is_frozen(const wf_params *params, const char *name) {
  for (const wf_freezing *entry = params->freezing; entry; entry = entry->earlier) {
    if (wf_name_matches(name, entry->pattern)) return entry->is_frozen;
  }
  return false;
}

bool wf_params_is_trainable(const wf_params *params, const char *name) {
  if (!name || !wf_params_has(params, name)) return false;
  WF_SCOPE;
  wf_array value = wf_dict_get(params->values, name);
  // If even that failed, whoever takes the gradient must hear of it.
  return (wf_failed(value) || wf_dtype_is_float(wf_dtype_of(value))) &&
         wf_dict_find(params->states, name) < 0 && !wf_params_is_frozen(params, name);
}

wf_status wf_params_set_mode(wf_params *params, wf_params_mode mode) {
  if (!params) return wf_fail(WF_VALUE_ERROR, "[params] the parameters are NULL");
  if ((unsigned)mode > WF_MODE_EVAL) return wf_fail(WF_VALUE_ERROR, "[params] no mode %d", mode);
  params->mode = mode;
  return WF_OK;
}

bool wf_params_is_training(const wf_params *params) {
  return params &&
         (params->mode == WF_MODE_AUTO ? params->traced != NULL : params->mode == WF_MODE_TRAIN);
}
