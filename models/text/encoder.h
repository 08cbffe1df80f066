// The state of one call that turns text into ids, and the models that turn a word into ids.
#pragma once

#include "text/tokenizer.h"

// A piece of a word during BPE: the bytes up to `end`, from where the previous one ends.
typedef struct wf_bpe_symbol {
  int32_t id;
  int32_t previous, next;  // or -1
  uint32_t end;            // 0 once it is merged into the previous one
} wf_bpe_symbol;

// A merge that was possible when it was queued.
typedef struct wf_bpe_merge {
  uint64_t order;  // its rank, and then the place of its left symbol
  int32_t id;
  uint32_t end;  // of its right symbol
} wf_bpe_merge;

// The best way to spell a word up to one byte: its score and its last token.
typedef struct wf_unigram_path {
  double score;
  uint32_t length;  // of that token; 0 if there is no way yet
  int32_t id;
} wf_unigram_path;

typedef struct wf_text_encoder {
  const wf_tokenizer *tokenizer;
  const wf_tokenize_options *options;
  bool hides_special;  // the model must not make a special token of text that spells one
  wf_id_list ids;
  wf_matcher matcher;  // holds the first failure, after which all work stops

  // Memory that is used again for each word.
  wf_text normal[2], words[WF_TEXT_STEP_LIMIT], piece;
  WF_VECTOR(wf_bpe_symbol) symbols;
  WF_VECTOR(wf_bpe_merge) queue;
  WF_VECTOR(wf_unigram_path) paths;
} wf_text_encoder;

static inline void wf_emit_id(wf_text_encoder *encoder, int32_t id) {
  if (!WF_PUSH(&encoder->ids, id)) wf_matcher_check(&encoder->matcher, false);
}

// Whether the model may give `id`, which may be -1.
static inline bool wf_may_emit(const wf_text_encoder *encoder, int32_t id) {
  unsigned flags = id < 0 ? 0 : encoder->tokenizer->flags.items[id];
  return flags & WF_TOKEN_IN_MODEL && !(flags & WF_TOKEN_SPECIAL && encoder->hides_special);
}

// The id of a spelling, or -1 if the model may not give it.
static inline int32_t wf_find_piece(const wf_text_encoder *encoder, wf_chars spelling) {
  int32_t id = wf_vocabulary_find(&encoder->tokenizer->vocabulary, spelling);
  return wf_may_emit(encoder, id) ? id : -1;
}

// A piece of a word as the model spells it, with its prefix and suffix. It lives until the next
// call.
wf_chars wf_affixed_piece(wf_text_encoder *encoder, wf_chars word, size_t start, size_t end);

// Whether `text` is to be spelled with tokens such as <0x0A>, if no other has it.
bool wf_falls_back_to_bytes(const wf_word_model *model, wf_chars text);

// Fails for text that the vocabulary has no way to spell.
void wf_refuse_spelling(wf_text_encoder *encoder, wf_chars text);

// A word is not empty, and shorter than 2 GiB.
void wf_encode_word(wf_text_encoder *encoder, wf_chars word);
void wf_encode_bpe(wf_text_encoder *encoder, wf_chars word);
