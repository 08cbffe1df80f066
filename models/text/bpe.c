// Byte-pair encoding. A word is a linked list of symbols, and a heap holds the merges that are
// possible, so n characters take time n log n.
#include "text/encoder.h"

static void add_symbol(wf_text_encoder *encoder, int32_t id, size_t end) {
  int32_t place = (int32_t)encoder->symbols.count;
  wf_bpe_symbol symbol = {id, place - 1, place + 1, (uint32_t)end};
  if (!WF_PUSH(&encoder->symbols, symbol)) wf_matcher_check(&encoder->matcher, false);
}

// One symbol for each character.
static void start_symbols(wf_text_encoder *encoder, wf_chars word) {
  const wf_word_model *model = &encoder->tokenizer->model;
  const wf_word_options *options = &model->options;
  bool has_affixes = options->prefix.length || options->suffix.length, follows_unknown = false;
  encoder->symbols.count = 0;
  for (size_t start = 0, end = 0; start < word.length && !encoder->matcher.status; start = end) {
    int32_t code = wf_next_character(word, &end);
    int32_t id = code < WF_BYTE_ALPHABET_END && !has_affixes
                     ? model->character_ids[code]
                     : wf_find_piece(encoder, wf_affixed_piece(encoder, word, start, end));
    bool is_unknown = false;
    if (wf_may_emit(encoder, id)) {
      add_symbol(encoder, id, end);
    } else if (wf_falls_back_to_bytes(model, wf_chars_cut(word, start, end))) {
      for (size_t i = start; i < end; i++) {
        add_symbol(encoder, model->byte_ids[(uint8_t)word.data[i]], i + 1);
      }
    } else if (options->unknown >= 0) {
      encoder->symbols.count -= follows_unknown && options->fuse_unknown;
      add_symbol(encoder, options->unknown, end);
      is_unknown = true;
    } else if (options->needs_unknown) {
      wf_refuse_spelling(encoder, wf_chars_cut(word, start, end));
    }
    follows_unknown = is_unknown;
  }
}

// A rank that falls as the score rises.
static uint32_t rank_of_score(float score) {
  uint32_t bits;
  score += 0.0F;  // makes -0 equal to 0
  memcpy(&bits, &score, sizeof bits);
  return bits >> 31 ? bits : INT32_MAX - bits;
}

// The merge of a symbol with the next one; its id is -1 if there is none.
static wf_pair find_merge(const wf_text_encoder *encoder, wf_chars word,
                          const wf_bpe_symbol *left) {
  const wf_word_model *model = &encoder->tokenizer->model;
  const wf_bpe_symbol *symbols = encoder->symbols.items, *right = &symbols[left->next];
  if (model->kind == WF_MODEL_BPE) {
    const wf_pair *merge = wf_pairs_find(&model->merges, left->id, right->id);
    return merge && wf_may_emit(encoder, merge->id) ? *merge : (wf_pair){.id = -1};
  }
  size_t start = left->previous < 0 ? 0 : symbols[left->previous].end;
  int32_t id = wf_find_piece(encoder, wf_chars_cut(word, start, right->end));
  return (wf_pair){.rank = id < 0 ? 0 : rank_of_score((float)model->scores.items[id]), .id = id};
}

static void queue_merge(wf_text_encoder *encoder, wf_chars word, int32_t place) {
  const wf_bpe_symbol *symbols = encoder->symbols.items;
  if (place < 0 || symbols[place].next < 0) return;
  wf_pair pair = find_merge(encoder, word, &symbols[place]);
  if (pair.id < 0) return;
  wf_bpe_merge merge = {(uint64_t)pair.rank << 32 | (uint32_t)place, pair.id,
                        symbols[symbols[place].next].end};
  if (!WF_PUSH(&encoder->queue, merge)) {
    wf_matcher_check(&encoder->matcher, false);
    return;
  }
  wf_bpe_merge *heap = encoder->queue.items;
  size_t at = encoder->queue.count - 1;
  for (; at > 0 && merge.order < heap[(at - 1) / 2].order; at = (at - 1) / 2) {
    heap[at] = heap[(at - 1) / 2];
  }
  heap[at] = merge;
}

static wf_bpe_merge take_first_merge(wf_text_encoder *encoder) {
  wf_bpe_merge *heap = encoder->queue.items, first = heap[0];
  size_t count = --encoder->queue.count, at = 0;
  for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
    child += child + 1 < count && heap[child + 1].order < heap[child].order;
    if (heap[count].order <= heap[child].order) break;
    heap[at] = heap[child];
  }
  heap[at] = heap[count];
  return first;
}

void wf_encode_bpe(wf_text_encoder *encoder, wf_chars word) {
  int32_t whole =
      encoder->tokenizer->model.options.ignore_merges ? wf_find_piece(encoder, word) : -1;
  if (whole >= 0) {
    wf_emit_id(encoder, whole);
    return;
  }
  start_symbols(encoder, word);
  wf_bpe_symbol *symbols = encoder->symbols.items;
  int32_t count = (int32_t)encoder->symbols.count;
  if (!count) return;
  symbols[count - 1].next = -1;
  for (int32_t place = 0; place < count; place++) queue_merge(encoder, word, place);
  while (encoder->queue.count) {
    wf_bpe_merge merge = take_first_merge(encoder);
    int32_t place = (int32_t)(merge.order & INT32_MAX);
    wf_bpe_symbol *left = &symbols[place];
    if (!left->end || left->next < 0 || symbols[left->next].end != merge.end) continue;
    wf_bpe_symbol *right = &symbols[left->next];
    *left = (wf_bpe_symbol){merge.id, left->previous, right->next, right->end};
    right->end = 0;
    if (left->next >= 0) symbols[left->next].previous = place;
    queue_merge(encoder, word, left->previous);
    queue_merge(encoder, word, place);
  }
  for (int32_t place = 0; place >= 0; place = symbols[place].next) {
    wf_emit_id(encoder, symbols[place].id);
  }
}
