// What the flags that many commands share say about loading a model. A function that fails leaves
// the cause as the thread's latest failure.
#pragma once

#include <weft/models.h>

#include "commands.h"

// Also applies --verbose.
wf_hub_options hub_options_of(const invocation *call);

// WF_NO_DTYPE if there is no --dtype.
wf_dtype dtype_of(const invocation *call);

wf_lm_cache_options cache_options_of(const invocation *call);

// Applies --device.
wf_status choose_device(const invocation *call);

// Chooses the device, and loads the model that the flag `name` gives; NULL on failure.
wf_lm *load_model(const invocation *call, const char *name);

// The same with these adapters, whatever --adapter-path says. NULL and "" are none.
wf_lm *load_adapted_model(const invocation *call, const char *name, const char *adapters);
