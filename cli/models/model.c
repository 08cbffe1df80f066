// From flags to a loaded model.
#include "model.h"

#include <string.h>

#include "progress.h"

wf_hub_options hub_options_of(const invocation *call) {
  is_verbose = !flag_is(call, "verbose", "false");
  return (wf_hub_options){.size = sizeof(wf_hub_options),
                          .revision = flag_value(call, "revision"),
                          .refresh = flag_value(call, "refresh"),
                          .progress = show_download};
}

wf_dtype dtype_of(const invocation *call) {
  static const wf_dtype floats[] = {WF_FLOAT32, WF_FLOAT16, WF_BFLOAT16};
  for (size_t i = 0; i < COUNT_OF(floats); i++) {
    if (flag_is(call, "dtype", wf_dtype_name(floats[i]))) return floats[i];
  }
  return WF_NO_DTYPE;
}

wf_lm_cache_options cache_options_of(const invocation *call) {
  bool has_draft = flag_value(call, "draft-model");
  return (wf_lm_cache_options){
      .size = sizeof(wf_lm_cache_options),
      .bits = (int)flag_integer(call, "kv-bits", 0),
      .group_size = (int)flag_integer(call, "kv-group-size", 0),
      .window = flag_integer(call, "max-kv-size", 0),
      .rollback = has_draft ? flag_integer(call, "num-draft-tokens", WF_DEFAULT_DRAFT_TOKENS) : 0};
}

wf_status choose_device(const invocation *call) {
  const char *name = flag_value(call, "device");
  wf_device device;
  return name ? wf_find_device(name, &device) ?: wf_set_default_device(device) : WF_OK;
}

wf_lm *load_adapted_model(const invocation *call, const char *name, const char *adapters) {
  if (choose_device(call)) return NULL;
  wf_hub_options hub = hub_options_of(call);
  if (strcmp(name, "model") != 0) hub.revision = NULL;
  wf_lm *lm = wf_lm_load(flag_value(call, name), .dtype = dtype_of(call), .hub = &hub,
                         .random_weights = flag_value(call, "random-weights"),
                         .adapter_path = adapters && *adapters ? adapters : NULL);
  end_progress();
  return lm;
}

wf_lm *load_model(const invocation *call, const char *name) {
  bool is_main = strcmp(name, "model") == 0;
  return load_adapted_model(call, name, is_main ? flag_value(call, "adapter-path") : NULL);
}
