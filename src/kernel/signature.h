// Finds the kernel functions of a Metal file, and reads their parameters.
#pragma once

#include "kernel/kernel.h"
#include "kernel/tokens.h"

enum { WF_MAX_PARAMETERS = 128 };

typedef struct wf_parameter {
  const char *name;
  const char *attribute;  // one of wf_thread_attributes, or NULL for a buffer
  int64_t index;
  bool is_reference, is_const;
  wf_dtype dtype;       // of what it points to, if that is a number
  const char *same_as;  // or the template parameter that is
} wf_parameter;

typedef struct wf_prototype {
  wf_parameter parameters[WF_MAX_PARAMETERS];
  wf_template templates[WF_MAX_TEMPLATE_ARGUMENTS];
  size_t parameter_count, template_count;
} wf_prototype;

// The name of the first kernel function that is defined after the token `after`, or -1.
int wf_next_kernel_function(wf_tokens *tokens, int after);

// Reads the function with that name. Its texts live as long as the tokens.
wf_status wf_read_signature(wf_tokens *tokens, int name, wf_prototype *signature);

const char *wf_token_text(wf_tokens *tokens, int at);
