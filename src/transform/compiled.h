// What a wf_compiled is, and the constants of its file format (docs/transforms.md).
#pragma once

#include <pthread.h>
#include <weft/compile.h>

#include "base/vector.h"
#include "transform/recipe.h"

typedef WF_VECTOR(wf_recipe *) wf_recipe_list;

struct wf_compiled {
  wf_function function;  // NULL if it was loaded
  void *context;
  wf_compile_options options;
  wf_dict *metadata;

  // Guards both lists. No user's code runs under it, which releasing a recipe could lead to.
  pthread_mutex_t lock;
  wf_recipe_list signatures;  // added or loaded; it only grows, and the last that matches wins
  wf_recipe_list cache;       // with no variables; the most recently used is last
};

// One with no function and no signatures; NULL on failure.
wf_compiled *wf_compiled_new(void);

// The signature at `index`, which lives as long as `compiled`; NULL past the end.
wf_recipe *wf_signature_at(wf_compiled *compiled, size_t index);

// Describes and retains the recipes, and adds all of them or none to the signatures.
wf_status wf_keep_signatures(wf_compiled *compiled, wf_recipe *const *recipes, size_t count);

#define WF_FUNCTION_MAGIC "WEFTFUNC"
enum { WF_FUNCTION_MAGIC_SIZE = 8, WF_FUNCTION_VERSION = 1, WF_FUNCTION_ALIGNMENT = 64 };
