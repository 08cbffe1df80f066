// Turning a word into ids: WordLevel, WordPiece and Unigram, and what they share with BPE.
#include "base/util.h"
#include "text/encoder.h"

wf_chars wf_affixed_piece(wf_text_encoder *encoder, wf_chars word, size_t start, size_t end) {
  const wf_word_options *options = &encoder->tokenizer->model.options;
  wf_chars piece = wf_chars_cut(word, start, end);
  bool has_prefix = start > 0 && options->prefix.length;
  bool has_suffix = end == word.length && options->suffix.length;
  if (!has_prefix && !has_suffix) return piece;
  encoder->piece.length = 0;
  if (has_prefix) wf_put_chars(&encoder->piece, options->prefix);
  wf_put_chars(&encoder->piece, piece);
  if (has_suffix) wf_put_chars(&encoder->piece, options->suffix);
  wf_matcher_check(&encoder->matcher, !encoder->piece.failed);
  return wf_chars_in(&encoder->piece);
}

bool wf_falls_back_to_bytes(const wf_word_model *model, wf_chars text) {
  for (size_t i = 0; i < text.length && model->options.byte_fallback; i++) {
    if (model->byte_ids[(uint8_t)text.data[i]] < 0) return false;
  }
  return model->options.byte_fallback;
}

void wf_refuse_spelling(wf_text_encoder *encoder, wf_chars text) {
  if (encoder->matcher.status) return;
  encoder->matcher.status =
      wf_fail(WF_VALUE_ERROR, "the vocabulary cannot spell \"%.*s\", and has no unknown token",
              (int)wf_min64((int64_t)text.length, 100), text.data);
}

static void emit_unknown(wf_text_encoder *encoder, wf_chars text) {
  const wf_word_model *model = &encoder->tokenizer->model;
  if (wf_falls_back_to_bytes(model, text)) {
    for (size_t i = 0; i < text.length; i++) {
      wf_emit_id(encoder, model->byte_ids[(uint8_t)text.data[i]]);
    }
  } else if (model->options.unknown >= 0) {
    wf_emit_id(encoder, model->options.unknown);
  } else {
    wf_refuse_spelling(encoder, text);
  }
}

static void emit_whole(wf_text_encoder *encoder, wf_chars text) {
  int32_t id = wf_find_piece(encoder, text);
  if (id >= 0) {
    wf_emit_id(encoder, id);
  } else {
    emit_unknown(encoder, text);
  }
}

// Takes the longest piece again and again. False if the word cannot be spelled so.
static bool emit_longest_pieces(wf_text_encoder *encoder, wf_chars word) {
  size_t longest = encoder->tokenizer->vocabulary.longest;
  for (size_t start = 0, end; start < word.length; start = end) {
    int32_t id = -1;
    for (end = word.length - start > longest ? start + longest : word.length; end > start; end--) {
      if (end < word.length && wf_continues_character(word.data[end])) continue;
      id = wf_find_piece(encoder, wf_affixed_piece(encoder, word, start, end));
      if (id >= 0) break;
    }
    if (id < 0) return false;
    wf_emit_id(encoder, id);
  }
  return true;
}

static void encode_wordpiece(wf_text_encoder *encoder, wf_chars word) {
  size_t characters = 0, first = encoder->ids.count;
  for (size_t i = 0; i < word.length; i++) characters += !wf_continues_character(word.data[i]);
  bool is_too_long = characters > encoder->tokenizer->model.options.longest_word;
  if (!is_too_long && emit_longest_pieces(encoder, word)) return;
  encoder->ids.count = first;
  emit_unknown(encoder, word);
}

static void offer(wf_unigram_path *paths, size_t start, size_t end, int32_t id, double score) {
  score += paths[start].score;
  if (paths[end].length && score <= paths[end].score) return;
  paths[end] = (wf_unigram_path){score, (uint32_t)(end - start), id};
}

// Viterbi's algorithm. A character that is no token may always be an unknown one.
static void find_best_paths(const wf_text_encoder *encoder, wf_chars word, wf_unigram_path *paths) {
  const wf_word_model *model = &encoder->tokenizer->model;
  memset(paths, 0, (word.length + 1) * sizeof *paths);
  for (size_t start = 0, next = 0; start < word.length; start = next) {
    wf_next_character(word, &next);
    bool is_token = false;
    for (wf_trie_walk walk = {.end = start}; wf_trie_next(&model->trie, word, &walk);) {
      if (!wf_may_emit(encoder, walk.id)) continue;
      offer(paths, start, walk.end, walk.id, model->scores.items[walk.id]);
      is_token |= walk.end == next;
    }
    if (!is_token) offer(paths, start, next, model->options.unknown, model->unknown_score);
  }
}

static void encode_unigram(wf_text_encoder *encoder, wf_chars word) {
  if (!wf_matcher_check(&encoder->matcher, WF_RESERVE(&encoder->paths, word.length + 1))) return;
  wf_unigram_path *paths = encoder->paths.items;
  find_best_paths(encoder, word, paths);
  // Each token of the best path moves from where it ends to where it starts.
  wf_unigram_path token = paths[word.length];
  for (size_t at = word.length; at > 0;) {
    wf_unigram_path earlier = paths[at -= token.length];
    paths[at] = token;
    token = earlier;
  }
  int32_t unknown = encoder->tokenizer->model.options.unknown;
  for (size_t start = 0, end; start < word.length; start = end) {
    end = start + paths[start].length;
    if (paths[start].id != unknown) {
      wf_emit_id(encoder, paths[start].id);
      continue;
    }
    while (end < word.length && paths[end].id == unknown) end += paths[end].length;
    emit_whole(encoder, wf_chars_cut(word, start, end));
  }
}

void wf_encode_word(wf_text_encoder *encoder, wf_chars word) {
  switch (encoder->tokenizer->model.kind) {
  case WF_MODEL_BPE:
  case WF_MODEL_SCORED_BPE: wf_encode_bpe(encoder, word); break;
  case WF_MODEL_WORDPIECE: encode_wordpiece(encoder, word); break;
  case WF_MODEL_UNIGRAM: encode_unigram(encoder, word); break;
  case WF_MODEL_WORDLEVEL: emit_whole(encoder, word); break;
  }
}
