// What the environment says about the hub. The variables are huggingface_hub's.
//
// Failures in this folder give only the cause; wf_hub_resolve adds its name and the model's.
#pragma once

#include "common/failure.h"
#include "common/folder.h"

enum { WF_HUB_TOKEN_SIZE = 4096 };

// A variable that is set and not empty, or NULL.
const char *wf_hub_variable(const char *name);

wf_status wf_hub_cache_folder(char folder[PATH_MAX]);
bool wf_hub_is_offline(void);

typedef struct wf_hub_settings {
  char endpoint[PATH_MAX];        // with no slash at its end
  char token[WF_HUB_TOKEN_SIZE];  // may be empty
  int token_error;                // the errno, if it is empty because its file cannot be read
  long answer_timeout;            // seconds of silence that end a question to the hub
  long download_timeout;          // and that end a download
} wf_hub_settings;

wf_status wf_hub_read_settings(wf_hub_settings *settings);
