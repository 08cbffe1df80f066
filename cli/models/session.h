// What `generate` and `chat` share: models and options from the flags, and an answer on the screen.
#pragma once

#include "images.h"

typedef struct session {
  wf_lm *lm, *draft;
  const wf_tokenizer *tokenizer;
  wf_generate_options options;
  wf_chat_options chat;
  const char *system_prompt;
  gallery gallery;

  // What the options point to.
  wf_sampling sampling;
  wf_lm_cache_options cache_options;
  char *chat_template;
  const char **stops;
  int32_t *end_tokens, *biased_tokens;
  float *biases;
} session;

// Fills `active`, which must then stay where it is, and gives an exit status. Close it in either
// case. The session owns `options.cache`.
int open_session(const invocation *call, session *active);
void close_session(session *active);

bool has_chat_template(const session *active);

// Writes a token's text at once; false if nobody reads it any more.
bool print_piece(const wf_generated *token);

// Tells why an answer ended, if that was not the model's choice.
void explain_finish(wf_finish finish);

void print_speed(const wf_generation *generation);
