// Making caches, asking about them, and changing which rows and tokens they hold.
#include "lm/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "common/failure.h"

enum { MAX_ROWS = 1 << 16, MAX_SLOTS_IN_LAYER = 6 };

static wf_status settle_quantization(const wf_lm *lm, wf_lm_cache_options *options) {
  int bits = options->bits, *group = &options->group_size;
  if (!bits) *group = 0;
  if (!bits) return WF_OK;
  if (bits < 2 || bits > 8 || bits == 7) {
    return wf_fail(WF_VALUE_ERROR, "[lm_cache_new] bits are 2, 3, 4, 5, 6 or 8, not %d", bits);
  }
  if (!*group) *group = lm->head_width % 64 ? 32 : 64;
  if ((*group == 32 || *group == 64 || *group == 128) && lm->head_width % *group == 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[lm_cache_new] the group size must be 32, 64 or 128 and divide a head's %" PRId64
                 " features, which %d does not",
                 lm->head_width, *group);
}

static wf_status settle_options(const wf_lm *lm, wf_lm_cache_options *options) {
  if (!lm) return wf_missing("lm_cache_new", "model");
  options->size = sizeof *options;
  if (!options->rows) options->rows = 1;
  if (options->rows < 0 || options->rows > MAX_ROWS) {
    return wf_fail(WF_VALUE_ERROR, "[lm_cache_new] a cache has 1 to %d rows, not %" PRId64,
                   MAX_ROWS, options->rows);
  }
  if (options->window < 0 || options->rollback < 0) {
    return wf_fail(WF_VALUE_ERROR, "[lm_cache_new] the window and rollback cannot be negative");
  }
  options->window = wf_min64(options->window, lm->info.context_length);
  options->rollback = wf_min64(options->rollback, lm->info.context_length);
  return settle_quantization(lm, options);
}

static void add_slot(wf_lm_cache *cache, int64_t layer, const char *name, const char *part,
                     wf_cache_slot slot) {
  snprintf(slot.name, sizeof slot.name, "layers.%d.%s%s", (int)layer, name, part);
  cache->slots[cache->slot_count++] = slot;
  if (slot.shelf == WF_NO_SHELF) cache->is_recurrent = true;
  if (slot.shelf != WF_NO_SHELF) cache->shelves[slot.shelf].is_used = true;
}

static void add_entries(wf_lm_cache *cache, int64_t layer, const char *name) {
  const wf_lm *lm = cache->lm;
  wf_cache_slot slot = {.shelf = (int)lm->layers[layer].mixer,
                        .ndim = 4,
                        .shape = {0, lm->key_head_count, 0, lm->head_width},
                        .dtype = lm->cache_dtype};
  if (!cache->options.bits) {
    add_slot(cache, layer, name, "", slot);
    return;
  }
  wf_cache_slot codes = slot;
  codes.shape[3] = lm->head_width * cache->options.bits / 32;
  codes.dtype = WF_UINT32;
  slot.shape[3] /= cache->options.group_size;
  add_slot(cache, layer, name, "", codes);
  add_slot(cache, layer, name, ".scales", slot);
  add_slot(cache, layer, name, ".biases", slot);
}

static void add_layer(wf_lm_cache *cache, int64_t layer) {
  const wf_lm *lm = cache->lm;
  wf_mixer mixer = lm->layers[layer].mixer;
  cache->first_slots[layer] = cache->slot_count;
  if (mixer == WF_FULL_ATTENTION || mixer == WF_SLIDING_ATTENTION) {
    add_entries(cache, layer, "keys");
    add_entries(cache, layer, "values");
    return;
  }
  int64_t channels = mixer == WF_DELTA_NET ? wf_delta_channels(lm) : lm->width;
  add_slot(cache, layer, "conv", "",
           (wf_cache_slot){.shelf = WF_NO_SHELF,
                           .ndim = 3,
                           .shape = {0, lm->conv_width - 1, channels},
                           .dtype = lm->info.dtype});
  if (mixer != WF_DELTA_NET) return;
  add_slot(cache, layer, "state", "",
           (wf_cache_slot){
               .shelf = WF_NO_SHELF,
               .ndim = 4,
               .shape = {0, lm->delta.head_count, lm->delta.key_width, lm->delta.value_width},
               .dtype = WF_FLOAT32});
}

static void lay_out(wf_lm_cache *cache) {
  const wf_lm *lm = cache->lm;
  int64_t limit = cache->options.window;
  cache->shelves[WF_FULL_ATTENTION].window = limit;
  cache->shelves[WF_SLIDING_ATTENTION].window = limit ? wf_min64(limit, lm->window) : lm->window;
  cache->shelves[WF_TOKEN_SHELF].is_used = true;
  cache->slots[cache->slot_count++] = (wf_cache_slot){"tokens", .shelf = WF_TOKEN_SHELF, .ndim = 4,
                                                      .shape = {0, 1, 0, 1}, .dtype = WF_INT32};
  for (int64_t layer = 0; layer < lm->layer_count; layer++) add_layer(cache, layer);
}

wf_lm_cache *(wf_lm_cache_new)(const wf_lm *lm, const wf_lm_cache_options *options) {
  wf_lm_cache_options given;
  wf_copy_options(&given, sizeof given, options);
  if (settle_options(lm, &given)) return NULL;
  size_t most_slots = 1 + MAX_SLOTS_IN_LAYER * (size_t)lm->layer_count;
  wf_lm_cache *cache = calloc(1, sizeof *cache);
  if (cache) {
    *cache = (wf_lm_cache){.lm = lm, .options = given, .row_count = given.rows};
    cache->rows = WF_ARENA_NEW(&cache->arena, wf_cache_row, (size_t)given.rows);
    cache->fills = WF_ARENA_NEW(&cache->arena, int64_t, (size_t)given.rows);
    cache->slots = WF_ARENA_NEW(&cache->arena, wf_cache_slot, most_slots);
    cache->first_slots = WF_ARENA_NEW(&cache->arena, size_t, (size_t)lm->layer_count);
    cache->arrays = WF_ARENA_NEW(&cache->arena, wf_array, most_slots);
  }
  if (cache && cache->rows && cache->fills && cache->slots && cache->first_slots && cache->arrays) {
    lay_out(cache);
    return cache;
  }
  wf_lm_cache_free(cache);
  wf_out_of_memory("lm_cache_new");
  return NULL;
}

void wf_lm_cache_free(wf_lm_cache *cache) {
  if (!cache) return;
  for (size_t i = 0; i < cache->slot_count; i++) wf_release(cache->slots[i].value);
  wf_arena_free(&cache->arena);
  free(cache);
}

void wf_lm_cache_clear(wf_lm_cache *cache) {
  if (!cache) return;
  for (size_t i = 0; i < cache->slot_count; i++) {
    wf_release(cache->slots[i].value);
    cache->slots[i].value = NULL;
  }
  for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) cache->shelves[shelf].capacity = 0;
  memset(cache->rows, 0, (size_t)cache->row_count * sizeof *cache->rows);
}

static wf_status check_row(const char *name, const wf_lm_cache *cache, int64_t *row) {
  if (!cache) return wf_missing(name, "cache");
  if (*row < -cache->row_count || *row >= cache->row_count) {
    return wf_fail(WF_INDEX_ERROR, "[%s] there is no row %" PRId64 " in a cache of %" PRId64, name,
                   *row, cache->row_count);
  }
  if (*row < 0) *row += cache->row_count;
  return WF_OK;
}

int64_t wf_lm_cache_rows(const wf_lm_cache *cache) { return cache ? cache->row_count : 0; }

int64_t wf_lm_cache_length(const wf_lm_cache *cache, int64_t row) {
  return check_row("lm_cache_length", cache, &row) ? 0 : cache->rows[row].length;
}

int64_t wf_lm_cache_bytes(const wf_lm_cache *cache) {
  int64_t bytes = 0;
  for (size_t i = 0; cache && i < cache->slot_count; i++) {
    if (cache->slots[i].value) bytes += wf_nbytes(cache->slots[i].value);
  }
  return bytes;
}

wf_status wf_lm_cache_eval(wf_lm_cache *cache) {
  if (!cache) return wf_missing("lm_cache_eval", "cache");
  if (!cache->slots->value) return WF_OK;
  for (size_t i = 0; i < cache->slot_count; i++) cache->arrays[i] = cache->slots[i].value;
  return wf_cache_advise(wf_eval(cache->arrays, cache->slot_count));
}

wf_status wf_lm_cache_tokens(wf_lm_cache *cache, int64_t row, wf_tokens *tokens) {
  if (check_row("lm_cache_tokens", cache, &row) || wf_lm_cache_eval(cache)) return wf_last_status();
  if (!tokens) return wf_fail(WF_VALUE_ERROR, "[lm_cache_tokens] `tokens` is NULL");
  size_t count = (size_t)cache->rows[row].length;
  const int32_t *all = count ? wf_data(cache->slots->value, WF_INT32) : NULL;
  if (count && !all) return wf_last_status();
  int32_t *ids = malloc((count + 1) * sizeof *ids);
  if (!ids) return wf_out_of_memory("lm_cache_tokens");
  if (count) memcpy(ids, all + row * cache->shelves[WF_TOKEN_SHELF].capacity, count * sizeof *ids);
  free(tokens->ids);
  *tokens = (wf_tokens){ids, count};
  return WF_OK;
}

// Why a row cannot go back by `count` tokens, or NULL if it can.
static const char *obstacle(const wf_lm_cache *cache, const wf_cache_row *row, int64_t count) {
  if (count && cache->is_recurrent) return "a recurrent layer has read them";
  for (int shelf = 0; shelf < WF_ATTENTION_KINDS; shelf++) {
    int64_t first_seen = row->length - count - (cache->shelves[shelf].window - 1);
    if (row->dropped[shelf] && first_seen < row->dropped[shelf]) {
      return "a sliding window has dropped what came before; give the cache a larger rollback";
    }
  }
  return NULL;
}

wf_status wf_lm_cache_trim(wf_lm_cache *cache, int64_t count) {
  if (!cache) return wf_missing("lm_cache_trim", "cache");
  for (const wf_cache_row *row = cache->rows; row < cache->rows + cache->row_count; row++) {
    if (count < 0 || count > row->length) {
      return wf_fail(WF_VALUE_ERROR,
                     "[lm_cache_trim] cannot take back %" PRId64 " of %" PRId64 " tokens", count,
                     row->length);
    }
    const char *reason = obstacle(cache, row, count);
    if (!reason) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR, "[lm_cache_trim] cannot take back %" PRId64 " tokens: %s",
                   count, reason);
  }
  for (int64_t i = 0; i < cache->row_count; i++) cache->rows[i].length -= count;
  return WF_OK;
}

int64_t wf_lm_cache_reuse(wf_lm_cache *cache, const int32_t *ids, size_t count) {
  wf_tokens held = {0};
  size_t shared = 0;
  if (cache && ids && cache->row_count == 1 && !wf_lm_cache_tokens(cache, 0, &held)) {
    while (shared < held.count && shared + 1 < count && held.ids[shared] == ids[shared]) shared++;
  }
  free(held.ids);
  if (shared && !obstacle(cache, cache->rows, (int64_t)(held.count - shared))) {
    return cache->rows->length = (int64_t)shared;
  }
  wf_lm_cache_clear(cache);
  return 0;
}

wf_lm_cache *wf_cache_new_like(const wf_lm_cache *cache, int64_t rows) {
  wf_lm_cache_options options = cache->options;
  options.rows = rows;
  return (wf_lm_cache_new)(cache->lm, &options);
}

static wf_status check_alike(wf_lm_cache *const *caches, size_t count, int64_t *rows) {
  if (!caches || !count) return wf_fail(WF_VALUE_ERROR, "[lm_cache_concatenate] there is no cache");
  for (size_t i = 0; i < count; i++) {
    if (!caches[i]) return wf_missing("lm_cache_concatenate", "cache");
    const wf_lm_cache_options *first = &caches[0]->options, *own = &caches[i]->options;
    if (caches[i]->lm != caches[0]->lm || own->bits != first->bits ||
        own->group_size != first->group_size || own->window != first->window ||
        own->rollback != first->rollback) {
      return wf_fail(WF_VALUE_ERROR,
                     "[lm_cache_concatenate] caches 0 and %zu differ in their model or options", i);
    }
    *rows += caches[i]->row_count;
  }
  return WF_OK;
}

static wf_status join(wf_lm_cache *whole, wf_lm_cache *const *caches, size_t count) {
  WF_SCOPE;
  wf_cache_row *next_row = whole->rows;
  for (size_t i = 0; i < count; next_row += caches[i++]->row_count) {
    memcpy(next_row, caches[i]->rows, (size_t)caches[i]->row_count * sizeof *next_row);
    for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) {
      int64_t *capacity = &whole->shelves[shelf].capacity;
      *capacity = wf_max64(*capacity, caches[i]->shelves[shelf].capacity);
    }
  }
  wf_array *parts = calloc(count, sizeof(wf_array));
  if (!parts) return wf_out_of_memory("lm_cache_concatenate");
  for (size_t slot = 0; slot < whole->slot_count; slot++) {
    int64_t capacity = wf_cache_capacity(whole, &whole->slots[slot]);
    for (size_t i = 0; i < count; i++) {
      parts[i] = wf_cache_resized(caches[i], &caches[i]->slots[slot], capacity);
    }
    whole->arrays[slot] = wf_concatenate(parts, count, 0);
  }
  free(parts);
  return wf_cache_adopt_arrays(whole);
}

wf_lm_cache *wf_lm_cache_concatenate(wf_lm_cache *const *caches, size_t count) {
  int64_t rows = 0;
  if (check_alike(caches, count, &rows)) return NULL;
  wf_lm_cache *whole = wf_cache_new_like(caches[0], rows);
  if (whole && !join(whole, caches, count)) return whole;
  wf_lm_cache_free(whole);
  return NULL;
}

static wf_status pick_rows(wf_lm_cache *chosen, const wf_lm_cache *cache, wf_ints rows) {
  WF_SCOPE;
  for (size_t i = 0; i < rows.count; i++) {
    int64_t row = rows.items[i];
    if (check_row("lm_cache_select", cache, &row)) return wf_last_status();
    chosen->rows[i] = cache->rows[row];
  }
  if (!cache->slots->value) return WF_OK;
  memcpy(chosen->shelves, cache->shelves, sizeof cache->shelves);
  wf_array picks = wf_from_data(rows.items, rows.count, WF_INT64, WF_SHAPE((int64_t)rows.count));
  for (size_t i = 0; i < cache->slot_count; i++) {
    chosen->arrays[i] = wf_take(cache->slots[i].value, picks, .axis = WF_INT(0));
  }
  return wf_cache_adopt_arrays(chosen);
}

wf_lm_cache *wf_cache_selection(const wf_lm_cache *cache, wf_ints rows) {
  wf_lm_cache *chosen = wf_cache_new_like(cache, (int64_t)rows.count);
  if (chosen && !pick_rows(chosen, cache, rows)) return chosen;
  wf_lm_cache_free(chosen);
  return NULL;
}

wf_status wf_cache_replace(wf_lm_cache *cache, wf_lm_cache *with) {
  if (!with) return wf_last_status();
  wf_lm_cache old = *cache;
  *cache = *with;
  *with = old;
  wf_lm_cache_free(with);
  return WF_OK;
}

wf_status wf_lm_cache_select(wf_lm_cache *cache, wf_ints rows) {
  if (!cache) return wf_missing("lm_cache_select", "cache");
  if (!rows.items || !rows.count) {
    return wf_fail(WF_VALUE_ERROR, "[lm_cache_select] a cache must keep at least one row");
  }
  return wf_cache_replace(cache, wf_cache_selection(cache, rows));
}
