// The inside of a cache, and what a pass through the decoder does with it.
//
// A cache is a list of slots, each an array whose first axis is the rows. A slot with an entry for
// each token is (rows, heads, capacity, width) and lies on a shelf, with the others that keep the
// same tokens. The capacity changes seldom and lengths are values, so decoding keeps to one plan.
#pragma once

#include "lm/model.h"

// The first two are those of the kinds of attention. Recurrent state lies on none.
enum { WF_TOKEN_SHELF = WF_ATTENTION_KINDS, WF_SHELF_COUNT, WF_NO_SHELF = WF_SHELF_COUNT };

typedef struct wf_shelf {
  bool is_used;
  int64_t window;  // 0 if it keeps every token
  int64_t capacity;

  // Of the pass that is being built: where its tokens go, as one start or else as indices, and how
  // many each row then has.
  int64_t start;
  wf_array places, lengths;
} wf_shelf;

typedef struct wf_cache_slot {
  char name[40];  // in a file
  int shelf;
  int ndim;
  int64_t shape[4];  // with 0 for the rows and the capacity
  wf_dtype dtype;
  wf_array value;  // retained; NULL stands for zeros
  wf_array next;   // what the pass that is being built makes of it
} wf_cache_slot;

typedef struct wf_cache_row {
  int64_t length;
  int64_t dropped[WF_SHELF_COUNT];  // tokens that came before the first on each shelf
  bool is_long;                     // its keys were turned by longrope's long periods
} wf_cache_row;

struct wf_lm_cache {
  const wf_lm *lm;
  wf_lm_cache_options options;
  wf_shelf shelves[WF_SHELF_COUNT];
  bool is_recurrent;

  int64_t row_count;
  wf_cache_row *rows;
  int64_t *fills;  // room for wf_cache_fills

  size_t slot_count;
  wf_cache_slot *slots;  // the tokens, and then those of each layer
  size_t *first_slots;   // by layer
  wf_array *arrays;      // room for one for each slot
  wf_arena arena;        // holds those lists
};

// How many tokens each row has on a shelf, which lives until the next call; the most that any has;
// and whether all have as many.
const int64_t *wf_cache_fills(wf_lm_cache *cache, int shelf);
int64_t wf_cache_extent(const wf_lm_cache *cache, int shelf);
bool wf_cache_is_even(const wf_lm_cache *cache, int shelf);

// The capacity that a shelf takes for `count` tokens.
int64_t wf_cache_bucket(int64_t count);

static inline int64_t wf_cache_capacity(const wf_lm_cache *cache, const wf_cache_slot *slot) {
  return slot->shelf == WF_NO_SHELF ? 0 : cache->shelves[slot->shelf].capacity;
}

// An empty cache with the same options, and a copy of some rows; NULL on failure.
wf_lm_cache *wf_cache_new_like(const wf_lm_cache *cache, int64_t rows);
wf_lm_cache *wf_cache_selection(const wf_lm_cache *cache, wf_ints rows);

// Makes `cache` hold what `with` does, and frees that. With NULL, the latest failure stands.
wf_status wf_cache_replace(wf_lm_cache *cache, wf_lm_cache *with);

// A slot's array, cut or padded to `capacity` if it lies on a shelf.
wf_array wf_cache_resized(const wf_lm_cache *cache, const wf_cache_slot *slot, int64_t capacity);

// Computes `cache->arrays`, and makes them the slots' values. A failure changes nothing.
wf_status wf_cache_adopt_arrays(wf_lm_cache *cache);

// Adds what to do about it to a memory error, and returns `status`.
wf_status wf_cache_advise(wf_status status);

// A pass begins by making room for its `tokens`, and lasts while the current scope does. Until it
// commits, the cache holds what it held.
wf_status wf_cache_begin(wf_lm_cache *cache, wf_array tokens);
void wf_cache_commit(wf_lm_cache *cache, int64_t count);

// The rows' lengths before the pass, as int64 that broadcast to (rows, 1).
wf_array wf_cache_lengths(wf_lm_cache *cache);

// What a layer's queries attend to.
typedef struct wf_visible {
  wf_array keys, values;
  wf_array lengths;  // may be NULL
  int64_t window;
} wf_visible;

// Adds keys and values (rows, heads, count, width) to those of a layer.
wf_visible wf_cache_extend(wf_lm_cache *cache, int64_t layer, wf_array keys, wf_array values);

typedef enum wf_state_part { WF_CONV_STATE, WF_DELTA_STATE } wf_state_part;

// A recurrent layer's state before the pass, and after it.
wf_array wf_cache_recall(const wf_lm_cache *cache, int64_t layer, wf_state_part part);
void wf_cache_keep(wf_lm_cache *cache, int64_t layer, wf_state_part part, wf_array state);

// `x`, whose eval also computes those of the new slots that it would not otherwise need. Left lazy,
// they would hold on to the old ones, which could then not be updated in place.
wf_array wf_cache_tie(wf_lm_cache *cache, wf_array x);
