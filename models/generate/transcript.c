// Streams an answer's text up to its first stop text.
#include "generate/transcript.h"

#include <string.h>

#include "common/failure.h"

wf_status wf_tokenize_if_possible(const wf_tokenizer *tokenizer, const char *text,
                                  wf_tokens *tokens) {
  wf_status status = wf_tokenize(tokenizer, text, tokens, .no_special_tokens = true);
  return status == WF_MEMORY_ERROR ? status : WF_OK;
}

// Some decoders drop the space before a text's first word, so this gives them a word to follow.
static wf_status follow_a_word(wf_detokenizer *detokenizer, const wf_tokenizer *tokenizer) {
  wf_tokens word = {0};
  wf_status status = wf_tokenize_if_possible(tokenizer, "a", &word);
  for (size_t i = 0; i < word.count && !status; i++) {
    if (!wf_detokenizer_push(detokenizer, word.ids[i], NULL)) status = wf_last_status();
  }
  wf_tokens_free(&word);
  return status;
}

wf_status wf_transcript_start(wf_transcript *transcript, const wf_tokenizer *tokenizer,
                              bool continue_text) {
  transcript->tokenizer = tokenizer;
  transcript->detokenizer = wf_detokenizer_new(tokenizer, .skip_special = true);
  if (!transcript->detokenizer) return wf_last_status();
  return continue_text ? follow_a_word(transcript->detokenizer, tokenizer) : WF_OK;
}

void wf_transcript_free(wf_transcript *transcript) {
  wf_detokenizer_free(transcript->detokenizer);
  wf_text_free(&transcript->held);
  wf_text_free(&transcript->ready);
}

// Where the first stop text starts in what is held, or the end. With `in_part`, one that runs past
// the end counts too.
static size_t find_stop(const wf_transcript *transcript, bool in_part) {
  const wf_text *held = &transcript->held;
  for (size_t start = 0; start < held->length; start++) {
    for (size_t i = 0; i < transcript->stop_count; i++) {
      size_t length = strlen(transcript->stops[i]), rest = held->length - start;
      if (length > rest && !in_part) continue;
      if (memcmp(held->data + start, transcript->stops[i], length < rest ? length : rest) == 0) {
        return start;
      }
    }
  }
  return held->length;
}

wf_status wf_transcript_push_text(wf_transcript *transcript, const char *text, size_t length,
                                  bool is_last) {
  wf_text *held = &transcript->held, *ready = &transcript->ready;
  wf_text_append(held, text, length);
  if (held->failed) return wf_out_of_memory("generate");

  size_t certain = find_stop(transcript, false);
  transcript->stopped = certain < held->length;
  if (!transcript->stopped && !is_last) certain = find_stop(transcript, true);
  ready->length = 0;
  wf_text_append(ready, held->data, certain);
  held->length -= certain;
  memmove(held->data, held->data + certain, held->length);
  return ready->failed ? wf_out_of_memory("generate") : WF_OK;
}

// A special token gives no text in which to find it.
static bool is_stop_token(const wf_transcript *transcript, int32_t id) {
  if (!wf_tokenizer_is_special(transcript->tokenizer, id)) return false;
  const char *spelling = wf_tokenizer_spell(transcript->tokenizer, id);
  for (size_t i = 0; i < transcript->stop_count; i++) {
    if (strcmp(transcript->stops[i], spelling) == 0) return true;
  }
  return false;
}

wf_status wf_transcript_push(wf_transcript *transcript, int32_t id, bool is_last) {
  if (!transcript->detokenizer) return WF_OK;
  bool stops = is_stop_token(transcript, id);
  is_last |= stops;
  size_t length = 0;
  const char *text = id < 0 ? "" : wf_detokenizer_push(transcript->detokenizer, id, &length);
  if (text && is_last) {
    wf_text_append(&transcript->held, text, length);
    text = wf_detokenizer_finish(transcript->detokenizer, &length);
  }
  if (!text || wf_transcript_push_text(transcript, text, length, is_last)) return wf_last_status();
  transcript->stopped |= stops;
  return WF_OK;
}
