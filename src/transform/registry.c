// Finding a primitive by the name that a file gives it.
#include <string.h>

#include "base/util.h"
#include "transform/recipe.h"

#define WF_PRIMITIVE(name, packs) extern const wf_primitive wf_##name##_primitive;
#include "transform/primitives.def"
#undef WF_PRIMITIVE

const wf_registered wf_registry[] = {
#define WF_PRIMITIVE(name, packs) {&wf_##name##_primitive, packs},
#include "transform/primitives.def"
#undef WF_PRIMITIVE
};

const size_t wf_registry_count = WF_COUNT_OF(wf_registry);

const wf_registered *wf_find_primitive(const char *name) {
  for (size_t i = 0; i < wf_registry_count; i++) {
    if (strcmp(wf_registry[i].primitive->name, name) == 0) return &wf_registry[i];
  }
  return NULL;
}
