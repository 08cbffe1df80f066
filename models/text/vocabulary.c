// The tables of a tokenizer.
#include "text/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/failure.h"

static wf_chars chars_at(const wf_vocabulary *vocabulary, uint32_t place) {
  const wf_spelling *spelling = &vocabulary->spellings.items[place - 1];
  return (wf_chars){vocabulary->pool.data + spelling->offset, spelling->length};
}

// Tokens are so short that a byte at a time is quickest.
static uint64_t hash_of(wf_chars spelling) {
  uint64_t hash = spelling.length;
  for (size_t i = 0; i < spelling.length; i++) {
    hash = (hash ^ (uint8_t)spelling.data[i]) * 0x9e3779b97f4a7c15U;
  }
  return hash ^ hash >> 32;
}

// A slot has a place in its low bits. The rest are from the hash, which saves most comparisons.
enum { PLACE_BITS = 2 * WF_TOKEN_LIMIT - 1 };

static uint32_t tag_of(uint64_t hash) { return (uint32_t)(hash >> 32) & ~(uint32_t)PLACE_BITS; }

static uint32_t *slot_of(const wf_vocabulary *vocabulary, wf_chars spelling, uint64_t hash) {
  for (size_t at = hash;; at++) {
    uint32_t *slot = &vocabulary->slots[at & (vocabulary->slot_count - 1)];
    if (!*slot) return slot;
    uint32_t place = *slot ^ tag_of(hash);
    if (place <= PLACE_BITS && wf_chars_equal(chars_at(vocabulary, place), spelling)) return slot;
  }
}

static void index_place(wf_vocabulary *vocabulary, uint32_t place) {
  wf_chars spelling = chars_at(vocabulary, place);
  uint64_t hash = hash_of(spelling);
  *slot_of(vocabulary, spelling, hash) = tag_of(hash) | place;
}

bool wf_vocabulary_reserve(wf_vocabulary *vocabulary, size_t count) {
  if (!WF_RESERVE(&vocabulary->spellings, count)) return false;
  if (2 * count <= vocabulary->slot_count) return true;
  size_t slot_count = 64;
  while (slot_count < 2 * count) slot_count *= 2;
  uint32_t *slots = calloc(slot_count, sizeof *slots);
  if (!slots) return false;
  free(vocabulary->slots);
  vocabulary->slots = slots;
  vocabulary->slot_count = slot_count;
  for (uint32_t place = 1; place <= vocabulary->spellings.count; place++) {
    index_place(vocabulary, place);
  }
  return true;
}

wf_status wf_vocabulary_extend(wf_vocabulary *vocabulary, int64_t size) {
  if (size > WF_TOKEN_LIMIT) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "there are more than %d tokens", WF_TOKEN_LIMIT);
  }
  if (!WF_RESERVE(&vocabulary->by_id, (size_t)size)) return wf_no_memory();
  while (vocabulary->by_id.count < (size_t)size)
    vocabulary->by_id.items[vocabulary->by_id.count++] = 0;
  return WF_OK;
}

wf_status wf_vocabulary_add(wf_vocabulary *vocabulary, wf_chars spelling, int64_t id) {
  if (id < 0 || id >= WF_TOKEN_LIMIT) {
    return wf_fail(WF_IO_ERROR, "the id %" PRId64 " is not from 0 to %d", id, WF_TOKEN_LIMIT - 1);
  }
  size_t offset = vocabulary->pool.length;
  if (offset + spelling.length >= INT32_MAX || vocabulary->spellings.count == WF_TOKEN_LIMIT) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "the tokens are too many, or take 2 GiB or more");
  }
  if (wf_vocabulary_extend(vocabulary, id + 1)) return wf_last_status();
  wf_put_chars(&vocabulary->pool, spelling);
  wf_text_append(&vocabulary->pool, "", 1);
  if (vocabulary->pool.failed ||
      !wf_vocabulary_reserve(vocabulary, vocabulary->spellings.count + 1)) {
    return wf_no_memory();
  }
  vocabulary->spellings.items[vocabulary->spellings.count++] =
      (wf_spelling){(uint32_t)offset, (uint32_t)spelling.length, (int32_t)id};
  vocabulary->by_id.items[id] = (uint32_t)vocabulary->spellings.count;
  index_place(vocabulary, vocabulary->by_id.items[id]);
  if (spelling.length > vocabulary->longest) vocabulary->longest = spelling.length;
  return WF_OK;
}

int32_t wf_vocabulary_find(const wf_vocabulary *vocabulary, wf_chars spelling) {
  if (!vocabulary->slots || spelling.length > vocabulary->longest) return -1;
  uint32_t place = *slot_of(vocabulary, spelling, hash_of(spelling)) & PLACE_BITS;
  return place ? vocabulary->spellings.items[place - 1].id : -1;
}

wf_chars wf_vocabulary_spell(const wf_vocabulary *vocabulary, int32_t id) {
  uint32_t place = (size_t)id < vocabulary->by_id.count ? vocabulary->by_id.items[id] : 0;
  return place ? chars_at(vocabulary, place) : (wf_chars){0};
}

void wf_vocabulary_free(wf_vocabulary *vocabulary) {
  wf_text_free(&vocabulary->pool);
  free(vocabulary->spellings.items);
  free(vocabulary->by_id.items);
  free(vocabulary->slots);
}

bool wf_pairs_reserve(wf_pairs *pairs, size_t count) {
  if (count + count / 2 < pairs->slot_count) return true;
  wf_pairs grown = {.count = pairs->count, .slot_count = 2 * count + 64};
  grown.slots = count < INT32_MAX / 2 ? calloc(grown.slot_count, sizeof(wf_pair)) : NULL;
  if (!grown.slots) return false;
  for (size_t i = 0; i < pairs->slot_count; i++) {
    wf_pair pair = pairs->slots[i];
    if (pair.rank) *wf_pairs_slot(&grown, pair.left, pair.right) = pair;
  }
  free(pairs->slots);
  *pairs = grown;
  return true;
}

bool wf_pairs_put(wf_pairs *pairs, wf_pair pair) {
  if (!wf_pairs_reserve(pairs, pairs->count + 1)) return false;
  wf_pair *slot = wf_pairs_slot(pairs, pair.left, pair.right);
  pairs->count += !slot->rank;
  *slot = pair;
  return true;
}

bool wf_trie_put(wf_pairs *trie, wf_chars key, int32_t id) {
  int32_t node = 0;
  for (size_t at = 0; at < key.length;) {
    if (!wf_pairs_reserve(trie, trie->count + 1)) return false;
    int32_t code = wf_next_character(key, &at);
    wf_pair *edge = wf_pairs_slot(trie, node, code);
    if (!edge->rank) *edge = (wf_pair){node, code, (uint32_t)++trie->count, -1};
    if (at == key.length) edge->id = id;
    node = (int32_t)edge->rank;
  }
  return true;
}
