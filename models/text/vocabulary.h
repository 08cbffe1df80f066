// The tables of a tokenizer: spellings and ids, pairs of numbers, and a trie made of such pairs.
#pragma once

#include <weft/error.h>

#include "base/vector.h"
#include "text/characters.h"

// Ids are below this.
enum { WF_TOKEN_LIMIT = 1 << 24 };

typedef struct wf_spelling {
  uint32_t offset, length;  // in the pool
  int32_t id;
} wf_spelling;

// Starts as {0}.
typedef struct wf_vocabulary {
  wf_text pool;  // a NUL follows each spelling
  WF_VECTOR(wf_spelling) spellings;
  WF_VECTOR(uint32_t) by_id;  // one more than a place in `spellings`, or 0 for none
  uint32_t *slots;            // a hash table
  size_t slot_count;
  size_t longest;  // spelling, in bytes
} wf_vocabulary;

// Makes room for `count` spellings in all. False if memory ran out.
bool wf_vocabulary_reserve(wf_vocabulary *vocabulary, size_t count);

// Makes every id below `size` one of the vocabulary's, if only with no spelling.
wf_status wf_vocabulary_extend(wf_vocabulary *vocabulary, int64_t size);

// Of two tokens with the same spelling, or the same id, the later one is found.
wf_status wf_vocabulary_add(wf_vocabulary *vocabulary, wf_chars spelling, int64_t id);

// -1 if it is absent. `spelling` may be any bytes.
int32_t wf_vocabulary_find(const wf_vocabulary *vocabulary, wf_chars spelling);

// `data` is NULL if it is absent.
wf_chars wf_vocabulary_spell(const wf_vocabulary *vocabulary, int32_t id);
void wf_vocabulary_free(wf_vocabulary *vocabulary);

// From two numbers to a rank above 0 and a token's id.
typedef struct wf_pair {
  int32_t left, right;
  uint32_t rank;
  int32_t id;
} wf_pair;

// A hash table. Starts as {0}; free `slots` when done.
typedef struct wf_pairs {
  wf_pair *slots;
  size_t count, slot_count;
} wf_pairs;

// Both are false if memory ran out. A pair that is put again is replaced.
bool wf_pairs_reserve(wf_pairs *pairs, size_t count);
bool wf_pairs_put(wf_pairs *pairs, wf_pair pair);

// The slot that holds a pair, or else the empty one that would. There must be some slots.
static inline wf_pair *wf_pairs_slot(const wf_pairs *pairs, int32_t left, int32_t right) {
  uint64_t hash = ((uint64_t)left << 32 | (uint32_t)right) * 0x9e3779b97f4a7c15U;
  size_t at = (size_t)((hash >> 32) * pairs->slot_count >> 32);
  for (;; at = at + 1 == pairs->slot_count ? 0 : at + 1) {
    wf_pair *slot = &pairs->slots[at];
    if (!slot->rank || (slot->left == left && slot->right == right)) return slot;
  }
}

// NULL if it is absent.
static inline const wf_pair *wf_pairs_find(const wf_pairs *pairs, int32_t left, int32_t right) {
  const wf_pair *slot = pairs->count ? wf_pairs_slot(pairs, left, right) : NULL;
  return slot && slot->rank ? slot : NULL;
}

// In a trie, a node and a character lead to the next node, which is the pair's rank, and to the id
// of the key that ends there, or -1. The root is 0.
bool wf_trie_put(wf_pairs *trie, wf_chars key, int32_t id);

// A walk over the keys that a text has at one place, from the shortest. Starts with `end` at that
// place and `node` 0.
typedef struct wf_trie_walk {
  size_t end;
  int32_t node, id;
} wf_trie_walk;

static inline bool wf_trie_next(const wf_pairs *trie, wf_chars text, wf_trie_walk *walk) {
  while (walk->end < text.length) {
    const wf_pair *edge = wf_pairs_find(trie, walk->node, wf_next_character(text, &walk->end));
    if (!edge) break;
    walk->node = (int32_t)edge->rank;
    walk->id = edge->id;
    if (edge->id >= 0) return true;
  }
  return false;
}
