// The variables that a chat template is given, prepared as transformers prepares them.
#pragma once

#include <weft/models/chat.h>

#include "chat/jinja/value.h"

typedef struct wf_conversation {
  const wf_tokenizer *tokenizer;  // may be NULL
  const wf_chat_message *messages;
  size_t count;
  wf_chat_options options;
} wf_conversation;

// The prompt, in which the bytes from messages and variables are marked as data.
jinja_string wf_conversation_render(jinja_run *run, const wf_conversation *chat);
