// What a pass through the decoder does with a cache: it makes room, writes, and commits.
#include <string.h>

#include "base/util.h"
#include "lm/cache.h"

// A shelf is moved at most once in this many tokens.
enum { LEAST_ROOM = 64 };

// A pass of this many tokens takes longer than planning it.
enum { LONG_PASS = 128 };

static int64_t fill_of(const wf_cache_row *row, int shelf) {
  return row->length - row->dropped[shelf];
}

const int64_t *wf_cache_fills(wf_lm_cache *cache, int shelf) {
  for (int64_t i = 0; i < cache->row_count; i++) cache->fills[i] = fill_of(&cache->rows[i], shelf);
  return cache->fills;
}

int64_t wf_cache_extent(const wf_lm_cache *cache, int shelf) {
  int64_t extent = 0;
  for (int64_t i = 0; i < cache->row_count; i++) {
    extent = wf_max64(extent, fill_of(&cache->rows[i], shelf));
  }
  return extent;
}

bool wf_cache_is_even(const wf_lm_cache *cache, int shelf) {
  for (int64_t i = 1; i < cache->row_count; i++) {
    if (fill_of(&cache->rows[i], shelf) != fill_of(&cache->rows[0], shelf)) return false;
  }
  return true;
}

// Multiples of 256, and four to each doubling from 1,024 on.
int64_t wf_cache_bucket(int64_t count) {
  int64_t step = 256;
  while (8 * step < count) step *= 2;
  return wf_round_up(count, step);
}

static wf_array padded(wf_array a, int64_t start, int64_t count, int64_t capacity) {
  return wf_pad(wf_narrow(a, 2, start, count), .after = WF_INTS(capacity - count),
                .axes = WF_AXES(2));
}

wf_array wf_cache_resized(const wf_lm_cache *cache, const wf_cache_slot *slot, int64_t capacity) {
  if (slot->value && (slot->shelf == WF_NO_SHELF || wf_dim(slot->value, 2) == capacity)) {
    return slot->value;
  }
  if (slot->value) return padded(slot->value, 0, wf_cache_extent(cache, slot->shelf), capacity);
  int64_t shape[4];
  memcpy(shape, slot->shape, sizeof shape);
  shape[0] = cache->row_count;
  if (slot->shelf != WF_NO_SHELF) shape[2] = capacity;
  return wf_zeros((wf_ints){shape, (size_t)slot->ndim}, slot->dtype);
}

wf_status wf_cache_advise(wf_status status) {
  if (status != WF_MEMORY_ERROR) return status;
  return wf_fail(status,
                 "%s; use a shorter text or fewer rows, read a prompt in smaller chunks, or "
                 "quantise the cache or give it a window",
                 wf_last_error());
}

wf_status wf_cache_adopt_arrays(wf_lm_cache *cache) {
  wf_status status = wf_eval(cache->arrays, cache->slot_count);
  if (status) return wf_cache_advise(status);
  for (size_t i = 0; i < cache->slot_count; i++) {
    wf_retain(cache->arrays[i]);
    wf_release(cache->slots[i].value);
    cache->slots[i].value = cache->arrays[i];
  }
  return WF_OK;
}

// How many of `fill` tokens a shelf must keep: those that the next token sees, even after a trim.
static int64_t needed(const wf_lm_cache *cache, int shelf, int64_t fill) {
  int64_t window = cache->shelves[shelf].window;
  return window ? wf_min64(fill, window - 1 + cache->options.rollback) : fill;
}

// A slot with only the tokens that it needs, at the start of a new array.
static wf_array moved(wf_lm_cache *cache, const wf_cache_slot *slot, int64_t capacity) {
  int shelf = slot->shelf;
  if (!slot->value || !cache->shelves[shelf].window) return wf_cache_resized(cache, slot, capacity);
  const int64_t *fills = wf_cache_fills(cache, shelf);
  if (wf_cache_is_even(cache, shelf)) {
    int64_t kept = needed(cache, shelf, fills[0]);
    return padded(slot->value, fills[0] - kept, kept, capacity);
  }
  for (int64_t i = 0; i < cache->row_count; i++) cache->fills[i] -= needed(cache, shelf, fills[i]);
  wf_array starts =
      wf_from_data(fills, (size_t)cache->row_count, WF_INT64, WF_SHAPE(cache->row_count, 1, 1, 1));
  wf_array steps = wf_reshape(wf_arange(0, (double)capacity, 1, WF_INT64), WF_SHAPE(-1, 1));
  wf_array places = wf_minimum(wf_add(starts, steps), cache->shelves[shelf].capacity - 1);
  return wf_take_along_axis(slot->value, places, 2);
}

// The capacity to move a shelf to, or 0 if it will do as it is. One with a window also shrinks,
// once the long chunks of a prompt are over.
static int64_t new_capacity(const wf_lm_cache *cache, int shelf, int64_t count) {
  const wf_shelf *now = &cache->shelves[shelf];
  int64_t extent = wf_cache_extent(cache, shelf);
  int64_t capacity = wf_cache_bucket(needed(cache, shelf, extent) + wf_max64(count, LEAST_ROOM));
  bool is_loose = now->window && now->capacity > 2 * capacity;
  return now->is_used && (extent + count > now->capacity || is_loose) ? capacity : 0;
}

// This has an eval of its own, which leaves the plan of a pass the same as ever.
static wf_status make_room(wf_lm_cache *cache, int64_t count) {
  int64_t capacities[WF_SHELF_COUNT + 1] = {0}, total = 0;
  for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) {
    total += capacities[shelf] = new_capacity(cache, shelf, count);
  }
  if (!total) return WF_OK;
  WF_SCOPE;
  for (size_t i = 0; i < cache->slot_count; i++) {
    const wf_cache_slot *slot = &cache->slots[i];
    int64_t capacity = capacities[slot->shelf];
    cache->arrays[i] = capacity      ? moved(cache, slot, capacity)
                       : slot->value ? slot->value
                                     : wf_cache_resized(cache, slot, 0);
  }
  if (wf_cache_adopt_arrays(cache)) return wf_last_status();
  for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) {
    if (!capacities[shelf]) continue;
    cache->shelves[shelf].capacity = capacities[shelf];
    for (wf_cache_row *row = cache->rows; row < cache->rows + cache->row_count; row++) {
      row->dropped[shelf] = row->length - needed(cache, shelf, fill_of(row, shelf));
    }
  }
  return WF_OK;
}

// Where rows are even this is a scalar of the plan, and nothing has to be sent to the device.
static wf_array fills_array(wf_lm_cache *cache, int shelf, wf_ints shape) {
  const int64_t *fills = wf_cache_fills(cache, shelf);
  if (wf_cache_is_even(cache, shelf)) return wf_full(shape, fills[0], WF_INT64);
  return wf_from_data(fills, (size_t)cache->row_count, WF_INT64, shape);
}

wf_array wf_cache_lengths(wf_lm_cache *cache) {
  return fills_array(cache, WF_TOKEN_SHELF, WF_SHAPE(cache->row_count, 1));
}

static void find_places(wf_lm_cache *cache, int index, int64_t count) {
  wf_shelf *shelf = &cache->shelves[index];
  wf_array fills = fills_array(cache, index, WF_SHAPE(cache->row_count));
  shelf->start = fill_of(&cache->rows[0], index);
  shelf->lengths = wf_add(fills, count);
  shelf->places = NULL;
  // A plan depends on how a slice is aligned, which for single ids changes with each token.
  if (index != WF_TOKEN_SHELF && wf_cache_is_even(cache, index)) return;
  wf_array steps = wf_reshape(wf_arange(0, (double)count, 1, WF_INT64), WF_SHAPE(count, 1));
  shelf->places = wf_add(wf_reshape(fills, WF_SHAPE(-1, 1, 1, 1)), steps);
}

static wf_array append(const wf_lm_cache *cache, wf_cache_slot *slot, wf_array entries) {
  const wf_shelf *shelf = &cache->shelves[slot->shelf];
  return slot->next = shelf->places ? wf_put_along_axis(slot->value, shelf->places, entries, 2)
                                    : wf_narrow_update(slot->value, entries, 2, shelf->start);
}

wf_status wf_cache_begin(wf_lm_cache *cache, wf_array tokens) {
  int64_t count = wf_dim(tokens, 1);
  if (wf_check(tokens) || make_room(cache, count)) return wf_last_status();
  for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) {
    if (cache->shelves[shelf].is_used) find_places(cache, shelf, count);
  }
  return wf_check(append(cache, cache->slots, wf_reshape(tokens, WF_SHAPE(-1, 1, count, 1))));
}

// Quantised entries take three slots, and are expanded for one layer at a time.
static wf_array append_quantized(const wf_lm_cache *cache, wf_cache_slot *slots, wf_array entries) {
  wf_quantized all =
      wf_quantize(entries, .bits = cache->options.bits, .group_size = cache->options.group_size);
  all.data = append(cache, &slots[0], all.data);
  all.scales = append(cache, &slots[1], all.scales);
  all.biases = append(cache, &slots[2], all.biases);
  return wf_dequantize(all);
}

wf_visible wf_cache_extend(wf_lm_cache *cache, int64_t layer, wf_array keys, wf_array values) {
  wf_cache_slot *slots = &cache->slots[cache->first_slots[layer]];
  const wf_shelf *shelf = &cache->shelves[slots->shelf];
  int64_t count = wf_dim(keys, 2);
  bool is_quantized = cache->options.bits;
  keys = is_quantized ? append_quantized(cache, slots, keys) : append(cache, slots, keys);
  values =
      is_quantized ? append_quantized(cache, slots + 3, values) : append(cache, slots + 1, values);
  // Lengths that are values let a plan be replayed; as shapes, they let vendors' kernels run.
  if (count < LONG_PASS || shelf->places)
    return (wf_visible){keys, values, shelf->lengths, shelf->window};
  int64_t fill = shelf->start + count;
  return (wf_visible){wf_narrow(keys, 2, 0, fill), wf_narrow(values, 2, 0, fill), NULL,
                      shelf->window};
}

wf_array wf_cache_recall(const wf_lm_cache *cache, int64_t layer, wf_state_part part) {
  return cache->slots[cache->first_slots[layer] + part].value;
}

void wf_cache_keep(wf_lm_cache *cache, int64_t layer, wf_state_part part, wf_array state) {
  cache->slots[cache->first_slots[layer] + part].next = state;
}

wf_array wf_cache_tie(wf_lm_cache *cache, wf_array x) {
  size_t count = 0;
  for (size_t i = 0; i < cache->slot_count; i++) {
    if (cache->slots[i].shelf >= WF_ATTENTION_KINDS) cache->arrays[count++] = cache->slots[i].next;
  }
  return wf_depends(x, cache->arrays, count);
}

void wf_cache_commit(wf_lm_cache *cache, int64_t count) {
  for (wf_cache_slot *slot = cache->slots; slot < cache->slots + cache->slot_count; slot++) {
    wf_retain(slot->next);
    wf_release(slot->value);
    slot->value = slot->next;
  }
  for (int64_t i = 0; i < cache->row_count; i++) cache->rows[i].length += count;
}
