// The text of one answer: tokens become text, and text that may begin a stop text is held back.
#pragma once

#include <weft/models/tokenizer.h>

#include "base/text.h"

typedef struct wf_transcript {
  const wf_tokenizer *tokenizer;
  wf_detokenizer *detokenizer;
  const char *const *stops;
  size_t stop_count;
  wf_text held;
  wf_text ready;  // what the last call made certain; its `data` may be NULL
  bool stopped;   // a stop text has come
} wf_transcript;

// Gives a transcript, whose stop texts may be set, its detokenizer.
wf_status wf_transcript_start(wf_transcript *transcript, const wf_tokenizer *tokenizer,
                              bool continue_text);
void wf_transcript_free(wf_transcript *transcript);

// Takes a token in, unless `id` is negative. After the last, nothing is held back.
wf_status wf_transcript_push(wf_transcript *transcript, int32_t id, bool is_last);

// The same for text.
wf_status wf_transcript_push_text(wf_transcript *transcript, const char *text, size_t length,
                                  bool is_last);

// Replaces `*tokens` with the ids of a text of our own, or leaves it if the vocabulary cannot spell
// that. Only a lack of memory is a failure.
wf_status wf_tokenize_if_possible(const wf_tokenizer *tokenizer, const char *text,
                                  wf_tokens *tokens);
