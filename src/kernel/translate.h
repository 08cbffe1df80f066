// The token pass: what a prelude cannot do to make a kernel's source into C++ for a device.
#pragma once

#include <weft/kernel.h>

#include "kernel/tokens.h"

// What the source turned out to use.
typedef struct wf_features {
  bool synchronizes, uses_vectors;
} wf_features;

// Appends the C++, which has each token on the line that it was on. `name` is for messages.
wf_status wf_translate_kernel(const char *name, const char *source, wf_kernel_language language,
                              wf_device_kind device, wf_text *text, wf_features *found);

// Whether a name is that of a function in which the lanes of a SIMD group meet.
bool wf_is_simd_function(wf_tokens *tokens, int at);

// For the CPU: has threads keep track of the calls and loops that they are in.
void wf_mark_progress(wf_tokens *tokens);
